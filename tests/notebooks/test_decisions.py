"""Capacity, exploring and exporting."""

import html
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nbconvert.filters.markdown_mistune import markdown2html_mistune

import simulated
from analysis import DataError
from analysis.notebook.display import Table
from analysis.notebook.study import Study
from analysis.traffic import parse_sizes
from asking import ask, kinds

HAR = Path(__file__).parents[1] / "samples/har/minus_one_and_ssl.har"
TRAFFIC = {"open_connections": 400, "new_connections_per_s": 100, "sizes_kb": "10:3 170:1"}


@pytest.fixture
def costs(rng):
    """A request costs 0.1 ms, a handshake 2 ms and a kB 4 µs; working takes 5 MiB."""
    sized = {"protocol": ["h2", "h3"], "connections": [8]}
    fresh = simulated.design(rng, 4, **sized, file_size_kb=[5, 100, 1000]).assign(new=1)
    reused = simulated.design(rng, 4, **sized, file_size_kb=[5]).assign(new=0)
    busy = pd.concat([fresh.assign(scenario="file_size"), reused.assign(scenario="requests")])
    new = busy.pop("new")
    seconds = (1e-4 + 2e-3 * new + 4e-6 * busy["file_size_kb"]) * simulated.scatter(rng, busy, 0.01)
    busy = busy.assign(cpu_s_per_request=seconds, cpu_cores=1.0, memory_delta_kib=5 * 1024.0)
    idle = simulated.idle(rng, 4, noise=0.005).assign(scenario="keep_alive")
    return pd.concat([busy, idle], ignore_index=True)


def test_capacity_by_hand(costs):
    table = ask("capacity", costs, **TRAFFIC, memory_mib=50, descriptor_limit=500).table
    table = table.set_index(["protocol", "resource"])
    # 1,000 requests of 50 kB and 100 handshakes a second: 0.1 + 0.2 + 0.2 cores.
    assert table.loc[("h2", "cores"), "estimate"] == pytest.approx(0.5, rel=0.02)
    memory = (800 + 400 * 105) / 1024 + 5
    assert table.loc[("h3", "memory"), "estimate"] == pytest.approx(memory, rel=0.02)
    assert list(table["estimate"][:, "descriptors"]) == pytest.approx([408, 8])
    assert list(table["first_limit"][:, "cores"]) == ["descriptors", "memory"]
    assert table["outside_measured_range"].isna().all()


def test_capacitys_figure_has_the_intervals_of_its_table(costs):
    notebook = ask("capacity", costs, whole=True)
    bars = [line[:, 0] for c in notebook.grid.axes[0].collections[1:] for line in c.get_segments()]
    shares = 100 * notebook.table[["low", "high"]].div(notebook.table["budget"], axis=0)
    assert np.array(bars) == pytest.approx(shares.to_numpy())


def test_capacity_marks_what_was_not_measured(costs):
    beyond = {"open_connections": 9000, "new_connections_per_s": 5000, "sizes_kb": [10, 8000]}
    notebook = ask("capacity", costs.query("scenario != 'requests'"), **beyond)
    said = " ".join(notebook.table["outside_measured_range"].dropna())
    assert "range" in kinds(notebook)
    for phrase in (
        "each request is charged a handshake",
        "50% of the responses are not of the 5 to 1,000 kB measured",
        "no run used more than 1.00 cores",
        "no run held more than 500 connections",
    ):
        assert phrase in said


def test_capacity_does_without_idle_runs(costs):
    notebook = ask("capacity", costs.query("scenario != 'keep_alive'"), whole=True)
    assert set(notebook.table["resource"]) == {"cores"}


def test_capacity_takes_sizes_from_a_har(costs):
    assert ask("capacity", costs, har=HAR).traffic.mean_size_kb == pytest.approx(34 / 2)


def test_capacity_is_checked_against_a_mix_that_it_is_not_fitted_on(costs):
    mix = {"scenario": "mix", "protocol": "h2", "connections": 400, "cpu_cores": 0.4}
    played = pd.DataFrame([mix | TRAFFIC | {"requests_per_connection": 10}])
    runs = pd.concat([costs, played.drop(columns="open_connections")], ignore_index=True)
    assert list(ask("capacity", runs).errors["error, %"]) == [pytest.approx(25, abs=2)]
    assert "not checked" in repr(ask("capacity", costs, whole=True).answer)


@settings(derandomize=True, max_examples=50)
@given(
    st.dictionaries(st.integers(0, 99), st.integers(1, 99), min_size=1),
    st.sampled_from([" ", ", ", "; "]),
)
def test_sizes_read_back_as_shares(weights, separator):
    text = separator.join(f"{size}:{weight}" for size, weight in weights.items())
    shares = {size: weight / sum(weights.values()) for size, weight in weights.items()}
    assert parse_sizes(text) == parse_sizes(str(weights)) == pytest.approx(shares)


@pytest.mark.parametrize("text", ["", "5:0", "big", "-5", "1,000", "0,5:1 2:1", "5:1:1", "nan"])
def test_unclear_sizes_are_refused(text):
    with pytest.raises(DataError, match="as in 5:70"):
        parse_sizes(text)


def test_compare_takes_selections_or_another_study(rng, tmp_path):
    runs = simulated.sweep(rng, noise=0.01, setup=["old", "new"])
    runs.loc[runs["setup"] == "new", "requests_per_s"] *= 0.8
    runs.query("setup == 'new'").to_csv(tmp_path / "new.csv", index=False)
    for candidate in ("setup=new", {"setup": "new"}, tmp_path / "new.csv"):
        notebook = ask("compare", runs, baseline="setup=old", candidate=candidate, whole=True)
        assert list(notebook.table["estimate"]) == pytest.approx([0.8] * 16, rel=0.03)


ODD = ["<script>", "$x$", "a_b & c", "=1+1", "a|b", "[x](y) `z` *w*", "\\input{x} 5% #1 ~^"]


def test_markdown_keeps_text_as_text():
    page = markdown2html_mistune(Table("Odd.", pd.DataFrame({"name": ODD, "n": 1.5})).to_markdown())
    for text in ODD:
        assert f">{html.escape(text)}</td>" in page


def test_latex_keeps_text_as_text():
    rows = Table("Odd.", pd.DataFrame({"name": ODD})).to_latex().splitlines()[7:-3]
    assert [row.removesuffix(r" \\") for row in rows] == [
        r"\textless{}script\textgreater{}",
        r"\$x\$",
        r"a\_b \& c",
        "=1+1",
        r"a\textbar{}b",
        "{[}x{]}(y) `z` {*}w{*}",
        r"\textbackslash{}input\{x\} 5\% \#1 \textasciitilde{}\textasciicircum{}",
    ]


def test_a_notebooks_tables_are_written_to_out(rng, tmp_path):
    study = Study(runs := simulated.idle(rng), out=tmp_path)
    tables = [study.show(f"memory-{n}", runs[:n]) for n in (1, 2, 1)][:2]
    for name, convert in (("memory.md", Table.to_markdown), ("memory.tex", Table.to_latex)):
        assert (tmp_path / name).read_text("utf-8") == "\n\n".join(map(convert, tables)) + "\n"


def test_a_metric_of_ones_own_needs_no_warning(rng):
    runs = pd.DataFrame({"build": ["a", "b"] * 6, "score": rng.normal([100, 110] * 6, 0.5)})
    runs["repetition"] = runs.index // 2 + 1
    assert kinds(ask("versus", runs, y="score", better="higher")) == []
