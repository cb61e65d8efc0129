"""A gate's verdict, and the files that hold it."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from analysis import wording
from analysis.checks.flags import client_limited
from analysis.design.columns import has
from analysis.estimators.compare.rule import INCONCLUSIVE, PASSED, REGRESSION
from analysis.files import replacing
from httpstudy.formats import Account, rendered, rendered_alone
from httpstudy.gate.criteria import CPU, Criteria
from httpstudy.gate.durations import in_words
from httpstudy.gate.findings import what_got_worse, what_is_ruled_out
from httpstudy.gate.sequence import Outcome
from httpstudy.gate.sides import ROLES, Side
from httpstudy.testbed.store import require_empty

NO_VERDICT = "no verdict"
_FILES = {"text": "verdict.txt", "markdown": "verdict.md", "json": "verdict.json"}


class Verdict(NamedTuple):
    """Its `word`, and its text in each format."""

    word: str
    texts: dict[str, str]

    def write(self, folder: Path) -> None:
        for form, name in _FILES.items():
            with replacing(folder / name) as scratch:
                scratch.write_text(self.texts[form] + "\n", "utf-8", errors="replace")


def holds_a_gate(folder: Path) -> bool:
    """Return whether a gate has runs here. Raises a DataError if anything else has files here."""
    try:
        is_begun = "gate" in json.loads((folder / "provenance.json").read_text("utf-8-sig"))
    except (OSError, ValueError, TypeError):
        is_begun = False
    if not is_begun:
        require_empty(folder, besides=_FILES.values())
    return is_begun


def unmeasured(word: str, sides: Sequence[Side], cause: str, **extra: Any) -> Verdict:
    """Return a verdict that rests on no comparison. Further lines of `cause` are a log."""
    account = Account(f"{_against(sides)}.", [cause], _named(sides) | extra)
    return Verdict(word, {form: rendered_alone(word, account, form) for form in _FILES})


def measured(
    outcome: Outcome, sides: Sequence[Side], criteria: Criteria, study: Path, took_s: float
) -> Verdict:
    """Return the verdict on a gate's runs."""
    comparison = outcome.comparison
    if comparison is None:
        cause = f"Nothing could be compared. {_new(outcome)}"
        return unmeasured(INCONCLUSIVE, sides, cause, new_routes=outcome.new_routes)
    findings = [finding for cell in outcome.cells for finding in what_got_worse(cell, study)]
    findings += outcome.failures
    findings += map(what_is_ruled_out, outcome.cells)
    findings += _remarks(outcome, criteria)
    extra = {
        "seconds": took_s,
        "seconds_to_settle": _seconds_to_settle(outcome) or None,
        "failures": outcome.failures,
        "new_routes": outcome.new_routes,
    }
    account = Account(_reason(outcome, sides), findings, _named(sides) | extra)
    return Verdict(
        comparison.verdict, {form: rendered(comparison, form, account) for form in _FILES}
    )


def _against(sides: Sequence[Side]) -> str:
    baseline, candidate = sides
    return f"{candidate.name} against {baseline.name}"


def _named(sides: Sequence[Side]) -> dict[str, Any]:
    return {
        role: {"name": side.name, "commit": side.revision.commit if side.revision else None}
        for role, side in zip(ROLES, sides, strict=True)
    }


def _reason(outcome: Outcome, sides: Sequence[Side]) -> str:
    assert outcome.comparison
    verdict, (baseline, candidate) = outcome.comparison.verdict, sides
    cells = [cell for cell in outcome.cells if any(row.verdict == verdict for row in cell.verdicts)]
    where = wording.listing((cell.pairing.name for cell in cells), most=5, joint="; ")
    claims = {
        REGRESSION: "is worse than",
        PASSED: "is within the tolerance of",
        INCONCLUSIVE: "is neither shown to be worse than, nor within the tolerance of,",
    }
    return f"{candidate.name} {claims[verdict]} {baseline.name} on {where}."


def _remarks(outcome: Outcome, criteria: Criteria) -> Iterator[str]:
    comparison = outcome.comparison
    assert comparison
    if outcome.new_routes:
        yield _new(outcome)
    wanted_s = _seconds_to_settle(outcome)
    if wanted_s and comparison.verdict == REGRESSION:
        yield "The gate stopped at this regression. With --resume it decides the other routes too."
    elif wanted_s:
        yield f"Settling it would take about {in_words(wanted_s)} more; --resume goes on."
    unjudged = {name: "not recorded" for name in criteria.decided if name not in comparison.goals}
    unjudged |= comparison.guards.not_judged
    for name in criteria.metrics:
        if name in unjudged and not criteria.named:
            yield f"The {wording.name(name)} was not judged, as it was {unjudged[name]}."
    if has(comparison.given, CPU) and client_limited(comparison.given).mean() > 0.5:
        yield "The client was the limit, so only CPU per request tells of the server's capacity."


def _new(outcome: Outcome) -> str:
    routes = wording.listing(outcome.new_routes, joint="; ")
    return f"New in the candidate, and so neither passed nor failed: {routes}."


def _seconds_to_settle(outcome: Outcome) -> float:
    if outcome.comparison and outcome.comparison.verdict == PASSED:
        return 0
    return sum(cell.pairs_wanted * cell.seconds_per_pair for cell in outcome.cells)
