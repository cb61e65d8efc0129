"""Putting a table or a folder to a notebook, and to the released copy that must agree with it."""

import io
import re
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd

from notebook_run import RELEASED, run, undrawn

_SCRATCH = tempfile.TemporaryDirectory()


def ask(name, data, *, whole=False, edit=None, **parameters):
    """The notebook's variables, with its `table` as written, its `answer`, and all that it `said`.

    It runs as far as its answer, or with `whole` to its end. One with an `edit` has no copy.
    """
    folder = Path(tempfile.mkdtemp(dir=_SCRATCH.name))
    if isinstance(data, pd.DataFrame):
        data.to_csv(data := folder / "given.csv", index=False)
    given = {"data": data, "until": None if whole else "answer", **parameters}
    with undrawn(), redirect_stdout(printed := io.StringIO()):
        now = run(name, out=folder / "now", edit=edit, **given)
        now.answer, now.table = now.tagged["answer"][0], pd.read_csv(folder / f"now/{name}.csv")
        shown = now.shown
        if not edit and (RELEASED / f"notebooks/{name}.txt").exists():
            shown = shown + run(f"released/{name}", out=folder / "copy", **given).shown
            pd.testing.assert_frame_equal(now.table, pd.read_csv(folder / f"copy/{name}.csv"))
    worded = [thing for thing in shown if not isinstance(thing, pd.DataFrame | pd.Series)]
    now.said = "\n".join([*map(repr, worded), printed.getvalue()])
    now.page = "".join(getattr(thing, "_repr_html_", str)() or "" for thing in shown)
    assert not re.findall(r".*\b(?:nan|None(?! of| in)|inf)\b.*", now.said)
    return now


def kinds(notebook):
    """The kinds of the warnings that its answer shows."""
    return [warning.kind for warning in notebook.answer.warnings]


def written(notebook, key):
    """One of its further tables."""
    return pd.read_csv(Path(notebook.out, f"{key}.csv"))
