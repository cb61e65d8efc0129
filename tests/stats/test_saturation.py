import pytest
from scipy.optimize import curve_fit

import simulated
from analysis import DataError, fit_saturation
from simulated import kinds

X, Y = "connections", "requests_per_s"


def test_it_matches_scipys_plain_curve_fit(rng):
    def law(n, alpha, beta, gamma):
        return gamma * n / (1 + alpha * (n - 1) + beta * n * (n - 1))

    runs = simulated.loaded(rng, alpha=0.05, beta=0.002)
    fit = fit_saturation(runs, X, Y)
    peer = curve_fit(law, runs[X], runs[Y], p0=(0.05, 0.002, 500))[0]
    assert (fit.alpha, fit.beta, fit.gamma) == pytest.approx(tuple(peer), rel=1e-4)
    assert fit.verdict == "peak"
    assert fit.at == pytest.approx((0.95 / 0.002) ** 0.5, rel=0.05)


def test_a_ceiling(rng):
    fit = fit_saturation(simulated.loaded(rng, noise=0), X, Y)
    assert (fit.verdict, fit.alpha, fit.limit) == (
        "ceiling",
        pytest.approx(0.3),
        pytest.approx(500 / 0.3, rel=1e-3),
    )


def test_a_rising_curve_is_not_extrapolated(rng):
    fit = fit_saturation(simulated.loaded(rng, alpha=0.01, connections=[1, 2, 4, 8]), X, Y)
    assert (fit.verdict, fit.at) == ("rising", 8)
    assert fit.estimate == pytest.approx(4000 / 1.07, rel=0.03)
    assert kinds(fit) == ["range"]


def test_another_shape_is_reported(rng):
    runs = simulated.loaded(rng, alpha=0, noise=0.01)
    runs[Y] = runs[Y].clip(upper=2000) * simulated.scatter(rng, runs, 0.01)
    assert kinds(fit_saturation(runs, X, Y)) == ["shape"]


def test_no_bound_of_a_rate_is_below_zero(rng):
    studies = (simulated.loaded(rng, 2, noise=0.3, connections=[1, 2, 4, 8]) for _ in range(8))
    assert min(fit_saturation(runs, X, Y).low for runs in studies) == 0


def test_too_few_runs(rng):
    fit = fit_saturation(simulated.loaded(rng, 1, connections=[1, 8, 128]), X, Y)
    assert (fit.low, fit.high) == (None, None)
    assert kinds(fit) == ["no interval"]
    with pytest.raises(DataError, match="three or more values"):
        fit_saturation(simulated.loaded(rng, connections=[1, 8]), X, Y)
