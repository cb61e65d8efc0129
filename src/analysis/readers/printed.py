"""The summaries that load generators print: finding their lines, and reading times and sizes."""

import math
import re

from analysis.errors import DataError
from analysis.readers.source import MIB, Source, in_mib

MAX_SUMMARY_LENGTH = 8 * MIB

_SECONDS_IN = {
    "ns": 1e-9,
    "us": 1e-6,
    "\N{MICRO SIGN}s": 1e-6,
    "\N{GREEK SMALL LETTER MU}s": 1e-6,
    "ms": 1e-3,
    "m": 60,
    "min": 60,
    "s": 1,
    "sec": 1,
    "secs": 1,
    "h": 3600,
    "hr": 3600,
    "10 sec": 10,
    "10 min": 600,
}
_TIME_UNIT = "|".join(_SECONDS_IN)
_BYTES_IN = {"B": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40, "P": 2**50}

# Pieces for the readers' patterns. None has a group of its own.
NUMBER = r"\d{1,18}(?:\.\d{1,18})?"
COUNT = r"\d{1,18}"
TIME = rf"(?:{NUMBER} ?(?:{_TIME_UNIT})(?![a-z])){{1,3}}"
SIZE = rf"{NUMBER} ?(?:[KMGTP]i?B|B|bytes)"

_TIME_PART = re.compile(rf"({NUMBER}) ?({_TIME_UNIT})(?![a-z])")


class Summary:
    """A tool's report of one run, as text with single spaces and no indentation."""

    def __init__(self, source: Source) -> None:
        self.source = source
        lines = []
        length = 0
        for number, line in source.lines():
            length += len(line) + 1
            if length > MAX_SUMMARY_LENGTH:
                cause = f"a summary is over the limit of {in_mib(MAX_SUMMARY_LENGTH)}"
                raise source.error(cause, number)
            lines.append(" ".join(line.split()))
        self.text = "\n".join(lines)

    def find_all(self, pattern: str) -> list[re.Match[str]]:
        """Return every line that starts with `pattern`."""
        return list(re.finditer(f"^(?:{pattern})", self.text, re.MULTILINE))

    def find(self, pattern: str) -> re.Match[str] | None:
        """Return the line that starts with `pattern`, which a report has at most once."""
        found = self.find_all(pattern)
        if len(found) > 1:
            raise self.error("a second run starts here; save each in a file of its own", found[1])
        return found[0] if found else None

    def need(self, pattern: str, what: str) -> re.Match[str]:
        """Return a line that every whole report has once. The error calls it `what`.

        Other tools imitate these reports, so a missing line does not show that the file was cut.
        """
        if match := self.find(pattern):
            return match
        raise self.error(
            f"there is no {what}: the run did not finish, or we do not know this layout"
        )

    def count_or_zero(self, pattern: str) -> int:
        """Return the count in the pattern's group. Tools leave out a line whose count is 0."""
        line = self.find(pattern)
        return int(line[1]) if line else 0

    def text_or_none(self, pattern: str) -> str | None:
        """Return the text in the pattern's group, from a line that the report may lack."""
        line = self.find(pattern)
        return line[1] if line else None

    def refuse_cut_line(self, *labels: str) -> None:
        """Raise if the last line has no end, and may be one that starts with one of `labels`."""
        _, _, last = self.text.rpartition("\n")
        may_be_one = any(last.startswith(label) or label.startswith(last) for label in labels)
        if self.source.unfinished_line and last and may_be_one:
            raise self.source.cut_line_error()

    def refuse_second_run(self, banner: str) -> None:
        """Raise if the line that starts a run comes twice."""
        self.find(banner)

    def error(self, cause: str, at: re.Match[str] | None = None) -> DataError:
        """Return the error to raise about a line, by default the last."""
        position = at.start() if at else len(self.text)
        return self.source.error(cause, self.text.count("\n", 0, position) + 1)


def parse_seconds(text: str) -> float | None:
    """Return the seconds in `1.5ms`, `0.2 secs` or `1m30s`.

    Tools print 0 or NaN for a time that they did not measure, and those give None.
    """
    parts = _TIME_PART.findall(text)
    return math.fsum(float(number) * _SECONDS_IN[unit] for number, unit in parts) or None


def parse_bytes(text: str) -> int:
    """Return the bytes in `1.50GB` or `3 KiB`. These tools all mean powers of 1024."""
    number = text.rstrip("KMGTPiBbytes ")
    unit = text.removeprefix(number).strip()
    return round(float(number) * _BYTES_IN[unit[0].upper()])
