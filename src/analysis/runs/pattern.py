"""Taking factors from the names of files and folders."""

import re
import string
from collections.abc import Iterator
from functools import cache
from itertools import islice

from analysis.errors import DataError
from analysis.readers.columns import Mapped
from analysis.readers.delimited import column_name
from analysis.runs.cells import NUMERIC, is_missing, number, protocol
from analysis.vocabulary import PROTOCOLS

ANY = "*"
_MOST_SPLITS = 16

Fields = dict[str, str]
# One folder's or file's name: its leading text, then each field with the text after it.
_Segment = tuple[str, tuple[tuple[str, str], ...]]


class Pattern:
    """`{server}/{protocol}_c{connections}.txt`. A field or `*` never reaches across a `/`."""

    def __init__(self, text: str) -> None:
        self.text = text
        parts = [
            part for part in text.strip().replace("\\", "/").split("/") if part not in ("", ".")
        ]
        if not parts or ".." in parts or text.startswith("/"):
            raise DataError(f"the pattern {text} must be a path inside the study's folder")
        self._segments = [self._parse(part) for part in parts]
        self._splits = cache(_splits)

    def match(self, name: str) -> tuple[str, Fields] | None:
        """The file or folder above it that matches, with its fields. An added `.gz` is allowed."""
        parts = name.split("/")[: len(self._segments)]
        if len(parts) < len(self._segments):
            return None
        fields: Fields = {}
        for segment, part in zip(self._segments, parts, strict=True):
            splits = self._splits(segment, part.removesuffix(".gz")) or self._splits(segment, part)
            splits = [split for split in splits if _agree(fields, split)]
            splits = [split for split in splits if _names_protocol(split)] or splits
            if not splits:
                return None
            if len(splits) > 1:
                ways = " or as ".join(map(_shown, splits[:2]))
                raise DataError(
                    f"the pattern can read {name} as {ways}; put more fixed text in the pattern"
                )
            fields |= splits[0]
        return "/".join(parts), fields

    def fill(self, fields: Fields) -> str:
        """The pattern with these values in its fields."""
        return "/".join(
            start + "".join(fields.get(name, ANY) + after for name, after in rest)
            for start, rest in self._segments
        )

    def _parse(self, part: str) -> _Segment:
        texts, names = [""], []
        try:
            pieces = list(string.Formatter().parse(part))
        except ValueError as fault:
            raise DataError(f"cannot read the pattern {self.text}: {fault}") from None
        for literal, name, _, _ in pieces:
            first, *rest = literal.split(ANY)
            texts[-1] += first
            names += [ANY] * len(rest)
            texts += rest
            if name is not None:
                names.append(column_name(name) or ANY)
                texts.append("")
        if not all(texts[1:-1]):
            raise DataError(f"the pattern {self.text} needs fixed text between any two fields")
        return texts[0], tuple(zip(names, texts[1:], strict=True))


def natural(text: str) -> list[tuple[int, str]]:
    """A sort key by which `run2` comes before `run10`."""
    pairs = re.findall(r"([0-9]*)([^0-9]*)", text.casefold())
    return [(int(digits or -1), rest) for digits, rest in pairs]


def _splits(segment: _Segment, text: str) -> list[Fields]:
    """The ways to read one name. Each position is tried once for each field."""
    start, fields = segment
    known: dict[tuple[int, int], list[Fields]] = {}

    def ways(index: int, position: int) -> list[Fields]:
        if index == len(fields):
            return [{}] if position == len(text) else []
        if (index, position) not in known:
            distinct = {tuple(way.items()): way for way in islice(extend(index, position), 256)}
            known[index, position] = list(distinct.values())[:_MOST_SPLITS]
        return known[index, position]

    def extend(index: int, position: int) -> Iterator[Fields]:
        name, after = fields[index]
        first = position if name == ANY else position + 1
        last = len(text) - len(after)
        for end in range(max(first, last) if index == len(fields) - 1 else first, last + 1):
            if text.startswith(after, end) and _fits(name, text[position:end]):
                here = {} if name == ANY else {name: text[position:end]}
                rests = ways(index + 1, end + len(after))
                yield from (here | rest for rest in rests if _agree(here, rest))

    return ways(0, len(start)) if text.startswith(start) else []


def _fits(name: str, text: str) -> bool:
    if name not in NUMERIC:
        return True
    return not is_missing(text) and "," not in text and number(Mapped(name, name), text) is not None


def _agree(one: Fields, other: Fields) -> bool:
    return all(other.get(name, value) == value for name, value in one.items())


def _names_protocol(fields: Fields) -> bool:
    return protocol(fields.get("protocol", "")) in PROTOCOLS


def _shown(fields: Fields) -> str:
    return ", ".join(f"{name}={value}" for name, value in fields.items())
