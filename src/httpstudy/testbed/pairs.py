"""Which of a plan's conditions a gate sets against each other, and how it loads the two."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from analysis import wording
from analysis.errors import DataError
from analysis.vocabulary import LOAD_FACTORS, protocol_name
from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.plan import Plan
from httpstudy.testbed.servers.command import Command, Running
from httpstudy.testbed.store import Row
from httpstudy.testbed.system.programs import find_program

# Two builds on one core have the same slow spells, but each one's rate and latency then include
# the other's work. benchmarks/pairing.py shows for which loads their CPU per request holds.
SOUND_TOGETHER = ("cpu_s_per_request",)
_PROBE_OF = {"memory_delta_kib": "pmap", "fds": "lsof", "lsof_lines": "lsof"}
_SCRIPTS = {".py", ".js", ".mjs", ".ts", ".rb", ".php", ".lua", ".jar", ".dll", ".wasm"}

Selection = Mapping[str, str]  # a side, as factors with the levels that were typed


@dataclass(frozen=True)
class Pairing:
    """Two conditions whose runs are taken in pairs."""

    conditions: tuple[Condition, Condition]  # the baseline's and the candidate's
    how: Literal["together", "turns"]
    metrics: tuple[str, ...]  # those that are judged on such pairs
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
        own = self.conditions[side].rows_among(rows)
        return [row for row in own if row.get("pairing") == self.how]


def probed_for(plan: Plan, metrics: Sequence[str]) -> Plan:
    """Return the plan with only the probes that these metrics need. Others add time and noise."""
    needed = tuple({_PROBE_OF[metric] for metric in metrics if metric in _PROBE_OF})
    conditions = []
    for condition in plan.conditions:
        probes = plan.generator_of(condition).fixed.get("probes", needed)
        conditions.append(replace(condition, probes=probes))
    return replace(plan, conditions=conditions)


def pairings(
    plan: Plan, sides: Sequence[Selection], metrics: Sequence[str], turns: bool = False
) -> list[Pairing]:
    """Return the pairs of conditions, loaded together for the metrics that allow it."""
    found = []
    for pair in _partners(plan, sides):
        times_s = [plan.expected_s(condition) for condition in pair]
        at_once = not turns and all(_can_share_cores(plan, condition) for condition in pair)
        together = tuple(name for name in metrics if at_once and name in SOUND_TOGETHER)
        in_turns = tuple(name for name in metrics if name not in together)
        if together:
            found.append(Pairing(pair, "together", together, expected_s=max(times_s)))
        if in_turns:
            found.append(Pairing(pair, "turns", in_turns, expected_s=sum(times_s)))
    return found


def _partners(plan: Plan, sides: Sequence[Selection]) -> list[tuple[Condition, Condition]]:
    """Return each of the baseline's conditions with the candidate's that is otherwise alike.

    A scenario that has neither side is left out. Any other condition needs its partner.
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

    pairs = [(condition, partner_of(condition, new)) for condition in old]
    for condition in new:
        partner_of(condition, old)
    return pairs


def _can_share_cores(plan: Plan, condition: Condition) -> bool:
    """Return False for a server that already runs, and for a link, whose relay needs a core."""
    if isinstance(plan.servers[condition.server], Running) or condition.link:
        return False
    return condition.mode in ("reuse", "reconnect")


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


def fingerprint(plan: Plan, found: Sequence[Pairing]) -> str:
    """Return a digest of the servers' versions, and of the programs and scripts that they name."""
    servers = [plan.server_of(condition) for each in found for condition in each.conditions]
    digest = hashlib.sha256(repr([server.version() for server in servers]).encode())
    commands = [server for server in servers if isinstance(server, Command)]
    for path in sorted({path for command in commands for path in _code_files(command)}):
        with path.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def _code_files(server: Command) -> Iterator[Path]:
    """Yield the programs and scripts in a command. Its other files may be logs or databases."""
    program, *arguments = server.known_items()
    for item in (find_program(program) or program, *arguments):
        path = Path(item)
        is_code = path.suffix in _SCRIPTS or os.access(path, os.X_OK)
        if is_code and os.access(path, os.R_OK) and path.is_file():
            yield path
