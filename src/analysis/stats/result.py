"""What all results share, and the t interval that most of them rest on."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from analysis.wording import WARNING

ALPHA = 0.05


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """An answer, the number of runs behind it, their origin, and what casts doubt on it."""

    n_runs: int
    origin: str
    warnings: tuple[str, ...]

    @property
    def sentence(self) -> str:
        """The answer in words, without its warnings."""
        raise NotImplementedError

    def to_row(self) -> dict[str, Any]:
        """The answer as one row of a table: every field that is a single value."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        row = {k: v for k, v in values.items() if v is None or isinstance(v, str | int | float)}
        shared = {"n_runs": row.pop("n_runs"), "origin": row.pop("origin")}
        return row | shared | {"warnings": "\n".join(self.warnings)}

    def __repr__(self) -> str:
        return "\n".join([self.sentence, *(WARNING + text for text in self.warnings)])


def t_bounds(estimate: float, se: float, df: float) -> tuple[float | None, float | None]:
    """The 95% interval around `estimate`, or two Nones where there is no spread to go by."""
    if df <= 0 or not math.isfinite(se):
        return None, None
    margin = float(stats.t.isf(ALPHA / 2, df)) * se
    return estimate - margin, estimate + margin


def mean_and_error(values: ArrayLike) -> tuple[float, float, int]:
    """The mean of independent values, its standard error and its degrees of freedom."""
    array = np.asarray(values, dtype=float)
    se = array.std(ddof=1) / math.sqrt(array.size) if array.size > 1 else math.nan
    return float(array.mean()), float(se), array.size - 1
