"""The changes of a history in words."""

import re
from collections.abc import Sequence

from analysis import wording
from analysis.design.scenarios import RATES
from analysis.estimators.history import change as kinds
from analysis.estimators.history.change import Change, by_weight

_MOST_EVENTS, _MOST_METRICS = 4, 4
_FULL_HASH = re.compile(r"\b([0-9a-f]{10})[0-9a-f]{30,54}\b")  # the table keeps it whole


def of_changes(changes: Sequence[Change]) -> str:
    """Return the weightiest changes in words. Those of several metrics at one place go together."""
    events: list[list[Change]] = []
    for change in sorted(changes, key=by_weight):
        for event in events:
            if event[0].overlaps(change) and all(other.y != change.y for other in event):
                event.append(change)
                break
        else:
            events.append([change])
    said = [_of_event(event) for event in events[:_MOST_EVENTS]]
    if events[_MOST_EVENTS:]:
        said.append(f"The table has {wording.count(len(events) - _MOST_EVENTS, 'more change')}.")
    return _FULL_HASH.sub(r"\1", " ".join(said))


def of_no_change(metrics: Sequence[str], limits: Sequence[str], points: int) -> str:
    """Return that these metrics show nothing, and the `limits` up to which a step could hide."""
    names = wording.listing(map(wording.name, metrics), _MOST_METRICS)
    return (
        f"No step or drift was found in the {names} over {points:,} points, but a step of up to "
        f"{wording.listing(limits, _MOST_METRICS)} could have gone unseen, or more near either end."
    )


def _of_event(event: Sequence[Change]) -> str:
    """Return the change whose place is known best, and then those that went with it."""
    lead = min(event, key=lambda change: (change.span[1] - change.span[0], change.y not in RATES))
    words = {kinds.STEP: _of_step, kinds.DRIFT: _of_drift, kinds.TOO_EARLY: _of_latest}
    text = words[lead.verdict](lead)
    others = [f"the {wording.name(each.y)} {_size(each)}" for each in event if each is not lead]
    if others:
        text += f" With it went {wording.listing(others, _MOST_METRICS)}."
    return text


def _of_step(step: Change) -> str:
    moved = f"The {wording.name(step.y)} stepped {_size(step)}"
    if step.cause == kinds.THE_SETUP:
        said = [f"{moved} where the {step.setup} changed, at {step.when}, so no commit is blamed."]
    elif step.cause == kinds.SAME_COMMIT:
        said = [f"{moved} at {step.when}, with the same commit as before, so no commit is blamed."]
    else:
        said = [f"{moved} at {_place(step)}{_undoing(step)}.", _range(step)]
    if step.undone_at and step.cause != kinds.THE_CODE:
        said.append(f"It was back at {step.undone_at}.")
    if step.is_shared and step.cause != kinds.THE_SETUP:
        said.append("Other series moved with it, so the cause is shared, and may be the machine.")
    return " ".join(said)


def _undoing(step: Change) -> str:
    return f", and was back at {step.undone_at}" if step.undone_at else ""


def _range(step: Change) -> str:
    if step.earliest == step.latest:
        return f"The last one measured before it is {step.previous}."
    return f"It lies after {step.previous}, in the range {step.earliest} to {step.latest}."


def _of_drift(drift: Change) -> str:
    return (
        f"The {wording.name(drift.y)} drifted {_size(drift)} from about {drift.earliest} to "
        f"{drift.latest}. That fits better than any step, so no commit is blamed, though "
        "steps that are small beside the noise could be part of it."
    )


def _of_latest(latest: Change) -> str:
    points = "point" if latest.span[0] == latest.span[1] else "two points"
    text = (
        f"The {wording.name(latest.y)} is off {_size(latest)} in the last {points}, from "
        f"{_place(latest)} on, which cannot yet be told from a bad night; a step takes three."
    )
    return f"{text} The {latest.setup} changed there." if latest.setup else text


def _place(change: Change) -> str:
    return change.at if change.at == change.when else f"{change.at} ({change.when})"


def _size(change: Change) -> str:
    """Return `by -8.0% (95% interval -9.1% to -6.9%)`, or the two levels if there is no ratio."""
    if change.estimate is None:
        after = wording.with_unit(wording.number(change.after), wording.unit(change.y))
        return f"from {wording.number(change.before)} to {after}"
    if change.low is None or change.high is None:
        return f"by {change.estimate - 1:+.0%}"
    size = f"by {wording.change(change.estimate - 1, change.low - 1, change.high - 1)}"
    return f"{size} relative to {change.relative_to}" if change.relative_to else size
