"""pidstat -r and -u: memory and CPU use for each sample, added up over the processes."""

import re
from collections.abc import Iterator
from typing import Any

from analysis.errors import Caveat
from analysis.readers.loops import is_time
from analysis.readers.reading import Reading
from analysis.readers.source import Source

_HEADER = re.compile(r" (?:PID|TID) .*(?: RSS | %CPU ).* Command\b")
_NOT_CELLS = re.compile(r"^#|(?<=\d) [AP]M\b")
_NUMBER = re.compile(r"\d{1,18}(?:[.,]\d{1,18})?")
_COLUMNS = {"RSS": "rss_kib", "VSZ": "size_kib", "%CPU": "cpu_cores"}
_WHOLE_FILE = Caveat("pidstat's CPU use is the mean of all its samples, idle ones too", "tool")


def recognise(source: Source) -> bool:
    return " Command" in source.head and _HEADER.search(source.head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """A new time or a repeated process starts a sample."""
    series: dict[str, list[dict[str, float]]] = {name: [] for name in _COLUMNS.values()}
    stamps: dict[str, str] = {}
    for stamp, pid, name, value in _cells(source):
        if stamps.get(name) != stamp or pid in series[name][-1]:
            series[name].append({})
        stamps[name], series[name][-1][pid] = stamp, value
    if not stamps:
        raise source.error("pidstat took no samples; record with pidstat -r -u -p PID 1")
    groups = {frozenset(sample) for column in series.values() for sample in column}
    warnings: list[str] = [_WHOLE_FILE] if series["cpu_cores"] else []
    if (most := max(map(len, groups))) > 1:
        warnings.append(f"{most} processes were added up, with any pages that they share")
    if len(groups) > 1:
        warnings.append("the samples are not all of the same processes")
    values = {name: [sum(s.values()) for s in column] or None for name, column in series.items()}
    return Reading("pidstat", "pidstat", values, tuple(warnings))


def samples(source: Source) -> dict[str, Any]:
    values = read(source, None).values
    return {name: dict(enumerate(column or ())) for name, column in values.items()}


def _cells(source: Source) -> Iterator[tuple[str, str, str, float]]:
    """Time, process, our column and its value. Averages and single threads are left out."""
    names: list[str] = []
    for number, line in source.lines():
        cells = _NOT_CELLS.sub("", line).split()
        if cells[-1:] == ["Command"] and {"PID", "TID"} & set(cells):
            names = cells
        elif names and cells and re.search(r"\d", cells[0]):  # `Average:` is translated
            if len(cells) < 3 and is_time(line) and number != source.unfinished_line:
                continue
            if len(cells) < len(names):
                raise source.error("cut short: the row lacks columns", number)
            row = dict(zip(names, cells, strict=False))
            pid = row.get("PID") or row.get("TGID", "-")
            for heading in _COLUMNS.keys() & row.keys() if pid != "-" else ():
                if not _NUMBER.fullmatch(row[heading]):
                    raise source.error(f"{heading} is no plain number; leave out --human", number)
                value = float(row[heading].replace(",", "."))
                if heading != "%CPU":
                    yield cells[0], pid, _COLUMNS[heading], value
                elif cells[0] != names[0]:  # with no interval, it covers the process's whole life
                    yield cells[0], pid, "cpu_cores", value / 100
