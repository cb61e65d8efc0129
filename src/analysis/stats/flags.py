"""What a single run's own record says against it."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from analysis import wording
from analysis.stats.factors import cell_numbers
from analysis.vocabulary import PROTOCOLS

_SLOW_START = math.log(4 / 3)  # the first quarter of a run against the rest
_UNLIKELY = 0.005
_LATE_GROWTH, _LATE_KIB = 0.1, 256
_BUSY_CORES = 0.25
_LEAST_SENT = 0.98
_AMPLE_BUFFER_KIB = 4096  # what the testbed sets unless its plan asks for less


def numbers(runs: pd.DataFrame, name: str) -> pd.Series:
    """A column as floats; all NaN if the table lacks it."""
    values = runs[name] if name in runs else pd.Series(index=runs.index, dtype=float)
    return pd.to_numeric(values, errors="coerce").astype(float)


def has_text(runs: pd.DataFrame, name: str) -> pd.Series:
    """The runs with something written in a column."""
    if name not in runs:
        return pd.Series(False, index=runs.index)
    return runs[name].notna() & (runs[name].astype(str) != "")


def failed(runs: pd.DataFrame) -> pd.Series:
    """The runs that broke off or could not be read."""
    return has_text(runs, "failure")


def fell_back(runs: pd.DataFrame) -> pd.Series:
    """The runs whose client spoke another protocol than the label says."""
    known = has_text(runs, "protocol_seen")
    if "protocol" not in runs or not known.any():
        return known & False
    label, seen = runs["protocol"].astype(str), runs["protocol_seen"].astype(str)
    return known & label.isin(PROTOCOLS) & (seen != label)


def browsed(runs: pd.DataFrame) -> pd.Series:
    """The runs of users who think. Their load varies by design, within and between runs."""
    return numbers(runs, "pages_ok").notna()


def start_slowdowns(runs: pd.DataFrame) -> pd.DataFrame:
    """How much slower each run's first quarter was, in rate and in latency, as logs."""
    rate, latency = (numbers(runs, f"start_{name}_ratio") for name in ("rate", "latency"))
    return np.log(pd.DataFrame({"rate": 1 / rate.clip(lower=0.01), "latency": latency.clip(0.01)}))


def started_slowly(runs: pd.DataFrame, cell: Sequence[str]) -> pd.Series:
    """The runs whose start was slow by a third, and by more than chance explains.

    A slow spell hits a run's end as often as its start, so the quick starts show the noise. A run
    must stand out from that together with its condition, or alone and by twice the quickest start.
    """
    few = 4 * np.sqrt(16 / 3 / numbers(runs, "requests_ok").clip(lower=1)).fillna(0)
    lag = start_slowdowns(runs)
    quick, cells = lag.where(lag < 0), lag.groupby(cell_numbers(runs, cell))
    # Three degrees of freedom are lent, or one quick start would hide any slow one.
    chance = scipy.stats.t.isf(_UNLIKELY / len(lag), quick.count() + 3)
    limit = chance * (quick**2).mean().fillna(0) ** 0.5
    slow, usual = lag.gt(few.clip(lower=_SLOW_START), axis=0), cells.transform("median")
    together = (usual > _SLOW_START) & (usual * cells.transform("count") ** 0.5 > limit)
    return (slow & (together | (lag > np.fmax(limit, -2 * quick.min())))).any(axis=1)


def still_growing(runs: pd.DataFrame) -> pd.Series:
    """The runs that gained a tenth of their memory in their last third."""
    share = numbers(runs, "memory_late_share")
    return (share > _LATE_GROWTH) & ~(share * numbers(runs, "memory_delta_kib") < _LATE_KIB)


def crowded(runs: pd.DataFrame) -> pd.Series:
    """The runs during which the rest of the machine took over a quarter of a core."""
    return numbers(runs, "other_cpu_cores") > _BUSY_CORES


def fell_short(runs: pd.DataFrame) -> pd.Series:
    """The runs at a fixed rate that left over 2% of their load unsent."""
    return numbers(runs, "sent_share") < _LEAST_SENT


def above_zero(runs: pd.DataFrame, column: str) -> pd.Series:
    """The runs that count a fault in `column`, unless they were set up to show just that."""
    raised = numbers(runs, column) > 0
    if column == "client_limited" or not raised.any():
        return raised
    buffer = numbers(runs, "udp_buffer_kib")
    meant = (buffer < buffer.max()) | ((buffer < _AMPLE_BUFFER_KIB) & has_text(runs, "scenario"))
    if column == "requests_failed" and "address_change" in runs:
        meant |= runs["address_change"].isin(["on", True])
    return raised & ~meant


def flags(runs: pd.DataFrame) -> pd.DataFrame:
    """The faults that spoil any metric of a run, as true-or-false columns. Figures mark these."""
    return pd.DataFrame(
        {
            "client was the limit": above_zero(runs, "client_limited"),
            "datagrams dropped": above_zero(runs, "udp_drops"),
            "requests failed": above_zero(runs, "requests_failed"),
            "load fell short": fell_short(runs),
            "fell back": fell_back(runs),
            "link off target": has_text(runs, "link_fault"),
        }
    )


def name_runs(rows: pd.DataFrame) -> str:
    """The first few runs by their folder, or else by their line in the table's file."""
    if "run" in rows:
        return wording.listing(rows["run"].unique(), most=3)
    lines = numbers(rows, "table_line")
    names = (f"line {n:.0f}" if n > 0 else f"row {row}" for row, n in lines.items())
    return wording.listing(names, most=3)


def listed_by_condition(runs: pd.DataFrame, cell: Sequence[str]) -> bool:
    """Whether each condition's runs stand together with no times, as a pattern sorts them.

    The rows then show the order within a condition at most, and not that of the whole study.
    """
    cells = cell_numbers(runs, cell)
    blocks = 1 + int(np.count_nonzero(np.diff(cells)))
    return 1 < blocks == len(np.unique(cells)) < len(runs) and start_times(runs) is None


def in_blocks(runs: pd.DataFrame, cell: Sequence[str]) -> bool:
    """Whether each repetition passed over the conditions before the next one began."""
    if "repetition" not in runs or (blocks := runs["repetition"].nunique()) < 2:
        return False
    if cell_numbers(runs, cell).any() and blocks == len(runs):
        return False
    times = start_times(runs)
    taken = cell_numbers(runs, ["repetition"])
    taken = taken if times is None else taken[times.argsort(kind="stable")]
    # Twice the least number of changes leaves room for runs that were taken again later.
    return np.count_nonzero(np.diff(taken)) <= 2 * (blocks - 1) or listed_by_condition(runs, cell)


def start_times(runs: pd.DataFrame) -> pd.Series | None:
    """When each run began, if every run says so in ISO 8601."""
    if "started_at" not in runs:
        return None
    times = pd.to_datetime(runs["started_at"], errors="coerce", utc=True, format="ISO8601")
    return None if times.hasnans else times
