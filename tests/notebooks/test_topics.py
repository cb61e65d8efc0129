"""What all steps of `analysis.topics` share: their names, their doubts, and their refusals."""

import pkgutil
from functools import partial

import numpy as np
import pandas as pd
import pytest

import simulated
from analysis import topics
from analysis.checks.notes import LACKING, notes_of
from analysis.design.roles import Role, design_of

Y = "latency_p50_s"


def test_no_module_hides_a_step_of_its_name():
    modules = {module.name for module in pkgutil.iter_modules(topics.__path__)}
    assert modules & set(topics.__all__) == set()
    assert all(callable(getattr(topics, name)) for name in topics.__all__)


def loads(rng, by, sides, **factors):
    """Return loads in which the second side takes half the time of the first."""
    runs = simulated.design(rng, 6, **{by: sides}, **factors)
    seconds = np.where(runs[by] == sides[0], 0.02, 0.01) * simulated.scatter(rng, runs, 0.01)
    return runs.assign(**{Y: seconds, "link_rtt_ms": 20})


def networks(rng):
    runs = loads(rng, "protocol", ["h2", "h3"], network=["dsl", "lte"])
    return runs, "protocol", partial(topics.network_ratios, y=Y)


def push(rng):
    return (
        loads(rng, "push", ["off", "on"], network=["dsl"]),
        "push",
        partial(topics.push_effect, y=Y),
    )


def stacks(rng):
    runs = loads(rng, "protocol", ["h2", "h3"], site=["a", "b", "c"])
    return runs, "protocol", partial(topics.stack_gains, y=Y, by="protocol")


def winners(rng):
    runs = loads(rng, "protocol", ["h2", "h3"], network=["dsl", "lte"], file_size_kb=[1, 10])
    return runs, "protocol", partial(topics.winner_map, y=Y)


def servers(rng):
    runs = topics.with_contenders(loads(rng, "server", ["a", "b"], protocol=["h2"]))
    return runs, "server", partial(topics.rank_loads, y=Y)


def timeouts(rng):
    runs = loads(rng, "keep_alive_s", [2, 4], users=[40])
    counts = {"requests_per_s": 10, "pages_ok": 100, "connections_opened": 30}
    runs = topics.user_groups(runs.assign(memory_pss_kib=1e5 * runs[Y], **counts))
    return runs, "keep_alive_s", topics.timeout_costs


def losses(rng):
    runs = simulated.lossy(rng, noise=0.01)
    runs = runs.rename(columns={"loss_percent": "link_loss_percent", "last_byte_s": Y})
    runs = runs.assign(network=runs["link_loss_percent"], link_rtt_ms=20, link_down_mbit_per_s=10)
    return runs, "protocol", partial(topics.overtaking, y=Y)


@pytest.mark.parametrize("instrument", ["machine", "tool"])
@pytest.mark.parametrize(
    ("case", "verdicts", "withheld"),
    [
        (networks, {"lower"}, "not shown"),
        (push, {"lower"}, "not shown"),
        (stacks, {"faster"}, "not shown"),
        (winners, {"h3"}, "undecided"),
        (servers, {"place 1", "place 2"}, "place 1 to 2"),
        (timeouts, {"best", "worse"}, "not shown worse"),
        (losses, {"crossover"}, "inconclusive"),
    ],
)
def test_sides_that_are_not_alike_have_no_winner(rng, case, verdicts, withheld, instrument):
    runs, by, judge = case(rng)
    alike = judge(runs.assign(**{instrument: "one"}))
    assert set(alike.table["verdict"]) == verdicts
    assert "unlike sides" not in simulated.kinds(alike)

    unlike = judge(runs.assign(**{instrument: np.where(runs[by] == runs[by].min(), "one", "two")}))
    assert set(unlike.table["verdict"]) == {withheld}
    assert "unlike sides" in simulated.kinds(unlike)
    assert not unlike.table.filter(like="sites ").any(axis=None)
    for claim in ("overtakes", "is ahead", "is first", " s trades", "HTTP/3 wins 4"):
        assert claim not in unlike.sentence


@pytest.mark.parametrize("case", [networks, push, stacks, winners])
def test_rounding_widens_an_interval(rng, case):
    runs, _, judge = case(rng)
    sides = runs.columns.drop(["repetition", Y]).tolist()
    whole_ms = runs.groupby(sides)[Y].transform("mean").round(3)
    exact = judge(runs.assign(**{Y: whole_ms * simulated.scatter(rng, runs, 1e-4)})).table
    rounded = judge(runs.assign(**{Y: whole_ms})).table
    assert (rounded["low"] < exact["low"]).all()
    assert (rounded["high"] > exact["high"]).all()


def test_an_added_column_parts_no_runs(rng):
    runs = loads(rng, "protocol", ["h2", "h3"], network=["dsl", "lte"]).drop(columns="repetition")
    runs.loc[runs.groupby(["protocol", "network"]).head(1).index, Y] = 1
    pages = topics.loss_parts(runs, Y).pages
    assert pages["outlier"].sum() >= 4
    design = design_of(topics.with_contenders(pages))
    assert design.roles["outlier"] is design.roles["who"] is Role.FACT
    assert len(design.cells) == 4


@pytest.mark.parametrize(
    ("step", "lacking"),
    [
        (topics.idle_runs, "memory_delta_kib"),
        (topics.cost_runs, "cpu_s_per_request"),
        (topics.logged_runs, "response times"),
        (topics.repeated_runs, "two runs"),
        (lambda runs: topics.stack_runs(runs)[0], "two values of protocol"),
        (lambda runs: topics.anova_runs(runs, "requests_per_s").runs, "no factor"),
        (lambda runs: topics.view_of(runs).runs, "no factor"),
    ],
)
def test_a_step_that_cannot_answer_says_what_is_missing(step, lacking):
    nothing = step(pd.DataFrame({"scenario": ["requests"], "requests_per_s": [100.0]}))
    (note,) = notes_of(nothing)
    assert nothing.empty
    assert note.kind == LACKING
    assert lacking in note
