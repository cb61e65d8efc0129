"""Every question on studies unlike the bundled ones, through each cell that its notebook has."""

import re

import pandas as pd
import pytest

import simulated
from analysis import DataError
from analysis.questions import (
    QUESTIONS,
    Anova,
    Crossover,
    Descriptors,
    Handshake,
    Memory,
    Saturation,
    Study,
    answerable,
    open_study,
)
from notebook_cells import everything

pytestmark = pytest.mark.filterwarnings("error")
ESTIMATES = ["memory", "crossover", "anova", "descriptors", "saturation", "handshake"]
ODD = ["<script>alert(1)</script>", "$x$ & a_b $\\oops$", "=1+1"]


def whole_study(rng, repetitions, **factors):
    scenarios = {
        "keep_alive": simulated.idle(rng, repetitions, **factors),
        "concurrency": simulated.loaded(rng, repetitions, **factors),
        "file_size": simulated.sweep(rng, repetitions, gso=["off", "on"], **factors),
    }
    return pd.concat([r.assign(scenario=s) for s, r in scenarios.items()], ignore_index=True)


@pytest.mark.parametrize("name", ESTIMATES)
def test_one_repetition_of_other_protocols_on_an_oddly_named_server(rng, name, tmp_path):
    runs = whole_study(rng, 1, server=[" ".join(ODD[::-1])], protocol=["h1.1", "h3"])
    question = QUESTIONS[name](Study(runs, out=tmp_path))
    shown = everything(question)
    assert question.groups
    assert "HTTP/2" not in repr(shown[0])
    assert not re.search(r"\b(nan|None(?! of)|inf)\b", "\n".join(map(repr, shown)))
    assert "<script>" not in "".join(getattr(s, "_repr_html_", str)() for s in shown)
    table = pd.read_csv(tmp_path / f"{name}.csv")
    assert table["server"].str.startswith("'=1+1").all()
    assert {"estimate", "low", "high", "verdict"} <= set(table.columns)
    assert len(list(tmp_path.glob("*.pdf"))) == len(list(tmp_path.glob("*.png"))) > 0


@pytest.mark.parametrize("name", sorted(QUESTIONS.keys() - {"health"}))
def test_with_nothing_to_answer_it_says_which_runs_it_needs(name, tmp_path):
    runs = pd.DataFrame({"protocol": ["h2"], "requests_per_s": [100.0]})
    question = QUESTIONS[name](Study(runs, out=tmp_path))
    assert repr(everything(question)[0]) == f"No answer. It needs {answerable(runs)[name]}."
    table = pd.read_csv(tmp_path / f"{name}.csv")
    assert set(table["verdict"]) == ({"not tested"} if name == "claims" else set())


@pytest.mark.parametrize("name", [*ESTIMATES, "health"])
def test_the_published_table_is_never_called_measured(name):
    question = QUESTIONS[name](open_study("bundled:published/kutter-2022"))
    said = "\n".join(map(repr, everything(question)))
    assert "published" in said
    assert not re.search(r"\(measured\)|measured run| measured  ", said)


def test_the_published_table_gives_the_theses_numbers():
    study = open_study("bundled:published/kutter-2022")
    assert list(Memory(study).table()["estimate"].round(2)) == [22.18, 105.38, 4.75]
    assert list(Crossover(study).table()["estimate"].round()) == [352]


def test_it_splits_by_the_projects_factors_and_the_users(rng):
    runs = simulated.idle(rng, server=["a", "b"], allocator=["glibc", "jemalloc"])
    runs.loc[runs["allocator"] == "jemalloc", "memory_delta_kib"] *= 2
    table = Memory(Study(runs)).table().query("protocol == 'h2'")
    assert list(table["server"] + table["allocator"]) == [
        "aglibc",
        "ajemalloc",
        "bglibc",
        "bjemalloc",
    ]
    assert list(table["estimate"]) == pytest.approx([22, 44, 22, 44], rel=0.05)


def test_busy_connections_are_not_called_idle(rng):
    runs = simulated.idle(rng).assign(requests_per_s=100.0)
    assert "each connection costs" in repr(Memory(Study(runs)).answer())
    assert not Memory(Study(runs.assign(scenario="concurrency"))).groups


def test_a_group_without_an_answer_is_named(rng):
    runs = simulated.sweep(rng, server=["a", "b"]).query("server == 'a' or protocol == 'h2'")
    said = repr(Crossover(Study(runs)).answer())
    assert "a (measured): The curves" in said
    assert "No answer for b: no run has protocol 'h3'" in said


def test_anova_takes_its_metric_and_factors_as_text(rng):
    study = Study(whole_study(rng, 3, server=["a", "b"], protocol=["h2", "h3"]))
    question = Anova(study, y="memory_delta_kib", factors="server, connections", log="false")
    assert [group.levels for group in question.groups] == [{"protocol": "h2"}, {"protocol": "h3"}]
    assert "server:connections" in set(question.table()["term"])
    assert all(everything(question))
    with pytest.raises(DataError, match="no column 'sever'"):
        Anova(study, factors="sever")


def test_descriptors_are_told_from_lines(rng):
    runs = simulated.idle(rng)
    both, counted = (Descriptors(Study(r)) for r in (runs, runs.drop(columns="fds")))
    assert "1.000) descriptors per connection, on top of 8; that line" in repr(both.answer())
    assert "at 1,016 connections" in repr(both.answer())
    assert "12 more lines" in repr(both.surplus())
    assert "lsof lines per connection, on top of 20." in repr(counted.answer())


def test_littles_law_finds_a_wrong_label(rng):
    runs = simulated.loaded(rng)
    assert "agree with one another" in repr(Saturation(Study(runs)).littles_law())
    runs.loc[runs["connections"] == 8, "latency_mean_s"] /= 2
    assert "off for HTTP/2 at 8 connections" in repr(Saturation(Study(runs)).littles_law())


def test_the_udp_buffers_effect(rng):
    runs = simulated.design(rng, 3, protocol=["h3"], udp_buffer_kib=[208, 4096])
    small = runs["udp_buffer_kib"] == 208
    question = Saturation(
        Study(runs.assign(udp_drops=900 * small, requests_per_s=200 - 100 * small))
    )
    said = repr(question.udp_buffer())
    assert "from 900 to 0 a run" in said
    assert "multiplies the request rate by 2.00" in said
    assert question.buffer_figure().png.startswith(b"\x89PNG")


def test_handshake_measures_a_planted_certificate_cost(rng):
    costs = {"thesis": simulated.COSTS, "ecdsa": simulated.COSTS | {"h2": (0.3, 0.0006)}}
    runs = pd.concat(
        [simulated.sweep(rng, noise=0.01, costs=c).assign(certificate=n) for n, c in costs.items()],
        ignore_index=True,
    )
    question = Handshake(Study(runs))
    assert "Changing to certificate ecdsa gives no crossover" in repr(question.answer())
    effect = question.effects().frame.iloc[0]
    assert effect["by"] == pytest.approx((0.3 + 16 * 0.0006) / (1.5 + 16 * 0.0006), rel=0.03)
