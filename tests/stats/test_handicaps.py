"""Faults that bend a metric are corrected, or withhold the verdict that they may explain."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import simulated
from analysis import find_crossover, fit_saturation, fit_slope
from analysis.checks.handicaps import bound_doubts
from analysis.checks.recorded import warm_up
from analysis.checks.sides import side_doubts
from analysis.design.cells import cell_numbers
from analysis.doubts import are_unlike
from analysis.errors import DataError
from analysis.estimators.capacity import descriptors_needed, memory_needed
from analysis.estimators.slope import slope_ratio
from analysis.notebook.sentences import say
from simulated import kinds, warning

X, MEMORY, RATE, P99 = "connections", "memory_delta_kib", "requests_per_s", "latency_p99_s"


def idle(rng, counts, most=np.inf, protocol="h2"):
    """Return runs at 22 KiB a connection and 4 MiB besides, and the connections that were held."""
    runs = simulated.design(rng, 3, protocol=[protocol], connections=counts)
    held = runs[X].clip(upper=most)
    return runs.assign(**{MEMORY: 4000 + 22 * held + rng.normal(0, 20, len(runs))}), held


@pytest.mark.parametrize("counts", [[500, 1000, 1500, 2000], [200, 4000], [100, 300, 1200]])
@pytest.mark.parametrize(
    ("column", "own", "word"),
    [
        ("connections_held", 0, "client"),
        ("fds", 8, "lsof"),
        ("lsof_lines", 140, "lsof"),
    ],
)
def test_a_slope_goes_by_the_connections_that_were_held(rng, counts, column, own, word):
    runs, held = idle(rng, counts, most=1000)
    fit = fit_slope(runs.assign(**{column: own + held}), X, MEMORY)
    assert fit.estimate == pytest.approx(22, rel=0.01)
    assert word in warning(fit, "not held")


def test_a_proxy_takes_two_descriptors_for_each_connection(rng):
    runs, held = idle(rng, [100, 200, 600, 800], most=500)
    fit = fit_slope(runs.assign(fds=24 + 2 * held), X, MEMORY)
    assert fit.estimate == pytest.approx(22, rel=0.01)


@pytest.mark.parametrize("protocol", ["h3", "h2", "quic"])
def test_descriptors_that_never_saw_the_connections_change_nothing(rng, protocol):
    runs, _ = idle(rng, [500, 1000, 2000], protocol=protocol)
    fit = fit_slope(runs.assign(fds=8), X, MEMORY)
    assert (fit.estimate, kinds(fit)) == (pytest.approx(22, rel=0.01), [])


def test_a_limit_below_every_count_leaves_an_upper_bound_or_nothing(rng):
    runs, held = idle(rng, [2000, 4000], most=1000)
    fit = fit_slope(runs.assign(fds=8 + held), X, MEMORY)
    assert fit.low < 22 < fit.estimate
    runs, _ = idle(rng, [2000, 4000], most=0)
    with pytest.raises(DataError, match="lsof lists only 8 descriptors"):
        fit_slope(runs.assign(fds=8), X, MEMORY)


def test_one_count_gives_an_upper_bound(rng):
    one, other = (fit_slope(idle(rng, [100])[0], X, MEMORY) for _ in range(2))
    assert (one.low, one.estimate) == (0, pytest.approx(62, rel=0.01))
    assert "adds at most 6" in one.sentence
    assert say(pd.DataFrame([one.to_row()]), "{interval:KiB}").startswith("at most 6")
    ratio = slope_ratio(one, other)
    assert (ratio.low, ratio.high) == (None, None)


def two_sides(**columns):
    """Return three runs of each of two builds. Each column has the old one's value and the new."""
    return (
        pd.DataFrame({"build": ["old", "new"], **columns}).iloc[[0, 1] * 3].reset_index(drop=True)
    )


@pytest.mark.parametrize(
    ("y", "values", "fault", "withheld"),
    [
        (RATE, [100, 150], {"client_limited": [1, 0]}, True),
        (RATE, [100, 150], {"client_limited": [0, 1]}, False),
        (RATE, [100, 100], {"client_limited": [1, 1]}, True),
        (RATE, [101, 100], {"client_limited": [1, 0]}, True),
        ("cpu_s_per_request", [2, 1], {"client_limited": [1, 1]}, False),
        (P99, [2, 1], {"sent_share": [1, 0.6]}, True),
        (P99, [2, 1], {"sent_share": [0.6, 1]}, False),
        (MEMORY, [9000, 5000], {"memory_late_share": [0, 0.3]}, True),
        (RATE, [100, 150], {"pairing": "together"}, True),
        ("cpu_s_per_request", [2, 1], {"pairing": "together"}, False),
        (RATE, [100, 150], {"connections": [16, 64]}, True),
        (RATE, [100, 150], {"connections": 16, "compiler": ["gcc", "clang"]}, False),
        (RATE, [100, 150], {"protocol": "h3", "protocol_seen": ["h3", "h2"]}, True),
    ],
)
def test_a_fault_withholds_only_what_it_may_explain(y, values, fault, withheld):
    doubts = side_doubts(two_sides(**{y: values}, **fault), "build", [y])
    assert are_unlike(doubts, y) == withheld


def test_one_limited_cell_does_not_bind_the_others():
    cells = [two_sides(**{RATE: [9, 9]}, size=n, client_limited=n == 0) for n in range(3)]
    runs = pd.concat(cells, ignore_index=True)
    assert not bound_doubts(runs, "build", [RATE], ["size"])
    assert are_unlike(bound_doubts(cells[0], "build", [RATE]), RATE)


def test_no_crossover_rests_on_a_limited_client(rng):
    runs = simulated.sweep(rng)
    found = find_crossover(runs, "file_size_kb", RATE)
    is_beyond = runs["file_size_kb"] > found.estimate
    trailing = runs["protocol"] != found.table["lead"].iloc[-1]
    limited = find_crossover(runs.assign(client_limited=is_beyond & trailing), "file_size_kb", RATE)
    assert (found.verdict, limited.verdict) == ("crossover", "inconclusive")


def test_a_run_that_fell_back_is_left_out(rng):
    runs, _ = idle(rng, [100, 500, 900], protocol="h3")
    runs["protocol_seen"] = np.where(runs[X] == 900, "h2", "h3")
    runs.loc[runs[X] == 900, MEMORY] /= 4
    fit = fit_slope(runs, X, MEMORY)
    assert (fit.n_runs, fit.estimate) == (6, pytest.approx(22, rel=0.01))
    assert "3 runs" in warning(fit, "fell back")


def heavy_tailed_starts(rng, conditions, repetitions):
    runs = pd.DataFrame({"size": np.repeat(range(conditions), repetitions)})
    for column in ("start_rate_ratio", "start_latency_ratio"):
        runs[column] = np.exp(0.08 * rng.standard_t(3, len(runs)))
    return runs


def test_heavy_tails_are_seldom_taken_for_a_warm_up_and_a_real_one_is_found(rng):
    sizes = [(16, 5), (16, 1), (2, 3), (8, 3)]
    clean = [heavy_tailed_starts(rng, *size) for size in sizes * 40]
    assert np.mean([warm_up(runs, ["size"]).verdict == "warning" for runs in clean]) <= 0.05

    slow = [heavy_tailed_starts(rng, *size) for size in [(16, 5), (8, 3)] * 15]
    for runs in slow:
        runs.loc[runs["size"] == 0, "start_rate_ratio"] /= 2
    assert np.mean([warm_up(runs, ["size"]).verdict == "warning" for runs in slow]) >= 0.8


def test_the_wait_for_the_first_replies_is_no_warm_up():
    runs = pd.DataFrame({"start_rate_ratio": [0.68, 0.72, 0.7], "duration_s": 3})
    verdicts = [warm_up(runs.assign(latency_mean_s=mean), []).verdict for mean in (0.27, 0.001)]
    assert verdicts == ["passed", "warning"]


def test_cells_are_numbered_as_pandas_numbers_groups(rng):
    columns = {"a": ["x", "b", None], "b": [2.5, 1, np.nan], "c": ["late", "early", None]}
    runs = pd.DataFrame(
        {name: [v[i] for i in rng.integers(3, size=50)] for name, v in columns.items()}
    )
    runs["c"] = pd.Categorical(runs["c"], ["late", "unused", "early"])
    groups = runs.groupby(list(columns), dropna=False, observed=True)
    assert list(cell_numbers(runs, list(columns))) == list(groups.ngroup())


def test_a_ceiling_that_the_client_set_is_a_lower_bound():
    runs = pd.DataFrame(
        {X: [1, 4, 16, 64] * 2, RATE: [500, 1060, 1450, 1610, 490, 1040, 1460, 1600]}
    )
    assert fit_saturation(runs, X, RATE).brief.startswith("levels off")
    limited = runs.assign(client_limited=runs[X] > 4)
    assert fit_saturation(limited, X, RATE).brief.startswith("reaches at least")


def test_a_prediction_goes_by_the_connections_that_were_held(rng):
    runs, held = idle(rng, [500, 1000, 2000], most=1000)
    runs = runs.assign(fds=8 + held, fresh=False)
    traffic = SimpleNamespace(open_connections=2000, requests_per_s=0)
    assert memory_needed(runs, traffic).estimate == pytest.approx(48000 / 1024, rel=0.01)
    assert descriptors_needed(runs, traffic).estimate == pytest.approx(2008)
