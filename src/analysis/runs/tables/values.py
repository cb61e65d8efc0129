"""What one cell of text says: a quantity with its unit, a protocol, or nothing."""

import math
import re
from typing import Any

import numpy as np

from analysis.readers.columns import Mapped
from analysis.readers.delimited import parse_number
from analysis.units import MULTIPLES, scale_of, units_of
from analysis.vocabulary import FACTORS, FACTS, METRICS, PROTOCOLS, protocol_name

KNOWN_COLUMNS = frozenset((*METRICS, *FACTORS, *FACTS))
NUMERIC_COLUMNS = frozenset(
    (
        *METRICS,
        "client_cores",
        "connections",
        "connections_seen",
        "duration_s",
        "file_size_kb",
        "fixed_rate_per_s",
        "link_down_mbit_per_s",
        "link_loss_percent",
        "link_rtt_ms",
        "other_cpu_cores",
        "probe_samples",
        "probe_span_s",
        "repetition",
        "rising_share",
        "search_width",
        "sent_share",
        "server_cores",
        "udp_buffer_kib",
        "warmup_s",
        "slice_s",
    )
)
# Kept as they are written: neither numbers nor levels of a factor.
VERBATIM_COLUMNS = frozenset(FACTS) - NUMERIC_COLUMNS - {"origin", "client_limited"}

TRUTH_VALUES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "-", "–", "—"})
_SIZE = re.compile(r"[\d.,]++ ?(?:[kKMG]i?|(?i:[kmg]i?b|b))")
_CHARACTERS_OF_NUMBERS = "0123456789.,+- \u00a0\u202f"

_SIGNIFICANT_DIGITS = 15
_MOST_DECIMALS = 22  # higher powers of ten are not exact as floats
_SMALLEST_ROUNDED = 1e-8  # its 15 digits end at the 22nd decimal


def parse_quantity(entry: Mapped, text: str, decimal: str = ".") -> float | None:
    """Return a cell in the unit of our column: NaN if it is missing, None if it is no number."""
    value = parse_number(text, decimal)
    scale: float | None = entry.scale
    if value is None:
        if is_missing(text):
            return math.nan
        digits, unit = split_unit(text)
        value = parse_number(digits, decimal)
        if value is None:
            return None
        scale = _scale_of_unit(entry, unit)
    if not scale:
        return None
    quantity = float(rescaled(value, scale))
    return quantity if math.isfinite(quantity) else None


def rescaled(values: Any, scale: float) -> Any:
    """Return a number or an array times `scale`.

    The product is rounded to 15 digits, so that 1.1 MB and 1100 kB are one level.
    """
    if scale == 1:
        return values
    with np.errstate(all="ignore"):
        products = np.multiply(values, scale)
        magnitudes = np.floor(np.log10(abs(products)))
        decimals = np.clip(_SIGNIFICANT_DIGITS - 1 - magnitudes, 0, _MOST_DECIMALS)
        rounded = np.round(products * 10.0**decimals) / 10.0**decimals
        return np.where(abs(products) < _SMALLEST_ROUNDED, products, rounded)


def split_unit(text: str) -> tuple[str, str]:
    """Return the number and the unit of a text: `1.5` and `MiB` for `1.5 MiB`."""
    unit = text.lstrip(_CHARACTERS_OF_NUMBERS)
    return text.removesuffix(unit).strip(), unit


def is_size(text: str) -> bool:
    """Return whether the text is a number with a unit of size. `10m` may be minutes, and is not."""
    return bool(_SIZE.fullmatch(text))


def is_missing(text: str) -> bool:
    """Return whether the text is one of the usual marks for no value."""
    return text.lower() in _MISSING


def may_be_number(text: str) -> bool:
    """Return whether the text is missing, or a number with either decimal mark."""
    return is_missing(text) or any(parse_number(text, mark) is not None for mark in ".,")


def parse_protocol(text: str) -> str:
    """Return our name for a protocol, also from its version alone. Other labels stay."""
    if not text[:1].isdigit():
        return protocol_name(text)
    name = protocol_name(f"h{text}")
    return name if name in PROTOCOLS else text


def _scale_of_unit(entry: Mapped, unit: str) -> float | None:
    """Return what a number with this unit is multiplied by, or None if the unit does not fit."""
    name = entry.ours
    if name.endswith(("_ms", "_percent")) and name not in NUMERIC_COLUMNS:
        return None  # in a column of the user's own, `10ms` is a label
    scale = scale_of(name, unit) or scale_of(name, f"{unit}B")  # 100k is 100 kB
    if scale:
        return scale
    if unit == "%" and name in NUMERIC_COLUMNS and name.endswith(("_share", "_ratio")):
        return 0.01
    is_count_or_rate = name in NUMERIC_COLUMNS and (name.endswith("_per_s") or not units_of(name))
    if is_count_or_rate and name != "repetition" and unit in MULTIPLES:  # 10k connections
        return MULTIPLES[unit] * entry.scale
    return None
