"""Can these runs be trusted? Every result carries the warnings of these checks."""

from collections.abc import Sequence

import pandas as pd

from analysis.stats.factors import has
from analysis.stats.health import design, recorded
from analysis.stats.health.check import Check
from analysis.stats.health.noise import noise_checks
from analysis.stats.health.sharing import FOOTPRINT
from analysis.vocabulary import METRICS

__all__ = ["Check", "checks_for", "study_checks"]

_OF_A_LOAD = ("load_s", "byte_s", "paint_s", "change_s", "85_s", "index_s")  # these use no rate


def _any_metric(runs: pd.DataFrame, cell: Sequence[str], rates: bool = True) -> list[Check]:
    return [
        recorded.failed_requests(runs, cell),
        *([recorded.shortfall(runs, cell)] if has(runs, "sent_share") else []),
        recorded.fallback(runs, cell),
        recorded.drops(runs, cell),
        recorded.link(runs, cell),
        design.missing_cells(runs, cell),
        design.one_machine(runs),
        recorded.file_doubts(runs, rates),
    ]


def checks_for(runs: pd.DataFrame, cell: Sequence[str], y: str) -> list[Check]:
    """The checks that bear on an estimate of `y`, for runs that all have it."""
    checks = _any_metric(runs, cell, rates=y not in METRICS or not y.endswith(_OF_A_LOAD))
    if y not in FOOTPRINT:
        checks += [recorded.client_limit(runs, cell), recorded.warm_up(runs, cell)]
    if y == "memory_delta_kib" or y not in METRICS:
        checks.append(recorded.memory_growth(runs, cell))
    return checks + noise_checks(runs, cell, y)


def study_checks(runs: pd.DataFrame, usable: pd.DataFrame, cell: Sequence[str]) -> list[Check]:
    """Every check that needs no metric. `usable` is `runs` less those that failed."""
    if usable.empty:
        return [design.failed_runs(runs)]
    return [
        design.failed_runs(runs),
        recorded.client_limit(usable, cell),
        recorded.warm_up(usable, cell),
        recorded.memory_growth(usable, cell),
        *_any_metric(usable, cell),
        design.repetitions(usable, cell),
    ]
