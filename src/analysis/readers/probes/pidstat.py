"""pidstat -r, -u and -v: memory, CPU use and descriptors in time, added up over the processes."""

import re
from collections.abc import Iterator
from itertools import accumulate
from operator import or_
from typing import NamedTuple

from analysis.doubts import Doubt
from analysis.readers.probes.clock import with_times
from analysis.readers.probes.shell_loops import is_time
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.wording import listing

_HEADER = re.compile(r" (?:PID|TID) .*(?: RSS | %CPU | fd-nr ).* Command\b")
_BEFORE_AM_OR_PM = re.compile(r"(?<=\d) (?=[AP]M\b)")
_NUMBER = re.compile(r"\d{1,18}(?:[.,]\d{1,18})?")
_METRICS = {"RSS": "rss_kib", "VSZ": "size_kib", "%CPU": "cpu_cores", "fd-nr": "fds"}
_NO_BASELINE = Doubt(
    "without -p, pidstat listed no memory while it did not change, so the baseline is missing and "
    "memory is unknown; record with pidstat -r -u -p PID 1",
    "file",
)

_Sample = dict[str, float]  # one metric at one time, by process


class _Observation(NamedTuple):
    """A process's value. An interval in which pidstat listed no process has one with no `pid`."""

    time: str
    metric: str
    pid: str | None = None
    value: float = 0
    command: str = ""


def recognise(source: Source) -> bool:
    """Return whether pidstat's header is here."""
    return " Command" in source.head and _HEADER.search(source.head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """Return each metric's samples. An interval that lists no process used no CPU."""
    observations = list(_observations(source))
    series, stamps = _series(observations)
    commands = {observation.command for observation in observations} - {""}
    if not any(observation.pid for observation in observations):
        raise source.error("pidstat took no samples; record with pidstat -r -u -p PID 1")
    if "pidstat" in commands:
        raise source.error("pidstat listed the whole machine, itself too; choose with -p or -C")
    doubts = list(_doubts(series, commands))
    if any(not sample for taken in series.values() for sample in taken):
        has_memory = bool(series["rss_kib"])
        for metric in ("rss_kib", "size_kib"):
            series[metric] = _with_unchanged_processes(series[metric])
        if has_memory and not series["rss_kib"]:
            doubts.append(_NO_BASELINE)
    values = {
        metric: [sum(sample.values(), 0.0) for sample in taken] or None
        for metric, taken in series.items()
    }
    if not values["fds"]:
        del values["fds"]
    timed = next((metric for metric in ("rss_kib", "fds") if series[metric]), "cpu_cores")
    pids = [" ".join(sample) for sample in series[timed]]
    reading = Reading("pidstat", "pidstat", values, tuple(doubts)).with_values(pids=pids)
    return with_times(reading, stamps[timed])


def _series(
    observations: list[_Observation],
) -> tuple[dict[str, list[_Sample]], dict[str, list[str]]]:
    """Return each metric's samples and their times. A new time or a repeated process starts one."""
    stamps: dict[str, list[str]] = {metric: [] for metric in _METRICS.values()}
    series: dict[str, list[_Sample]] = {metric: [] for metric in _METRICS.values()}
    latest_time: dict[str, str] = {}
    for time, metric, pid, value, _ in observations:
        if pid is None:
            series[metric].append({})
            stamps[metric].append("")
            latest_time.pop(metric, None)
            continue
        if latest_time.get(metric) != time or pid in series[metric][-1]:
            series[metric].append({})
            stamps[metric].append(time)
        latest_time[metric] = time
        series[metric][-1][pid] = value
    return series, stamps


def _with_unchanged_processes(taken: list[_Sample]) -> list[_Sample]:
    """Return samples of memory in which an unlisted process keeps its last value.

    Without -p, pidstat lists only what has changed. If the first sample lacks a process, its
    baseline is unknown, and no samples are returned.
    """
    whole = list(accumulate(taken, or_))
    if whole and whole[0] and whole[0].keys() == whole[-1].keys():
        return whole
    return []


def _doubts(series: dict[str, list[_Sample]], commands: set[str]) -> Iterator[Doubt]:
    sets_of_pids = {frozenset(sample) for taken in series.values() for sample in taken if sample}
    if len(commands) > 1:
        names = listing(sorted(commands), 5)
        yield Doubt(f"several programs were added up: {names}; choose with -p or -C", "file")
    most = max((len(sample) for sample in series["rss_kib"]), default=0)
    if most > 1:
        yield Doubt(f"{most} processes were added up, with any pages that they share", "file")
    if len(sets_of_pids) > 1:
        yield Doubt("the samples are not all of the same processes", "file")


def _observations(source: Source) -> Iterator[_Observation]:
    """Yield every value in the file, but for the averages.

    Headers with no rows at the very end are left out, as they also follow a process's exit.
    """
    headings: list[str] = []
    without_rows: list[list[str]] = []
    for number, line in source.lines():
        cells = _BEFORE_AM_OR_PM.sub("", line.removeprefix("#")).split()
        if not cells:
            continue
        if cells[-1] == "Command" and ("PID" in cells or "TID" in cells):
            headings = cells
            if _is_time_cell(cells[0]) or cells[0] == "Time":
                without_rows.append(headings)
            else:  # the averages
                yield from _idle_observations(without_rows)
                without_rows = []
            continue
        is_time_alone = len(cells) < 3 and is_time(line) and number != source.unfinished_line
        if headings and _is_time_cell(cells[0]) and not is_time_alone:
            yield from _idle_observations(without_rows[:-1])
            without_rows = []
            yield from _row_observations(source, number, headings, cells)
    if without_rows and source.unfinished_line:
        raise source.cut_line_error()
    if without_rows:
        last_time = without_rows[-1][0]
        yield from _idle_observations([cells for cells in without_rows if cells[0] != last_time])


def _is_time_cell(cell: str) -> bool:
    """Return whether this is a time, and not `Average:` in some language."""
    return re.search(r"\d", cell) is not None


def _idle_observations(headers: list[list[str]]) -> Iterator[_Observation]:
    """Yield what headers with no rows mean. Without -p, pidstat leaves out an idle process."""
    for headings in headers:
        for heading, metric in _METRICS.items():
            if heading in headings:
                yield _Observation(headings[0], metric)


def _row_observations(
    source: Source, line: int, headings: list[str], cells: list[str]
) -> Iterator[_Observation]:
    if len(cells) < len(headings):
        raise source.error("cut short: the row lacks columns", line)
    row = dict(zip(headings, cells, strict=False))
    pid = row.get("PID") or row.get("TGID", "-")
    if pid == "-":  # a single thread
        return
    time = cells[0]
    command = "" if line == source.unfinished_line else row["Command"]
    # With no interval, the row has its header's time and covers the process's whole life.
    has_interval = time != headings[0]
    for heading, metric in _METRICS.items():
        if heading not in row:
            continue
        if heading == "fd-nr" and row[heading] == "-1":  # of another user's process
            continue
        if not _NUMBER.fullmatch(row[heading]):
            raise source.error(f"{heading} is no plain number; leave out --human", line)
        value = float(row[heading].replace(",", "."))
        if heading != "%CPU":
            yield _Observation(time, metric, pid, value, command)
        elif has_interval:
            yield _Observation(time, metric, pid, value / 100, command)
