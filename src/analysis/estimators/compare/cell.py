"""One cell of a comparison: the baseline's runs and the candidate's under one condition."""

import math
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

from analysis.design.pairs import side_from
from analysis.stats.contrast import Contrast, contrast

SERVED = "requests_ok"  # among the values of every run


class Run(NamedTuple):
    """One run. `place` is its row among the runs of both sides, and an unknown value is NaN."""

    place: int
    repetition: Hashable
    failed: bool
    values: Mapping[str, float]

    def has(self, metric: str) -> bool:
        """Return whether the run did not fail, and has a value of `metric`."""
        return not self.failed and math.isfinite(self.values[metric])


class Cell(NamedTuple):
    """The runs of both sides that share the `levels` of the factors, which are None if unset."""

    levels: tuple[Any, ...]
    baseline: list[Run]
    candidate: list[Run]

    @property
    def runs(self) -> list[Run]:
        """The runs of both sides."""
        return self.baseline + self.candidate

    def where(self, keep: Callable[[Run], bool]) -> "Cell":
        """Return the cell with only the runs to `keep`."""
        baseline, candidate = filter(keep, self.baseline), filter(keep, self.candidate)
        return Cell(self.levels, list(baseline), list(candidate))

    def having(self, metric: str) -> "Cell":
        """Return the cell with only the runs that have a value of `metric`."""
        return self.where(lambda run: run.has(metric))

    def whole_pairs(self) -> "Cell":
        """Return the cell with only the runs whose repetition holds both sides."""
        of_baseline = {run.repetition for run in self.baseline}
        of_both = of_baseline & {run.repetition for run in self.candidate}
        return self.where(lambda run: run.repetition in of_both)

    def compared(self, metric: str, sequential: bool, error: float = 0) -> "Compared":
        """Return the cell's contrast in `metric`. A sequence takes only whole pairs."""
        usable = self.having(metric)
        if sequential:
            usable = usable.whole_pairs()
        if not (usable.baseline and usable.candidate):
            return Compared(self, usable, None)
        old = side_from((run.repetition, run.values[metric]) for run in usable.baseline)
        new = side_from((run.repetition, run.values[metric]) for run in usable.candidate)
        found = contrast(old, new, error)
        return Compared(self, usable.whole_pairs() if found.lone else usable, found)


class Compared(NamedTuple):
    """A cell, the part of it that was `used`, and its contrast, unless a side has no value."""

    cell: Cell
    used: Cell
    contrast: Contrast | None
