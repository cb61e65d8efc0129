"""Running a notebook in this process, which is much quicker than starting a kernel."""

import ast
import json
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import matplotlib.pyplot as plt

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
RELEASED = Path(__file__).parent / "released"

# conftest.py makes this folder anew for each session, and all workers share it.
_SESSION = Path(os.environ.get("HTTPSTUDY_CACHE", ""))
if not _SESSION.name.startswith("httpstudy-tests-"):
    _own = tempfile.TemporaryDirectory()
    _SESSION = Path(_own.name)


def cells(notebook):
    """Each code cell's tags and code. `released/NAME` is the notebook as it was released."""
    path = Path(notebook)
    if not path.suffix:
        old = path.parent.name == "released"
        path = RELEASED / f"notebooks/{path.name}.txt" if old else NOTEBOOKS / f"{path}.ipynb"
    text = path.read_text("utf-8")
    if path.suffix != ".ipynb":
        parts = re.split(r"^# %%(.*)\n", text, flags=re.MULTILINE)[1:]
        return [(tags.split(), code) for tags, code in zip(parts[::2], parts[1::2], strict=True)]
    code = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    return [(cell["metadata"].get("tags", []), "".join(cell["source"])) for cell in code]


def run(notebook, /, *, until=None, edit=None, **parameters):
    """The notebook's variables, with what it has `shown`, that by tag, and whether it `stopped`.

    `edit` maps a tag to code that runs after the last cell with it, and `until` is a tag after
    whose last cell the run ends.
    """
    found, edit = cells(notebook), edit or {}
    last = {tag: at for at, (tags, _) in enumerate(found) for tag in tags}
    if missing := {*edit, until, "parameters" if parameters else None} - {*last, None}:
        raise LookupError(f"{notebook} has no cell tagged {missing}")
    shown, tagged, stopped = [], {tag: [] for tag in last}, False

    def display(*objects, **_):
        shown.extend(objects)

    names = {"__name__": "__main__", "display": display}
    plt.switch_backend("agg")
    plt.close("all")
    # With no shell, IPython's display prints, under whichever name it was imported.
    printing = mock.patch("IPython.core.display_functions.print", display, create=True)
    with printing, mock.patch.object(plt, "show"), plt.rc_context():
        for at, (tags, code) in enumerate(found[: last[until] + 1 if until else None]):
            start, ending = len(shown), [tag for tag in tags if last[tag] == at]
            try:
                _execute(code, f"{notebook}, code cell {at + 1}", names, shown)
                if "parameters" in ending:
                    for name, value in parameters.items():
                        names[name] = str(value) if isinstance(value, Path) else value
                for tag in ending:
                    _execute(edit.get(tag, ""), f"the edit of {tag}", names, shown)
            except BaseException as error:
                if not (stopped := type(error).__name__ == "SystemExit"):
                    raise
            finally:  # as under the inline backend, a cell shows and closes its pyplot figures
                figures = map(plt.figure, plt.get_fignums())
                shown += [each for each in figures if not any(each is seen for seen in shown)]
                plt.close("all")
            for tag in tags:
                tagged[tag] += shown[start:]
            if stopped:
                break
    return SimpleNamespace(**names | {"shown": shown, "tagged": tagged, "stopped": stopped})


def _execute(code, place, names, shown):
    tree = ast.parse(re.sub(r"^%(?=[a-z])", "# %", code, flags=re.MULTILINE), place)
    shows = tree.body and isinstance(tree.body[-1], ast.Expr) and not code.rstrip().endswith(";")
    final = ast.Expression(tree.body.pop().value) if shows else None
    exec(compile(tree, place, "exec"), names)
    if final and (value := eval(compile(final, place, "eval"), names)) is not None:
        shown.append(value)


def undrawn():
    """A context in which saving a figure writes one pixel. Drawing is most of a notebook's time."""

    def savefig(figure, target, **_):
        plt.imsave(target, [[0]], format="png")

    return mock.patch("matplotlib.figure.Figure.savefig", savefig)


def outputs(name, study=""):
    """The folder that a notebook writes from its example or a bundled `study`, once in a session.

    Only read it. Its figures are `undrawn`.
    """
    folder = _SESSION / "outputs" / f"{name}{study}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(dir=folder.parent))
        with undrawn():
            given = {"data": f"bundled:{study}"} if study else {}
            assert not run(name, out=scratch, **given).stopped, f"{name} stopped on its study"
        with suppress(OSError):  # another worker was first
            scratch.rename(folder)
    return folder
