import math

import numpy as np
import pytest
import scipy

from analysis.stats.search import _log_likelihood, locate
from calibrated import assert_covers


def run(measure, span=(5, 3000), width=0.5, most=40):
    levels, values = [], []
    while (found := locate(levels, values, span, width)).next_level and len(values) < most:
        levels.append(found.next_level)
        values.append(measure(found.next_level))
    return found, levels


def test_the_likelihood_agrees_with_integration():
    y, which = np.array([0.9, -0.5, 0.1, 0.3, -0.2, np.inf, -np.inf]), [0, 2, 1, 1, 1, 0, 1]
    curves = np.array([[[3, 0.2, -2], [1, -1, -4], [0.3, 0.2, 0.1]]])

    def exact(z):
        spread = np.hypot(1, 0.4 * z)
        sides = scipy.special.expit(1.7 * np.sign(y[5:]) * (z / spread)[5:]).prod()
        sd = np.geomspace(0.01, 100, 2000)[:, None]
        return math.log(
            sides * scipy.stats.norm.pdf(y[:5], sd * z[:5], sd * spread[:5]).prod(1).sum()
        )

    wanted = np.array([[exact(sign * z[which]) for z in curves[0]] for sign in (1, -1)])
    assert np.ptp(wanted) > 5
    assert np.ptp(_log_likelihood(curves, np.array(which), y)[:, 0] - wanted) < 0.05


def test_the_interval_covers_in_few_pairs():
    random, pairs = np.random.default_rng(0), []

    def trial():
        truth = math.exp(random.uniform(math.log(30), math.log(900)))
        found, levels = run(
            lambda x, at=truth: math.log((3 + x / at) / (1 + 3 * x / at)) + random.normal(0, 0.12),
            width=0.8,
        )
        assert (found.verdict, found.side, found.next_level) == ("found", 1, None)
        assert found.high / found.low <= 1.8
        pairs.append(len(levels))
        return found.low <= truth <= found.high

    assert_covers(trial)
    assert np.mean(pairs) < 55 / 3


@pytest.mark.parametrize("limit", [7.5, 333, 2500])
@pytest.mark.parametrize("sign", [1, -1])
def test_sides_alone_find_a_sharp_limit(limit, sign):
    found, levels = run(lambda x: sign * math.copysign(math.inf, x - limit))
    assert (found.verdict, found.side) == ("found", -sign)
    assert found.low < limit < found.high <= 1.5 * found.low
    assert all(type(level) is int and 5 <= level <= 3000 for level in levels)


@pytest.mark.parametrize(
    ("curve", "side"),
    [(lambda _: math.inf, 1), (lambda _: -math.inf, -1), (lambda x: math.log(x / 9000), -1)],
)
def test_nothing_is_extrapolated(curve, side):
    assert run(curve)[0] == ("none", None, None, None, side, None)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_curves_that_are_alike_have_no_crossing(noise):
    random = np.random.default_rng(0)
    found, levels = run(lambda _: random.normal(0, noise))
    assert (found.verdict, len(levels)) == ("inconclusive", 40)


def test_a_narrow_range_of_fractions_is_searched_within_its_ends():
    found, levels = run(lambda x: math.log(x / 0.52), span=(0.5, 0.55))
    assert found.low < 0.52 < found.high
    assert (min(levels), max(levels)) == (0.5, 0.55)
