"""Medians, places, gains and overtaking, against independent answers and known truths."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.cbook import boxplot_stats
from scipy import stats
from statsmodels.stats.oneway import anova_oneway

import simulated
from analysis.stats.factors import LOSS, RATE, RTT
from analysis.stats.gains import site_gains, welch
from analysis.stats.ranking import median_interval, rank
from analysis.topics.loss import loss_parts, overtaking


@pytest.mark.parametrize(("n", "low", "high"), [(6, 1, 6), (10, 2, 9), (20, 6, 15)])
def test_a_medians_bounds_are_the_tabled_order_statistics(n, low, high):
    assert median_interval(range(n, 0, -1)) == ((n + 1) / 2, low, high)


def test_five_values_give_no_bounds():
    assert median_interval([1, 2, 3, 4, 5]) == (3, None, None)


def test_places_are_shared_where_the_loads_overlap():
    loads = np.arange(8.0)
    found = rank({"slow": loads + 100, "b": loads + 20.5, "a": loads + 20, "fast": loads + 1})
    assert found.places[["best", "worst"]].to_dict("split")["data"] == [
        [1, 1],
        [2, 3],
        [2, 3],
        [4, 4],
    ]
    assert list(found.places.index) == ["fast", "a", "b", "slow"]
    assert found.pairs["p_value"].min() == pytest.approx(2 / 12870)  # 16 choose 8
    assert rank({"a": loads + 1, "b": loads + 20}, lower_is_better=False).places.index[0] == "b"


def test_three_loads_each_can_never_be_told_apart():
    found = rank({"a": [1, 2, 3], "b": [100, 200, 300]})
    assert not found.can_tell and not found.pairs["distinct"].any()


def test_equal_servers_are_seldom_ranked(rng):
    trials = [rank({name: rng.lognormal(size=8) for name in "abc"}) for _ in range(120)]
    assert np.mean([found.pairs["distinct"].any() for found in trials]) <= 0.075


def test_a_difference_is_welchs_anova(rng):
    a, b = rng.normal(5, 1, 5), rng.normal(7, 3, 9)
    found, p_value = welch(a, b)
    assert p_value == pytest.approx(anova_oneway([a, b], use_var="unequal").pvalue)
    expected = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_gains_and_their_false_discovery_rate(rng):
    runs = simulated.design(rng, 6, setup=["old", "new"], site=range(40))
    better = (runs["setup"] == "new") & (runs["site"] < 10)
    runs["y"] = (1 + runs["site"]) * np.where(better, 0.8, 1) * simulated.scatter(rng, runs, 0.03)
    table = site_gains(runs, "y", "setup", "new", "old")
    assert list(table["estimate"]) == pytest.approx([-0.2] * 10 + [0] * 30, abs=0.06)
    assert list(table["p_fdr"]) == pytest.approx(stats.false_discovery_control(table["p_value"]))
    assert (table["verdict"][:10] == "lower").all()
    assert (table["verdict"][10:] != "not shown").sum() <= 2


def test_a_gains_bounds_are_the_ratios_that_a_t_test_just_rejects(rng):
    new, old = rng.normal(8, 1, 5), rng.normal(10, 2, 7)
    runs = pd.DataFrame({"y": [*new, *old], "setup": ["new"] * 5 + ["old"] * 7, "site": 1})
    (row,) = site_gains(runs, "y", "setup", "new", "old").itertuples()
    critical = stats.t.isf(0.025, stats.ttest_ind(new, old, equal_var=False).df)
    t = [stats.ttest_ind(new, (1 + gain) * old, equal_var=False)[0] for gain in (row.low, row.high)]
    assert t == pytest.approx([critical, -critical])


def test_outliers_are_those_of_a_box_plot(rng):
    runs = simulated.design(rng, 30, protocol=["h2", "h3"], network=["near", "far"])
    runs["y"] = rng.lognormal(0, 1.2, len(runs))
    cells = runs.groupby(["protocol", "network"])["y"]
    fliers = [boxplot_stats(values.to_numpy())[0]["fliers"] for _, values in cells]
    dropped = loss_parts(runs, "y")[0].query("outlier")["y"]
    assert len(dropped) and sorted(dropped) == sorted(np.concatenate(fliers))


def test_the_interval_of_an_overtaking_holds_the_truth(rng):
    held = []
    for _ in range(40):
        runs = simulated.lossy(rng).rename(columns={"loss_percent": LOSS})
        runs = runs.assign(network=runs[LOSS].astype(str), **{RTT: 20, RATE: 10})
        found = overtaking(runs, "last_byte_s")
        (row,) = found.table.itertuples()
        assert (row.verdict, found.detail["lead"].iloc[-1]) == ("crossover", "h3")
        held.append(row.low <= simulated.OVERTAKING_PERCENT <= row.high)
    assert np.mean(held) >= 0.85
    assert list(found.detail.index) == [0, 0.5, 1, 2, 5, 10]
