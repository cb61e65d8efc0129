"""The widgets of the notebook `explore`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import ipywidgets as widgets
import pandas as pd

from analysis import bundled, wording
from analysis.display import Picture, Text
from analysis.errors import DataError
from analysis.parameters import as_selection, selected
from analysis.stats.factors import design_factors, levels
from analysis.study import Study, open_study
from analysis.view import View
from analysis.vocabulary import FACTORS, FACTS

_AXES = {"y": "metric", "x": "against", "by": "series"}
_WRAPPING = {"flex_flow": "row wrap"}


class Controls:
    """A study, a metric, axes and filters to choose; the view; one run of it; and its code."""

    def __init__(self, view: View) -> None:
        self._view, self._busy = view, False
        self.study = widgets.Combobox(
            view.study.data,
            options=[bundled.PREFIX + name for name in bundled.studies()],
            description="study",
            placeholder="a path, then Enter",
            continuous_update=False,
        )
        self.axes = {name: widgets.Dropdown(description=label) for name, label in _AXES.items()}
        self.logs = {
            name: widgets.Checkbox(getattr(view, name), description=name.replace("_", " "))
            for name in ("log_x", "log_y")
        }
        self.filters: dict[str, Any] = {}
        self.run = widgets.Dropdown(description="run", layout={"width": "90%"})
        self.says, self.run_says, self.code = widgets.HTML(), widgets.HTML(), widgets.HTML()
        self.picture, self.run_picture = (widgets.Image(width=770) for _ in range(2))
        self._filter_box = widgets.HBox(layout=_WRAPPING)
        settings = [*self.axes.values(), *self.logs.values()]
        choices = widgets.HBox([self.study, *settings], layout=_WRAPPING)
        below = [self.says, self.picture, self.run, self.run_says, self.run_picture, self.code]
        self.box = widgets.VBox([choices, self._filter_box, *below])
        self._watch(self.study, self._open)
        self._watch(self.run, self._drill_down)
        for control in settings:
            self._watch(control, self._redraw)
        self._guarded(lambda: self._offer(view))

    def _watch(self, control: Any, action: Callable[[], None]) -> None:
        control.observe(lambda _: self._guarded(action), "value")

    def _guarded(self, action: Callable[[], None]) -> None:
        """Act once, however many controls the action sets, and show a fault in place."""
        if self._busy:
            return
        self._busy = True
        try:
            action()
        except (DataError, OSError) as error:
            self.says.value = Text(asides=[str(error)])._repr_html_()
            self.code.value = self.run_says.value = ""
            self.run.options, self.run.layout.display = [], "none"
            _show(self.picture, None)
            _show(self.run_picture, None)
        finally:
            self._busy = False

    def _open(self) -> None:
        # The notebook's pattern, columns and selection belong to the notebook's own study.
        first = self._view.study
        self._whole: Study | None = None  # or a filter would draw the old study under a bad name
        self._offer(View(first if self.study.value == first.data else open_study(self.study.value)))

    def _offer(self, view: View) -> None:
        """Fill the controls from a study, and draw its first view."""
        self._whole = replace(view.study, out=None)
        runs = view.study.runs
        factors = design_factors(runs, view.y)
        numbers = runs.select_dtypes("number").dropna(axis=1, how="all")
        metrics = [name for name in numbers if name not in (*factors, *FACTORS, *FACTS)]
        for name, control in self.axes.items():
            value = getattr(view, name)
            control.options = list(dict.fromkeys([*(metrics if name == "y" else factors), value]))
            control.value = value
        self.filters = {factor: _filter(runs[factor]) for factor in factors}
        for control in self.filters.values():
            self._watch(control, self._redraw)
        self._filter_box.children = list(self.filters.values())
        self._redraw()

    def _redraw(self) -> None:
        if (whole := self._whole) is None:
            return
        chosen = {name: list(box.value) for name, box in self.filters.items() if box.value}
        options = whole.options | {"select": as_selection(whole.options.get("select")) | chosen}
        study = replace(whole, runs=selected(whole.runs, chosen), options=options)
        settings = {name: control.value for name, control in (self.axes | self.logs).items()}
        self._shown = view = View(study, **settings)
        _show(self.picture, view.figure())
        self.says.value = Text(view.sentence)._repr_html_()
        self.code.value = view.code()._repr_html_()
        runs = view.shown.sort_values([view.by, view.x]) if "run" in view.shown else view.shown[:0]
        names = {"choose a run to look into": ""}
        for run in runs.to_dict("records"):
            where = wording.condition({factor: run[factor] for factor in (view.by, view.x)})
            value = f"{wording.number(run[view.y])} {wording.unit(view.y)}"
            names[f"{run['run']}: {run['Group']}, {where}; {value}"] = run["run"]
        self.run.options = list(names.items())
        self.run.index, self.run.layout.display = 0, None if len(runs) else "none"
        self._drill_down()

    def _drill_down(self) -> None:
        found = self._shown.run(self.run.value) if self.run.value else None
        _show(self.run_picture, found if isinstance(found, Picture) else None)
        self.run_says.value = found._repr_html_() if isinstance(found, Text) else ""

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        text = "Run this cell in JupyterLab to get the controls."
        return {**self.box._repr_mimebundle_(**options), "text/plain": text}


def controls(study: Study, runs: pd.DataFrame, **axes: Any) -> Controls:
    """Widgets that change a view of these runs. They need a running kernel."""
    return Controls(View(replace(study, runs=runs), **axes))


def _filter(column: pd.Series) -> Any:
    """A list to pick from. With nothing picked, every value stays."""
    values = pd.Series(levels(column)).tolist()
    options = [(wording.level(value), value) for value in values]
    return widgets.SelectMultiple(
        options=options,
        description=str(column.name),
        rows=min(len(options), 4),
        style={"description_width": "initial"},
        layout={"width": "auto", "margin": "2px 20px 2px 2px"},
    )


def _show(image: Any, picture: Picture | None) -> None:
    image.value = picture.png if picture else b""
    image.layout.display = None if picture else "none"
