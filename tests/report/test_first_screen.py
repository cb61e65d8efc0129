"""What a reader sees first: the finding, or why there is none."""

import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output
from scipy import stats

import simulated
from analysis import open_study, topics, wording
from analysis.notebook.display import Table
from asking import ask
from httpstudy.report.page import page
from httpstudy.report.section import Section
from httpstudy.report.summary import Report
from httpstudy.report.text import as_text


def endpoints(rng, count, slow=(), builds=("v1.9", "v1.10")):
    names = [f"/e{number}" for number in range(count)]
    rows = itertools.product(range(1, 7), names, builds)
    runs = pd.DataFrame(rows, columns=["repetition", "endpoint", "build"])
    is_slow = runs.endpoint.isin(slow) & (runs.build == builds[-1])
    noise = rng.lognormal(0, 0.002, len(runs))
    return runs.assign(requests_per_s=1000 * np.where(is_slow, 0.88, 1) * noise)


def report_of(notebook, name):
    data, metadata = notebook.answer._repr_mimebundle_()
    output = new_output("display_data", data, metadata=json.loads(json.dumps(metadata)))
    section = Section(name, "A question")
    section.read(new_notebook(cells=[new_code_cell(outputs=[output])]))
    section.files = {f"{name}-overview.tex": "another name#.tex"}
    return Report([notebook.study], [section], [])


def first_screen(report):
    return page(report).split("<main>")[1].split("<section")[0]


@pytest.mark.parametrize("builds", [("v1.9", "v1.10"), ("v1.8", "v1.9", "v1.10")])
def test_it_names_what_differs_where_and_by_how_much(rng, builds):
    notebook = ask("versus", endpoints(rng, 8, slow=["/e6"], builds=builds))
    report = report_of(notebook, "versus")
    (row,) = report.rows
    finding = f"Against build {builds[0]}, build v1.10 is worse at endpoint /e6: request rate -12%"
    assert row.answers[0].finding.text.startswith(finding)
    assert "/e6" in row.overview.rows[0][0] and row.overview.rows[0][1].endswith("worse")
    assert f"The first 6 of {6 + row.more} rows" in first_screen(report)
    assert 6 + row.more == 8 * (len(builds) - 1)
    assert finding in " ".join(as_text(report, 80).split())
    assert 'href="./another%20name%23.tex">LaTeX' in first_screen(report)


def test_among_many_endpoints_a_verdict_holds_at_a_false_discovery_rate(rng):
    table = ask("versus", endpoints(rng, 40, slow=["/e1"])).table
    assert (table.p_value < 0.05).sum() > 1  # chance gives some
    holds = stats.false_discovery_control(table.p_value) < 0.05
    assert list(table.verdict != "not shown") == list(holds)
    assert list(table.endpoint[holds]) == ["/e1"]


def test_the_bundled_report_opens_with_the_thesis_beside_ours():
    notebook = ask("replication", "")
    ours = notebook.table.estimate
    slopes = topics.idle_runs(notebook.runs).groupby("protocol", observed=True)
    by_hand = [np.polyfit(rows.connections, rows.memory_delta_kib, 1)[0] for _, rows in slopes]
    assert list(ours[:2]) == pytest.approx(by_hand)

    screen = re.sub("<.*?>", "", first_screen(report_of(notebook, "replication")))
    for published, estimate in zip(["22 KiB", "105 KiB", "350 kB"], ours, strict=True):
        assert f"{published}{wording.number(estimate)} " in screen
    assert screen.count("no, ours is") == 2 and screen.count("yes,") == 1
    assert "Unequal certificates make the crossover" in screen


def test_with_one_certificate_nothing_is_said_of_certificates(rng):
    assert "certificate" not in repr(ask("replication", simulated.sweep(rng)).answer)


def test_an_overview_folds_the_sentences_that_it_repeats(rng):
    notebook = ask("memory", simulated.idle(rng, server=["a", "<b>", "c"]))
    shown, folded = notebook.answer._repr_html_().split("<details>")
    assert shown.count("Each idle connection") == 1 and folded.count("Each idle connection") == 3
    assert "<b>" not in shown
    for row in notebook.table.itertuples():
        assert (
            wording.interval(row.estimate, row.low, row.high).replace("95% interval ", "") in shown
        )


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ((66.77, 66.23, 67.31), "66.8 66.2 67.3"),
        ((105.1, 104.8, 105.4), "105 104 106"),
        ((1.003, 1.001, 1.004), "1.00 1.00 1.01"),
        ((-0.1234, -0.1234, -0.1233), "-0.123 -0.124 -0.123"),
        ((12345.6, 12345.2, 12345.4), "12,346 12,345 12,346"),
        ((2.5, 2.5, 2.5 + 1e-13), "2.50 2.50 2.50"),
    ],
)
def test_a_sentence_and_a_table_give_a_value_the_same_digits(values, text):
    assert wording.interval(*values) == "{} (95% interval {} to {})".format(*text.split())
    table = Table("", pd.DataFrame([values], columns=["estimate", "low", "high"]))
    assert table.worded().rows == [text.split()]


def test_health_accounts_for_every_check(rng):
    notebook = ask("health", simulated.sweep(rng))
    pattern = r"Of (\d+) checks, (\d+) passed, (\d+) failed.* and (\d+) could not be made"
    total, *parts = map(int, re.search(pattern, notebook.said).groups())
    assert total == sum(parts) == len(notebook.table)
    impossible = notebook.table.query("verdict == 'not checked'")
    assert len(impossible) == parts[-1] > 0
    assert all(check in notebook.said for check in impossible.check)


@pytest.mark.parametrize(
    ("columns", "advised"),
    [
        ({"build": list("aabb"), "<score>": [1.5, 2.5, 3.25, 4.5]}, "-p y '<score>'"),
        ({"build": list("aabb"), "note": list("wxyz")}, "--roles NAME=metric"),
        ({"requests_per_s": [5.0]}, "There is one run"),
        ({"requests_per_s": [5.0, 6.5], "label": ["x", "y"]}, "--roles label=factor"),
        ({"workers": [1, 1, 2, 2], "fds": [5, 6, 7, 9]}, "-p by workers -p y fds"),
    ],
)
def test_with_no_answer_it_says_why_and_what_to_pass(columns, advised):
    study = open_study(pd.DataFrame(columns))
    report = Report([study], [Section("health", "Trust?")], [Section("memory", "Cost?", "pmap")])
    assert advised in " ".join(as_text(report, 100).split())
    screen = first_screen(report)
    assert "No notebook can answer" in screen and "<score>" not in screen
    assert Report([study], [Section("versus", "Better?")], []).advice == []
