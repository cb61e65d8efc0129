"""The readings of one run become its metrics. docs/study-format.md defines each."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from analysis.doubts import Doubt
from analysis.readers.h2load_ending import summary_with_log
from analysis.readers.late_replies import with_late_as_failed
from analysis.readers.loads import PER_LOAD
from analysis.readers.probes.proc import UNWAITED_CHILDREN
from analysis.readers.reading import SAMPLERS, Reading
from analysis.runs.run_files import RunFile
from analysis.vocabulary import protocol_name

FILE_DOUBT = "file"  # the kind of any warning about a run's files that has no narrower one
# These are under the same keys in a reading.
CLIENT_FACTS = ("url_seen", "connections_seen", "sent_share", "rising_share")
PROBE_FACTS = ("probe_samples", "probe_span_s")

_PERCENTILE_KEY = re.compile(r"(p[\d_]+)_latency_s")
_PAGE_LOADERS = ("curl", "har")  # whose single load over a link has no rates
_RATES = ("requests_per_s", "connections_per_s", "goodput_mb_per_s")
# The metrics that a client's reading holds as they are, each with its key there.
_READ_AS_THEY_ARE = {
    "requests_ok": "requests_ok",
    "requests_failed": "requests_failed",
    "requests_redirected": "requests_redirected",
    "latency_mean_s": "mean_latency_s",
    "connections_held": "connections_held",
    "loads_in_run": "loads_in_run",
    **{name: name for name in PER_LOAD if name != "page_load_s"},
}
# The metrics that are a total over the successful requests, each with its key in /proc's reading.
_GROWTH_PER_REQUEST = {
    "memory_growth_b_per_request": "memory_growth_bytes",
    "fds_growth_per_request": "fds_growth",
}
_BYTES_PER_MB = 1e6


@dataclass
class Measurement:
    """What a run's files say. With any of `bad_files`, nothing else here counts."""

    metrics: dict[str, float | None] = field(default_factory=dict)
    tool: str | None = None
    protocol: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)  # of `CLIENT_FACTS` and `PROBE_FACTS`
    window_s: float | None = None  # the time that the rates are taken over
    warnings: list[Doubt] = field(default_factory=list)
    bad_files: list[RunFile] = field(default_factory=list)

    def warn(self, text: str) -> None:
        """Add a warning about the run's files."""
        self.warnings.append(Doubt(text, FILE_DOUBT))


def measure(files: list[RunFile], duration_s: float | None) -> Measurement:
    """Return one run's metrics. `duration_s` is the table's, for a client's file that has none.

    Where two files give one metric, the more exact tool comes later here, and wins.
    """
    run = Measurement(bad_files=[file for file in files if file.state == "bad"])
    readings = _one_reading_of_each_kind(run, files)
    if "summary" in readings:
        run.metrics |= readings["summary"].values
    if "proc" in readings:
        run.metrics |= readings["proc"].values
    for kind in ("samples", "docker", "top"):
        if kind in readings:
            _add_only_process(run, readings[kind])
    if "pidstat" in readings:
        samples = readings["pidstat"].values
        if samples["cpu_cores"]:
            run.metrics["cpu_cores"] = statistics.fmean(samples["cpu_cores"])
        if "fds" in samples:
            run.metrics["fds"] = _peak(samples["fds"])
        if samples["rss_kib"] and "pmap" not in readings:
            _add_memory(run, "pidstat", samples["rss_kib"])
    if "perf" in readings:
        _add_cpu(run, readings["perf"].values)
    if "pmap" in readings:
        _add_memory(run, "pmap", readings["pmap"].values.get("rss_kib"))
    if "lsof" in readings:
        run.metrics["fds"] = _peak(readings["lsof"].values.get("fds"))
        run.metrics["lsof_lines"] = _peak(readings["lsof"].values.get("lines"))
    if "client" in readings:
        client = with_late_as_failed(readings["client"])
        _add_requests(run, client)
        _add_rates(run, client.values, duration_s)
    for kind in ("screen", "watch"):
        if kind in readings:
            run.metrics |= readings[kind].values
    if "proc" in readings:
        _add_growth(run, readings["proc"].values)
    if "server_cpu_s" in run.metrics and not duration_s:
        _spread_cpu_over_client(run)
    run.facts |= _probe_facts([readings[kind] for kind in SAMPLERS if kind in readings])
    return run


def _one_reading_of_each_kind(run: Measurement, files: list[RunFile]) -> dict[str, Reading]:
    """Return the readings by kind. The run gets their warnings, and a second of a kind fails it."""
    readings: dict[str, Reading] = {}
    names: dict[str, str] = {}
    for file in files:
        if file.state == "doubted":
            run.warn(f"{file.base_name} was not used: {file.cause}")
        if file.reading is None:
            continue
        kind = file.reading.kind
        if kind not in readings:
            readings[kind] = file.reading
            names[kind] = file.base_name
            continue
        joined = _as_one_reading(readings[kind], file.reading)
        if joined:
            readings[kind] = joined
        else:
            cause = (
                f"a second {kind} file in one run, beside {names[kind]}; "
                "keep one, join them, or make each a run of its own"
            )
            run.bad_files.append(RunFile(file.name, "bad", cause=cause))
    for reading in readings.values():
        run.warnings += _warnings_of(reading)
    return readings


def _warnings_of(reading: Reading) -> list[Doubt]:
    """Return the warnings under the tool's name, so that runs with one doubt say it alike."""
    program = _program(reading)
    return [
        doubt if program in doubt else doubt.reworded(f"{program}: {doubt}")
        for doubt in reading.warnings
    ]


def _as_one_reading(first: Reading, second: Reading) -> Reading | None:
    """Return two files as one measurement, if they are copies, or a tool's summary and its log."""
    if first.values == second.values:
        return first
    one, other = _known_values(first), _known_values(second)
    if "progress" in one and "ending" in other:
        return summary_with_log(first, second)
    if "ending" in one and "progress" in other:
        return summary_with_log(second, first)
    both = first.with_warnings(*second.warnings)
    if {first.tool, second.tool} == {"Browsertime", "har"}:  # which it writes side by side
        summary, log = (one, other) if second.tool == "har" else (other, one)
        same_loads = summary.get("loads_in_run") == log.get("loads_in_run")
        return replace(both, values=log | summary) if same_loads else None
    same_program = first.kind == "client" and _program(first) == _program(second)
    other_form = first.tool != second.tool or one.keys() != other.keys()
    same_count = "requests_ok" in one and one["requests_ok"] == other.get("requests_ok")
    if not (same_program and other_form and same_count):
        return None
    fuller, lesser = sorted((one, other), key=_count_besides_percentiles, reverse=True)
    return replace(both, values=lesser | fuller)


def _known_values(reading: Reading) -> dict[str, Any]:
    return {key: value for key, value in reading.values.items() if value is not None}


def _count_besides_percentiles(values: dict[str, Any]) -> int:
    return len(values) - len(_percentiles(values))


def _percentiles(values: dict[str, Any]) -> dict[str, float | None]:
    """Return a reading's percentiles of latency under their names in the run table."""
    percentiles = {}
    for key, value in values.items():
        if match := _PERCENTILE_KEY.fullmatch(key):
            percentiles[f"latency_{match[1]}_s"] = value
    return percentiles


def _program(reading: Reading) -> str:
    """Return `h2load` for the tool `h2load log`."""
    return reading.tool.partition(" ")[0]


def _add_cpu(run: Measurement, perf: dict[str, Any]) -> None:
    cores = _ratio(perf.get("task_clock_s"), perf.get("elapsed_s"))
    if cores is None:
        cores = perf.get("cpus_utilized")
    if cores is not None:
        run.metrics["cpu_cores"] = cores
        # perf follows every child, whether or not the server waits for it.
        run.warnings = [doubt for doubt in run.warnings if doubt.kind != UNWAITED_CHILDREN.kind]
    elif run.metrics.get("cpu_cores") is None:
        run.warn("perf gave no task-clock or no elapsed time, so CPU use is unknown")


def _add_only_process(run: Measurement, reading: Reading) -> None:
    """Add the memory and descriptors of a list of processes, unless it has several."""
    if len(set(reading.values.get("process", ()))) > 1:
        return
    rss_kib = [kib for kib in reading.values.get("rss_kib", ()) if kib is not None]
    if rss_kib:
        _add_memory(run, _program(reading), rss_kib)
    if "fds" in reading.values:
        run.metrics["fds"] = _peak(reading.values["fds"])


def _probe_facts(readings: list[Reading]) -> dict[str, float | None]:
    """Return the most samples of one process's memory or descriptors, and the longest span."""
    counts: list[int] = []
    times_s: list[float | None] = []
    for reading in readings:
        values = reading.values
        samples = values.get("rss_kib") or values.get("fds") or values.get("lines")
        if samples:
            counts += Counter(values["process"]).values() if "process" in values else [len(samples)]
            times_s += values.get("time_s", [])
    return {"probe_samples": _peak(counts), "probe_span_s": _peak(times_s)}


def _add_memory(run: Measurement, tool: str, rss_kib: list[float | None] | None) -> None:
    """Add the peak above the first sample, and how much of it came in the run's last third."""
    peak_kib = _peak(rss_kib)
    if not rss_kib or peak_kib is None or rss_kib[0] is None:
        run.warn("pmap gave no RSS, so memory is unknown; record with pmap -x")
        return
    samples_under_load = len(rss_kib) - 1
    if samples_under_load == 0:
        run.warn(
            f"{tool} has one sample, so memory above the baseline is unknown; "
            "take a sample before any connection, and more under load"
        )
        return
    delta_kib = peak_kib - rss_kib[0]
    run.metrics["memory_delta_kib"] = delta_kib
    if samples_under_load >= 3:
        last_third = round(samples_under_load / 3)
        earlier_peak_kib = _peak(rss_kib[:-last_third]) or 0
        run.metrics["memory_late_share"] = _ratio(peak_kib - earlier_peak_kib, delta_kib)


def _add_requests(run: Measurement, client: Reading) -> None:
    values = client.values
    run.tool = _program(client)
    run.protocol = protocol_name(values["protocol"]) if values.get("protocol") else None
    run.facts = {name: values[name] for name in CLIENT_FACTS if values.get(name) is not None}
    run.metrics |= {metric: values.get(key) for metric, key in _READ_AS_THEY_ARE.items()}
    run.metrics |= _percentiles(values)
    run.metrics["reply_mean_bytes"] = _ratio(values.get("bytes_ok"), values.get("requests_ok"))
    page_loads_s = [seconds for seconds in values.get("page_load_s") or () if seconds is not None]
    run.metrics["page_load_s"] = statistics.median(page_loads_s) if page_loads_s else None
    if not page_loads_s:  # a page's requests keep no even pace
        run.metrics["start_rate_ratio"] = values.get("start_rate_ratio")
        run.metrics["start_latency_ratio"] = values.get("start_latency_ratio")


def _add_rates(run: Measurement, client: dict[str, Any], duration_s: float | None) -> None:
    is_idle = client.get("connections_held") and not client.get("requests_ok")
    if is_idle:
        return
    run.window_s = client.get("duration_s") or duration_s
    run.metrics["requests_per_s"] = _ratio(client.get("requests_ok"), run.window_s)
    run.metrics["connections_per_s"] = _ratio(client.get("connections"), run.window_s)
    bytes_per_s = _ratio(client.get("bytes_ok"), run.window_s)
    run.metrics["goodput_mb_per_s"] = _ratio(bytes_per_s, _BYTES_PER_MB)


def _add_growth(run: Measurement, proc: dict[str, Any]) -> None:
    for metric, total in _GROWTH_PER_REQUEST.items():
        if total in proc:
            run.metrics[metric] = _ratio(proc[total], run.metrics.get("requests_ok"))


def _spread_cpu_over_client(run: Measurement) -> None:
    """Add CPU use for a run of no stated duration, where /proc was read around the whole client."""
    cpu_s = run.metrics["server_cpu_s"]
    requests = run.metrics.get("requests_ok")
    run.metrics["cpu_s_per_request"] = _ratio(cpu_s, requests)
    is_over_link = "wire_down_bytes" in run.metrics
    if is_over_link and (requests is None or run.tool in _PAGE_LOADERS):
        run.metrics |= dict.fromkeys(_RATES)
        run.warnings = [doubt for doubt in run.warnings if doubt.kind != "rates.browser"]
    elif run.window_s:
        run.metrics["cpu_cores"] = _ratio(cpu_s, run.window_s)


def _peak(samples: Sequence[float | None] | None) -> float | None:
    return max((sample for sample in samples or () if sample is not None), default=None)


def _ratio(amount: float | None, whole: float | None) -> float | None:
    return amount / whole if amount is not None and whole else None
