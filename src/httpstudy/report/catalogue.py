"""The notebooks that answer a question, as their own metadata describes them."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from analysis import bundled, topics
from analysis.design.columns import has
from analysis.design.roles import design_of
from analysis.errors import DataError
from analysis.notebook.groups import choose_metric, sweeping

_NO_QUESTIONS = ("start", "template")
_ASSIGNMENT = re.compile(r"(?m)^(\w+) *(?::[^=\n]+)?= *(.*)")

Cell = Any  # of a notebook, as JSON or nbformat gives it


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
    leads: str = ""  # a function of `analysis.topics` that keeps the runs taken for this question
    instead_of: tuple[str, ...] = ()  # the notebooks that would misread the runs of `leads`
    report: bool = True

    def is_the_question(self, runs: pd.DataFrame) -> bool:
        """Return whether the runs were plainly taken to answer this, as a soak test's are."""
        return bool(self.leads) and len(_kept_by(self.leads, runs)) > 0

    def may_answer(self, runs: pd.DataFrame) -> bool:
        """Return whether it is worth running with its default parameters. Nothing is fitted."""
        if self.is_the_question(runs):
            return True
        if self.runs:
            runs = _kept_by(self.runs, runs)
        elif self.asks:
            return False
        y = choose_metric(runs, among=self.metrics)
        if self.metrics and not has(runs, y):
            return False
        for choices in self.varies:
            swept = self._first_sweep(runs, y, choices)
            if swept is None:
                return False
            runs = swept
        return len(runs) > 0

    def _first_sweep(self, runs: pd.DataFrame, y: str, choices: str) -> pd.DataFrame | None:
        """Return the runs that vary the first of these factors that any do."""
        factors = design_of(runs, metrics=[y]).cell if choices == "*" else choices.split("|")
        for factor in factors:
            if factor in runs:
                swept = sweeping(runs, y, [factor], least=self.values)
                if len(swept):
                    return swept
        return None


def displaced(among: Mapping[str, Notebook], runs: pd.DataFrame) -> dict[str, str]:
    """Return the notebooks that give way to one that leads, with what they need."""
    return {
        other: f"a designed study, and these runs were taken for {name}"
        for name, notebook in among.items()
        if notebook.instead_of and notebook.is_the_question(runs)
        for other in notebook.instead_of
    }


def _kept_by(function: str, runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that a function of `analysis.topics` keeps. Some return more after those."""
    kept = getattr(topics, function)(runs)
    return kept[0] if isinstance(kept, tuple) else kept


def notebooks(folder: Path | None = None) -> dict[str, Notebook]:
    """Return the questions in a report's order. Those in `folder` add to or replace the bundled."""
    found = {path.stem: _read(path) for path in bundled.NOTEBOOKS.glob("*.ipynb")}
    if folder:
        for path in _own_paths(folder):
            found[path.stem] = _read_own(path, original=found.get(path.stem))
    names = [name for name in found if found[name].edited or name not in _NO_QUESTIONS]
    names.sort(key=lambda name: (found[name].order, name))
    return {name: found[name] for name in names}


def _own_paths(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise DataError("no such folder", folder)
    paths = sorted(folder.glob("[!.]*.ipynb"))
    if not paths:
        raise DataError("no notebooks here", folder)
    return paths


def _read_own(path: Path, original: Notebook | None) -> Notebook:
    """Return a user's notebook. It is `edited` unless it is a plain copy of the bundled one."""
    notebook = _read(path, original)
    is_copy = original is not None and notebook == original._replace(path=path)
    return notebook._replace(edited=not is_copy)


def _read(path: Path, original: Notebook | None = None) -> Notebook:
    """Return a notebook. What its metadata leaves open, but for `report`, is as in `original`."""
    try:
        content = json.loads(path.read_bytes())
        cells = content["cells"]
        fields = original._asdict() if original else {}
        fields["report"] = True
        fields.update(content["metadata"].get("httpstudy", {}))
        fields.update(
            path=path,
            title=_title(cells) or path.stem,
            code=tuple(source for source in _sources(cells, "code") if source.strip()),
            defaults=_assigned_in(parameters_cell(cells)),
        )
        unknown = [key for key in fields if key not in Notebook._fields]
        if unknown:
            raise ValueError(f"there is no key {unknown[0]!r}")
        notebook = Notebook(**fields)
        return notebook._replace(order=float(notebook.order))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DataError(f"cannot read this notebook or its metadata: {error}", path) from None


def parameters_cell(cells: list[Cell]) -> Cell | None:
    """Return the cell tagged `parameters`, or else the first code that sets `data`, if any."""
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    for cell in code:
        if "parameters" in cell["metadata"].get("tags", ()):
            return cell
    for cell in code:
        if "data" in _assigned_in(cell):
            return cell
    return None


def _assigned_in(cell: Cell | None) -> dict[str, str]:
    """Return each name that a cell sets, with the code of its value."""
    return dict(_ASSIGNMENT.findall("".join(cell["source"]))) if cell else {}


def _sources(cells: list[Cell], kind: str) -> list[str]:
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == kind]


def _title(cells: list[Cell]) -> str:
    for text in _sources(cells, "markdown"):
        if text.startswith("# "):
            return text.splitlines()[0].removeprefix("# ")
    return ""
