"""The units that our columns can come in, and the ways in which people spell them."""

import re
from functools import lru_cache
from typing import NamedTuple

MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6}  # as in `1.2k`

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}
_BYTES = {
    "B": 1.0,
    "bytes": 1.0,
    "kB": 1e3,
    "MB": 1e6,
    "GB": 1e9,
    "KiB": 2.0**10,
    "MiB": 2.0**20,
    "GiB": 2.0**30,
}
_BYTES_PER_S = {f"{unit}/s": size for unit, size in _BYTES.items()}
_BITS_PER_S = {
    unit.replace("B", "bit/s"): size / 8 for unit, size in _BYTES.items() if unit != "bytes"
}
_PER_S = {"/s": 1.0, "/min": 1 / 60, "/h": 1 / 3600, "/ms": 1e3, "k/s": 1e3}


class _Quantity(NamedTuple):
    ending: str  # of our columns' names
    units: dict[str, float]
    own_unit: str


# The first whose ending fits a name counts.
_QUANTITIES = (
    _Quantity("_mb_per_s", _BYTES_PER_S | _BITS_PER_S, "MB/s"),
    _Quantity("_per_s", _PER_S, "/s"),
    _Quantity("_s_per_request", _SECONDS, "s"),
    _Quantity("_s", _SECONDS, "s"),
    _Quantity("_ms", _SECONDS, "ms"),
    _Quantity("_kb", _BYTES, "kB"),
    _Quantity("_kib", _BYTES, "KiB"),
    _Quantity("bytes", _BYTES, "B"),
    _Quantity("_b_per_request", _BYTES, "B"),
    _Quantity("cpu_cores", {"cores": 1.0, "%": 0.01}, "cores"),
    _Quantity("_percent", {"%": 1.0}, "%"),
)
_ALL_UNITS = frozenset(unit.lower() for quantity in _QUANTITIES for unit in quantity.units)

_PER = r"(?i)[\s_]per[\s_]"
# Other spellings of a unit, applied in this order. Only in a rate does a small b mean bits.
_SPELLINGS = (
    (_PER, "/"),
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
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{3})(?=[A-Z])")
_HEADING_WORD = re.compile(r"(?:[^\W\d_]|/)+|%")
_UNIT_AT_END = re.compile(r"(?i)(?:[mn]s|[mun]secs?|(?:milli|micro|nano)s|[kmg]i?b(?:ps|/s)?)$")
_UNITS_ONLY_AT_END = ("min", "h", "b")  # elsewhere they are words, as in min_latency


def units_of(ours: str) -> dict[str, float]:
    """Return the units that one of our columns can come in, each as a multiple of its own."""
    for ending, units, own_unit in _QUANTITIES:
        if ours.endswith(ending):
            return {unit: size / units[own_unit] for unit, size in units.items()}
    return {}


@lru_cache(1024)
def scale_of(ours: str, unit: str) -> float | None:
    """Return a unit as a multiple of our column's own; None if it does not fit or is ambiguous."""
    for spelling, usual in _SPELLINGS:
        unit = re.sub(spelling, usual, unit)
    if is_ambiguous(unit):
        return None
    scales = {name.lower(): scale for name, scale in units_of(ours).items()}
    return scales.get(unit.lower())


def is_unit(text: str) -> bool:
    """Return whether `text` is a unit of any of our columns."""
    return text.lower() in _ALL_UNITS


def is_ambiguous(unit: str) -> bool:
    """Return whether a rate may mean bits or bytes, as `mb/s` and `MBPS` may."""
    return _BITS_OR_BYTES.fullmatch(unit) is not None


def other_unit_in(heading: str, ours: str) -> str | None:
    """Return a unit other than our column's own, as in `Latency (ms)`, `latencyMs`, `rate_mbps`."""
    spaced = _CAMEL_HUMP.sub(" ", re.sub(_PER, "/", heading))
    words_from_end = reversed(_HEADING_WORD.findall(spaced))
    for place, word in enumerate(words_from_end):
        if place > 0 and word.lower() in _UNITS_ONLY_AT_END:
            continue
        above, slash, below = word.partition("/")
        candidates: list[str] = [word, slash + below, above, *_UNIT_AT_END.findall(word)]
        for unit in candidates:
            scale = scale_of(ours, unit)
            if scale == 1:
                return None
            if scale or (is_ambiguous(unit) and ours.endswith("_mb_per_s")):
                return unit
    return None
