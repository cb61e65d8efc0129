"""Simulated users whose costs are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.topics import client_ratios, timeout_costs, user_groups
from asking import ask, kinds
from simulated import design, scatter

# Handshakes per page by timeout. With the memory below, the product is least at 4 s.
HANDSHAKES = {2: 0.6, 4: 0.3, 8: 0.28, 15: 0.27}
OPEN_SHARE = {2: 0.4, 4: 0.55, 8: 0.8, 15: 0.95}


def browsing(rng, repetitions=4, noise=0.01):
    def part(scenario, protocol, policy, **factors):
        factors = {"users": [40, 280, 520], "keep_alive_s": [15]} | factors
        runs = design(rng, repetitions, **factors)
        return runs.assign(scenario=scenario, protocol=protocol, policy=policy)

    runs = pd.concat(
        [
            part("load", "h1.0", "per_file"),
            part("load", "h1.1", "pipelined"),
            part("timeout", "h1.1", "pipelined", users=[280], keep_alive_s=[2, 4, 8]),
            part("disk", "h1.0", "per_file", users=[520], memory_limit_mib=[64]),
            part("disk", "h1.1", "pipelined", users=[520], memory_limit_mib=[64]),
        ],
        ignore_index=True,
    )
    kept, limited = runs["protocol"] == "h1.1", runs["memory_limit_mib"].notna()
    held = runs["users"] * np.where(kept, runs["keep_alive_s"].map(OPEN_SHARE), 0.05)
    rate = runs["users"] * np.where(kept & limited, 0.5, 1) * scatter(rng, runs, noise)
    pss = (1000 + held * np.where(kept, 81, 378)) * scatter(rng, runs, noise)
    handshakes = np.where(kept, runs["keep_alive_s"].map(HANDSHAKES), 3.3)
    return runs.assign(
        server="apache",
        duration_s=10,
        requests_per_s=rate,
        requests_ok=10 * rate,
        pages_ok=3 * rate,
        page_mean_s=0.01 * np.where(kept & limited, 20, 1),
        connections_open=held,
        connections_opened=3 * rate * handshakes,
        memory_pss_kib=pss,
        memory_rss_kib=10 * pss,
        pipelined_share=np.where(kept, 0.6, 0),
        packets_data=100 * rate,
        packets_syn=np.where(kept, 0, 20) * rate,
    )


def found(notebook, quantity, **labels):
    table = notebook.table
    rows = table[table["quantity"].str.startswith(quantity)]
    for column, level in labels.items():
        rows = rows[rows[column].isna() if level is None else rows[column] == level]
    return rows


pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")


@pytest.fixture(scope="module")
def runs():
    return browsing(np.random.default_rng(1998))


@pytest.fixture(scope="module")
def notebook(runs):
    return ask("persistence", runs, whole=True)


def test_memory_per_connection_is_recovered_both_ways(notebook):
    for metric, times in (("memory_pss_kib", 1), ("memory_rss_kib", 10)):
        slopes = found(notebook, metric).set_index("client")["estimate"] / times
        assert slopes.to_dict() == pytest.approx({"h1.0": 378, "HTTP/1.1 pipelined": 81}, rel=0.05)
    published = notebook.paper.set_index("published")["estimate"]
    assert list(published.loc[[378, 81]]) == pytest.approx([378, 81], rel=0.05)


def test_a_ratio_is_the_paired_t_interval_and_keeps_timeouts_and_limits_apart(runs, notebook):
    sides = runs.query("scenario == 'load' and users == 280").pivot(
        index="repetition", columns="protocol", values="requests_per_s"
    )
    expected = stats.ttest_rel(np.log(sides["h1.1"]), np.log(sides["h1.0"])).confidence_interval()
    row = found(notebook, "ratio of requests_per_s", users=280).squeeze()
    assert (row["low"], row["high"]) == pytest.approx(np.exp(expected))
    free = {"users": 520, "memory_limit_mib": None}
    assert found(notebook, "ratio of connection-s", **free)["estimate"].item() == pytest.approx(19)
    assert found(notebook, "ratio of packets", **free)["estimate"].item() == pytest.approx(10 / 12)


def test_a_limit_is_compared_with_its_absence(notebook):
    rows = found(notebook, "ratio of page", against="itself without the limit")
    slowed = rows.set_index("client")["estimate"].to_dict()
    assert slowed == pytest.approx({"h1.0": 1, "HTTP/1.1 pipelined": 20})


def test_the_best_timeout_has_the_least_product(runs, notebook):
    verdicts = found(notebook, "PSS").set_index("keep_alive_s")["verdict"].to_dict()
    assert verdicts == {2: "worse", 4: "best", 8: "worse", 15: "worse"}
    assert "4 s trades" in repr(notebook.answer)
    assert "not tried" not in repr(notebook.answer)
    short = user_groups(runs.query("keep_alive_s <= 4"))
    assert "a longer one was not tried" in timeout_costs(short).sentence


def test_pipelining_that_never_happened_is_a_warning(runs, notebook):
    assert "design" not in kinds(notebook)
    never = user_groups(runs.query("scenario == 'load'").assign(pipelined_share=0.0))
    assert "design" in [warning.kind for warning in client_ratios(never, never).warnings]


def test_the_least_that_it_needs_is_enough(rng):
    columns = ["protocol", "users", "requests_per_s", "connections_open"]
    runs = browsing(rng, repetitions=1).query("scenario == 'load'")[columns]
    ratios = found(ask("persistence", runs, whole=True), "ratio of requests_per_s")
    assert list(ratios["estimate"]) == pytest.approx([1] * 3, rel=0.05)
    assert ratios["low"].isna().all()


def test_the_scorecard_fits_memory_across_loads_and_no_thesis_claim_takes_users(runs):
    table = ask("claims", runs.assign(connections_per_s=runs["connections_opened"] / 10)).table
    tested = table.query("runs > 0").set_index("id")
    assert set(tested["paper"]) == {"barford-crovella-1998"}
    assert set(tested.loc[["memory-h1.0", "memory-h1.1", "memory-ratio"], "verdict"]) == {
        "within a factor of two"
    }
    assert tested.loc["disk-throughput", "estimate"] == pytest.approx(0.5, rel=0.05)
