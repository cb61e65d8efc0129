"""`report` and `compare` on a folder of h2load output, named as people name it."""

import itertools
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import notebook_run
from analysis import load_runs
from analysis.files import REPORT_LIST
from analysis.notebook.study import Study
from analysis.topics import check_runs, run_deviations
from httpstudy.cli import main
from httpstudy.report.placing import put_in_place

PATTERN = "{protocol}_c{connections}_run{repetition}.txt"
H2LOAD = """starting benchmark...
finished in {seconds:.2f}s, {rate:.2f} req/s, 1.00MB/s
requests: 900000 total, 900000 started, 900000 done, 900000 succeeded, 0 failed, 0 errored, 0 timeout
status codes: 900000 2xx, 0 3xx, 0 4xx, 0 5xx
traffic: 14.65MB (15363000) total, 279.79KB (286500) headers (space savings 0.00%), 14.31MB (15000000) data
                     min         max         mean         sd        +/- sd
time for request:      180us     23.89ms       353us      1.15ms    99.40%
req/s           :    1778.12     1802.80     1794.24        8.31    70.00%
"""  # noqa: E501


@pytest.fixture
def results(tmp_path, rng):
    """HTTP/2 has 0.8 of HTTP/1.1's rate, and each repetition 1.05 of the one before."""
    folder = tmp_path / "results"
    folder.mkdir()
    loads = {1: 3600, 10: 17000, 50: 9000}
    for (name, share), load, run in itertools.product([("h1", 1), ("h2", 0.8)], loads, (1, 2, 3)):
        rate = loads[load] * share * 1.05**run * rng.lognormal(0, 0.001)
        text = H2LOAD.format(seconds=900000 / rate, rate=rate)
        (folder / f"{name}_c{load}_run{run}.txt").write_text(text)
    return folder


def report(out, files, study=None):
    scratch = out / ".scratch"
    scratch.mkdir(parents=True)
    for name in files:
        (scratch / name).write_text(f"the report's {name}")
    put_in_place(
        {name: scratch / name for name in files},
        Study(pd.DataFrame(), path=study, out=out),
        out,
        scratch,
    )
    scratch.rmdir()
    return {path.name for path in out.iterdir()} - {REPORT_LIST}


@pytest.mark.parametrize("line", ["report results", "export results", "compare results results"])
def test_a_command_names_the_pattern_that_it_lacks(results, capsys, monkeypatch, line):
    monkeypatch.chdir(results.parent)
    assert main(line.split()) == 2
    assert f"Try --pattern {shlex.quote(PATTERN)}," in capsys.readouterr().err


def test_no_pattern_is_proposed_for_a_folder_without_measurements(tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("hello")
    assert main(["export", str(tmp_path)]) == 2
    assert "no runs.csv here; give a pattern" in capsys.readouterr().err


def test_compare_two_selections_from_one_study(results, capsys):
    (results / "bench.sh").write_text("h2load")
    sides = ["compare", "protocol=h1", "protocol=h2", "--pattern", PATTERN, "--format", "json"]
    assert main(sides) == 2
    assert "add --study" in capsys.readouterr().err
    assert main([*sides, "--study", str(results)]) == 1
    answer = json.loads(capsys.readouterr().out)
    rates = [cell for cell in answer["cells"] if cell["metric"] == "requests_per_s"]
    assert [cell["ratio"] for cell in rates] == pytest.approx([0.8] * 3, rel=0.01)
    assert any("bench.sh" in warning for warning in answer["warnings"])


def test_inspect_leads_with_what_can_be_answered(results, capsys):
    assert main(["inspect", str(results)]) == 0
    output = capsys.readouterr().out
    assert output.rindex(": can answer") < output.index(": cannot answer")
    assert re.search(r"not measured: .{,200} and \d+ more\n", output)


@pytest.mark.skipif(os.name != "posix", reason="needs a broken pipe")
@pytest.mark.parametrize("command", ["init", "--help"])
def test_a_closed_pipe_is_no_message(tmp_path, command):
    reader, writer = os.pipe()
    os.close(reader)
    call = [sys.executable, "-c", "import sys, httpstudy.cli; sys.exit(httpstudy.cli.main())"]
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    done = subprocess.run(
        [*call, command, tmp_path], stdout=writer, stderr=subprocess.PIPE, env=buffered, check=False
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_second_report_removes_only_what_the_first_left(tmp_path):
    report(tmp_path, ["index.html", "memory.csv", "memory.md", "anova.csv", "loss.csv"])
    (tmp_path / "memory.md").write_text("edited")
    (tmp_path / "memory-mine.png").write_text("mine")
    left = report(tmp_path, ["index.html", "health.csv"], study=tmp_path / "loss.csv")
    assert left == {"index.html", "health.csv", "memory.md", "memory-mine.png", "loss.csv"}


@pytest.mark.parametrize("content", ["", "[1]", '{"mine.txt": null}'])
def test_a_damaged_list_removes_nothing(tmp_path, content):
    (tmp_path / REPORT_LIST).write_text(content)
    (tmp_path / "mine.txt").write_text("mine")
    assert report(tmp_path, ["index.html"]) == {"index.html", "mine.txt"}


def test_a_report_spares_the_users_notebooks(results, tmp_path, capsys):
    out = tmp_path / "notebooks"
    assert main(["init", str(out)]) == 0
    before = {path: path.read_bytes() for path in out.iterdir()}
    assert main(["report", str(results), "--pattern", PATTERN, "--out", str(out)]) == 2
    assert re.search("would replace your .*anova.ipynb", capsys.readouterr().err)
    assert {path: path.read_bytes() for path in out.iterdir()} == before


@pytest.mark.parametrize("place", [".", "report"])
def test_a_report_inside_the_study_is_not_a_missed_file(results, place):
    report(results / place, ["index.html", "anova.csv"])
    (results / place / "todo.txt").write_text("mine")
    with pytest.warns(UserWarning, match=f"pattern: {Path(place, 'todo.txt').as_posix()}.$"):
        load_runs(results, PATTERN)


def test_runs_sorted_by_name_are_not_taken_for_the_order_of_measuring(results):
    runs = load_runs(results, PATTERN)
    checks = check_runs(runs).set_index("check")
    drift = re.search(r"first run to its last.* by (\S+)%", checks.observed["drift"])
    assert float(drift[1]) == pytest.approx(100 * (1.05 - 1 / 1.05), abs=0.3)
    assert checks.verdict["dependence"] == "not checked"

    taken = runs.sort_values("repetition", kind="stable")
    assert check_runs(taken).set_index("check").verdict["dependence"] != "not checked"
    assert set(run_deviations(taken).Group) != set(run_deviations(runs).Group)


def test_anova_gives_the_lead_in_words_and_labels_that_do_not_overlap(results):
    done = notebook_run.run("anova", data=results, pattern=PATTERN)
    span = r"HTTP/2 ÷ HTTP/1.1 .*?from (\S+) .* connections? to (\S+) "
    ratios = re.search(span, repr(done.tagged["answer"][0])).groups()
    assert list(map(float, ratios)) == pytest.approx([0.8, 0.8], rel=0.01)

    figures = [shown.figure for shown in done.shown if hasattr(shown, "png")]
    narrowest = max(figures, key=lambda figure: len(figure.axes))
    narrowest.draw_without_rendering()
    boxes = [label.get_window_extent() for label in narrowest.axes[0].get_xticklabels()]
    assert len(boxes) >= 2
    assert (np.diff([x for box in boxes for x in (box.x0, box.x1)]) > 0).all()
