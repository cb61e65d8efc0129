"""What an ANOVA saw: the runs by condition, and its residuals."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from analysis import wording
from analysis.plots import style
from analysis.plots.sweep import draw_runs, run_keys, series_looks
from analysis.stats.anova import Anova
from analysis.stats.factors import split
from analysis.stats.flags import listed_by_condition
from analysis.stats.means import cell_means

_MOST_TICKS = 24


@style.theme()
def conditions(results: Mapping[str, Anova]) -> Figure:
    """The first factor as series over the combinations of the others, or alone along the axis."""
    tables = [result.runs for result in results.values()]
    by = next(iter(results.values())).factors[0]
    looks = series_looks(tables, by)
    figure, grid = style.panels(len(results), 1, height=2.5)
    for ax, (name, result) in zip(grid.flat, results.items(), strict=True):
        along, y = result.factors[1:] or result.factors, result.y
        ticks = [", ".join(map(wording.level, at.values())) for at, _ in split(result.runs, along)]
        runs = result.runs.assign(at=result.runs.groupby(list(along), observed=True).ngroup())
        scale = style.shown_unit(y)[0]
        for i, (series, look) in enumerate(looks.items()):
            shift = 0.3 * ((i + 0.5) / len(looks) - 0.5) if result.factors[1:] else 0
            rows = runs[runs[by] == series]
            draw_runs(ax, rows["at"] + shift + 0.05, rows[y] * scale, rows, look.color)
            means = cell_means(rows, ["at"], y, log=result.log)
            at = means["at"] + shift
            ax.vlines(at, means["low"] * scale, means["high"] * scale, color=look.color, lw=1)
            line = "-" if len(along) == 1 else ""
            ax.plot(
                at, means["mean"] * scale, look.marker + line, color=look.color, lw=1, **style.MEAN
            )
        step = -(-len(ticks) // _MOST_TICKS)
        tilt = {"rotation": 35, "ha": "right"} if sum(map(len, ticks)) > 70 else {}
        ax.set_xticks(range(0, len(ticks), step), ticks[::step], **tilt)
        ax.set(xlabel=", ".join(map(style.label, along)), ylabel=style.label(y))
        ax.set(xlim=(-0.5, len(ticks) - 0.5), yscale="log" if result.log else "linear")
        style.plain_numbers(ax.yaxis)
        style.row_title(ax, name)
    style.legend(figure, looks, *run_keys(tables))
    return figure


@style.theme()
def residuals(results: Mapping[str, Anova]) -> Figure:
    """Residuals against the fit, the normal quantiles and the order of the runs."""
    by = next(iter(results.values())).factors[0]
    looks = series_looks([result.runs for result in results.values()], by)
    figure, grid = style.panels(len(results), 3, height=2.1, sharey="row")
    for row, (name, result) in zip(grid, results.items(), strict=True):
        runs = result.runs
        scale, unit = style.shown_unit(result.y)
        off = 100 * np.expm1(runs["residual"]) if result.log else runs["residual"] * scale
        quantiles = stats.norm.ppf((off.rank(method="first") - 0.5) / len(runs))
        across = {
            f"fitted {style.label(result.y)}": scale
            * (np.exp(runs["fitted"]) if result.log else runs["fitted"]),
            "normal quantile": quantiles,
            style.order_label(listed_by_condition(runs, result.factors)): np.arange(
                1, len(runs) + 1
            ),
        }
        for ax, (label, values) in zip(row, across.items(), strict=True):
            for series, look in looks.items():
                chosen = (runs[by] == series).to_numpy()
                ax.plot(
                    values[chosen], off[chosen], look.marker, color=look.color, ms=2.5, alpha=0.7
                )
            ax.axhline(0, color=style.INK, linewidth=0.7)
            ax.set_xlabel(label)
        ends = np.array([quantiles.min(), quantiles.max()])
        row[1].plot(ends, off.mean() + ends * off.std(), color=style.INK, linewidth=0.7, ls="--")
        unit = "%" if result.log else unit
        row[0].set(xscale="log" if result.log else "linear")
        row[0].set_ylabel(f"residual ({unit})" if unit else "residual")
        style.plain_numbers(row[0].xaxis)
        style.row_title(row[0], name)
    style.legend(figure, looks)
    return figure
