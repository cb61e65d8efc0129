"""docker stats, streamed or in a loop, as a table or as JSON: each container's memory in time."""

import re
from collections import Counter

from analysis.readers.probes.process_lists import Frame, Row, printed_kib, reading_of_frames
from analysis.readers.probes.shell_loops import is_time
from analysis.readers.reading import Reading
from analysis.readers.source import Source

_HEADER = re.compile(r"MEM USAGE ?/ ?LIMIT")
_USAGE = re.compile(
    r"(?<![\w.])(?P<digits>\d{1,9}(?:\.\d{1,9})?) ?(?P<unit>[kKMGT]?i?B) ?/ ?[\d.]{1,19} ?"
    r"(?P<limit_unit>[kKMGT]?i?B)"
)
_NO_USAGE = "-- / --"
_JSON_NAME = re.compile(r'"Name" ?: ?"(?P<name>[^"]*)"')
_STAMP = re.compile(r".*\d:\d\d:\d\d\S*(?: [AP]M)?(?: [A-Z]{3,5})?(?: \d{4})?\s|1\d{9}\S*\s")
_NAME = re.compile(r"(?<![^\s,;:|])(?![\d.]+%)[A-Za-z0-9][\w.-]*")
_ID = re.compile(r"[0-9a-f]{12}|[0-9a-f]{64}")
_PREFIXES = "BKMGT"
_DIGITS_PRINTED = 4  # of which zeros at the end are left off
_LINES_SEARCHED = 10
_MAX_LINE_LENGTH = 2000


def recognise(source: Source) -> bool:
    """Return whether an early line has the header, or a usage beside its limit.

    Under a heading of someone's own, such a usage is a cell of a table of samples.
    """
    for line in source.head.split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]:
        text = line[:_MAX_LINE_LENGTH]
        if _HEADER.search(text) or _usage_in(text):
            return True
        if text.strip() and not is_time(text):
            return False
    return False


def read(source: Source, duration_s: float | None) -> Reading:
    """Return a value for each running container and time. One that had stopped has a new pid."""
    frames = [Frame()]
    stops: Counter[str] = Counter()
    for number, whole_line in source.lines():
        line = whole_line[:_MAX_LINE_LENGTH]
        if number == source.unfinished_line:  # docker was stopped while it wrote
            break
        usage = _usage_in(line)
        if usage is None and _NO_USAGE not in line:
            if is_time(line):
                frames.append(Frame(line))
            continue
        stamp, name, container = _labels(line, usage.start() if usage else line.index(_NO_USAGE))
        if usage is None or not float(usage["digits"]):
            stops[name] += 1
            continue
        is_listed = any(row.name == name for row in frames[-1].rows)
        if is_listed or stamp not in ("", frames[-1].stamp):
            frames.append(Frame(stamp))
        frames[-1].rows.append(Row(name, f"{container}:{stops[name]}", *_kib(usage)))
    frames = [frame for frame in frames if frame.rows]
    if not frames:
        raise source.error("docker stats listed no running container")
    return reading_of_frames("docker", "docker stats", frames)


def _usage_in(line: str) -> re.Match[str] | None:
    """Return the memory and its limit. Traffic looks alike, but is not in binary units."""
    pairs = list(_USAGE.finditer(line))
    binary = [pair for pair in pairs if "i" in pair["limit_unit"]]
    if binary:
        return binary[0]
    is_stopped = bool(pairs) and pairs[0][0].replace(" ", "") == "0B/0B"
    return pairs[0] if is_stopped else None


def _labels(line: str, usage_start: int) -> tuple[str, str, str]:
    """Return a row's own time stamp, and its container's name and id, as far as it has them."""
    is_json = "{" in line
    before = line.partition("{")[0] if is_json else line[:usage_start]
    match = _STAMP.match(before.replace(",", " ").replace(";", " "))
    stamp = match[0].strip() if match else ""
    if is_json:
        words = _JSON_NAME.findall(line)
    else:
        words = _NAME.findall(before[match.end() :] if match else before)
    ids = [word for word in words if _ID.fullmatch(word)]
    names = [word for word in words if word not in ids] or ids or ["container"]
    return stamp, names[0], "".join(ids[:1])


def _kib(usage: re.Match[str]) -> tuple[float, float]:
    unit_kib = 1024.0 ** (_PREFIXES.index(usage["unit"][0].upper()) - 1)
    whole, _, decimals = usage["digits"].partition(".")
    return printed_kib(f"{whole}.{decimals.ljust(_DIGITS_PRINTED - len(whole), '0')}", unit_kib)
