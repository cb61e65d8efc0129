"""Every notebook on studies unlike the bundled ones."""

import re
from pathlib import Path

import pandas as pd
import pytest

import simulated
from analysis import DataError
from asking import ask, kinds, written
from httpstudy.report.catalogue import notebooks
from notebook_run import run, undrawn

pytestmark = [
    pytest.mark.acceptance,
    pytest.mark.filterwarnings("error", "ignore::ResourceWarning"),
]
ESTIMATES = ["memory", "crossover", "anova", "descriptors", "saturation", "handshake", "versus"]
ODD = "=1+1 $x$ & a_b $\\oops$ {y} [z] 東京 <script>alert(1)</script>"
THESIS = "bundled:published/kutter-2022"


def whole_study(rng, repetitions, **factors):
    scenarios = {
        "keep_alive": simulated.idle(rng, repetitions, **factors),
        "concurrency": simulated.loaded(rng, repetitions, **factors),
        "file_size": simulated.sweep(rng, repetitions, gso=["off", "on"], **factors),
    }
    return pd.concat([r.assign(scenario=s) for s, r in scenarios.items()], ignore_index=True)


@pytest.mark.parametrize("name", [*ESTIMATES, "template"])
def test_one_repetition_of_other_protocols_on_an_oddly_named_server(rng, name):
    runs = whole_study(rng, 1, server=[ODD], protocol=["h1.1", "h3"])
    notebook = ask(name, runs, whole=True)
    assert not notebook.stopped and notebooks().get(name, notebooks()["health"]).may_answer(runs)
    assert "HTTP/2" not in repr(notebook.answer) and "<script>" not in notebook.page
    assert notebook.table["server"].str.startswith("'=1+1").all()
    assert {"estimate", "low", "high", "verdict"} <= set(notebook.table)
    assert notebook.tagged["headline"][0].png.startswith(b"\x89PNG")  # $\oops$ is no formula
    out = Path(notebook.out)
    assert len(list(out.glob("*.pdf"))) == len(list(out.glob("*.png"))) > 0


@pytest.mark.parametrize("name", sorted(notebooks().keys() - {"health"}))
def test_with_nothing_to_answer_it_says_which_runs_it_needs_and_stops(name):
    runs = pd.DataFrame({"protocol": ["h2"], "requests_per_s": [100.0]})
    notebook, about = ask(name, runs, whole=True), notebooks()[name]
    assert notebook.stopped and notebook.answer.needs == about.needs
    assert about.needs in repr(notebook.answer)
    if name != "explore":
        assert not about.may_answer(runs)
    verdicts = {"claims": {"not tested"}, "replication": {"not tested"}, "figures": {"not drawn"}}
    assert set(notebook.table["verdict"]) == verdicts.get(name, set())


def origins(notebook):
    """Return the origins that label its runs, answers and tables. A study's name is no label."""
    labels = re.findall(r"\((?:measured|published)\)|\d (?:measured|published) run", notebook.said)
    return {re.search("measured|published", label)[0] for label in labels}


@pytest.mark.parametrize("name", [*ESTIMATES, "health"])
def test_the_published_table_is_never_called_measured(name):
    notebook = ask(name, THESIS, whole=True)
    assert origins(notebook) == {"published"}
    assert [group for group in notebook.answer.findings if "(published)" not in group] == []
    if name in ("memory", "crossover", "health"):
        assert notebook.answer.findings


def test_a_users_table_is_called_measured(rng):
    assert origins(ask("memory", simulated.idle(rng))) == {"measured"}


def test_the_published_table_gives_the_theses_numbers():
    assert list(ask("memory", THESIS).table["estimate"].round(2)) == [22.18, 105.38, 4.75]
    assert list(ask("crossover", THESIS).table["estimate"].round()) == [352]


def test_it_splits_by_the_projects_factors_and_the_users(rng):
    runs = simulated.idle(rng, server=["a", "b"], allocator=["x", "y"])
    runs.loc[runs["allocator"] == "y", "memory_delta_kib"] *= 2
    table = ask("memory", runs).table.query("protocol == 'h2'")
    assert list(table["server"] + table["allocator"]) == ["ax", "ay", "bx", "by"]
    assert list(table["estimate"]) == pytest.approx([22, 44, 22, 44], rel=0.05)


def test_busy_connections_are_not_called_idle(rng):
    runs = simulated.idle(rng).assign(requests_per_s=100.0)
    assert ask("memory", runs).table["quantity"][0] == "KiB per connection"
    assert ask("memory", runs.assign(scenario="concurrency")).stopped


def test_a_group_without_an_answer_is_named(rng):
    runs = simulated.sweep(rng, server=["a", "b"]).query("server == 'a' or protocol == 'h2'")
    notebook = ask("crossover", runs)
    assert list(notebook.answer.findings) == ["a (measured)"]
    assert "No answer for b: no run has protocol 'h3'" in notebook.answer.warnings[0]


def test_anova_takes_its_metric_and_factors_as_text(rng):
    runs = whole_study(rng, 3, server=["a", "b"], protocol=["h2", "h3"])
    given = {"y": "memory_delta_kib", "factors": "server, connections", "log": "false"}
    table = ask("anova", runs, whole=True, **given).table
    assert list(table.query("term == 'server:connections'")["protocol"]) == ["h2", "h3"]
    with pytest.raises(DataError, match=r"no column 'sever'\. Did you mean 'server'"):
        ask("anova", runs, factors="sever")


def test_descriptors_are_told_from_lines(rng):
    runs = simulated.idle(rng)
    both, lines = ask("descriptors", runs, whole=True), ask("descriptors", runs.drop(columns="fds"))
    assert list(both.table["estimate"]) == list(lines.table["estimate"]) == pytest.approx([1, 0])
    assert (both.table["intercept"][0], lines.table["intercept"][0]) == pytest.approx((8, 20))
    assert "1,016" in repr(both.answer) and "limit" not in repr(lines.answer)
    assert list(written(both, "descriptors-surplus").loc[0, ["min", "max"]]) == [12, 12]


def test_littles_law_finds_a_wrong_label_and_the_udp_buffer_its_effect(rng):
    runs = simulated.loaded(rng).assign(scenario="concurrency")
    runs.loc[runs["connections"] == 8, "latency_mean_s"] /= 2
    buffers = simulated.design(rng, 3, scenario=["b"], protocol=["h3"], udp_buffer_kib=[208, 4096])
    small = buffers["udp_buffer_kib"] == 208
    buffers = buffers.assign(udp_drops=900 * small, requests_per_s=200 - 100 * small)
    notebook = ask("saturation", pd.concat([runs, buffers]), whole=True)
    shares = written(notebook, "saturation-means")["under way, %"]
    assert list(shares) == pytest.approx([100, 100, 100, 50, 100, 100, 100])
    assert list(written(notebook, "saturation-buffer")["udp_drops"]) == [900, 0]
    assert list(written(notebook, "saturation-buffer-ratios")["ratio"]) == pytest.approx([2])
    alone = ask("saturation", buffers)
    assert alone.stopped and not kinds(alone)


def test_handshake_measures_a_planted_certificate_cost(rng):
    costs = {"thesis": simulated.COSTS, "ecdsa": simulated.COSTS | {"h2": (0.3, 0.0006)}}
    runs = [simulated.sweep(rng, 5, 0.01, costs=c).assign(certificate=n) for n, c in costs.items()]
    notebook = ask("handshake", pd.concat(runs), whole=True)
    verdicts = notebook.table.set_index("certificate")["verdict"].to_dict()
    assert verdicts == {"thesis": "crossover", "ecdsa": "none"}
    effect = written(notebook, "handshake-effects")["estimate"][0]
    assert effect == pytest.approx((0.3 + 16 * 0.0006) / (1.5 + 16 * 0.0006), rel=0.03)


def test_the_raw_files_give_the_number_in_the_run_table(capsys):
    for name in ("memory", "crossover"):
        with undrawn():
            run(name, data="bundled:thesis", select="server=nginx, repetition=1")
        from_file, in_table = re.findall(r"(?:is|has) ([\d,]+\.?\d+)", capsys.readouterr().out)
        assert from_file == in_table


@pytest.mark.parametrize("name", ["crossover", "health"])
def test_a_notebook_reads_its_raw_file_with_the_studys_columns_and_encoding(name, rng, tmp_path):
    for run_ in simulated.sweep(rng, 2, file_size_kb=[16, 2048]).itertuples():
        log = pd.DataFrame({"began": range(40), "took": 1e3 * run_.latency_mean_s, "who": "Юг"})
        file = f"{run_.protocol}_{run_.file_size_kb}_{run_.repetition}.csv"
        log.to_csv(tmp_path / file, index=False, encoding="cp1251")
    given = {"columns": "start_s=began:s, latency_s=took:ms", "encoding": "cp1251"}
    pattern = "{protocol}_{file_size_kb}_{repetition}.csv"
    notebook = ask(name, tmp_path, whole=True, pattern=pattern, **given)
    assert not notebook.stopped and "Юг" in notebook.said
