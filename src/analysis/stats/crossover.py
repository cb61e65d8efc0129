"""Where two curves change places, by inverting the confidence band of their ratio."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import scipy

from analysis import wording
from analysis.errors import DataError
from analysis.stats.direction import Direction, better_direction
from analysis.stats.flags import numbers
from analysis.stats.interval import ALPHA
from analysis.stats.marks import HIGHLIGHT, INK, looks
from analysis.stats.ratios import LogRatio, log_ratio, ratio_columns
from analysis.stats.result import Result
from analysis.stats.sample import Sample, nearest, require_columns, take_sample
from analysis.stats.search import locate
from analysis.vocabulary import protocol_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Verdict = Literal["crossover", "none", "inconclusive"]

_NEIGHBOURS = np.array([1.0, 2.0, 1.0])
# Between two sizes the band averages two errors. They are taken to be partly alike, as they are
# when one protocol has a bad repetition; too few repetitions are run to estimate how alike.
_CORRELATION = 0.3
_STEPS = 64
_WIDE_GAP = 4  # sizes further apart than this factor leave the interpolation room to matter


class Crossing(NamedTuple):
    """One change of places, and who leads on each side of it."""

    estimate: float
    low: float | None
    high: float | None
    below: Any
    above: Any


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Crossover(Result):
    """Whether and where the lead changes. `estimate`, `low` and `high` are the first crossing's.

    `table` has a row per value of `x`: the second curve's `ratio` to the first, its bounds, and
    who is shown to `lead` there. Where `better` is None, to lead is to be higher. `collapses` has
    the values of `x` at which one of the two served nothing, with that one.
    """

    x: str
    y: str
    estimate: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    below: Any
    above: Any
    better: Direction | None
    between: tuple[Any, Any]
    crossings: tuple[Crossing, ...]
    table: pd.DataFrame
    collapses: dict[float, Any]
    pairs: pd.Series  # the ratio by `x` and repetition
    searched: bool = False

    @property
    def sentence(self) -> str:
        leads = "is ahead" if self.better else "is higher"
        metric = wording.name(self.y)
        last = self._leads(leads)
        if self.crossings:
            changes = "; and again at ".join(self._change(c, leads) for c in self.crossings)
            headline = f"The curves of {metric} cross at {changes}."
            if self.verdict != "crossover":
                last = "Without repetitions that cannot be tested."
        elif self.verdict == "none":
            leader = wording.level(self.table["lead"].dropna().iloc[0])
            headline = (
                f"There is no crossover of {metric} between {self._span()}: {leader} {leads}."
            )
        else:
            headline = f"No crossover of {metric} is shown or ruled out between {self._span()}."
        served = [
            f"{wording.level(who)} served nothing at {self._sizes(sizes)}, where "
            f"{wording.level(other)} leads"
            for who, other in (self.between, self.between[::-1])
            if (sizes := [size for size, lost in self.collapses.items() if lost == who])
        ]
        parts = [f"{'; '.join(served)}."] * bool(served)
        return " ".join([*parts, headline, last])

    @property
    def brief(self) -> str:
        """The verdict in a few words."""
        if self.crossings:
            at = wording.interval(self.estimate, self.low, self.high, wording.unit(self.x))
            return f"a crossover at {at}"
        return "no crossover" if self.verdict == "none" else "no clear answer"

    def _change(self, crossing: Crossing, leads: str) -> str:
        estimate, low, high, below, above = crossing
        sides = f"{wording.level(below)} {leads} below it and {wording.level(above)} above"
        ratios = self.table.loc[self.table.index > 0, "ratio"]
        logs = np.log(ratios).set_axis(np.log(ratios.index.to_numpy(float)))
        passes = [at for at in _passes_zero(logs) if low and high and low <= at <= high]
        if len(passes) < 2 or self.searched:
            return f"{wording.interval(estimate, low, high, wording.unit(self.x))}: {sides}"
        sizes = self._sizes([float(f"{at:.3g}") for at in passes])
        stretch = " to ".join(map(wording.number, (low, high)))
        return f"{sizes}, so the lead changes somewhere in the 95% interval {stretch}: {sides}"

    def _span(self) -> str:
        return self._sizes(self.table.index[[0, -1]])

    def _sizes(self, sizes: Sequence[float]) -> str:
        """A list, or its ends where it has every size tried between them."""
        words = list(map(wording.level, sizes))
        inside = self.table.loc[sizes[0] : sizes[-1]].index
        whole = len(sizes) > 3 and list(inside) == list(sizes)
        listed = f"{words[0]} to {words[-1]}" if whole else wording.listing(words)
        return f"{listed} {wording.unit(self.x)}".strip()

    def _leads(self, leads: str) -> str:
        shown = [
            f"{wording.level(who)} {leads} at {self._sizes(rows.index)}"
            for who, rows in self.table.groupby("lead", sort=False)
        ]
        runs = wording.count(self.n_runs, f"{self.origin} run")
        return f"The {runs} show {'that ' + ', and '.join(shown) if shown else 'no lead'}."

    def to_rows(self) -> list[dict[str, Any]]:
        (row,) = super().to_rows()
        return [row | crossing._asdict() for crossing in self.crossings] or [row]

    def _draw(self, ax: "Axes", **look: Any) -> None:
        table, color = self.table, look["color"]
        ax.axhline(1, color=INK, linewidth=0.7, linestyle="--")
        if table["low"].count():
            band = {"color": color, "alpha": 0.15, "linewidth": 0, "label": "95% band"}
            ax.fill_between(table.index, table["low"], table["high"], **band)
        ax.plot(self.pairs.droplevel(1), ".", color=color, alpha=0.4, ms=5, mew=0)
        look.setdefault("label", "no lead shown")
        ax.plot(table["ratio"], mfc="white", ms=4, **look)
        for who, rows in table.groupby("lead"):
            name = wording.as_text(f" {wording.level(who)} leads")
            ax.plot(rows["ratio"], linestyle="", label=name, **looks(self.between)[who])
        for at, low, high, *_ in self.crossings:
            ax.axvline(at, color=color, linewidth=0.8)
            if low is not None and high is not None:
                ax.axvspan(low, high, color=HIGHLIGHT, zorder=0, label="crossover's interval")
        first, second = map(wording.level, self.between)
        ax.set(xscale="log" if table.index[0] > 0 else "linear", yscale="log")
        ratio = f"{wording.name(self.y)},\n{second} ÷ {first}"
        ax.set(xlabel=wording.label(self.x), ylabel=wording.as_text(ratio))


def find_crossover(
    runs: pd.DataFrame,
    x: str,
    y: str,
    between: Sequence[Any] = ("h2", "h3"),
    by: str = "protocol",
    *,
    better: Direction | None = None,
) -> Crossover:
    """Find the `x` at which the two levels of `by` change places in `y`, inside the range tried.

    `better` (`"higher"` or `"lower"`) says who wins; it is known for the project's metrics.
    """
    better = better_direction(y, better)
    pair, chosen = _two_levels(runs, by, between)
    sample = take_sample(chosen, y, [by, x], numeric=[x], positive=[x, y])
    table = _ratio_table(sample, x, y, by, pair)
    side = np.sign(np.log(table["ratio"]).round(12))
    shown = side.where(table["p_value"] < ALPHA / len(table), 0)
    winner = dict(zip((1, -1) if better == "lower" else (-1, 1), pair, strict=True))
    table["lead"] = pd.Series([winner.get(sign) for sign in shown], table.index, dtype=object)
    testable = table["p_value"].notna().any()
    crossings = _crossings(table, shown if testable else side, winner)
    collapses = _collapses(chosen, x, y, by, pair) if better else {}
    verdict: Verdict = "inconclusive"
    if testable and crossings:
        verdict = "crossover"
    elif any((shown == sign).any() and (side != -sign).all() for sign in (1, -1)):
        upset = set(collapses.values()) & set(table["lead"])
        verdict = "inconclusive" if upset else "none"
    rows = sample.rows
    blocks = rows.reindex(columns=["repetition"])["repetition"].astype(str).fillna("")
    wide = rows[y].groupby([rows[x], blocks, rows[by]]).mean()
    pairs = (wide.xs(pair[1], level=2) / wide.xs(pair[0], level=2)).dropna()
    if searched := "searched" in rows and "search_width" in rows and all(rows["searched"] == x):
        verdict, crossings = _as_searched(pairs, rows["search_width"].min(), table, winner)
    else:
        _doubt(sample, table, crossings, x)
    first = crossings[0]._asdict() if crossings else dict.fromkeys(Crossing._fields)
    return Crossover(
        x=x, y=y, verdict=verdict, better=better, between=pair, crossings=crossings, table=table,
        collapses=collapses, pairs=pairs, searched=searched,
        **first, **sample.shared_fields(),
    )  # fmt: skip


def _as_searched(
    pairs: pd.Series, width: float, table: pd.DataFrame, winner: dict[int, Any]
) -> tuple[Verdict, tuple[Crossing, ...]]:
    """A search seldom repeats a size, so its runs get its own estimate. Rewrites who leads."""
    sizes = table.index
    found = locate(pairs.index.get_level_values(0), np.log(pairs), (sizes[0], sizes[-1]), width)
    table["lead"] = winner[found.side] if found.verdict == "none" else None
    if found.verdict != "found" or found.estimate is None:
        return "none" if found.verdict == "none" else "inconclusive", ()
    below, above = winner[found.side], winner[-found.side]
    table.loc[sizes < (found.low or 0), "lead"] = below
    table.loc[sizes > (found.high or np.inf), "lead"] = above
    return "crossover", (Crossing(found.estimate, found.low, found.high, below, above),)


def _collapses(
    runs: pd.DataFrame, x: str, y: str, by: str, pair: tuple[Any, Any]
) -> dict[float, Any]:
    """No ratio can be taken where one side served nothing, though that is the clearest lead."""
    nothing = numbers(runs, "requests_ok") == 0
    nothing |= (numbers(runs, y) == 0) & (better_direction(y) != "lower")
    lost = nothing.groupby([numbers(runs, x), runs[by]]).all()
    return {
        size: who
        for who, other in (pair, pair[::-1])
        for size in lost.index.levels[0]
        if lost.get((size, who)) and not lost.get((size, other), True)
    }


def _two_levels(
    runs: pd.DataFrame, by: str, between: Sequence[Any]
) -> tuple[tuple[Any, Any], pd.DataFrame]:
    require_columns(runs, [by])
    column, wanted = runs[by], list(between)
    if by == "protocol":
        column = column.map(lambda label: protocol_name(str(label)), "ignore")
        wanted = [protocol_name(str(label)) for label in wanted]
    if isinstance(between, str) or len(wanted) != 2 or wanted[0] == wanted[1]:
        raise DataError(f"between must name two different values of {by}, not {between!r}")
    for level in wanted:
        if not (column == level).any():
            present = wording.listing(column.dropna().unique()) or "none"
            hint = nearest(level, column.dropna().unique()) if by != "protocol" else ""
            raise DataError(f"no run has {by} {level!r}.{hint} They have {present}.")
    return (wanted[0], wanted[1]), runs.assign(**{by: column})[column.isin(wanted)]


def _ratio_table(sample: Sample, x: str, y: str, by: str, pair: tuple[Any, Any]) -> pd.DataFrame:
    rows = sample.rows
    both = rows.groupby(x)[by].transform("nunique") == 2
    if rows.loc[both, x].nunique() < 2:
        raise DataError(
            f"a crossover needs two or more values of {x} with {y} for both {pair[0]} and "
            f"{pair[1]}, but the runs have {rows.loc[both, x].nunique()}"
        )
    if not both.all():
        lone = wording.listing(map(wording.level, sorted(rows.loc[~both, x].unique())))
        sample.warn("left out", f"Left out: {x} {lone}, where only one of the two has a value.")
        sample.rows = rows = rows[both]
    ratios = {
        size: log_ratio(cell[cell[by] == pair[1]], cell[cell[by] == pair[0]], y)
        for size, cell in rows.groupby(x)
    }
    logs = pd.DataFrame(ratios.values(), pd.Index(ratios, name=x), LogRatio._fields)
    if unpaired := int(logs["unpaired"].sum()):
        lost = wording.count(unpaired, "run")
        sample.warn("left out", f"Left out: {lost} with no partner in the same repetition.")
    variance, df = _share_variance(
        logs["variance"].fillna(0).to_numpy(), logs["df"].to_numpy(float)
    )
    se = np.sqrt(variance / logs["n"].to_numpy())
    return pd.DataFrame(ratio_columns(logs["mean"], se, df), logs.index)


def _share_variance(variance: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pool each size's variance with its neighbours', with Satterthwaite's degrees of freedom."""

    def smooth(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.asarray(scipy.ndimage.convolve1d(values, weights, mode="constant"))

    weight = smooth(df, _NEIGHBOURS)
    with np.errstate(invalid="ignore"):
        return smooth(variance * df, _NEIGHBOURS) / weight, weight**2 / smooth(df, _NEIGHBOURS**2)


def _crossings(
    table: pd.DataFrame, signs: pd.Series, winner: dict[int, Any]
) -> tuple[Crossing, ...]:
    """One crossing wherever a lead is followed by the opposite lead."""
    crossings = []
    for (start, before), (end, after) in itertools.pairwise(signs[signs != 0].items()):
        if before != after:
            band = _band(table.loc[start:end])
            near, far = ("low", "high") if before > 0 else ("high", "low")
            estimates = _passes_zero(band["ratio"])
            bounded = band["low"].notna().all()
            low = _passes_zero(band[near])[0] if bounded else None
            high = _passes_zero(band[far])[-1] if bounded else None
            middle = estimates[len(estimates) // 2]
            crossings.append(Crossing(middle, low, high, winner[before], winner[after]))
    return tuple(crossings)


def _band(table: pd.DataFrame) -> pd.DataFrame:
    """The log ratio and its bounds on a fine grid of log sizes, straight between those tried."""
    nodes = np.arange(len(table))
    grid = np.linspace(0, nodes[-1], _STEPS * nodes[-1] + 1)
    left = np.minimum(grid.astype(int), nodes[-2])
    mean = np.interp(grid, nodes, np.log(table["ratio"]))
    margins = np.log(table["high"] / table["ratio"]).to_numpy()
    a, b = (1 + left - grid) * margins[left], (grid - left) * margins[left + 1]
    margin = np.sqrt(a**2 + b**2 + 2 * _CORRELATION * a * b)
    sizes = np.interp(grid, nodes, np.log(table.index.to_numpy(float)))
    return pd.DataFrame({"ratio": mean, "low": mean - margin, "high": mean + margin}, sizes)


def _passes_zero(curve: pd.Series) -> list[float]:
    """The sizes at which a curve over log sizes changes its sign."""
    at, value = curve.index.to_numpy(), curve.to_numpy()
    i = np.flatnonzero((value[:-1] > 0) != (value[1:] > 0))
    share = value[i] / (value[i] - value[i + 1])
    return [float(size) for size in np.exp(at[i] + share * (at[i + 1] - at[i]))]


def _doubt(sample: Sample, table: pd.DataFrame, crossings: Sequence[Crossing], x: str) -> None:
    if table["p_value"].isna().any():
        sizes = wording.listing(map(wording.level, table.index[table["p_value"].isna()]))
        sample.warn(
            "no interval",
            f"One value per cell at {x} {sizes} gives no interval and no test; "
            "measure three or more repetitions.",
        )
    if len(crossings) > 1:
        sample.warn(
            "shape", f"The curves cross {len(crossings)} times; `estimate` is only the first."
        )
    for crossing in crossings:
        above = int(np.clip(table.index.searchsorted(crossing.estimate), 1, len(table) - 1))
        start, end = table.index[above - 1], table.index[above]
        if end > _WIDE_GAP * start:
            sample.warn(
                "range",
                f"Nothing was measured between {x} {wording.level(start)} and "
                f"{wording.level(end)}, so the estimate leans on the interpolation, whose error no "
                f"interval here covers; measure near {wording.number(crossing.estimate, 2)}.",
            )
