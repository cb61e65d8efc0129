"""The widgets that change a view, and what each of them does."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import ipywidgets as widgets
import pandas as pd

from analysis import bundled, wording
from analysis.controls.filters import choices
from analysis.controls.inside import Shown, inside_of
from analysis.controls.view import View
from analysis.design.columns import has
from analysis.design.roles import Role, design_of
from analysis.errors import DataError
from analysis.notebook.display import Picture, Text
from analysis.notebook.opening import open_study
from analysis.notebook.study import Study

_WRAPPING = {"flex_flow": "row wrap"}
_PICTURE_PIXELS = 770
_MOST_FILTER_ROWS = 4
_ONLY_A_PATH = (
    "This box takes only a path. For a study that needs pattern, columns or roles, set those and "
    "data in the first cell, and run all cells."
)


class Controls:
    """A study, a metric, axes and filters to choose; the view; one run of it; and its code."""

    def __init__(self, view: View) -> None:
        self._notebooks_study = view.study
        self._unfiltered: Study | None = None  # None while the study that is named does not open
        self._shown = view
        self._busy = False

        self.study = _study_box(view.study.data)
        self.axes = {
            "y": widgets.Dropdown(description="metric"),
            "x": widgets.Dropdown(description="against"),
            "by": widgets.Dropdown(description="series"),
        }
        self.logs = {
            "log_x": widgets.Checkbox(view.log_x, description="log x"),
            "log_y": widgets.Checkbox(view.log_y, description="log y"),
        }
        self.filters: dict[str, Any] = {}
        self._filter_box = widgets.HBox(layout=_WRAPPING)
        self.says = widgets.HTML()
        self.picture = widgets.Image(width=_PICTURE_PIXELS)
        self.run = widgets.Dropdown(description="run", layout={"width": "90%"})
        self.run_says = widgets.HTML()
        self.run_picture = widgets.Image(width=_PICTURE_PIXELS)
        self.code = widgets.HTML()

        settings = [*self.axes.values(), *self.logs.values()]
        top = widgets.HBox([self.study, *settings], layout=_WRAPPING)
        below = [self.says, self.picture, self.run, self.run_says, self.run_picture, self.code]
        self.box = widgets.VBox([top, self._filter_box, *below])

        self._on_change(self.study, self._open)
        self._on_change(self.run, self._look_into_run)
        for control in settings:
            self._on_change(control, self._redraw)
        self._act(lambda: self._offer(view))

    def _on_change(self, control: Any, action: Callable[[], None]) -> None:
        control.observe(lambda _: self._act(action), "value")

    def _act(self, action: Callable[[], None]) -> None:
        """Act once, however many controls the action sets, and show a fault in place."""
        if self._busy:
            return
        self._busy = True
        try:
            action()
        except (DataError, OSError) as error:
            self._show_fault(str(error))
        finally:
            self._busy = False

    def _show_fault(self, fault: str) -> None:
        advice = [_ONLY_A_PATH] if self._unfiltered is None else []
        self.says.value = Text(asides=[fault, *advice])._repr_html_()
        self.code.value = ""
        self.run_says.value = ""
        self.run.options = []
        _set_visible(self.run, False)
        _set_picture(self.picture, None)
        _set_picture(self.run_picture, None)

    @property
    def _shows_notebooks_study(self) -> bool:
        return self.study.value in ("", self._notebooks_study.data)

    def _open(self) -> None:
        """Open the study that is named. The notebook's parameters apply only to its own study."""
        self._unfiltered = None  # or a filter would draw the old study under a name that fails
        if self._shows_notebooks_study:
            study = self._notebooks_study
        else:
            study = open_study(self.study.value)
        self._offer(View(study))

    def _offer(self, view: View) -> None:
        """Fill the controls from a study's design, and draw its first view."""
        self._unfiltered = replace(view.study, out=None)
        runs = view.study.runs
        design = design_of(runs, metrics=[view.y])
        offered = {"y": design.having(Role.METRIC), "x": design.cell, "by": design.cell}
        chosen = {"y": view.y, "x": view.x, "by": view.by}
        for axis, dropdown in self.axes.items():
            _set_choices(dropdown, offered[axis], chosen[axis] if has(runs, chosen[axis]) else "")
        self.filters = {factor: _filter_list(runs[factor]) for factor in design.cell}
        for control in self.filters.values():
            self._on_change(control, self._redraw)
        self._filter_box.children = list(self.filters.values())
        self._redraw()

    def _redraw(self) -> None:
        if self._unfiltered is None:
            return
        settings = {name: control.value for name, control in (self.axes | self.logs).items()}
        picked = {factor: box.value for factor, box in self.filters.items() if box.value}
        view = View(self._unfiltered, **settings, picked=picked)
        self._shown = view
        figure = view.figure()
        _set_picture(self.picture, figure)
        self.says.value = view.text._repr_html_()
        self.code.value = view.code(self._shows_notebooks_study)._repr_html_() if figure else ""

        runs = view.run_choices()
        self.run.options = [("choose a run to look into", ""), *runs.items()]
        self.run.index = 0
        _set_visible(self.run, bool(runs))
        self._look_into_run()

    def _look_into_run(self) -> None:
        figure, remark = None, ""
        if self.run.value:
            figure, remark = inside_of(self._shown.study, self.run.value)
        _set_picture(self.run_picture, figure)
        self.run_says.value = Text(remark)._repr_html_() if remark else ""

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        text = "Run this cell in JupyterLab to get the controls."
        return {**self.box._repr_mimebundle_(**options), "text/plain": text}


def controls(study: Study, runs: pd.DataFrame, **axes: Any) -> Controls:
    """Return widgets that change a view of these runs. They need a running kernel.

    They choose the study, the metric, the axes and the factors' values. Below them are the figure,
    the inside of any one run, and the seaborn cell that draws the figure again. That cell takes the
    two arguments from the variables `study` and `runs`.

    Parameters
    ----------
    study : Study
        What `open_study` returned.
    runs : pandas.DataFrame
        Its runs, or some of them.
    **axes
        The first view: the columns `y`, `x` and `by` as for `view_of`, `log_x` (true by default)
        and `log_y` (false by default).

    Returns
    -------
    Controls
        It shows itself as the last value of a cell.
    """
    return Controls(View(replace(study, runs=runs), **axes))


def _study_box(name: str) -> Any:
    """Return a box that takes a path, and offers the bundled studies."""
    return widgets.Combobox(
        name,
        options=[bundled.PREFIX + study for study in bundled.studies()],
        description="study",
        placeholder="a path, then Enter",
        continuous_update=False,
    )


def _filter_list(column: pd.Series) -> Any:
    """Return a list of a factor's values to pick from. With nothing picked, every value stays."""
    values = choices(column)
    return widgets.SelectMultiple(
        options=[(wording.level(value), value) for value in values],
        description=str(column.name),
        rows=min(len(values), _MOST_FILTER_ROWS),
        style={"description_width": "initial"},
        layout={"width": "auto", "margin": "2px 20px 2px 2px"},
    )


def _set_choices(dropdown: Any, columns: Sequence[str], chosen: str) -> None:
    """Offer the columns and the one that is `chosen`. If that is empty, none is chosen."""
    dropdown.options = [column for column in dict.fromkeys([*columns, chosen]) if column]
    dropdown.value = chosen or None


def _set_picture(image: Any, shown: Shown | None) -> None:
    """Show a picture in a widget, or hide the widget for anything else."""
    image.value = shown.png if isinstance(shown, Picture) else b""
    _set_visible(image, isinstance(shown, Picture))


def _set_visible(widget: Any, visible: bool) -> None:
    widget.layout.display = None if visible else "none"
