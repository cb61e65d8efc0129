"""The CPU time, the elapsed time and the counters of perf stat's rows, over threads and CPUs."""

import re
from collections import defaultdict
from collections.abc import Iterable

from analysis.readers.probes.perf_rows import Row, Run, Scope

# An event of one kind of core in a hybrid CPU, such as `cpu_atom/cycles/u`.
CORE_TYPE_EVENT = re.compile(
    r"(?:cpu_(?:core|atom|lowpower)|apple_\w+_pmu)/(?P<event>[^/]+)/(?P<modifiers>\w*)"
)

_CLOCK = re.compile(r"(?:\w+/)?(?:task|cpu)-clock\b")
_TASK_CLOCK = re.compile(r"(?:\w+/)?task-clock\b")
_UNITS_PER_SECOND = {"msec": 1e3, "ms": 1e3, "us": 1e6, "ns": 1e9, "sec": 1.0}
_CPUS_ROUNDING = 0.0005  # `CPUs utilized` has three decimals
_FULL_SHARE = 0.99
_SHARES_TOLERANCE = 0.03


def sum_of_known(values: Iterable[float | None]) -> float | None:
    """Return the sum of the values that are known, or None if none is."""
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def is_clock(event: str) -> bool:
    """Return whether the event is task-clock or cpu-clock, in any spelling."""
    return _CLOCK.match(event) is not None


def task_clock_rows(run: Run) -> list[Row]:
    """Return the rows of one spelling, as `task-clock:u` and `task-clock:k` each hold it all."""
    rows = [row for row in run.rows if _TASK_CLOCK.match(row.event)]
    return [row for row in rows if row.event == rows[0].event]


def task_clock_s(run: Run) -> float | None:
    """Return the CPU time. That of whole CPUs includes idle time, and counts only for a cgroup."""
    rows = [row for row in task_clock_rows(run) if row.cgroup or not run.system_wide]
    return sum_of_known(_seconds(row) for row in rows)


def printed_cpus(run: Run) -> float | None:
    """Return perf's `CPUs utilized`, which is all that CSV and JSON tell of the elapsed time."""
    if run.rows[0].stamp_s is not None:
        return None
    return sum_of_known(row.cpus_utilized for row in task_clock_rows(run) if row.value is not None)


def elapsed_s(run: Run) -> float | None:
    """Return the elapsed time: as printed, or the last stamp of -I, or `duration_time`."""
    if run.elapsed_s is not None:
        return run.elapsed_s
    if run.rows[-1].stamp_s is not None:
        return run.rows[-1].stamp_s
    durations_ns = [
        row.value for row in run.rows if row.value and row.event.startswith("duration_time")
    ]
    if not durations_ns:
        return None
    duration_s = max(durations_ns) / 1e9
    return duration_s / _times_counted(duration_s, run)


def counters(rows: list[Row], system_wide: bool) -> dict[str, float | None]:
    """Return the total of each event but the clocks."""
    values = defaultdict(list)
    for row in rows:
        values[row.event].append(row.value)
    totals = _over_core_types(rows, system_wide)
    for event, counts in values.items():
        if not is_clock(event):
            totals[event] = sum_of_known(counts)
    return totals


def _seconds(row: Row) -> float | None:
    if row.value is None:
        return None
    if row.unit in _UNITS_PER_SECOND:
        return row.value / _UNITS_PER_SECOND[row.unit]
    # With no unit, old versions print milliseconds with a fraction, and 6.17 whole nanoseconds.
    return row.value / 1e9 if isinstance(row.value, int) else row.value / 1e3


def _times_counted(duration_s: float, run: Run) -> int:
    """Return over how many threads `duration_time` was added up, as perf 6.1 does with -p."""
    cpus = printed_cpus(run)
    clock_s = task_clock_s(run)
    if not cpus or not clock_s or run.repeated:
        return 1
    at_least = duration_s * (cpus - _CPUS_ROUNDING) / clock_s
    return round(duration_s * cpus / clock_s) if at_least > 1.5 else 1


def _over_core_types(rows: list[Row], system_wide: bool) -> dict[str, float | None]:
    """Return `cycles` from a hybrid CPU's `cpu_core/cycles/` and `cpu_atom/cycles/`, and so on."""
    by_event: dict[str, dict[Scope, list[Row]]] = {}
    for row in rows:
        match = CORE_TYPE_EVENT.fullmatch(row.event)
        if match and row.value is not None:
            event = match["event"]
            if match["modifiers"]:
                event += ":" + match["modifiers"]
            by_scope = by_event.setdefault(event, defaultdict(list))
            by_scope[row.scope].append(row)
    totals = {}
    for event, by_scope in by_event.items():
        counts = [_joint_count(core_types, system_wide) for core_types in by_scope.values()]
        totals[event] = None if None in counts else sum_of_known(counts)
    return totals


def _joint_count(core_types: list[Row], system_wide: bool) -> float | None:
    """Return one count from a row for each kind of core, or None if their shares leave a gap.

    A process's rows are each scaled up to the whole run. A machine's cover different CPUs.
    """
    if system_wide or all(row.share > _FULL_SHARE for row in core_types):
        return sum_of_known(row.value for row in core_types)
    if abs(sum(row.share for row in core_types) - 1) > _SHARES_TOLERANCE:
        return None
    return round(sum((row.value or 0) * row.share for row in core_types))
