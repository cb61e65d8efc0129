"""What a gate judges, and by which tolerance."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from analysis.design.columns import has, nearest, with_columns
from analysis.design.direction import Direction
from analysis.errors import DataError
from analysis.estimators.compare.comparison import Comparison
from analysis.estimators.compare.goals import goals_of
from analysis.estimators.compare.verdict import compare
from analysis.vocabulary import METRICS
from httpstudy.gate.client_logs import FAR_TAIL

CPU, RATE = "cpu_s_per_request", "requests_per_s"
DECIDED = (CPU, RATE, "latency_p50_s")
GUARDED = (
    "latency_p99_s",
    FAR_TAIL,
    "memory_growth_b_per_request",
    "fds_growth_per_request",
    "reply_mean_bytes",
)


@dataclass(frozen=True)
class Criteria:
    """The `named` metrics alone, or with none of those, the usual ones and their guards."""

    named: Sequence[str]
    tolerances: Sequence[float]
    better: Sequence[Direction] | None

    def __post_init__(self) -> None:
        """Refuse now what `compare` would after a pair. A gate knows only the testbed's metrics."""
        for name in self.named:
            if name not in METRICS:
                raise DataError(f"there is no metric {name}.{nearest(name, METRICS)}")
        if not self.named and (len(self.tolerances) > 1 or self.better):
            raise DataError("--better, and a --tolerance for each metric, need --metric")
        goals_of(self.decided, self.tolerances, self.better)

    @property
    def decided(self) -> list[str]:
        """Those that must be shown to hold. No rate can lose more than a tolerance of 100%."""
        usual = [metric for metric in DECIDED if metric != RATE or self.tolerances[0] < 1]
        return list(self.named or usual)

    @property
    def metrics(self) -> list[str]:
        """All that it may judge."""
        return self.decided if self.named else [*self.decided, *GUARDED]

    def judge(self, baseline: pd.DataFrame, candidate: pd.DataFrame) -> Comparison:
        """Return the comparison, with bounds that may be looked at after every pair."""
        old, new = (with_columns(runs, self.metrics) for runs in (baseline, candidate))
        if self.named:
            return compare(
                old, new, self.named, self.tolerances, better=self.better, sequential=True
            )
        recorded = [metric for metric in self.decided if has(old, metric)]
        if CPU in recorded:
            # Where the client is the limit, CPU per request tells of the server's capacity. The
            # rate and the times still show any waiting at the load that the client gave.
            old, new = (runs.drop(columns="client_limited", errors="ignore") for runs in (old, new))
        return compare(
            old, new, recorded or self.decided, self.tolerances, guard=GUARDED, sequential=True
        )
