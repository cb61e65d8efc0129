"""Combining studies, against a published example and against ordinary regression."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from statsmodels.regression.linear_model import OLS

from analysis import DataError, combine_studies
from simulated import kinds

pytestmark = pytest.mark.filterwarnings("error")


def studies(estimates, se, **more):
    return pd.DataFrame({"estimate": estimates, "se": se, **more})


def bounds(found):
    return [found.low, found.high, found.prediction_low, found.prediction_high]


def test_the_published_example():
    """DerSimonian and Kacker (2007), tables 3 and 4, as the R package metafor reproduces them."""
    treated, controls = np.array([[5, 5, 12, 69, 9, 313], [8, 17, 9, 94, 11, 352]])
    sizes = np.array([[156, 303, 565, 1570, 103, 4659], [74, 303, 477, 1565, 105, 4650]])
    cells = np.array([treated, sizes[0] - treated, controls, sizes[1] - controls])
    odds, se = cells[0] / cells[1] / (cells[2] / cells[3]), np.sqrt((1 / cells).sum(axis=0))
    margin = np.exp(stats.norm.isf(0.025) * se)
    found = combine_studies(studies(np.log(odds), se))
    assert (found.spread, found.estimate, found.se) == pytest.approx(
        (0.3681, -0.3811, 0.2060), abs=1e-4
    )
    ratios = pd.DataFrame({"estimate": odds, "low": odds / margin, "high": odds * margin})
    assert np.log(bounds(combine_studies(ratios, log=True))) == pytest.approx(bounds(found))


@pytest.mark.parametrize(("scale", "se"), [(1, 0), (1, 1e-9), (1, 0.2), (1e-9, 0.2), (1e9, 0.2)])
def test_with_equal_errors_it_is_the_prediction_of_a_normal_sample(scale, se):
    values = np.array([22.85, 23.36, 22.1, 24.0])
    peer = OLS(values, np.ones(4)).fit().get_prediction([1]).summary_frame().iloc[0, 2:]
    found = combine_studies(studies(scale * values, scale * se))
    assert np.array(bounds(found)) / scale == pytest.approx(list(peer), rel=1e-5)


def test_studies_that_agree_by_luck_keep_their_own_errors():
    found = combine_studies(studies([10.0] * 4, 2))
    t = stats.t.isf(0.025, 3)  # the mean's error is 2 / sqrt(4)
    assert (found.spread, found.high, found.prediction_high) == pytest.approx(
        (0, 10 + t, 10 + t * 5**0.5)
    )
    assert found.allows(10, 10 - 19.6, 10 + 19.6).high == pytest.approx(10 + t * 101**0.5, 1e-4)
    assert found.allows(10, None, None).high == pytest.approx(found.prediction_high)
    assert bounds(combine_studies(studies([8] * 3, 0))) == [8] * 4


def test_one_small_error_does_not_narrow_the_means_interval():
    found = combine_studies(studies([10.0] * 4, [2, 2, 2, 0.01]))
    assert found.high == pytest.approx(10 + stats.t.isf(0.025, 3) * 2 / 4**0.5)


@pytest.mark.parametrize("estimates", [[], [1], [1, 2], [np.nan], [1, 2, 3, *[np.nan] * 3]])
def test_too_few_studies_give_no_interval(estimates):
    found = combine_studies(studies(estimates, 0.1))
    assert (found.verdict, bounds(found)) == ("inconclusive", [None] * 4)


def test_it_counts_machines_and_names_a_study_without_an_estimate():
    table = studies([1, 2, 3, None], 0.1, study=list("abcd"), machine=list("xxxy"))
    found = combine_studies(table)
    assert (found.n_studies, found.n_without, found.n_machines) == (3, 1, 1)
    assert kinds(found) == ["shared machines", "left out"] and " d (" in found.warnings[1]
    assert "that same machine" in found.sentence and "leaving out 1 study" in found.sentence
    assert kinds(combine_studies(table[:3].assign(machine=list("xyz")))) == []


def test_the_forest_plot_has_a_line_for_each_study_and_the_mean():
    found = combine_studies(studies([1, 2, 3, None], 0.1, study=list("abcd")))
    ax = found.plot(Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == [*"abcd", "mean"]
    assert list(ax.lines[-1].get_xdata()) == [found.low, found.estimate, found.high]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"se": -1}, "negative se"),
        ({"estimate": [1, "fast", 3]}, "'1' has a value that is no finite number"),
        ({"estimate": [1, 0, 3]}, "not above 0"),
        ({"low": 2, "high": 5}, "outside its interval"),
        ({"study": "a"}, "several rows"),
        ({"unit": ["kB", "kB", "KiB"]}, "differ in unit"),
    ],
)
def test_a_wrong_table_is_refused(change, cause):
    with pytest.raises(DataError, match=cause):
        combine_studies(studies([1, 2, 3], 0.1).assign(**change), log=True)
