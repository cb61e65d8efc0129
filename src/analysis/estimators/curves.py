"""The runs of two curves that a crossover compares, size by size."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.sample import Sample
from analysis.design.columns import REPETITION, nearest, numbers, require_columns
from analysis.design.direction import better_direction
from analysis.design.pairs import Side, repetitions_of, side_from
from analysis.doubts import possible_error
from analysis.errors import DataError
from analysis.stats.contrast import contrast
from analysis.stats.crossings import Ratios
from analysis.vocabulary import protocol_name


class Curves(NamedTuple):
    """The curves of `y` against `x`, for the `first` and the `second` value of `by`."""

    x: str
    y: str
    by: str
    first: Any
    second: Any

    @classmethod
    def of(cls, x: str, y: str, by: str, between: Sequence[Any]) -> "Curves":
        """Return the curves of the two values in `between`, with one spelling of a protocol."""
        sides = list(between)
        if by == "protocol":
            sides = [protocol_name(str(side)) for side in sides]
        if isinstance(between, str) or len(sides) != 2 or sides[0] == sides[1]:
            raise DataError(f"between must name two different values of {by}, not {between!r}")
        return cls(x, y, by, *sides)

    @property
    def sides(self) -> tuple[Any, Any]:
        """The two values of `by`."""
        return self.first, self.second

    def runs_among(self, runs: pd.DataFrame) -> pd.DataFrame:
        """Return the runs of the two curves, or raise `DataError` if one has none."""
        require_columns(runs, [self.by])
        labels = runs[self.by]
        if self.by == "protocol":
            labels = labels.map(lambda label: protocol_name(str(label)), na_action="ignore")
        present = list(labels.dropna().unique())
        for side in self.sides:
            if side not in present:
                hint = "" if self.by == "protocol" else nearest(side, present)
                listed = wording.listing(present) or "none"
                raise DataError(f"no run has {self.by} {side!r}.{hint} They have {listed}.")
        return runs.assign(**{self.by: labels})[labels.isin(self.sides)]

    def keep_shared_sizes(self, sample: Sample) -> None:
        """Leave out the sizes at which only one of the curves has a value."""
        sizes, is_second = sample.rows[self.x].to_numpy(), self._is_second(sample.rows)
        shared = np.intersect1d(sizes[~is_second], sizes[is_second])
        if len(shared) < 2:
            raise DataError(
                f"a crossover needs two or more values of {self.x} with {self.y} for both "
                f"{self.first} and {self.second}, but the runs have {len(shared)}"
            )
        lone = np.setdiff1d(sizes, shared)
        if len(lone):
            listed = wording.listing(wording.level(size) for size in lone)
            text = f"Left out: {self.x} {listed}, where only one of the two has a value."
            sample.warn("left out", text)
            sample.rows = sample.rows[np.isin(sizes, shared)]

    def ratios(self, sample: Sample) -> Ratios:
        """Return the contrast at each size, and warn of the runs that it leaves out."""
        rows = sample.rows
        repetitions, values = repetitions_of(rows), rows[self.y].to_numpy()
        is_second = self._is_second(rows)

        def side_at(places: np.ndarray) -> Side:
            return side_from(zip(repetitions[places], values[places], strict=True))

        error = possible_error(sample.warnings, self.y)
        places_by_size = rows.groupby(self.x).indices
        sizes = np.array(sorted(places_by_size))
        contrasts = []
        for size in sizes:
            places = places_by_size[size]
            first, second = places[~is_second[places]], places[is_second[places]]
            contrasts.append(contrast(side_at(first), side_at(second), error))
        lone = sum(each.lone for each in contrasts)
        if lone:
            lost = wording.count(lone, "run")
            sample.warn("left out", f"Left out: {lost} with no partner in the same repetition.")
        return Ratios.of(sizes, contrasts)

    def pairs(self, rows: pd.DataFrame) -> pd.Series:
        """Return the second curve's ratio to the first, by size and repetition."""
        repetitions = pd.Series("", rows.index, name=REPETITION)
        if REPETITION in rows:
            repetitions = rows[REPETITION].astype(str).fillna("")
        is_second = self._is_second(rows)
        values = rows[self.y]
        both = pd.DataFrame({"first": values.mask(is_second), "second": values.where(is_second)})
        means = both.groupby([rows[self.x], repetitions]).mean()
        return (means["second"] / means["first"]).dropna().rename(self.y)

    def collapses(self, runs: pd.DataFrame) -> dict[float, Any]:
        """Return the sizes at which just one side served nothing, each with that side.

        No ratio can be taken there, though it is the clearest lead.
        """
        served_nothing = numbers(runs, "requests_ok") == 0
        if better_direction(self.y) != "lower":
            served_nothing |= numbers(runs, self.y) == 0
        if not served_nothing.any():
            return {}
        collapsed = served_nothing.groupby([numbers(runs, self.x), runs[self.by]]).all().to_dict()
        found = {}
        for side, other in [(self.first, self.second), (self.second, self.first)]:
            for size in sorted({size for size, _ in collapsed}):
                other_served = (size, other) in collapsed and not collapsed[size, other]
                if collapsed.get((size, side)) and other_served:
                    found[size] = side
        return found

    def _is_second(self, rows: pd.DataFrame) -> np.ndarray:
        return np.asarray(rows[self.by] == self.second, dtype=bool)
