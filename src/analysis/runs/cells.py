"""Cells of text, from a table or from file names, become typed columns."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from analysis.errors import Caveat, DataError
from analysis.readers.columns import REQUEST_FIELDS, Columns, Mapped, units_of
from analysis.readers.delimited import parse_number
from analysis.vocabulary import FACTORS, FACTS, METRICS, protocol_name
from analysis.wording import listing

KNOWN = frozenset((*METRICS, *FACTORS, *FACTS))
COUNTS = frozenset({"connections", "repetition", "server_cores", "client_cores"})
NUMERIC = COUNTS | {*METRICS, "file_size_kb", "udp_buffer_kib", "duration_s", "warmup_s"}
NUMERIC |= {"link_rtt_ms", "link_down_mbit_per_s", "link_loss_percent"}
# Kept as they are written: neither numbers nor levels of a factor.
VERBATIM = frozenset(FACTS) - NUMERIC - {"origin", "client_limited"}

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "-", "–", "—"})
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_SIZE = re.compile(r"[\d.,]++ ?(?:[kKMG]i?|(?i:[kmg]i?b|b))")


@dataclass
class Cells:
    """Columns of text by name. `error(row, cause)` says where a row came from."""

    columns: dict[str, list[str]]
    error: Callable[[int, str], DataError]
    decimal: str = "."
    notes: list[Caveat] = field(default_factory=list)

    def applicable(self, columns: Columns, path: Path) -> Columns:
        """The part of `columns` that is about runs, all of which must be found."""
        found = self.columns
        if "reduced_by" in found:
            return Columns()
        if columns.describes_requests:
            mapped = [entry for entry in columns.mapped if entry.ours not in REQUEST_FIELDS]
            columns = Columns(tuple(e for e in mapped if e.ours != "protocol" or e.theirs in found))
        for name in columns.theirs:
            if name not in found:
                backwards = [e.ours for e in columns.mapped if e.theirs == name and e.ours in found]
                hint = f"; our name comes first: {name}={backwards[0]}" if backwards else ""
                among = listing([*found], 30, plain=True)
                raise DataError(f"no column {name} among {among}{hint}", path)
        return columns

    def figures(self, columns: Columns, lines: list[int]) -> Iterator[tuple[int, str]]:
        """The cells that have a say in the decimal mark: not `1.1` as a protocol or a version."""
        renamed = {entry.theirs: entry.ours for entry in columns.mapped}
        for heading, column in self.columns.items():
            name = renamed.get(heading, heading)
            if name in VERBATIM or name == "protocol" or "version" in name:
                continue
            distinct = dict(zip(reversed(column), reversed(lines), strict=True))
            if name in NUMERIC or all(map(_may_be_number, distinct)):
                for text, line in reversed(distinct.items()):
                    yield line, split_unit(text)[0] if name in NUMERIC else text

    def frame(self, mapping: Columns) -> pd.DataFrame:
        """The typed table under our names. A row that `mapping` calls failed gets a `failure`."""
        failures = self._failures(mapping)
        typed: dict[str, pd.Series] = {}
        for heading, texts in self.columns.items():
            entries = [entry for entry in mapping.mapped if entry.theirs == heading]
            if not entries and not mapping.get(heading):
                entries = [Mapped(heading, heading)]
            for entry in entries:
                kept = texts
                if entry.ours in METRICS:  # a failed row may hold anything there
                    kept = ["" if why else text for text, why in zip(texts, failures, strict=True)]
                typed[entry.ours] = self._typed(entry, kept)
        if any(failures):
            typed["failure"] = text_column(failures)
        return pd.DataFrame(typed)

    def _failures(self, mapping: Columns) -> list[str]:
        rows = len(next(iter(self.columns.values())))
        stated = mapping.get("failure")
        texts = self.columns.get(stated.theirs if stated else "failure", [""] * rows)
        failures = [
            text if _TRUTH.get(text.lower(), not is_missing(text)) else "" for text in texts
        ]
        for rule in mapping.failed:
            for row, text in enumerate(self.columns[rule.column]):
                if not failures[row] and rule.holds(text, self.decimal):
                    failures[row] = f"{rule.column} is {text or 'empty'}"
        return failures

    def _typed(self, entry: Mapped, texts: list[str]) -> pd.Series:
        name = entry.ours
        if name == "failure":
            return text_column([""] * len(texts))
        if name in VERBATIM or "version" in name:
            return text_column(texts)
        if name == "client_limited":
            return self._truths(texts)
        if name == "protocol":
            return self._levels(name, [protocol(text) for text in texts])
        if name == "origin":
            return text_column([text.lower() for text in texts])
        numbers = {text: number(entry, text, self.decimal) for text in dict.fromkeys(texts)}
        faults = [text for text, value in numbers.items() if value is None]
        if name == "repetition" and faults:
            return self._levels(name, texts)
        if name in NUMERIC or entry.scale != 1:
            self._check(name, texts, numbers)
        elif faults or all(map(is_missing, numbers)) or any(map(_is_label, numbers)):
            return self._levels(name, texts)
        column = pd.Series([numbers[text] for text in texts], dtype="float64")
        whole = name not in METRICS and ((column % 1 == 0) & (column.abs() < 2**53)).all()
        return column.astype("int64") if whole else column

    def _check(self, name: str, texts: list[str], numbers: dict[str, float | None]) -> None:
        for text, value in numbers.items():
            if value is None:
                raise self.error(texts.index(text), f"{name} must be a number, not {text[:60]!r}")
            signed = name == "memory_delta_kib" or name not in NUMERIC
            if (value < 0 and not signed) or (value == 0 and name == "duration_s"):
                cause = f"{name} cannot be {text}; leave the cell empty if it is unknown"
                raise self.error(texts.index(text), cause)

    def _truths(self, texts: list[str]) -> pd.Series:
        for row, text in enumerate(texts):
            if text.lower() not in _TRUTH and not is_missing(text):
                raise self.error(row, f"client_limited must be true or false, not {text[:60]!r}")
        return pd.Series([_TRUTH.get(text.lower()) for text in texts], dtype="boolean")

    def _levels(self, name: str, texts: list[str]) -> pd.Series:
        """Spellings that differ in case or spaces become the commonest of them."""
        usual: dict[str, str] = {}
        levels = {}
        for text, _ in Counter(texts).most_common():
            levels[text] = usual.setdefault(_spelling(text), text)
        merged = [f"{text!r} as {level!r}" for text, level in levels.items() if text != level]
        if merged:
            text = f"In {name}, read {listing(merged, 10, plain=True)}."
            self.notes.append(Caveat(text, "spelling"))
        alike: dict[str, str] = {}
        for spelling, level in usual.items():
            other = alike.setdefault(re.sub(r"[\s_-]|[.,;:]$", "", spelling), level)
            if other != level and not any(map(str.isdigit, level)):
                text = f"In {name}, {other!r} and {level!r} count as two levels."
                self.notes.append(Caveat(text, "spelling"))
        return text_column([levels[text] for text in texts])


def number(entry: Mapped, text: str, decimal: str = ".") -> float | None:
    """A cell in the unit of our column: NaN if it is missing, None if it is no number."""
    value = parse_number(text, decimal)
    if value is not None:
        return _scaled(value, entry.scale)
    if is_missing(text):
        return math.nan
    digits, unit = split_unit(text)
    value, units = parse_number(digits, decimal), units_of(entry.ours)
    if entry.ours == "connections":
        units = {"k": 1e3}
    scale = units.get(unit.lower(), units.get(f"{unit.lower()}b"))  # 100k is 100 kB
    return None if value is None or scale is None else _scaled(value, scale)


def split_unit(text: str) -> tuple[str, str]:
    """`1.5` and `MiB` for `1.5 MiB`."""
    unit = text.lstrip("0123456789.,+- \u00a0\u202f")
    return text[: len(text) - len(unit)].strip(), unit


def is_size(text: str) -> bool:
    """Whether the text is a number with a unit of size. `10m` may be minutes, and is not."""
    return bool(_SIZE.fullmatch(text))


def is_missing(text: str) -> bool:
    """Whether the text is one of the usual marks for no value."""
    return text.lower() in _MISSING


def protocol(text: str) -> str:
    """Our name for a protocol, also where only its version is given."""
    name = protocol_name(f"h{text}" if text[:1].isdigit() else text)
    return text if name == f"h{text}" and name not in ("h2", "h3", "h1.0", "h1.1") else name


def text_column(texts: Sequence[str | None]) -> pd.Series:
    """A column of text, missing where it is empty."""
    # A file's name need not be valid Unicode.
    valid = [text.encode(errors="backslashreplace").decode() if text else None for text in texts]
    return pd.Series(valid, dtype="str")


def _may_be_number(text: str) -> bool:
    return is_missing(text) or any(parse_number(text, mark) is not None for mark in ".,")


def _spelling(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _scaled(value: float, scale: float) -> float | None:
    # Rounded, so that 1.1 MB and 1100 kB are one level.
    value = value if scale == 1 else float(f"{value * scale:.15g}")
    return value if math.isfinite(value) else None


def _is_label(text: str) -> bool:
    """`none` is a level among a user's own, and a float would lose a long id's last digits."""
    return text.lower() == "none" or (text.isdigit() and len(text) > 15)
