"""The `columns=` option: someone else's column names and units in our terms."""

import codecs
import json
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from analysis.errors import DataError
from analysis.readers.delimited import column_name, parse_number
from analysis.units import is_ambiguous, is_unit, other_unit_in, scale_of, units_of

# Mapping any of these says that the rows are requests. `protocol` belongs to runs as well.
REQUEST_FIELDS = frozenset(
    {
        "connection",
        "start_s",
        "connected_s",
        "first_byte_s",
        "end_s",
        "latency_s",
        "status",
        "bytes",
        "error",
    }
)
FIELD = re.compile(r"\{(\w+)\}")

_OPERATORS = {
    "!=": operator.ne,
    "==": operator.eq,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
_DECIMAL_MARKS = {".": ".", ",": ",", "point": ".", "comma": ","}
# A comma, semicolon or line end parts two entries only if a name and `=` follow it.
_BETWEEN_ENTRIES = re.compile(r"[,;\n](?=[^,;\n=\[\]]*(?:\[[^=\]]*\]\s*)?=)")
_COLUMN_AND_VALUE = re.compile(r"(?P<column>.+?)_?\[_?(?P<value>.*?)_?\]")
_COMPARISON = re.compile(r"(?P<column>[^!=<>]+)(?P<operator>[!=<>]=|[=<>])(?P<value>[^!=<>]*)")
_EXAMPLE = "protocol=http, latency_mean_s=elapsed:ms, failed=exitcode!=0"


@dataclass(frozen=True)
class Mapped:
    """Their column as one of ours: our value is theirs times `scale`, if `unit` was stated.

    With a `{field}` in it, `theirs` stands for several columns of a wide table.
    """

    ours: str
    theirs: str
    scale: float = 1.0
    unit: str = ""


@dataclass(frozen=True)
class Rule:
    """A row has failed if `column operator value` holds."""

    column: str
    operator: str
    value: str

    @property
    def number(self) -> float | None:
        """The value, if it is a number. Otherwise cells are compared as lower-case text."""
        return parse_number(self.value)

    def holds(self, cell: str, decimal: str = ".") -> bool:
        """Return whether the cell marks a failure. Where a number is due, a lack of one does."""
        compare = _OPERATORS[self.operator]
        if self.number is None:
            return bool(compare(cell.strip().lower(), self.value))
        found = parse_number(cell, decimal)
        if found is None:
            return self.operator != "=="
        return bool(compare(found, self.number))


class Renaming(NamedTuple):
    """In one of our columns, the value `old` becomes `new`."""

    column: str
    old: str
    new: str


@dataclass(frozen=True)
class Columns:
    """Renamed columns, the rules of which any marks a failed row, and a stated decimal mark.

    All column names, and the values to rename, are held as `column_name` spells them.
    """

    mapped: tuple[Mapped, ...] = ()
    failed: tuple[Rule, ...] = ()
    decimal: str | None = None
    encoding: str | None = None
    ignored: tuple[str, ...] = ()
    renamed: tuple[Renaming, ...] = ()

    @classmethod
    def parse(
        cls, given: "Columns | Mapping[str, str] | str | None", encoding: str | None = None
    ) -> "Columns":
        """Read `{"latency_s": "elapsed:ms", "failed": "code>=400"}`, or that as one line."""
        if encoding:
            return replace(cls.parse(given), encoding=_codec(encoding))
        if isinstance(given, Columns):
            return given
        entries = _entries(given or {})
        decimal = _decimal_mark(entries.pop("decimal", None))
        failed = _rules(entries.pop("failed", None))
        ignored = _ignored_names(entries.pop("ignore", ""))
        mapped = []
        renamed = []
        for ours, theirs in entries.items():
            if match := _COLUMN_AND_VALUE.fullmatch(ours):
                renamed.append(Renaming(match["column"], match["value"], theirs))
            else:
                mapped.append(_mapped(ours, theirs))
        return cls(tuple(mapped), failed, decimal, ignored=ignored, renamed=tuple(renamed))

    def get(self, ours: str) -> Mapped | None:
        """Return the entry that supplies one of our columns."""
        return next((entry for entry in self.mapped if entry.ours == ours), None)

    @property
    def theirs(self) -> tuple[str, ...]:
        """Every column of theirs that is mentioned."""
        names = [entry.theirs for entry in self.mapped] + [rule.column for rule in self.failed]
        return tuple(dict.fromkeys(names))

    @property
    def describes_requests(self) -> bool:
        """Whether this maps a log with one row per request."""
        return any(entry.ours in REQUEST_FIELDS for entry in self.mapped)


def _codec(name: str) -> str:
    """Return Python's name for an encoding of text."""
    try:
        "a".encode(name)
    except (LookupError, TypeError, ValueError):
        raise DataError(f"encoding: {name!r} is unknown; try cp1252, cp1251 or gbk") from None
    return codecs.lookup(name).name


def _entries(given: object) -> dict[str, str]:
    """Return the option's text for each of our names."""
    entries: dict[str, str] = {}
    for ours, theirs in _pairs(given):
        if not (isinstance(ours, str) and isinstance(theirs, str) and ours.strip() and theirs):
            raise DataError(f"columns: cannot read the entry for {ours!r}; write it as {_EXAMPLE}")
        name = column_name(ours)
        if name in entries:
            raise DataError(f"columns: {name} is given twice")
        text = theirs.strip()
        entries[name] = text.rstrip(",;") or text  # a comma alone is a decimal mark
    return entries


def _pairs(given: object) -> list[tuple[Any, Any]]:
    """Return the unchecked names and values of a dict, of JSON, or of `name=value` text."""
    if isinstance(given, Mapping):
        return list(given.items())
    if not isinstance(given, str):
        raise DataError(f"columns: expected a dict or text such as {_EXAMPLE}, not {given!r}")
    if given.lstrip().startswith("{"):
        try:
            return list(json.loads(given).items())
        except (ValueError, RecursionError) as error:
            raise DataError(f"columns: not valid JSON; write it as {_EXAMPLE}") from error
    pairs = []
    for entry in _BETWEEN_ENTRIES.split(given):
        if entry.strip():
            ours, _, theirs = entry.partition("=")
            pairs.append((ours, theirs))
    return pairs


def _decimal_mark(text: str | None) -> str | None:
    if text is None:
        return None
    if text not in _DECIMAL_MARKS:
        raise DataError(f"columns: decimal is point or comma, not {text!r}")
    return _DECIMAL_MARKS[text]


def _ignored_names(text: str) -> tuple[str, ...]:
    names = (column_name(name) for name in re.split(r"\sor\s|[|,]", text))
    return tuple(name for name in names if name)


def _mapped(ours: str, text: str) -> Mapped:
    """Return the entry for `ours=text`, where the text may end in `:unit`."""
    name, colon, unit = text.rpartition(":")
    unit = unit.strip()
    if colon:
        # A rate that is stated all in lower case, as our own names have it, is in bytes.
        in_bytes = unit.endswith("b/s") and unit.islower()
        scale = scale_of(ours, unit.upper() if in_bytes else unit)
        if scale:
            return Mapped(ours, column_name(name), scale, unit)
        units = units_of(ours)
        if units or is_unit(unit):
            allowed = f"one of {', '.join(units)}" if units else "no unit"
            raise DataError(f"columns: {ours} takes {allowed}, not {unit!r}")
    if column_name(text) != ours:
        _refuse_unstated_unit(ours, text)
    return Mapped(ours, column_name(text))


def _refuse_unstated_unit(ours: str, heading: str) -> None:
    unit = other_unit_in(FIELD.sub("", heading), ours)
    if unit:
        advised = "MB/s or :Mbit/s, for instance" if is_ambiguous(unit) else unit
        raise DataError(
            f"columns: {heading} seems to be in {unit}; "
            f"state its unit, as {ours}={heading}:{advised}"
        )


def _rules(text: str | None) -> tuple[Rule, ...]:
    if text is None:
        return ()
    return tuple(_rule(comparison.strip()) for comparison in re.split(r"\sor\s|\|", text))


def _rule(text: str) -> Rule:
    match = _COMPARISON.fullmatch(text)
    if not match or " and " in match["value"]:
        raise DataError(
            f"columns: cannot read failed={text}; write a comparison such as "
            "exitcode!=0, or several joined by 'or'"
        )
    rule = Rule(
        column=column_name(match["column"]),
        operator="==" if match["operator"] == "=" else match["operator"],
        value=match["value"].strip().strip("\"'").lower(),
    )
    if rule.number is None and rule.operator not in ("==", "!="):
        raise DataError(f"columns: failed={text} needs a number after {rule.operator}")
    return rule
