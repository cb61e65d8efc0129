"""perf stat's layouts for programs: `-x SEPARATOR` and `-j`.

Neither goes through a CSV or JSON parser. perf quotes nothing, and it writes the locale's decimal
comma into both.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from analysis.readers import perf_rows
from analysis.readers.perf_rows import CPU, CPU_GROUP, MISSING, STAMP, THREAD, UNIT, Row, Run
from analysis.readers.source import Source

_MAX_ROW_LENGTH = 2000
_DECIMAL = r"\d{1,24}(?:[.,]\d{1,9})?"
_VALUE = re.compile(rf"{MISSING}|{_DECIMAL}")
_USUAL_EVENTS = ("-clock", "cycles", "instructions", "-faults", "-switches", "-misses", "<not ")
_SEPARATOR = re.compile(r"(?=(\D{1,8}?)\d+\1\d{1,3}[.,]\d\d(?:\1|$))")
_EVENT = re.compile(r"[\w.-]+/[^/]*/\w*|[\w.-]+(?::[\w.=-]+)*")
_METRIC_UNIT_END = re.compile(r"(?:/sec|utilized|GHz|cycle|insn|idle|branches|accesses|hits|refs)$")
_JSON_PAIR = re.compile(rf'"([\w-]+)"\s?:\s?(?:"([^"]*)"|({_DECIMAL}))')
_JSON_PLACES = ("core", "cluster", "cache", "die", "socket", "node", "thread")

# Turns a line into its counter, if it holds one, and says whether that came from -r.
_RowParser = Callable[[int, str], tuple[Row, bool] | None]


def matches(head: str) -> bool:
    """Whether `head` holds a counter in either layout."""
    return _is_json(head) or _csv_layout(head) is not None


def runs(source: Source) -> list[Run]:
    """Every run in the file. Lines that hold no counter are metrics or the program's output."""
    layout = None if _is_json(source.head) else _csv_layout(source.head)
    parse = _json_parser(source) if layout is None else _csv_parser(source, *layout)
    found = [Run(1)]
    for number, line in source.lines():
        run = found[-1]
        if line.startswith(perf_rows.STARTED) and run.rows:
            found.append(Run(number))
        elif len(line) <= _MAX_ROW_LENGTH and (parsed := parse(number, line)):
            row, repeated = parsed
            previous_s = run.rows[-1].stamp_s if run.rows else None
            if previous_s is not None and row.stamp_s is None:
                continue  # --summary repeats the intervals
            if run.rows and row.stamp_s is not None and row.stamp_s < (previous_s or float("inf")):
                found.append(Run(number))
            found[-1].rows.append(row)
            found[-1].repeated |= repeated
    if not found[-1].rows:
        raise source.error("cut short: perf started but printed no counters", found[-1].line)
    return [part for run in found for part in _unstacked(run)]


def _unstacked(run: Run) -> Iterator[Run]:
    """Calls appended with `2>>` have nothing between them: the same counters just come again."""
    names = [(row.stamp_s, row.place, row.cgroup, row.event) for row in run.rows]
    size = names.index(names[0], 1) if names.count(names[0]) > 1 else len(names)
    if names != names[:size] * (len(names) // size):
        size = len(names)
    for start in range(0, len(names), size):
        yield Run(run.rows[start].line, run.rows[start : start + size], repeated=run.repeated)


def _is_json(head: str) -> bool:
    return '"counter-value"' in head


def _json_parser(source: Source) -> _RowParser:
    def parse(number: int, line: str) -> tuple[Row, bool] | None:
        if number == source.unfinished_line and not line.rstrip().endswith("}"):
            raise source.cut()
        if '"counter-value"' not in line:
            return None
        fields = {key: text or bare for key, text, bare in _JSON_PAIR.findall(line)}
        if "event" not in fields or not _VALUE.fullmatch(fields.get("counter-value", "")):
            raise source.error("cut short or damaged: expected an event and its value", number)
        try:
            return _json_row(number, fields), "variance" in fields
        except ValueError:
            raise source.error("damaged: a time or percentage is not a number", number) from None

    return parse


def _json_row(number: int, fields: dict[str, str]) -> Row:
    text = fields["counter-value"]
    value = None if text.startswith("<") else perf_rows.decimal(text)
    places = (fields[key] for key in _JSON_PLACES if key in fields)
    utilized = fields.get("metric-unit") == "CPUs utilized" and fields.get("metric-value", "")
    return Row(
        line=number,
        event=fields["event"],
        value=int(value) if value is not None and value.is_integer() else value,
        unit=fields.get("unit", ""),
        stamp_s=perf_rows.decimal(fields["interval"]) if "interval" in fields else None,
        place=f"CPU{fields['cpu']}" if "cpu" in fields else next(places, ""),
        cgroup=fields.get("cgroup", ""),
        share=perf_rows.decimal(fields.get("pcnt-running", "100")) / 100,
        cpus_utilized=perf_rows.decimal(utilized) if utilized and utilized[0].isdigit() else None,
    )


def _csv_layout(head: str) -> tuple[str, bool] | None:
    """The separator, and whether rows have a run time and percentage (from perf 4.0)."""
    lines = (line for line in head.split("\n", 40)[:40] if line.strip() and line[0] != "#")
    first = next(lines, "")[:_MAX_ROW_LENGTH]
    usual = [_line_at(head, at) for name in _USUAL_EVENTS if (at := head.find(name)) >= 0]
    for line in (first, *usual):
        for separator in dict.fromkeys(_SEPARATOR.findall(line)):
            if _csv_row(separator, True).match(line):
                return separator, True
    if first in usual:
        return next(((mark, False) for mark in ",;\t|" if _csv_row(mark, False).match(first)), None)
    return None


def _line_at(text: str, position: int) -> str:
    start = text.rfind("\n", 0, position) + 1
    return text[start : start + _MAX_ROW_LENGTH].partition("\n")[0]


@lru_cache(maxsize=64)
def _csv_row(separator: str, timed: bool) -> re.Pattern[str]:
    s = re.escape(separator)
    start = (
        rf" *+(?:(?:(?P<stamp>{STAMP})|summary){s})?"
        rf"(?:(?P<place>{CPU}|(?:{CPU_GROUP}){s}\d+|{THREAD}){s})?(?P<value>{_VALUE.pattern}){s}"
    )
    variance = rf"(?P<variance>{s}{_DECIMAL}%)?"
    if not timed:
        name = r"(?P<name>[A-Za-z][\w.:/-]*)"
        return re.compile(rf"{start}(?:(?P<unit>{UNIT})?{s})?{name}{variance}\s*$")
    return re.compile(
        rf"{start}(?P<unit>{UNIT})?{s}(?P<name>[A-Za-z_].{{0,400}}?){variance}"
        rf"{s}\d+{s}(?P<share>\d{{1,3}}[.,]\d\d)(?P<metric>{s}.*|\s*)$"
    )


def _csv_parser(source: Source, separator: str, timed: bool) -> _RowParser:
    pattern = _csv_row(separator, timed)
    utilized = re.compile(rf"(\d{{1,6}}[.,]\d{{3}}){re.escape(separator)}CPUs utilized")

    def parse(number: int, line: str) -> tuple[Row, bool] | None:
        match = pattern.match(line)
        fields = match.groupdict("") if match else {}
        metric = fields.get("metric", "")
        whole = metric == separator * 2 or _METRIC_UNIT_END.search(metric.rstrip())
        if number == source.unfinished_line and not whole:
            raise source.cut()
        if not fields:
            if separator in line and "task-clock" in line and _VALUE.match(line.lstrip()):
                raise source.error(f"damaged: {line[:40]!r} is no counter", number)
            return None
        event = next(_EVENT.finditer(fields["name"]))[0]
        cpus = utilized.search(metric)
        row = Row(
            line=number,
            event=event,
            value=None if fields["value"][0] == "<" else _plain_number(fields["value"]),
            unit=fields["unit"],
            stamp_s=float(fields["stamp"]) if fields["stamp"] else None,
            place=fields["place"],
            cgroup=fields["name"].removeprefix(event).removeprefix(separator),
            share=perf_rows.decimal(fields.get("share", "100")) / 100,
            cpus_utilized=perf_rows.decimal(cpus[1]) if cpus else None,
        )
        return row, bool(fields["variance"])

    return parse


def _plain_number(text: str) -> float:
    return int(text) if text.isdecimal() else perf_rows.decimal(text)
