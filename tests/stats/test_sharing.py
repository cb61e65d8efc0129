"""A busy machine, a load that fell short and builds loaded together, in simulated studies."""

import re
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.formula.api as smf

import simulated
from analysis import difference
from analysis.checks.sharing import sharing_checks
from analysis.notebook.retest import doubts_to_show
from analysis.topics.health import check_runs
from simulated import kinds

Y, CELL = "requests_per_s", ["protocol", "file_size_kb"]


def row(runs, check):
    return check_runs(runs).set_index("check").loc[check]


def one_size(rng):
    runs = simulated.sweep(rng, 10, noise=0.01)
    return runs[runs["file_size_kb"] == runs["file_size_kb"].min()].reset_index(drop=True)


def answer(runs, y=Y):
    def without(dropped):
        return difference(runs.drop(dropped).rename(columns={Y: y}), y, "protocol", ("h2", "h3"))

    return replace(without([]), refit=without)


def test_a_busy_machine_is_named_with_the_slope_that_least_squares_gives(rng):
    runs = simulated.sweep(rng)
    runs["other_cpu_cores"] = rng.uniform(0, 0.8, len(runs))
    runs.loc[7, "other_cpu_cores"], runs.loc[8, "other_cpu_cores"] = 1.25, np.nan
    runs[Y] *= np.exp(-0.4 * runs["other_cpu_cores"].fillna(0))
    found = row(runs, "busy machine")
    assert found["verdict"] == "warning"
    assert set(found["flagged"]) == set(runs.query("other_cpu_cores > 0.25").index)
    assert "up to 1.25 cores" in found["observed"] and ": row 7, " in found["observed"]
    fit = smf.ols(f"np.log({Y}) ~ other_cpu_cores + protocol * C(file_size_kb)", runs).fit()
    said = float(re.search(r"follows it, by (\S+)%", found["observed"])[1])
    assert said == pytest.approx(100 * np.expm1(fit.params["other_cpu_cores"] / 10), abs=0.05)


def test_a_metric_is_seldom_said_to_follow_what_only_differs_between_conditions(rng):
    said = []
    for _ in range(20):
        runs = simulated.sweep(rng)
        runs["other_cpu_cores"] = rng.uniform(0, 0.5, len(runs)) + 1 / runs["file_size_kb"]
        said.append("is not shown to follow" in sharing_checks(runs, CELL, Y)[0].observed)
    assert sum(said) >= 18


def test_nothing_is_said_of_following_a_steady_neighbour(rng):
    found = row(simulated.sweep(rng).assign(other_cpu_cores=1.0), "busy machine")
    assert found["verdict"] == "warning" and "follow" not in found["observed"]


@pytest.mark.parametrize(
    ("check", "column", "fine", "bad"),
    [("busy machine", "other_cpu_cores", 0.1, 0.9), ("load fell short", "sent_share", 0.99, 0.97)],
)
def test_an_answer_warns_of_a_fault_only_where_it_matters(rng, check, column, fine, bad):
    runs = one_size(rng)
    assert check not in set(check_runs(runs)["check"])
    runs[column] = fine
    assert row(runs, check)["verdict"] == "passed"
    runs.loc[3, column] = bad
    assert row(runs, check)["flagged"] == (3,)
    assert check in kinds(answer(runs))
    assert check not in [text.kind for text in doubts_to_show(answer(runs))]
    runs.loc[runs["protocol"] == "h3", column] = bad
    assert check in [text.kind for text in doubts_to_show(answer(runs))]


@pytest.mark.parametrize(
    ("y", "pairing", "warns"),
    [
        (Y, "together", True),
        ("latency_p99_s", "together", True),
        ("cpu_cores", "together", True),
        ("cpu_s_per_request", "together", False),
        ("memory_delta_kib", "together", False),
        (Y, "turns", False),
    ],
)
def test_builds_loaded_together_spoil_only_some_metrics(rng, y, pairing, warns):
    shown = doubts_to_show(answer(one_size(rng).assign(pairing=pairing), y))
    assert ("loaded together" in [text.kind for text in shown]) == warns
