"""Whether an ANOVA's residuals behave as its p-values assume."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis import wording
from analysis.stats.residuals import lag_correlation, normality, spreads_of

_UNLIKELY = 0.01  # three checks together then raise about 3% false alarms
_LEAST_RUNS = 8


class _Evidence(NamedTuple):
    observed: str = "too few runs"
    p_value: float = math.nan


def residual_checks(residuals: np.ndarray, cells: np.ndarray) -> pd.DataFrame:
    """Return a row for each assumption: its test, what was observed, a next step and a verdict."""
    normal = equal = independent = _Evidence()
    if len(residuals) >= _LEAST_RUNS and residuals.any():
        normal, equal = _normal(residuals), _equal(residuals, cells)
        independent = _independent(residuals)
    rows = {
        "normal residuals": ["Shapiro-Wilk", *normal, "look for outlying runs"],
        "equal spreads": ["Brown-Forsythe", *equal, "go by p_robust"],
        "independent runs": ["lag-1 correlation", *independent, "read small p-values with care"],
    }
    columns = ["test", "observed", "p_value", "next_step"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    table["verdict"] = [_verdict(p_value) for p_value in table["p_value"]]
    return table.rename_axis("assumption")


def _verdict(p_value: float) -> str:
    if math.isnan(p_value):
        return "not tested"
    return "fails" if p_value < _UNLIKELY else "passes"


def _normal(residuals: np.ndarray) -> _Evidence:
    test = normality(residuals)
    return _Evidence(f"W = {test.statistic:.2f}", test.p_value)


def _equal(residuals: np.ndarray, cells: np.ndarray) -> _Evidence:
    spreads = spreads_of(residuals, cells)
    if spreads is None:
        return _Evidence()
    least, greatest = wording.number(spreads.least, 2), wording.number(spreads.greatest, 2)
    return _Evidence(f"spreads from {least} to {greatest}", spreads.p_value)


def _independent(residuals: np.ndarray) -> _Evidence:
    test = lag_correlation(residuals)
    return _Evidence(f"r = {test.statistic:.2f} between one run and the next", test.p_value)
