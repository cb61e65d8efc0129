"""seaborn's grid of panels, set up for a table of runs."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from analysis import wording
from analysis.axes import WIDTH, finish
from analysis.stats.factors import GROUP, has, ordered
from analysis.stats.interval import t_interval
from analysis.stats.marks import INK, looks, plot_runs
from analysis.stats.sample import origin_of
from analysis.vocabulary import METRICS

_MOST_PANELS, _MOST_TICKS = 60, 40
_METRIC, _VALUE = "Metric", "Value"


class Facets(sns.FacetGrid):  # type: ignore[misc]
    """A `seaborn.FacetGrid` with a panel for each `Group` and a look for each value of `hue`.

    With `metrics`, each group has a row of panels, and the column `Value` holds each panel's
    metric. The columns in `log` get a log axis where their values allow it. Times are drawn in
    ms and memory in MiB. `looks[value]` is a series' `color` and `marker`.
    """

    def __init__(
        self,
        data: pd.DataFrame,
        hue: str | None = None,
        *,
        col: str = GROUP,
        metrics: Sequence[str] = (),
        log: Sequence[str] = (),
        height: float = 2.5,
        col_wrap: int | None = None,
        **sharing: Any,
    ) -> None:
        recorded = [metric for metric in dict.fromkeys(metrics) if has(data, metric)]
        panels = ordered(data, col)
        shown = panels[: _MOST_PANELS // max(len(recorded), 1)]
        data = data[data[col].isin(shown)]
        if recorded:
            data = pd.concat(data.assign(**{_METRIC: m, _VALUE: data[m]}) for m in recorded)
        in_rows = len(recorded) > 1
        wrap = min(col_wrap or (2 if len(shown) <= 8 else 3), len(shown))
        layout = {"col": col, "col_order": shown, "col_wrap": wrap}
        if in_rows:
            layout = {"row": col, "row_order": shown, "col": _METRIC, "col_order": recorded}
            sharing = {"sharex": False, "sharey": False} | sharing
            wrap = len(recorded)
        if in_rows and len(shown) == 1 and wrap > 3:  # too many for the width of a page
            layout = {"col": _METRIC, "col_order": recorded, "col_wrap": (wrap := 2)}
        series = ordered(data, hue) if hue else []
        self.looks, self._log, self._hue = looks(series), log, hue
        height *= 0.8 if len(shown) > 4 else 1
        sizes = {"height": height, "aspect": WIDTH / wrap / height}
        data = data.reset_index(drop=True)
        super().__init__(data, hue=hue, hue_order=series or None, **layout, **sizes, **sharing)
        self.figure.set_layout_engine("constrained")
        self._height = self.figure.get_figheight()
        self.figure.series = {
            wording.as_text(_series_name(hue, name)): Line2D([], [], mfc="none", **look)
            for name, look in self.looks.items()
            if name != "unlabelled"
        }
        self.set_titles("")
        origin, many = origin_of(data), len(shown) > 6
        for name, ax in zip(shown, self.axes.flat[:: wrap if in_rows else 1], strict=False):
            title = wording.level(name) + f" ({origin})" * (not many)
            ax.set_title(wording.as_text(title), loc="left")
            ax.set_gid("row" if in_rows else None)
        if many:  # what all panels share is said once
            cut = f"; the first {len(shown)} of {len(panels):,}, so use select for the others"
            self.figure.suptitle(f"All groups are {origin}{cut * (panels != shown)}.", size=8)
            for ax in self.axes.flat[:-wrap]:
                ax.xaxis.label.set_visible(False)

    def map_dataframe(self, func: Callable[..., Any], *, x: str, y: str, **given: Any) -> "Facets":
        """Draw each series of each panel. On an axis of names, the series stand side by side."""
        for (row, column, series), rows in self.facet_data():
            ax = self.facet_axis(row, column)
            look = (
                list(self.looks.values())[series] if self.looks else {"color": INK, "marker": "o"}
            )
            if len(rows := rows.dropna(subset=[x, y])):
                sides = {"x": x, "y": y}.items()
                placed = {name: self._placed(ax, side, rows, name, series) for side, name in sides}
                if func is sns.lineplot:  # a mean is hollow, so that its runs show through
                    look = dict(look, mfc="none", mec=look["color"], err_kws={"linewidth": 0.6})
                look = look | {"legend": False} if func.__module__.startswith("seaborn") else look
                labels = ax.get_xlabel(), ax.get_ylabel()
                with warnings.catch_warnings():  # pandas 2 says this of a lone error bar
                    warnings.filterwarnings("ignore", "Calling float on a single element")
                    func(data=rows.assign(**placed), x=x, y=y, ax=ax, **look | given)
                ax.set(xlabel=labels[0], ylabel=labels[1])
        return self

    def _placed(self, ax: Axes, side: str, rows: pd.DataFrame, name: str, series: int) -> pd.Series:
        """Set up one axis for a column, and give where the rows lie on it."""
        axis, values = getattr(ax, f"{side}axis"), self.data[name]
        if is_numeric_dtype(values) and not is_bool_dtype(values):
            metric = rows[_METRIC].iloc[0] if name == _VALUE else name
            if metric in self._log and self.data[metric].min() > 0 and axis.get_scale() != "log":
                ax.set(**{f"{side}scale": "log"})
            if side == "y" and metric in METRICS and axis.get_scale() == "linear":
                ax.update_datalim([(0, 0)], updatex=False)
            axis.set_label_text(wording.label(metric, shown=True))
            return rows[name] * wording.shown(metric)[0]
        names = ordered(self.data, name)
        step = math.ceil(len(names) / _MOST_TICKS) if side == "x" else 1
        words = [wording.level(name) for name in names[::step]]
        words = [wording.as_text(w if len(w) < 36 else f"{w[:17]}…{w[-17:]}") for w in words]
        crowded = side == "x" and len(words) * (max(map(len, words)) + 1) > 90 / self._ncol
        slant: Any = {"rotation": 90 if len(words) > 30 / self._ncol else 40, "ha": "right"}
        axis.set_ticks(range(0, len(names), step), words, **slant if crowded else {})
        if crowded:  # slanted names take their room from below the panel, not from the panel
            below = 0.06 * max(map(len, words)) * math.sin(math.radians(slant["rotation"]))
            self.figure.set_figheight(max(self.figure.get_figheight(), self._height + below))
        ax.set(**{f"{side}lim": np.array([-0.5, len(names) - 0.5])[:: 1 if side == "x" else -1]})
        axis.set_label_text(wording.label(name) if side == "x" else "")
        axis.grid(False)
        together = (
            self._hue and self.data.groupby(name, observed=True)[self._hue].nunique().max() > 1
        )
        if together and side == "y" and not series:
            ax.hlines(
                np.arange(len(names)) + 0.5, 0, 1, "#ececec", transform=ax.get_yaxis_transform()
            )
        aside = 0.6 * ((series + 0.5) / len(self.looks) - 0.5) if together else 0
        return rows[name].astype(object).map(names.index).astype(float) + aside

    def refline(self, *, x: float | None = None, y: float | None = None, **style: Any) -> "Facets":
        """A line across every panel."""
        style = {"color": INK, "linewidth": 0.7, "linestyle": "--"} | style
        for ax in self.axes.flat:
            ax.axhline(y, **style) if x is None else ax.axvline(x, **style)
        return self

    def tight_layout(self, *args: Any, **options: Any) -> "Facets":
        """Does nothing, since the figure lays itself out when it is drawn."""
        return self

    def savefig(self, *args: Any, **options: Any) -> None:
        """Save at the figure's own size, with its legend."""
        finish(self.figure)
        self.figure.savefig(*args, **options)


def _series_name(hue: Any, value: Any) -> str:
    """A bare number would not say what it counts."""
    return wording.level(value) if isinstance(value, str) else wording.condition({hue: value})


def sweep(runs: pd.DataFrame, x: str, y: str, hue: str | None, **options: Any) -> Facets:
    """Each run, and the means with their intervals. The options are those of `Facets`."""
    grid = Facets(runs, hue, **options).map_dataframe(plot_runs, x=x, y=y)
    named = not is_numeric_dtype(grid.data[y])
    style = {"orient": "xy"[named], "linestyle": "-" * (not named and is_numeric_dtype(runs[x]))}
    return grid.map_dataframe(
        sns.lineplot, x=x, y=y, errorbar=t_interval, err_style="bars", **style
    )
