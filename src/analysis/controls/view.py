"""One view of a study: its figure, what it leaves out, and the cell that draws it again."""

from typing import Any

import seaborn as sns
from pandas.api.types import is_numeric_dtype

from analysis import bundled, wording
from analysis.checks.notes import LACKING, notes_of
from analysis.controls.filters import Picked, keeping_code, kept
from analysis.controls.inside import Shown
from analysis.design.cells import ordered
from analysis.design.columns import GROUP
from analysis.notebook.display import Code, Text
from analysis.notebook.parameters import as_switch
from analysis.notebook.study import Study
from analysis.plot.facets import Facets
from analysis.plot.marks import plot_runs
from analysis.stats.intervals import t_interval
from analysis.topics.explore import view_of

_MOST_PANELS = 4  # more would not redraw within a second

# It assigns neither `study` nor `runs`, nor a parameter, since the notebook's other cells use them.
_CELL = """import seaborn as sns
import analysis as hs
from analysis.topics import view_of

{choosing}
grid = hs.Facets(plotted, hue={by!r}, log={log!r})
columns_drawn = {{'x': {x!r}, 'y': {y!r}}}
grid.map_dataframe(hs.plot_runs, **columns_drawn)
grid.map_dataframe(sns.lineplot, **columns_drawn, errorbar=hs.t_interval, {style})
{study}.show('my-view', grid)"""


class View:
    """`y` against `x`, a series for each value of `by`, and a panel for all the rest.

    `filtered` are the study's runs that have the `picked` values, `rows` those of them that can be
    drawn, and `shown` those of the panels that there is time to draw.
    """

    def __init__(
        self,
        study: Study,
        y: str = "",
        x: str = "",
        by: str = "",
        log_x: Any = True,
        log_y: Any = False,
        picked: Picked | None = None,
    ) -> None:
        self.study = study
        self.picked = picked or {}
        self.filtered = kept(study.runs, self.picked)
        self.rows, self.y, self.x, self.by = view_of(self.filtered, y, x, by)
        self.log_x = as_switch("log_x", log_x)
        self.log_y = as_switch("log_y", log_y)
        self._panels = ordered(self.rows, GROUP)
        self.shown = self.rows[self.rows[GROUP].isin(self._panels[:_MOST_PANELS])]

    @property
    def text(self) -> Text:
        """What is in view and what is not, or else why nothing is."""
        if self.shown.empty:
            return Text(asides=[self._why_empty()])
        x, y = wording.name(self.x), wording.name(self.y)
        sentences = [f"The {y} against {x}, from {wording.count(len(self.shown), 'run')}."]
        left_out = len(self.filtered) - len(self.rows)
        if left_out:
            sentences.append(
                f"Left out: {wording.count(left_out, 'run')} with no value to draw, or of a "
                f"condition that was run at only one value of {x}."
            )
        hidden = len(self._panels) - _MOST_PANELS
        if hidden > 0:
            sentences.append(f"Filter to see {wording.count(hidden, 'more panel')}.")
        return Text(" ".join(sentences))

    def _why_empty(self) -> str:
        if self.study.runs.empty:
            return "There are no runs. Keep some in the cell that sets runs, and run it again."
        if self.filtered.empty:
            factors = wording.listing(self.picked)
            return f"No run has the picked values of {factors} together. Pick others."
        reasons = [str(note) for note in notes_of(self.rows) if note.kind == LACKING]
        if self.picked:
            reasons.append("The filters may have left out the runs that would do.")
        return " ".join(reasons)

    def figure(self) -> Shown | None:
        """Return the figure of each run and of the means with their intervals, if there are any."""
        if self.shown.empty:
            return None
        grid = Facets(self.shown, self.by, log=self._on_log_axes)
        grid.map_dataframe(plot_runs, x=self.x, y=self.y)
        grid.map_dataframe(sns.lineplot, x=self.x, y=self.y, errorbar=t_interval, **self._style)
        return self.study.show("explore-view", grid)

    @property
    def _style(self) -> dict[str, str]:
        """How the means are drawn. Between names, a line would mean nothing."""
        style = {"err_style": "bars"}
        if not is_numeric_dtype(self.rows[self.x]):
            style["linestyle"] = ""
        return style

    @property
    def _on_log_axes(self) -> list[str]:
        return [name for name, log in [(self.x, self.log_x), (self.y, self.log_y)] if log]

    def run_choices(self) -> dict[str, str]:
        """Return the name of each run in view, under a description of it."""
        if "run" not in self.shown:
            return {}
        choices = {}
        for run in self.shown.sort_values([self.by, self.x]).to_dict("records"):
            where = wording.condition({self.by: run[self.by], self.x: run[self.x]})
            value = wording.with_unit(wording.number(run[self.y]), wording.unit(self.y))
            choices[f"{run['run']}: {run[GROUP]}, {where}; {value}"] = run["run"]
        return choices

    def code(self, of_notebook: bool) -> Code:
        """Return the cell that draws this view again, from the notebook's `runs` or from disk."""
        if of_notebook:
            lines = ["chosen = runs  # the table that the controls were given"]
        else:
            lines = [f"other = hs.open_study({_place_of(self.study)!r})", "chosen = other.runs"]
        lines += keeping_code(self.study.runs, self.picked, "chosen")
        lines.append(f"plotted = view_of(chosen, y={self.y!r}, x={self.x!r}, by={self.by!r}).runs")
        if len(self._panels) > _MOST_PANELS:
            in_view = self._panels[:_MOST_PANELS]
            lines.append("# Without the next line, it draws the other panels too.")
            lines.append(f"plotted = plotted[plotted[{GROUP!r}].isin({in_view!r})]")
        cell = _CELL.format(
            choosing="\n".join(lines),
            x=self.x,
            y=self.y,
            by=self.by,
            log=self._on_log_axes,
            style=", ".join(f"{name}={value!r}" for name, value in self._style.items()),
            study="study" if of_notebook else "other",
        )
        return Code(cell)


def _place_of(study: Study) -> str:
    """Return what opens a study again, in any working directory."""
    if study.path and not study.data.startswith(bundled.PREFIX):
        return str(study.path.resolve())
    return study.data
