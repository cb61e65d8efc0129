"""The order of a plan's runs, and how long they take."""

import hashlib
import json
from typing import NamedTuple

from httpstudy.testbed.conditions import USERS, Condition
from httpstudy.testbed.loads import LOADS
from httpstudy.testbed.modes import MODES
from httpstudy.testbed.plan import Plan

# Seen with nginx and Caddy on one server core and one client core.
_OVERHEAD_S = 0.3
_USERS_OVERHEAD_S = 1.2
_OPENING_S = {"ecdsa": 0.0016, "rsa2048": 0.002, "rsa4096": 0.007}  # for each connection


class Slot(NamedTuple):
    run: str  # its folder within the study
    repetition: int
    condition: Condition


def schedule(plan: Plan, seed: int) -> list[Slot]:
    """Each repetition is one shuffled pass over all conditions, so drift favours none of them.

    Sorting by a hash shuffles alike in every Python and for every layout of the plan. A stored
    study resumes by this order, so it must never change.
    """
    slots: list[Slot] = []
    for repetition in range(1, plan.repetitions + 1):
        drawn = {_ticket(seed, repetition, condition): condition for condition in plan.conditions}
        for ticket in sorted(drawn):
            slots.append(Slot(f"runs/{len(slots) + 1:04}", repetition, drawn[ticket]))
    return slots


def _ticket(seed: int, repetition: int, condition: Condition) -> bytes:
    identity = json.dumps([seed, repetition, condition.scenario, condition.factors], sort_keys=True)
    return hashlib.sha256(identity.encode()).digest()


def expected_s(condition: Condition) -> float:
    if condition.link and condition.mode in LOADS:
        size = condition.website.size if condition.website else condition.file_bytes
        return LOADS[condition.mode].overhead_s + condition.link.expected_s(size)
    if condition.mode == USERS:
        return _USERS_OVERHEAD_S + condition.warmup_s + condition.duration_s
    opening_s = condition.connections * _OPENING_S[condition.key_type]
    if MODES[condition.mode].opens_beforehand:
        return _OVERHEAD_S + opening_s + condition.warmup_s + condition.duration_s
    return _OVERHEAD_S + max(opening_s, condition.warmup_s) + condition.window_s(opening_s)
