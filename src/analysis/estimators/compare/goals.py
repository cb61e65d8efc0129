"""What a comparison judges: the metrics that it must decide, and those that it only guards."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from analysis import wording
from analysis.design.columns import has
from analysis.design.direction import Direction, better_direction
from analysis.design.roles import Design, Role
from analysis.errors import DataError
from analysis.vocabulary import METRICS, whole_metric

# These count the work done, and so follow the rate: a faster candidate has more of each.
_FOLLOWING_THE_RATE = (
    *("requests_ok", "connections_", "pages_ok", "cpu_cores", "server_cpu_s", "disk_read"),
    *("wire_", "packet", "udp_drops"),
)
_JUDGED_ANYWAY = ("requests_failed", "failed_percent")


class Goal(NamedTuple):
    """Which way a metric is better, and the share of the baseline that it may lose."""

    better: Direction | None  # None for a guard that must stay as it is
    tolerance: float

    @property
    def sign(self) -> int:
        """1 where higher is worse, and -1 where lower is."""
        return 1 if self.better == "lower" else -1


def goals_of(
    metrics: Sequence[str],
    tolerance: float | Sequence[float],
    better: Direction | Sequence[Direction] | None,
) -> dict[str, Goal]:
    """Return each metric's goal. Several tolerances or directions pair up with the metrics."""
    if not metrics:
        raise DataError("name a metric to compare")
    tolerances = _one_for_each(metrics, tolerance, "tolerance")
    goals: dict[str, Goal] = {}
    for name, direction, share in zip(
        metrics, _directions(metrics, better), tolerances, strict=True
    ):
        goal = _checked_goal(name, direction, share)
        if goals.setdefault(name, goal) != goal:
            raise DataError(f"{name} is named twice, with another tolerance or direction")
    return goals


def _one_for_each(metrics: Sequence[str], given: float | Sequence[float], name: str) -> list[float]:
    values = list(given) if isinstance(given, Sequence) else [given]
    if len(values) == 1:
        return values * len(metrics)
    if len(values) != len(metrics):
        raise _miscounted(name, len(values), metrics)
    return values


def _miscounted(name: str, n: int, metrics: Sequence[str]) -> DataError:
    return DataError(
        f"{name} has {n} values for {wording.count(len(metrics), 'metric')} "
        f"({wording.listing(metrics)}); give one for all, or one for each in their order"
    )


def _directions(
    metrics: Sequence[str], better: Direction | Sequence[Direction] | None
) -> list[Direction | None]:
    """Return the directions. Fewer than there are metrics go to those whose own is unknown."""
    given = [better] if isinstance(better, str) else list(better or ())
    words = [better_direction("", word) for word in given]
    if len(words) == len(metrics):
        return words
    unknown = [name for name in metrics if better_direction(name) is None]
    if len(words) == 1:
        words *= len(unknown)
    if words and len(words) != len(unknown):
        raise _miscounted("better", len(words), metrics)
    told = dict(zip(unknown, words, strict=False))
    return [told.get(name) or better_direction(name) for name in metrics]


def _checked_goal(name: str, better: Direction | None, tolerance: float) -> Goal:
    if not 0 <= tolerance < math.inf:
        raise DataError(f"tolerance is a share from 0, as 0.05 for 5%, not {tolerance}")
    if better is None:
        raise DataError(f"say whether higher or lower is better for {name}, with the option better")
    if better == "higher" and tolerance >= 1:
        raise DataError(
            f"a tolerance of {100 * tolerance:g}% would pass any loss in {name}, which cannot "
            "fall by more than 100%; 5% is 0.05"
        )
    return Goal(better, tolerance)


class Guards(NamedTuple):
    """The metrics in which only a clear loss counts, and why each other one is not judged."""

    goals: dict[str, Goal]
    not_judged: dict[str, str]


def guards_of(
    baseline: Design, candidate: Design, asked: Mapping[str, Goal], guard: bool | Sequence[str]
) -> Guards:
    """Return the guards: failures and the `asked` metrics of named requests, and `guard`'s.

    Those are all of known direction, or the ones that it names.
    """
    named = [] if isinstance(guard, bool) else list(guard)
    usual_tolerance = next(iter(asked.values())).tolerance
    old, new = baseline.runs, candidate.runs
    guards = Guards({}, {})
    for name in dict.fromkeys([*named, *_measured(baseline), *_measured(candidate)]):
        whole = whole_metric(name)
        is_part = whole != name
        if name in asked or name in _JUDGED_ANYWAY:
            continue
        wanted = guard is True or name in named or (is_part and whole in (*asked, *_JUDGED_ANYWAY))
        objection = _objection(name, old, new) if wanted else "not asked for"
        better = better_direction(whole)
        if whole in asked and not objection:
            guards.goals[name] = asked[whole]
        elif better and not objection:
            guards.goals[name] = Goal(better, usual_tolerance)
        elif name in named and not objection:
            guards.goals[name] = Goal(None, usual_tolerance)
        elif not is_part and (better or name in named or name not in METRICS):
            guards.not_judged[name] = objection or "of unknown direction"
    return guards


def _measured(design: Design) -> list[str]:
    """Return a side's metrics, with any column of a known direction that happens to hold still."""
    steady = [name for name in design.having(Role.FACTOR) if name not in design.cell]
    return design.having(Role.METRIC) + [name for name in steady if better_direction(name)]


def _objection(name: str, old: pd.DataFrame, new: pd.DataFrame) -> str:
    """Return why a metric cannot be guarded, or nothing."""
    if not (has(old, name) or has(new, name)):
        return "not recorded"
    if not (has(old, name) and has(new, name)):
        return "recorded on one side only"
    if name in METRICS and name.startswith(_FOLLOWING_THE_RATE) and has(old, "requests_per_s"):
        return "following from the rate"
    return ""
