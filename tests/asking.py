"""Putting a table or a folder to a notebook."""

import io
import re
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd

from notebook_run import run, undrawn

_SCRATCH = tempfile.TemporaryDirectory()
_RAW_VALUE = re.compile(r".*\b(?:nan|None(?! of| in)|inf)\b.*")


def ask(name, data, *, whole=False, edit=None, **parameters):
    """Return a notebook's variables, with its `table` as written, its `answer`, and all it `said`.

    It runs as far as its answer, or with `whole` to its end. No sentence may show a raw NaN,
    None or infinity.
    """
    folder = Path(tempfile.mkdtemp(dir=_SCRATCH.name))
    if isinstance(data, pd.DataFrame):
        data.to_csv(folder / "given.csv", index=False)
        data = folder / "given.csv"
    given = {"data": data, "until": None if whole else "answer", **parameters}
    printed = io.StringIO()
    with undrawn(), redirect_stdout(printed):
        notebook = run(name, out=folder / "out", edit=edit, **given)

    notebook.answer = notebook.tagged["answer"][0]
    notebook.table = written(notebook, name)
    worded = [thing for thing in notebook.shown if not isinstance(thing, pd.DataFrame | pd.Series)]
    notebook.said = "\n".join([*map(repr, worded), printed.getvalue()])
    rich = [thing for thing in notebook.shown if hasattr(thing, "_repr_html_")]
    notebook.page = "".join(thing._repr_html_() or "" for thing in rich)
    assert not _RAW_VALUE.findall(notebook.said)
    return notebook


def kinds(notebook):
    """Return the kinds of the warnings that a notebook's answer shows."""
    return [warning.kind for warning in notebook.answer.warnings]


def written(notebook, key):
    """Return the table that a notebook wrote as `KEY.csv`."""
    return pd.read_csv(Path(notebook.out, f"{key}.csv"))
