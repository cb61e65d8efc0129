"""What all results share: each says itself, draws itself, and gives rows for a table."""

import keyword
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analysis.errors import Caveat
from analysis.stats import marks
from analysis.wording import WARNING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Kinds of warning that the methods allow for, and which therefore cannot change an answer.
HARMLESS = ("assumption", "blocked", "missing cells", "tools")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """An answer, the `runs` behind it, their origin, and what casts doubt on it."""

    n_runs: int
    origin: str
    warnings: tuple[Caveat, ...]
    runs: pd.DataFrame
    refit: Callable[[Sequence[Any]], Any] | None = None  # `fit_each` sets it: without these runs

    @property
    def sentence(self) -> str:
        """The answer in words, without its warnings."""
        raise NotImplementedError

    def to_row(self) -> dict[str, Any]:
        """The answer as one row of a table: every field that is a single value."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        del values["refit"]
        row = {k: v for k, v in values.items() if v is None or isinstance(v, str | int | float)}
        shared = {"n_runs": row.pop("n_runs"), "origin": row.pop("origin")}
        return row | shared | {"warnings": "\n".join(self.warnings)}

    def to_rows(self) -> list[dict[str, Any]]:
        """A row for each estimate. The keys before `estimate` say which one it is."""
        row = self.to_row()
        return [{"estimate": row.get("estimate")} | row]

    def plot(self, ax: "Axes | None" = None, **look: Any) -> "Axes":
        """Draw on `ax` or the current axes, and return them. `look` is `color` and `marker`."""
        from analysis.axes import gca, plain  # a command need not wait for matplotlib

        ax = ax or gca()
        self._draw(ax, **marks.look_of(self.runs) | look)
        plain(ax)
        return ax

    def _draw(self, ax: "Axes", **look: Any) -> None:
        """By default, each row's estimate and interval on a line of its own."""
        marks.plot_intervals(ax, pd.DataFrame(self.to_rows()), **look)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"refit": None}  # it may hold a lambda, which cannot be pickled

    def __repr__(self) -> str:
        shown = (WARNING + text for text in self.warnings if text.kind not in HARMLESS)
        return "\n".join([self.sentence, *shown])


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Finding(Result):
    """A result that is a table of estimates. `detail` has the finer ones that it rests on."""

    text: str
    table: pd.DataFrame
    detail: pd.DataFrame | None = None
    draw: Callable[..., None] | None = None

    @property
    def sentence(self) -> str:
        return self.text

    def to_rows(self) -> list[dict[str, Any]]:
        return list(self.table.to_dict("records"))

    def _draw(self, ax: "Axes", **look: Any) -> None:
        (self.draw or super()._draw)(ax, **look)


def formula_names(runs: pd.DataFrame) -> dict[str, str]:
    """A formula is run as Python, so a column whose name is no plain word gets its number."""
    plain = re.compile(r"(?!(np|C|Sum|Intercept)$|column_)[a-zA-Z]\w*", re.ASCII).fullmatch
    return {
        name: name if plain(str(name)) and not keyword.iskeyword(name) else f"column_{place}"
        for place, name in enumerate(runs)
    }


def for_formula(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs under their `formula_names`, in the plain types that statsmodels can read.

    It would also give an unused category a term, and drop the runs that name no repetition.
    """
    odd = {name: object for name, kind in runs.dtypes.items() if not isinstance(kind, np.dtype)}
    data = runs.astype(odd).infer_objects()
    if "repetition" in data and data["repetition"].hasnans:
        data["repetition"] = pd.factorize(data["repetition"], use_na_sentinel=False)[0]
    return data.rename(columns=formula_names(runs))


def least_squares(formula: str, runs: pd.DataFrame, weights: Any = None) -> Any:
    """A statsmodels fit of `formula`, whose columns are named by `formula_names`."""
    from statsmodels.formula.api import ols, wls

    data = for_formula(runs)
    return (ols(formula, data) if weights is None else wls(formula, data, weights=weights)).fit()
