"""Which of a plan's conditions a gate sets against each other, and how it loads the two."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from analysis import wording
from analysis.errors import DataError
from analysis.secrets import masked
from analysis.vocabulary import LOAD_FACTORS, protocol_name
from httpstudy.testbed.clients.modes.sliced_run import ROUNDS_IN_A_SLICE
from httpstudy.testbed.conditions.condition import GROWTH, Condition
from httpstudy.testbed.plan import Plan
from httpstudy.testbed.store import Row

_PROBE_OF = {
    "memory_delta_kib": "pmap",
    "fds": "lsof",
    "lsof_lines": "lsof",
    "memory_growth_b_per_request": GROWTH,
    "fds_growth_per_request": GROWTH,
}
# Unless the plan says otherwise. Many short pairs decide sooner than a few long ones.
_DURATION_S, _WARMUP_S, _LONGEST_WARMUP_S = 1, 0.25, 4
_LEAST_SLICES, _LEAST_REQUESTS = 10, 500  # for which a slow service's window is stretched

Selection = Mapping[str, str]  # a side, as factors with the levels that were typed


@dataclass(frozen=True, eq=False)
class Pairing:
    """Two conditions whose runs are taken in pairs. Its `name` tells a reviewer which they are."""

    name: str
    conditions: tuple[Condition, Condition]  # the baseline's and the candidate's
    how: Literal["slices", "turns"]
    expected_s: float  # for one pair

    @property
    def unshared(self) -> set[str]:
        """The factors that would keep `compare` from matching the two."""
        old, new = (condition.factors for condition in self.conditions)
        of_one_side = old.keys() ^ new.keys()
        unlike_loads = {name for name in LOAD_FACTORS if old.get(name) != new.get(name)}
        return of_one_side | unlike_loads

    def among(self, rows: Iterable[Row], side: int) -> list[Row]:
        """Return one side's rows of runs.csv: 0 is the baseline, and 1 the candidate."""
        return self.conditions[side].rows_among(rows)


class Matches(NamedTuple):
    """The pairings, and the names of what the plan has only for the candidate."""

    pairings: list[Pairing]
    new: list[str]


def match(plan: Plan, sides: Sequence[Selection], metrics: Sequence[str], turns: bool) -> Matches:
    """Return each of the baseline's conditions with the candidate's that is otherwise alike.

    A scenario that has neither side is left out. With `turns`, none is loaded in slices.
    """
    baseline, candidate = sides
    old, new = _selected(plan, baseline), _selected(plan, candidate)
    if baseline.keys() != candidate.keys() or any(condition in new for condition in old):
        raise DataError("give two levels of the same factor, as in build=old build=new")

    def partner_of(condition: Condition, others: list[Condition]) -> Condition:
        alike = [other for other in others if _alike(condition, other, besides=baseline)]
        if condition.search or len(alike) != 1:
            has = "a search" if condition.search else wording.count(len(alike), "partner")
            cause = f"{condition} has {has}; a gate needs one on the other side"
            raise DataError(cause, plan.path)
        return alike[0]

    pairings, partners = [], [partner_of(condition, new) for condition in old]
    for pair in zip(old, partners, strict=True):
        partner_of(pair[1], old)
        in_slices = not turns and all(map(_can_be_sliced, pair))
        first, second = (_fitted(plan, condition, metrics, in_slices) for condition in pair)
        expected_s = plan.expected_s(first) + plan.expected_s(second)
        how: Literal["slices", "turns"] = "slices" if in_slices else "turns"
        pairings.append(Pairing(_name(pair[1], new), (first, second), how, expected_s))
    only_new = [_name(condition, new) for condition in new if condition not in partners]
    return Matches(pairings, only_new)


def _can_be_sliced(condition: Condition) -> bool:
    """Return False for another tool, which cannot pause, and for a link, which needs a core."""
    is_our_client = not condition.client
    return is_our_client and condition.mode in ("reuse", "reconnect") and not condition.link


def _fitted(plan: Plan, condition: Condition, metrics: Sequence[str], in_slices: bool) -> Condition:
    """Return the condition with the gate's own lengths, and only the probes that it needs."""
    needed = tuple({_PROBE_OF[metric] for metric in metrics if metric in _PROBE_OF})
    condition = replace(condition, probes=plan.generator_of(condition).fixed.get("probes", needed))
    if not in_slices:
        return condition
    if not plan.sets("warmup_s", condition):
        condition = replace(condition, warmup_s=_WARMUP_S, longest_warmup_s=_LONGEST_WARMUP_S)
    if not plan.sets("duration_s", condition):
        for_requests = math.ceil(_LEAST_REQUESTS / condition.connections)
        rounds = max(condition.min_rounds, _LEAST_SLICES * ROUNDS_IN_A_SLICE, for_requests)
        condition = replace(condition, duration_s=_DURATION_S, min_rounds=rounds)
    return condition


def _name(condition: Condition, among: Sequence[Condition]) -> str:
    """Return `GET /search`, with the levels that tell it from the others on that route."""
    route = _route(condition)
    others = [other.levels() for other in among if _route(other) == route]
    telling = {
        name: level
        for name, level in condition.levels().items()
        if any(levels.get(name) != level for levels in others)
    }
    parts = [part for part in (route, wording.condition(telling)) if part]
    return ", ".join(parts) or f"the scenario {condition.scenario}"


def _route(condition: Condition) -> str:
    request = condition.request
    return f"{request.method} {masked(request.path)}" if request else ""


def _alike(one: Condition, other: Condition, besides: Selection) -> bool:
    shared = [name for name in one.factors if name in other.factors and name not in besides]
    same_levels = all(one.factors[name] == other.factors[name] for name in shared)
    return same_levels and one.scenario == other.scenario


def _selected(plan: Plan, side: Selection) -> list[Condition]:
    """Return the conditions that have all the levels of a side."""
    found = plan.conditions
    for name, typed in side.items():
        found = [condition for condition in found if name in condition.factors]
        if not found:
            cause = f"has no factor {name}, only {wording.listing(plan.factors)}"
            raise DataError(cause, plan.path)
        levels = sorted({str(condition.factors[name]) for condition in found})
        meant = _levels_meant(protocol_name(typed) if name == "protocol" else typed, levels)
        if len(meant) != 1:
            cause = f"has no {name} {typed}, only {wording.listing(levels, plain=True)}"
            raise DataError(cause, plan.path)
        found = [condition for condition in found if str(condition.factors[name]) in meant]
    return found


def _levels_meant(typed: str, levels: list[str]) -> list[str]:
    """Return the level that was typed, or else those that differ from it only in case."""
    if typed in levels:
        return [typed]
    return [level for level in levels if level.lower() == typed.lower()]
