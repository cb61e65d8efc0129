"""What the gate's default criteria make of simulated pairs."""

import numpy as np
import pandas as pd
import pytest

from httpstudy.gate.criteria import Criteria

USUAL = {
    "cpu_s_per_request": 1e-3,
    "requests_per_s": 1000,
    "latency_p50_s": 4e-3,
    "latency_p99_s": 1e-2,
}
STEADY = {
    "reply_mean_bytes": 400,
    "memory_growth_b_per_request": 20,
    "fds_growth_per_request": 0,
    "requests_ok": 1000,
    "requests_failed": 0,
}


def side(rng, pairs=8, **changed):
    noisy = {name: usual * rng.lognormal(0, 0.003, pairs) for name, usual in USUAL.items()}
    return pd.DataFrame({"repetition": range(1, pairs + 1), **noisy, **STEADY, **changed})


def judged(old, new, tolerance=0.05):
    return Criteria([], [tolerance], None).judge(old, new)


@pytest.mark.parametrize(
    ("changed", "verdict"),
    [
        ({}, "no regression"),
        ({"memory_growth_b_per_request": 250}, "no regression"),  # under 256 KiB more in a run
        ({"memory_growth_b_per_request": 300}, "regression"),
        ({"memory_growth_b_per_request": -900}, "no regression"),
        ({"fds_growth_per_request": 0.001}, "no regression"),
        ({"fds_growth_per_request": 0.003}, "regression"),
        ({"reply_mean_bytes": 440}, "no regression"),
        ({"reply_mean_bytes": 360}, "no regression"),
        ({"reply_mean_bytes": 460}, "regression"),
        ({"reply_mean_bytes": 200}, "regression"),
        ({"latency_p99_s": 0.02}, "regression"),
        ({"requests_failed": 1, "requests_ok": 100_000}, "regression"),  # rare, but in every run
        ({"requests_failed": [0, 1, 0, 1, 0, 0, 0, 0]}, "no regression"),
        ({"requests_failed": [1, 1, 0, 1, 1, 0, 1, 0]}, "inconclusive"),
    ],
)
def test_each_guard_has_its_limit(rng, changed, verdict):
    assert judged(side(rng), side(rng, **changed)).verdict == verdict


@pytest.mark.parametrize(
    ("requests", "growth", "verdict"),
    [(250, 16_000, "no regression"), (250, 20_000, "regression"), (2000, 4000, "no regression")],
)
def test_memory_must_grow_more_both_in_a_run_and_for_a_request(rng, requests, growth, verdict):
    old = side(rng, memory_growth_b_per_request=4000)
    new = side(rng, memory_growth_b_per_request=growth, requests_ok=requests)
    assert judged(old, new).verdict == verdict


def test_a_guard_that_looks_lost_holds_up_a_pass_and_a_noisy_one_does_not(rng):
    noise = np.exp([0.6, -0.6] * 4)
    assert judged(side(rng), side(rng, latency_p99_s=0.01 * noise)).verdict == "no regression"
    found = judged(side(rng), side(rng, latency_p99_s=0.02 * noise))
    assert (found.verdict, found.worst_first()[0].metric) == ("inconclusive", "latency_p99_s")


def test_without_cpu_the_rest_decides_unless_the_client_was_the_limit(rng):
    old, new = (side(rng, client_limited=True) for _ in range(2))
    assert judged(old, new).verdict == "no regression"
    old, new = (runs.drop(columns="cpu_s_per_request") for runs in (old, new))
    assert judged(old, new).verdict == "inconclusive"
    assert (
        judged(*(runs.assign(client_limited=False) for runs in (old, new))).verdict
        == "no regression"
    )


def test_a_tolerance_of_100_percent_leaves_out_the_rate(rng):
    found = judged(side(rng), side(rng), tolerance=1)
    assert list(found.goals) == ["cpu_s_per_request", "latency_p50_s"]


def test_the_bounds_say_what_the_verdicts_do(rng):
    verdicts = set()
    for loss in np.linspace(0.03, 0.07, 15):
        slower = side(rng, latency_p50_s=4e-3 * (1 + loss) * rng.lognormal(0, 0.003, 8))
        row = judged(side(rng), slower).table.set_index("metric").loc["latency_p50_s"]
        assert (row["verdict"] == "no regression") == (row["high"] <= 1.05)
        assert (row["verdict"] == "regression") == (row["low"] > 1.05)
        verdicts.add(row["verdict"])
    assert len(verdicts) == 3
