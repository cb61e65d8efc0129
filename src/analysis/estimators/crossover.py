"""Where two curves change places, by inverting the confidence band of their ratio."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.handicaps import is_only_bounded, may_be_bounded
from analysis.checks.sample import Sample, take_sample
from analysis.design.direction import Direction, better_direction
from analysis.doubts import are_unlike
from analysis.estimators.curves import Curves
from analysis.estimators.leads import Crossing, Phrases
from analysis.estimators.result import Result
from analysis.plot.ratio_band import mark_crossings, plot_ratio_band
from analysis.stats.crossings import Ratios
from analysis.stats.search import locate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Crossing", "Crossover", "find_crossover"]

Verdict = Literal["crossover", "none", "inconclusive"]

_WIDE_GAP = 4  # sizes further apart than this factor leave the interpolation room to matter


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Crossover(Result):
    """Whether and where the lead in `y` changes along `x`.

    Attributes
    ----------
    verdict : {"crossover", "none", "inconclusive"}
    estimate, low, high : float or None
        The `x` of the first crossing, and its 95% bounds.
    below, above
        Who leads on each side of it.
    better : {"higher", "lower", None}
        Which way leads. Where it is None, to lead is to be higher.
    between : pair
        The two sides.
    crossings : tuple of Crossing
        Every crossing, each with `estimate`, `low`, `high`, `below` and `above`.
    table : pandas.DataFrame
        A row for each value of `x`: the second side's `ratio` to the first, its `low`, `high` and
        `p_value`, and who is shown to `lead` there.
    collapses : dict
        The values of `x` at which one side served nothing, each with that side.
    pairs : pandas.Series
        The ratio by `x` and repetition.
    searched : bool
        Whether the runs are those of a search, whose own estimate this then is.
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
    pairs: pd.Series
    searched: bool = False

    @property
    def sentence(self) -> str:
        say = Phrases(self.table, self.x, self.better)
        unlike = are_unlike(self.doubts, self.y)
        sentences = []
        if self.collapses:
            sentences.append(say.collapses(self.collapses, self.between, name_leader=not unlike))
        sentences.append(self._headline(say))
        if unlike:
            sentences.append("The sides were not measured alike, so neither is said to lead.")
        elif self.crossings and self.verdict != "crossover":
            sentences.append("Without repetitions that cannot be tested.")
        else:
            sentences.append(say.leads(wording.count(self.n_runs, f"{self.origin} run")))
        return " ".join(sentences)

    def _headline(self, say: Phrases) -> str:
        metric = wording.name(self.y)
        if self.crossings:
            places = [say.crossing(each, each_pass=not self.searched) for each in self.crossings]
            return f"The curves of {metric} cross at {'; and again at '.join(places)}."
        if self.verdict == "none":
            leader = self.table["lead"].dropna().iloc[0]
            return f"There is no crossover of {metric} between {say.span()}: {say.leading(leader)}."
        return f"No crossover of {metric} is shown or ruled out between {say.span()}."

    @property
    def brief(self) -> str:
        """The verdict in a few words."""
        if self.crossings:
            at = wording.interval(self.estimate, self.low, self.high, wording.unit(self.x))
            return f"a crossover at {at}"
        return "no crossover" if self.verdict == "none" else "no clear answer"

    def to_rows(self) -> list[dict[str, Any]]:
        (row,) = super().to_rows()
        if not self.crossings:
            return [row]
        return [row | crossing._asdict() for crossing in self.crossings]

    def _draw(self, ax: "Axes", **look: Any) -> None:
        plot_ratio_band(ax, self.table, self.pairs, self.between, **look)
        mark_crossings(ax, [crossing.interval for crossing in self.crossings], look["color"])
        first, second = (wording.level(side) for side in self.between)
        ratio = f"{wording.name(self.y)},\n{second} ÷ {first}"
        ax.set(xlabel=wording.label(self.x), ylabel=wording.as_text(ratio))


class _Outcome(NamedTuple):
    """A verdict, its crossings, and at each size the sign of the log ratio if it is shown."""

    verdict: Verdict
    crossings: tuple[Crossing, ...]
    signs: np.ndarray


def find_crossover(
    runs: pd.DataFrame,
    x: str,
    y: str,
    between: Sequence[Any] = ("h2", "h3"),
    by: str = "protocol",
    *,
    better: Direction | None = None,
) -> Crossover:
    """Find the `x` at which two sides change places in `y`, inside the range that was tried.

    The log ratio at each size is paired by repetition, and its variance is pooled with its
    neighbours' at weights 1, 2, 1, with Satterthwaite's degrees of freedom. Straight lines on log
    axes join the sizes, with errors correlated at 0.3. The interval is where that band contains 1;
    it does not cover the error of interpolating.

    The verdict is `crossover` if each side leads somewhere, at 5% divided by the number of sizes
    (Bonferroni). It is `none` if one leads and the other's mean never does, and otherwise
    `inconclusive`. It is that too, and nobody leads, if the sides were not measured alike.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table. Its runs may differ in no factor but `x` and `by`. Rows that share both and a
        `repetition` are samples of one run, and count as their mean.
    x : str
        A column of numbers above 0, such as `file_size_kb`.
    y : str
        The metric.
    between : pair, default ("h2", "h3")
        Two values of `by`.
    by : str, default "protocol"
        The column that tells the two sides apart.
    better : {"higher", "lower"}, optional
        Which way of `y` leads. It is known for the project's own metrics.

    Returns
    -------
    Crossover
        Its `.verdict`, the first crossing as `.estimate`, `.low` and `.high`, who leads `.below`
        and `.above` it, and a `.table` of the ratios.

    Examples
    --------
    >>> runs = pd.DataFrame({"protocol": ["h2", "h3"] * 6})
    >>> runs["file_size_kb"] = [100, 100, 400, 400] * 3
    >>> runs["repetition"] = [1] * 4 + [2] * 4 + [3] * 4
    >>> runs["requests_per_s"] = [640, 900, 570, 410, 650, 880, 560, 400, 630, 910, 580, 400]
    >>> found = find_crossover(runs, "file_size_kb", "requests_per_s")
    >>> print(f"{found.verdict} at {found.estimate:.0f} kB, from {found.below} to {found.above}")
    crossover at 198 kB, from h3 to h2
    """
    better = better_direction(y, better)
    curves = Curves.of(x, y, by, between)
    chosen = curves.runs_among(runs)
    sample = take_sample(chosen, y, [by, x], numeric=[x], positive=[x, y], merge_samples=True)
    sample.check_sides(by, y)
    curves.keep_shared_sizes(sample)
    ratios, pairs = curves.ratios(sample), curves.pairs(sample.rows)
    collapses = curves.collapses(chosen) if better else {}
    leaders = _leaders_by_sign(curves, better)
    searched = _were_searched(sample.rows, x)

    if are_unlike(sample.warnings, y):
        outcome = _Outcome("inconclusive", (), np.zeros(len(ratios.sizes), int))
    elif searched:
        outcome = _as_searched(pairs, ratios.sizes, sample.rows["search_width"].min(), leaders)
    else:
        outcome = _as_swept(ratios, leaders, collapses)
        outcome = _without_bounded_leads(outcome, sample.rows, curves)
    if not searched:
        _check_sweep(sample, x, ratios, outcome.crossings)

    first: dict[str, Any] = dict.fromkeys(Crossing._fields)
    if outcome.crossings:
        first = outcome.crossings[0]._asdict()
    return Crossover(
        x=x,
        y=y,
        verdict=outcome.verdict,
        better=better,
        between=curves.sides,
        crossings=outcome.crossings,
        table=_table(x, ratios, [leaders.get(sign) for sign in outcome.signs]),
        collapses=collapses,
        pairs=pairs,
        searched=searched,
        **first,
        **sample.shared_fields(),
    )


def _leaders_by_sign(curves: Curves, better: Direction | None) -> dict[int, Any]:
    """Return who leads where the log of the second side over the first has each sign."""
    if better == "lower":
        return {1: curves.first, -1: curves.second}
    return {-1: curves.first, 1: curves.second}


def _were_searched(rows: pd.DataFrame, x: str) -> bool:
    return "searched" in rows and "search_width" in rows and bool(rows["searched"].isin([x]).all())


def _as_swept(
    ratios: Ratios, leaders: Mapping[int, Any], collapses: Mapping[float, Any]
) -> _Outcome:
    """Return the outcome for runs at fixed sizes. A leader's collapse keeps a crossover open."""
    crossings = []
    for (estimate, low, high), before in ratios.sign_changes():
        assert estimate is not None
        crossings.append(Crossing(estimate, low, high, leaders[before], leaders[-before]))
    signs = ratios.shown_signs
    a_leader_collapsed = any(leaders[sign] in collapses.values() for sign in signs if sign)
    verdict: Verdict = "inconclusive"
    if crossings and ratios.testable:
        verdict = "crossover"
    elif ratios.one_leads_throughout and not a_leader_collapsed:
        verdict = "none"
    return _Outcome(verdict, tuple(crossings), signs)


def _without_bounded_leads(outcome: _Outcome, rows: pd.DataFrame, curves: Curves) -> _Outcome:
    """Return the outcome less each lead that a fault may explain, such as a client at its limit."""
    if not may_be_bounded(rows, [curves.y]):
        return outcome
    sizes = rows.groupby(curves.x)
    is_bounded = np.array([is_only_bounded(runs, curves.by, curves.y) for _, runs in sizes])
    if not is_bounded.any():
        return outcome
    signs = np.where(is_bounded, 0, outcome.signs)
    if set(signs) >= set(outcome.signs):  # whoever led still leads somewhere
        return _Outcome(outcome.verdict, outcome.crossings, signs)
    return _Outcome("inconclusive", (), signs)


def _as_searched(
    pairs: pd.Series, sizes: np.ndarray, width: float, leaders: Mapping[int, Any]
) -> _Outcome:
    """Return the search's own outcome, since a search seldom repeats a size."""
    found = locate(pairs.index.get_level_values(0), np.log(pairs), (sizes[0], sizes[-1]), width)
    if found.verdict == "none":
        return _Outcome("none", (), np.full(len(sizes), found.side))
    signs = np.zeros(len(sizes), int)
    if found.verdict != "found" or found.estimate is None:
        return _Outcome("inconclusive", (), signs)
    if found.low:
        signs[sizes < found.low] = found.side
    if found.high:
        signs[sizes > found.high] = -found.side
    below, above = leaders[found.side], leaders[-found.side]
    crossing = Crossing(found.estimate, found.low, found.high, below, above)
    return _Outcome("crossover", (crossing,), signs)


def _table(x: str, ratios: Ratios, leads: Sequence[Any]) -> pd.DataFrame:
    sizes = pd.Index(ratios.sizes, name=x)
    columns = {
        "ratio": ratios.ratio,
        "low": ratios.low,
        "high": ratios.high,
        "p_value": ratios.p_value,
        "lead": pd.Series(leads, sizes, dtype=object),
    }
    return pd.DataFrame(columns, sizes)


def _check_sweep(sample: Sample, x: str, ratios: Ratios, crossings: Sequence[Crossing]) -> None:
    sizes = ratios.sizes
    untested = sizes[np.isnan(ratios.p_value)]
    if len(untested):
        listed = wording.listing(wording.level(size) for size in untested)
        sample.warn(
            "no interval",
            f"One value per cell at {x} {listed} gives no interval and no test; "
            "measure three or more repetitions.",
        )
    if len(crossings) > 1:
        text = f"The curves cross {len(crossings)} times; `estimate` is only the first."
        sample.warn("shape", text)
    for crossing in crossings:
        next_size = np.clip(sizes.searchsorted(crossing.estimate), 1, len(sizes) - 1)
        start, end = sizes[next_size - 1], sizes[next_size]
        if end > _WIDE_GAP * start:
            sample.warn(
                "range",
                f"Nothing was measured between {x} {wording.level(start)} and "
                f"{wording.level(end)}, so the estimate leans on the interpolation, whose error no "
                f"interval here covers; measure near {wording.number(crossing.estimate, 2)}.",
            )
