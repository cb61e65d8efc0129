"""The notebooks that answer a question, as their own metadata describes them."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from analysis import bundled, topics
from analysis.errors import DataError
from analysis.groups import choose_metric, sweeping
from analysis.stats.factors import design_factors, has

_NO_QUESTIONS = ("start", "template")
_ASSIGNED = re.compile(r"(?m)^(\w+) *(?::[^=\n]+)?= *(.*)")


class Notebook(NamedTuple):
    """A notebook. From `order` on, the fields are the key `httpstudy` of its metadata.

    `needs` words the runs that an answer takes. The rest is a quick test for them: among those
    that the function `runs` of `analysis.topics` keeps, one of the `metrics` is recorded at
    `values` values of each factor that `varies`, where `a|b` takes either and `*` any.
    """

    path: Path
    title: str
    code: tuple[str, ...]
    defaults: dict[str, str]  # each parameter, with the code of its value
    edited: bool = False  # a user's own, or changed in code or metadata
    order: float = 0
    needs: str = "other runs"
    runs: str = ""
    metrics: tuple[str, ...] = ()
    varies: tuple[str, ...] = ()
    values: int = 2
    asks: str = ""  # a parameter without which it has no question
    report: bool = True

    def may_answer(self, runs: pd.DataFrame) -> bool:
        """Whether it is worth running with its default parameters. Nothing is fitted."""
        kept = getattr(topics, self.runs)(runs) if self.runs else runs[: 0 if self.asks else None]
        runs = kept[0] if isinstance(kept, tuple) else kept
        y = choose_metric(runs, among=self.metrics)
        if not self.varies:
            return has(runs, y) if self.metrics else len(runs) > 0
        for choices in self.varies:
            names = design_factors(runs, y) if choices == "*" else choices.split("|")
            swept = (sweeping(runs, y, [name], least=self.values) for name in names if name in runs)
            runs = next((rows for rows in swept if len(rows)), runs.iloc[:0])
        return len(runs) > 0


def notebooks(folder: Path | None = None) -> dict[str, Notebook]:
    """The bundled questions in a report's order. Those in `folder` add to them or replace them."""
    found = {path.stem: _read(path) for path in bundled.NOTEBOOKS.glob("*.ipynb")}
    own = sorted(folder.glob("[!.]*.ipynb")) if folder else []
    if folder and not own:
        raise DataError("no notebooks here" if folder.is_dir() else "no such folder", folder)
    for path in own:
        notebook = _read(path, like := found.get(path.stem))
        same = like and notebook == like._replace(path=path)
        found[path.stem] = notebook._replace(edited=not same)
    asked = [(name, n) for name, n in found.items() if n.edited or name not in _NO_QUESTIONS]
    return dict(sorted(asked, key=lambda item: (item[1].order, item[0])))


def _read(path: Path, like: Notebook | None = None) -> Notebook:
    """What the metadata leaves open is as in the notebook that this one is `like`."""
    try:
        content = json.loads(path.read_bytes())
        cells, about = content["cells"], content["metadata"].get("httpstudy", {})
        sources = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
        code = tuple(filter(str.strip, sources))
        start = parameters_cell(cells)
        defaults = dict(_ASSIGNED.findall("".join(start["source"]) if start else ""))
        read: Any = {"path": path, "title": _title(cells, path), "code": code, "defaults": defaults}
        notebook = (like or Notebook(**read))._replace(**{"report": True} | about | read)
        return notebook._replace(order=float(notebook.order))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DataError(f"cannot read this notebook or its metadata: {error}", path) from None


def parameters_cell(cells: list[Any]) -> Any:
    """The cell tagged `parameters`, or else the first code that sets `data`, or else None."""
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    tagged = (cell for cell in code if "parameters" in cell["metadata"].get("tags", ()))
    setting = (cell for cell in code if "data" in dict(_ASSIGNED.findall("".join(cell["source"]))))
    return next(tagged, None) or next(setting, None)


def _title(cells: list[Any], path: Path) -> str:
    texts = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    return next((text.splitlines()[0][2:] for text in texts if text.startswith("# ")), path.stem)


def answerable(runs: pd.DataFrame) -> dict[str, str | None]:
    """For each notebook of a report, None if it may answer, or else the runs that it needs."""
    asked = {name: notebook for name, notebook in notebooks().items() if notebook.report}
    return {name: None if n.may_answer(runs) else n.needs for name, n in asked.items()}
