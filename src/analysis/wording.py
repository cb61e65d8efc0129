"""Numbers, names and lists as a sentence wants them, rounded so that they hold across machines."""

import math
import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from analysis.vocabulary import METRICS, PROTOCOLS

WARNING, INTERVAL = "Warning: ", "95% interval "

_FACTORS = {
    "connections": ("connections", "connections"),
    "file_size_kb": ("file size", "kB"),
    "udp_buffer_kib": ("UDP receive buffer", "KiB"),
    "failed_percent": ("failures", "%"),
    "link_loss_percent": ("packet loss", "%"),
    "fixed_rate_per_s": ("planned rate", "requests/s"),
    "users": ("users", "users"),
    "keep_alive_s": ("keep-alive timeout", "s"),
    "memory_limit_mib": ("memory limit", "MiB"),
    "disk_reads_per_s": ("disk limit", "reads/s"),
}
_SHOWN = {"s": (1e3, "ms"), "KiB": (1 / 1024, "MiB"), "B": (1e-3, "kB")}
_SPEAK_FOR_THEMSELVES = ("scenario", "server", "protocol", "network", "site")


def number(value: float | None, digits: int = 3) -> str:
    """`value` to `digits` significant digits, keeping every digit before the point."""
    if value is None or not math.isfinite(value):
        return "–"
    if value == 0:
        return "0"
    rounded = float(f"{value:.{digits}g}")
    magnitude = math.floor(math.log10(abs(rounded)))
    if not -6 <= magnitude < 12:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(digits - 1 - magnitude, 0)}f}"


def digits_for(estimate: Any, low: Any, high: Any) -> int:
    """Three, or four where three would hardly part the bounds."""
    return 4 if 0 < high - low < 0.02 * abs(estimate) else 3


def interval(estimate: float | None, low: float | None, high: float | None, unit: str = "") -> str:
    """An estimate and its bounds."""
    unit = f" {unit}" if unit and unit[0] != "%" else unit
    if estimate is None or low is None or high is None or math.isnan(low):
        return f"{number(estimate)}{unit} (no interval)"
    bounds = [round(value, 12) + 0 for value in (estimate, low, high)]  # rounding error is no width
    middle, start, end = (number(value, digits_for(*bounds)) for value in bounds)
    return f"{middle}{unit} ({INTERVAL}{start} to {end})"


def change(share: float, low: float | None, high: float | None) -> str:
    """A relative change and its bounds, in per cent."""

    def percent(value: float) -> str:
        return f"{'+' * (value >= 5e-5)}{number(round(100 * value, 2) + 0, 2)}%"

    if low is None or high is None or math.isnan(low):
        return f"{percent(share)} (no interval)"
    return f"{percent(share)} ({INTERVAL}{percent(low)} to {percent(high)})"


def p_value(p: float) -> str:
    """`p = 0.03`, or `p < 0.0001`."""
    return "p < 0.0001" if p < 1e-4 else f"p = {number(p, 2)}"


def count(n: int, noun: str) -> str:
    """`1 run`, `2 runs`."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listing(
    items: Iterable[object], most: int = 12, *, plain: bool = False, joint: str = ", "
) -> str:
    """`a, b and c`, or `a, b, c` if `plain`, cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    elif plain:
        return ", ".join(words)
    return " and ".join(filter(None, [joint.join(words[:-1]), *words[-1:]]))


def name(column: str) -> str:
    """A column as a sentence calls it."""
    return METRICS[column].label if column in METRICS else _FACTORS.get(column, (column,))[0]


def unit(column: str) -> str:
    """A column's unit, where the project knows it."""
    return METRICS[column].unit if column in METRICS else _FACTORS.get(column, ("", ""))[1]


def shown(column: str) -> tuple[float, str]:
    """The factor by which a column is scaled in figures, and the unit that it then has."""
    return (_SHOWN if column in METRICS else {}).get(unit(column), (1.0, unit(column)))


def as_text(text: str) -> str:
    """Text that matplotlib shows as it is, where it would read `$x$` as a formula."""
    return re.sub(r"(?<!\\)\$", r"\\$", text)


def label(column: str, *, shown: bool = False) -> str:
    """A column's label with its unit, or a protocol's name. `shown` takes the figures' unit."""
    words, units = level(name(column)), unit(column)
    units = _SHOWN[units][1] if shown and column in METRICS and units in _SHOWN else units
    return as_text(f"{words} ({units})" if units not in ("", words) else words)


def level(value: Any) -> str:
    """A factor's value: `HTTP/2` for `h2`, `100` for 100.0."""
    if isinstance(value, Real) and not isinstance(value, bool):
        return "unset" if math.isnan(value) else f"{float(value):,.10g}"
    pair = str(value).split("/")  # as in h3/h2
    return (
        " ÷ ".join(map(PROTOCOLS.__getitem__, pair)) if PROTOCOLS.keys() >= {*pair} else str(value)
    )


def condition(levels: Mapping[str, Any]) -> str:
    """Factor values as a phrase: `nginx, HTTP/3, 100 kB, gso on`."""
    parts = []
    for factor, value in levels.items():
        if factor in _SPEAK_FOR_THEMSELVES:
            parts.append(level(value))
        elif (factor, value) == ("connections", 1):
            parts.append("1 connection")
        elif unit(factor) and level(value) != "unset":
            parts.append(f"{level(value)} {unit(factor)}")
        else:
            parts.append(f"{factor} {level(value)}")
    return ", ".join(parts)
