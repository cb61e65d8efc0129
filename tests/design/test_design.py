"""Which column is what, how a user overrules that, and that nothing else decides it."""

import numpy as np
import pandas as pd
import pytest

import simulated
from analysis import DataError, cell_means, fit_each, fit_slope, grouped, joined, open_study
from analysis.checks.notes import notes_of
from analysis.design.roles import design_of

Y = "requests_per_s"


@pytest.fixture
def runs(rng):
    runs = simulated.design(rng, 4, protocol=["h2", "h3"], route=["/a", "/b", "/c"])
    return runs.assign(**{Y: rng.lognormal(5, 0.02, len(runs))})


def test_each_column_gets_its_role(runs, rng):
    design = design_of(
        runs.assign(
            heat=rng.normal(size=len(runs)),
            label=[f"run {n}" for n in runs.index],
            day=np.where(runs["repetition"] > 2, "Tuesday", "Monday"),
            key=runs["protocol"].map({"h2": "rsa", "h3": "ecdsa"}),
            workers=4,
        )
    )
    assert design.roles == {
        **dict.fromkeys(["protocol", "route", "key", "workers"], "factor"),
        **{"repetition": "block", Y: "metric", "heat": "metric", "label": "fact", "day": "fact"},
    }
    assert (design.cell, design.factors) == (("protocol", "route"), ("protocol", "route", "key"))
    assert design.cells["runs"].tolist() == [4] * 6
    assert repr(design).endswith("6 cells of protocol × route, and pair up by repetition.")


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_columns_and_rows_changes_no_role(runs, seed):
    runs = runs.assign(day=runs["repetition"] // 3, size=runs["route"].map({"/a": 1}).fillna(2))
    shuffled = runs.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    assert design_of(shuffled).roles == design_of(runs).roles


@pytest.mark.parametrize("blocks", [True, False])
@pytest.mark.parametrize(
    ("column", "usual", "rare"),
    [("workers", 1, 8), ("server_cores", 1, 2), ("link_rtt_ms", 0.5, 20), ("tuned", False, True)],
)
def test_a_rare_level_parts_the_runs_whatever_its_type(runs, column, usual, rare, blocks):
    cell = runs.query("protocol == 'h2' and route == '/a'")
    both = pd.concat([runs.assign(**{column: usual}), cell[:2].assign(**{column: rare})])
    assert column in design_of(both if blocks else both.drop(columns="repetition")).cell


def test_a_setting_that_follows_a_factor_stays_a_fact(runs):
    runs["link_rtt_ms"] = runs["route"].map({"/a": 1, "/b": 10, "/c": 100})
    assert design_of(runs).roles["link_rtt_ms"] == "fact"


def test_repetitions_that_are_numbered_across_the_builds_do_not_pair_up():
    runs = pd.DataFrame({"build": ["old", "new"] * 3, "repetition": range(6), Y: range(6)})
    design = design_of(runs)
    assert (design.cell, design.paired) == (("build",), False)


def test_a_missing_run_leaves_the_runs_paired(runs):
    assert design_of(runs[1:]).paired
    assert not design_of(runs.drop(columns="repetition")).paired


def test_roles_overrule_the_design_in_all_that_follows(runs):
    def groups(**options):
        study = open_study(runs, **options)
        rows = pd.concat([study.runs[:5], study.runs[5:]]).merge(pd.DataFrame({"x": [1]}), "cross")
        return grouped(rows, Y, ["protocol"])["Group"].nunique()

    assert groups() == 3
    assert groups(roles="route=fact") == groups(roles={"route": "Fact"}) == 1
    assert "route (a fact)" in repr(open_study(runs, roles="route=fact"))


def test_another_column_can_be_the_block(runs):
    study = open_study(runs.rename(columns={"repetition": "sitting"}), roles="sitting=block")
    assert (study.design.cell, study.design.paired) == (("protocol", "route"), True)
    assert not open_study(runs, roles="repetition=fact").design.paired


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ("rout=fact", "Did you mean 'route'"),
        ("route=level", "must be factor, block, metric or fact"),
        ("route", "must look like"),
        ("route=block, protocol=block", "only one column"),
    ],
)
def test_wrong_roles_are_refused(runs, roles, message):
    with pytest.raises(DataError, match=message):
        open_study(runs, roles=roles)


def test_a_key_may_be_a_string_and_may_be_missing(rng):
    runs = simulated.idle(rng, protocol=["h2"], server=["a", "b", None])
    slopes = joined(fit_each(runs, "server", fit_slope, x="connections", y="fds"))
    assert slopes["server"].fillna("unset").tolist() == ["a", "b", "unset"]
    assert slopes["n_runs"].sum() == cell_means(runs, "server", "fds")["n"].sum() == len(runs)


def test_a_refusal_reaches_the_answer_without_attrs(rng):
    study = open_study(simulated.idle(rng, protocol=["h2"], server=["a", "b"]))
    runs = study.runs.query("server == 'a' or connections == 50")
    slopes = fit_each(runs, "server", fit_slope, x="connections", y="fds").assign(unit="fds")
    slopes.attrs = {}
    assert [note.kind for note in notes_of(slopes)] == ["refused"]
    assert "No answer for b: a slope needs two" in repr(study.answer("mine", slopes))
