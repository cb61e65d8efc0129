"""Which of two curves leads where, and how a crossover says that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis import wording
from analysis.design.direction import Direction
from analysis.stats.crossings import zero_passes
from analysis.stats.intervals import Interval

_MOST_LISTED = 3  # more sizes in a row are given by their ends


class Crossing(NamedTuple):
    """One change of places, with its 95% bounds, and who leads `below` and `above` it."""

    estimate: float
    low: float | None
    high: float | None
    below: Any
    above: Any

    @property
    def interval(self) -> Interval:
        """The estimate and its bounds."""
        return Interval(self.estimate, self.low, self.high)


@dataclass(frozen=True, eq=False)
class Phrases:
    """The parts of a crossover's sentence, from its `table` over `x`."""

    table: pd.DataFrame
    x: str
    better: Direction | None

    def leading(self, side: Any) -> str:
        """Return `HTTP/3 is ahead`, or `is higher` where it is not known which way is better."""
        return f"{wording.level(side)} {'is ahead' if self.better else 'is higher'}"

    def sizes(self, sizes: Sequence[float]) -> str:
        """Return a list of sizes, or its ends where it has every size tried between them."""
        words = [wording.level(size) for size in sizes]
        tried_between = self.table.loc[sizes[0] : sizes[-1]].index
        listed = wording.listing(words)
        if len(sizes) > _MOST_LISTED and list(tried_between) == list(sizes):
            listed = f"{words[0]} to {words[-1]}"
        return f"{listed} {wording.unit(self.x)}".strip()

    def span(self) -> str:
        """Return the least and the greatest size tried."""
        return self.sizes(self.table.index[[0, -1]])

    def crossing(self, crossing: Crossing, *, each_pass: bool) -> str:
        """Return where the lead changes, and to whom.

        With `each_pass`, means that cross several times within the interval are each named.
        """
        sides = f"{self.leading(crossing.below)} below it and {wording.level(crossing.above)} above"
        passes = self._passes_within(crossing)
        if len(passes) < 2 or not each_pass:
            return f"{wording.interval(*crossing.interval, wording.unit(self.x))}: {sides}"
        sizes = self.sizes([float(f"{size:.3g}") for size in passes])
        stretch = f"{wording.number(crossing.low)} to {wording.number(crossing.high)}"
        return f"{sizes}, so the lead changes somewhere in the 95% interval {stretch}: {sides}"

    def _passes_within(self, crossing: Crossing) -> list[float]:
        if not crossing.low or not crossing.high:
            return []
        ratios = self.table.loc[self.table.index > 0, "ratio"]
        passes = zero_passes(np.log(ratios.index.to_numpy(float)), np.log(ratios.to_numpy()))
        return [size for size in passes if crossing.low <= size <= crossing.high]

    def leads(self, runs: str) -> str:
        """Return the sentence that says at which sizes these `runs` show each side to lead."""
        shown = [
            f"{self.leading(side)} at {self.sizes(rows.index)}"
            for side, rows in self.table.groupby("lead", sort=False)
        ]
        if not shown:
            return f"The {runs} show no lead."
        return f"The {runs} show that {', and '.join(shown)}."

    def collapses(
        self, collapses: Mapping[float, Any], sides: tuple[Any, Any], *, name_leader: bool
    ) -> str:
        """Return the sentence that says at which sizes a side served nothing."""
        first, second = sides
        clauses = []
        for side, other in [(first, second), (second, first)]:
            sizes = [size for size, collapsed in collapses.items() if collapsed == side]
            if not sizes:
                continue
            clause = f"{wording.level(side)} served nothing at {self.sizes(sizes)}"
            if name_leader:
                clause += f", where {wording.level(other)} leads"
            clauses.append(clause)
        return f"{'; '.join(clauses)}."
