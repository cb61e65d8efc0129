"""A description of traffic, which `capacity` predicts from and the mode `mix` plays."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from analysis.errors import DataError

FIELDS = ("new_connections_per_s", "requests_per_connection", "sizes_kb")


@dataclass(frozen=True)
class Traffic:
    """`sizes_kb` gives each response size's share of the requests."""

    open_connections: float
    new_connections_per_s: float
    requests_per_connection: float
    sizes_kb: Mapping[float, float]

    @property
    def requests_per_s(self) -> float:
        """Over new and reused connections together."""
        return self.new_connections_per_s * self.requests_per_connection

    @property
    def mean_size_kb(self) -> float:
        """The mean response."""
        return sum(size * share for size, share in self.sizes_kb.items())


def parse_sizes(text: str) -> dict[float, float]:
    """Shares by size from `5:70 100:25 1000:5`: sizes in kB, each with a weight or else 1."""
    example = "write sizes in kB, each with its weight, as in 5:70 100:25 1000:5"
    if re.search(r"\d,\d", text):
        raise DataError(f"a comma in {text[:80]!r} may be part of a number; {example}")
    weights: dict[float, float] = {}
    for item in re.sub(r"\s*:\s*", ":", re.sub(r"[,;\[\]{}%'\"]", " ", text)).split():
        size, _, weight = item.partition(":")
        try:
            values = float(size), float(weight or 1)
        except ValueError:
            values = math.nan, math.nan
        if not all(0 <= value < math.inf for value in values):
            raise DataError(f"cannot read the size {item[:40]!r}; {example}")
        weights[values[0]] = weights.get(values[0], 0) + values[1]
    if not (total := sum(weights.values())):
        raise DataError(f"no response size is given; {example}")
    return {size: weight / total for size, weight in weights.items() if weight}
