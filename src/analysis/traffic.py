"""A description of traffic, which `capacity` predicts from and the mode `mix` plays."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from analysis.errors import DataError

_EXAMPLE = "write sizes in kB, each with its weight, as in 5:70 100:25 1000:5"

FIELDS = ("new_connections_per_s", "requests_per_connection", "sizes_kb")


@dataclass(frozen=True)
class Traffic:
    """What a server is asked for. `sizes_kb` gives each response size's share of the requests."""

    open_connections: float
    new_connections_per_s: float
    requests_per_connection: float
    sizes_kb: Mapping[float, float]

    @property
    def requests_per_s(self) -> float:
        """The rate over new and reused connections together."""
        return self.new_connections_per_s * self.requests_per_connection

    @property
    def mean_size_kb(self) -> float:
        """The mean response."""
        return sum(size * share for size, share in self.sizes_kb.items())


def parse_sizes(text: str) -> dict[float, float]:
    """Return each size's share from `5:70 100:25 1000:5`: sizes in kB, each with a weight or 1.

    Brackets, quotes and per cent signs are ignored, so that a pasted list or dict is read too.
    """
    if re.search(r"\d,\d", text):
        raise DataError(f"a comma in {text[:80]!r} may be part of a number; {_EXAMPLE}")
    without_punctuation = re.sub(r"[,;\[\]{}%'\"]", " ", text)
    items = re.sub(r"\s*:\s*", ":", without_punctuation).split()
    weights: dict[float, float] = {}
    for item in items:
        size_kb, weight = _size_and_weight(item)
        weights[size_kb] = weights.get(size_kb, 0) + weight
    total = sum(weights.values())
    if total == 0:
        raise DataError(f"no response size is given; {_EXAMPLE}")
    return {size_kb: weight / total for size_kb, weight in weights.items() if weight > 0}


def _size_and_weight(item: str) -> tuple[float, float]:
    size_text, _, weight_text = item.partition(":")
    with suppress(ValueError):
        size_kb, weight = float(size_text), float(weight_text or 1)
        if 0 <= size_kb < math.inf and 0 <= weight < math.inf:
            return size_kb, weight
    raise DataError(f"cannot read the size {item[:40]!r}; {_EXAMPLE}")
