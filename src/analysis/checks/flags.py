"""What a single run's own record says against it, and in which order the runs were taken."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis import wording
from analysis.design.cells import cell_numbers
from analysis.design.columns import REPETITION, has_text, numbers, texts
from analysis.stats.intervals import t_beyond
from analysis.vocabulary import PROTOCOLS

_SLOW_START = math.log(4 / 3)  # the first quarter of a run against the rest
_LEAST_RATIO = 0.01  # a quarter with no request at all still has a log
_UNLIKELY = 0.005
_LENT_DF = 3  # without these, one quick start would hide any slow one
_SLOW_ALONE = math.log(2)
_NEARLY_ALL_SLOWER = 0.25  # the quantile of a condition's slowdowns that speaks for it
_BEYOND_QUICKEST = 3.5
_MOST_EMPTY = 0.5
_COUNTING_ERRORS = 4
_LATE_SHARE, _LATE_KIB = 0.1, 256
_BUSY_CORES = 0.25
_LEAST_SENT = 0.98
_AMPLE_BUFFER_KIB = 4096  # what the testbed sets unless its plan asks for less
_MOST_NAMED = 3


def failed(runs: pd.DataFrame) -> pd.Series:
    """Return, for each run, whether it broke off or could not be read."""
    return has_text(runs, "failure")


def fell_back(runs: pd.DataFrame) -> pd.Series:
    """Return, for each run, whether its client spoke another protocol than the label says."""
    label, seen = texts(runs, "protocol"), texts(runs, "protocol_seen")
    is_protocol = np.isin(label, list(PROTOCOLS))
    return pd.Series(is_protocol & (seen != "") & (seen != label), runs.index)


def spoke_another(runs: pd.DataFrame) -> pd.Series:
    """Return, for each run, whether it fell back so far that it says nothing of its label.

    A server answers a request of HTTP/1.0 as HTTP/1.1, and some clients record the answer's.
    """
    other = fell_back(runs)
    if not other.any():
        return other
    return other & ~(runs["protocol"].isin(["h1.0"]) & runs["protocol_seen"].isin(["h1.1"]))


def browsed(runs: pd.DataFrame) -> pd.Series:
    """Return, for each run, whether it is of users who think. Their load varies by design."""
    return numbers(runs, "pages_ok").notna()


def start_slowdowns(runs: pd.DataFrame) -> pd.DataFrame:
    """Return how much slower each run's first quarter was, in `rate` and `latency`, as logs.

    No request ends before one response time has passed, so that much of a slow start is no warm-up.
    """
    rate = numbers(runs, "start_rate_ratio").to_numpy().clip(min=_LEAST_RATIO)
    latency = numbers(runs, "start_latency_ratio").to_numpy().clip(min=_LEAST_RATIO)
    in_quarters = numbers(runs, "latency_mean_s") / (numbers(runs, "duration_s") / 4)
    empty_share = np.nan_to_num(in_quarters).clip(0, _MOST_EMPTY)
    rate = np.where(rate < 1, (rate / (1 - empty_share)).clip(max=1), rate)
    with np.errstate(divide="ignore"):
        return pd.DataFrame({"rate": np.log(1 / rate), "latency": np.log(latency)}, runs.index)


def started_slowly(runs: pd.DataFrame, cell: Sequence[str]) -> pd.Series:
    """Return, for each run, whether its start was slow by a third, and beyond chance.

    A slow spell hits a run's end as often as its start, so the quick starts show the noise. A run
    must stand out from that together with most runs of its condition, or alone, at half speed and
    far beyond the quickest start. The noise has heavy tails, in which twice that is common.
    """
    least = _least_slowdown(runs)
    flagged = np.zeros(len(runs), bool)
    for _, slowdowns in start_slowdowns(runs).items():
        is_slow = slowdowns.to_numpy() > least
        if is_slow.any():
            flagged |= is_slow & _stand_out(slowdowns.to_numpy(), cell_numbers(runs, cell))
    return pd.Series(flagged, runs.index)


def _stand_out(slowdowns: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return which slowdowns are beyond the noise that the quick starts show."""
    quick = slowdowns[slowdowns < 0]
    noise = math.sqrt(np.mean(quick**2)) if len(quick) else 0
    by_chance = noise * t_beyond(_UNLIKELY / len(slowdowns), len(quick) + _LENT_DF)

    repeats = np.bincount(cells, ~np.isnan(slowdowns))[cells]
    usual = pd.Series(slowdowns).groupby(cells).quantile(_NEARLY_ALL_SLOWER).to_numpy()[cells]
    is_usual = (repeats > 1) & (usual > _SLOW_START)
    with_its_condition = is_usual & (usual * np.sqrt(repeats) > by_chance)
    alone = slowdowns > max(by_chance, -_BEYOND_QUICKEST * quick.min(initial=0), _SLOW_ALONE)
    return np.asarray(with_its_condition | alone)


def _least_slowdown(runs: pd.DataFrame) -> np.ndarray:
    """Return the slowdown from which each run's start counts, which is more with few requests."""
    requests = numbers(runs, "requests_ok").to_numpy().clip(min=1)
    in_first_quarter, in_the_rest = requests / 4, 3 * requests / 4
    counting_error = np.sqrt(1 / in_first_quarter + 1 / in_the_rest)
    return np.asarray(np.fmax(_COUNTING_ERRORS * counting_error, _SLOW_START))


def still_growing(runs: pd.DataFrame) -> pd.Series:
    """Return, for each run, whether it gained a tenth of its memory in its last third."""
    share = numbers(runs, "memory_late_share")
    is_trifling = share * numbers(runs, "memory_delta_kib") < _LATE_KIB
    return (share > _LATE_SHARE) & ~is_trifling


def crowded(runs: pd.DataFrame) -> pd.Series:
    """Return, for each run, whether the rest of the machine took over a quarter of a core."""
    return numbers(runs, "other_cpu_cores") > _BUSY_CORES


def fell_short(runs: pd.DataFrame) -> pd.Series:
    """Return, for each run, whether it left over 2% of a fixed rate's load unsent."""
    return numbers(runs, "sent_share") < _LEAST_SENT


def client_limited(runs: pd.DataFrame) -> pd.Series:
    """Return, for each run, whether the client was the limit."""
    return numbers(runs, "client_limited") > 0


def dropped_datagrams(runs: pd.DataFrame) -> pd.Series:
    """Return, for each run, whether it dropped datagrams without being set up to."""
    dropped = numbers(runs, "udp_drops") > 0
    if not dropped.any():
        return dropped
    return dropped & ~_has_small_buffer(runs)


def lost_requests(runs: pd.DataFrame) -> pd.Series:
    """Return, for each run, whether requests failed without its being set up for that."""
    lost = numbers(runs, "requests_failed") > 0
    if not lost.any():
        return lost
    meant = _has_small_buffer(runs)
    if "address_change" in runs:
        meant |= runs["address_change"].isin(["on", True])
    return lost & ~meant


def _has_small_buffer(runs: pd.DataFrame) -> pd.Series:
    """Return, for each run, whether its UDP buffer was made small on purpose."""
    buffer_kib = numbers(runs, "udp_buffer_kib")
    by_a_plan = (buffer_kib < _AMPLE_BUFFER_KIB) & has_text(runs, "scenario")
    return (buffer_kib < buffer_kib.max()) | by_a_plan


def flags(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a true-or-false column for each fault that spoils any metric. Figures mark these."""
    return pd.DataFrame(
        {
            "client was the limit": client_limited(runs),
            "datagrams dropped": dropped_datagrams(runs),
            "requests failed": lost_requests(runs),
            "load fell short": fell_short(runs),
            "fell back": fell_back(runs),
            "link off target": has_text(runs, "link_fault"),
        }
    )


def name_runs(rows: pd.DataFrame) -> str:
    """Return the first few runs by their folder, or else by their line in the table's file."""
    if "run" in rows:
        return wording.listing(rows["run"].unique(), most=_MOST_NAMED)
    lines = numbers(rows, "table_line")
    names = (f"line {line:.0f}" if line > 0 else f"row {label}" for label, line in lines.items())
    return wording.listing(names, most=_MOST_NAMED)


def listed_by_condition(runs: pd.DataFrame, cell: Sequence[str]) -> bool:
    """Return whether each condition's runs stand together with no times, as a pattern sorts them.

    The rows then show the order within a condition at most, and not that of the whole study.
    """
    cells = cell_numbers(runs, cell)
    n_cells = len(np.unique(cells))
    stand_together = _changes_in(cells) == n_cells - 1
    return stand_together and 1 < n_cells < len(runs) and start_times(runs) is None


def in_blocks(runs: pd.DataFrame, cell: Sequence[str]) -> bool:
    """Return whether each repetition passed over the conditions before the next one began."""
    if REPETITION not in runs:
        return False
    n_blocks = runs[REPETITION].nunique()
    numbered_through = n_blocks == len(runs) and cell_numbers(runs, cell).any()
    if n_blocks < 2 or numbered_through:
        return False
    blocks = cell_numbers(runs, [REPETITION])[order_taken(runs)]
    # Twice the least number of changes leaves room for runs that were taken again later.
    return _changes_in(blocks) <= 2 * (n_blocks - 1) or listed_by_condition(runs, cell)


def _changes_in(sequence: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(sequence)))


def order_taken(runs: pd.DataFrame) -> np.ndarray:
    """Return the rows' positions from the first run to the last: by time, or else as listed."""
    times = start_times(runs)
    if times is None:
        return np.arange(len(runs))
    return np.asarray(times.argsort(kind="stable"))


def start_times(runs: pd.DataFrame) -> pd.Series | None:
    """Return when each run began, or None unless every run says so in ISO 8601."""
    if "started_at" not in runs:
        return None
    times = pd.to_datetime(runs["started_at"], errors="coerce", utc=True, format="ISO8601")
    return None if times.hasnans else times
