"""The order of a plan's runs."""

import hashlib
import json
from typing import NamedTuple

from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.plan import Plan


class Slot(NamedTuple):
    """A run that is to be taken."""

    run: str  # its folder within the study
    repetition: int
    condition: Condition
    pairing: str = ""  # in a gate: whether the two sides alternated in `slices` or whole `turns`


def schedule(plan: Plan, seed: int) -> list[Slot]:
    """Return the plan's runs in their order, without those that a search will choose.

    Each repetition is one shuffled pass over all conditions, so drift favours none of them.
    Sorting by a hash shuffles alike in every Python and for every layout of the plan. A stored
    study resumes by this order, so it must never change.
    """
    slots: list[Slot] = []
    fixed = [condition for condition in plan.conditions if not condition.search]
    for repetition in range(1, plan.repetitions + 1):
        drawn = {_ticket(seed, repetition, condition): condition for condition in fixed}
        for ticket in sorted(drawn):
            slots.append(Slot(f"runs/{len(slots) + 1:04}", repetition, drawn[ticket]))
    return slots


def possible(plan: Plan, seed: int) -> list[Slot]:
    """Return the schedule without optional servers that are lacking. Runs keep their numbers."""
    return [slot for slot in schedule(plan, seed) if not plan.leaves_out(slot.condition)]


def _ticket(seed: int, repetition: int, condition: Condition) -> bytes:
    identity = json.dumps([seed, repetition, condition.scenario, condition.factors], sort_keys=True)
    return hashlib.sha256(identity.encode()).digest()
