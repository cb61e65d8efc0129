"""perf stat, as text, CSV or JSON: CPU time, elapsed time and the other counters."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from analysis.readers import perf_fields, perf_text
from analysis.readers.perf_rows import Row, Run, is_cpu
from analysis.readers.reading import Reading
from analysis.readers.source import Source

ROUGH_SHARE = 0.5  # a counter that ran for less of the time than this is a rough estimate

_PREAMBLE_LINES = 8  # more than perf itself prints before its counters
_CLOCK = re.compile(r"(?:\w+/)?(task|cpu)-clock\b")
_CORE_TYPE = re.compile(r"(?:cpu_(?:core|atom|lowpower)|apple_\w+_pmu)/([^/]+)/(\w*)")
_USER_ONLY = re.compile(r"[:/][pPHG]*u[pPHG]*/?$")
_PER_SECOND = {"msec": 1e3, "ms": 1e3, "us": 1e6, "ns": 1e9, "sec": 1.0}
_REFUSALS = (
    "event syntax error:",
    "Usage: perf stat",
    "Access to performance monitoring and observability operations is limited",
    "You may not have permission to collect",
    "Problems finding threads of monitor",
    "The sys_perf_event_open() syscall returned",
    "WARNING: perf not found for kernel",
)


def recognise(source: Source) -> bool:
    """Whether this is perf stat's output, or its reason for giving none."""
    head = source.head
    return perf_text.matches(head) or perf_fields.matches(head) or _refusal(head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """Totals over the file's runs, intervals, threads and CPUs."""
    runs = _runs(source)
    rows = [row for run in runs for row in run.rows]
    clocks = [_task_clock_s(run) for run in runs]
    elapsed = [_elapsed_s(run) for run in runs]
    task_clock_s = _total(clocks)
    elapsed_s = None if None in elapsed else _total(elapsed)
    values = {
        "task_clock_s": task_clock_s,
        "elapsed_s": elapsed_s,
        "cpus_utilized": _printed_cpus(runs[0]) if len(runs) == 1 and task_clock_s else None,
        "counters": _counters(rows, runs[0].system_wide),
    }
    warnings = [*_clock_doubts(runs, task_clock_s, elapsed_s), *_counter_doubts(runs, rows)]
    if runs[0].line > _PREAMBLE_LINES:
        warnings.append(
            f"the {runs[0].line - 1} lines above perf's output were skipped; "
            "if they are a load generator's, save them in a file of their own"
        )
    return Reading("perf", "perf stat", values, tuple(warnings))


def samples(source: Source) -> Iterator[dict[str, float | None]]:
    """Totals over threads and CPUs, for each report or each interval of -I."""
    for run in _runs(source):
        began_s = 0.0
        for stamp_s, rows in groupby(run.rows, lambda row: row.stamp_s):
            part = replace(run, rows=list(rows))
            elapsed_s = _elapsed_s(part) if stamp_s is None else stamp_s - began_s
            began_s = stamp_s or 0.0
            counters = _counters(part.rows, run.system_wide)
            yield {"task_clock_s": _task_clock_s(part), "elapsed_s": elapsed_s, **counters}


def _refusal(head: str) -> tuple[str, int] | None:
    for number, line in enumerate(head[:2000].split("\n"), 1):
        if line.strip().startswith(_REFUSALS):
            return line.strip()[:100], number
    return None


def _runs(source: Source) -> list[Run]:
    if perf_text.matches(source.head):
        runs = perf_text.runs(source)
    elif perf_fields.matches(source.head):
        runs = perf_fields.runs(source)
    else:
        message, line = _refusal(source.head) or ("", 1)
        raise source.error(f"perf counted nothing; it said {message!r}", line)
    for run in runs or [Run(1)]:
        if not run.rows:
            raise source.error("no counters; record with perf stat -e task-clock", run.line)
        _check_last_interval(source, run)
        run.system_wide |= is_cpu(run.rows[0].place)
        run.rows = _once_each(run.rows)
    return runs


def _check_last_interval(source: Source, run: Run) -> None:
    """Every interval has the same counters on the same CPUs. Threads may come and go."""
    first, last = run.rows[0], run.rows[-1]
    if first.stamp_s == last.stamp_s:
        return
    on_cpus = is_cpu(first.place)
    opening, closing = (
        {(r.event, r.cgroup, r.place if on_cpus else "") for r in run.rows if r.stamp_s == stamp_s}
        for stamp_s in (first.stamp_s, last.stamp_s)
    )
    if missing := opening - closing:
        raise source.error(f"cut short: the last interval lacks {min(missing)[0]}", last.line)


def _once_each(rows: list[Row]) -> list[Row]:
    """An event asked for twice, as by `-d -e` or two groups, is printed twice."""
    kept: dict[tuple[object, ...], Row] = {}
    for row in rows:
        key = row.stamp_s, row.place, row.cgroup, row.event
        if key not in kept or kept[key].value is None:
            kept[key] = row
    return list(kept.values())


def _total(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _task_clock_rows(run: Run) -> list[Row]:
    """Those of one spelling: `task-clock:u` and `task-clock:k` each hold the whole time."""
    rows = [row for row in run.rows if (clock := _CLOCK.match(row.event)) and clock[1] == "task"]
    return [row for row in rows if row.event == rows[0].event]


def _task_clock_s(run: Run) -> float | None:
    rows = _task_clock_rows(run)
    return _total(_seconds(row) for row in rows if row.cgroup or not run.system_wide)


def _seconds(row: Row) -> float | None:
    if row.value is None:
        return None
    # With no unit, old versions print milliseconds with a fraction, and 6.17 whole nanoseconds.
    return row.value / _PER_SECOND.get(row.unit, 1e9 if isinstance(row.value, int) else 1e3)


def _printed_cpus(run: Run) -> float | None:
    """perf's own `CPUs utilized`, which is all that CSV and JSON tell of the elapsed time."""
    rows = _task_clock_rows(run)
    if run.rows[0].stamp_s is not None:
        return None
    return _total(row.cpus_utilized for row in rows if row.value is not None)


def _elapsed_s(run: Run) -> float | None:
    if run.elapsed_s is not None:
        return run.elapsed_s
    if run.rows[-1].stamp_s is not None:
        return run.rows[-1].stamp_s
    durations = (row.value for row in run.rows if row.event.startswith("duration_time"))
    elapsed_s = max(filter(None, durations), default=0) / 1e9
    # Attached with -p, perf 6.1 adds up duration_time over the process's threads.
    cpus, clock_s = _printed_cpus(run), _task_clock_s(run)
    if cpus and clock_s and not run.repeated and elapsed_s * (cpus - 0.0005) / clock_s > 1.5:
        elapsed_s /= round(elapsed_s * cpus / clock_s)
    return elapsed_s or None


def _counters(rows: list[Row], system_wide: bool) -> dict[str, float | None]:
    values = defaultdict(list)
    for row in rows:
        values[row.event].append(row.value)
    totals = {event: _total(each) for event, each in values.items() if not _CLOCK.match(event)}
    return dict(_over_core_types(rows, system_wide)) | totals


def _over_core_types(rows: list[Row], system_wide: bool) -> Iterator[tuple[str, float | None]]:
    """`cycles` from a hybrid CPU's `cpu_core/cycles/` and `cpu_atom/cycles/`, where sound."""
    groups: dict[str, dict[tuple[object, ...], list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row.value is not None and (match := _CORE_TYPE.fullmatch(row.event)):
            event = ":".join(filter(None, match.groups()))
            groups[event][row.stamp_s, row.place, row.cgroup].append(row)
    for event, moments in groups.items():
        totals = [_weighted(parts, system_wide) for parts in moments.values()]
        yield event, None if None in totals else _total(totals)


def _weighted(parts: list[Row], system_wide: bool) -> float | None:
    """A process's rows are each scaled up to the whole run; a machine's cover different CPUs."""
    if system_wide or all(row.share > 0.99 for row in parts):
        return _total(row.value for row in parts)
    if abs(sum(row.share for row in parts) - 1) > 0.03:
        return None
    return round(sum((row.value or 0) * row.share for row in parts))


def _clock_doubts(runs: list[Run], clock_s: float | None, elapsed_s: float | None) -> Iterator[str]:
    run = runs[0]
    if clock_s is None and run.system_wide:
        yield "perf watched whole CPUs, idle time included, so CPU use is unknown; record with -p"
    elif clock_s is None and _task_clock_rows(run):
        yield "task-clock was not counted: the process slept throughout, or it was the wrong one"
    elif clock_s is None:
        yield "there is no task-clock, so CPU use is unknown; record with -e task-clock"
    elif elapsed_s is None:
        yield "perf's CSV and JSON have no elapsed time; record with -e task-clock,duration_time"
    elif len(runs) == 1 and not run.repeated:
        cpus = _printed_cpus(run)
        if cpus is not None and abs(clock_s / (elapsed_s or 1e-9) - cpus) > 0.05 + 0.1 * cpus:
            yield f"{clock_s:.4g} s of task-clock in {elapsed_s:.4g} s is not perf's {cpus} CPUs"
        elif cpus is None and run.elapsed_s is None and run.rows[0].stamp_s is None:
            yield (
                "the elapsed time is duration_time, which some versions of perf add up over "
                "threads; record with LC_ALL=C so that it can be checked"
            )
    if len(runs) > 1:
        yield f"the file holds {len(runs)} runs of perf, whose times and counts were added up"
    if any(run.repeated for run in runs):
        yield (
            "with -r, perf prints the mean, the last run or the sum, depending on its version; "
            "record each repetition in a file of its own"
        )


def _counter_doubts(runs: list[Run], rows: list[Row]) -> Iterator[str]:
    counted = [row for row in rows if row.value is not None and not _CLOCK.match(row.event)]
    shares = Counter[tuple[object, ...]]()
    for row in counted:  # a hybrid CPU's core types share one event's time between them
        event = match[1] if (match := _CORE_TYPE.fullmatch(row.event)) else row.event
        shares[event, row.stamp_s, row.place, row.cgroup] += round(100 * row.share)
    if shares and (least := shares.most_common()[-1])[1] < 100 * ROUGH_SHARE:
        yield (
            f"{least[0][0]} was counted for only {least[1]}% of the time and scaled up; "
            "ask for fewer events"
        )
    if user_only := next((row.event for row in counted if _USER_ONLY.search(row.event)), None):
        yield f"counters such as {user_only} leave out the kernel's work; run perf as root"
    cgroups = {row.cgroup for run in runs for row in _task_clock_rows(run) if row.cgroup}
    if "/" in cgroups:
        yield "the root cgroup's task-clock includes idle time; name the server's cgroup in -G"
    elif len(cgroups) > 1:
        yield f"{len(cgroups)} cgroups were added up; one inside another counts twice"
