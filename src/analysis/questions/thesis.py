"""The thesis's printed numbers, for setting beside a study's."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from analysis import bundled
from analysis.questions.display import Table
from analysis.runs import load_runs

_STUDY = "published/kutter-2022"


@functools.cache
def _table() -> pd.DataFrame:
    return load_runs(bundled.study(_STUDY), cache=False)


def printed(scenario: str) -> pd.DataFrame:
    """The values that it prints for one scenario, as runs."""
    return _table().query("scenario == @scenario")


def stated(question: str) -> list[dict[str, Any]]:
    """The conclusions that it draws in words, as rows for `beside`."""
    table = pd.read_csv(bundled.study(_STUDY) / "stated.csv").query("question == @question")
    return [
        row(claim.quantity, "published", f"Kutter 2022, {claim.source}", {"estimate": claim.value})
        for claim in table.itertuples()
    ]


def row(quantity: str, origin: str, source: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """One line of a comparison."""
    return {"quantity": quantity, "origin": origin, "from": source, **values}


def beside(rows: Iterable[Mapping[str, Any]]) -> Table:
    """Published and other numbers in one table, each labelled, with like quantities together."""
    table = pd.DataFrame(rows)
    order = pd.factorize(table["quantity"])[0].argsort(kind="stable")
    return Table("Beside the thesis. Bounds are 95% intervals.", table.iloc[order])
