"""perf stat, as text, CSV or JSON: CPU time, elapsed time and the other counters."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.readers.probes import perf_fields, perf_text, perf_totals
from analysis.readers.probes.perf_rows import Row, Run, Scope, is_cpu
from analysis.readers.probes.perf_totals import CORE_TYPE_EVENT, sum_of_known
from analysis.readers.reading import Reading
from analysis.readers.source import Source

_ROUGH_PERCENT = 50  # a counter that ran for less of the time than this is a rough estimate
_PREAMBLE_LINES = 8  # more than perf itself prints before its counters
_CHARACTERS_SEARCHED = 2000
# How far our CPU use may be from perf's own: this many CPUs, and this share of them.
_CPUS_TOLERANCE = 0.05
_CPUS_RELATIVE_TOLERANCE = 0.1
_USER_ONLY = re.compile(r"[:/][pPHG]*u[pPHG]*/?$")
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
    """Return whether this is perf stat's output, or its reason for giving none."""
    has_counters = perf_text.matches(source.head) or perf_fields.matches(source.head)
    return has_counters or _refusal(source) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the totals over the file's runs, intervals, threads and CPUs."""
    runs = _runs(source)
    first = runs[0]
    rows = [row for run in runs for row in run.rows]
    clock_s = sum_of_known(perf_totals.task_clock_s(run) for run in runs)
    each_elapsed_s = [perf_totals.elapsed_s(run) for run in runs]
    elapsed_s = None if None in each_elapsed_s else sum_of_known(each_elapsed_s)
    values = {
        "task_clock_s": clock_s,
        "elapsed_s": elapsed_s,
        "cpus_utilized": perf_totals.printed_cpus(first) if len(runs) == 1 and clock_s else None,
        "counters": perf_totals.counters(rows, first.system_wide),
    }
    warnings = [
        *_clock_warnings(runs, clock_s, elapsed_s),
        *_repetition_warnings(runs),
        *_counter_warnings(rows),
        *_cgroup_warnings(runs),
    ]
    if first.line > _PREAMBLE_LINES:
        warnings.append(
            f"the {first.line - 1} lines above perf's output were skipped; "
            "if they are a load generator's, save them in a file of their own"
        )
    return Reading("perf", "perf stat", values, tuple(Doubt(text, "file") for text in warnings))


def samples(source: Source) -> Iterator[dict[str, float | None]]:
    """Yield the totals over threads and CPUs, for each report or each interval of -I."""
    for run in _runs(source):
        began_s = 0.0
        for stamp_s, rows in groupby(run.rows, key=lambda row: row.stamp_s):
            interval = replace(run, rows=list(rows))
            elapsed_s = perf_totals.elapsed_s(interval) if stamp_s is None else stamp_s - began_s
            began_s = stamp_s or 0.0
            yield {
                "task_clock_s": perf_totals.task_clock_s(interval),
                "elapsed_s": elapsed_s,
                **perf_totals.counters(interval.rows, run.system_wide),
            }


def _refusal(source: Source) -> DataError | None:
    """Return the error to raise if perf said why it counted nothing."""
    for number, line in enumerate(source.head[:_CHARACTERS_SEARCHED].split("\n"), 1):
        text = line.strip()
        if text.startswith(_REFUSALS):
            return source.error(f"perf counted nothing; it said {text[:100]!r}", number)
    return None


def _runs(source: Source) -> list[Run]:
    """Return the file's runs, each whole and with each counter once."""
    no_counters = "no counters; record with perf stat -e task-clock"
    if perf_text.matches(source.head):
        runs = perf_text.runs(source)
    elif perf_fields.matches(source.head):
        runs = perf_fields.runs(source)
    else:
        raise _refusal(source) or source.error(no_counters, 1)
    if not runs:
        raise source.error(no_counters, 1)
    for run in runs:
        if not run.rows:
            raise source.error(no_counters, run.line)
        _check_last_interval(source, run)
        if is_cpu(run.rows[0].place):
            run.system_wide = True
        run.rows = _without_duplicates(run.rows)
    return runs


def _check_last_interval(source: Source, run: Run) -> None:
    """Raise unless the last interval has the first one's counters, on the same CPUs."""
    first, last = run.rows[0], run.rows[-1]
    if first.stamp_s == last.stamp_s:
        return
    on_cpus = is_cpu(first.place)  # threads, though, may come and go

    def counters_at(stamp_s: float | None) -> set[tuple[str, str, str]]:
        rows = (row for row in run.rows if row.stamp_s == stamp_s)
        return {(row.event, row.cgroup, row.place if on_cpus else "") for row in rows}

    missing = counters_at(first.stamp_s) - counters_at(last.stamp_s)
    if missing:
        event, _, _ = min(missing)
        raise source.error(f"cut short: the last interval lacks {event}", last.line)


def _without_duplicates(rows: list[Row]) -> list[Row]:
    """Return each counter once. One asked for twice, by `-d -e` or two groups, is printed twice."""
    kept: dict[tuple[Scope, str], Row] = {}
    for row in rows:
        key = row.scope, row.event
        if key not in kept or kept[key].value is None:
            kept[key] = row
    return list(kept.values())


def _clock_warnings(
    runs: list[Run], clock_s: float | None, elapsed_s: float | None
) -> Iterator[str]:
    run = runs[0]
    if clock_s is None:
        yield _why_no_clock(run)
    elif elapsed_s is None:
        yield "perf's CSV and JSON have no elapsed time; record with -e task-clock,duration_time"
    elif len(runs) == 1 and not run.repeated:
        cpus = perf_totals.printed_cpus(run)
        from_duration_time = run.elapsed_s is None and run.rows[0].stamp_s is None
        if cpus is not None and not _agrees_with_perf(clock_s, elapsed_s, cpus):
            yield f"{clock_s:.4g} s of task-clock in {elapsed_s:.4g} s is not perf's {cpus} CPUs"
        elif cpus is None and from_duration_time:
            yield (
                "the elapsed time is duration_time, which some versions of perf add up over "
                "threads; record with LC_ALL=C so that it can be checked"
            )


def _why_no_clock(run: Run) -> str:
    if run.system_wide:
        return "perf watched whole CPUs, idle time included, so CPU use is unknown; record with -p"
    if perf_totals.task_clock_rows(run):
        return "task-clock was not counted: the process slept throughout, or it was the wrong one"
    return "there is no task-clock, so CPU use is unknown; record with -e task-clock"


def _agrees_with_perf(clock_s: float, elapsed_s: float, printed_cpus: float) -> bool:
    cpus = clock_s / max(elapsed_s, 1e-9)
    return abs(cpus - printed_cpus) <= _CPUS_TOLERANCE + _CPUS_RELATIVE_TOLERANCE * printed_cpus


def _repetition_warnings(runs: list[Run]) -> Iterator[str]:
    if len(runs) > 1:
        yield f"the file holds {len(runs)} runs of perf, whose times and counts were added up"
    if any(run.repeated for run in runs):
        yield (
            "with -r, perf prints the mean, the last run or the sum, depending on its version; "
            "record each repetition in a file of its own"
        )


def _counter_warnings(rows: list[Row]) -> Iterator[str]:
    counted = [row for row in rows if row.value is not None and not perf_totals.is_clock(row.event)]
    if not counted:
        return
    event, percent = _least_counted(counted)
    if percent < _ROUGH_PERCENT:
        yield (
            f"{event} was counted for only {percent}% of the time and scaled up; "
            "ask for fewer events"
        )
    for row in counted:
        if _USER_ONLY.search(row.event):
            yield f"counters such as {row.event} leave out the kernel's work; run perf as root"
            break


def _least_counted(rows: list[Row]) -> tuple[str, int]:
    """Return the event that was counted for the least of the time, and that percentage."""
    percents: Counter[tuple[str, Scope]] = Counter()
    for row in rows:  # a hybrid CPU's core types share one event's time between them
        match = CORE_TYPE_EVENT.fullmatch(row.event)
        event = match["event"] if match else row.event
        percents[event, row.scope] += round(100 * row.share)
    (least_counted, _), percent = percents.most_common()[-1]
    return least_counted, percent


def _cgroup_warnings(runs: list[Run]) -> Iterator[str]:
    cgroups = {row.cgroup for run in runs for row in perf_totals.task_clock_rows(run) if row.cgroup}
    if "/" in cgroups:
        yield "the root cgroup's task-clock includes idle time; name the server's cgroup in -G"
    elif len(cgroups) > 1:
        yield f"{len(cgroups)} cgroups were added up; one inside another counts twice"
