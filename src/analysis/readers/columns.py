"""The `columns=` option: someone else's column names and units in our terms."""

import codecs
import json
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from analysis.errors import DataError
from analysis.readers.delimited import column_name, parse_number

# Mapping any of these says that the rows are requests. `protocol` belongs to runs as well.
REQUEST_FIELDS = frozenset(
    {"connection", "start_s", "connected_s", "first_byte_s", "end_s", "latency_s"}
    | {"status", "bytes", "error"}
)

SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}
BYTES = {"B": 1.0, "bytes": 1.0, "kB": 1e3, "MB": 1e6, "GB": 1e9}
BYTES |= {"KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30}
MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6}
_BYTES_PER_S = {f"{unit}/s": size for unit, size in BYTES.items()}
_BYTES_PER_S |= {f"{unit[:-1]}bit/s": size / 8 for unit, size in BYTES.items() if unit != "bytes"}
_PER_S = {"/s": 1.0, "/min": 1 / 60, "/h": 1 / 3600, "/ms": 1e3, "k/s": 1e3}

# The ending of one of our names, the units that it can come in, and its own among them.
_QUANTITIES = (
    ("_mb_per_s", _BYTES_PER_S, "MB/s"),
    ("_per_s", _PER_S, "/s"),
    ("_s_per_request", SECONDS, "s"),
    ("_s", SECONDS, "s"),
    ("_ms", SECONDS, "ms"),
    ("_kb", BYTES, "kB"),
    ("_kib", BYTES, "KiB"),
    ("bytes", BYTES, "B"),
    ("cpu_cores", {"cores": 1.0, "%": 0.01}, "cores"),
    ("_percent", {"%": 1.0}, "%"),
)
_UNITS = frozenset(unit.lower() for _, units, _ in _QUANTITIES for unit in units)
# Other spellings of a unit, applied in this order. Only in a rate does a small b mean bits.
_SPELLINGS = (
    (r"(?i)[\s_]per[\s_]", "/"),
    (r"(?i)sec(ond)?s?$", "s"),
    (r"(?i)^(?:(m)illi|(n)ano)s?$", r"\1\2s"),
    (r"(?i)^(micros?|μs)$", "us"),
    (r"(?i)min(ute)?s?$", "min"),
    (r"(?i)h(ou)?rs?$", "h"),
    (r"(?i)^(percent|pct)$", "%"),
    (r"(?i)^(k?)(?:[rq]ps|(?:req(?:uest)?s?|r)/s)$", r"\1/s"),
    (r"(?i)^(rpm|req(uest)?s?/min)$", "/min"),
    (r"(?i)^([kmg])(?:ilo|ega|iga)?(i?)bytes?", r"\1\2B"),
    (r"(?i)^([kmg]?i?)(?:ilo|ega|iga)?bits?(?:/s|ps)?$", r"\1bit/s"),
    (r"(?<=B)ps$", "/s"),
    (r"bps$|(?<=[KMGi])b/s$", "bit/s"),
)
_BITS_OR_BYTES = re.compile(r"[kmg]?b/s|[KMG]?BPS")
_HEADING_WORDS = re.compile(r"(?:[^\W\d_]|/)+|%")
_UNIT_AT_END = re.compile(r"(?i)(?:[mn]s|[mun]secs?|(?:milli|micro|nano)s|[kmg]i?b(?:ps|/s)?)$")
FIELD = re.compile(r"\{(\w+)\}")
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

    `renamed` holds our column, a value in it and what that becomes. All column names, and the
    values to rename, are held as `column_name` spells them.
    """

    mapped: tuple[Mapped, ...] = ()
    failed: tuple[Rule, ...] = ()
    decimal: str | None = None
    encoding: str | None = None
    ignored: tuple[str, ...] = ()
    renamed: tuple[tuple[str, str, str], ...] = ()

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
        ignored = filter(
            None, map(column_name, re.split(r"\sor\s|[|,]", entries.pop("ignore", "")))
        )
        values = filter(None, [re.fullmatch(r"(.+?)_?\[_?(.*?)_?\]", key) for key in entries])
        renamed = tuple((key[1], key[2], entries.pop(key[0])) for key in values)
        mapped = tuple(_mapped(*entry) for entry in entries.items())
        return cls(mapped, rules, marks[decimal], None, tuple(ignored), renamed)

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
        parts = re.split(r"[,;\n](?=[^,;\n=\[\]]*(?:\[[^=\]]*\]\s*)?=)", given)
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


@lru_cache(1024)
def scale_of(ours: str, unit: str) -> float | None:
    """A unit as a multiple of our column's own. None if it does not fit, or is ambiguous."""
    for spelling, usual in _SPELLINGS:
        unit = re.sub(spelling, usual, unit)
    units = {name.lower(): size for name, size in units_of(ours).items()}
    return None if _BITS_OR_BYTES.fullmatch(unit) else units.get(unit.lower())


def _mapped(ours: str, text: str) -> Mapped:
    units = units_of(ours)
    name, colon, unit = (part.strip() for part in text.rpartition(":"))
    if colon and (
        scale := scale_of(ours, unit.upper() if unit.endswith("b/s") and unit.islower() else unit)
    ):
        return Mapped(ours, column_name(name), scale, unit)
    if colon and (units or unit.lower() in _UNITS):
        known = f"one of {', '.join(units)}" if units else "no unit"
        raise DataError(f"columns: {ours} takes {known}, not {unit!r}")
    if column_name(text) != ours and (named := _other_unit(ours, text)):
        stated = named if not _BITS_OR_BYTES.fullmatch(named) else "MB/s or :Mbit/s, for instance"
        raise DataError(
            f"columns: {text} seems to be in {named}; state its unit, as {ours}={text}:{stated}"
        )
    return Mapped(ours, column_name(text))


def _other_unit(ours: str, heading: str) -> str | None:
    """A unit other than our column's own, as in `Latency (ms)`, `latencyMs` or `rate_mbps`."""
    heading = re.sub(r"(?i)[\s_]per[\s_]", "/", FIELD.sub("", heading))
    words = _HEADING_WORDS.findall(re.sub(r"(?<=[a-z]{3})(?=[A-Z])", " ", heading))
    for word in reversed(words):
        if word is not words[-1] and word.lower() in ("min", "h", "b"):  # as in min_latency
            continue
        above, slash, below = word.partition("/")
        for unit in (word, slash + below, above, *_UNIT_AT_END.findall(word)):
            if scale := scale_of(ours, unit):
                return None if scale == 1 else str(unit)
            if _BITS_OR_BYTES.fullmatch(unit) and ours.endswith("_mb_per_s"):
                return str(unit)
    return None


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
