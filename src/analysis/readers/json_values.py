"""Values from JSON that may lack keys, or hold anything under them."""

import re
from typing import Any

from analysis.readers.delimited import parse_number
from analysis.readers.source import Source

LARGEST_NUMBER = 1e19  # no tool counts beyond 64 bits

_LARGEST_AMOUNT = 1e18  # two of them still add up to a 64-bit integer
_RANK = r"\d{1,18}(?:[._]\d{1,18})?"
_PERCENTILE_KEY = re.compile(rf"p\(?(?P<after_p>{_RANK})\)?|(?P<ordinal>{_RANK})th|med(?:ian)?")


def member(value: Any, *keys: str) -> Any:
    """Return what stands under a path of keys, or None."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def amount(value: Any) -> float | None:
    """Return a value as a number, unless it is negative, as HARs write what they do not know."""
    if isinstance(value, str):
        value = parse_number(value)
    if type(value) in (int, float) and 0 <= value < _LARGEST_AMOUNT:
        return float(value)
    return None


def seconds_from_ms(value: Any) -> float | None:
    """Return a moment in seconds. Tools write 0 for one that never came, which gives None."""
    ms = amount(value)
    return ms / 1e3 if ms else None


class Document:
    """A tool's report as JSON. A value of the wrong type gives an error that names its keys."""

    def __init__(self, source: Source, content: Any) -> None:
        self.source = source
        self.content = content

    def get(self, *keys: str) -> Any:
        """Return what stands under `keys`, or None."""
        return member(self.content, *keys)

    def number(self, *keys: str) -> float | None:
        """Return a number that the report may leave out."""
        return None if self.get(*keys) is None else self.need(*keys)

    def text(self, *keys: str) -> str:
        """Return the text under `keys`, which is empty if there is none."""
        value = self.get(*keys)
        return value if isinstance(value, str) else ""

    def need(self, *keys: str) -> float:
        """Return a number that every report has."""
        value: float = self.get(*keys)
        if type(value) not in (int, float) or not 0 <= value < LARGEST_NUMBER:
            raise self.source.error(f"{'.'.join(keys)} should be a number, not {value!r:.40}")
        return value

    def percentiles(self, *keys: str, unit_s: float = 1) -> dict[str, float | None]:
        """Return seconds by percentage, from keys such as `p99_9`, `p(95)`, `99th` or `median`."""
        times = self.get(*keys)
        if not isinstance(times, dict):
            return {}
        percentiles: dict[str, float | None] = {}
        for key in times:
            if match := _PERCENTILE_KEY.fullmatch(key):
                rank = match["after_p"] or match["ordinal"] or "50"
                time = self.number(*keys, key)
                percentiles[rank.replace("_", ".")] = None if time is None else time * unit_s
        return percentiles

    def counts(self, *keys: str) -> dict[str, int]:
        """Return an object whose values count its keys."""
        counted = self.get(*keys)
        if not isinstance(counted, dict):
            raise self.source.error(f"{'.'.join(keys)} is missing")
        return {name: int(self.need(*keys, name)) for name in counted}
