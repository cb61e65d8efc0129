"""perf stat's layouts for programs: `-x SEPARATOR` and `-j`.

Neither goes through a CSV or JSON parser. perf quotes nothing, and it writes the locale's decimal
comma into both.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from analysis.readers.probes.perf_rows import (
    CPU,
    CPU_GROUP,
    MISSING,
    STAMP,
    STARTED,
    THREAD,
    UNIT,
    Row,
    Run,
    parse_decimal,
)
from analysis.readers.source import Source

_MAX_ROW_LENGTH = 2000
_LINES_SEARCHED = 40
_DECIMAL = r"\d{1,24}(?:[.,]\d{1,9})?"
_VALUE = re.compile(rf"{MISSING}|{_DECIMAL}")
_USUAL_EVENTS = ("-clock", "cycles", "instructions", "-faults", "-switches", "-misses", "<not ")
# Whatever stands on both sides of a run time that a percentage follows.
_SEPARATOR = re.compile(r"(?=(\D{1,8}?)\d+\1\d{1,3}[.,]\d\d(?:\1|$))")
_EVENT = re.compile(r"[\w.-]+/[^/]*/\w*|[\w.-]+(?::[\w.=-]+)*")
_METRIC_UNIT_END = re.compile(r"(?:/sec|utilized|GHz|cycle|insn|idle|branches|accesses|hits|refs)$")
_JSON_PAIR = re.compile(rf'"([\w-]+)"\s?:\s?(?:"([^"]*)"|({_DECIMAL}))')
_JSON_PLACES = ("core", "cluster", "cache", "die", "socket", "node", "thread")


class _CsvLayout(NamedTuple):
    separator: str
    row: re.Pattern[str]
    cpus_utilized: re.Pattern[str]


class _CounterLine(NamedTuple):
    row: Row
    repeated: bool  # by -r


def matches(head: str) -> bool:
    """Return whether `head` holds a counter in either layout."""
    return _is_json(head) or _find_csv_layout(head) is not None


def runs(source: Source) -> list[Run]:
    """Return every run in the file. Lines with no counter are metrics or the program's output."""
    layout = None if _is_json(source.head) else _find_csv_layout(source.head)
    found = [Run(1)]
    for number, line in source.lines():
        if line.startswith(STARTED) and found[-1].rows:
            found.append(Run(number))
        elif len(line) <= _MAX_ROW_LENGTH:
            if layout:
                counter = _csv_counter(source, layout, number, line)
            else:
                counter = _json_counter(source, number, line)
            if counter:
                _add_counter(found, counter)
    if not found[-1].rows:
        raise source.error("cut short: perf started but printed no counters", found[-1].line)
    return [part for run in found for part in _unstacked(run)]


def _add_counter(found: list[Run], counter: _CounterLine) -> None:
    """Add the row to the last run, or to a new one if its time stamp starts again."""
    row = counter.row
    if found[-1].rows:
        previous_s = found[-1].rows[-1].stamp_s
        if row.stamp_s is None and previous_s is not None:
            return  # --summary repeats the intervals
        if row.stamp_s is not None and (not previous_s or row.stamp_s < previous_s):
            found.append(Run(row.line))
    found[-1].rows.append(row)
    if counter.repeated:
        found[-1].repeated = True


def _unstacked(run: Run) -> Iterator[Run]:
    """Yield the calls that were appended with `2>>`, where the same counters just come again."""
    size = _cycle_length([(row.scope, row.event) for row in run.rows])
    for start in range(0, len(run.rows), size):
        rows = run.rows[start : start + size]
        yield Run(rows[0].line, rows, repeated=run.repeated)


def _cycle_length(counters: list[object]) -> int:
    """Return after how many counters the list starts again, or else its whole length."""
    if counters.count(counters[0]) > 1:
        length = counters.index(counters[0], 1)
        cycles = len(counters) // length
        if counters == counters[:length] * cycles:
            return length
    return len(counters)


def _is_json(head: str) -> bool:
    return '"counter-value"' in head


def _json_counter(source: Source, number: int, line: str) -> _CounterLine | None:
    if number == source.unfinished_line and not line.rstrip().endswith("}"):
        raise source.cut_line_error()
    if '"counter-value"' not in line:
        return None
    fields = {key: quoted or bare for key, quoted, bare in _JSON_PAIR.findall(line)}
    if "event" not in fields or not _VALUE.fullmatch(fields.get("counter-value", "")):
        raise source.error("cut short or damaged: expected an event and its value", number)
    try:
        return _CounterLine(_json_row(number, fields), repeated="variance" in fields)
    except ValueError:
        raise source.error("damaged: a time or percentage is not a number", number) from None


def _json_row(number: int, fields: dict[str, str]) -> Row:
    metric = fields.get("metric-value", "")
    has_cpus = fields.get("metric-unit") == "CPUs utilized" and metric[:1].isdigit()
    return Row(
        line=number,
        event=fields["event"],
        value=_json_value(fields["counter-value"]),
        unit=fields.get("unit", ""),
        stamp_s=parse_decimal(fields["interval"]) if "interval" in fields else None,
        place=_json_place(fields),
        cgroup=fields.get("cgroup", ""),
        share=parse_decimal(fields.get("pcnt-running", "100")) / 100,
        cpus_utilized=parse_decimal(metric) if has_cpus else None,
    )


def _json_value(text: str) -> float | None:
    """Return a counter's value. JSON has decimals also for a whole count."""
    if text.startswith("<"):
        return None
    value = parse_decimal(text)
    return int(value) if value.is_integer() else value


def _json_place(fields: dict[str, str]) -> str:
    if "cpu" in fields:
        return f"CPU{fields['cpu']}"
    for key in _JSON_PLACES:
        if key in fields:
            return fields[key]
    return ""


def _find_csv_layout(head: str) -> _CsvLayout | None:
    """Return the layout that fits the first line, or a line with one of the usual events."""
    first = _first_data_line(head)
    positions = [head.find(event) for event in _USUAL_EVENTS]
    usual = [_line_at(head, position) for position in positions if position >= 0]
    for line in (first, *usual):
        for separator in dict.fromkeys(_SEPARATOR.findall(line)):
            layout = _csv_layout(separator, has_run_time=True)
            if layout.row.match(line):
                return layout
    if first in usual:
        for separator in ",;\t|":
            layout = _csv_layout(separator, has_run_time=False)
            if layout.row.match(first):
                return layout
    return None


def _first_data_line(head: str) -> str:
    for line in head.split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]:
        if line.strip() and not line.startswith("#"):
            return line[:_MAX_ROW_LENGTH]
    return ""


def _line_at(text: str, position: int) -> str:
    start = text.rfind("\n", 0, position) + 1
    line, _, _ = text[start : start + _MAX_ROW_LENGTH].partition("\n")
    return line


@lru_cache(maxsize=64)
def _csv_layout(separator: str, has_run_time: bool) -> _CsvLayout:
    """Return the patterns for a separator. Rows have a run time and a percentage from perf 4.0."""
    sep = re.escape(separator)
    start = (
        rf" *+(?:(?:(?P<stamp>{STAMP})|summary){sep})?"
        rf"(?:(?P<place>{CPU}|(?:{CPU_GROUP}){sep}\d+|{THREAD}){sep})?"
        rf"(?P<value>{_VALUE.pattern}){sep}"
    )
    variance = rf"(?P<variance>{sep}{_DECIMAL}%)?"
    if has_run_time:
        rest = (
            rf"(?P<unit>{UNIT})?{sep}(?P<name>[A-Za-z_].{{0,400}}?){variance}"
            rf"{sep}\d+{sep}(?P<share>\d{{1,3}}[.,]\d\d)(?P<metric>{sep}.*|\s*)$"
        )
    else:
        rest = rf"(?:(?P<unit>{UNIT})?{sep})?(?P<name>[A-Za-z][\w.:/-]*){variance}\s*$"
    cpus_utilized = rf"(\d{{1,6}}[.,]\d{{3}}){sep}CPUs utilized"
    return _CsvLayout(separator, re.compile(start + rest), re.compile(cpus_utilized))


def _csv_counter(source: Source, layout: _CsvLayout, number: int, line: str) -> _CounterLine | None:
    separator = layout.separator
    match = layout.row.match(line)
    fields = match.groupdict("") if match else {}
    metric = fields.get("metric", "")
    if number == source.unfinished_line and not _is_whole_metric(metric, separator):
        raise source.cut_line_error()
    if not match:
        if separator in line and "task-clock" in line and _VALUE.match(line.lstrip()):
            raise source.error(f"damaged: {line[:40]!r} is no counter", number)
        return None
    event = _EVENT.findall(fields["name"])[0]  # a cgroup may follow it
    cpus = layout.cpus_utilized.search(metric)
    row = Row(
        line=number,
        event=event,
        value=_csv_value(fields["value"]),
        unit=fields["unit"],
        stamp_s=float(fields["stamp"]) if fields["stamp"] else None,
        place=fields["place"],
        cgroup=fields["name"].removeprefix(event).removeprefix(separator),
        share=parse_decimal(fields.get("share", "100")) / 100,
        cpus_utilized=parse_decimal(cpus[1]) if cpus else None,
    )
    return _CounterLine(row, repeated=bool(fields["variance"]))


def _is_whole_metric(metric: str, separator: str) -> bool:
    """Return whether a row's last two fields are both empty, or end with a known unit."""
    return metric == separator + separator or bool(_METRIC_UNIT_END.search(metric.rstrip()))


def _csv_value(text: str) -> float | None:
    if text.startswith("<"):
        return None
    return int(text) if text.isdecimal() else parse_decimal(text)
