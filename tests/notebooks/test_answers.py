"""Answers are short, lead with the finding, and warn only of what could change it."""

import itertools
import re
import shutil

import nbformat
import numpy as np
import pytest
from scipy import stats

import simulated
from analysis import topics
from asking import ask, kinds
from notebook_run import NOTEBOOKS

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")


def two_builds(rng, **factors):
    runs = simulated.design(rng, 6, build=["new", "old"], **factors)
    rate = np.where(runs["build"] == "new", 800, 1000) * simulated.scatter(rng, runs, 0.02, 0.1)
    times = {"latency_p50_s": 8 / rate, "latency_p99_s": 0.05 * simulated.scatter(rng, runs, 0.02)}
    lost = (runs["build"] == "new") * rng.integers(20, 30, len(runs))
    return runs.assign(requests_per_s=rate, requests_ok=1000 - lost, requests_failed=lost, **times)


def test_two_builds_are_compared_in_rate_median_tail_and_failures(rng):
    notebook = ask("versus", runs := two_builds(rng), whole=True)
    table = notebook.table.set_index("y")
    assert set(table["against"]) == {"old"} and not kinds(notebook)
    assert list(table["verdict"]) == ["worse", "worse", "not shown", "worse"]
    logs = np.log(runs.pivot(index="repetition", columns="build", values="requests_per_s"))
    bounds = np.exp(stats.ttest_rel(logs["new"], logs["old"]).confidence_interval())
    assert list(table.loc["requests_per_s", ["low", "high"]]) == pytest.approx(bounds)
    assert table.loc["failed_percent", "estimate"] == pytest.approx(
        runs["requests_failed"].mean() / 5
    )
    assert repr(notebook.answer).startswith(
        "all runs (measured): Against build old, build new is worse:"
    )


def test_the_word_on_all_conditions_hides_no_collapse(rng):
    runs = simulated.sweep(rng, 3, file_size_kb=[5, 50, 500, 5000])
    runs.loc[(runs["protocol"] == "h3") & (runs["file_size_kb"] == 5000), "requests_per_s"] = 0
    (sentence,) = ask("versus", runs).answer.findings.values()
    assert "worse in 2" in sentence and "worst at 5,000 kB: request rate 216 → 0" in sentence


def test_the_average_over_conditions_takes_one_value_from_each_repetition(rng):
    runs = two_builds(rng, connections=[1, 8, 64])
    overall = ask("versus", runs).overall.set_index("y")
    logs = np.log(runs["requests_per_s"]).groupby([runs["build"], runs["repetition"]]).mean()
    bounds = np.exp(stats.ttest_rel(logs["new"], logs["old"]).confidence_interval())
    assert list(overall.loc["requests_per_s", ["low", "high"]]) == pytest.approx(bounds)


def test_a_server_that_meets_no_other_is_not_the_reference(rng):
    runs = simulated.loaded(rng, server=["a", "b", "c"], connections=[1, 8, 64])
    notebook = ask("versus", runs.query("(server == 'a') == (connections == 1)"))
    assert set(notebook.table["against"]) == set(notebook.overall["against"]) == {"b"}


def test_noise_names_no_winner(rng):
    runs = simulated.loaded(rng, server=list("abcde"), connections=[1, 8])
    assert "not shown to differ" in ask("versus", runs).answer.findings["overall (measured)"]
    runs.loc[runs["server"] == "c", "requests_per_s"] *= 1.3
    assert re.search(
        "of c at .* ahead of", ask("versus", runs).answer.findings["overall (measured)"]
    )


def test_no_committed_answer_has_over_three_sentences_for_a_group():
    for path in NOTEBOOKS.glob("*.ipynb"):
        outputs = (o for cell in nbformat.read(path, 4).cells for o in cell.get("outputs", ()))
        for output in (o for o in outputs if "httpstudy" in o.get("metadata", ())):
            lines = output.data["text/plain"].splitlines()
            findings = [line for line in lines if not line.startswith("Warning")]
            assert 0 < len(findings) <= 10, path.name
            assert max(len(re.findall(r"\.(?: [A-Z]|$)", line)) for line in findings) <= 3, (
                path.name
            )


def test_a_flag_is_shown_only_if_the_answer_depends_on_it(rng):
    runs = simulated.idle(rng, noise=0.005, protocol=["h2"])
    marked = (runs["connections"] == 500) & (runs["repetition"] < 5)
    runs["requests_failed"] = marked * 1
    harmless = ask("memory", runs)
    assert not kinds(harmless) and "Requests failed" in harmless.table["warnings"][0]
    runs.loc[marked, "memory_delta_kib"] *= 2
    assert "failed requests" in kinds(ask("memory", runs))


def test_sides_that_were_measured_with_different_tools_get_a_warning(tmp_path):
    for server, sample in {"a": "wrk/non_2xx.txt", "b": "h2load/*.txt"}.items():
        shutil.copy(
            min(NOTEBOOKS.parent.glob(f"tests/samples/{sample}")), tmp_path / f"{server}.txt"
        )
    assert "mixed machines or versions" in kinds(
        ask("versus", tmp_path, pattern="{server}.txt", by="server")
    )


def test_a_clean_study_of_a_tools_files_has_no_warning():
    notebook = ask(
        "anova",
        NOTEBOOKS.parent / "docs/wrk",
        pattern="{server}_c{connections}_run{repetition}.txt",
    )
    assert not kinds(notebook)


def test_many_groups_give_few_sentences_and_each_reason_once(rng):
    runs = simulated.sweep(rng, 3, server=list("abcdefghijkl")).assign(client_limited=True)
    notebook = ask("crossover", runs.query("server < 'i' or protocol == 'h2'"))
    assert len(notebook.table) == 8 and len(notebook.answer.findings) == 3
    assert sorted(kinds(notebook)) == ["client as the limit", "refused"]


def test_no_network_is_hidden(rng):
    runs = simulated.design(
        rng, 4, protocol=["h2", "h3"], network=["far", "near"], loss_percent=[1]
    )
    factor = runs["network"].map({"far": 0.5, "near": 1.5}).where(runs["protocol"] == "h3", 1)
    said = repr(ask("loss", runs.assign(last_byte_s=factor)).answer)
    assert re.search(r"0\.500.* on far to 1\.50.* on near", said)


def test_a_column_that_explains_nothing_displaces_no_factor(rng):
    runs = simulated.design(rng, 3, server=["a", "b"], client=["x", "y"])
    runs["folder"] = rng.choice(["one", "two"], len(runs))
    speed = (1 + (runs["server"] == "a") + (runs["client"] == "x")) * simulated.scatter(
        rng, runs, 0.01
    )
    table = ask("anova", runs.assign(speed=speed), y="speed").table
    assert {"server", "client"} <= set(table["term"]) and "folder" not in set(table["term"])


def overlaps(figure):
    figure.draw_without_rendering()
    boxes = [legend.get_window_extent() for legend in figure.legends]
    for ax in figure.axes:
        ticks = [t.label1 for axis in (ax.xaxis, ax.yaxis) for t in axis._update_ticks()]
        texts = [*ticks, ax._left_title, ax.xaxis.label, ax.yaxis.label]
        upright = (
            t for t in texts if t.get_visible() and t.get_text() and not t.get_rotation() % 90
        )
        boxes += [text.get_window_extent().padded(-1) for text in upright]
    outside = [
        box
        for box in boxes
        if not all(figure.bbox.padded(2).contains(*p) for p in box.get_points())
    ]
    return outside + [(a, b) for a, b in itertools.combinations(boxes, 2) if a.overlaps(b)]


LONG = "a-rather-long-name-of-a-server-with-its-flags-and-version-"


@pytest.mark.parametrize(
    ("name", "factors"),
    [
        ("saturation", {"protocol": [f"framework-{n}" for n in range(20)]}),
        ("saturation", {"server": [f"s{n}" for n in range(60)], "connections": [1, 8, 64]}),
        ("versus", {"server": [f"{LONG}{n}" for n in range(20)], "connections": [8]}),
        ("explore", {"server": [f"{LONG}{n}" for n in range(9)], "connections": [8]}),
        ("anova", {"server": [f"{LONG}{n}" for n in range(5)], "connections": [1, 8]}),
    ],
)
@pytest.mark.acceptance
def test_a_figure_holds_up_with_many_series_and_groups_and_long_labels(name, factors, rng):
    notebook = ask(name, simulated.loaded(rng, 2, **factors), until="headline", edit={"runs": ""})
    figure = notebook.tagged["headline"][0].figure
    assert overlaps(figure) == []
    looks = [(str(line.get_color()), line.get_marker()) for line in figure.series.values()]
    assert len(set(looks)) == len(looks)


@pytest.mark.parametrize("builds", [["old", "new"], ["old", "new", "third"]])
@pytest.mark.parametrize("limited_sizes", [[], [5], [5, 50, 500]])
def test_an_average_over_conditions_rests_on_no_limited_client(rng, builds, limited_sizes):
    runs = simulated.design(rng, 6, build=builds, file_size_kb=[5, 50, 500])
    is_new = runs["build"] == "new"
    is_limited = runs["file_size_kb"].isin(limited_sizes)
    leads = is_new & is_limited if limited_sizes else is_new
    runs["requests_per_s"] = np.where(leads, 1400, 1000) * simulated.scatter(rng, runs, 0.02)
    runs["client_limited"] = ~is_new & is_limited
    is_shown = not limited_sizes

    notebook = ask("versus", runs)
    overall = topics.over_conditions(notebook.runs, notebook.found, "build")
    assert (overall.set_index("build").loc["new", "verdict"] == "better") == is_shown
    if len(builds) > 2:
        assert ("ahead of" in overall["sentence"].iloc[0]) == is_shown
        first_sentence, *_ = ask("ranking", runs).answer.findings.values()
        assert ("ahead of all others" in first_sentence) == is_shown
