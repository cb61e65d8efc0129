"""Type II sums of squares for categorical terms, also where cells are empty or unequal."""

import functools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from analysis.stats.factors import cell_numbers

Term = tuple[str, ...]


class Design:
    """The column spaces of a model's terms.

    statsmodels' `anova_lm` takes a term's degrees of freedom from its number of columns, which is
    wrong once a cell is empty. Comparing nested spaces is right for any design.

    Every column is a function of a run's cell or of its block. So the spaces are kept in an
    orthonormal basis of those functions, `marks @ weights`, whose size is not the number of runs.
    """

    def __init__(self, rows: pd.DataFrame, terms: Sequence[Term], block: str = "") -> None:
        names = list(dict.fromkeys(name for term in terms for name in term))
        cells = cell_numbers(rows, names)
        each = rows[names].iloc[np.unique(cells, return_index=True)[1]]
        blocks = [len(each) + cell_numbers(rows, [block])] if block else []
        self.places = np.column_stack([cells, *blocks])  # each run's columns in `marks`
        starts = np.arange(0, self.places.size + 1, self.places.shape[1])
        ones = np.ones(self.places.size)
        self.marks = scipy.sparse.csr_array((ones, self.places.ravel(), starts))
        gram = (self.marks.T @ self.marks).toarray()
        scale = np.sqrt(gram.diagonal())[:, None]
        sizes, vectors = scipy.linalg.eigh(gram / scale / scale.T, driver="evd")
        kept = sizes > 1e-11
        self.weights = vectors[:, kept] / np.sqrt(sizes[kept]) / scale
        of_cells, of_blocks = np.hsplit(self.weights.T @ gram, [len(each)])
        dummies = {name: _dummies(each[name]) for name in names}
        self.constant = of_cells.sum(axis=1, keepdims=True)
        self.columns = {
            term: of_cells @ functools.reduce(_crossed, [dummies[name] for name in term])
            for term in terms
        } | ({(block,): of_blocks[:, 1:]} if block else {})
        self.space = self._span(list(self.columns))
        self.residual_df = len(rows) - self.space.shape[1]

    def _span(self, terms: Sequence[Term]) -> np.ndarray:
        return _basis(np.hstack([self.constant, *(self.columns[term] for term in terms)]))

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
    # The columns stand for zeros and ones, so an absolute tolerance parts rank from rounding error.
    vectors, triangle, _ = scipy.linalg.qr(matrix, mode="economic", pivoting=True)
    return np.asarray(vectors[:, np.abs(triangle.diagonal()) > 1e-6])


def term_table(design: Design, values: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """The ANOVA table, with `p_robust` from a Wald test with HC3 errors, and the residuals."""
    centred = values - values[0]  # first, as the mean of near-equal large values loses digits
    centred = centred - centred.mean()
    total = float(centred @ centred)
    marks, space = design.marks, design.weights @ design.space
    sums, hat = marks.T @ centred, space @ space.T
    residuals = centred - marks @ (hat @ sums)
    noise = 1e-20 * total
    if residuals @ residuals <= noise:
        residuals = np.zeros_like(residuals)
    room = 1 - hat[design.places[:, :, None], design.places[:, None, :]].sum(axis=(1, 2))
    spreads = None
    if room.min() > 1e-8 and residuals.any():
        spreads = marks.T @ marks.multiply((residuals / room)[:, None] ** 2)
    rows = {}
    for term in design.columns:
        directions = design.weights @ design.added_by(term)
        effects = directions.T @ sums
        df, sum_sq, p_robust = len(effects), float(effects @ effects), np.nan
        if df and spreads is not None:
            covariance = directions.T @ (spreads @ directions)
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
