"""Where two curves change places, by inverting the confidence band of their ratio."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from analysis import wording
from analysis.errors import DataError
from analysis.stats.direction import Direction, better_direction
from analysis.stats.ratios import LogRatio, log_ratio, ratio_columns
from analysis.stats.result import ALPHA, Result
from analysis.stats.sample import Sample, require_columns, take_sample
from analysis.vocabulary import protocol_name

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
    who is shown to `lead` there. Where `better` is None, to lead is to be higher.
    """

    x: str
    y: str
    estimate: float | None
    low: float | None
    high: float | None
    verdict: Literal["crossover", "none", "inconclusive"]
    below: Any
    above: Any
    better: Direction | None
    between: tuple[Any, Any]
    crossings: tuple[Crossing, ...]
    table: pd.DataFrame

    @property
    def sentence(self) -> str:
        metric, unit = wording.name(self.y), wording.unit(self.x)
        leads = "is ahead" if self.better else "is higher"
        changes = [
            f"{wording.interval(c.estimate, c.low, c.high, unit)}: {wording.level(c.below)} "
            f"{leads} below it and {wording.level(c.above)} above"
            for c in self.crossings
        ]
        if self.verdict == "crossover":
            headline = f"The curves of {metric} cross at {'; and again at '.join(changes)}."
        elif changes:
            return (
                f"The {self.origin} values of {metric} cross at {'; and again at '.join(changes)}. "
                "Without repetitions that cannot be tested, so the verdict is inconclusive."
            )
        elif self.verdict == "none":
            headline = f"No crossover of {metric} between {self._span()}."
        else:
            headline = f"Inconclusive: no crossover of {metric} is shown or ruled out between "
            headline += f"{self._span()}."
        return f"{headline} {self._leads(leads)}"

    def _span(self) -> str:
        return self._sizes(self.table.index[[0, -1]])

    def _sizes(self, sizes: Sequence[float]) -> str:
        return f"{wording.listing(map(wording.level, sizes))} {wording.unit(self.x)}".strip()

    def _leads(self, leads: str) -> str:
        shown = [
            f"{wording.level(who)} {leads} at {self._sizes(rows.index)}"
            for who, rows in self.table.groupby("lead", sort=False)
        ]
        runs = wording.count(self.n_runs, f"{self.origin} run")
        if not shown:
            return f"The {runs} show no lead for either."
        rest = self.table.index[self.table["lead"].isna()]
        undecided = f"; they are not told apart at {self._sizes(rest)}" if len(rest) else ""
        return f"The {runs} show that {', and '.join(shown)}{undecided}."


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
    verdict: Literal["crossover", "none", "inconclusive"] = "inconclusive"
    if testable and crossings:
        verdict = "crossover"
    elif any((shown == sign).any() and (side != -sign).all() for sign in (1, -1)):
        verdict = "none"
    sample.warnings += _doubts(table, crossings, x)
    first = crossings[0]._asdict() if crossings else dict.fromkeys(Crossing._fields)
    return Crossover(
        x=x, y=y, verdict=verdict, better=better, between=pair, crossings=crossings, table=table,
        **first, **sample.shared_fields(),
    )  # fmt: skip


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
            raise DataError(f"no run has {by} {level!r}; the runs have {present}")
    return (wanted[0], wanted[1]), runs[column.isin(wanted)]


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
        sample.warnings.append(f"Left out: {x} {lone}, where only one of the two was measured.")
        sample.rows = rows = rows[both]
    ratios = {
        size: log_ratio(cell[cell[by] == pair[1]], cell[cell[by] == pair[0]], y)
        for size, cell in rows.groupby(x)
    }
    logs = pd.DataFrame(ratios.values(), pd.Index(ratios, name=x), LogRatio._fields)
    if unpaired := int(logs["unpaired"].sum()):
        lost = wording.count(unpaired, "run")
        sample.warnings.append(f"Left out: {lost} with no partner in the same repetition.")
    variance, df = _share_variance(
        logs["variance"].fillna(0).to_numpy(), logs["df"].to_numpy(float)
    )
    se = np.sqrt(variance / logs["n"].to_numpy())
    return pd.DataFrame(ratio_columns(logs["mean"], se, df), logs.index)


def _share_variance(variance: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pool each size's variance with its neighbours', with Satterthwaite's degrees of freedom."""

    def smooth(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.asarray(ndimage.convolve1d(values, weights, mode="constant"))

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


def _doubts(table: pd.DataFrame, crossings: Sequence[Crossing], x: str) -> list[str]:
    doubts = []
    if table["p_value"].isna().any():
        sizes = wording.listing(map(wording.level, table.index[table["p_value"].isna()]))
        doubts.append(
            f"One value per cell at {x} {sizes} gives no interval and no test; "
            "measure three or more repetitions."
        )
    if len(crossings) > 1:
        doubts.append(f"The curves cross {len(crossings)} times; `estimate` is only the first.")
    for crossing in crossings:
        above = int(np.clip(table.index.searchsorted(crossing.estimate), 1, len(table) - 1))
        start, end = table.index[above - 1], table.index[above]
        if end > _WIDE_GAP * start:
            doubts.append(
                f"Nothing was measured between {x} {wording.level(start)} and "
                f"{wording.level(end)}, so the estimate leans on the interpolation, whose error no "
                f"interval here covers; measure near {wording.number(crossing.estimate, 2)}."
            )
    return doubts
