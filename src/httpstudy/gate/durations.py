"""Lengths of time, as they are typed and as they are said."""

import re

from analysis.errors import DataError

_PART = re.compile(r"(\d+(?:\.\d+)?) ?(h(?:ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) ?")
_SECONDS_BY_INITIAL = {"h": 3600, "m": 60, "s": 1}
_MOST_OF_A_UNIT = 100  # from here on, a time is said in the next larger unit


def in_seconds(typed: str) -> float:
    """Return the seconds in `90s`, `3 minutes` or `1h 30m`."""
    text = typed.strip().lower()
    unread = _PART.sub("", text)
    if not text or unread:
        raise DataError(f"--max-time needs a time with its unit, as 90s, 3m or 1h, not {typed!r}")
    return sum(float(number) * _SECONDS_BY_INITIAL[unit[0]] for number, unit in _PART.findall(text))


def in_words(seconds: float) -> str:
    """Return a time in whole seconds, minutes or hours."""
    if seconds < _MOST_OF_A_UNIT:
        return f"{seconds:.0f} s"
    minutes = seconds / 60
    if minutes < _MOST_OF_A_UNIT:
        return f"{minutes:.0f} minutes"
    return f"{minutes / 60:.0f} hours"
