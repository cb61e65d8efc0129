"""A candidate that is spoiled in any way never passes, and a clean, equal one still does."""

import numpy as np
import pandas as pd
import pytest

from analysis import DataError, compare, open_study
from analysis.notebook.retest import doubts_to_show
from analysis.topics import against_reference, both_sides, compare_sides, leaderboard
from analysis.topics.rivals import contenders, reference_of
from analysis.topics.sides import compare_as_asked
from httpstudy.cli import main

RATE, MEDIAN, TAIL, CPU = "requests_per_s", "latency_p50_s", "latency_p99_s", "cpu_s_per_request"


def word(rng):
    return "".join(rng.choice(list("bcdfgjklmnpqvwxz"), 7))


def clean(rng):
    """Two equal builds in turns, with 0.5% of noise, under random names and sizes."""
    factor, levels = word(rng), [word(rng) for _ in range(rng.integers(1, 4))]
    rows = [
        (build, level, repetition + 1, scale)
        for repetition in range(rng.integers(5, 9))
        for level, scale in zip(levels, (1, 3, 0.2), strict=False)
        for build in rng.permutation(["old", "new"])
    ]
    runs = pd.DataFrame(rows, columns=["build", factor, "repetition", "scale"])
    rate = 10 ** rng.uniform(2, 5) * runs.pop("scale")

    def noisy(values):
        return values * rng.lognormal(0, 0.005, len(runs))

    runs[RATE], runs[CPU] = noisy(rate), noisy(0.5 / rate)
    runs[MEDIAN], runs[TAIL] = noisy(8 / rate), noisy(30 / rate)
    return runs.assign(requests_ok=(10 * runs[RATE]).round(), requests_failed=0)


def of_new(runs, old, new):
    return np.where(runs["build"] == "new", new, old)


def slower_in(metric):
    def spoil(runs, rng):
        last_level = runs.iloc[:, 1] == runs.iloc[-1, 1]
        factor = of_new(runs, 1, np.where(last_level, rng.uniform(1.15, 3), 1))
        return runs.assign(**{metric: runs[metric] * factor ** (-1 if metric == RATE else 1)})

    return spoil


def slower_at_a_fixed_rate(runs, rng):
    runs = runs.assign(fixed_rate_per_s=1000, **{RATE: rng.normal(1000, 1, len(runs))})
    return slower_in(MEDIAN)(runs, rng)


def failing_by_count(runs, rng):
    return runs.assign(requests_failed=of_new(runs, 0, runs["requests_ok"] // 20))


def failing_by_share(runs, rng):
    shares = of_new(runs, 0, rng.uniform(5, 6, len(runs)))
    return runs.drop(columns=["requests_ok", "requests_failed"]).assign(failed_percent=shares)


def redirecting(runs, rng):
    return runs.assign(requests_redirected=of_new(runs, 0, runs["requests_ok"]))


def measured_with_another(column, old, new):
    return lambda runs, rng: runs.assign(**{column: of_new(runs, old, new)})


def later_on_a_drifting_machine(runs, rng):
    runs = runs.sort_values(["build", "repetition"], ascending=[False, True], ignore_index=True)
    times = pd.date_range("2026-01-05", periods=len(runs), freq="min").astype(str)
    drift = np.linspace(1, 1.3, len(runs)) / of_new(runs, 1, 1.15)
    return runs.assign(started_at=times, **{RATE: runs[RATE] * drift})


def incredibly_fast(runs, rng):
    return runs.assign(**{RATE: runs[RATE] * of_new(runs, 1, rng.uniform(6, 50))})


def rounded_to_whole_ms(runs, rng):
    return runs.drop(columns=[RATE, TAIL, CPU, "requests_ok"]).assign(**{MEDIAN: 0.003})


def slower_with_more_cores(runs, rng):
    faster = runs.assign(server_cores=1, **{RATE: runs[RATE] * of_new(runs, 1, 1.3)})
    slower = runs.assign(server_cores=8, **{RATE: runs[RATE] * of_new(runs, 1, 0.8)})
    return pd.concat([faster, slower], ignore_index=True)


def slower_at_a_rare_level(runs, rng):
    rare = runs[runs["repetition"] <= 2]
    rare = rare.assign(**{RATE: rare[RATE] * of_new(rare, 1, 0.8)})
    name = word(rng)
    return pd.concat([runs.assign(**{name: 1}), rare.assign(**{name: 8})], ignore_index=True)


def held_back_by_the_client_in_one_cell(runs, rng):
    return runs.assign(client_limited=runs.iloc[:, 1] == runs.iloc[-1, 1])


def falling_back(runs, rng):
    return runs.assign(protocol="h3", protocol_seen=of_new(runs, "h3", "h2"))


def one_run_in_many_rows(runs, rng):
    return runs.assign(repetition=1)


def slower_where_the_baseline_is_missing(runs, rng):
    last = runs["repetition"] == runs["repetition"].max()
    runs = runs.assign(**{RATE: runs[RATE].mask(last, 0.5 * runs[RATE])})
    return runs[~(last & (runs["build"] == "old"))]


SPOILERS = {
    **{f"slower in {metric}": slower_in(metric) for metric in (RATE, MEDIAN, TAIL, CPU)},
    "on another machine": measured_with_another("machine", "one", "two"),
    "with another tool": measured_with_another("tool", "wrk", "k6"),
    "on another URL": measured_with_another("url_seen", "/search", "/health"),
    "with other connections": measured_with_another("connections_seen", 8, 64),
    **{
        spoil.__name__: spoil
        for spoil in (
            *(slower_at_a_fixed_rate, failing_by_count, failing_by_share, redirecting),
            *(later_on_a_drifting_machine, incredibly_fast, rounded_to_whole_ms),
            *(slower_with_more_cores, slower_at_a_rare_level, one_run_in_many_rows),
            *(slower_where_the_baseline_is_missing, held_back_by_the_client_in_one_cell),
            falling_back,
        )
    },
}


def judged(runs):
    runs = open_study(runs).runs
    old, new = runs.query("build == 'old'"), runs.query("build == 'new'")
    return compare_as_asked(old, new, [], [0.05], None)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("way", SPOILERS)
def test_a_spoiled_candidate_never_passes(way, seed):
    rng = np.random.default_rng([seed, len(way)])
    assert judged(SPOILERS[way](clean(rng), rng)).verdict != "no regression"


@pytest.mark.parametrize("seed", range(8))
def test_a_clean_and_equal_candidate_passes_without_a_warning(seed):
    found = judged(clean(np.random.default_rng(seed)))
    assert (found.verdict, doubts_to_show(found)) == ("no regression", [])
    assert set(found.guards.goals) == {MEDIAN, TAIL, CPU}


def test_a_noisy_guard_does_not_hold_up_a_pass_and_what_is_not_judged_is_named(rng):
    runs = clean(rng)
    runs[TAIL] *= rng.lognormal(0, 0.5, len(runs))
    found = judged(runs.assign(heat=rng.random(len(runs)), cpu_cores=of_new(runs, 0.5, 0.9)))
    assert found.verdict == "no regression"
    assert found.guards.not_judged["heat"] == "of unknown direction"
    assert found.guards.not_judged["cpu_cores"] == "following from the rate"


def test_a_fixed_rate_is_not_what_decides(rng):
    runs = slower_at_a_fixed_rate(clean(rng), rng)
    assert judged(runs).y == contenders(runs)[2][0] == MEDIAN


def test_a_large_gain_passes_if_the_replies_are_the_same_size(rng):
    runs = incredibly_fast(clean(rng), rng)
    assert judged(runs.assign(goodput_mb_per_s=runs[RATE] / 200)).verdict == "no regression"


def test_rounding_counts_only_where_the_runs_do_not_spread_over_it():
    def verdict(ms):
        runs = pd.DataFrame({"repetition": range(len(ms)), MEDIAN: np.array(ms) / 1e3})
        return compare(runs, runs, MEDIAN).verdict

    assert verdict([3, 3, 3, 3]) == verdict([3, 4, 3, 4]) == "inconclusive"
    assert verdict([15, 16, 17, 16]) == verdict([3.01, 3.01, 3.01]) == "no regression"
    assert verdict([300, 300, 300]) == "no regression"


def test_tolerances_and_directions_pair_up_with_the_metrics(rng, tmp_path):
    runs = clean(rng).rename(columns={RATE: "ops", MEDIAN: "pause"})
    runs["pause"] *= of_new(runs, 1, 1.1)
    runs.to_csv(tmp_path / "runs.csv", index=False)

    def status(*options):
        sides = ["build=old", "build=new", "--study", str(tmp_path / "runs.csv")]
        return main(["compare", *sides, "--metric", "ops", "--metric", "pause", *options])

    both = ["--better=higher", "--better=lower"]
    assert status(*both) == status(*both, "--tolerance=20%", "--tolerance=5%") == 1
    assert status(*both, "--tolerance=5%", "--tolerance=20%") == 0
    assert status(*both, "--better=lower") == status(*both, *["--tolerance=5%"] * 3) == 2
    with pytest.raises(DataError, match="named twice"):
        compare(runs, runs, [CPU, CPU], [0.05, 0.1])


def test_a_log_is_judged_by_the_names_of_its_requests_too(rng, tmp_path):
    def verdict(checkout_ms, every=50):
        for build, port in (("old", 8001), ("new", 8002)):
            for repetition in range(4):
                row = np.arange(1000)
                rare = row % (every if build == "new" else 50) == 49
                usual_ms = np.where(rare & (build == "new"), checkout_ms, 60)
                log = pd.DataFrame({"timeStamp": 1_700_000_000_000 + 10 * row})
                log["elapsed"] = rng.normal(usual_ms, 4).astype(int)
                log["label"] = [
                    f"http://localhost:{port}/{name}" for name in np.where(rare, "pay", "")
                ]
                log = log.assign(responseCode=200, success=True)
                log.to_csv(tmp_path / f"{build}_{repetition}.jtl", index=False)
        study = open_study(tmp_path, "{build}_{repetition}.jtl")
        table = compare_sides(both_sides(study, "build=old", "build=new"), "latency_mean_s")
        return table["overall"][0], set(table["metric"])

    assert verdict(60) == ("no regression", {"latency_mean_s"})
    assert verdict(120) == ("regression", {"latency_mean_s", "latency_mean_s of /pay"})
    assert verdict(60, every=2)[0] == "inconclusive"  # the candidate is never asked to pay


def test_a_contender_that_fails_more_is_neither_better_nor_ahead(rng):
    runs = clean(rng)
    runs = runs[runs.iloc[:, 1] == runs.iloc[0, 1]].copy()
    runs[RATE] *= of_new(runs, 1, 1.3)
    for rows, expected in ((runs, ("better", 1)), (failing_by_count(runs, rng), ("not shown", 2))):
        verdict = against_reference(rows, "build", [RATE], "old").table["verdict"].item()
        assert (verdict, leaderboard(rows, "build", RATE).table["worst"][0]) == expected


@pytest.mark.parametrize(
    ("names", "earlier"),
    [(["v1.10", "v1.9"], "v1.9"), (["2.0", "2.0rc1"], "2.0rc1"), (["b", "baseline"], "baseline")],
)
def test_of_two_versions_the_earlier_is_the_reference(names, earlier):
    assert reference_of(pd.DataFrame({"build": names, "Group": "all runs"}), "build") == earlier
