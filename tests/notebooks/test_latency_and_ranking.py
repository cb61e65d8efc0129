"""The notebooks `latency` and `ranking`, on simulated studies whose answers are known."""

import re

import numpy as np
import pandas as pd
import pytest
import scipy

from analysis import DataError, load_runs
from analysis.stats.ranking import higher_means
from asking import ask, kinds, written
from httpstudy.report.catalogue import notebooks

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
ODD = "=1+1 $x$ & a_b $\\oops$ {y} [z] 東京 <script>alert(1)</script>"
PATTERN = "{build}_{repetition}.jtl"


def jmeter(folder, rng, builds=("old",), repetitions=3):
    """Logs of 20 s, whose first 2 s are slow, and in which every 50th request fails."""
    logs = []
    for build in builds:
        for repetition in range(repetitions):
            row = np.arange(2000)
            ms = rng.lognormal(3.5 + row % 2, 0.5) + 1000 * (row < 200)
            log = pd.DataFrame(
                {"timeStamp": 1_700_000_000_000 + 10 * row, "elapsed": ms.astype(int)}
            )
            log["label"] = np.where(row % 2, ODD, "/home")
            log["responseCode"], log["success"] = np.where(row % 50, 200, 500), row % 50 > 0
            log.to_csv(folder / f"{build}_{repetition}.jtl", index=False)
            logs.append(log)
    return logs


def test_latency_is_found_for_each_run_after_the_warm_up(tmp_path, rng):
    logs = [log[200:] for log in jmeter(tmp_path, rng)]
    given = {"percentile": "p95", "target_ms": "100 ms", "warmup_s": 1.995}
    asked = ask("latency", tmp_path, whole=True, pattern=PATTERN, **given)
    table = asked.table.set_index("quantity")[["estimate", "low", "high"]]
    tails = [np.quantile(g.elapsed[g.success], 0.95) for g in logs]
    shares = [100 * (g.success & (g.elapsed <= 100)).mean() for g in logs]
    for name, values in {"p95": tails, "within_target": shares}.items():
        bounds = scipy.stats.ttest_1samp(values, 0).confidence_interval()
        assert list(table.loc[name]) == pytest.approx([np.mean(values), *bounds])
    assert "closed loop" in kinds(asked)
    medians = written(asked, "latency-endpoints").query("quantity == 'p50'")
    assert sorted(medians["estimate"]) == pytest.approx(np.exp([3.5, 4.5]), rel=0.06)
    assert set(asked.course["requests/s"]) == {100}
    assert "<script>" not in asked.page
    assert notebooks()["latency"].may_answer(load_runs(tmp_path, PATTERN))


def test_one_log_has_no_interval(tmp_path, rng):
    jmeter(tmp_path, rng, repetitions=1)
    asked = ask("latency", tmp_path / "old_0.jtl", percentile=99.9)
    assert asked.table["low"].isna().all()
    assert {"no interval", "few requests"} <= set(kinds(asked))
    assert ask("latency", tmp_path / "old_0.jtl", warmup_s=60).stopped
    with pytest.raises(DataError, match="percentile"):
        ask("latency", tmp_path / "old_0.jtl", percentile=100)


def test_the_bundled_interval_logs_give_the_run_tables_tail_and_are_no_closed_loop():
    asked = ask("latency", "", select="server=nginx")
    assert list(asked.each["p99"]) == pytest.approx(list(1e3 * asked.runs["latency_p99_s"]), 0.002)
    assert "closed loop" not in kinds(asked)


def servers(rng, rates, tests=("json",), repetitions=3):
    rows = [
        (name, test, repetition, rate * 10**scale * rng.lognormal(0, 0.01))
        for repetition in range(repetitions)
        for scale, test in enumerate(tests)
        for name, rate in rates.items()
    ]
    return pd.DataFrame(rows, columns=["server", "test", "repetition", "requests_per_s"])


@pytest.mark.parametrize("name", ["latency", "ranking"])
def test_a_study_that_cannot_answer_is_told_what_it_lacks(rng, name):
    asked = ask(name, runs := servers(rng, {"a": 1}), whole=True)
    assert asked.stopped
    assert asked.answer.needs == notebooks()[name].needs
    assert not notebooks()[name].may_answer(runs)


def test_only_distinct_places_are_called_so(rng):
    runs = servers(rng, {ODD: 400, "b": 200, "c": 200, "d": 100, "e": 50}, ("json", "db"))
    asked = ask("ranking", runs.query("server != 'e' or test == 'db'"), whole=True)
    assert list(asked.overall["estimate"]) == pytest.approx([100, 50, 50, 25], rel=0.03)
    assert asked.overall[["best", "worst"]].to_numpy().tolist() == [[1, 1], [2, 3], [2, 3], [4, 4]]
    assert re.search(r"order open among (b and c|c and b) \(places 2 to 3\)\.", asked.said)
    assert "e cannot be ranked overall" in asked.said
    assert "<script>" not in asked.page
    assert notebooks()["ranking"].may_answer(runs)


def test_one_run_each_cannot_tell_and_the_least_time_is_first(rng):
    runs = servers(rng, {f"s{n}": 1.1**n for n in range(60)}, repetitions=1)
    asked = ask("ranking", runs.rename(columns={"requests_per_s": "latency_mean_s"}))
    assert "one run each cannot tell" in asked.said
    assert (asked.table["server"][0], set(asked.table["verdict"])) == ("s0", {"not tested"})


@pytest.mark.parametrize("paired", [True, False])
def test_equal_servers_are_seldom_told_apart(rng, paired):
    def told_apart():
        values = rng.lognormal(0, 0.1 * rng.lognormal(0, 0.5, (12, 1)), (12, 3))
        starts = np.zeros(12, int) if paired else 3 * np.arange(12)
        sides = {name: dict(enumerate(values[name], starts[name])) for name in range(12)}
        return bool(higher_means(sides))

    assert np.mean([told_apart() for _ in range(150)]) < 0.09
