"""Healthy simulated studies draw few warnings, and each planted fault is found."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import simulated
from analysis import anova, find_crossover, load_runs
from analysis.checks.flags import flags
from analysis.checks.noise import noise_checks
from analysis.checks.recorded import warm_up
from analysis.topics import check_runs, retest_answers
from simulated import kinds, warning

Y, CELL = "requests_per_s", ["protocol", "file_size_kb"]
TRIALS = 100


def warned(runs):
    return set(check_runs(runs).query("verdict == 'warning'")["check"])


def warned_of_noise(runs, cell=CELL, y=Y):
    """Of the checks that `warned` makes, the only ones that differ between simulated studies."""
    return {check.name for check in noise_checks(runs, cell, y) if check.verdict == "warning"}


def uneven(rng):
    runs = simulated.sweep(rng, noise=0.025)
    h3 = runs["protocol"] == "h3"
    runs.loc[h3, Y] *= rng.lognormal(0, 0.07, h3.sum())
    return runs


def additive(rng):
    runs = simulated.idle(rng, noise=0)
    return runs.assign(memory_delta_kib=runs["memory_delta_kib"] + rng.normal(0, 200, len(runs)))


HEALTHY = {
    "even noise": simulated.sweep,
    "three repetitions": lambda rng: simulated.sweep(rng, 3),
    "one protocol noisier": uneven,
    "noise that does not grow with memory": additive,
}


@pytest.mark.parametrize("kind", HEALTHY)
def test_healthy_studies_rarely_get_a_warning(rng, kind):
    studies = [HEALTHY[kind](rng) for _ in range(TRIALS)]
    cell, y = (CELL, Y) if Y in studies[0] else (["protocol", "connections"], "memory_delta_kib")
    warnings = [warned_of_noise(runs, cell, y) for runs in studies]
    assert np.mean([bool(found) for found in warnings]) <= 0.1
    assert warned(studies[0]) == warnings[0]


def outlier(rng, runs):
    return np.where(runs.index == rng.integers(len(runs)), 0.6, 1)


PLANTED = {
    "drift": lambda rng, runs: np.linspace(1, 0.88, len(runs)),
    "dependence": lambda rng, runs: np.exp(signal.lfilter([0.07], [1, -0.8], rng.normal(size=80))),
    "outlying runs": outlier,
}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_in_the_noise_is_found(rng, fault):
    found = []
    for _ in range(TRIALS // 2):
        runs = simulated.sweep(rng)
        runs[Y] *= PLANTED[fault](rng, runs)
        found.append(fault in warned_of_noise(runs))
    assert np.mean(found) >= 0.9
    assert warned(runs) == warned_of_noise(runs)


def test_drift_goes_by_the_clock_when_the_table_is_sorted_otherwise(rng):
    runs = simulated.sweep(rng, noise=0.01).drop(columns="repetition")
    runs[Y] *= np.linspace(1, 0.9, len(runs))
    runs["started_at"] = pd.date_range("2026-01-01", periods=len(runs), freq="min").astype(str)
    found = find_crossover(runs.sample(frac=1, random_state=0), "file_size_kb", Y)
    drift = re.search(r"(\S+)%", warning(found, "drift"))
    assert float(drift[1]) == pytest.approx(100 * np.log(0.9), abs=1.5)


@pytest.mark.parametrize(
    ("check", "change", "observed"),
    [
        (
            "missing cells",
            lambda r: r.query("protocol == 'h2' or file_size_kb > 16"),
            "HTTP/3, 16 kB",
        ),
        ("missing cells", lambda r: r[1:], "1 cell with fewer runs"),
        ("mixed machines or versions", lambda r: r.assign(machine=list("ab") * 40), "a and b"),
        (
            "mixed machines or versions",
            lambda r: r.assign(server_version=["1", "2"] * 40),
            "1 and 2",
        ),
        ("warm-up", lambda r: r.assign(start_rate_ratio=[0.85, 0.95] * 40), "11% worse"),
    ],
)
def test_a_fault_on_record_reaches_the_notebook_and_every_result(rng, check, change, observed):
    runs = change(simulated.sweep(rng))
    row = check_runs(runs).set_index("check").loc[check]
    assert (row["verdict"], observed in row["observed"]) == ("warning", True)
    assert (
        f"{row['observed']} {row['next_step']}" in find_crossover(runs, "file_size_kb", Y).warnings
    )


def test_a_fallback_reaches_the_notebook(rng):
    row = check_runs(simulated.sweep(rng).assign(protocol_seen="h2")).set_index("check")
    assert "40 of 80 runs" in row.loc["fallback protocol", "observed"]


def test_what_users_do_by_design_is_not_blamed_on_the_machine(rng):
    runs = simulated.sweep(rng).assign(start_rate_ratio=0.5)
    runs[Y] *= 1.2 ** runs["repetition"]
    runs = runs.sort_values("repetition", kind="stable", ignore_index=True)
    assert {"warm-up", "drift"} <= warned(runs)

    users = runs.assign(pages_ok=100)
    table = check_runs(users)
    verdicts = table.loc[table["check"].isin(["warm-up", "drift", "dependence"]), "verdict"]
    assert set(verdicts) == {"not checked"}
    some = runs.assign(pages_ok=np.where(runs["protocol"] == "h3", 100, np.nan))
    assert {"warm-up", "drift"} <= warned(some)


def test_drift_is_harmless_only_where_the_repetitions_took_turns(rng):
    def drifting(runs):
        times = pd.date_range("2026-01-01", periods=len(runs), freq="min").astype(str)
        runs = runs.assign(started_at=times, **{Y: runs[Y] * np.linspace(1, 0.7, len(runs))})
        return kinds(anova(runs, Y, ["protocol", "file_size_kb"], log=True))

    runs = simulated.sweep(rng, noise=0.01)
    assert {"drift", "blocked"} & set(drifting(runs)) == {"blocked"}
    assert "drift" in drifting(runs.sort_values(["protocol", "repetition"]))
    assert "drift" in drifting(runs.assign(repetition=runs.index))


def test_a_drift_to_zero_has_a_direction_but_no_per_cent(rng):
    runs = simulated.sweep(rng, noise=0.01)
    runs[Y] *= np.linspace(1, 0, len(runs))
    said = [
        text for text in anova(runs, Y, ["protocol", "file_size_kb"]).warnings if "drifts" in text
    ]
    assert len(said) == 1 and "drifts downwards" in said[0]


def starts(rng, repetitions, noise):
    runs = simulated.sweep(rng, repetitions)
    lag = rng.lognormal(0, noise, len(runs))
    return runs.assign(start_rate_ratio=1 / lag, start_latency_ratio=lag)


@pytest.mark.parametrize(("repetitions", "noise"), [(1, 0.13), (3, 0.25), (5, 0.2)])
def test_noisy_starts_are_seldom_taken_for_a_warm_up(rng, repetitions, noise):
    checks = [warm_up(starts(rng, repetitions, noise), CELL) for _ in range(60)]
    assert np.mean([check.verdict == "warning" for check in checks]) <= 0.07


@pytest.mark.parametrize(
    ("slow", "ratio"), [("index == 7", 0.25), ("protocol == 'h3' and file_size_kb == 16", 0.5)]
)
def test_a_slow_start_is_found_among_noisy_ones(rng, slow, ratio):
    runs = starts(rng, 5, 0.13)
    planted = runs.query(slow).index
    runs.loc[planted, "start_rate_ratio"] *= ratio
    assert warm_up(runs, CELL).flagged == tuple(planted)


BOTH = ["datagrams dropped", "requests failed"]


@pytest.mark.parametrize(
    ("setup", "faults"),
    [
        ({"udp_buffer_kib": [208, 512]}, [[], BOTH]),
        ({"udp_buffer_kib": [208], "scenario": ["small"]}, [[]]),
        ({"udp_buffer_kib": [4096], "scenario": ["ample"]}, [BOTH]),
        ({"udp_buffer_kib": [208]}, [BOTH]),
        ({"address_change": ["on", "off"]}, [["datagrams dropped"], BOTH]),
    ],
)
def test_what_a_plan_provokes_is_no_fault(setup, faults):
    raised = flags(pd.DataFrame(setup).assign(udp_drops=9, requests_failed=1))
    assert [list(raised.columns[row]) for row in raised.to_numpy()] == faults


def test_a_doubt_about_rates_is_not_raised_against_a_page_load(rng):
    runs = simulated.sweep(rng).assign(page_load_s=1, warnings="a\nb", warning_kinds="rates\nfile")
    said = [warning(anova(runs, y, CELL), "raw files") for y in (Y, "page_load_s")]
    assert [(": a." in text, ": b." in text) for text in said] == [(True, True), (False, True)]


def test_servers_may_have_versions_of_their_own(rng):
    runs = simulated.sweep(rng, server=["a", "b"])
    assert "mixed machines or versions" not in warned(runs.assign(server_version=runs["server"]))


def raw_study(folder, rng, slow_start=False, leak=False):
    """Three runs of Poisson traffic. Returns their table."""
    for run in "abc":
        (folder / run).mkdir(parents=True)
        ends = np.sort(rng.uniform(0, 8, 800))
        ends = ends[(ends > 2) | (rng.random(800) < 0.3)] if slow_start else ends
        rows = (f"0,{e - rng.lognormal(-5, 0.5)},,,{e},200,10,h2,\n" for e in ends)
        header = "connection,start_s,connected_s,first_byte_s,end_s,status,bytes,protocol,error\n"
        (folder / run / "client.csv").write_text(header + "".join(rows))
        rss = [5000, *(20000 + 3000 * leak * np.arange(8) + rng.integers(0, 300, 8))]
        (folder / run / "pmap.txt").write_text("".join(f"total kB 90000 {n} 100\n" for n in rss))
    (folder / "runs.csv").write_text("run,protocol,duration_s\na,h2,8\nb,h2,8\nc,h2,8\n")
    return load_runs(folder, cache=False)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [({}, set()), ({"slow_start": True}, {"warm-up"}), ({"leak": True}, {"memory growth"})],
)
@pytest.mark.acceptance
def test_faults_inside_a_run_are_found_from_its_raw_files(rng, tmp_path, fault, expected):
    studies = (raw_study(tmp_path / str(trial), rng, **fault) for trial in range(20))
    assert np.mean([warned(runs) == expected for runs in studies]) >= 0.9


def test_the_start_ratios_by_hand(tmp_path):
    # 20 requests of 4 ms in the first second, then 40 of 2 ms in each of three more.
    header = "interval_start_s,interval_end_s,latency_s,requests,status\n"
    rows = "0,1,0.004,20,200\n1,2,0.002,40,200\n2,3,0.002,40,200\n3,4,0.002,40,200\n"
    (tmp_path / "client.csv").write_text(header + rows)
    run = load_runs(tmp_path / "client.csv").iloc[0]
    assert (run["start_rate_ratio"], run["start_latency_ratio"]) == pytest.approx((0.5, 2))


def test_a_conclusion_that_rests_on_flagged_runs_does_not_survive(rng):
    runs = simulated.sweep(rng)

    def outcomes(**flagged):
        return set(retest_answers(runs.assign(**flagged)).query("notebook == 'crossover'").outcome)

    assert outcomes(udp_drops=runs.index == 0) == {"holds"}
    assert outcomes(client_limited=runs["file_size_kb"] < 500) == {"changes its verdict"}
