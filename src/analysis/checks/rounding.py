"""Whether times are rounded so coarsely that the runs' spread does not show it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis import wording
from analysis.design.cells import cell_numbers
from analysis.design.columns import has, numbers
from analysis.doubts import Doubt
from analysis.stats.contrast import DITHERING_VALUES
from analysis.vocabulary import whole_metric

# A time's unit in seconds, by the end of its column's name.
_UNITS = {"_s": 1, "_ms": 1e-3, "_us": 1e-6}
_STEPS_S = (1, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6)
# Round figures alone cannot show a step over 1 ms, so only these tools are taken to have one.
_COARSEST_S = {"locust": 1, "siege": 0.01}
_USUAL_COARSEST_S = 1e-3
_MATERIAL = 0.005  # the share of a value that its rounding must reach


def rounding(runs: pd.DataFrame, by: str, y: str, cell: Sequence[str]) -> list[Doubt]:
    """Return a doubt if `y` is a time, and some side's runs take only one or two round values."""
    unit_s = _unit_s(y)
    if not unit_s:
        return []
    values = numbers(runs, y).to_numpy()
    known = np.isfinite(values)
    step = _step_s(values[known] * unit_s, _coarsest_s(runs)) / unit_s
    if not step or step / 2 <= _MATERIAL * values[known].min(initial=np.inf):
        return []
    sides = pd.Series(values[known]).groupby(cell_numbers(runs, [by, *cell])[known])
    hidden = (sides.nunique() < DITHERING_VALUES) & (step / 2 > _MATERIAL * sides.mean())
    if not (hidden & (sides.size() > 1)).any():
        return []
    text = (
        f"The {wording.name(y)} is rounded to {1e3 * step * unit_s:g} ms, and its interval is "
        "widened to hold the true values; record finer times."
    )
    return [Doubt(text, "rounding", metrics=[y], error=step / 2)]


def _unit_s(y: str) -> float:
    """Return the unit of a time in seconds, or 0 for another quantity."""
    name = whole_metric(y)
    if "_per_" in name:
        return 0
    return next((unit for ending, unit in _UNITS.items() if name.endswith(ending)), 0)


def _coarsest_s(runs: pd.DataFrame) -> float:
    tools = runs["tool"].dropna().unique() if has(runs, "tool") else []
    return max([_USUAL_COARSEST_S, *(_COARSEST_S.get(tool.lower(), 0) for tool in tools)])


def _step_s(times_s: np.ndarray, coarsest_s: float) -> float:
    """Return the largest power of ten of which all times are multiples, or 0 if there is none."""
    for step in _STEPS_S:
        steps = times_s / step
        if step <= coarsest_s and np.allclose(steps, steps.round(), rtol=0, atol=1e-6):
            return step
    return 0
