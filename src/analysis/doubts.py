"""Which of a result's warnings could change it: those without whose runs it comes out otherwise."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from analysis.errors import Caveat, DataError
from analysis.stats.result import HARMLESS, Result

HOLDS = "holds"
_FEW = 0.25  # a fault of more runs than this share is shown, whatever is left without them
_CLOSE = 0.05  # an estimate that moves less than this has held, however narrow its interval


def telling(result: Result) -> list[Caveat]:
    """The warnings to show with an answer. The others stay in its table and in `health`."""
    warnings = [text for text in result.warnings if text.kind not in HARMLESS]
    suspects = [
        text for text in warnings if 0 < len(text.runs) <= _FEW * result.n_runs and result.refit
    ]

    def changes(*caveats: Caveat) -> bool:
        return any(row["outcome"] != HOLDS for row in retest(result, caveats))

    if suspects and changes(*suspects):
        guilty = [text for text in suspects if len(suspects) > 1 and changes(text)] or suspects
        suspects = [text for text in suspects if text not in guilty]
    return [text for text in warnings if text not in suspects]


def retest(result: Result, caveats: Iterable[Caveat]) -> list[dict[str, Any]]:
    """For each row of a result, its estimate `without` the runs at fault, and the `outcome`."""
    assert result.refit
    try:
        again = result.refit([run for text in caveats for run in text.runs])
    except DataError:
        again = None
    later = {_labels(row): row for row in reversed(again.to_rows() if again else [])}
    pairs = ((row, later.get(_labels(row))) for row in result.to_rows())
    return [{"without": (b or {}).get("estimate"), "outcome": _outcome(a, b)} for a, b in pairs]


def _labels(row: Mapping[str, Any]) -> str:
    return repr(list(row.values())[: list(row).index("estimate")])


def _outcome(before: Mapping[str, Any], after: Mapping[str, Any] | None) -> str:
    """An answer holds if its verdict does, and its estimate stays close or inside its interval."""
    if after is None:
        return "is lost"
    if before.get("verdict") != after.get("verdict"):
        return "changes its verdict"
    old, new, low = before["estimate"], after["estimate"], before.get("low")
    if pd.isna(old) or pd.isna(new) or "low" not in before:
        return HOLDS
    inside = pd.notna(low) and low <= new <= before["high"]
    return HOLDS if inside or abs(new - old) <= _CLOSE * abs(old) + 1e-3 else "leaves its interval"
