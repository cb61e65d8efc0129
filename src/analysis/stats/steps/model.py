"""How well some steps and a drift explain a series, under first-order autoregressive noise.

A short series cannot say how strongly its noise is correlated. So every quantity here has a row for
each of the `CORRELATIONS`, and those are weighed by how well they fit, never fixed at the best.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

SHORTEST_LEVEL = 3  # points; anything shorter is a bad night or two
CORRELATIONS = np.array([0, 0.2, 0.4, 0.55, 0.7, 0.8, 0.9, 0.97])
_PRIOR = np.array([0.33, 0.17, 0.17, 0.13, 0.08, 0.05, 0.04, 0.03])
_DRIFT_SPANS = ((0, 1), (0, 0.5), (0.25, 0.75), (0.25, 1), (0.5, 1), (0.75, 1))
_SHORTEST_DRIFT = 8  # points, unless it spans the series


class Shape(NamedTuple):
    """The first point after each step, and the first and last point of a drift, if there is one."""

    steps: tuple[int, ...] = ()
    drift: tuple[int, int] | None = None

    def columns(self, length: int) -> np.ndarray:
        """Return the regressors: a constant, each step, then the drift. Each rises from 0 to 1."""
        points = np.arange(length)
        columns = [np.ones(length), *(points >= step for step in self.steps)]
        if self.drift:
            columns.append(np.interp(points, self.drift, [0, 1]))
        return np.column_stack(columns)

    def without(self, step: int) -> "Shape":
        """Return the shape less one step."""
        return self._replace(steps=tuple(other for other in self.steps if other != step))

    def with_step(self, step: int) -> "Shape":
        """Return the shape with one more step."""
        return self._replace(steps=tuple(sorted([*self.steps, step])))

    def room_around(self, step: int, length: int) -> np.ndarray:
        """Return the points to which a step could move, between its neighbours."""
        before = max((other for other in self.steps if other < step), default=0)
        after = min((other for other in self.steps if other > step), default=length)
        return np.arange(before + SHORTEST_LEVEL, after - SHORTEST_LEVEL + 1)


class Scan(NamedTuple):
    """A step's size, standard error and log evidence, by correlation (rows) and place (columns)."""

    places: np.ndarray
    sizes: np.ndarray
    errors: np.ndarray
    evidence: np.ndarray
    df: int

    @property
    def evidence_by_place(self) -> np.ndarray:
        """The log evidence for the step at each place, over all correlations."""
        return np.asarray(np.logaddexp.reduce(self.evidence, axis=0))


@dataclass(frozen=True)
class Series:
    """Values in their order, with each one's noise as a share of the noisiest one's.

    `least_noise` is the standard deviation that rounding alone would give them.
    """

    values: np.ndarray
    spreads: np.ndarray
    least_noise: float

    def __len__(self) -> int:
        return len(self.values)


class Fit:
    """The generalised least-squares fit of one shape, for each correlation."""

    def __init__(self, series: Series, shape: Shape) -> None:
        self.series = series
        self.shape = shape
        self._weights = 1 / series.spreads[:, None]
        self._columns = self._weights * _whitened(shape.columns(len(series)))
        transposed = self._columns.transpose(0, 2, 1)
        values = self._weights * _whitened(series.values[:, None])
        gram = transposed @ self._columns
        self._inverse = np.linalg.inv(gram)
        self._log_volume = np.linalg.slogdet(gram)[1]
        coefficients = self._inverse @ (transposed @ values)
        self._residuals = values - self._columns @ coefficients
        self._squares = (self._residuals**2).sum(axis=1)
        self.coefficients = coefficients[:, :, 0]
        self.df = len(series) - gram.shape[1]

    @cached_property
    def evidence(self) -> np.ndarray:
        """The log evidence for the shape together with each correlation."""
        return self._evidence(self._squares, self._log_volume[:, None])[:, 0]

    @property
    def errors(self) -> np.ndarray:
        """The standard error of each coefficient."""
        variances = self._with_rounding(self._squares) / self.df
        return np.asarray(np.sqrt(variances * np.diagonal(self._inverse, axis1=1, axis2=2)))

    def scan(self, places: np.ndarray) -> Scan:
        """Return the fits with one more step, at each of `places` in turn."""
        overlaps = _products_with_steps(self._weights * self._columns)[:, places]
        pulls = _products_with_steps(self._weights * self._residuals)[:, places, 0]
        squared = self._weights[:, 0] ** 2
        later = squared.sum() - squared.cumsum()
        lengths = squared[places] + later[places] * (1 - CORRELATIONS[:, None]) ** 2
        precisions = lengths - (overlaps @ self._inverse * overlaps).sum(axis=2)
        sizes = pulls / precisions
        squares = self._squares - sizes * pulls
        errors = np.sqrt(self._with_rounding(squares) / (self.df - 1) / precisions)
        evidence = self._evidence(squares, self._log_volume[:, None] + np.log(precisions))
        return Scan(places, sizes, errors, evidence, self.df - 1)

    def _with_rounding(self, squares: np.ndarray) -> np.ndarray:
        rounding = ((self._weights * self.series.least_noise) ** 2).sum()
        return np.asarray(np.maximum(squares, 0) + rounding)

    def _evidence(self, squares: np.ndarray, log_volume: np.ndarray) -> np.ndarray:
        """Return the log marginal likelihood, with flat priors on sizes in units of the noise."""
        of_correlation = np.log(_PRIOR) + np.log(1 - CORRELATIONS**2) / 2
        misfit = (len(self.series) - 1) * np.log(self._with_rounding(squares))
        return np.asarray(of_correlation[:, None] - (misfit + log_volume) / 2)


def drift_spans(length: int) -> list[tuple[int, int]]:
    """Return the first and last point of each drift that is considered, the whole series first."""
    last = length - 1
    whole, *parts = [(round(start * last), round(end * last)) for start, end in _DRIFT_SPANS]
    return [whole, *(part for part in parts if part[1] - part[0] >= _SHORTEST_DRIFT)]


def shares(evidence: np.ndarray) -> np.ndarray:
    """Return log evidence as probabilities that add up to 1."""
    weights = np.exp(evidence - evidence.max())
    return np.asarray(weights / weights.sum())


def _whitened(columns: np.ndarray) -> np.ndarray:
    """Return a copy of the columns for each correlation, in which that noise is independent."""
    correlations = CORRELATIONS[:, None, None]
    first = np.sqrt(1 - correlations**2) * columns[:1]
    return np.concatenate([first, columns[1:] - correlations * columns[:-1]], axis=1)


def _products_with_steps(whitened: np.ndarray) -> np.ndarray:
    """Return the columns' products with a whitened step at each point.

    Such a step is 1 at its point, and 1 less the correlation after it.
    """
    after = whitened.sum(axis=1, keepdims=True) - whitened.cumsum(axis=1)
    return np.asarray(whitened + (1 - CORRELATIONS[:, None, None]) * after)
