"""The advice from a simulated pilot is followed, and checked on fresh simulated runs."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.power import TTestPower

import simulated
from analysis import find_crossover
from analysis.estimators import planning
from calibrated import assert_covers

X, Y = "file_size_kb", "requests_per_s"


def pilot_noise(rng):
    pilot = simulated.sweep(rng, 3, noise=0.08, protocol=["h2"], file_size_kb=[16, 64, 256])
    return planning.noise_of(pilot, [X], Y)


def test_the_repetitions_for_a_width_reach_it_four_times_in_five(rng):
    reached = []
    for _ in range(200):
        n = planning.repetitions_for_width(pilot_noise(rng), 0.04)
        reached.append(stats.t.isf(0.025, n - 1) * stats.sem(rng.normal(0, 0.08, n)) <= 0.04)
    assert 0.72 <= np.mean(reached) <= 0.9


def test_the_repetitions_to_detect_a_change_find_it_four_times_in_five(rng):
    found = []
    for _ in range(200):
        n = planning.repetitions_to_detect(pilot_noise(rng), 0.05)
        test = stats.ttest_rel(rng.normal(np.log(1.05), 0.08, n), rng.normal(0, 0.08, n))
        found.append(test.pvalue < 0.05)
    assert 0.72 <= np.mean(found) <= 0.9


def test_with_the_noise_known_it_is_the_textbook_power():
    peer = TTestPower().solve_power(np.log(1.05) / (0.08 * 2**0.5), alpha=0.05, power=0.8)
    assert planning.repetitions_to_detect(planning.Noise(0.08, 1e6), 0.05) == np.ceil(peer)


def test_a_goal_out_of_reach_has_no_number():
    assert planning.repetitions_for_width(planning.Noise(0.5, 10), 0.001) is None


@pytest.mark.acceptance
def test_the_advised_sizes_narrow_a_crossover_more_than_the_same_runs_spread_evenly(rng):
    def width(pilot, sizes, runs):
        more = simulated.sweep(rng, runs // len(sizes), noise=0.08, file_size_kb=sizes)
        both = pd.concat([pilot, more.assign(repetition=more["repetition"] + 3)])
        found = find_crossover(both, X, Y)
        return found.high - found.low, found.low <= simulated.CROSSOVER_KB <= found.high

    advised, even = [], []

    def trial():
        pilot = simulated.sweep(rng, 3, noise=0.08)
        narrowed, held = width(pilot, planning.next_sizes(find_crossover(pilot, X, Y)), 40)
        advised.append(narrowed)
        if len(even) < 40:  # enough for a median
            even.append(width(pilot, simulated.SIZES, 40)[0])
        return held

    assert_covers(trial)
    assert np.median(advised) < 0.8 * np.median(even)


@pytest.mark.parametrize(
    ("sizes", "advice"), [([16, 64, 200], [400, 800]), ([800, 2000], [200, 400])]
)
def test_a_sweep_that_misses_the_crossover_is_extended_towards_it(rng, sizes, advice):
    found = find_crossover(simulated.sweep(rng, file_size_kb=sizes), X, Y)
    assert planning.next_sizes(found) == advice
