"""One claim against the studies that can test it: check its runs, estimate, and apply the rule."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.flags import flags
from analysis.claims import verdicts
from analysis.claims.claim import Claim
from analysis.claims.estimates import BOTTOM, KINDS, SIDE, TOP, Estimate
from analysis.claims.filters import columns_of, describing
from analysis.claims.preconditions import Checked, check_runs, runs_that_meet
from analysis.claims.selection import Evidence, Group, Selection, select
from analysis.design.cells import varies
from analysis.design.columns import GROUP
from analysis.errors import DataError
from analysis.notebook.groups import group_name
from analysis.stats.intervals import Interval

Score = dict[str, Any]  # the columns of the table of scores that come from the runs

_MOST_GROUPS = 12
# Where these differ between the sides of a claim that is not about them, the reason says so.
_CONFOUNDING = ("server", "site", "connections", "file_size_kb")
_OPENINGS = {
    verdicts.WITHIN_TWO: "Within a factor of two, it carries over to",
    verdicts.ABOUT_EQUAL: "It carries over to",
    verdicts.SAME_DIRECTION: "Its direction carries over to",
    verdicts.OTHER_SIZE: "Its direction, but not its size, carries over to",
    verdicts.SMALLER_OR_NONE: "Its size does not carry over to",
    verdicts.CONTRADICTED: "It does not carry over to",
    verdicts.INCONCLUSIVE: "It is left open by",
}


def score(claim: Claim, studies: Mapping[str, Evidence]) -> list[Score]:
    """Return a claim's score on each group of each study, or one that says why it has none.

    Each study is filtered alone, so that `max` in one is not taken from another.
    """
    scores, cause = [], ""
    for name, evidence in studies.items():
        try:
            scores += [found | {"study": name} for found in _score_study(claim, evidence)]
        except DataError as error:
            cause = str(error).rstrip(".")
    if scores:
        return scores
    opening = "No runs fit" if claim.is_testable else "It cannot be tested"
    return [_not_tested(f"{opening}: {cause}.")]


def _not_tested(reason: str) -> Score:
    return {"runs": 0, "verdict": verdicts.NOT_TESTED, "reason": reason}


def _score_study(claim: Claim, evidence: Evidence) -> list[Score]:
    """Return each group's score, from the deciding one on. Raises `DataError` if none has one."""
    selection = select(claim, evidence)
    scores, errors = [], []
    for group in selection.groups[:_MOST_GROUPS]:
        try:
            scores.append(_score_group(claim, group, selection, evidence.factors))
        except DataError as error:
            errors.append(error)
    if not scores:
        raise errors[0]
    return scores


def _score_group(claim: Claim, group: Group, selection: Selection, factors: Sequence[str]) -> Score:
    name = group_name(group.runs, group.levels)
    which = "" if name == "all runs" else f" ({name})"
    checked = check_runs(claim.check, group.runs)
    runs = runs_that_meet(checked, group.runs, claim.along)
    if runs.empty:
        failing = f"{checked.failing.sum()} of these {wording.count(len(group.runs), 'run')}"
        reason = f"It requires that {claim.precondition}, which fails in {failing}{which}."
        return {GROUP: name, **_not_tested(reason)}

    found = KINDS[claim.kind].estimate(runs, claim.x, selection.y)
    verdict, clause = verdicts.judge(claim.expected, found.interval.low, found.interval.high)
    sentences = [
        f"{_OPENINGS[verdict]} these runs{which}: {clause}.",
        *_notes_on_estimate(found),
        *dict.fromkeys(selection.notes),
        *_notes_on_precondition(claim, checked, len(group.runs) - len(runs)),
        *_notes_on_confounding(claim, runs, factors),
        *_notes_on_flags(runs),
    ]
    # Bounds that have no estimate between them decide a verdict, but are no interval to show.
    shown = Interval(None) if found.interval.estimate is None else found.interval
    return {
        GROUP: name,
        **shown._asdict(),
        "verdict": verdict,
        "reason": " ".join(sentences),
        "metric": selection.y,
        "runs": len(runs),
        "run_ids": _run_ids(runs),
        **_filters_as_met(claim, runs, list(group.levels)),
    }


def _notes_on_estimate(found: Estimate) -> list[str]:
    if found.note:
        return [found.note]
    return ["More repetitions would give one."] if pd.isna(found.interval.low) else []


def _notes_on_precondition(claim: Claim, checked: Checked, left_out: int) -> list[str]:
    notes = []
    if left_out:
        notes.append(
            f"It requires that {claim.precondition}, which leaves out {left_out} of the runs."
        )
    if checked.unknown.any():
        notes.append(f"It is assumed, since not every run shows it, that {claim.precondition}.")
    return notes


def _notes_on_confounding(claim: Claim, runs: pd.DataFrame, factors: Sequence[str]) -> list[str]:
    meant = {claim.x, *claim.along, *columns_of(claim.top)}
    suspects = [name for name in _CONFOUNDING if name in factors and name not in meant]
    differing = [name for name in suspects if varies(runs[name])]
    return [f"The two sides also differ in {wording.listing(differing)}."] if differing else []


def _notes_on_flags(runs: pd.DataFrame) -> list[str]:
    counts = flags(runs).sum()
    raised = [f"{flag} ({count} of {len(runs)})" for flag, count in counts.items() if count]
    return [f"Flagged runs are kept: {wording.listing(raised)}."] if raised else []


def _run_ids(runs: pd.DataFrame) -> str:
    if "run" not in runs:
        return ""
    return " ".join(str(run) for run in runs["run"].dropna().unique())


def _filters_as_met(claim: Claim, runs: pd.DataFrame, parted_by: Sequence[str]) -> dict[str, str]:
    """Return a claim's filters `where`, `top` and `bottom`, with the values that the runs hold."""
    filters = {"where": describing(runs, [*columns_of(claim.where), *parted_by])}
    for side, text in [(TOP, claim.top), (BOTTOM, claim.bottom)]:
        columns = columns_of(text)
        if "stack" in columns:  # which is read from the name of the set-up
            columns.append("setup")
        filters[side] = describing(runs, columns, among=np.asarray(runs[SIDE] == side))
    return filters
