"""The search for steps, against independent answers and on simulated series."""

import itertools

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.linalg import toeplitz
from scipy.signal import lfilter

from analysis.stats.steps.changes import find_changes, resolution_of
from analysis.stats.steps.model import CORRELATIONS, Fit, Series, Shape
from analysis.stats.steps.search import _partitions

pytestmark = pytest.mark.filterwarnings("error")
NIGHTS = np.arange(60)


def noisy(rng, levels, correlation=0.0, noise=0.01):
    shocks = rng.normal(0, noise * np.sqrt(1 - correlation**2), len(levels) + 50)
    return levels * np.exp(lfilter([1], [1, -correlation], shocks)[50:])


def firsts(changes):
    return [step.points[0] for step in changes.steps]


def test_a_fit_is_statsmodels_generalised_least_squares(rng):
    values, shape = rng.normal(size=30), Shape((8, 20), (0, 29))
    fit = Fit(Series(values, np.ones(30), 1e-9), shape)
    for row, correlation in enumerate(CORRELATIONS):
        theirs = sm.GLS(values, shape.columns(30), toeplitz(correlation ** np.arange(30))).fit()
        assert fit.coefficients[row] == pytest.approx(theirs.params)
        assert fit.errors[row] == pytest.approx(theirs.bse)


def test_a_scan_is_a_fit_at_each_place(rng):
    series = Series(rng.normal(size=30), np.repeat([1.0, 3.0], 15), 1e-9)
    scan = Fit(series, Shape((8,))).scan(np.arange(11, 28))
    for column, place in enumerate(scan.places):
        fit = Fit(series, Shape((8, place)))
        assert scan.sizes[:, column] == pytest.approx(fit.coefficients[:, 2])
        assert scan.errors[:, column] == pytest.approx(fit.errors[:, 2])
        assert scan.evidence[:, column] == pytest.approx(fit.evidence)


def test_the_proposed_places_are_the_best_of_all(rng):
    values = rng.normal(size=18) + np.repeat([0, 4, 1], 6)

    def squares(steps):
        parts = np.split(values, steps)
        return sum(len(part) * part.var() if len(part) > 2 else np.inf for part in parts)

    assert list(_partitions(values))[2] == min(itertools.combinations(range(1, 18), 2), key=squares)


def test_several_steps_are_told_from_a_bad_night(rng):
    levels = np.repeat([100.0, 90, 100, 120], [15, 6, 24, 15])
    levels[30] = 0
    changes = find_changes(noisy(rng, levels))
    assert firsts(changes) == [15, 21, 45] and changes.is_stray[30] and not changes.drift
    for step, ratio in zip(changes.steps, [0.9, 1 / 0.9, 1.2], strict=True):
        assert step.size.low < np.log(ratio) < step.size.high


@pytest.mark.parametrize("start", [0, 30])
def test_a_drift_is_no_step(rng, start):
    changes = find_changes(noisy(rng, np.exp(np.interp(NIGHTS, [start, 59], [0, 0.15]))))
    assert not changes.steps and changes.drift.size.low < 0.15 < changes.drift.size.high


def test_a_step_on_a_drift_has_its_own_size(rng):
    changes = find_changes(noisy(rng, np.exp(0.004 * NIGHTS - 0.1 * (NIGHTS >= 25))))
    assert firsts(changes) == [25] and changes.drift
    assert changes.steps[0].size.estimate == pytest.approx(-0.1, abs=0.015)


@pytest.mark.parametrize("nights", [1, 2, 3])
def test_a_step_takes_three_nights(rng, nights):
    changes = find_changes(noisy(rng, np.where(60 - nights > NIGHTS, 100, 80)))
    if nights == 3:
        assert firsts(changes) == [57] and not changes.latest
    else:
        assert not changes.steps and changes.latest.points[0] == 60 - nights


@pytest.mark.parametrize("value", [0.0, 7.0, -3.0, 0.1 + 0.2, 1e12])
def test_a_constant_has_no_change(value):
    changes = find_changes(np.full(20, value))
    assert not (changes.steps or changes.drift or changes.latest or changes.is_stray.any())


def test_counts_that_leave_zero_make_one_step(rng):
    counts = np.append(np.zeros(30), rng.poisson(20, 30))
    changes = find_changes(counts, resolution=1)
    assert firsts(changes) == [30] and not changes.in_logs


def test_a_rate_that_falls_to_zero_makes_one_step(rng):
    changes = find_changes(noisy(rng, np.where(NIGHTS < 45, 5000, 0)).round(1), resolution=0.1)
    assert firsts(changes) == [45] and not changes.drift


def test_the_resolution_is_the_last_decimal():
    cases = [[20, 300], [0.02, 0.021], [np.pi, 1]]
    assert [resolution_of(np.array(values)) for values in cases] == [1, 0.001, 0]


def test_any_short_series_gets_finite_levels_and_ordered_bounds(rng):
    for _ in range(20):
        choices = rng.choice([0, 1, 2, 1e6, -1, 0.5], rng.integers(1, 4))
        values = np.repeat(rng.choice(choices, 12), rng.integers(1, 4, 12))[: rng.integers(8, 30)]
        changes = find_changes(values, resolution=rng.choice([0, 0.1]))
        assert np.isfinite(changes.levels).all() and changes.unseen > 0
        assert all(step.size.low <= step.size.estimate <= step.size.high for step in changes.steps)


@pytest.mark.acceptance
@pytest.mark.parametrize("correlation", [0, 0.5])
def test_false_steps_are_rare_and_intervals_cover(rng, correlation):
    unchanged = [find_changes(noisy(rng, np.ones(60), correlation)) for _ in range(200)]
    assert np.mean([len(changes.steps) > 0 for changes in unchanged]) <= 0.05
    levels = np.exp(0.04 * (NIGHTS >= 35))
    found = [find_changes(noisy(rng, levels, correlation)).steps for _ in range(150)]
    sizes = [steps[0].size for steps in found if len(steps) == 1]
    assert len(sizes) > 130 and np.mean([size.low < 0.04 < size.high for size in sizes]) >= 0.93
