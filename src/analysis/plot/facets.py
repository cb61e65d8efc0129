"""seaborn's grid of panels, set up for a table of runs."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from analysis import wording
from analysis.design.cells import ordered
from analysis.design.columns import GROUP, has, origin_of
from analysis.errors import DataError
from analysis.plot.finishing import ROW_TITLE, finish
from analysis.plot.palette import INK, Look, looks, plain_look
from analysis.plot.theme import GRID_COLOR, WIDTH
from analysis.vocabulary import METRICS

_METRIC, _VALUE = "Metric", "Value"
_MOST_PANELS, _MOST_NAMES = 60, 40
_MOST_METRICS_ABREAST = 3
# Up to so many groups, panels keep their height, have all their labels, and stand in two columns.
_MOST_AT_FULL_HEIGHT, _MOST_FULLY_LABELLED, _MOST_IN_TWO_COLUMNS = 4, 6, 8
_LETTERS_ABREAST, _SLANTED_NAMES_ABREAST = 90, 30  # what the width of a figure has room for
_LONGEST_NAME, _LETTER_INCHES = 35, 0.06
_ENTRIES_ABREAST, _LEGEND_ROW_INCHES = 5, 0.18
_DODGE_WIDTH = 0.6  # of the distance between two names, the share over which series spread


class _Layout(NamedTuple):
    """How many `columns` of panels there are, and the `options` that tell seaborn so."""

    columns: int
    options: dict[str, Any]


class Facets(sns.FacetGrid):  # type: ignore[misc]
    """A `seaborn.FacetGrid` with a panel for each group of runs, at the width of a page.

    Axes are labelled in words, times are drawn in ms and memory in MiB, and each protocol has the
    same colour and marker in every figure. It shows at most 60 panels, and says if there are more.

    Parameters
    ----------
    data : pandas.DataFrame
        The runs, or a table of answers.
    hue : str, optional
        The column whose values are the series.
    col : str, default "Group"
        The column whose values are the panels.
    metrics : list of str, optional
        Gives each group a row of panels, one for each of these that was recorded. Plot the column
        `Value`, which holds each panel's metric.
    log : list of str, optional
        The columns that get a log axis, if all their values are above 0.
    height : float, default 2.5
        A panel's height in inches. With more than four groups it is a fifth less.
    size : pair of float, optional
        The whole figure's width and height in inches, legend included, in place of `height`.
    palette : str, list or dict, optional
        The series' colours, as seaborn takes them. By default, those of `seaborn.set_palette`.
    col_wrap : int, optional
        The number of panels in a row. By default two, or three for more than eight groups.
    **sharing
        Further arguments of `seaborn.FacetGrid`, such as `sharey`.

    Attributes
    ----------
    looks : dict
        The `color` and `marker` of each series.

    Examples
    --------
    >>> from analysis import plot_runs
    >>> runs = pd.DataFrame({"server": ["caddy", "nginx"], "protocol": "h2", "connections": 8})
    >>> runs["latency_p50_s"] = [0.004, 0.002]
    >>> grid = Facets(runs, hue="protocol", col="server")
    >>> grid = grid.map_dataframe(plot_runs, x="connections", y="latency_p50_s")
    >>> grid.axes[0].get_ylabel()
    'median response time (ms)'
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
        size: tuple[float, float] | None = None,
        palette: Any = None,
        col_wrap: int | None = None,
        **sharing: Any,
    ) -> None:
        recorded = [metric for metric in dict.fromkeys(metrics) if has(data, metric)]
        if data.empty:
            raise DataError("there are no runs to draw")
        all_groups = ordered(data, col)
        groups = all_groups[: _MOST_PANELS // max(len(recorded), 1)]
        data = _by_metric(data[data[col].isin(groups)], recorded)
        series = ordered(data, hue) if hue else []
        self.looks = looks(series, palette)
        self._series_looks = list(self.looks.values()) or [plain_look(palette)]
        self._hue = hue
        self._log = log

        layout = _layout(col, groups, recorded, col_wrap)
        if len(groups) > _MOST_AT_FULL_HEIGHT:
            height *= 0.8
        super().__init__(
            data,
            hue=hue,
            hue_order=series or None,
            height=height,
            aspect=WIDTH / layout.columns / height,
            **(layout.options | sharing),
        )
        self.figure.set_layout_engine("constrained")
        self.figure.series = self._legend_entries()  # `finish` puts these in the legend
        legend_rows = math.ceil((len(series) + 1) / _ENTRIES_ABREAST)
        self._usual_height = self.figure.get_figheight() + _LEGEND_ROW_INCHES * legend_rows
        self._own_size = (WIDTH, self._usual_height)
        self.figure.set_size_inches(size or self._own_size)

        origin = origin_of(data)
        titles = [wording.level(group) for group in groups]
        if len(groups) > _MOST_FULLY_LABELLED:
            self._label_once(origin, len(groups), len(all_groups), layout.columns)
        else:
            titles = [f"{title} ({origin})" for title in titles]
        self._set_group_titles(titles, layout.columns, in_rows=len(recorded) > 1)

    def _legend_entries(self) -> dict[str, Line2D]:
        return {
            wording.as_text(_series_name(self._hue, name)): Line2D([], [], mfc="none", **look)
            for name, look in self.looks.items()
            if name != "unlabelled"
        }

    def _set_group_titles(self, titles: Sequence[str], columns: int, *, in_rows: bool) -> None:
        """Put each title over its panel, or with `in_rows` over the first panel of its row."""
        self.set_titles("")
        panels = self.axes.flat[::columns] if in_rows else self.axes.flat
        for title, ax in zip(titles, panels, strict=False):
            ax.set_title(wording.as_text(title), loc="left")
            if in_rows:
                ax.set_gid(ROW_TITLE)

    def _label_once(self, origin: str, shown: int, total: int, columns: int) -> None:
        """Say once what all panels share: their origin above them, and their x label below."""
        heading = f"All groups are {origin}"
        if shown < total:
            heading += f"; the first {shown} of {total:,}, so use select for the others"
        self.figure.suptitle(f"{heading}.", size=8)
        for ax in self.axes.flat[:-columns]:
            ax.xaxis.label.set_visible(False)

    def map_dataframe(self, func: Callable[..., Any], *, x: str, y: str, **given: Any) -> "Facets":
        """Draw each series of each panel. On an axis of names, the series stand side by side.

        Parameters
        ----------
        func : callable
            A plot such as `plot_runs` or `seaborn.lineplot`. It gets `data`, `x`, `y`, `ax`, and
            the series' `color` and `marker`.
        x, y : str
            The columns to draw. Rows that lack either are left out.
        **given
            Further arguments of `func`.

        Returns
        -------
        Facets
            The grid itself.
        """
        drawn = self.data.dropna(subset=[x, y])
        if _is_seaborns(func):  # it takes only the columns that it is told, and cutting all is slow
            named = [value for value in given.values() if isinstance(value, str)]
            drawn = drawn.loc[:, drawn.columns.isin([x, y, _METRIC, *named])]
        for (row, column, series), labels_of_rows in self._parts.items():
            ax = self.facet_axis(row, column)
            rows = drawn[drawn.index.isin(labels_of_rows)]
            if rows.empty:
                continue
            places = {x: self._place(ax, ax.xaxis, rows, x, series)}
            places[y] = self._place(ax, ax.yaxis, rows, y, series)
            style = _style_for(func, self._series_looks[series]) | given
            labels = {"xlabel": ax.get_xlabel(), "ylabel": ax.get_ylabel()}
            with warnings.catch_warnings():  # pandas 2 says this of a lone error bar
                warnings.filterwarnings("ignore", "Calling float on a single element")
                func(data=rows.assign(**places), x=x, y=y, ax=ax, **style)
            ax.set(**labels)
        return self

    @cached_property
    def _parts(self) -> dict[tuple[int, int, int], pd.Index]:
        """The rows of the data in each row, column and series of the grid."""
        return {place: rows.index for place, rows in self.facet_data()}

    def _place(
        self, ax: Axes, axis: Axis, rows: pd.DataFrame, column: str, series: int
    ) -> pd.Series:
        """Set up an axis for a column, and return where the rows of a series lie on it."""
        values = self.data[column]
        if is_numeric_dtype(values) and not is_bool_dtype(values):
            quantity = rows[_METRIC].iloc[0] if column == _VALUE else column
            self._set_up_numbers(ax, axis, quantity)
            scale, _ = wording.shown(quantity)
            return rows[column] * scale

        names = ordered(self.data, column)
        if axis is ax.xaxis:
            self._set_names_across(ax, column, names)
        else:
            _set_names_down(ax, names)
        places = rows[column].astype(object).map(names.index).astype(float)
        if not self._series_share_a_name(column):
            return places
        if axis is ax.yaxis and series == 0:
            between = np.arange(len(names)) + 0.5
            ax.hlines(between, 0, 1, GRID_COLOR, transform=ax.get_yaxis_transform())
        return places + _DODGE_WIDTH * ((series + 0.5) / len(self.looks) - 0.5)

    def _set_up_numbers(self, ax: Axes, axis: Axis, quantity: str) -> None:
        """Label an axis and choose its scale. A metric's linear y axis reaches down to 0."""
        wants_log = quantity in self._log and self.data[quantity].min() > 0
        if wants_log and axis.get_scale() != "log":
            set_scale = ax.set_xscale if axis is ax.xaxis else ax.set_yscale
            set_scale("log")
        if axis is ax.yaxis and quantity in METRICS and axis.get_scale() == "linear":
            ax.update_datalim([(0, 0)], updatex=False)
        axis.set_label_text(wording.label(quantity, shown=True))

    def _set_names_across(self, ax: Axes, column: str, names: Sequence[Any]) -> None:
        """Write names along the x axis, slanted if they are crowded, and thinned if many."""
        step = math.ceil(len(names) / _MOST_NAMES)
        ticks = range(0, len(names), step)
        labels = [_tick_name(names[tick]) for tick in ticks]
        longest = max(len(label) for label in labels)
        share_of_page = self.figure.get_figwidth() / self._ncol / WIDTH
        if len(labels) * (longest + 1) <= _LETTERS_ABREAST * share_of_page:
            ax.set_xticks(ticks, labels)
        else:
            degrees = 90 if len(labels) > _SLANTED_NAMES_ABREAST * share_of_page else 40
            ax.set_xticks(ticks, labels, rotation=degrees, ha="right")
            self._make_room_below(_LETTER_INCHES * longest * math.sin(math.radians(degrees)))
        ax.set_xlim(-0.5, len(names) - 0.5)
        ax.xaxis.set_label_text(wording.label(column))
        ax.xaxis.grid(False)

    def _make_room_below(self, inches: float) -> None:
        """Make the figure taller for slanted names, unless the user has chosen its size."""
        if tuple(self.figure.get_size_inches()) == self._own_size:
            height = max(self.figure.get_figheight(), self._usual_height + inches)
            self._own_size = (WIDTH, height)
            self.figure.set_size_inches(self._own_size)

    def _series_share_a_name(self, column: str) -> bool:
        if not self._hue:
            return False
        return bool(self.data.groupby(column, observed=True)[self._hue].nunique().max() > 1)

    def refline(self, *, x: float | None = None, y: float | None = None, **style: Any) -> "Facets":
        """Draw a dashed line across every panel, at `x` or else at `y`, and return the grid."""
        style = {"color": INK, "linewidth": 0.7, "linestyle": "--"} | style
        for ax in self.axes.flat:
            if x is None:
                ax.axhline(y, **style)
            else:
                ax.axvline(x, **style)
        return self

    def tight_layout(self, *args: Any, **options: Any) -> "Facets":
        """Do nothing, since the figure lays itself out when it is drawn."""
        return self

    def savefig(self, *args: Any, **options: Any) -> None:
        """Save at the figure's own size, with its legend. The arguments are matplotlib's."""
        finish(self.figure)
        self.figure.savefig(*args, **options)


def _by_metric(data: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Return the rows once for each metric, with its name as `Metric` and its `Value`."""
    copies = [data.assign(**{_METRIC: metric, _VALUE: data[metric]}) for metric in metrics]
    return pd.concat(copies or [data], ignore_index=True).copy()  # which joins like columns


def _layout(col: str, groups: list[Any], metrics: list[str], col_wrap: int | None) -> _Layout:
    """Return a panel for each group, or with several metrics a row for each group."""
    if len(metrics) <= 1:
        usual = 2 if len(groups) <= _MOST_IN_TWO_COLUMNS else 3
        columns = min(col_wrap or usual, len(groups))
        return _Layout(columns, {"col": col, "col_order": groups, "col_wrap": columns})
    across = {"col": _METRIC, "col_order": metrics, "sharex": False, "sharey": False}
    if len(groups) == 1 and len(metrics) > _MOST_METRICS_ABREAST:
        return _Layout(2, across | {"col_wrap": 2})
    return _Layout(len(metrics), across | {"row": col, "row_order": groups})


def _is_seaborns(func: Callable[..., Any]) -> bool:
    return func.__module__.startswith("seaborn")


def _style_for(func: Callable[..., Any], look: Look) -> Look:
    """Return the keywords with which a plot draws a series."""
    style = dict(look)
    if func is sns.lineplot:  # a mean is hollow, so that its runs show through
        style.update(mfc="none", mec=look["color"], err_kws={"linewidth": 0.6})
    if _is_seaborns(func):
        style["legend"] = False
    return style


def _set_names_down(ax: Axes, names: Sequence[Any]) -> None:
    """Write names along the y axis, with the first at the top."""
    ax.set_yticks(range(len(names)), [_tick_name(name) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.yaxis.set_label_text("")
    ax.yaxis.grid(False)


def _tick_name(name: Any) -> str:
    """Return a level in words. A long one loses its middle."""
    text = wording.level(name)
    if len(text) > _LONGEST_NAME:
        kept = _LONGEST_NAME // 2
        text = f"{text[:kept]}…{text[-kept:]}"
    return wording.as_text(text)


def _series_name(hue: Any, value: Any) -> str:
    """Return a series' name for the legend. A bare number would not say what it counts."""
    return wording.level(value) if isinstance(value, str) else wording.condition({hue: value})
