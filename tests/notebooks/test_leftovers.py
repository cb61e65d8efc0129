"""After a cell fails, no other cell finds the values of the notebook's earlier run."""

import builtins
import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from analysis.errors import Unanswered
from analysis.notebook.cell_names import names_in
from analysis.notebook.leftovers import Leftovers

PARAMETERS = 'data = "{data}"  # a study, with runs\ny = "{y}"'
CELLS = {
    "parameters": PARAMETERS.format(data="a", y="rate"),
    "opening": "import math\nstudy = dict(STUDIES[data])",
    "runs": "runs = list(study[y])",
    "filter": "runs = [run for run in runs if run > 0]",
    "mean": "def mean():\n    return math.fsum(runs) / len(runs)\n\nfound = mean()",
    "answer": "shown.append(found)",
}
STUDIES = {"a": {"rate": [1, 3]}, "b": {"rate": [10, 30]}, "empty": {"rate": [0]}}


class Notebook:
    """Runs cells by their ids, as JupyterLab does. The watch begins where a study is opened."""

    def __init__(self, shell):
        self.shell, self.cells, self.shown = shell, dict(CELLS), []
        self.variables = shell.user_ns
        self.variables.update(STUDIES=STUDIES, shown=self.shown)
        self.run("parameters")
        Leftovers(shell)
        assert self.run(*list(CELLS)[1:]) == [2]

    def run(self, *ids):
        """Run these cells, or all, whether or not some fail, and return the answers shown."""
        self.shown.clear()
        for cell in ids or self.cells:
            self.shell.run_cell(self.cells[cell], store_history=True, cell_id=cell)
        return list(self.shown)

    def set(self, data="a", y="rate"):
        self.cells["parameters"] = PARAMETERS.format(data=data, y=y)


@pytest.fixture
def notebook(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("__IPYTHON__", "display"):  # which a shell leaves among the builtins
        monkeypatch.setattr(builtins, name, None, raising=False)
    quiet = {"HistoryManager": {"enabled": False}, "InteractiveShell": {"xmode": "Minimal"}}
    return Notebook(InteractiveShell(config=Config(quiet), ipython_dir=str(tmp_path)))


MISTAKES = {
    "no such study": PARAMETERS.format(data="typo", y="rate"),
    "no such metric": PARAMETERS.format(data="a", y="typo"),
    "no such metric in another study": PARAMETERS.format(data="b", y="typo"),
    "nothing to answer": PARAMETERS.format(data="empty", y="rate"),
    "no quotes": 'data = b\ny = "rate"',
    "an open quote": 'data = "b\ny = "rate"',
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_no_cell_answers_after_a_mistake_however_many_are_aborted(notebook, mistake):
    for aborted in range(len(CELLS)):
        notebook.cells["parameters"] = MISTAKES[mistake]
        waiting = list(CELLS)
        while notebook.shell.last_execution_succeeded:
            assert notebook.run(waiting.pop(0)) == []
        assert notebook.run(*waiting[aborted:], "answer") == []

        notebook.set()
        assert notebook.run() == [2]


def test_a_new_metric_counts_even_if_the_study_is_not_opened_again(notebook):
    notebook.set(y="typo")
    assert notebook.run("parameters", "runs", "answer") == []
    assert notebook.variables["study"] == STUDIES["a"]


def test_with_no_answer_the_cells_below_get_no_empty_table(notebook):
    notebook.variables["Unanswered"] = Unanswered
    notebook.cells["mean"] = "found = runs[:0]\nraise Unanswered"
    assert notebook.run() == [] and notebook.variables["runs"] == [1, 3]


def test_each_cell_below_names_the_one_that_failed(notebook, capsys):
    notebook.set(data="typo")
    notebook.run()
    below = [line for line in capsys.readouterr().out.splitlines() if "No result" in line]
    assert len(below) == 4 and all("since cell [8] stopped" in line for line in below)
    assert "`study`" in below[0] and "`found`" in below[-1]
    assert {"math", "data"} <= set(notebook.variables)


@pytest.mark.parametrize("typo", ["fuond", "runs = runs.srot()", "runs = sorted(runs", "new = 1/0"])
def test_a_typo_in_a_cell_of_ones_own_costs_nothing(notebook, typo, capsys):
    notebook.run()
    notebook.cells["own"] = typo
    assert notebook.run("own", "mean", "answer") == [2]
    assert "Error" in capsys.readouterr().out


def test_a_second_study_leaves_the_first_alone(notebook):
    notebook.cells["second"] = "other = dict(STUDIES['b'])"
    notebook.cells["both"] = "shown.append(found + other['rate'][0])"
    assert notebook.run() == notebook.run() == [2, 12]
    notebook.cells["second"] = "other = dict(STUDIES['typo'])"
    assert notebook.run("second", "both", "answer") == [2]


def test_a_variable_that_is_used_anew_outdates_nothing(notebook):
    notebook.cells["reuse"] = "study = dict(STUDIES['b'])\nruns = list(study[y])"
    notebook.cells["typo"] = "fuond"
    notebook.run()
    notebook.run()
    assert notebook.run("answer") == [2]


def test_nothing_is_forgotten_without_an_error(notebook):
    notebook.set(data="b")
    assert notebook.run("parameters", "opening", "answer") == [2]


@pytest.mark.parametrize("timed", ["%%time\nfound = sum(runs)", "%time found = sum(runs)"])
def test_a_timed_cell_is_followed_too(notebook, timed):
    del notebook.variables["found"]
    notebook.cells = {"timed" if cell == "mean" else cell: CELLS[cell] for cell in CELLS}
    notebook.cells["timed"] = timed
    assert notebook.run() == [4]
    notebook.set(data="typo")
    assert notebook.run("parameters", "opening", "answer") == []


@pytest.mark.parametrize(
    ("source", "needs", "assigns"),
    [
        ("a = f(a)", "a f", "a"),
        ("a = b\nc = a", "b", "a c"),
        ("for a in b:\n    c, d = a", "b", "a c d"),
        ("a = [b for b in c if d]", "c d", "a"),
        ("def f(a):\n    b = a\n    return b + c", "c", "f"),
        ("import a.b\nfrom c import d as e", "", ""),
        ("a = await b", "b", "a"),
        ("a = b(  # c\nd = a", "b", "a d"),
    ],
)
def test_the_names_in_a_cell(source, needs, assigns):
    assert names_in(source) == (set(needs.split()), set(assigns.split()))
