"""`fit_growth` on simulated samples. benchmarks/soak.py has the long simulations."""

import numpy as np
import pandas as pd
import pytest
import scipy
import statsmodels.api as sm
from pytest import approx

from analysis import DataError, fit_growth
from analysis.stats import trend

HOURS = np.linspace(0, 1, 241)
TEETH = 40 * (12.3 * HOURS % 1)


def soak(mib, hours=HOURS):
    return pd.DataFrame({"time_s": 3600 * hours, "rss_kib": 1024 * (200 + mib)})


def noise(rng, phi=0.8):
    return scipy.signal.lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=len(HOURS)))


def test_each_candidate_is_the_fit_that_statsmodels_finds():
    t = np.linspace(0, 1, 20)
    y = t + np.random.default_rng(1).normal(0, 0.1, 20)
    rises, correlation = trend._rises(t), trend._correlation(t, 0.1, 0.2)
    fits, shapes = trend._fit(t, y, rises, correlation), rises.shapes
    for curve in (0, 20, shapes.shape[1] - 1):
        columns = [np.ones(20), t, shapes[:, curve]] if curve else [np.ones(20), t]
        model = sm.GLS(y, np.column_stack(columns), sigma=correlation).fit()
        assert (fits.slope[curve], fits.se[curve]) == approx((model.params[1], model.bse[1]))
        assert fits.end_slope[curve] == approx(np.diff(model.fittedvalues)[-1] / t[1])


@pytest.mark.parametrize(
    ("course", "leak", "verdict"),
    [
        (0, 0, "flat"),
        (0, 20, "grows"),
        (50 * np.minimum(HOURS / 0.4, 1), 0, "levels off"),
        (50 * (1 - np.exp(-10 * HOURS)), 0, "levels off"),
        (50 * (HOURS > 0.5), 0, "levels off"),
        (50 * np.minimum(HOURS / 0.3, 1), 20, "grows"),
        (50 * np.minimum(HOURS / 0.87, 1), 0, "inconclusive"),
        (50 * (HOURS > 0.95), 0, "inconclusive"),
        (60 * (HOURS % 0.6), 0, "inconclusive"),
        (TEETH, 0, "flat"),
        (TEETH, 20, "grows"),
        (40 * ((1.5 * HOURS + 0.6) % 1), 0, "inconclusive"),
        (80 * (np.arange(len(HOURS)) % 50 == 40), 20, "grows"),
    ],
)
def test_a_leak_is_told_from_a_cache_and_a_sawtooth(course, leak, verdict):
    growth = fit_growth(soak(course + leak * HOURS + 0.2 * noise(np.random.default_rng(2))))
    assert growth.verdict == verdict
    assert growth.low <= 1024 * leak <= growth.high
    assert (growth.needed is not None and growth.needed >= 2) == (verdict == "inconclusive")


@pytest.mark.acceptance
def test_the_interval_holds_with_correlated_noise_where_least_squares_does_not():
    rng = np.random.default_rng(2028)
    ours, ordinary = [], []
    for _ in range(150):
        mib = 10 * HOURS + noise(rng, phi=0.95)
        growth, line = fit_growth(soak(mib)), scipy.stats.linregress(HOURS, mib)
        ours.append(growth.low <= 10 * 1024 <= growth.high)
        ordinary.append(abs(line.slope - 10) <= 1.97 * line.stderr)
    assert np.mean(ours) >= 0.93 and np.mean(ordinary) < 0.5


@pytest.mark.parametrize(
    ("samples", "step_s", "needed_s"), [(1, 1, 90), (5, 60, 1320), (30, 1, 90)]
)
def test_a_short_run_is_told_how_long_it_must_be(samples, step_s, needed_s):
    growth = fit_growth(soak(np.arange(samples), np.arange(samples) * step_s / 3600))
    assert (growth.verdict, growth.estimate) == ("inconclusive", None)
    assert 3600 * growth.needed == approx(needed_s)


def test_without_times_no_hour_is_made_up():
    growth = fit_growth(soak(np.arange(len(HOURS))).drop(columns="time_s"))
    assert (growth.per, growth.estimate) == ("sample", approx(1024, rel=1e-3))
    assert "hour" not in growth.sentence and growth.warnings[0].kind == "no times"


def test_coarse_figures_cannot_show_that_memory_is_flat():
    assert fit_growth(soak(0 * HOURS)).verdict == "flat"
    assert fit_growth(soak(0 * HOURS).assign(rounding_kib=2**20 / 10)).verdict == "inconclusive"


def test_samples_of_several_series_are_refused():
    with pytest.raises(DataError, match="steps back"):
        fit_growth(pd.concat([soak(HOURS)] * 2))
    with pytest.raises(DataError, match="several processes"):
        fit_growth(soak(HOURS).assign(process=np.where(HOURS < 0.5, "a", "b")))
