"""How often the answers are right on simulated studies.

The trials call the numerics alone, and some studies also go through the public call, which must
give the same answer.
"""

import numpy as np
import pandas as pd
import pytest

import simulated
from analysis import anova, find_crossover, fit_saturation, fit_slope
from analysis.design.pairs import side_from
from analysis.stats.contrast import contrast
from analysis.stats.crossings import Ratios
from analysis.stats.intervals import t_bounds
from analysis.stats.regression import least_squares_line, mean_line
from analysis.stats.scalability import fit_curve, jackknife
from calibrated import assert_covers

LOAD, SIZE, RATE, MEMORY = "connections", "file_size_kb", "requests_per_s", "memory_delta_kib"
TRIALS, CROSS_CHECK_EVERY = 100, 25


def assert_calibrated(study, bounds, estimator, truth, widest):
    """The `bounds` of each `study()` cover, and their median width is at most `widest` × truth."""
    widths = []

    def trial():
        runs = study()
        low, high = bounds(runs)
        if len(widths) % CROSS_CHECK_EVERY == 0:
            result = estimator(runs)
            was_widened = any("go by the highest mean" in text for text in result.warnings)
            if was_widened:
                assert result.low <= low + 1e-6 and high - 1e-6 <= result.high
            else:
                assert (result.low, result.high) == pytest.approx((low, high))
        if low is None:
            return False
        widths.append(high - low)
        return low <= truth <= high

    assert_covers(trial)
    assert np.median(widths) / truth <= widest


def arrays(runs, *columns):
    return [runs[column].to_numpy(float) for column in columns]


def slope_bounds(runs):
    x, y, blocks = arrays(runs, LOAD, MEMORY, "repetition")
    line = mean_line([least_squares_line(x[blocks == n], y[blocks == n]) for n in set(blocks)])
    return t_bounds(line.slope, line.se, line.df)


@pytest.mark.parametrize(("drift", "widest"), [(0, 0.07), (0.05, 0.15)])
def test_slope(rng, drift, widest):
    assert_calibrated(
        lambda: simulated.idle(rng, drift=drift, protocol=["h3"]),
        slope_bounds,
        lambda runs: fit_slope(runs, LOAD, MEMORY),
        simulated.KIB["h3"],
        widest,
    )


def crossover_bounds(runs):
    sizes, rates, blocks = arrays(runs, SIZE, RATE, "repetition")
    is_h3 = (runs["protocol"] == "h3").to_numpy()

    def side(chosen):
        return side_from(zip(blocks[chosen], rates[chosen], strict=True))

    tried = np.unique(sizes)
    contrasts = [
        contrast(side((sizes == at) & ~is_h3), side((sizes == at) & is_h3)) for at in tried
    ]
    changes = Ratios.of(tried, contrasts).sign_changes()
    return (changes[0].size.low, changes[0].size.high) if changes else (None, None)


@pytest.mark.parametrize(("repetitions", "drift", "widest"), [(3, 0, 0.3), (5, 0.15, 0.2)])
def test_crossover(rng, repetitions, drift, widest):
    assert_calibrated(
        lambda: simulated.sweep(rng, repetitions, drift=drift),
        crossover_bounds,
        lambda runs: find_crossover(runs, SIZE, RATE),
        simulated.CROSSOVER_KB,
        widest,
    )


def test_equal_curves_are_not_said_to_cross(rng):
    same = dict.fromkeys(["h2", "h3"], (1, 0.001))
    studies = (simulated.sweep(rng, costs=same) for _ in range(TRIALS))
    verdicts = [find_crossover(runs, SIZE, RATE).verdict for runs in studies]
    assert verdicts.count("crossover") <= 0.03 * TRIALS


def saturation_bounds(runs):
    load, rate = arrays(runs, LOAD, RATE)
    errors = jackknife(load, rate, runs["repetition"].to_numpy())
    top = fit_curve(load, rate).top(load.min(), load.max())
    return t_bounds(top.rate, errors.top, errors.df)


def test_saturation(rng):
    assert_calibrated(
        lambda: simulated.loaded(rng),
        saturation_bounds,
        lambda runs: fit_saturation(runs, LOAD, RATE),
        truth=500 * 128 / (1 + 0.3 * 127),
        widest=0.07,
    )


def test_the_robust_p_holds_where_the_classical_one_does_not(rng):
    labels, spreads = (np.repeat(values, [10, 10, 5]) for values in (list("abc"), [2, 2, 10]))
    studies = (pd.DataFrame({"g": labels, "y": rng.normal(100, spreads)}) for _ in range(TRIALS))
    tests = pd.DataFrame([anova(runs, "y", ["g"]).table.loc["g"] for runs in studies])
    alarms = (tests < 0.05).mean()
    assert alarms["p_robust"] <= 0.12 < alarms["p_value"]
