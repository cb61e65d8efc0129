"""What must never pass, and what must never be dropped."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from analysis import DataError, compare
from analysis.topics.sides import as_tolerance
from httpstudy.cli import main
from httpstudy.formats import Account, rendered, rendered_alone

Y, CPU, LATENCY = "requests_per_s", "cpu_s_per_request", "latency_p50_s"
both_modes = pytest.mark.parametrize("sequential", [False, True])


def side(rng, pairs=(8, 8), requests=3000, **columns):
    """A route for each of `pairs`, with that many runs and 0.5% noise."""
    runs = pd.DataFrame(
        [(f"r{at}", n + 1) for at, count in enumerate(pairs) for n in range(count)],
        columns=["route", "repetition"],
    )
    runs = runs.assign(**{y: rng.lognormal(0, 0.005, len(runs)) for y in (Y, CPU, LATENCY)})
    return runs.assign(requests_ok=requests, requests_failed=0).assign(**columns)


def one(values, y=Y):
    return pd.DataFrame({"repetition": range(1, len(values) + 1), y: values})


def crashed(runs, where):
    lost = runs.eval(where)
    values = {y: runs[y].mask(lost) for y in (Y, CPU, LATENCY)}
    return runs.assign(failure=np.where(lost, "the server exited", None), **values)


@both_modes
@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (0, 500_000, "regression"),
        (0, [1] + [0] * 15, "no regression"),
        (0, [500_000] + [0] * 15, "inconclusive"),
        (500_000, 500_100, "no regression"),
        (500_000, 0, "no regression"),
    ],
)
def test_failed_requests_are_judged_whatever_the_metric(rng, sequential, before, after, verdict):
    old, new = (side(rng, requests=10**6, requests_failed=n) for n in (before, after))
    found = compare(old, new, CPU, sequential=sequential)
    assert found.verdict == verdict
    clean = compare(*(s.assign(requests_failed=0) for s in (old, new)), CPU, sequential=sequential)
    assert found.table.query("metric == @CPU")["high"].tolist() == clean.table["high"].tolist()


def test_failures_count_without_a_total_and_when_nothing_is_served(rng):
    old, new = (side(rng, requests_failed=n).drop(columns="requests_ok") for n in (0, 40))
    assert compare(old, new, CPU).verdict == "regression"
    dead = side(rng, requests=0, requests_failed=50, **{Y: 0, CPU: np.nan})
    assert compare(side(rng), dead, CPU).verdict == "regression"
    assert {compare(dead, dead, y).verdict for y in (Y, CPU)} == {"inconclusive"}


@both_modes
@pytest.mark.parametrize(
    ("where", "verdict", "more"),
    [
        ("route == 'r1'", "regression", 0),
        ("route == 'r1' and repetition > 2", "regression", 0),
        ("route == 'r1' and repetition == 2", "inconclusive", np.nan),
        # log(2 × 4 ÷ 0.05) ÷ (4 × log(1.9)) = 1.977 times the 12 runs, so 12 more
        ("route == 'r1' and repetition < 5", "inconclusive", 12),
    ],
)
def test_a_failed_run_never_passes(rng, sequential, where, verdict, more):
    new = crashed(side(rng, (12, 12)), where)
    found = compare(side(rng, (12, 12)), new, Y, sequential=sequential)
    (row,) = found.table.query("metric == 'failed_run_share'").itertuples()
    assert (found.verdict, row.route) == (verdict, "r1")
    assert row.more == pytest.approx(more, nan_ok=True)
    assert "route r1" in found.sentence


@both_modes
def test_a_missing_cell_or_value_cannot_pass(rng, sequential):
    whole = side(rng)
    empty = whole.assign(**{Y: whole[Y].mask(whole.index == 3)})
    for old, new in ((whole, whole[:8]), (whole[:8], whole), (whole, empty)):
        found = compare(old, new, Y, sequential=sequential)
        assert (found.verdict, found.repetitions) == ("inconclusive", None)
        assert len(found.plot(Figure().subplots()).get_yticks()) == len(found.table)


def test_a_metric_that_nothing_records_cannot_pass(rng):
    runs = side(rng, requests=10**6, requests_failed=1, **{CPU: np.nan})
    with pytest.raises(DataError, match=f"no run has usable values of {CPU}"):
        compare(runs, runs, [Y, CPU])


def test_unpaired_runs_count():
    old, new = [2010, 1995, 2004, 1988, 2002], [2001, 1998, 2009, 1985, 1996, 1210, 1195, 1204]
    found = compare(one(old), one(new), Y)
    welch = stats.ttest_ind(np.log(new), np.log(old), equal_var=False).confidence_interval()
    assert found.table.loc[0, ["low", "high"]].tolist() == pytest.approx(np.exp(welch))
    assert (found.verdict, found.n_runs) == ("inconclusive", 13)
    assert "more than 33.7% is ruled out" in found.sentence


def test_a_rise_from_zero_is_a_difference():
    y = "requests_failed"
    found = compare(one([0] * 6, y), one([41, 0, 52, 44, 39, 48], y), y)
    assert found.verdict == "regression"
    assert "37.3 (95% interval 17.5 to 57.2)" in found.sentence


def test_with_a_zero_the_means_are_plain_and_the_bounds_fiellers():
    y, old = "memory_delta_kib", np.array([90, 100, 110, 95, 105, 120.0])
    new = np.array([0, 130, 150, 120, 140, 160.0])
    (row,) = compare(one(old, y), one(new, y), y).table.itertuples()
    assert (row.baseline, row.ratio) == pytest.approx((old.mean(), new.mean() / old.mean()))
    for bound in (row.low, row.high):
        assert stats.ttest_rel(new, bound * old).pvalue == pytest.approx(0.05)


def test_all_that_is_set_and_differs_is_named(rng):
    old, new = (side(rng, threads=n, server_cores=n // 2, took=rng.random(16)) for n in (4, 16))
    assert compare(old, new, Y).changed == "threads 4 to 16 and server_cores 2 to 8"


def test_only_a_time_may_double():
    assert compare(one([4, 4.1, 4], LATENCY), one([6, 6.2, 6.1], LATENCY), LATENCY, 1).verdict == (
        "no regression"
    )
    with pytest.raises(DataError, match="would pass any loss"):
        compare(one([4, 4.1]), one([6, 6.2]), Y, as_tolerance("100%"))
    with pytest.raises(DataError, match="write 5% or 500%"):
        as_tolerance("5")


def test_several_metrics_share_the_error_rate(rng):
    old, new = side(rng, [8]), side(rng, [8])
    new[LATENCY] *= 1.2
    found = compare(old, new, [Y, LATENCY, CPU])
    assert found.table["verdict"].tolist() == ["no regression", "regression", "no regression"]
    peer = stats.ttest_rel(np.log(new[Y]), np.log(old[Y])).confidence_interval(1 - 0.05 / 3)
    assert found.table.loc[0, ["low", "high"]].tolist() == pytest.approx(np.exp(peer))


@pytest.mark.parametrize("pairs", [(1, 1), (2, 1), (40, 2, 2)])
def test_a_young_sequence_is_inconclusive_and_keeps_its_cells(rng, pairs):
    old, new = (side(rng, pairs) for _ in range(2))
    old, new = (runs.assign(route=runs["route"].str[1].astype(int)) for runs in (old, new))
    for candidate in (new, crashed(new, "route > 0"), crashed(new, "route >= 0")):
        found = compare(old, candidate, Y, sequential=True)
        young = found.table.query("route > 0")
        assert (found.factors, set(young["verdict"])) == (("route",), {"inconclusive"})
        assert (young["more"] > 0).all()


def test_a_sequence_says_which_pairs_it_leaves_out(rng):
    old, new = crashed(side(rng, [12]), "repetition == 2"), side(rng, [11])
    found = compare(old, new, Y, sequential=True)
    assert (found.verdict, found.n_runs, len(found.rows[0].cell.baseline)) == (
        "no regression",
        20,
        12,
    )
    assert [text for text in found.warnings if "Left out" in text] == [
        "Baseline: Left out: 1 run that failed or could not be read (row 1).",
        "Baseline: Left out: 1 run whose pair has no other side (row 11).",
        "Candidate: Left out: 1 run whose pair has no other side (row 1).",
    ]
    assert pickle.loads(pickle.dumps(found)).warnings == found.warnings


def test_a_cell_is_judged_on_the_metrics_that_it_records(rng):
    def blanked():
        runs = side(rng)
        first = runs["route"] == "r0"
        return runs.assign(**{CPU: runs[CPU].where(first), LATENCY: runs[LATENCY].mask(first)})

    found = compare(blanked(), blanked(), [CPU, LATENCY], sequential=True)
    assert found.table[["route", "metric", "more"]].to_numpy().tolist() == [
        ["r0", CPU, 0],
        ["r1", LATENCY, 0],
    ]
    assert not [text for text in found.warnings if "Left out" in text]


def test_a_factor_may_be_called_metric(rng):
    old, new = (side(rng).rename(columns={"route": "metric"}) for _ in range(2))
    found = compare(old, new, Y)
    assert found.table[list(found.factors)].squeeze().tolist() == ["r0", "r1"]


def test_markdown_shows_the_worst_of_many_cells_and_folds_the_rest(rng):
    old, new = side(rng, [3] * 100), side(rng, [3] * 100)
    new.loc[new["route"] == "r77", Y] = 0.7 * old[Y]
    shown, rest, _ = rendered(compare(old, new, Y), "markdown").split("<details>")
    verdict, table = shown.strip().split("\n\n")
    assert verdict.startswith("**Regression:**")
    assert table.splitlines()[2].startswith("| route r77 |")
    assert "| -30.0% |" in table.splitlines()[2]
    assert (table.count("| route"), rest.count("| route")) == (15, 85)


def test_an_account_stays_text_in_markdown():
    account = Account("<b>", ["Took <1 s.\n```\n<img>"], {})
    assert rendered_alone("regression", account, "markdown").splitlines() == [
        "**Regression:** &lt;b&gt;",
        "",
        "- Took &lt;1 s.",
        "",
        "      ```",
        "      <img>",
    ]


def test_the_command_judges_every_metric_that_it_is_given(rng, tmp_path, capsys):
    paths = [str(tmp_path / name) for name in ("old.csv", "new.csv")]
    side(rng).to_csv(paths[0], index=False)
    side(rng, **{CPU: 2}).to_csv(paths[1], index=False)
    assert main(["compare", *paths, "--metric", CPU, "--metric", Y, "--format", "json"]) == 1
    assert json.loads(capsys.readouterr().out)["metrics"] == {CPU: "lower", Y: "higher"}
