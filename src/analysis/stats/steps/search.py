"""The search for the steps and the drift that a series supports."""

from collections.abc import Iterator

import numpy as np

from analysis.stats.steps.model import SHORTEST_LEVEL, Fit, Series, Shape, drift_spans

MOST_STEPS = 25
# What a shape pays, in log evidence. `benchmarks/history.py` measures the false alarms that follow.
_STEP, _DRIFT, _PARTIAL_DRIFT = 2.5, 4.2, 2.5
_FINALISTS = 3
_WORTH_A_LOOK = 10  # variances of the noise that two more steps must explain


def best_shape(series: Series, tests: int = 1) -> Shape:
    """Return the shape with the most evidence, which is the plain one unless a change is clear.

    Among `tests` series, a change needs that many times the evidence.
    """
    plain = Shape()
    one_step = Shape((len(series) // 2,))
    level, drifting = _candidates(series)
    finalists = [
        plain,
        one_step,
        drifting[0],
        *_best_few(series, level),
        *_best_few(series, drifting),
    ]
    settled = [_settled(series, shape) for shape in dict.fromkeys(finalists)]

    def merit(found: tuple[Shape, float]) -> float:
        shape, evidence = found
        changes = len(shape.steps) + bool(shape.drift)
        return float(evidence - _price(shape, len(series)) - changes * np.log(tests))

    return max(settled, key=merit)[0]


def _candidates(series: Series) -> tuple[list[Shape], list[Shape]]:
    """Return the shapes worth weighing: those without a drift, and those with one."""
    values = series.values
    level = list(_partitions(values))
    lag = max(len(values) // 10, SHORTEST_LEVEL)
    slope = np.median(values[lag:] - values[:-lag]) / lag  # few of these pairs straddle a step
    detrended = _partitions(values - slope * np.arange(len(values)))
    drifting = []
    for steps in dict.fromkeys([*level, *detrended]):
        shapes = [Shape(steps, span) for span in drift_spans(len(values))]
        drifting.append(_best_few(series, shapes)[0])
    return [Shape(steps) for steps in level], drifting


def _partitions(values: np.ndarray) -> Iterator[tuple[int, ...]]:
    """Yield the least-squares places of no step, one, two and so on, by dynamic programming."""
    length = len(values)
    costs = _level_costs(values)
    least = costs[0]  # of the points before each place, with the steps so far
    paths: list[tuple[int, ...]] = [()] * (length + 1)
    totals = [least[length]]
    yield ()
    for _ in range(min(MOST_STEPS, length // SHORTEST_LEVEL - 1)):
        with_last_step = least[:, None] + costs
        last_steps = with_last_step.argmin(axis=0)
        least = with_last_step[last_steps, np.arange(length + 1)]
        paths = [(*paths[step], step) for step in last_steps.tolist()]
        totals.append(least[length])
        if len(totals) > 2 and totals[-3] - totals[-1] <= _WORTH_A_LOOK * totals[-1] / length:
            return
        yield paths[length]


def _level_costs(values: np.ndarray) -> np.ndarray:
    """Return the sum of squares about the mean from each point (row) up to each other (column)."""
    centred = values - values.mean()
    sums = np.append(0, centred.cumsum())
    squares = np.append(0, (centred**2).cumsum())
    places = np.arange(len(sums))
    lengths = places - places[:, None]
    costs = squares - squares[:, None] - (sums - sums[:, None]) ** 2 / np.maximum(lengths, 1)
    return np.where(lengths >= SHORTEST_LEVEL, costs, np.inf)


def _best_few(series: Series, shapes: list[Shape]) -> list[Shape]:
    def merit(shape: Shape) -> float:
        return _evidence(series, shape) - _price(shape, len(series))

    return sorted(shapes, key=merit, reverse=True)[:_FINALISTS]


def _evidence(series: Series, shape: Shape) -> float:
    return float(np.logaddexp.reduce(Fit(series, shape).evidence))


def _price(shape: Shape, length: int) -> float:
    """Return minus the log prior of a shape. A step's prior is spread over all its places."""
    price = len(shape.steps) * (_STEP + np.log(length))
    if shape.drift:
        price += _DRIFT
        if shape.drift != (0, length - 1):
            price += _PARTIAL_DRIFT
    return float(price)


def _settled(series: Series, shape: Shape) -> tuple[Shape, float]:
    """Return the shape with each step at its best place, and its evidence over all their places."""
    of_other_places = 0.0
    for step in shape.steps:
        others = shape.without(step)
        scan = Fit(series, others).scan(shape.room_around(step, len(series)))
        evidence = scan.evidence_by_place
        shape = others.with_step(int(scan.places[evidence.argmax()]))
        of_other_places += np.logaddexp.reduce(evidence) - evidence.max()
    return shape, _evidence(series, shape) + of_other_places
