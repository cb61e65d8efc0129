"""The one contrast: its rule for pairing, its bounds, and that all its callers agree."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.oneway import anova_oneway

from analysis import compare, difference, find_crossover
from analysis.design.pairs import side_of
from analysis.estimators.contrasts import site_gains
from analysis.stats.contrast import contrast
from analysis.stats.multiplicity import false_discovery, holm
from analysis.topics import against_reference, leaderboard, pairwise_ratios

Y, LATENCY = "requests_per_s", "latency_p50_s"
# A drifting machine, and a loss of 15%. The last run of the new build has no partner.
OLD = [1013.0, 1313.8, 777.4, 1164.3, 836.3]
NEW = [858.6, 1125.9, 659.2, 989.7, 688.2, 1147.9]


def side(values, first=0):
    return dict(enumerate(map(float, values), first))


def table(old, new, y=Y, **columns):
    sides = {"old": old, "new": new}
    rows = [(build, n, value) for build in sides for n, value in enumerate(sides[build])]
    return pd.DataFrame(rows, columns=["build", "repetition", y]).assign(**columns)


def sides(runs):
    return runs.query("build == 'old'"), runs.query("build == 'new'")


def ratios_of_all_callers(runs):
    found = difference(runs, Y, "build", ("old", "new"))
    in_order = runs.astype({"build": pd.CategoricalDtype(["old", "new"])})
    gains = site_gains(runs.assign(site="a"), Y, "build", "new", "old")
    versus = against_reference(runs, "build", [Y], "old").table
    bounded = ["ratio", "low", "high"]
    return {
        "difference": [found.ratio, found.ratio_low, found.ratio_high],
        "compare": compare(*sides(runs), Y).table.loc[0, bounded].tolist(),
        "versus": versus.loc[0, ["estimate", "low", "high"]].tolist(),
        "pairwise": pairwise_ratios(in_order, Y, "build", []).loc[0, bounded].tolist(),
        "gain": (1 + gains.loc[0, ["estimate", "low", "high"]]).tolist(),
    }


def test_a_missing_run_costs_its_pair_and_not_the_pairing():
    runs = table(OLD, NEW)
    logs = np.log(NEW[:5]), np.log(OLD)
    want = np.exp([np.subtract(*logs).mean(), *stats.ttest_rel(*logs).confidence_interval()])
    for caller, got in ratios_of_all_callers(runs).items():
        assert got == pytest.approx(want), caller
    found = compare(*sides(runs), Y)
    assert (found.verdict, found.n_runs) == ("regression", 10)
    assert "left out" in [doubt.kind for doubt in found.warnings]
    assert leaderboard(runs, "build", Y).table["verdict"].tolist() == ["distinct"] * 2


@pytest.mark.parametrize("seed", range(12))
def test_the_same_runs_never_get_two_answers(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(3, 9)
    runs = table(*rng.lognormal(5, 0.1, (2, n)) * rng.lognormal(0, 0.2, n))
    runs = runs.drop(index=rng.choice(runs.index, rng.integers(0, 3), replace=False))
    if seed % 3 == 0:
        runs = runs.drop(columns="repetition")
    found = ratios_of_all_callers(runs.sample(frac=1, random_state=seed))
    for caller, got in found.items():
        assert got == pytest.approx(found["difference"]), caller


def test_a_crossover_takes_its_ratios_from_the_contrast():
    runs = pd.concat([table(OLD, NEW, size=size) for size in (1, 2)], ignore_index=True)
    found = find_crossover(runs, "size", Y, ("old", "new"), "build")
    want = contrast(side(OLD), side(NEW)).ratio().estimate
    assert found.table["ratio"].tolist() == pytest.approx([want, want])


@pytest.mark.parametrize("lone", [[1210], [1210, 1195, 1204], [3000]])
def test_runs_without_a_partner_count_if_they_stand_out(lone):
    old, new = [2010, 1995, 2004, 1988, 2002], [2001, 1998, 2009, 1985, 1996, *lone]
    found = contrast(side(old), side(new))
    welch = stats.ttest_ind(new, old, equal_var=False)
    assert (found.paired, found.lone) == (False, 0)
    assert found.difference()[1:] == pytest.approx(welch.confidence_interval())


def test_the_interval_holds_with_a_run_missing(rng):
    held = []
    for _ in range(2000):
        old, new = rng.lognormal(0, 0.05, (2, 5)) * rng.lognormal(0, 0.2, 5)
        _, low, high = contrast(side(old[:4]), side(new)).ratio()
        held.append(low <= 1 <= high)
    assert np.mean(held) > 0.935


def test_sides_with_few_repetitions_in_common_are_welchs(rng):
    old, new = rng.normal(5, 1, 5), rng.normal(7, 3, 9)
    found = contrast(side(old), side(new, first=3))
    assert found.gap.p_value == pytest.approx(anova_oneway([old, new], use_var="unequal").pvalue)


def test_with_a_zero_the_ratios_bounds_are_those_that_a_t_test_just_rejects():
    old, new = np.array([90, 100, 110, 95.0]), np.array([0, 130, 150, 120.0])
    estimate, _, high = contrast(side(old), side(new)).ratio()
    assert estimate == pytest.approx(new.mean() / old.mean())
    assert stats.ttest_rel(new, high * old).pvalue == pytest.approx(0.05)


def test_rows_of_one_repetition_are_one_run():
    rows = pd.DataFrame({"repetition": [1, 1, 2, 2, None, None], Y: [1, 3, 4, np.nan, 7, 9]})
    assert list(side_of(rows, Y).values()) == [2, 4, 7, 9]


def test_corrections_for_many_tests_are_those_of_statsmodels(rng):
    p = pd.Series(rng.uniform(0, 0.2, 15))
    assert holm(p).tolist() == pytest.approx(multipletests(p, method="holm")[1])
    assert false_discovery(p).tolist() == pytest.approx(multipletests(p, method="fdr_bh")[1])


@pytest.mark.parametrize("column", ["machine", "tool"])
def test_unlike_sides_are_never_better_or_free_of_regression(column):
    def verdicts(factor, alike):
        runs = table(OLD, factor * np.array(OLD) + [1, 0, -1, 0, 1])
        runs[column] = "one" if alike else runs["build"]
        return (
            compare(*sides(runs), Y).verdict,
            against_reference(runs, "build", [Y], "old").table["verdict"].item(),
            leaderboard(runs, "build", Y).table["verdict"][0],
        )

    assert verdicts(1.2, alike=True) == ("no regression", "better", "distinct")
    assert verdicts(1.2, alike=False) == ("inconclusive", "not shown", "not distinct")
    assert verdicts(0.8, alike=False)[:2] == ("regression", "worse")


def test_rounding_widens_the_interval_to_hold_the_true_values():
    runs = table([0.003] * 4, [0.003] * 4, LATENCY)
    found = compare(*sides(runs), LATENCY)
    assert found.verdict == "inconclusive"
    assert found.table["low"].item() <= 2.5 / 3.5 and found.table["high"].item() >= 3.5 / 2.5
    rates = runs.rename(columns={LATENCY: Y})
    assert compare(*sides(rates), Y).verdict == "no regression"
