"""Type II sums of squares for categorical terms, also where cells are empty or unequal."""

import functools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

Term = tuple[str, ...]


class Design:
    """The column spaces of a model's terms.

    statsmodels' `anova_lm` takes a term's degrees of freedom from its number of columns, which is
    wrong once a cell is empty. Comparing nested spaces is right for any design.
    """

    def __init__(self, rows: pd.DataFrame, terms: Sequence[Term]) -> None:
        names = {name for term in terms for name in term}
        dummies = {name: _dummies(rows[name]) for name in names}
        self.n = len(rows)
        self.columns = {t: functools.reduce(_crossed, [dummies[name] for name in t]) for t in terms}
        self.space = self._span(terms)
        self.residual_df = self.n - self.space.shape[1]

    def _span(self, terms: Sequence[Term]) -> np.ndarray:
        return _basis(np.hstack([np.ones((self.n, 1)), *(self.columns[term] for term in terms)]))

    def added_by(self, term: Term) -> np.ndarray:
        """What a term adds to all the terms that do not contain it."""
        others = self._span([other for other in self.columns if not set(term) <= set(other)])
        own = self.columns[term]
        return _basis(own - others @ (others.T @ own))


def _dummies(column: pd.Series) -> np.ndarray:
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return np.asarray(codes[:, None] == np.arange(1, len(values)), dtype=float)


def _crossed(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(scipy.linalg.khatri_rao(a.T, b.T).T)


def _basis(matrix: np.ndarray) -> np.ndarray:
    # The columns are zeros and ones, so an absolute tolerance parts rank from rounding error.
    vectors, sizes, _ = scipy.linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")
    return np.asarray(vectors[:, sizes > 1e-8])


def term_table(design: Design, values: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """The ANOVA table, with `p_robust` from a Wald test with HC3 errors, and the residuals."""
    centred = values - values[0]  # first, as the mean of near-equal large values loses digits
    centred = centred - centred.mean()
    total = float(centred @ centred)
    residuals = centred - design.space @ (design.space.T @ centred)
    noise = 1e-20 * total
    if residuals @ residuals <= noise:
        residuals = np.zeros_like(residuals)
    room = 1 - (design.space**2).sum(axis=1)
    spreads = (residuals / room) ** 2 if room.min() > 1e-8 and residuals.any() else None
    rows = {}
    for term in design.columns:
        directions = design.added_by(term)
        effects = directions.T @ centred
        df, sum_sq, p_robust = len(effects), float(effects @ effects), np.nan
        if df and spreads is not None:
            covariance = directions.T @ (directions * spreads[:, None])
            if np.linalg.matrix_rank(covariance) == df:
                wald = effects @ np.linalg.solve(covariance, effects) / df
                p_robust = scipy.stats.f.sf(wald, df, design.residual_df)
        rows[":".join(term)] = df, sum_sq if sum_sq > noise else 0.0, p_robust
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["df", "sum_sq", "p_robust"])
    residual_sq = float(residuals @ residuals)
    error = residual_sq / design.residual_df if design.residual_df else np.nan
    table["F"] = table["sum_sq"] / table["df"] / error
    table["p_value"] = scipy.stats.f.sf(table["F"], table["df"], design.residual_df)
    table["omega_sq"] = ((table["sum_sq"] - table["df"] * error) / (total + error)).clip(lower=0)
    table.loc["Residual", ["df", "sum_sq"]] = design.residual_df, residual_sq
    columns = ["df", "sum_sq", "F", "p_value", "p_robust", "omega_sq"]
    return table[columns].astype({"df": int}).rename_axis("term"), residuals
