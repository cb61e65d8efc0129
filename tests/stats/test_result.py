"""What every result offers: a short answer, a figure, a model, and a copy."""

import copy
import pickle
import re

import numpy as np
import pytest
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

import simulated
from analysis import (
    anova,
    compare,
    find_crossover,
    fit_each,
    fit_saturation,
    fit_slope,
    variance_components,
)
from analysis.estimators.cost import fit_cost
from analysis.estimators.slope import slope_ratio

X, Y = "file_size_kb", "requests_per_s"


def h2(runs):
    return runs[runs["protocol"] == "h2"]


ESTIMATORS = {
    "slope": lambda runs: fit_slope(h2(runs), X, Y),
    "slope ratio": lambda runs: slope_ratio(
        *(fit_slope(r, X, Y) for _, r in runs.groupby("protocol"))
    ),
    "crossover": lambda runs: find_crossover(runs, X, Y),
    "anova": lambda runs: anova(runs, Y, ["protocol", X], log=True),
    "saturation": lambda runs: fit_saturation(h2(runs), X, Y),
    "variance": lambda runs: variance_components(h2(runs), Y, X),
    "cost": lambda runs: fit_cost(h2(runs), Y),
    "compare": lambda runs: compare(runs, runs.assign(**{Y: runs[Y] * 0.9}), Y),
}


@pytest.fixture
def runs(rng):
    return simulated.sweep(rng, 3, file_size_kb=[16, 128, 1024, 2048])


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_it_is_brief_and_draws_on_the_given_axes_whatever_the_runs(runs, name):
    unrepeated = runs[: 12 if name == "variance" else 8]
    for rows in (runs, runs.assign(**{Y: 5.0}), unrepeated):
        result, ax = ESTIMATORS[name](rows), Figure().subplots()
        assert 1 <= len(re.findall(r"\.(?: |$)", result.sentence)) <= 3
        assert result.plot(ax) is ax
        ax.figure.draw_without_rendering()
        assert ax.has_data()


def test_with_no_axes_it_draws_the_runs_and_the_line_on_the_current_ones(runs):
    figure, ax = plt.subplots()
    fit = fit_slope(h2(runs), X, Y)
    assert fit.plot() is ax
    plt.close(figure)
    dots, line = (mark.get_xydata() for mark in ax.lines)
    assert dots == pytest.approx(h2(runs)[[X, Y]].to_numpy())
    assert np.polyfit(*line.T, 1) == pytest.approx([fit.estimate, fit.intercept])


@pytest.mark.parametrize("name", ESTIMATORS)
def test_it_can_be_pickled_and_copied_after_use(runs, name):
    runs = runs.assign(udp_drops=1, study="one")
    result = fit_each(runs, "study", ESTIMATORS[name])["result"][0]
    getattr(result, "model", None)
    for twin in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert (repr(twin), twin.to_row().keys()) == (repr(result), result.to_row().keys())
        assert [(w.kind, w.runs) for w in twin.warnings] == [
            (w.kind, w.runs) for w in result.warnings
        ]


@pytest.mark.parametrize(
    "change",
    [
        lambda runs: runs[1:],
        lambda runs: runs.drop(columns="repetition"),
        lambda runs: runs.convert_dtypes(),
        lambda runs: runs.astype({"repetition": "category"}).query("repetition != 2"),
        lambda runs: runs.assign(repetition=runs["repetition"].replace(1, np.nan)),
    ],
    ids=["unbalanced", "no blocks", "nullable", "an unused category", "an unnamed block"],
)
def test_the_model_gives_the_results_numbers(runs, change):
    slope, terms, parts, cost = (
        ESTIMATORS[name](change(runs)) for name in ("slope", "anova", "variance", "cost")
    )
    assert list(slope.model.params[["Intercept", X]]) == pytest.approx(
        [slope.intercept, slope.estimate]
    )
    assert sorted(anova_lm(terms.model, typ=2)["sum_sq"]) == pytest.approx(
        sorted(terms.table["sum_sq"])
    )
    assert parts.model.mse_resid == pytest.approx(parts.within)
    assert list(cost.model.params) == pytest.approx([cost.fixed.estimate, cost.per_mb.estimate])


def test_the_model_of_a_line_through_zero_has_no_intercept(rng):
    fit = fit_slope(h2(simulated.idle(rng, connections=[500])), "connections", "memory_delta_kib")
    assert dict(fit.model.params) == {"connections": pytest.approx(fit.estimate)}


@pytest.mark.parametrize(
    "name",
    [
        "a b",
        'it\'s "$^$"',
        "1/0",
        "a\n",
        "C",
        "np",
        "Sum",
        "Intercept",
        "class",
        "column_0",
        "ﬁ",
        "order",
    ],
)
def test_a_columns_name_is_never_run_as_code(runs, name):
    runs = runs.assign(**{"a + b": runs["protocol"]}).drop(columns="protocol")
    plain = anova(runs, Y, ["a + b", X], log=True)
    for renamed in (X, Y):
        x, y = (name if column == renamed else column for column in (X, Y))
        rows = runs.rename(columns={renamed: name})
        terms = anova(rows, y, ["a + b", x], log=True)
        again = ols(terms.formula, terms.design).fit()
        assert (terms.model.ssr, again.ssr) == pytest.approx([plain.table["sum_sq"].iloc[-1]] * 2)
        slope = fit_slope(rows[rows["a + b"] == "h2"], x, y)
        assert slope.model.params.iloc[3] == pytest.approx(slope.estimate)
