"""Numbers, names and lists as a sentence wants them, rounded so that they hold across machines."""

import math
import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

from analysis.vocabulary import METRICS, PROTOCOLS

WARNING = "Warning: "
INTERVAL = "95% interval "
MISSING = "–"
DIGITS = 3

_PLAIN_MAGNITUDES = range(-6, 12)  # the powers of ten that are written without an exponent
_LEAST_P = 0.0001


class _Words(NamedTuple):
    name: str
    unit: str


class Scaling(NamedTuple):
    """The `factor` by which a column is multiplied in figures, and the `unit` that it then has."""

    factor: float
    unit: str


_FACTOR_WORDS = {
    "connections": _Words("connections", "connections"),
    "file_size_kb": _Words("file size", "kB"),
    "udp_buffer_kib": _Words("UDP receive buffer", "KiB"),
    "link_loss_percent": _Words("packet loss", "%"),
    "fixed_rate_per_s": _Words("planned rate", "requests/s"),
    "users": _Words("users", "users"),
    "keep_alive_s": _Words("keep-alive timeout", "s"),
    "memory_limit_mib": _Words("memory limit", "MiB"),
    "disk_reads_per_s": _Words("disk limit", "reads/s"),
}
_SCALINGS = {"s": Scaling(1e3, "ms"), "KiB": Scaling(1 / 1024, "MiB"), "B": Scaling(1e-3, "kB")}
_SPEAK_FOR_THEMSELVES = ("scenario", "server", "protocol", "network", "site")


def rounded(value: float, decimals: int) -> float:
    """Return `value` rounded, and never as -0.0."""
    return round(value, decimals) + 0  # adding 0 takes the sign off a zero


def number(value: float | None, digits: int = DIGITS) -> str:
    """Return a number as every sentence and table gives it.

    Parameters
    ----------
    value : float or None
        The number. One that is missing gives a dash.
    digits : int, default 3
        The significant digits. Every digit before the point is kept too.

    Returns
    -------
    str

    Examples
    --------
    >>> number(66.77), number(0.5), number(12345.6)
    ('66.8', '0.500', '12,346')
    """
    if value is None or not math.isfinite(value):
        return MISSING
    if value == 0:
        return "0"
    short = f"{value:.{digits}g}"
    magnitude = math.floor(math.log10(abs(float(short))))
    if magnitude not in _PLAIN_MAGNITUDES:
        return short
    decimals = max(digits - 1 - magnitude, 0)
    return f"{value:,.{decimals}f}"


def bounds(low: float, high: float) -> tuple[str, str]:
    """Return an interval's ends. If they would look equal, they are rounded apart."""
    low, high = rounded(low, 9), rounded(high, 9)  # rounding error is no width
    if low < high and number(low) == number(high):
        step = 10 ** min(math.floor(math.log10(min(abs(low), abs(high)))) + 1 - DIGITS, 0)
        low = step * math.floor(rounded(low / step, 6))
        high = step * math.ceil(rounded(high / step, 6))
    return number(low), number(high)


def with_unit(amount: str, unit: str) -> str:
    """Return `5 ms` or `5%`."""
    return amount + unit if unit.startswith("%") else f"{amount} {unit}".rstrip()


def interval(estimate: float | None, low: float | None, high: float | None, unit: str = "") -> str:
    """Return an estimate and its bounds."""
    if estimate is None or low is None or high is None or math.isnan(low):
        return f"{with_unit(number(estimate), unit)} (no interval)"
    start, end = bounds(low, high)
    return f"{with_unit(number(rounded(estimate, 9)), unit)} ({INTERVAL}{start} to {end})"


def change(share: float, low: float | None, high: float | None) -> str:
    """Return a relative change and its bounds, in per cent."""
    if low is None or high is None or math.isnan(low):
        return f"{_signed_percent(share)} (no interval)"
    return f"{_signed_percent(share)} ({INTERVAL}{_signed_percent(low)} to {_signed_percent(high)})"


def _signed_percent(share: float) -> str:
    """Return a change in two digits, or in one if it is under 1%."""
    percent = rounded(100 * share, 2)
    if percent == 0:
        return "0%"
    return f"{'+' if percent > 0 else ''}{number(percent, 2 if abs(percent) >= 0.95 else 1)}%"


def probability(p: float) -> str:
    """Return `0.03`, or `< 0.0001`."""
    return f"< {_LEAST_P}" if p < _LEAST_P else number(p, 2)


def p_value(p: float) -> str:
    """Return `p = 0.03`, or `p < 0.0001`."""
    return f"p {probability(p)}" if p < _LEAST_P else f"p = {probability(p)}"


def count(n: int, noun: str) -> str:
    """Return `1 run`, or `2 runs`."""
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}s"


def listing(
    items: Iterable[object], most: int = 12, *, plain: bool = False, joint: str = ", "
) -> str:
    """Return `a, b and c`, or `a, b, c` if `plain`, cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    elif plain:
        return ", ".join(words)
    if not words:
        return ""
    *others, last = words
    return " and ".join(part for part in (joint.join(others), last) if part)


def _words_for(column: str) -> _Words:
    if column in METRICS:
        return _Words(METRICS[column].label, METRICS[column].unit)
    return _FACTOR_WORDS.get(column, _Words(column, ""))


def name(column: str) -> str:
    """Return a column as a sentence calls it."""
    return _words_for(column).name


def unit(column: str) -> str:
    """Return a column's unit, or nothing where the project does not know it."""
    return _words_for(column).unit


def shown(column: str) -> Scaling:
    """Return how figures scale a column. Only metrics are scaled."""
    return _scaling(column)


def _scaling(column: str) -> Scaling:
    own = unit(column)
    if column in METRICS and own in _SCALINGS:
        return _SCALINGS[own]
    return Scaling(1.0, own)


def as_text(text: str) -> str:
    """Return text that matplotlib shows as it is, where it would read `$x$` as a formula."""
    return re.sub(r"(?<!\\)\$", r"\\$", text)


def label(column: str, *, shown: bool = False, bare: bool = False) -> str:
    """Return a column's name in words with its unit, for an axis or a legend.

    Parameters
    ----------
    column : str
        A column of a run table, or a protocol such as `h3`. Any other name stays as it is.
    shown : bool, default False
        Give the unit in which `Facets` draws the column: ms for a time, MiB for memory and kB for
        bytes. Otherwise it is the unit of the column's own values.
    bare : bool, default False
        Leave the unit out, as for a ratio.

    Returns
    -------
    str
        The label, with any `$` escaped for matplotlib.

    Examples
    --------
    >>> label("latency_p50_s")
    'median response time (s)'
    >>> label("latency_p50_s", shown=True)
    'median response time (ms)'
    >>> label("h3")
    'HTTP/3'
    """
    words = level(name(column))
    its_unit = _scaling(column).unit if shown else unit(column)
    if its_unit and its_unit != words and not bare:
        words += f" ({its_unit})"
    return as_text(words)


def level(value: Any) -> str:
    """Return a level in words: `HTTP/2` for `h2`, a quotient for `h3/h2`, `100` for 100.0."""
    if isinstance(value, Real) and not isinstance(value, bool):
        return "unset" if math.isnan(value) else f"{float(value):,.10g}"
    parts = str(value).split("/")
    if all(part in PROTOCOLS for part in parts):
        return " ÷ ".join(PROTOCOLS[part] for part in parts)
    return str(value)


def condition(levels: Mapping[str, Any]) -> str:
    """Return factors' values as a phrase: `nginx, HTTP/3, 100 kB, gso on`."""
    return ", ".join(_setting(factor, value) for factor, value in levels.items())


def _setting(factor: str, value: Any) -> str:
    text = level(value)
    if factor in _SPEAK_FOR_THEMSELVES:
        return text
    if factor == "connections" and text == "1":
        return "1 connection"
    if unit(factor) and text != "unset":
        return f"{text} {unit(factor)}"
    return f"{factor} {text}"


def first_sentence(text: str) -> str:
    """Return a message cut short for a table's cell: its first sentence, with no full stop."""
    return text.split(". ")[0].rstrip(".")
