"""One view of a study: its figure, the inside of one run, and the cell that draws it again."""

from typing import Any

import matplotlib.pyplot as plt
import seaborn as sns
from pandas.api.types import is_numeric_dtype

from analysis import bundled, wording
from analysis.axes import THEME
from analysis.display import Code, Text
from analysis.figures import sweep
from analysis.parameters import as_selection, as_switch
from analysis.readers import read_samples
from analysis.readers.requests.lookup import read_requests
from analysis.stats.factors import GROUP, ordered
from analysis.stats.marks import look_of
from analysis.study import Study
from analysis.topics.explore import view_of

MOST_PANELS = 4  # more would not redraw within a second
_CELL = """import seaborn as sns
from analysis import Facets, open_study, plot_runs, set_theme, t_interval
from analysis.topics import view_of

set_theme(){opening}
runs, y, x, by = view_of(study.runs, y={y!r}, x={x!r}, by={by!r})
grid = Facets(runs, hue=by, log={log})
grid.map_dataframe(plot_runs, x=x, y=y)
grid.map_dataframe(sns.lineplot, x=x, y=y, errorbar=t_interval, err_style="bars"{line})
study.show("explore-view", grid)"""


class View:
    """`y` against `x`, a series for each value of `by`, and a panel for all the rest."""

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
        self.log_x, self.log_y = as_switch("log_x", log_x), as_switch("log_y", log_y)
        self.shown = self.rows[self.rows[GROUP].isin(ordered(self.rows, GROUP)[:MOST_PANELS])]

    @property
    def sentence(self) -> str:
        """What is in view, and what is not."""
        runs = wording.count(len(self.shown), "run")
        text = f"The {wording.name(self.y)} against {wording.name(self.x)}, from {runs}."
        hidden = int(self.rows[GROUP].nunique()) - MOST_PANELS
        return text + f" Filter to see {wording.count(hidden, 'more panel')}." * (hidden > 0)

    def figure(self) -> Any:
        """The view, if there are runs for it."""
        log = [self.x] * self.log_x + [self.y] * self.log_y
        with plt.rc_context(THEME):
            grid = sweep(self.shown, self.x, self.y, self.by, log=log) if len(self.shown) else None
            return grid and self.study.show("explore-view", grid, self.sentence)

    def run(self, name: str) -> Any:
        """One run's memory curve and latency distribution, from its raw files."""
        run = self.study.runs[self.study.runs.get("run", self.study.runs.index) == name]
        pmap, log = (self.study.raw_file(kind, run) for kind in ("pmap", "requests"))
        if not (pmap or log):
            return Text(f"{name} has no pmap samples and no per-request log here.")
        with plt.rc_context(THEME):
            figure, (axes,) = plt.subplots(1, bool(pmap) + bool(log), squeeze=False)
            color = look_of(run)["color"]
            if pmap:
                axes[0].plot(read_samples(pmap)["rss_kib"] / 1024, "o-", color=color)
                axes[0].set(xlabel="sample (0 is the baseline)", ylabel="RSS (MiB)", ylim=0)
            if log and len(good := read_requests(log).query("ok and latency_s > 0")):
                ms, weights = 1e3 * good["latency_s"], good.get("requests")
                sns.ecdfplot(x=ms, weights=weights, log_scale=True, color=color, ax=axes[-1])
                axes[-1].set(xlabel="response time (ms)", ylabel="share of requests within it")
            axes[0].set_title(wording.as_text(f"{name} (measured)"))
            return self.study.show("explore-run", figure, f"The inside of {name}")

    def code(self) -> Code:
        """The seaborn cell that draws this view again."""
        study, place = self.study, self.study.data
        if study.path and not place.startswith(bundled.PREFIX):
            place = str(study.path.resolve())
        options = study.options | {"select": as_selection(study.options.get("select"))}
        given = [repr(place), *(f"{name}={value!r}" for name, value in options.items() if value)]
        log = ", ".join(["x"] * self.log_x + ["y"] * self.log_y)
        line = "" if is_numeric_dtype(self.rows[self.x]) else ', linestyle=""'
        axes = {"y": self.y, "x": self.x, "by": self.by, "log": f"[{log}]", "line": line}
        # A study that was made from a DataFrame cannot be opened again, so the cell takes `study`.
        opening = f"\nstudy = open_study({', '.join(given)})" if place else ""
        return Code(_CELL.format(opening=opening, **axes))
