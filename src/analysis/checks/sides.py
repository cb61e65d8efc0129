"""The doubts that bind a verdict between sides: that they are not alike, or are only bounded."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.handicaps import handicap_doubts
from analysis.checks.order import one_side_first
from analysis.checks.rounding import rounding
from analysis.design.columns import has, numbers
from analysis.doubts import Doubt, Effect
from analysis.vocabulary import METRICS

UNLIKE = "unlike sides"
OTHER_LOAD = "other load"  # under which not even a loss says anything of a side
# What the sides must share, with the words for a difference in it.
CIRCUMSTANCES = {
    "machine": "on different machines",
    "tool": "with different load generators",
    "url_seen": "on different URLs",
    "connections_seen": "with different numbers of connections",
}
# What a tool says of the load, with the factors of which a difference in it is the very point.
_LOADS = {
    "url_seen": ("url", "route", "path", "endpoint", "request", "test"),
    "connections_seen": ("connections", "users"),
}
_OTHER_REPLIES = 0.05  # a share of redirects that differs by this much is another kind of reply
_INCREDIBLE_GAIN, _IMPOSSIBLE_GAIN = 5, 100
_SAME_SIZE = 1.1  # replies within this factor in size show that the work was the same
_PACE = ("requests_per_s", "connections_per_s")


def side_doubts(
    runs: pd.DataFrame, by: str, metrics: Sequence[str], cell: Sequence[str] = ()
) -> list[Doubt]:
    """Return what a verdict in `metrics` between the values of `by` must obey.

    The sides are compared within each combination of the factors in `cell`.
    """
    doubts = [*_unlike_circumstances(runs, by), *_unlike_replies(runs, by)]
    doubts += handicap_doubts(runs, by, metrics, cell)
    for metric in metrics:
        if has(runs, metric):
            doubts += one_side_first(runs, by, metric, cell) + rounding(runs, by, metric, cell)
    return doubts


def had_other_loads(doubts: Sequence[Doubt]) -> bool:
    """Return whether the sides were asked for other things, so that neither is better or worse."""
    return any(doubt.kind == OTHER_LOAD for doubt in doubts)


def _unlike_circumstances(runs: pd.DataFrame, by: str) -> list[Doubt]:
    """Return a doubt for each circumstance that differs, unless it is just what is compared."""
    doubts = []
    for column, how in CIRCUMSTANCES.items():
        if by == column or by in _LOADS.get(column, ()):
            continue
        if not has(runs, column) or runs[column].nunique() < 2:
            continue
        sides = runs.dropna(subset=[column]).groupby(by, observed=True)[column]
        used = dict.fromkeys(frozenset(side) for _, side in sides)
        if len(used) > 1 and not _cells_are_missing(column, list(used)):
            lists = [wording.listing(sorted(map(wording.level, side)), most=3) for side in used]
            text = (
                f"The sides were measured {how} ({' against '.join(lists[:3])}), which can explain "
                "any difference; measure all alike."
            )
            kind = OTHER_LOAD if column in _LOADS else UNLIKE
            doubts.append(Doubt(text, kind, effect=Effect.UNLIKE))
    return doubts


def _cells_are_missing(column: str, used: Sequence[frozenset[object]]) -> bool:
    """Return whether the loads differ only in that some side lacks a few, which is said apart."""
    return column in _LOADS and frozenset().union(*used) in used


def _unlike_replies(runs: pd.DataFrame, by: str) -> list[Doubt]:
    """Return a doubt if one side answers with redirects where another does the work."""
    if not (numbers(runs, "requests_redirected") > 0).any():
        return []
    shares = numbers(runs, "requests_redirected") / numbers(runs, "requests_ok")
    of_sides = shares.groupby(runs[by].to_numpy()).mean()
    if not of_sides.max() - of_sides.min() > _OTHER_REPLIES:
        return []
    text = (
        f"Redirects (status 3xx) are {of_sides.max():.0%} of the replies of "
        f"{wording.level(of_sides.idxmax())} and {of_sides.min():.0%} of those of "
        f"{wording.level(of_sides.idxmin())}, so the sides did other work; request the same thing."
    )
    return [Doubt(text, UNLIKE)]


def is_incredible(y: str, ratio: float) -> bool:
    """Return whether a ratio of new to old in a rate or a response time is a fivefold gain."""
    if y in _PACE:
        return ratio >= _INCREDIBLE_GAIN
    return y in METRICS and y.startswith("latency") and 0 < ratio <= 1 / _INCREDIBLE_GAIN


def incredible_gain(old: pd.DataFrame, new: pd.DataFrame, y: str, ratio: float) -> list[Doubt]:
    """Return a doubt if a new version is five times as fast, and nothing shows equal replies.

    An error page, an empty reply or a cache in front explains that more often than the change does.
    """
    if not is_incredible(y, ratio):
        return []
    gain = max(ratio, 1 / ratio)
    same_size = abs(np.log(_reply_size(new) / _reply_size(old))) < np.log(_SAME_SIZE)
    if same_size and gain < _IMPOSSIBLE_GAIN:
        return []
    text = (
        f"A gain in {wording.name(y)} by a factor of {wording.number(gain, 2)} is too large to "
        "believe; look at a reply of each side. Below 100, replies of equal size make it credible, "
        "which takes goodput_mb_per_s beside the rate."
    )
    return [Doubt(text, UNLIKE)]


def _reply_size(runs: pd.DataFrame) -> float:
    """Return the mean size of a reply, or NaN if it is unknown."""
    sizes = numbers(runs, "goodput_mb_per_s") / numbers(runs, "requests_per_s")
    return float(sizes.where(sizes > 0).mean())


def failed_shares(runs: pd.DataFrame) -> pd.Series:
    """Return the share of each run's requests that failed, or NaN where that is unknown."""
    lost = numbers(runs, "requests_failed")
    by_rate = numbers(runs, "requests_per_s") * numbers(runs, "duration_s")
    served = numbers(runs, "requests_ok").fillna(by_rate)
    counted = (lost / (lost + served)).mask(lost == 0, 0)
    return counted.fillna(numbers(runs, "failed_percent") / 100)
