"""How often the answers are right on simulated studies. The limits allow for 100 trials' chance."""

import numpy as np
import pandas as pd
import pytest

import simulated
from analysis import anova, find_crossover, fit_saturation, fit_slope

TRIALS = 100


def judge(results, truth):
    covered = np.mean([r.low is not None and r.low <= truth <= r.high for r in results])
    return covered, np.median([r.high - r.low for r in results if r.low is not None]) / truth


@pytest.mark.parametrize(("drift", "widest"), [(0, 0.07), (0.05, 0.15)])
def test_slope(rng, drift, widest):
    studies = (simulated.idle(rng, drift=drift, protocol=["h3"]) for _ in range(TRIALS))
    covered, width = judge([fit_slope(s, "connections", "memory_delta_kib") for s in studies], 105)
    assert covered >= 0.9
    assert width <= widest


@pytest.mark.parametrize(("repetitions", "drift", "widest"), [(3, 0, 0.3), (5, 0.15, 0.2)])
def test_crossover(rng, repetitions, drift, widest):
    studies = (simulated.sweep(rng, repetitions, drift=drift) for _ in range(TRIALS))
    found = [find_crossover(runs, "file_size_kb", "requests_per_s") for runs in studies]
    covered, width = judge(found, simulated.CROSSOVER_KB)
    assert covered >= 0.9
    assert width <= widest


def test_equal_curves_are_not_said_to_cross(rng):
    same = dict.fromkeys(["h2", "h3"], (1, 0.001))
    studies = (simulated.sweep(rng, costs=same) for _ in range(TRIALS))
    verdicts = [find_crossover(runs, "file_size_kb", "requests_per_s").verdict for runs in studies]
    assert verdicts.count("crossover") <= 0.03 * TRIALS


def test_saturation(rng):
    studies = (simulated.loaded(rng) for _ in range(TRIALS))
    fits = [fit_saturation(runs, "connections", "requests_per_s") for runs in studies]
    covered, width = judge(fits, 500 * 128 / (1 + 0.3 * 127))
    assert covered >= 0.9
    assert width <= 0.07


def test_the_robust_p_holds_where_the_classical_one_does_not(rng):
    labels, spreads = (np.repeat(values, [10, 10, 5]) for values in (list("abc"), [2, 2, 10]))
    studies = (pd.DataFrame({"g": labels, "y": rng.normal(100, spreads)}) for _ in range(TRIALS))
    alarms = (
        pd.DataFrame([anova(runs, "y", ["g"]).table.loc["g"] for runs in studies]) < 0.05
    ).mean()
    assert alarms["p_robust"] <= 0.12 < alarms["p_value"]
