"""One view of a study: its figure, the inside of one run, and the cell that draws it again."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from pandas.api.types import is_numeric_dtype

from analysis import bundled, wording
from analysis.design.cells import ordered
from analysis.design.columns import GROUP
from analysis.notebook.display import Code, Picture, Table, Text
from analysis.notebook.excerpt import RawFile
from analysis.notebook.parameters import as_roles, as_selection, as_switch
from analysis.notebook.study import Study
from analysis.plot.facets import Facets
from analysis.plot.marks import plot_runs
from analysis.plot.palette import look_of
from analysis.plot.theme import THEME
from analysis.readers.requests.lookup import read_requests
from analysis.runs.samples import read_samples
from analysis.stats.intervals import t_interval
from analysis.topics.explore import view_of

Shown = Picture | Table | Text

_MOST_PANELS = 4  # more would not redraw within a second
_CELL = """import seaborn as sns
from analysis import Facets, open_study, plot_runs, set_theme, t_interval
from analysis.topics import view_of

set_theme(){opening}
runs, y, x, by = view_of(study.runs, y={y!r}, x={x!r}, by={by!r})
grid = Facets(runs, hue=by, log=[{log}])
grid.map_dataframe(plot_runs, x=x, y=y)
grid.map_dataframe(sns.lineplot, x=x, y=y, errorbar=t_interval, err_style="bars"{line})
study.show("explore-view", grid)"""


class View:
    """`y` against `x`, a series for each value of `by`, and a panel for all the rest.

    `rows` are its runs, and `shown` those of the panels that there is time to draw.
    """

    def __init__(
        self,
        study: Study,
        y: str = "",
        x: str = "",
        by: str = "",
        log_x: Any = True,
        log_y: Any = False,
    ) -> None:
        self.study = study
        self.rows, self.y, self.x, self.by = view_of(study.runs, y, x, by)
        self.log_x = as_switch("log_x", log_x)
        self.log_y = as_switch("log_y", log_y)
        panels = ordered(self.rows, GROUP)[:_MOST_PANELS]
        self.shown = self.rows[self.rows[GROUP].isin(panels)]

    @property
    def sentence(self) -> str:
        """What is in view, and what is not."""
        runs = wording.count(len(self.shown), "run")
        text = f"The {wording.name(self.y)} against {wording.name(self.x)}, from {runs}."
        hidden = self.rows[GROUP].nunique() - _MOST_PANELS
        if hidden > 0:
            text += f" Filter to see {wording.count(hidden, 'more panel')}."
        return text

    def figure(self) -> Shown | None:
        """Return the figure of each run and of the means with their intervals, if there are any."""
        if self.shown.empty:
            return None
        means = {"errorbar": t_interval, "err_style": "bars"}
        means["orient"] = "x" if is_numeric_dtype(self.shown[self.y]) else "y"
        means["linestyle"] = "-" if self._joins_means else ""
        with plt.rc_context(THEME):
            grid = Facets(self.shown, self.by, log=self._on_log_axes(self.x, self.y))
            grid.map_dataframe(plot_runs, x=self.x, y=self.y)
            grid.map_dataframe(sns.lineplot, x=self.x, y=self.y, **means)
            return self.study.show("explore-view", grid, self.sentence)

    @property
    def _joins_means(self) -> bool:
        """Whether a line joins the means. Between names it would mean nothing."""
        return all(is_numeric_dtype(self.rows[column]) for column in (self.x, self.y))

    def _on_log_axes(self, x: str, y: str) -> list[str]:
        """Return those of the two whose axis is logarithmic."""
        return [name for name, log in [(x, self.log_x), (y, self.log_y)] if log]

    def run_choices(self) -> dict[str, str]:
        """Return the name of each run in view, under a description of it."""
        if "run" not in self.shown:
            return {}
        choices = {}
        for run in self.shown.sort_values([self.by, self.x]).to_dict("records"):
            where = wording.condition({self.by: run[self.by], self.x: run[self.x]})
            value = f"{wording.number(run[self.y])} {wording.unit(self.y)}"
            choices[f"{run['run']}: {run[GROUP]}, {where}; {value}"] = run["run"]
        return choices

    def run(self, name: str) -> Shown:
        """Return the figure of one run's memory and response times, from its raw files."""
        run = self.study.runs[self.study.runs["run"] == name]
        pmap = self.study.raw_file("pmap", run)
        log = self.study.raw_file("requests", run)
        found = [file for file in (pmap, log) if file]
        if not found:
            return Text(f"{name} has no pmap samples and no per-request log here.")
        color = look_of(run)["color"]
        with plt.rc_context(THEME):
            figure, _ = plt.subplots(1, len(found))
            first, last = figure.axes[0], figure.axes[-1]
            if pmap:
                _plot_memory(first, pmap, color)
            if log:
                _plot_response_times(last, log, color)
            first.set_title(wording.as_text(f"{name} (measured)"))
            return self.study.show("explore-run", figure, f"The inside of {name}")

    def code(self) -> Code:
        """Return the seaborn cell that draws this view again."""
        arguments = _opening_arguments(self.study)
        cell = _CELL.format(
            opening=f"\nstudy = open_study({', '.join(arguments)})" if arguments else "",
            y=self.y,
            x=self.x,
            by=self.by,
            log=", ".join(self._on_log_axes("x", "y")),
            line="" if self._joins_means else ', linestyle=""',
        )
        return Code(cell)


def _opening_arguments(study: Study) -> Sequence[str]:
    """Return the arguments of `open_study` that load a study again, as they are typed.

    One that was made from a DataFrame cannot be loaded again, and has none.
    """
    if not study.data:
        return []
    place = study.data
    if study.path and not place.startswith(bundled.PREFIX):
        place = str(study.path.resolve())
    options = dict(study.options)
    options["select"] = as_selection(options.get("select"))
    options["roles"] = {name: role.value for name, role in as_roles(options.get("roles")).items()}
    return [repr(place), *(f"{name}={value!r}" for name, value in options.items() if value)]


def _plot_memory(ax: Axes, pmap: RawFile, color: Any) -> None:
    ax.plot(read_samples(pmap)["rss_kib"] / 1024, "o-", color=color)
    ax.set(xlabel="sample (0 is the baseline)", ylabel="RSS (MiB)", ylim=0)


def _plot_response_times(ax: Axes, log: RawFile, color: Any) -> None:
    answered: pd.DataFrame = read_requests(log).query("ok and latency_s > 0")
    if answered.empty:
        return
    latency_ms = 1e3 * answered["latency_s"]
    sns.ecdfplot(x=latency_ms, weights=answered.get("requests"), log_scale=True, color=color, ax=ax)
    ax.set(xlabel="response time (ms)", ylabel="share of requests within it")
