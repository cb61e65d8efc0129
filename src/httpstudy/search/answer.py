"""The outcome of one search, as a row of search.csv and in words."""

from typing import Any, NamedTuple

from analysis import wording
from analysis.design.direction import better_direction
from analysis.stats.search import Finding
from httpstudy.search.curve import Curve, Progress
from httpstudy.search.steps import MISSED
from httpstudy.testbed.conditions.search_goal import FAILED, Search


class Answer(NamedTuple):
    row: dict[str, Any]
    sentence: str

    @property
    def failed(self) -> bool:
        return bool(self.row["verdict"] == "failed")


def answer_of(curve: Curve) -> Answer:
    """Return what a curve's runs show."""
    progress = curve.progress()
    found = progress.finding
    runs = len(progress.steps) * len(curve.sides)
    row: dict[str, Any] = {
        "searched": curve.goal.factor,
        "estimate": None,
        "low": None,
        "high": None,
        "verdict": "failed",
        "below": None,
        "above": None,
        "runs": runs,
    }
    subject = _subject(curve)
    if progress.is_stuck:
        cause = f"the search stopped, as {len(progress.last_failures)} tries in a row failed"
        last_fault = progress.last_failures[-1].fault
        return Answer(row, f"{subject}: {cause}. The same command tries again. {last_fault}")

    row.update(estimate=found.estimate, low=found.low, high=found.high, verdict=found.verdict)
    below, above = _states(curve, found)
    if found.verdict == "found":
        row.update(below=below, above=above)
    elif found.verdict == "none":
        row.update(below=below, above=below)
    sentences = [
        f"{subject}: {_outcome(curve.goal, found, below, above)}",
        f"That took {wording.count(runs, 'measured run')}.",
        *_remarks(curve.goal, progress),
    ]
    return Answer(row, " ".join(sentences))


def _subject(curve: Curve) -> str:
    """Return the curve's scenario, and those of its levels that vary within the plan."""
    conditions = curve.recorder.store.plan.conditions
    named = {}
    for name, level in curve.levels.items():
        planned = {each.factors[name] for each in conditions if name in each.factors}
        if name == "scenario" or len(planned) > 1:
            named[name] = level
    return wording.condition(named)


def _states(curve: Curve, found: Finding) -> tuple[str, str]:
    """Return what holds below the crossing, and what holds above it."""
    goal = curve.goal
    if goal.target:
        if_negative, if_positive = "met", "missed"
    else:
        first, second = (str(side.factors[goal.between]) for side in curve.sides)
        if better_direction(goal.metric) == "lower":  # the curve is log(second / first)
            if_negative, if_positive = second, first
        else:
            if_negative, if_positive = first, second
    if found.side > 0:
        return if_positive, if_negative
    return if_negative, if_positive


def _outcome(goal: Search, found: Finding, below: str, above: str) -> str:
    unit = wording.unit(goal.factor) or goal.factor
    lowest, highest = goal.span
    span = f"{wording.level(lowest)} to {wording.level(highest)} {unit}"
    if found.verdict == "found":
        crossing = _crossing(found, goal.span, unit)
        said = f"{_clause(goal, below)} below {crossing}, and {wording.level(above)} above it."
        if goal.target:
            said += " There, half of the runs meet it."
        return said
    if found.verdict == "none":
        return f"{_clause(goal, below)} from {span}. Nothing is known beyond that."
    sought = f"limit for {_limits(goal)}" if goal.target else "crossover"
    said = f"no {sought} is shown or ruled out from {span}."
    if found.next_level is None:
        said += " It lies close to an end of that range, so widen the range."
    return said


def _crossing(found: Finding, span: tuple[float, float], unit: str) -> str:
    """Return the estimate and its interval, with no number rounded to beyond the range."""
    assert found.estimate and found.low and found.high
    lowest, highest = span

    def shown(value: float) -> str:
        text = wording.number(value)
        rounded = float(text.replace(",", ""))
        if rounded < lowest:
            return wording.level(lowest)
        if rounded > highest:
            return wording.level(highest)
        return text

    bounds = f"{wording.INTERVAL}{shown(found.low)} to {shown(found.high)}"
    return f"{shown(found.estimate)} {unit} ({bounds})"


def _clause(goal: Search, state: str) -> str:
    """Return that the target is met or missed, or that a side leads."""
    if goal.target:
        return f"the target ({_limits(goal)}) is {state}"
    leads = "ahead" if better_direction(goal.metric) else "higher"
    return f"{wording.level(state)} is {leads} in {wording.name(goal.metric)}"


def _limits(goal: Search) -> str:
    return wording.listing([_limit(metric, value) for metric, value in goal.target.items()])


def _limit(metric: str, value: float) -> str:
    scale, unit = (1, "%") if metric == FAILED else wording.shown(metric)
    bound = "at least" if better_direction(metric) == "higher" else "at most"
    amount = f"{wording.level(value * scale)} {unit}".replace(" %", "%").strip()
    return f"{wording.name(metric)} {bound} {amount}"


def _remarks(goal: Search, progress: Progress) -> list[str]:
    """Return what the reader should know of how the search went."""
    remarks = []
    if progress.finding.next_level is not None:
        remarks.append(f"It ended at max_runs, before the interval was {goal.width:.0%} wide.")
    failed = [step for step in progress.steps if step.fault]
    missed = sum(step.value == MISSED for step in failed)
    if missed:
        remarks.append(f"Failed, and counted as missing the target: {missed} of the tries.")
    if len(failed) > missed:
        remarks.append(f"Failed, and left out: {len(failed) - missed} of the tries.")
    limited = sum(step.client_limited for step in progress.steps)
    if limited:
        remarks.append(
            f"{wording.WARNING}the client was the limit in {limited} of the tries, so this may "
            "measure the client; give it more cores."
        )
    return remarks
