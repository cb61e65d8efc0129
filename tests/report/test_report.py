"""Which notebooks a report runs, with what, and in which order. Most tests start no kernel."""

import json
import shutil
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

import simulated
from analysis import bundled, catalogue
from analysis.answers import Answer
from httpstudy.cli import main
from httpstudy.report import build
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
        self.answers, self.usual = {}, Answer({"a": "It is 2 s (1 to 3)."}, [])

    def __call__(self, notebook, folder, parameters):
        self[folder.name] = parameters
        folder.mkdir()
        for name in (f"{folder.name}.csv", "same.csv"):
            (folder / name).write_text(folder.name)
        data, metadata = self.answers.get(folder.name, self.usual)._repr_mimebundle_()
        output = new_output("display_data", data, metadata=json.loads(json.dumps(metadata)))
        return new_notebook(cells=[new_code_cell(outputs=[output])])


@pytest.fixture
def kernels(monkeypatch):
    monkeypatch.setattr(build, "execute", kernels := Kernels())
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
    kernels.answers["crossover"] = Answer({}, [], "a third size")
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


def test_a_printed_answer_gives_its_first_line_to_the_table():
    printed = new_output("stream", text="It is 42.\nOr so.")
    cell = new_code_cell(outputs=[printed], metadata={"tags": ["answer"]})
    (section := Section("mine", "Mine")).read(new_notebook(cells=[cell]))
    assert [text for _, text in section.brief] == ["It is 42."]


def test_a_broken_notebook_is_named(study, capsys):
    Path("own/cut.ipynb").write_bytes((bundled.NOTEBOOKS / "memory.ipynb").read_bytes()[:99])
    assert main(["report", study, "--notebooks", "own"]) == 2
    assert "cut.ipynb" in capsys.readouterr().err


@pytest.mark.parametrize("words", [1, 30, 500])
def test_the_terminal_gets_at_most_40_lines(study, kernels, capsys, words):
    kernels.usual = Answer({f"\x1b[2J{n}": "Long " * words for n in range(6)}, [])
    assert main(["report", study, "-p", "y", "requests_per_s"]) == 0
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
    Path("report").mkdir()
    (last := Path("report/index.html")).write_text("the last")
    assert main(["report", study]) == 2
    assert capfd.readouterr().err == f"httpstudy: {only['picky'].path}: runs.csv:3: too few\n"
    assert [path.read_text() for path in last.parent.iterdir()] == ["the last"]
