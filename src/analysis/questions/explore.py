"""Any metric against any factor, down to a single run."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from analysis import wording
from analysis.errors import DataError
from analysis.plots import explore as plots
from analysis.questions.display import Code, Picture, Text
from analysis.questions.groups import groups, has, sweeping
from analysis.questions.parameters import as_selection, as_switch
from analysis.questions.question import Question, usual_metric
from analysis.questions.study import Study
from analysis.runs.detail import Detail
from analysis.stats.factors import design_factors
from analysis.stats.means import cell_means
from analysis.stats.sample import require_columns

if TYPE_CHECKING:
    from analysis.questions.controls import Controls

MOST_PANELS = 4  # more would not redraw within a second


class Explore(Question):
    """One view: `y` against `x`, a series per value of `by`, a panel per value of all the rest."""

    name = "explore"
    needs = "runs with a metric, and a factor that varies among them"

    def __init__(
        self,
        study: Study,
        y: str = "",
        x: str = "",
        by: str = "",
        log_x: Any = True,
        log_y: Any = False,
    ) -> None:
        super().__init__(study)
        runs = study.runs
        require_columns(runs, [name for name in (y, x, by) if name])
        self.log_x, self.log_y = as_switch("log_x", log_x), as_switch("log_y", log_y)
        self.y = y or usual_metric(runs)
        runs = runs.dropna(subset=[self.y]) if has(runs, self.y) else runs.iloc[:0]
        factors = design_factors(runs, self.y)
        most_levels = sorted(factors, key=lambda factor: -runs[factor].nunique())
        self.x = x or next((factor for factor in most_levels if factor != by), by)
        self.by = by or ("protocol" if has(runs, "protocol") else self.x)
        if self.x:
            self._cell = list(dict.fromkeys([self.by, self.x]))
            runs = runs.dropna(subset=self._cell)
            varied = sweeping(runs, [self.x], self.y)
            found = groups(varied if len(varied) else runs, self._cell, self.y, self.by)
            swept = [group for group in found if group.runs[self.x].nunique() > 1]
            self.groups = swept or found
            self._unswept = len(runs) - sum(len(group.runs) for group in self.groups)

    def _findings(self) -> Iterator[str]:
        shown = self.groups[:MOST_PANELS]
        runs = wording.count(sum(len(group.runs) for group in shown), "run")
        text = f"The {wording.name(self.y)} against {wording.name(self.x)}, from {runs}."
        if hidden := len(self.groups) - len(shown):
            text += f" Filter to see {wording.count(hidden, 'more panel')}."
        if self._unswept:
            text += f" Conditions run at only one value of {self.x} are not shown."
        yield text

    def _rows(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for group in self.groups:
            means = cell_means(group.runs, self._cell, self.y).rename(columns={"mean": "estimate"})
            for row in means.to_dict("records"):
                yield group.factors | {name: row[name] for name in self._cell}, row | {"y": self.y}

    def figure(self) -> Picture | None:
        """The view."""
        parts = {group.title: group.runs for group in self.groups[:MOST_PANELS]}
        caption = f"The {wording.name(self.y)} against {wording.name(self.x)}, with 95% intervals."
        axes = self.x, self.y, self.by, self.log_x, self.log_y
        return self._picture("view", caption, plots.view, parts, *axes)

    @cached_property
    def runs(self) -> dict[str, int]:
        """The rows of the runs in view, by name."""
        names = {}
        for group in self.groups[:MOST_PANELS]:
            for row, run in group.runs.sort_values(self._cell).iterrows():
                condition = wording.condition(group.levels | {f: run[f] for f in self._cell})
                value = f"{wording.number(run[self.y])} {wording.unit(self.y)}".strip()
                names[f"{self._name(row)}: {condition}; {value}"] = row
        return names

    def _name(self, row: int) -> str:
        return str(self.study.runs.loc[row].get("run", f"row {row}"))

    def run(self, name: str) -> Picture | Text:
        """One run's memory curve and latency distribution, from its raw files."""
        runs = self.study.runs
        names = (
            runs["run"] if "run" in runs else "row " + runs.index.astype(str).to_series(runs.index)
        )
        if not (names == name).any():
            raise DataError(f"no run is called {name!r}")
        row = names.index[names == name][0]
        detail = self.study.raw.detail(row) if self.study.raw else Detail()
        if detail.rss_kib is None and detail.latencies is None:
            return Text(f"{name} has no pmap samples and no per-request log here.")
        figure = plots.one_run(
            name, runs.loc[row].get("protocol"), detail.rss_kib, detail.latencies
        )
        return self._shown("run", f"Memory and response times of {name}.", figure)

    def code(self, row: int | None = None) -> Code:
        """The Python that draws this view again, and the run in `row` too."""
        options = self.study.options | {"select": as_selection(self.study.options.get("select"))}
        given = [f"{name}={value!r}" for name, value in options.items() if value]
        axes = ", ".join(f"{n}={getattr(self, n)!r}" for n in ("y", "x", "by", "log_x", "log_y"))
        lines = [
            "from IPython.display import display",
            "from analysis.questions import Explore, open_study",
            "",
            f"study = open_study({', '.join([repr(self.study.data), *given])})",
            f"view = Explore(study, {axes})",
            "display(view.figure())",
            *([] if row is None else [f"display(view.run({self._name(row)!r}))"]),
        ]
        return Code("\n".join(lines))

    def controls(self) -> "Controls":
        """Widgets that change this view. They need a running kernel."""
        from analysis.questions.controls import Controls

        return Controls(self)
