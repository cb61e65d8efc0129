"""How far one side lies above another, in the metric's own unit and as a ratio."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from analysis import wording
from analysis.checks.sample import Sample, left_out, plain_copy, take_sample
from analysis.design.cells import levels
from analysis.design.columns import REPETITION, require_columns
from analysis.errors import DataError
from analysis.estimators.contrasts import contrast_of
from analysis.estimators.result import Result
from analysis.plot.marks import plot_intervals
from analysis.stats.contrast import Contrast
from analysis.stats.intervals import ALPHA
from analysis.vocabulary import protocol_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PERCENTILE = re.compile(r"p(\d\d?(\.\d{1,6})?)")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Difference(Result):
    """The `statistic` of `y` for `second` less that for `first`, and the one over the other."""

    y: str
    by: str
    first: Any
    second: Any
    statistic: str
    estimate: float | None
    low: float | None
    high: float | None
    ratio: float | None
    ratio_low: float | None
    ratio_high: float | None
    paired: bool

    @property
    def sentence(self) -> str:
        first, second = (wording.condition({self.by: side}) for side in (self.first, self.second))
        gap = wording.interval(self.estimate, self.low, self.high, wording.unit(self.y))
        text = (
            f"In {wording.name(self.y)}, {second} less {first} is {gap}, "
            f"by the {self.statistic} of {self.n_runs:,} {self.origin} runs"
        )
        if self.paired:
            text += " paired by repetition"
        if self.ratio is None:
            return f"{text}."
        ratio = wording.interval(self.ratio, self.ratio_low, self.ratio_high)
        return f"{text}. The ratio is {ratio}."

    def _draw(self, ax: "Axes", **look: Any) -> None:
        sides = f"{wording.level(self.second)} − {wording.level(self.first)}"
        plot_intervals(ax, pd.DataFrame([self.to_row() | {"sides": sides}]), ["sides"], **look)
        ax.axvline(0, color=look["color"], linewidth=0.7, linestyle="--")
        ax.set_xlabel(f"difference in {wording.label(self.y)}, by the {self.statistic}")


def difference(
    runs: pd.DataFrame, y: str, by: str, between: Sequence[Any], *, statistic: str = "mean"
) -> Difference:
    """Estimate how far one set of runs lies above another, and their ratio.

    The runs are paired by `repetition` where most repetitions hold both sides, and otherwise
    compared as Welch does. The difference of the means has a t interval. The ratio is that of the
    geometric means, with the t interval of its log; where a value is 0 or less it is that of the
    plain means, with Fieller's bounds. A percentile's bounds are order statistics, which are
    joined by Zou and Donner's method (MOVER).

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table. Its runs may differ in no factor but `by`.
    y : str
        The metric.
    by : str
        The column that tells the two sides apart.
    between : pair
        Two values of `by`. The answer is the second less the first, and the second over the first.
    statistic : str, default "mean"
        What is taken over the runs: `mean`, `median`, or a percentile such as `p99`. For the tail
        of the requests within runs, take the mean of a column such as `latency_p99_s`.

    Returns
    -------
    Difference
        The difference is `.estimate`, `.low` and `.high`, and the ratio is `.ratio`, `.ratio_low`
        and `.ratio_high`. A bound that cannot be computed is None, and `.warnings` says why.

    Examples
    --------
    >>> runs = pd.DataFrame({"build": ["old", "new"] * 3, "repetition": [1, 1, 2, 2, 3, 3]})
    >>> runs["requests_per_s"] = [1000, 850, 1300, 1120, 800, 670]
    >>> found = difference(runs, "requests_per_s", "build", ("old", "new"))
    >>> print(f"{found.ratio:.2f} ({found.ratio_low:.2f} to {found.ratio_high:.2f})")
    0.85 (0.82 to 0.88)
    """
    share = _share_below(statistic)
    require_columns(runs, [by, y])
    first, second = _two_levels(by, between)
    sample = _sample_of_both(runs, y, by, first, second)
    sample.check_sides(by, y)
    rows = sample.rows
    found = contrast_of(rows[rows[by] == first], rows[rows[by] == second], y, sample.warnings)
    if found.lone:
        paired = rows[REPETITION].isin(found.pairs)
        sample.warnings.append(left_out(rows[~paired], "whose repetition lacks the other side"))
        sample.rows = rows[paired]

    gap, ratio = (found.difference(), found.ratio()) if share is None else found.percentiles(share)
    if gap.low is None:
        sample.warn("no interval", _too_few_runs(found, statistic, share))
    if ratio.estimate is None or (ratio.low is None and gap.low is not None):
        text = f"The ratio has no bounds, since a side's {statistic} may be 0 or less."
        sample.warn("no interval", text)
    return Difference(
        y=y,
        by=by,
        first=first,
        second=second,
        statistic=statistic,
        paired=found.paired,
        estimate=gap.estimate,
        low=gap.low,
        high=gap.high,
        ratio=ratio.estimate,
        ratio_low=ratio.low,
        ratio_high=ratio.high,
        **sample.shared_fields(),
    )


def _share_below(statistic: str) -> float | None:
    """Return the share of the runs that lie below a percentile, or None for the mean."""
    if statistic == "mean":
        return None
    if statistic == "median":
        return 0.5
    match = _PERCENTILE.fullmatch(str(statistic))
    if not match or float(match[1]) == 0:
        raise DataError(f"statistic must be mean, median or one like p99.9, not {statistic!r}")
    return float(match[1]) / 100


def _two_levels(by: str, between: Sequence[Any]) -> tuple[Any, Any]:
    pair = [] if isinstance(between, str) else list(between)
    if by == "protocol":
        pair = [protocol_name(str(name)) for name in pair]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise DataError(f"between must be two different values of {by}, not {between!r}")
    return pair[0], pair[1]


def _sample_of_both(runs: pd.DataFrame, y: str, by: str, first: Any, second: Any) -> Sample:
    runs = plain_copy(runs)
    chosen = runs[runs[by].isin([first, second])]
    if len(chosen):
        sample = take_sample(chosen, y, [by])
        if sample.rows[by].nunique() == 2:
            return sample
    present = wording.listing(levels(runs.dropna(subset=[y])[by]))
    raise DataError(f"{y} needs usable runs of both {first!r} and {second!r}; {by} has {present}")


def _too_few_runs(found: Contrast, statistic: str, share: float | None) -> str:
    needed, advice = 2, "measure more"
    if share is not None:
        needed = math.ceil(math.log(ALPHA / 2, max(share, 1 - share)))
        advice += ", or take the mean of each run's own percentile"
    return (
        f"An interval for the {statistic} takes {needed:,} runs of each, and one has "
        f"{min(len(found.first), len(found.second)):,}; {advice}."
    )
