"""Whether an ANOVA's residuals behave as its p-values assume."""

import numpy as np
import pandas as pd
import scipy

from analysis import wording

_UNLIKELY = 0.01  # three checks together then raise about 3% false alarms
_SHAPIRO_RUNS = 5000  # SciPy's p-value holds up to here
_UNTESTED = ("too few runs", np.nan)


def residual_checks(residuals: np.ndarray, cells: np.ndarray) -> pd.DataFrame:
    """One row per assumption: its test, what was observed, a verdict and a next step."""
    enough = len(residuals) >= 8 and residuals.any()
    checks = {
        "normal residuals": ("Shapiro-Wilk", _normal, "look for outlying runs"),
        "equal spreads": ("Brown-Forsythe", _equal, "go by p_robust"),
        "independent runs": ("lag-1 correlation", _independent, "read small p-values with care"),
    }
    table = pd.DataFrame.from_dict(
        {
            name: (test, *(check(residuals, cells) if enough else _UNTESTED), step)
            for name, (test, check, step) in checks.items()
        },
        orient="index",
        columns=["test", "observed", "p_value", "next_step"],
    )
    p = table["p_value"]
    table["verdict"] = np.select([p < _UNLIKELY, p.notna()], ["fails", "passes"], "not tested")
    return table.rename_axis("assumption")


def _normal(residuals: np.ndarray, cells: np.ndarray) -> tuple[str, float]:
    test = scipy.stats.shapiro(residuals[:_SHAPIRO_RUNS] / residuals.std())
    return f"W = {test.statistic:.2f}", float(test.pvalue)


def _equal(residuals: np.ndarray, cells: np.ndarray) -> tuple[str, float]:
    groups = [group for _, group in pd.Series(residuals).groupby(cells) if len(group) >= 3]
    spreads = np.array([group.std() for group in groups])
    if len(groups) < 2 or not spreads.any():
        return _UNTESTED
    observed = (
        f"spreads from {wording.number(spreads.min(), 2)} to {wording.number(spreads.max(), 2)}"
    )
    return observed, float(scipy.stats.levene(*groups, center="median").pvalue)


def _independent(residuals: np.ndarray, cells: np.ndarray) -> tuple[str, float]:
    """Only likeness counts: fitting a cell's mean makes its runs look unlike one another."""
    r = residuals[1:] @ residuals[:-1] / (residuals @ residuals)
    return f"r = {r:.2f} between one run and the next", scipy.stats.norm.sf(
        r * np.sqrt(len(residuals))
    )
