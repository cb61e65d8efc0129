"""No notebook's files take the place of another's."""

import pandas as pd
import pytest

from analysis import DataError
from analysis.notebook.study import Study
from httpstudy.report.placing import files_kept_apart

TABLE = pd.DataFrame({"estimate": [2.0], "low": [1.0], "high": [3.0]})


def notebook(out, name, before=(), after=()):
    """Show tables before and after the answer, as a notebook of this name would."""
    study = Study(pd.DataFrame({"requests_per_s": [1.0]}), out=out)
    for table in before:
        study.show(table, TABLE)
    study.answer(name, TABLE, "It is {interval}.")
    for table in after:
        study.show(table, TABLE)


def captions(out):
    """The names of the tables in each Markdown file. LaTeX has those too, and each alone."""
    names = {path.stem for path in out.glob("*.csv")}
    found = {}
    for suffix in ("md", "tex"):
        found[suffix] = {
            path.stem: {name for name in names if f"{name} (measured)" in path.read_text("utf-8")}
            for path in out.glob(f"*.{suffix}")
        }
    tables = set().union(*found["md"].values())
    assert found["tex"] == found["md"] | {table: {table} for table in tables}
    return found["md"]


def test_notebooks_whose_names_begin_alike_keep_their_tables(tmp_path):
    for name in ("cpu", "cpu-cost", "cpu-idle"):
        notebook(tmp_path, name, before=[f"{name}-early"], after=[f"{name}-late"])
    assert captions(tmp_path) == {
        name: {f"{name}-early", f"{name}-late"} for name in ("cpu", "cpu-cost", "cpu-idle")
    }


def test_every_table_ends_under_the_name_of_the_answer(tmp_path):
    notebook(tmp_path, "mine", before=["mine-cpu-ratios", "early"], after=["mine-a-b", "late"])
    assert captions(tmp_path) == {"mine": {"mine-cpu-ratios", "early", "mine-a-b", "late"}}


def folders(root, **files_by_notebook):
    for name, files in files_by_notebook.items():
        (root / name).mkdir()
        for file in files:
            (root / name / file).touch()
    return [root / name for name in files_by_notebook]


def test_a_name_goes_to_its_namesake_or_else_to_the_first(tmp_path):
    written = folders(tmp_path, a=["b.csv", "same.md", "index.html"], b=["b.csv", "Same.md"])
    writers = {name: path.parent.name for name, path in files_kept_apart(written).items()}
    assert writers == {
        "b.csv": "b",
        "same.md": "a",
        "a-b.csv": "a",
        "a-index.html": "a",
        "b-Same.md": "b",
    }


def test_files_that_cannot_be_kept_apart_are_refused(tmp_path):
    written = folders(tmp_path, cost=["cost.csv"], cpu=["cost.csv"], other=["cpu-cost.csv"])
    with pytest.raises(DataError, match=r"cost and cpu both write cost\.csv"):
        files_kept_apart(written)
