"""Run tables as statsmodels' formulas can read them."""

import keyword
import re
from typing import Any

import numpy as np
import pandas as pd

_PLAIN_NAME = re.compile(r"(?!(np|C|Sum|Intercept)$|column_)[a-zA-Z]\w*", re.ASCII)


def formula_names(runs: pd.DataFrame) -> dict[str, str]:
    """Return each column's name in a formula.

    A formula is run as Python, so a column whose name is no plain word goes by its number.
    """
    names = {}
    for place, name in enumerate(runs):
        is_plain = _PLAIN_NAME.fullmatch(str(name)) and not keyword.iskeyword(name)
        names[name] = name if is_plain else f"column_{place}"
    return names


def for_formula(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs under their `formula_names`, in the plain types that statsmodels can read.

    It would also give an unused category a term, and drop the runs that name no repetition.
    """
    odd = {name: object for name, kind in runs.dtypes.items() if not isinstance(kind, np.dtype)}
    data = runs.astype(odd).infer_objects()
    if "repetition" in data and data["repetition"].hasnans:
        data["repetition"] = pd.factorize(data["repetition"], use_na_sentinel=False)[0]
    return data.rename(columns=formula_names(runs))


def least_squares(formula: str, runs: pd.DataFrame, weights: Any = None) -> Any:
    """Return a statsmodels fit of `formula`, whose columns are named by `formula_names`."""
    from statsmodels.formula.api import ols, wls

    data = for_formula(runs)
    model = ols(formula, data) if weights is None else wls(formula, data, weights=weights)
    return model.fit()
