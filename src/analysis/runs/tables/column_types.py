"""Giving a column of text its type: numbers in our unit, levels, truth values or plain text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from analysis.headings import meaning_of
from analysis.readers.columns import Mapped
from analysis.readers.delimited import decimal_mark, parse_number
from analysis.runs.tables.dates import in_iso_form
from analysis.runs.tables.levels import with_protocol_names, with_usual_spellings
from analysis.runs.tables.text_column import TextColumn
from analysis.runs.tables.text_table import TextTable
from analysis.runs.tables.values import (
    NUMERIC_COLUMNS,
    TRUTH_VALUES,
    VERBATIM_COLUMNS,
    is_missing,
    may_be_number,
    parse_quantity,
    rescaled,
    split_unit,
)
from analysis.units import scale_of, units_of
from analysis.vocabulary import FACTORS, METRICS

_Numbers: TypeAlias = NDArray[np.float64]

_LARGEST, _SMALLEST = 1e20, 1e-30  # beyond these, a figure stands for "unknown" or is damaged
_MAY_BE_NEGATIVE = ("memory_delta_kib", "memory_growth_b_per_request", "fds_growth_per_request")
_LARGEST_EXACT_INTEGER = 2**53
_MOST_EXACT_DIGITS = 15
_MOST_LABELS = 100  # a column with more values in its first rows holds measurements
_ROWS_SEARCHED_FOR_LABELS = 10_000
_MOST_CHARACTERS_SHOWN = 60

_NAME_OF_VERSION = re.compile(r"(?<![a-z])versions?(?![a-z])")
_NAME_OF_LABEL = re.compile(
    r"(?:.*_)?(?:build|release|ver|tag|commit|rev(?:ision)?|sha|branch|id|label|name|variant"
    r"|server|setup|scenario|test)(?:_(?:no|number))?|v|(?!.*conversion).*version"
)
_WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d*")
_RELEASE = re.compile(r"(?P<major>\d+)\.(?P<minor>0|[1-9]\d?)")
_ERROR_CELL = re.compile(r"#[A-Z/0]+[!?]")

_PLAIN_NUMBER = {
    mark: re.compile(rf"-?[0-9]+(?:[{mark}][0-9]+)?(?:[eE][-+]?[0-9]+)?") for mark in ".,"
}


def find_decimal_mark(table: TextTable, entries: Sequence[Mapped]) -> str:
    """Return the table's decimal mark, in which `1.1` as a protocol or a version has no say."""

    def figures() -> Iterator[tuple[int, str]]:
        for entry in entries:
            if _is_verbatim(entry.ours) or entry.ours == "protocol":
                continue
            if _NAME_OF_LABEL.fullmatch(entry.ours):
                continue
            samples = table.columns[entry.theirs].samples
            if entry.ours in NUMERIC_COLUMNS or meaning_of(entry.ours):
                yield from ((row, split_unit(text)[0]) for text, row in samples.items())
            elif all(map(may_be_number, samples)):
                yield from ((row, text) for text, row in samples.items())

    return decimal_mark(figures(), table.separator, table.error, table.place)


@dataclass(frozen=True)
class ColumnTyper:
    """Types the columns of one table, which gets the notes and is named in the errors.

    `metrics_are_known` says that the runs have a metric under our name, here or in raw files.
    Otherwise any column of numbers may be what was measured.
    """

    table: TextTable
    decimal: str
    metrics_are_known: bool

    def typed(self, entry: Mapped, column: TextColumn) -> pd.Series:
        """Return the column in the type that its name asks for, or else that its cells suggest."""
        name = entry.ours
        if name == "started_at":
            return in_iso_form(column, self.table).to_series()
        if _is_verbatim(name):
            return column.to_series()
        if name == "origin":
            return column.map(str.lower).to_series()
        if name == "client_limited":
            return self._truth_values(name, column)
        if name == "protocol":
            return self._levels(name, with_protocol_names(column))
        if _is_users_own(entry) and _is_named_as_label(name, column):
            return self._levels(name, column)
        if not self._holds_numbers(entry, column):
            return self._levels(name, column)
        values = self._numbers(entry, column)
        may_be_labels = _is_users_own(entry) and not units_of(name)
        if may_be_labels and self._are_labels(name, column, values):
            return self._levels(name, column)
        self._check_range(name, column, values)
        self._check_units(entry, column, values)
        if name not in METRICS and _are_integers(values):
            return pd.Series(values.astype("int64"), copy=False)
        return pd.Series(values, copy=False)

    def figures(self, entry: Mapped, column: TextColumn) -> pd.Series:
        """Return a measured column of the user's own: numbers if all cells are, and else text."""
        if not all(map(may_be_number, column.samples)):
            return column.to_series()
        values = self._numbers(entry, column)
        return pd.Series(values.astype("int64") if _are_integers(values) else values, copy=False)

    def _levels(self, name: str, column: TextColumn) -> pd.Series:
        return with_usual_spellings(column, name, self.table).to_series()

    def _truth_values(self, name: str, column: TextColumn) -> pd.Series:
        for text, row in column.samples.items():
            if text.lower() not in TRUTH_VALUES and not is_missing(text):
                raise self.table.error(f"{name} must be true or false, not {_cut(text)!r}", row)
        texts, codes = column.distinct
        truths = pd.array([TRUTH_VALUES.get(text.lower()) for text in texts], "boolean")
        return pd.Series(truths[codes])

    def _holds_numbers(self, entry: Mapped, column: TextColumn) -> bool:
        """Return whether every cell is a number or missing. Refuse a word where a number is due."""
        for text, row in column.samples.items():
            if parse_quantity(entry, text, self.decimal) is not None:
                continue
            if not _must_be_numbers(entry):
                return False
            cause = f"{entry.ours} must be a number, not {_cut(text)!r}"
            if text.lower().endswith(("b/s", "bps")):
                cause += "; write MB/s or Mbit/s"
            elif _ERROR_CELL.fullmatch(text):
                cause += "; mend the spreadsheet's error, or empty the cell"
            elif text.startswith("="):
                cause += "; save the workbook from a program that works out its formulas"
            raise self.table.error(cause, row)
        if not _is_users_own(entry):
            return True
        return not (all(map(is_missing, column.samples)) or any(map(_is_label, column.samples)))

    def _numbers(self, entry: Mapped, column: TextColumn) -> _Numbers:
        """Return each cell as `parse_quantity` reads it. Arrow converts the plain ones at once."""
        is_plain = column.where(_PLAIN_NUMBER[self.decimal].fullmatch)
        plain = column.array if is_plain.all() else column.array.filter(is_plain)
        if self.decimal == ",":
            plain = pc.replace_substring(plain, ",", ".")
        values = np.empty(len(column))
        values[is_plain] = rescaled(plain.cast(pa.float64()).to_numpy(), entry.scale)
        texts, codes = column.take(np.flatnonzero(~is_plain)).distinct
        quantities = [parse_quantity(entry, text, self.decimal) for text in texts]
        values[~is_plain] = np.array(quantities, float)[codes]
        return values

    def _are_labels(self, name: str, column: TextColumn, values: _Numbers) -> bool:
        """Return whether cells that could be numbers must stay as they were typed."""
        if len(pd.unique(values[:_ROWS_SEARCHED_FOR_LABELS])) > _MOST_LABELS:
            return False
        return self._numbers_would_join_levels(name, column) or _are_releases(column)

    def _numbers_would_join_levels(self, name: str, column: TextColumn) -> bool:
        """Return whether two labels have one value, as the versions 0.2 and 0.20 do."""
        texts = column.distinct.texts
        first_with_value: dict[float, str] = {}
        for text in texts:
            value = parse_number(text, self.decimal)
            if value is None:
                continue
            first = first_with_value.setdefault(value, text)
            if first != text and self._telling_digits(first) != self._telling_digits(text):
                labels_recur = len(texts) <= len(column) / 2
                are_levels = self.metrics_are_known or labels_recur
                if are_levels:
                    cause = f"In {name}, {first!r} and {text!r} count as two levels"
                    self.table.note(f"{cause}; write them alike if they are one.", "spelling")
                return are_levels
        return False

    def _telling_digits(self, text: str) -> str:
        """Return what may tell equal numbers apart as labels: no digit groups, no bare `.0`."""
        return re.sub(rf"[{self.decimal}]0*$|[^\w{self.decimal}]", "", text)

    def _check_range(self, name: str, column: TextColumn, values: _Numbers) -> None:
        """Refuse a value that no measurement gives."""
        sizes = abs(values)
        impossible = sizes > _LARGEST
        if name in NUMERIC_COLUMNS:
            impossible |= (sizes > 0) & (sizes < _SMALLEST)
            if name not in _MAY_BE_NEGATIVE:
                impossible |= values < 0
            if name == "duration_s":
                impossible |= values == 0
        if impossible.any():
            row = int(impossible.argmax())
            cause = f"{name} cannot be {_cut(column[row])}; leave the cell empty if it is unknown"
            raise self.table.error(cause, row)

    def _check_units(self, entry: Mapped, column: TextColumn, values: _Numbers) -> None:
        """Refuse a bare number among cells in another unit, unless the column is a factor's."""
        name = entry.ours
        in_other_unit = [
            text for text in column.samples if scale_of(name, split_unit(text)[1]) not in (None, 1)
        ]
        if entry.unit or not in_other_unit:
            return
        is_bare = column.where(lambda text: text[-1:].isdigit()) & (abs(values) > 0)
        if not is_bare.any():
            return
        row = int(is_bare.argmax())
        cause = f"{name} {column[row]} has no unit, unlike {in_other_unit[0]}"
        if name in NUMERIC_COLUMNS and name not in FACTORS:
            raise self.table.error(f"{cause}; give every cell its unit", row)
        self.table.note(f"At {self.table.place(row)}, {cause}, so it has the column's.", "columns")


def _is_verbatim(name: str) -> bool:
    return name in VERBATIM_COLUMNS or bool(_NAME_OF_VERSION.search(name))


def _is_named_as_label(name: str, column: TextColumn) -> bool:
    """Return whether a column such as `build` holds more than plain whole numbers."""
    if not _NAME_OF_LABEL.fullmatch(name):
        return False
    return not all(_WHOLE_NUMBER.fullmatch(text) or is_missing(text) for text in column.samples)


def _are_releases(column: TextColumn) -> bool:
    """Return whether the cells are levels such as 1.9 and 1.10, of which one would lose its 0.

    Figures that were padded to one width, such as 0.10 and 0.25 or 1.50 and 2.50, are numbers.
    """
    texts, codes = column.distinct
    releases = [match for text in texts if (match := _RELEASE.fullmatch(text))]
    if len(releases) < len(texts) or np.bincount(codes).min() < 2:
        return False
    if not any(release["minor"][1:] == "0" for release in releases):
        return False
    majors = {release["major"] for release in releases}
    widths = {len(release["minor"]) for release in releases}
    return len(widths) > 1 or (len(majors) == 1 and majors != {"0"})


def _must_be_numbers(entry: Mapped) -> bool:
    """Return whether a word in this column is a fault. Repetitions may have names."""
    if entry.ours in METRICS or entry.scale != 1:
        return True
    return entry.ours in NUMERIC_COLUMNS and entry.ours != "repetition"


def _is_users_own(entry: Mapped) -> bool:
    """Return whether neither the column's name nor a stated unit says that it holds numbers."""
    return entry.ours not in NUMERIC_COLUMNS and not _must_be_numbers(entry)


def _is_label(text: str) -> bool:
    """Return whether a cell must stay text: the level `none`, or an id too long for a float."""
    return text.lower() == "none" or (text.isdigit() and len(text) > _MOST_EXACT_DIGITS)


def _are_integers(values: _Numbers) -> bool:
    return bool(((values == values.round()) & (abs(values) < _LARGEST_EXACT_INTEGER)).all())


def _cut(text: str) -> str:
    return text[:_MOST_CHARACTERS_SHOWN]
