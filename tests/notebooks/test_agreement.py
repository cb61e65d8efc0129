"""Which runs count as ours, and how a user's study is judged by them."""

import json

import numpy as np
import pandas as pd
import pytest

import simulated
from analysis import bundled, load_runs
from analysis.topics import comparable_runs, judge_study, study_estimates, with_our_studies
from asking import ask

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")


def idle(rng, factor=1.0, server="nginx"):
    runs = simulated.idle(rng, 3, 0.002, server=[server], protocol=["h2"], connections=[100, 500])
    return runs.assign(memory_delta_kib=factor * runs["memory_delta_kib"])


@pytest.fixture
def ours(tmp_path, monkeypatch, rng):
    """Simulated studies in place of the bundled ones. `other` is none of ours."""
    factors = {"thesis": 0.99, "headline-1": 1.0, "headline-2": 1.01, "headline-10": 1.0}
    for name, factor in (factors | {"other": 2.0}).items():
        (folder := tmp_path / "data" / name).mkdir(parents=True)
        idle(rng, factor).to_csv(folder / "runs.csv", index=False)
        sittings = [{"machine": name.partition("-")[0]}]
        (folder / "provenance.json").write_text(json.dumps({"sittings": sittings}))
    monkeypatch.setattr(bundled, "ROOT", tmp_path)
    return list(factors)


def test_later_studies_are_picked_up(ours):
    assert list(with_our_studies()[1]["Study"].unique()) == ours


def test_a_study_is_judged_by_ours_alone(ours, rng):
    parts = {"near": idle(rng, 1.01), "far": idle(rng, 1.2), "odd": idle(rng, server="$\\oops$")}
    notebook = ask("agreement", pd.concat(r.assign(setup=n) for n, r in parts.items()), whole=True)
    table = notebook.table.set_index("study")
    assert table["verdict"].to_dict() == {
        "yours, setup far": "differs",
        "yours, setup near": "agrees",
        "yours": "not measured",
        "ours": "combined",
    }
    assert list(table.loc["ours", ["n_studies", "n_machines"]]) == [4, 2]
    assert table.loc["ours", "estimate"] == pytest.approx(simulated.KIB["h2"], rel=0.005)
    assert notebook.said.count("We have not measured $\\oops$") == 1


def test_one_of_ours_is_not_counted_twice(ours):
    notebook = ask("agreement", load_runs(bundled.study("headline-2")).query("repetition > 1"))
    assert notebook.table["same_as"][0] == "headline-2"
    assert "our 3 studies" in notebook.said and notebook.table["n_studies"][1] == 4


def test_no_crossover_differs_only_if_the_predicted_sizes_were_tried(rng):
    def estimates(sizes, costs):
        runs = simulated.sweep(rng, 3, 0.02, costs=costs, server=["nginx"], file_size_kb=sizes)
        return study_estimates(comparable_runs(runs).assign(Study="yours"))

    never = {"h2": (1, 0.001), "h3": (2, 0.003)}
    wide, narrow = estimates([5, 3000], never), estimates([5, 50], never)
    values = np.array([300.0, 320, 340])
    ours = wide.loc[[0] * 3].assign(study=list("abc"), remark="", result=None)
    ours = ours.assign(estimate=values, low=values * 0.9, high=values * 1.1)
    judged = judge_study(pd.concat([wide, narrow]), ours)
    assert list(judged["verdict"]) == ["differs", "inconclusive"]


def test_only_the_theses_set_up_is_comparable(rng):
    factors = {"server": ["proxygen", "nginx", "caddy"], "gso": [True, False]}
    factors |= {"certificate": ["builtin", "thesis", "ecdsa"], "scenario": ["file_size", "search"]}
    kept = comparable_runs(simulated.sweep(rng, 1, file_size_kb=[5, 50], **factors))
    assert set(kept[[*factors, "Quantity"]].itertuples(False, None)) == {
        ("proxygen", False, "builtin", "file_size", "crossover"),
        ("nginx", False, "thesis", "file_size", "crossover"),
        ("caddy", False, "thesis", "file_size", "crossover"),
        ("caddy", True, "thesis", "file_size", "crossover with gso on"),
    }


def test_the_earlier_study_gives_its_known_answers():
    runs = comparable_runs(load_runs(bundled.table("earlier"))).assign(Study="earlier")
    assert list(study_estimates(runs)["estimate"]) == pytest.approx([23.36, 109.69, 316], 1e-3)


def test_a_dataframe_is_set_beside_ours_with_the_roles_that_it_is_given(ours, rng):
    table = pd.concat(idle(rng).assign(rack=rack) for rack in "ab")
    studies = {}
    for roles in ("", "rack=fact"):
        _, runs = with_our_studies(table, roles=roles)
        studies[roles] = list(study_estimates(runs.query("Study == 'yours'"))["study"])
    assert studies == {"": ["yours, rack a", "yours, rack b"], "rack=fact": ["yours"]}


def test_a_study_that_gives_no_estimate_says_why(rng):
    runs = comparable_runs(idle(rng)).assign(Study="yours", connections=0)
    (remark,) = study_estimates(runs)["remark"]
    cause = "a slope needs two or more values of connections, but every run has 0"
    assert remark == f"no estimate ({cause})"
