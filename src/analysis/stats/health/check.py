"""The outcome of one health check."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import pandas as pd

from analysis import wording
from analysis.stats.factors import differs_within


class Check(NamedTuple):
    """`observed` and `next_step` are whole sentences. `flagged` indexes the runs at fault."""

    name: str
    verdict: Literal["passed", "warning", "not checked"]
    observed: str
    next_step: str = ""
    flagged: tuple[Any, ...] = ()

    @property
    def warning(self) -> str:
        """What a result says of it."""
        return f"{self.observed} {self.next_step}".strip()


def where(rows: pd.DataFrame, among: pd.DataFrame, cell: Sequence[str], most: int = 2) -> str:
    """`4 of 70 runs (HTTP/2, 5 kB; HTTP/2, 30 kB)`."""
    share = f"{len(rows):,} of {wording.count(len(among), 'run')}"
    # Name only the factors that tell conditions apart, and none that follows from an earlier one.
    cell = [
        factor
        for at, factor in enumerate(cell)
        if all(differs_within(among, factor, keys) for keys in ([], *([f] for f in cell[:at])))
    ]
    if not cell:
        return share
    counts = rows.groupby(list(cell), dropna=False, observed=True).size()
    places = counts.sort_values(ascending=False, kind="stable").index.to_frame().to_dict("records")
    shown = [
        wording.condition({factor: value for factor, value in place.items() if pd.notna(value)})
        for place in places[:most]
    ]
    more = [f"{len(places) - most:,} more"] if len(places) > most else []
    return f"{share} ({'; '.join(shown + more)})"
