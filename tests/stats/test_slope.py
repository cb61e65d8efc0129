import dataclasses

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import ttest_1samp

import simulated
from analysis import DataError, fit_slope
from analysis.estimators.slope import slope_ratio
from simulated import kinds, warning

X, Y = "connections", "memory_delta_kib"


def lines(*slopes):
    rows = [(r, x, 10 + slope * x) for r, slope in enumerate(slopes) for x in (1, 2, 3)]
    return pd.DataFrame(rows, columns=["repetition", X, Y])


def test_the_interval_comes_from_the_repetitions_slopes():
    fit = fit_slope(lines(1, 2, 3), X, Y)
    # Mean 2, standard deviation 1, t(2 df) = 4.3027: 2 ± 4.3027 / sqrt(3) = 2 ± 2.4841.
    assert (fit.estimate, fit.intercept, fit.n_runs) == pytest.approx((2, 10, 9))
    assert (fit.low, fit.high) == pytest.approx((-0.4841, 4.4841), abs=1e-4)


def test_without_repetitions_it_is_least_squares_with_hc3(rng):
    runs = simulated.idle(rng, protocol=["h3"]).drop(columns="repetition")
    peer = smf.ols(f"{Y} ~ {X}", runs).fit(cov_type="HC3", use_t=True)
    fit = fit_slope(runs, X, Y)
    assert (fit.intercept, fit.estimate) == pytest.approx(tuple(peer.params))
    assert (fit.low, fit.high) == pytest.approx(tuple(peer.conf_int().loc[X]))


def test_repetitions_numbered_through_are_no_blocks(rng):
    runs = simulated.idle(rng, protocol=["h3"])
    through = fit_slope(runs.assign(repetition=range(len(runs))), X, Y)
    assert through.low == pytest.approx(fit_slope(runs.drop(columns="repetition"), X, Y).low)


def test_one_count_of_connections_gives_a_line_through_zero():
    fit = fit_slope(pd.DataFrame({X: [500], Y: [11088]}), X, Y)
    assert (fit.estimate, fit.low, fit.high) == (22.176, None, None)
    assert kinds(fit) == ["upper bound"]
    with pytest.raises(DataError, match="two or more values of connections"):
        fit_slope(pd.DataFrame({X: [500], "fds": [508]}), X, "fds")


def test_two_points_give_no_interval():
    fit = fit_slope(pd.DataFrame({X: [1, 3], Y: [5, 9]}), X, Y)
    assert (fit.estimate, fit.low, fit.high) == (2, None, None)
    assert kinds(fit) == ["no interval"]


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_a_constant_has_slope_zero_and_no_doubts():
    fit = fit_slope(lines(0, 0, 0), X, Y)
    assert (fit.estimate, fit.low, fit.high, fit.warnings) == (0, 0, 0, ())


def test_curvature_and_outliers_are_reported(rng):
    runs = simulated.idle(rng, protocol=["h3"], noise=0.005)
    assert fit_slope(runs, X, Y).warnings == ()
    assert "steepens" in warning(fit_slope(runs.assign(**{Y: runs[Y] ** 1.5}), X, Y), "shape")
    far = runs.index[runs[X] == 500][0]
    runs.loc[far, Y] *= 2
    fit = fit_slope(runs.assign(udp_drops=runs.index == far + 1), X, Y)
    # One warning names the run, and one sets the robust slope beside the fitted.
    assert [text.runs for text in fit.warnings if text.kind == "outlying runs"] == [(far,)] * 2
    assert fit.robust == pytest.approx(105, rel=0.01)


def test_without_repeats_an_outlier_shows_against_the_line(rng):
    runs = simulated.idle(rng, 1, noise=0.005, protocol=["h3"], connections=range(50, 501, 50))
    runs.loc[3, Y] *= 1.5
    assert warning(fit_slope(runs, X, Y), "outlying runs").runs == (3,)


def test_a_result_is_frozen_and_reads_as_a_sentence():
    fit = fit_slope(lines(1, 2, 3), X, Y)
    assert repr(fit).splitlines()[0] == (
        "Each further connection adds 2.00 KiB (95% interval -0.484 to 4.48) to memory above "
        "baseline, from 9 measured runs."
    )
    assert fit.to_row()["estimate"] == fit.estimate
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.estimate = 1


def test_the_ratios_bounds_are_where_a_paired_t_test_turns():
    top, bottom = np.array([10, 11, 13, 12]), np.array([2.0, 2.3, 2.4, 2.5])
    ratio = slope_ratio(fit_slope(lines(*top), X, Y), fit_slope(lines(*bottom), X, Y))
    assert ratio.estimate == pytest.approx(5)
    for bound in (ratio.low, ratio.high):
        assert ttest_1samp(top - bound * bottom, 0).pvalue == pytest.approx(0.05)


def test_a_ratio_over_a_slope_that_may_be_zero_has_no_bounds():
    ratio = slope_ratio(fit_slope(lines(5, 6, 7), X, Y), fit_slope(lines(1, 2, 3), X, Y))
    assert (ratio.low, ratio.high) == (None, None)
    assert kinds(ratio) == ["no interval"]
