"""Taking factors from the names of files and folders."""

import re
import string
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple, TypeAlias

from analysis.errors import DataError
from analysis.readers.columns import Mapped
from analysis.readers.delimited import column_name
from analysis.runs.tables.values import NUMERIC_COLUMNS, is_missing, parse_protocol, parse_quantity
from analysis.vocabulary import PROTOCOLS

ANY = "*"

# A name with many fields can be read in more ways than could be tried. Two are enough to refuse it.
_MOST_WAYS_TRIED = 256
_MOST_WAYS_KEPT = 16

Fields: TypeAlias = dict[str, str]


class Match(NamedTuple):
    """The path of a file or folder that matches a pattern, and the values of the fields."""

    name: str
    fields: Fields


class _Slot(NamedTuple):
    """A field or `*`, with the fixed text that follows it."""

    field: str
    after: str


class _Segment(NamedTuple):
    """The pattern for one folder's or file's name."""

    start: str
    slots: tuple[_Slot, ...]


class Pattern:
    """`{server}/{protocol}_c{connections}.txt`. A field or `*` never reaches across a `/`."""

    def __init__(self, text: str) -> None:
        self.text = text
        parts = text.strip().replace("\\", "/").split("/")
        parts = [part for part in parts if part not in ("", ".")]
        if not parts or ".." in parts or text.startswith("/"):
            raise DataError(f"the pattern {text} must be a path inside the study's folder")
        self._segments = [self._parse(part) for part in parts]
        self._ways_to_read = cache(_ways_to_read)  # many files share the names of their folders

    def match(self, name: str) -> Match | None:
        """Return the file, or the folder above it, that matches. An added `.gz` is allowed."""
        parts = name.split("/")[: len(self._segments)]
        if len(parts) < len(self._segments):
            return None
        fields: Fields = {}
        for segment, part in zip(self._segments, parts, strict=True):
            ways = self._likely_ways(segment, part, fields)
            if not ways:
                return None
            if len(ways) > 1:
                raise DataError(
                    f"the pattern can read {name} as {_shown(ways[0])} or as {_shown(ways[1])}; "
                    "put more fixed text in the pattern"
                )
            fields |= ways[0]
        return Match("/".join(parts), fields)

    def fill(self, fields: Fields) -> str:
        """Return the pattern with these values in its fields."""
        parts = []
        for start, slots in self._segments:
            filled = (fields.get(slot.field, ANY) + slot.after for slot in slots)
            parts.append(start + "".join(filled))
        return "/".join(parts)

    def _likely_ways(self, segment: _Segment, part: str, earlier: Fields) -> list[Fields]:
        """Return the readings that agree with earlier fields, preferring a known protocol."""
        ways = self._ways_to_read(segment, part.removesuffix(".gz"))
        if not ways:
            ways = self._ways_to_read(segment, part)
        agreeing = [way for way in ways if _agree(earlier, way)]
        with_protocol = [way for way in agreeing if _has_known_protocol(way)]
        return with_protocol or agreeing

    def _parse(self, part: str) -> _Segment:
        try:
            pieces = list(string.Formatter().parse(part))
        except ValueError as fault:
            raise DataError(f"cannot read the pattern {self.text}: {fault}") from None
        fixed_texts = [""]  # before, between and after the fields
        fields = []
        for literal, field, _, _ in pieces:
            first, *after_stars = literal.split(ANY)
            fixed_texts[-1] += first
            for text in after_stars:
                fields.append(ANY)
                fixed_texts.append(text)
            if field is not None:
                fields.append(column_name(field) or ANY)
                fixed_texts.append("")
        if not all(fixed_texts[1:-1]):
            raise DataError(f"the pattern {self.text} needs fixed text between any two fields")
        start, *afters = fixed_texts
        slots = (_Slot(field, after) for field, after in zip(fields, afters, strict=True))
        return _Segment(start, tuple(slots))


def natural_order(text: str) -> list[tuple[int, str]]:
    """Return a sort key by which `run2` comes before `run10`."""
    pairs = re.findall(r"([0-9]*)([^0-9]*)", text.casefold())
    return [(int(digits) if digits else -1, rest) for digits, rest in pairs]


def _ways_to_read(segment: _Segment, name: str) -> list[Fields]:
    """Return the values that the fields can have in one name.

    Each position is tried once for each field, where a regular expression would backtrack.
    """
    known: dict[tuple[int, int], list[Fields]] = {}

    def ways_from(index: int, position: int) -> list[Fields]:
        """Return the ways to read the slots from `index` on in the name from `position` on."""
        if index == len(segment.slots):
            return [{}] if position == len(name) else []
        if (index, position) not in known:
            tried = islice(try_each_end(index, position), _MOST_WAYS_TRIED)
            distinct = {tuple(way.items()): way for way in tried}
            known[index, position] = list(distinct.values())[:_MOST_WAYS_KEPT]
        return known[index, position]

    def try_each_end(index: int, position: int) -> Iterator[Fields]:
        field, after = segment.slots[index]
        earliest_end = position if field == ANY else position + 1  # only `*` may be empty
        latest_end = len(name) - len(after)
        if index == len(segment.slots) - 1:
            earliest_end = max(earliest_end, latest_end)
        for end in range(earliest_end, latest_end + 1):
            if name.startswith(after, end) and _suits(field, name[position:end]):
                here = {} if field == ANY else {field: name[position:end]}
                for rest in ways_from(index + 1, end + len(after)):
                    if _agree(here, rest):
                        yield here | rest

    return ways_from(0, len(segment.start)) if name.startswith(segment.start) else []


def _suits(field: str, value: str) -> bool:
    """Return whether a field can have this value. One such as `connections` needs a number."""
    if field not in NUMERIC_COLUMNS:
        return True
    if is_missing(value) or "," in value:
        return False
    return parse_quantity(Mapped(field, field), value) is not None


def _agree(one: Fields, other: Fields) -> bool:
    """Return whether the fields that both have are the same."""
    return all(other.get(field, value) == value for field, value in one.items())


def _has_known_protocol(fields: Fields) -> bool:
    return parse_protocol(fields.get("protocol", "")) in PROTOCOLS


def _shown(fields: Fields) -> str:
    return ", ".join(f"{field}={value}" for field, value in fields.items())
