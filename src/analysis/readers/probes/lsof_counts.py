"""The counts of `lsof | wc -l`, one a line, perhaps with time stamps."""

import re
import string

from analysis.readers.probes.shell_loops import Size, is_time
from analysis.readers.source import Source

_COUNT = re.compile(r"(?:(?P<before>.{1,80}?)[\s,;]++)?(?P<count>\d{1,8})")
_ENDS_WITH_TIME = re.compile(
    r"\d:\d\d:\d\d\S*(?: [A-Z]{2,5}| [+-]\d{2,4})*(?: \d{4})?:?$"
    # Seconds, ms or ns since 1970. Microseconds and a number would be a cut row of h2load's log.
    r"|^1\d{9}(?:\d{3}|\d{9})?(?:\.\d+)?$"
)
_LETTER = re.compile(r"[^\W\d]")
_YEAR = re.compile(r"\b\d{4}\b")
_LINES_SEARCHED = 50


def matches(source: Source) -> bool:
    """Return whether the first lines hold a count, and nothing but counts and remarks."""
    if source.path.suffix == ".pid":  # nothing in its content tells it from one count
        return False
    has_count = False
    for line in source.head.split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]:
        text = line.strip()
        if _count(text) is not None:
            has_count = True
        elif not _is_remark(text):
            return False
    return has_count


def counts(source: Source) -> list[Size]:
    """Return every count in the file."""
    found: list[Size] = []
    stamp = ""
    for number, line in source.lines():
        count = _count(line.strip())
        if number == source.unfinished_line and not _looks_whole(count, found):
            raise source.cut_line_error()
        if count is not None:
            before_count = line.strip().rstrip(string.digits).rstrip(",; \t")
            found.append(Size(number, count, before_count or stamp))
            stamp = ""
        elif is_time(line.strip()):
            stamp = line.strip()
        elif not _is_remark(line.strip()):
            raise source.error(f"expected a count of lsof's lines, not {line[:40]!r}", number)
    return found


def _count(line: str) -> int | None:
    """Return the line's bare number, which may follow a time stamp."""
    match = _COUNT.fullmatch(line)
    if match is None:
        return None
    before = match["before"]
    if before and not _ENDS_WITH_TIME.search(before):
        return None
    # `date` starts with the weekday, and ends with a year that is no count.
    if before and _LETTER.match(before) and not _YEAR.search(before):
        return None
    return int(match["count"])


def _looks_whole(count: int | None, earlier: list[Size]) -> bool:
    """Return whether a count with no line end has its digits, being as large as the one before."""
    if not count or not earlier:
        return False
    return count >= earlier[-1].size


def _is_remark(line: str) -> bool:
    return not line or is_time(line) or line.startswith(("#", "lsof: ", "Output information may"))
