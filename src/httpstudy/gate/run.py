"""A whole gate: from the sides as they were typed to the verdict in its folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

from analysis.design.direction import Direction
from analysis.errors import DataError
from analysis.estimators.compare.rule import REGRESSION
from analysis.topics.sides import as_tolerances
from httpstudy.gate.builds import build_fault, fingerprint
from httpstudy.gate.criteria import Criteria
from httpstudy.gate.durations import in_seconds, in_words
from httpstudy.gate.pairs import Pairing, match
from httpstudy.gate.sequence import Gate
from httpstudy.gate.sides import BASELINE, ROLES, SIDES, Side, sides_from
from httpstudy.gate.verdict import NO_VERDICT, Verdict, holds_a_gate, measured, unmeasured
from httpstudy.testbed.measurement import Recorder
from httpstudy.testbed.plan import Plan, load_plan
from httpstudy.testbed.servers.command import CHECKOUT
from httpstudy.testbed.stage.machine import Machine
from httpstudy.testbed.store import Store, sole_writer

_LEAST_TIME_S, _TIME_OF_A_CELL_S = 180, 120  # by default


@dataclass(frozen=True)
class Order:
    """What a gate is asked to do, as typed. `ready_machine` refuses an unfit machine."""

    plan: str
    sides: Sequence[str]
    metrics: Sequence[str]
    tolerances: Sequence[str | float]
    better: Sequence[Direction] | None
    max_time: str | None
    turns: bool
    resume: bool
    folder: Path
    ready_machine: Callable[[Plan], Machine]
    say: Callable[[str], None]


def run_gate(order: Order) -> Verdict:
    """Return the verdict, and write it. Until then, and after any error, the files give none."""
    with sole_writer(order.folder), TemporaryDirectory(prefix="httpstudy-") as scratch:
        is_begun = holds_a_gate(order.folder)
        sides = [Side(typed, levels={}) for typed in order.sides]
        try:
            sides = sides_from(order.sides, Path(order.plan), Path(scratch))
            unmeasured(NO_VERDICT, sides, "The gate has not finished.").write(order.folder)
            verdict = _decide(order, sides, resume=order.resume and is_begun)
        except (DataError, OSError) as error:
            unmeasured(NO_VERDICT, sides, str(error)).write(order.folder)
            raise
        verdict.write(order.folder)
        return verdict


def _decide(order: Order, sides: Sequence[Side], resume: bool) -> Verdict:
    criteria = Criteria(order.metrics, as_tolerances(order.tolerances), order.better)
    plan = _plan_for(order.plan, sides)
    levels = [side.levels for side in sides]
    pairings, new_routes = match(plan, levels, criteria.metrics, order.turns)
    allowed_s = _time_allowed(order.max_time, pairings)
    store = Store(order.folder, plan, _identity(order, plan, sides, pairings), afresh=not resume)
    for side in SIDES:
        fault = _built(plan, sides[side], pairings, side, order.say)
        if fault and side == BASELINE:
            raise DataError(fault)
        if fault:
            return unmeasured(REGRESSION, sides, fault, failures=[fault])

    began = monotonic()
    recorder = Recorder(store, order.ready_machine(plan))
    if store.rows:
        order.say(f"Going on from {len(store.rows)} stored runs.")
    gate = Gate(recorder, pairings, sides, criteria, order.say)
    try:
        outcome = gate.run(deadline=began + allowed_s, to_the_end=order.resume)
    except KeyboardInterrupt:
        order.say(f"{len(store.rows)} runs are stored; the same command with --resume goes on")
        raise
    outcome = outcome._replace(new_routes=new_routes + outcome.new_routes)
    return measured(outcome, sides, criteria, order.folder, took_s=monotonic() - began)


def _plan_for(name: str, sides: Sequence[Side]) -> Plan:
    """Return the plan, in which `{checkout}` stands for the sides' revisions if they have any."""
    checkouts: dict[object, Path] = {
        side.levels[CHECKOUT]: side.revision.folder for side in sides if side.revision
    }
    plan = load_plan(name, checkouts)
    if checkouts and not any(each.factors.get(CHECKOUT) in checkouts for each in plan.conditions):
        raise DataError(
            "to compare revisions, a server's command must name {checkout}, and the plan must give "
            "that no value. To compare two levels of a factor, write them as in build=old",
            plan.path,
        )
    return plan


def _time_allowed(max_time: str | None, pairings: Sequence[Pairing]) -> float:
    by_default_s = max(_LEAST_TIME_S, _TIME_OF_A_CELL_S * len(pairings))
    allowed_s = by_default_s if max_time is None else in_seconds(max_time)
    least_s = sum(pairing.expected_s for pairing in pairings)
    if least_s > allowed_s:
        cause = f"one pair for each cell takes {in_words(least_s)}"
        raise DataError(f"{cause}; raise --max-time, or lower the plan's duration_s")
    return allowed_s


def _built(
    plan: Plan, side: Side, pairings: Sequence[Pairing], number: int, say: Callable[[str], None]
) -> str:
    """Check out and build a side that is a revision, and return why that failed, if it did."""
    if not side.revision:
        return ""
    repository, commit, folder = side.revision
    say(f"Building the {ROLES[number]}, {side.name}.")
    if commit == repository.commit_of("HEAD") and repository.has_uncommitted_changes():
        say("Changes that are not committed are no part of it.")
    repository.check_out(commit, folder)
    fault = build_fault(plan, [pairing.conditions[number] for pairing in pairings], folder)
    return f"The {ROLES[number]}, {side.name}, does not build: {fault}" if fault else ""


def _identity(
    order: Order, plan: Plan, sides: Sequence[Side], pairings: Sequence[Pairing]
) -> dict[str, Any]:
    """Return what a stored gate must share with this one for its runs to count."""
    builds: list[str] | str = [side.revision.commit for side in sides if side.revision]
    if not builds:
        builds = fingerprint(plan, [each for pairing in pairings for each in pairing.conditions])
    return {
        "sides": [side.levels for side in sides],
        "metrics": sorted(set(order.metrics)),
        "turns": order.turns,
        "builds": builds,
    }
