"""The scores as a figure, with each claim's effect scaled so that the published one is 1."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.claims import verdicts
from analysis.claims.published import paper_name
from analysis.claims.verdicts import EQUAL, HALF_TO_TWICE, Expectation, effect
from analysis.plot.scorecard import ClaimLine, plot_scorecard

_LOOKS = {
    verdicts.WITHIN_TWO: {"color": "#009E73", "marker": "o"},
    verdicts.ABOUT_EQUAL: {"color": "#009E73", "marker": "P"},
    verdicts.SAME_DIRECTION: {"color": "#0072B2", "marker": "^"},
    verdicts.OTHER_SIZE: {"color": "#E69F00", "marker": "D"},
    verdicts.SMALLER_OR_NONE: {"color": "#CC79A7", "marker": "v"},
    verdicts.CONTRADICTED: {"color": "#D55E00", "marker": "X"},
    verdicts.INCONCLUSIVE: {"color": "#666666", "marker": "s"},
}


class _Yardstick(NamedTuple):
    """The effect that is drawn as 1, what agrees with the paper on that scale, and a footnote."""

    unit: float
    band: tuple[float, float]
    footnote: str = ""


def effects_figure(tested: pd.DataFrame) -> Figure:
    """Return the figure of a table of scores that has one row for each tested claim."""
    papers = {
        paper_name(paper): [_line(score) for score in scores.itertuples()]
        for paper, scores in tested.groupby("paper")
    }
    return plot_scorecard(papers)


def _line(score: Any) -> ClaimLine:
    expected = score.result.expected
    yardstick = _yardstick(expected, score.estimate)
    values = (score.estimate, score.low, score.high)
    return ClaimLine(
        name=f"{score.claim} {yardstick.footnote}".strip(),
        interval=[effect(value, expected.scale) / yardstick.unit for value in values],
        band=yardstick.band,
        verdict=score.verdict,
        look=_LOOKS[score.verdict],
    )


def _yardstick(expected: Expectation, estimate: float) -> _Yardstick:
    """Return the published effect, or else the claim's margin (*) or the measured amount (†)."""
    if expected.side == EQUAL:
        return _Yardstick(expected.margin, (-1, 1), "*")
    if expected.value is not None:
        return _Yardstick(effect(expected.value, expected.scale), HALF_TO_TWICE)
    its_side = (0, math.inf)
    if expected.scale == "amount":  # a tenth of its unit would mean nothing
        amount = abs(np.nan_to_num(estimate)) or 1
        return _Yardstick(expected.side * amount, its_side, "†")
    return _Yardstick(expected.side * expected.margin, its_side, "*")
