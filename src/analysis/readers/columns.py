"""The `columns=` option: someone else's column names and units in our terms."""

import codecs
import json
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from analysis.errors import DataError
from analysis.readers.delimited import column_name, parse_number

# Mapping any of these says that the rows are requests. `protocol` belongs to runs as well.
REQUEST_FIELDS = frozenset(
    {"connection", "start_s", "connected_s", "first_byte_s", "end_s", "latency_s"}
    | {"status", "bytes", "error"}
)

SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}
BYTES = {"b": 1.0, "bytes": 1.0, "kb": 1e3, "mb": 1e6, "gb": 1e9}
BYTES |= {"kib": 2.0**10, "mib": 2.0**20, "gib": 2.0**30}
_BITS_PER_S = {"bit/s": 1.0, "kbit/s": 1e3, "mbit/s": 1e6, "gbit/s": 1e9}
_BITS_PER_S |= {"kbps": 1e3, "mbps": 1e6, "gbps": 1e9}
_BYTES_PER_S = {f"{unit}/s": size for unit, size in BYTES.items()}
_BYTES_PER_S |= {unit: size / 8 for unit, size in _BITS_PER_S.items()}

# The ending of one of our names, the units that it can come in, and its own among them.
_QUANTITIES = (
    ("_mb_per_s", _BYTES_PER_S, "mb/s"),
    ("_per_s", {"/s": 1.0, "/min": 1 / 60, "/h": 1 / 3600, "/ms": 1e3}, "/s"),
    ("_s_per_request", SECONDS, "s"),
    ("_s", SECONDS, "s"),
    ("_kb", BYTES, "kb"),
    ("_kib", BYTES, "kib"),
    ("bytes", BYTES, "b"),
    ("cpu_cores", {"cores": 1.0, "%": 0.01}, "cores"),
)
_UNITS = frozenset(unit for _, units, _ in _QUANTITIES for unit in units)
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "!=": operator.ne,
    "==": operator.eq,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
_EXAMPLE = "protocol=http, latency_mean_s=elapsed:ms, failed=exitcode!=0"


@dataclass(frozen=True)
class Mapped:
    """Their column as one of ours: our value is theirs times `scale`."""

    ours: str
    theirs: str
    scale: float = 1.0


@dataclass(frozen=True)
class Rule:
    """A row has failed if `column operator value` holds."""

    column: str
    operator: str
    value: str

    @property
    def compare(self) -> Callable[[Any, Any], Any]:
        """The operator as a function, which takes polars expressions too."""
        return _OPERATORS[self.operator]

    @property
    def number(self) -> float | None:
        """The value, if it is a number. Otherwise cells are compared as lower-case text."""
        return parse_number(self.value)

    def holds(self, cell: str, decimal: str = ".") -> bool:
        """Whether the cell marks a failure. Where a number is due, a cell without one does."""
        if self.number is None:
            return bool(self.compare(cell.strip().lower(), self.value))
        found = parse_number(cell, decimal)
        if found is None:
            return self.operator != "=="
        return bool(self.compare(found, self.number))


@dataclass(frozen=True)
class Columns:
    """Renamed columns, the rules of which any marks a failed row, and a stated decimal mark.

    All column names are held as `column_name` spells them.
    """

    mapped: tuple[Mapped, ...] = ()
    failed: tuple[Rule, ...] = ()
    decimal: str | None = None
    encoding: str | None = None

    @classmethod
    def parse(
        cls, given: "Columns | Mapping[str, str] | str | None", encoding: str | None = None
    ) -> "Columns":
        """From `{"latency_s": "elapsed:ms", "failed": "code>=400"}`, or that as one line."""
        if encoding:
            return replace(cls.parse(given), encoding=_codec(encoding))
        if isinstance(given, Columns):
            return given
        entries = _entries(given or {})
        failed, decimal = entries.pop("failed", None), entries.pop("decimal", None)
        marks = {None: None, ".": ".", ",": ",", "point": ".", "comma": ","}
        if decimal not in marks:
            raise DataError(f"columns: decimal is point or comma, not {decimal!r}")
        rules = () if failed is None else tuple(map(_rule, re.split(r"\sor\s|\|", failed)))
        return cls(tuple(_mapped(*entry) for entry in entries.items()), rules, marks[decimal])

    def get(self, ours: str) -> Mapped | None:
        """The entry that supplies one of our columns."""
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
    try:
        "a".encode(name)
    except (LookupError, TypeError, ValueError):
        raise DataError(f"encoding: {name!r} is unknown; try cp1252, cp1251 or gbk") from None
    return codecs.lookup(name).name


def _entries(given: object) -> dict[str, str]:
    if isinstance(given, str) and given.lstrip().startswith("{"):
        try:
            given = json.loads(given)
        except (ValueError, RecursionError) as error:
            raise DataError(f"columns: not valid JSON; write it as {_EXAMPLE}") from error
    if isinstance(given, str):
        parts = re.split(r"[,;\n](?=[^,;\n=]*=)", given)
        pairs = [part.partition("=")[::2] for part in parts if part.strip()]
    elif isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        raise DataError(f"columns: expected a dict or text such as {_EXAMPLE}, not {given!r}")
    entries: dict[str, str] = {}
    for ours, theirs in pairs:
        if not (isinstance(ours, str) and isinstance(theirs, str) and ours.strip() and theirs):
            raise DataError(f"columns: cannot read the entry for {ours!r}; write it as {_EXAMPLE}")
        if column_name(ours) in entries:
            raise DataError(f"columns: {column_name(ours)} is given twice")
        entries[column_name(ours)] = theirs.strip().rstrip(",;") or theirs.strip()
    return entries


def units_of(ours: str) -> dict[str, float]:
    """The units that one of our columns can come in, each as a multiple of its own."""
    for ending, units, own in _QUANTITIES:
        if ours.endswith(ending):
            return {unit: size / units[own] for unit, size in units.items()}
    return {}


def _mapped(ours: str, text: str) -> Mapped:
    units = units_of(ours)
    name, colon, unit = text.rpartition(":")
    unit = unit.strip().lower()
    if colon and unit in units:
        return Mapped(ours, column_name(name), units[unit])
    if colon and (units or unit in _UNITS):
        known = f"one of {', '.join(units)}" if units else "no unit"
        raise DataError(f"columns: {ours} takes {known}, not {unit!r}")
    named = re.split(r"[\s_(\[]", text.lower().rstrip(")]"))[-1]
    if units.get(named, 1) != 1:
        raise DataError(
            f"columns: {text} seems to be in {named}; state its unit, as {ours}={text}:{named}"
        )
    return Mapped(ours, column_name(text))


def _rule(text: str) -> Rule:
    match = re.fullmatch(r"([^!=<>]+)([!=<>]=|[=<>])([^!=<>]*)", text.strip())
    if not match or " and " in match[3]:
        raise DataError(
            f"columns: cannot read failed={text.strip()}; write a comparison such as "
            "exitcode!=0, or several joined by 'or'"
        )
    value = match[3].strip().strip("\"'").lower()
    rule = Rule(column_name(match[1]), "==" if match[2] == "=" else match[2], value)
    if rule.number is None and rule.operator not in ("==", "!="):
        raise DataError(f"columns: failed={text.strip()} needs a number after {rule.operator}")
    return rule
