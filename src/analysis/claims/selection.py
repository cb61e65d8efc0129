"""The runs of a study that fit a claim, in groups that must not be pooled."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis import wording
from analysis.claims.arithmetic import evaluate
from analysis.claims.claim import Claim
from analysis.claims.estimates import BOTTOM, KINDS, SIDE, TOP
from analysis.claims.filters import Term, column_of, matches, terms
from analysis.claims.stand_ins import stand_ins
from analysis.design.cells import varies
from analysis.design.columns import ROLES, numbers, only, origin_of
from analysis.design.roles import design_of, with_design
from analysis.errors import DataError
from analysis.notebook.groups import divide

STUDY = "Study"  # the column that tells the bundled studies apart, where they are one table


class Evidence:
    """One study's runs, with what every claim asks of them worked out once."""

    def __init__(self, runs: pd.DataFrame) -> None:
        self._given = runs if runs.index.is_unique else runs.reset_index(drop=True)
        self.is_bundled = STUDY in runs
        self._stand_ins: dict[str, pd.Index] = {}

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The runs with their design settled, so that any part of them is read alike.

        Their text is held as plain objects, from which a few rows are much quicker to choose.
        """
        text = [
            name for name, kind in self._given.dtypes.items() if isinstance(kind, pd.StringDtype)
        ]
        return with_design(self._given.astype(dict.fromkeys(text, object)), {})

    @cached_property
    def factors(self) -> list[str]:
        """The factors that take more than one value."""
        return list(design_of(self.runs).factors)

    @cached_property
    def origin(self) -> str:
        """`measured` or `published`."""
        return origin_of(self._given)

    def stand_ins(self, rows: pd.Index, scenario: str) -> pd.Index:
        """Return those of the rows that look like a scenario, and are not named as another."""
        if scenario not in self._stand_ins:
            self._stand_ins[scenario] = stand_ins(self.runs, scenario)
        return rows[rows.isin(self._stand_ins[scenario])]


class Group(NamedTuple):
    """Runs that may be pooled, and the factors' `levels` that set them apart from the others."""

    levels: dict[str, Any]
    runs: pd.DataFrame


class Selection(NamedTuple):
    """A claim's groups from the deciding one on, its metric `y`, and notes on their choice."""

    groups: list[Group]
    y: str
    notes: list[str]


def select(claim: Claim, evidence: Evidence) -> Selection:
    """Return the runs that can test a claim, or raise `DataError` to say why none can."""
    if not claim.kind:
        raise DataError(claim.untestable)
    if not claim.is_testable:
        raise DataError(f"it requires that {claim.precondition}")
    if evidence.origin != "measured":
        raise DataError(f"these numbers are {evidence.origin}, and only measured runs are scored")

    # Rows go by their labels until they are all chosen, since a wide table is slow to cut.
    notes: list[str] = []
    fitting = narrowed(evidence, evidence.runs.index, claim.where, notes)
    y, values = _recorded_metric(claim, evidence.runs, fitting)
    sides = _sides(claim, evidence, values.index, notes)
    runs = evidence.runs.loc[sides.index].assign(**{y: values, SIDE: sides})
    runs = _ready_to_estimate(claim, runs, y, notes)

    groups = _groups(runs, [SIDE, *claim.along], y, evidence.factors)
    whole = [group for group in groups if group.runs[SIDE].nunique() == sides.nunique()]
    if not whole:
        raise DataError(f"no runs with {claim.top} and with {claim.bottom} are otherwise alike")
    whole.sort(key=lambda group: _precedence(claim, group.runs))
    return Selection(whole, y, notes)


def narrowed(evidence: Evidence, rows: pd.Index, text: str, notes: list[str]) -> pd.Index:
    """Return those of the rows that a filter keeps. Each term chooses among what is left."""
    applied: list[Term] = []
    for term in terms(text):
        values = column_of(evidence.runs, term.column).loc[rows]
        kept = rows[matches(values, term.wanted)]
        if kept.empty and term.column == "scenario" and not evidence.is_bundled:
            kept = max((evidence.stand_ins(rows, name) for name in term.wanted.split("|")), key=len)
            notes.append(
                f"No scenario is called {term.wanted}, so runs that look like it stand in."
            )
        if kept.empty:
            raise DataError(_why_none_fits(term, applied))
        rows = kept
        applied.append(term)
    return rows


def _why_none_fits(failing: Term, applied: Sequence[Term]) -> str:
    telling = [str(term) for term in applied if not term.wanted.startswith("none")]
    subject = f"no run with {' '.join(telling)}" if telling else "no run"
    cause = f"{subject} has {failing}"
    if failing.column == "scenario":
        cause += ", or is known to be of that kind"
    return cause


def _recorded_metric(claim: Claim, runs: pd.DataFrame, rows: pd.Index) -> tuple[str, pd.Series]:
    """Return the first of a claim's metrics that some of the rows have, and its values in them."""

    def column(name: str) -> pd.Series:
        return numbers(runs, name).loc[rows]

    if claim.x and column(claim.x).isna().all():
        raise DataError(f"the runs that fit do not record {claim.x}")
    metrics = claim.metric.split("|")
    for metric in metrics:
        values = evaluate(metric, column)
        recorded = values[np.isfinite(values)]
        if len(recorded):
            return metric, recorded
    raise DataError(f"the runs that fit do not record {' or '.join(metrics)}")


def _sides(claim: Claim, evidence: Evidence, rows: pd.Index, notes: list[str]) -> pd.Series:
    """Return `TOP` or `BOTTOM` for each of the rows that is on a side, in the study's order."""
    filters = {TOP: claim.top}
    if KINDS[claim.kind].two_sides:
        filters[BOTTOM] = claim.bottom
    sides = pd.concat(
        pd.Series(side, narrowed(evidence, rows, text, notes)) for side, text in filters.items()
    )
    if not sides.index.is_unique:
        raise DataError(f"the same runs have both {claim.top} and {claim.bottom}")
    return sides.sort_index()


def _ready_to_estimate(claim: Claim, runs: pd.DataFrame, y: str, notes: list[str]) -> pd.DataFrame:
    """Return the runs as the claim's kind of estimate needs them."""
    kind = KINDS[claim.kind]
    unusable = int((runs[y] <= 0).sum())
    if kind.on_logs and unusable:
        notes.append(f"Left out: {wording.count(unusable, 'run')} with {y} not above 0.")
        runs = runs[runs[y] > 0]
    if claim.x == "connections_open":  # which only the number of users can move
        runs = runs.drop(columns="users", errors="ignore")
    if kind.by_site and "site" not in runs:
        runs = runs.assign(site="unnamed site")
    return runs


def _groups(runs: pd.DataFrame, cell: list[str], y: str, factors: Sequence[str]) -> list[Group]:
    """Return the runs parted by each of the study's `factors` that varies outside `cell`."""
    if runs.empty:
        return []
    varying = [name for name in factors if name in runs and varies(runs[name])]
    needed = {*cell, *varying, ROLES}
    narrow = only(runs, [name for name in runs.columns.tolist() if name in needed])
    parts = divide(narrow, y, cell, SIDE)
    return [Group(levels, runs.loc[rows.index]) for levels, rows in parts]


def _precedence(claim: Claim, runs: pd.DataFrame) -> tuple[list[bool], int]:
    """Return a key that sorts groups without a look at their results: by `prefer`, then by size."""
    misses = [
        not matches(column_of(runs, term.column), term.wanted).all() for term in terms(claim.prefer)
    ]
    return misses, -len(runs)
