"""The readings of one run become its metrics. docs/study-format.md defines each."""

import re
import statistics
from dataclasses import dataclass, field, replace
from typing import Any

from analysis.errors import Caveat
from analysis.readers.loads import PER_LOAD
from analysis.readers.reading import Reading
from analysis.runs.files import File
from analysis.vocabulary import protocol_name

_PERCENTILE = re.compile(r"(p[\d_]+)_latency_s")
_LOADERS = ("curl", "har")  # whose single load over a link has no rates
_SAME_AS_READ = {
    "requests_ok": "requests_ok",
    "requests_failed": "requests_failed",
    "latency_mean_s": "mean_latency_s",
    "connections_held": "connections_held",
    **{name: name for name in (*PER_LOAD, "loads_in_run") if name != "page_load_s"},
}


@dataclass
class Measured:
    """What a run's files say. With any `bad` file, nothing else here counts."""

    metrics: dict[str, float | None] = field(default_factory=dict)
    tool: str | None = None
    protocol: str | None = None
    window_s: float | None = None
    warnings: list[str] = field(default_factory=list)
    bad: list[File] = field(default_factory=list)


def measure(files: list[File], duration_s: float | None) -> Measured:
    """Reduce one run. `duration_s` is the table's, for a client file that has none."""
    run = Measured(bad=[file for file in files if file.state == "bad"])
    found = _one_of_each_kind(files, run)
    if "proc" in found:
        run.metrics |= found["proc"].values
    if "pidstat" in found:
        values = found["pidstat"].values
        if values["cpu_cores"]:
            run.metrics["cpu_cores"] = statistics.fmean(values["cpu_cores"])
        if values["rss_kib"] and "pmap" not in found:
            _memory("pidstat", values["rss_kib"], run)
    if "perf" in found:
        _cpu(found["perf"].values, run)
    if "pmap" in found:
        _memory("pmap", found["pmap"].values.get("rss_kib"), run)
    if "lsof" in found:
        values = found["lsof"].values
        run.metrics |= {"fds": _peak(values.get("fds")), "lsof_lines": _peak(values.get("lines"))}
    if "client" in found:
        _requests(found["client"], duration_s, run)
    for kind in ("screen", "watch"):
        if kind in found:
            run.metrics |= found[kind].values
    if "server_cpu_s" in run.metrics and not duration_s:  # /proc was read around the whole client
        cpu_s, requests = run.metrics["server_cpu_s"], run.metrics.get("requests_ok")
        run.metrics["cpu_s_per_request"] = _ratio(cpu_s, requests)
        if "wire_down_bytes" in run.metrics and (requests is None or run.tool in _LOADERS):
            run.metrics |= dict.fromkeys(
                ("requests_per_s", "connections_per_s", "goodput_mb_per_s")
            )
            run.warnings = [text for text in run.warnings if kind_of(text) != "rates.browser"]
        elif run.window_s:
            run.metrics["cpu_cores"] = _ratio(cpu_s, run.window_s)
    return run


def kind_of(warning: str) -> str:
    """The kind of a run's warning, which is `file` unless its reader says otherwise."""
    return warning.kind if isinstance(warning, Caveat) else "file"


def _one_of_each_kind(files: list[File], run: Measured) -> dict[str, Reading]:
    found: dict[str, Reading] = {}
    names: dict[str, str] = {}
    for file in files:
        if file.state == "doubted":
            run.warnings.append(f"{file.base} was not used: {file.cause}")
        if (reading := file.reading) is None:
            continue
        # Under the tool's name, not the file's, so that runs with the same doubt say it alike.
        tool = _program(reading.tool)
        for text in reading.warnings:
            run.warnings.append(Caveat(text if tool in text else f"{tool}: {text}", kind_of(text)))
        kind = reading.kind
        if kind not in found:
            found[kind], names[kind] = reading, file.base
        elif joined := _as_one(found[kind], reading):
            found[kind] = joined
            run.warnings.append(f"{names[kind]} and {file.base} agree, and were counted once")
        else:
            cause = (
                f"a second {kind} file in one run, beside {names[kind]}; "
                "keep one, join them, or make each a run of its own"
            )
            run.bad.append(File(file.name, "bad", cause=cause))
    return found


def _as_one(first: Reading, second: Reading) -> Reading | None:
    """Two files as one measurement, if they are copies, or one tool's summary and its log."""
    if first.values == second.values:
        return first
    one, other = ({k: v for k, v in r.values.items() if v is not None} for r in (first, second))
    if {first.tool, second.tool} == {"Browsertime", "har"}:  # which it writes side by side
        summary, log = (one, other) if second.tool == "har" else (other, one)
        same_loads = summary.get("loads_in_run") == log.get("loads_in_run")
        return replace(first, values=log | summary) if same_loads else None
    same_tool = first.kind == "client" and _program(first.tool) == _program(second.tool)
    other_form = first.tool != second.tool or one.keys() != other.keys()
    same_count = "requests_ok" in one and one["requests_ok"] == other.get("requests_ok")
    if not (same_tool and other_form and same_count):
        return None
    fuller, lesser = sorted((one, other), key=lambda v: len(_percentiles(v)) - len(v))
    return replace(first, values=lesser | fuller)


def _percentiles(values: dict[str, Any]) -> dict[str, float | None]:
    """Under their names in the run table."""
    matches = filter(None, map(_PERCENTILE.fullmatch, values))
    return {f"latency_{match[1]}_s": values[match[0]] for match in matches}


def _program(tool: str) -> str:
    return tool.partition(" ")[0]


def _cpu(values: dict[str, Any], run: Measured) -> None:
    cores = _ratio(values.get("task_clock_s"), values.get("elapsed_s"))
    if cores is None:
        cores = values.get("cpus_utilized")
    if cores is not None:
        run.metrics["cpu_cores"] = cores
    elif run.metrics.get("cpu_cores") is None:
        run.warnings.append("perf gave no task-clock or no elapsed time, so CPU use is unknown")


def _memory(tool: str, rss_kib: list[float | None] | None, run: Measured) -> None:
    peak = _peak(rss_kib)
    if not rss_kib or peak is None or rss_kib[0] is None:
        run.warnings.append("pmap gave no RSS, so memory is unknown; record with pmap -x")
    elif len(rss_kib) == 1:
        run.warnings.append(
            f"{tool} has one sample, so memory above the baseline is unknown; "
            "take a sample before any connection, and more under load"
        )
    else:
        delta = run.metrics["memory_delta_kib"] = peak - rss_kib[0]
        if (loaded := len(rss_kib) - 1) >= 3:
            earlier_peak = _peak(rss_kib[: -round(loaded / 3)]) or 0
            run.metrics["memory_late_share"] = _ratio(peak - earlier_peak, delta)


def _requests(reading: Reading, duration_s: float | None, run: Measured) -> None:
    values = reading.values
    run.tool = _program(reading.tool)
    run.protocol = protocol_name(values["protocol"]) if values.get("protocol") else None
    run.metrics |= {metric: values.get(key) for metric, key in _SAME_AS_READ.items()}
    run.metrics |= _percentiles(values)
    loads = [seconds for seconds in values.get("page_load_s") or () if seconds is not None]
    run.metrics["page_load_s"] = statistics.median(loads) if loads else None
    if not loads:  # a page's requests keep no even pace
        run.metrics |= {key: values.get(key) for key in ("start_rate_ratio", "start_latency_ratio")}
    if values.get("connections_held") and not values.get("requests_ok"):
        return
    run.window_s = values.get("duration_s") or duration_s
    run.metrics |= {
        "requests_per_s": _ratio(values.get("requests_ok"), run.window_s),
        "connections_per_s": _ratio(values.get("connections"), run.window_s),
        "goodput_mb_per_s": _ratio(_ratio(values.get("bytes_ok"), run.window_s), 1e6),
    }


def _peak(samples: list[float | None] | None) -> float | None:
    return max((sample for sample in samples or () if sample is not None), default=None)


def _ratio(amount: float | None, whole: float | None) -> float | None:
    return amount / whole if amount is not None and whole else None
