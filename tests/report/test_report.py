"""Which notebooks a report runs, with what, and in which order. Most tests start no kernel."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

import simulated
from analysis import bundled
from analysis.notebook.answers import Answer
from analysis.notebook.findings import Finding
from httpstudy.cli import main
from httpstudy.report import build, catalogue
from httpstudy.report.scratch import scratch_folder
from httpstudy.report.section import Section


@pytest.fixture
def study(tmp_path, monkeypatch, rng):
    """A sweep of two protocols over file sizes, in the working directory."""
    monkeypatch.chdir(tmp_path)
    simulated.sweep(rng).to_csv("runs.csv", index=False)
    Path("own").mkdir()
    return "runs.csv"


class Kernels(dict):
    """Stands in for papermill, and keeps each notebook's parameters."""

    def __init__(self):
        self.answers = {}
        self.usual = Answer([Finding.of("It is 2 s (1 to 3).", "a", "measured")], [])

    def __call__(self, notebook, folder, parameters, kernel):
        self[folder.name] = parameters
        folder.mkdir()
        for name in (f"{folder.name}.csv", "same.csv"):
            (folder / name).write_text(folder.name)
        data, metadata = self.answers.get(folder.name, self.usual)._repr_mimebundle_()
        output = new_output("display_data", data, metadata=json.loads(json.dumps(metadata)))
        return new_notebook(cells=[new_code_cell(outputs=[output])])


@pytest.fixture(scope="module")
def few_notebooks(tmp_path_factory):
    """One of each kind that a report treats apart. Screening all takes most of a second."""
    folder = tmp_path_factory.mktemp("bundled")
    questions = ["memory", "crossover", "compare", "versus", "anova", "health", "planning"]
    for name in [*questions, "explore", "start", "template"]:
        shutil.copy(bundled.NOTEBOOKS / f"{name}.ipynb", folder)
    return folder


@pytest.fixture
def kernels(monkeypatch, few_notebooks):
    monkeypatch.setattr(bundled, "NOTEBOOKS", few_notebooks)
    kernels = Kernels()
    monkeypatch.setattr(build, "execute", kernels)
    return kernels


def names(study, typed=None, folder=None):
    report = build.build_report(Path("report"), {"data": study}, typed or {}, folder)
    return [[section.name for section in part] for part in (report.answered, report.unanswered)]


def own(name, *sources, **about):
    cells = list(map(new_code_cell, sources))
    nbformat.write(new_notebook(cells=cells, metadata={"httpstudy": about}), f"own/{name}.ipynb")


def test_it_leads_with_what_the_study_varied(study, kernels, rng):
    assert names(study)[0][:2] == ["crossover", "versus"]
    assert names(study, {"candidate": "protocol=h3"})[0][0] == "compare"
    simulated.sweep(rng, server=["a", "b"]).to_csv(study, index=False)
    assert names(study)[0][:2] == ["versus", "crossover"]
    assert names(shutil.copy(study, "my-planning.csv"))[0][:2] == ["planning", "versus"]


def test_a_parameter_goes_to_those_that_have_it(study, kernels):
    typed = ["-p", "crossover.y=on", "-p", "y", "2024_01", "-p", "width", "1e-2"]
    assert main(["report", *typed, "-p", "between=h2,h3", study]) == 0
    assert kernels["crossover"] == {"data": study, "y": "on", "between": "h2,h3"}
    assert kernels["planning"] == {"data": study, "y": "2024_01", "width": 0.01}
    assert "memory" not in kernels


def test_a_parameter_lifts_the_screen(study, kernels, rng):
    simulated.sweep(rng).rename(columns={"file_size_kb": "size"}).to_csv(study, index=False)
    assert "crossover" in names(study)[1]
    assert "crossover" in names(study, {"x": "size"})[0]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("-p betwen=a,b", "'between'"),
        ("-p crosover.y a", "'crossover.y'"),
        ("-p skip_bad true", "--skip-bad"),
        ("-p roles day=fact", "--roles"),
        ("--roles protocol=colour", "'colour'"),
        ("--roles protocl=fact", "'protocol'"),
        ("-p between", "one value"),
        ("-p between h2 h3", "one value"),
        ("--notebooks own", "no notebooks"),
        ("--notebooks none", "no such folder"),
    ],
)
def test_a_wrong_option_is_one_line(study, kernels, capsys, options, named):
    assert main(["report", study, *options.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line
    assert not Path("report").exists()


def test_a_notebook_that_stops_is_listed_and_writes_nothing(study, kernels):
    kernels.answers["crossover"] = Answer([], [], "a third size")
    assert "crossover" in names(study)[1]
    assert "a third size" in Path("report/index.html").read_text("utf-8")
    assert not Path("report/crossover.csv").exists()


def test_unchanged_copies_are_screened_and_no_other_is_passed_over(study, kernels):
    before = names(study)
    assert main(["init", "own"]) == 0
    assert names(study, folder=Path("own")) == before
    own("memory", "data = ''")
    own("template", "data = ''")
    own("draft", "1", report=False)
    answered, unanswered = names(study, folder=Path("own"))
    assert set(answered) - set(before[0]) == {"memory", "template"}
    assert "draft" in unanswered
    assert Path("report/same.csv").read_text() == "crossover"
    assert Path("report/memory-same.csv").read_text() == "memory"


def test_a_plain_copy_of_any_bundled_notebook_is_not_taken_for_edited(tmp_path):
    assert main(["init", str(tmp_path)]) == 0
    copies = catalogue.notebooks(tmp_path)
    assert list(copies) == list(catalogue.notebooks())
    assert {(copy.path.parent, copy.edited) for copy in copies.values()} == {(tmp_path, False)}


def test_a_printed_answer_gives_its_first_line_to_the_table():
    printed = new_output("stream", text="It is 42.\nOr so.")
    cell = new_code_cell(outputs=[printed], metadata={"tags": ["answer"]})
    section = Section("mine", "Mine")
    section.read(new_notebook(cells=[cell]))
    assert [finding.text for finding in section.brief] == ["It is 42."]


def test_the_page_goes_by_an_answers_fields_and_not_by_its_text(study, kernels):
    text = "It is 2 s (1 to 3).\nWarning: this line is <no> warning."
    findings = [Finding.of(text, "a: b", "measured"), Finding.of("It is 4.", "c", "published")]
    kernels.usual = Answer(findings, ["A doubt\nof two lines."])
    section = build.build_report(Path("report"), {"data": study}, {}, None).answered[0]
    assert (section.findings, section.warnings) == (findings, ["A doubt\nof two lines."])
    page = Path("report/index.html").read_text("utf-8")
    assert '>a: b</span> It is <b>2 s</b> <span class="bounds">(1 to 3)</span>.' in page
    assert ">c (published)</span> It is 4." in page
    assert "&lt;no&gt;" in page and "<no>" not in page


def test_roles_reach_the_notebooks_and_one_that_lacks_them_is_named(study, kernels, capsys):
    own("current", "data = ''\nroles = ''")
    own("older", "data = ''")
    assert main(["report", study, "--notebooks", "own", "--roles", "file_size_kb=fact"]) == 0
    assert kernels["current"] == {"data": study, "roles": "file_size_kb=fact"}
    printed = capsys.readouterr()
    assert "which vary protocol (HTTP/2 and HTTP/3)." in " ".join(printed.out.split())
    (warning,) = printed.err.splitlines()
    assert "--roles" in warning and "older" in warning and "current" not in warning
    assert "has no parameter roles" in Path("report/index.html").read_text("utf-8")


def test_a_broken_notebook_is_named(study, capsys):
    Path("own/cut.ipynb").write_bytes((bundled.NOTEBOOKS / "memory.ipynb").read_bytes()[:99])
    assert main(["report", study, "--notebooks", "own"]) == 2
    assert "cut.ipynb" in capsys.readouterr().err


@pytest.mark.parametrize("words", [1, 30, 500])
def test_the_terminal_gets_at_most_40_lines(study, kernels, capsys, words):
    for number in range(15):
        own(f"question_{number}", "data = ''")
    kernels.usual = Answer([Finding("Long " * words, f"\x1b[2J{n}") for n in range(6)], [])
    assert main(["report", study, "--notebooks", "own"]) == 0
    progress, *lines, last = capsys.readouterr().out.splitlines()
    assert set(kernels) < set(progress.split())
    assert 10 < len(lines) <= 38
    assert all(line.isprintable() and len(line) <= 100 for line in lines)
    assert "memory" in " ".join(lines[-3:])
    assert Path(last.split()[-1]).is_file()


def test_a_data_error_is_one_line_and_leaves_the_last_report(study, monkeypatch, capfd):
    own("picky", "from analysis import DataError\nraise DataError('too few', 'runs.csv', 3)")
    only = {"picky": catalogue.notebooks(Path("own"))["picky"]}
    monkeypatch.setattr(catalogue, "notebooks", lambda _: only)
    last = released_report({"index.html": "the last"})
    assert main(["report", study]) == 2
    assert capfd.readouterr().err == f"httpstudy: {only['picky'].path}: runs.csv:3: too few\n"
    assert contents("report") == last


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def write(files):
    for name, text in files.items():
        Path("report", name).parent.mkdir(parents=True, exist_ok=True)
        Path("report", name).write_text(text)


def released_report(files):
    digests = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in files.items()}
    write(files | {".httpstudy-report.json": json.dumps(digests)})
    return contents("report")


@pytest.mark.parametrize("name", ["index.html", "anova.csv", "anova.md", "anova.ipynb"])
@pytest.mark.parametrize("earlier", [False, True])
def test_a_users_file_is_refused_before_anything_runs(study, kernels, capsys, name, earlier):
    if earlier:
        released_report({name: "the last"})
    write({name: "mine"})
    before = contents("report")
    assert main(["report", study]) == 2
    assert f"would replace your {name}," in capsys.readouterr().err
    assert not kernels and contents("report") == before


def test_a_file_whose_name_no_code_shows_is_spared_too(study, kernels, capsys):
    write({"same.csv": "mine"})
    before = contents("report")
    assert main(["report", study]) == 2
    assert "would replace your same.csv," in capsys.readouterr().err
    assert contents("report") == before


def test_a_report_replaces_the_last_and_clears_only_what_killed_ones_left(study, kernels):
    released_report({"index.html": "the last", "old/table.csv": "stale", "../outside": "mine"})
    killed = [".report-httpstudy-a1_b2c3d/anova/anova.csv", ".report-a1_b2c3d/anova/anova.csv"]
    mine = [".report-settings/notes.txt", ".report-20240101/index.html", "anova-mine.png"]
    write(dict.fromkeys(killed + mine, "text"))
    assert main(["report", study]) == 0
    assert "<html" in Path("report/index.html").read_text()
    assert all(Path("report", name).exists() for name in [*mine, "../outside"])
    assert len(list(Path("report").glob(".report-*"))) == 2
    assert not Path("report/old/table.csv").exists()


def test_a_report_that_was_stopped_while_its_files_moved_is_replaced(study, kernels, monkeypatch):
    released_report({"index.html": "the last", "same.csv": "the last"})
    replace = Path.replace

    def stopping(path, target):
        if target.name == "same.csv":
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", stopping)
        assert main(["report", study]) == 130
    assert Path("report/index.html").read_text() != "the last"
    assert main(["report", study]) == 0


@pytest.mark.skipif(os.name != "posix", reason="needs flock")
def test_a_running_report_is_not_taken_for_a_killed_one(study, kernels, capsys):
    with scratch_folder(Path("report"), []) as scratch:
        assert main(["report", study]) == 2
        assert scratch.exists()
    assert "another httpstudy report" in capsys.readouterr().err
