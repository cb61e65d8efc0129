"""A paper's claim: what it says, and how runs can test it."""

import functools
from dataclasses import dataclass

import pandas as pd

from analysis import wording
from analysis.claims.arithmetic import evaluate
from analysis.claims.estimates import KINDS, SIDE
from analysis.claims.filters import terms
from analysis.claims.preconditions import check_runs
from analysis.claims.verdicts import ABOVE, BELOW, EQUAL, EQUAL_WITHIN, Expectation, effect
from analysis.errors import DataError

_SIDES = {"above": ABOVE, "below": BELOW, "equal": EQUAL}


@dataclass(frozen=True)
class Claim:
    """A row of a paper's `claims.csv`. docs/claims.md explains the columns."""

    paper: str
    id: str = ""
    section: str = ""
    claim: str = ""
    published: str = ""
    expect: str = ""
    margin: str = ""
    unit: str = ""
    study: str = ""
    kind: str = ""
    metric: str = ""
    x: str = ""
    where: str = ""
    top: str = ""
    bottom: str = ""
    prefer: str = ""
    departure: str = ""
    untestable: str = ""
    precondition: str = ""
    check: str = ""

    @property
    def studies(self) -> list[str]:
        """The bundled studies that can test it, from the one that should decide on."""
        return self.study.split("|")

    @property
    def is_testable(self) -> bool:
        """Whether it has a kind of estimate, and a way to check its precondition if it has one."""
        return bool(self.kind) and (bool(self.check) or not self.precondition)

    @property
    def along(self) -> list[str]:
        """The columns over whose levels its estimate runs."""
        columns = []
        if KINDS[self.kind].along_x:
            columns.append(self.x)
        if KINDS[self.kind].by_site:
            columns.append("site")
        return columns

    @property
    def value(self) -> float | None:
        """The published number, if there is one."""
        return float(evaluate(self.published)) if self.published else None

    @property
    def expected(self) -> Expectation:
        """What the paper says, as the rule takes it. Only a claim with a `kind` has this."""
        kind, side = KINDS[self.kind], self._side
        if side == EQUAL and kind.scale == "amount" and not self.margin:
            raise DataError("an amount that is expected to be equal to 0 needs a margin")
        margin = float(evaluate(self.margin)) if self.margin else EQUAL_WITHIN
        compares = kind.two_sides and self.kind != "crossover"
        directed = compares or self.value is None
        return Expectation(kind.scale, side, self.value, margin, directed)

    @property
    def _side(self) -> int:
        """The side of no effect that the paper names, or else the one that its number is on."""
        if self.expect:
            return _SIDES[self.expect]
        size = 0 if self.value is None else effect(self.value, KINDS[self.kind].scale)
        if size == 0:
            raise DataError("it needs expect, or a published value other than no effect")
        return ABOVE if size > 0 else BELOW

    @property
    def stated(self) -> float | str:
        """The published value, or else its direction in words."""
        if self.value is not None:
            return self.value
        if not self.kind:
            return "no number"
        no_effect = 1 if self.expected.scale == "ratio" else 0
        if self.expect != "equal":
            return f"{self.expect} {no_effect}"
        return f"within {self.margin} of {no_effect}" if self.margin else f"about {no_effect}"


def validate(claim: Claim) -> None:
    """Raise `DataError` unless a claim can be scored as it is written."""
    if claim.expect and claim.expect not in _SIDES:
        raise DataError(f"expect must be above, below, equal or empty, not {claim.expect!r}")
    if claim.kind and claim.kind not in KINDS:
        raise DataError(f"kind must be one of {', '.join(KINDS)}, not {claim.kind!r}")
    empty = [name for name in _needed_fields(claim) if not getattr(claim, name)]
    if empty:
        raise DataError(f"{wording.listing(empty)} must be filled in")

    # Each of the others raises on being read, if it is at fault.
    for text in (claim.where, claim.top, claim.bottom, claim.prefer):
        terms(text)
    _validate_check(claim.check)
    _ = claim.expected if claim.kind else claim.value


def _needed_fields(claim: Claim) -> list[str]:
    needed = ["id", "section", "claim"]
    if not claim.kind:
        needed.append("untestable")
    else:
        needed += ["study", "metric"]
        if KINDS[claim.kind].along_x:
            needed.append("x")
        if KINDS[claim.kind].two_sides:
            needed += ["top", "bottom"]
    if claim.check:
        needed.append("precondition")
    return needed


@functools.cache  # many claims share a check
def _validate_check(check: str) -> None:
    check_runs(check, pd.DataFrame({SIDE: []}))
