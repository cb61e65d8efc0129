"""The notebooks that answer a question, as their own metadata describes them."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from analysis import bundled, topics
from analysis.errors import DataError
from analysis.groups import choose_metric, sweeping
from analysis.stats.factors import design_factors, has


class Notebook(NamedTuple):
    """All but `path` and `title` come from the key `httpstudy` of the notebook's metadata.

    `needs` words the runs that an answer takes. The rest is a quick test for them: among those
    that the function `runs` of `analysis.topics` keeps, one of the `metrics` is recorded at
    `values` values of each factor that `varies`, where `a|b` takes either and `*` any.
    """

    path: Path
    title: str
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
    if folder and not folder.is_dir():
        raise DataError("no such folder of notebooks", folder)
    found: dict[str, Notebook] = {}
    for path in [
        p for place in (bundled.NOTEBOOKS, folder) if place for p in place.glob("*.ipynb")
    ]:
        try:
            content = json.loads(path.read_bytes())
            cells, about = content["cells"], content["metadata"].get("httpstudy", {})
            if "answer" in (tag for cell in cells for tag in cell["metadata"].get("tags", ())):
                like = found.get(path.stem, Notebook(path, ""))
                found[path.stem] = like._replace(**about, path=path, title=_title(cells, path))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DataError(f"cannot read this notebook or its metadata: {error}", path) from None
    found.pop("template", None)
    return dict(sorted(found.items(), key=lambda item: (item[1].order, item[0])))


def _title(cells: list[Any], path: Path) -> str:
    texts = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    return next((text.splitlines()[0][2:] for text in texts if text.startswith("# ")), path.stem)


def answerable(runs: pd.DataFrame) -> dict[str, str | None]:
    """For each notebook of a report, None if it may answer, or else the runs that it needs."""
    asked = {name: notebook for name, notebook in notebooks().items() if notebook.report}
    return {name: None if n.may_answer(runs) else n.needs for name, n in asked.items()}
