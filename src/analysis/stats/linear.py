"""Type II sums of squares for categorical terms, also where cells are empty or unequal."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from analysis.design.cells import cell_numbers

# A main effect has one factor, and an interaction several.
Term = tuple[str, ...]

# What is taken for rounding error: an eigenvalue, a column's length, a share of the total sum of
# squares, and a leverage's distance from 1.
_NO_EIGENVALUE, _NO_LENGTH, _NO_SHARE, _NO_ROOM = 1e-11, 1e-6, 1e-20, 1e-8


class ModelSpace:
    """The column spaces of a model's terms.

    statsmodels' `anova_lm` takes a term's degrees of freedom from its number of columns, which is
    wrong once a cell is empty. Comparing nested spaces is right for any design.

    Every column is a function of a run's cell or of its block. So the spaces are kept in an
    orthonormal basis of those functions, `indicators @ weights`, whose size does not grow with the
    number of runs.

    Attributes
    ----------
    indicators : scipy.sparse.csr_array
        A row for each run, with a 1 in the column of its cell and in that of its block.
    places : numpy.ndarray
        For each run, the numbers of those columns.
    columns : dict
        Each term's columns, in that basis.
    span : numpy.ndarray
        An orthonormal basis of the whole model.
    """

    def __init__(self, rows: pd.DataFrame, terms: Sequence[Term], block: str = "") -> None:
        factors = list(dict.fromkeys(factor for term in terms for factor in term))
        cells = cell_numbers(rows, factors)
        _, first_of_cell = np.unique(cells, return_index=True)
        n_cells = len(first_of_cell)
        places = [cells]
        if block:
            places.append(n_cells + cell_numbers(rows, [block]))
        self.places = np.column_stack(places)
        self.indicators = _indicators(self.places)

        gram = (self.indicators.T @ self.indicators).toarray()
        self.weights = _orthonormalising(gram)
        of_cells, of_blocks = np.hsplit(self.weights.T @ gram, [n_cells])
        self.constant = of_cells.sum(axis=1, keepdims=True)
        dummies = {factor: _dummies(rows[factor].iloc[first_of_cell]) for factor in factors}
        self.columns: dict[Term, np.ndarray] = {}
        for term in terms:
            crossed = functools.reduce(_crossed, [dummies[factor] for factor in term])
            self.columns[term] = of_cells @ crossed
        if block:
            self.columns[(block,)] = of_blocks[:, 1:]

        self.span = self._span_of(list(self.columns))
        self.residual_df = len(rows) - self.span.shape[1]

    def _span_of(self, terms: Sequence[Term]) -> np.ndarray:
        return _basis(np.hstack([self.constant, *(self.columns[term] for term in terms)]))

    def added_by(self, term: Term) -> np.ndarray:
        """Return a basis of what a term adds to all the terms that do not contain it."""
        others = self._span_of([other for other in self.columns if not set(term) <= set(other)])
        own = self.columns[term]
        return _basis(own - others @ (others.T @ own))


def _indicators(places: np.ndarray) -> "scipy.sparse.csr_array":
    row_starts = np.arange(0, places.size + 1, places.shape[1])
    return scipy.sparse.csr_array((np.ones(places.size), places.ravel(), row_starts))


def _orthonormalising(gram: np.ndarray) -> np.ndarray:
    """Return the weights that make an orthonormal basis of columns with this Gram matrix."""
    lengths = np.sqrt(gram.diagonal())[:, None]
    eigenvalues, vectors = scipy.linalg.eigh(gram / lengths / lengths.T, driver="evd")
    kept = eigenvalues > _NO_EIGENVALUE
    return np.asarray(vectors[:, kept] / np.sqrt(eigenvalues[kept]) / lengths)


def _dummies(column: pd.Series) -> np.ndarray:
    """Return a column of zeros and ones for each level but the first."""
    codes, levels = pd.factorize(column, use_na_sentinel=False)
    return np.asarray(codes[:, None] == np.arange(1, len(levels)), dtype=float)


def _crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the product of each column of the first with each of the second."""
    return np.asarray(scipy.linalg.khatri_rao(first.T, second.T).T)


def _basis(matrix: np.ndarray) -> np.ndarray:
    # The columns stand for zeros and ones, so an absolute tolerance parts rank from rounding error.
    vectors, triangle, _ = scipy.linalg.qr(matrix, mode="economic", pivoting=True)
    return np.asarray(vectors[:, np.abs(triangle.diagonal()) > _NO_LENGTH])


def term_table(model: ModelSpace, values: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the ANOVA table and the residuals. `p_robust` is Wald's test with HC3 errors."""
    shifted = values - values[0]  # first, as the mean of near-equal large values loses digits
    centred = shifted - shifted.mean()
    total_sq = float(centred @ centred)
    sums = model.indicators.T @ centred
    span = model.weights @ model.span
    hat = span @ span.T
    residuals = centred - model.indicators @ (hat @ sums)
    if residuals @ residuals <= _NO_SHARE * total_sq:
        residuals = np.zeros_like(residuals)
    covariance = _covariance_of_sums(model, hat, residuals)

    rows = {}
    for term in model.columns:
        directions = model.weights @ model.added_by(term)
        effects = directions.T @ sums
        sum_sq = float(effects @ effects)
        if sum_sq <= _NO_SHARE * total_sq:
            sum_sq = 0.0
        p_robust = math.nan
        if len(effects) and covariance is not None:
            of_effects = directions.T @ (covariance @ directions)
            p_robust = _wald_p_value(effects, of_effects, model.residual_df)
        rows[":".join(term)] = [len(effects), sum_sq, p_robust]
    terms = pd.DataFrame.from_dict(rows, orient="index", columns=["df", "sum_sq", "p_robust"])
    table = _with_f_tests(terms, float(residuals @ residuals), model.residual_df, total_sq)
    return table, residuals


def _covariance_of_sums(
    model: ModelSpace, hat: np.ndarray, residuals: np.ndarray
) -> "scipy.sparse.sparray | None":
    """Return HC3's covariance of the cells' and blocks' sums, or None if a run fixes its fit."""
    leverage = hat[model.places[:, :, None], model.places[:, None, :]].sum(axis=(1, 2))
    room = 1 - leverage
    if room.min() <= _NO_ROOM or not residuals.any():
        return None
    variances = (residuals / room) ** 2
    return model.indicators.T @ model.indicators.multiply(variances[:, None])


def _wald_p_value(effects: np.ndarray, covariance: np.ndarray, residual_df: int) -> float:
    df = len(effects)
    if np.linalg.matrix_rank(covariance) < df:
        return math.nan
    wald = effects @ np.linalg.solve(covariance, effects) / df
    return float(scipy.stats.f.sf(wald, df, residual_df))


def _with_f_tests(
    terms: pd.DataFrame, residual_sq: float, residual_df: int, total_sq: float
) -> pd.DataFrame:
    """Return the terms with their F tests and omega², and a last row for the residuals."""
    error = residual_sq / residual_df if residual_df else math.nan
    df, sum_sq = terms["df"], terms["sum_sq"]
    f = sum_sq / df / error
    table = pd.DataFrame(
        {
            "df": df,
            "sum_sq": sum_sq,
            "F": f,
            "p_value": scipy.stats.f.sf(f, df, residual_df),
            "p_robust": terms["p_robust"],
            "omega_sq": ((sum_sq - df * error) / (total_sq + error)).clip(lower=0),
        }
    )
    table.loc["Residual", ["df", "sum_sq"]] = residual_df, residual_sq
    return table.astype({"df": int}).rename_axis("term")


def welch_p_value(values: np.ndarray, groups: np.ndarray) -> float:
    """Return Welch's test that all groups have one mean, or NaN if one of them has no spread."""
    from statsmodels.stats.oneway import anova_oneway

    shifted = values - values[0]
    if not (pd.Series(shifted).groupby(groups).var() > 0).all():
        return math.nan
    return float(anova_oneway(shifted, groups, use_var="unequal").pvalue)
