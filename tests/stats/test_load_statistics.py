"""Medians, places, gains and overtaking, against independent answers and known truths."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.cbook import boxplot_stats
from scipy import stats

import simulated
from analysis.design.columns import LOSS, RATE, RTT
from analysis.estimators.contrasts import site_gains
from analysis.stats.intervals import median_interval
from analysis.stats.ranking import rank_medians
from analysis.topics import loss_parts, overtaking
from calibrated import assert_covers


@pytest.mark.parametrize(("n", "low", "high"), [(6, 1, 6), (10, 2, 9), (20, 6, 15)])
def test_a_medians_bounds_are_the_tabled_order_statistics(n, low, high):
    assert median_interval(range(n, 0, -1)) == ((n + 1) / 2, low, high)


def test_five_values_give_no_bounds():
    assert median_interval([1, 2, 3, 4, 5]) == (3, None, None)


def test_places_are_shared_where_the_loads_overlap():
    loads = np.arange(8.0)
    found = rank_medians(
        {"slow": loads + 100, "b": loads + 20.5, "a": loads + 20, "fast": loads + 1}
    )
    assert found.places[["best", "worst"]].to_dict("split")["data"] == [
        [1, 1],
        [2, 3],
        [2, 3],
        [4, 4],
    ]
    assert list(found.places.index) == ["fast", "a", "b", "slow"]
    assert found.pairs["p_value"].min() == pytest.approx(2 / 12870)  # 16 choose 8
    assert (
        rank_medians({"a": loads + 1, "b": loads + 20}, lower_is_better=False).places.index[0]
        == "b"
    )


def test_three_loads_each_can_never_be_told_apart():
    found = rank_medians({"a": [1, 2, 3], "b": [100, 200, 300]})
    assert not found.can_tell and not found.pairs["distinct"].any()


def test_equal_servers_are_seldom_ranked(rng):
    trials = [rank_medians({name: rng.lognormal(size=8) for name in "abc"}) for _ in range(120)]
    assert np.mean([found.pairs["distinct"].any() for found in trials]) <= 0.075


def test_gains_and_their_false_discovery_rate(rng):
    runs = simulated.design(rng, 6, setup=["old", "new"], site=range(40))
    better = (runs["setup"] == "new") & (runs["site"] < 10)
    runs["y"] = (1 + runs["site"]) * np.where(better, 0.8, 1) * simulated.scatter(rng, runs, 0.03)
    table = site_gains(runs, "y", "setup", "new", "old")
    assert list(table["estimate"]) == pytest.approx([-0.2] * 10 + [0] * 30, abs=0.06)
    assert list(table["p_fdr"]) == pytest.approx(stats.false_discovery_control(table["p_value"]))
    assert (table["verdict"][:10] == "lower").all()
    assert (table["verdict"][10:] != "not shown").sum() <= 2


def test_a_gain_is_the_ratio_of_geometric_means_with_welchs_bounds(rng):
    new, old = rng.normal(8, 1, 5), rng.normal(10, 2, 7)
    runs = pd.DataFrame({"y": [*new, *old], "setup": ["new"] * 5 + ["old"] * 7, "site": 1})
    (row,) = site_gains(runs, "y", "setup", "new", "old").itertuples()
    peer = stats.ttest_ind(np.log(new), np.log(old), equal_var=False)
    assert row.estimate == pytest.approx(stats.gmean(new) / stats.gmean(old) - 1)
    assert [row.low, row.high] == pytest.approx(np.expm1(peer.confidence_interval()))


def test_outliers_are_those_of_a_box_plot(rng):
    runs = simulated.design(rng, 30, protocol=["h2", "h3"], network=["near", "far"])
    runs["y"] = rng.lognormal(0, 1.2, len(runs))
    cells = runs.groupby(["protocol", "network"])["y"]
    fliers = [boxplot_stats(values.to_numpy())[0]["fliers"] for _, values in cells]
    dropped = loss_parts(runs, "y")[0].query("outlier")["y"]
    assert len(dropped) and sorted(dropped) == sorted(np.concatenate(fliers))


@pytest.mark.acceptance
def test_the_interval_of_an_overtaking_holds_the_truth(rng):
    def trial():
        runs = simulated.lossy(rng).rename(columns={"loss_percent": LOSS})
        runs = runs.assign(network=runs[LOSS].astype(str), **{RTT: 20, RATE: 10})
        found = overtaking(runs, "last_byte_s")
        (row,) = found.table.itertuples()
        assert (row.verdict, found.detail["lead"].iloc[-1]) == ("crossover", "h3")
        assert list(found.detail.index) == [0, 0.5, 1, 2, 5, 10]
        return row.low <= simulated.OVERTAKING_PERCENT <= row.high

    assert_covers(trial)
