"""What the gate takes from our own client's logs, beyond the run table. Other clients give none."""

import math
from collections import Counter
from pathlib import Path

import pandas as pd

FAR_TAIL = "latency_p99_9_s"


def far_tail_s(run: Path) -> float:
    """Return the time that 99.9% of the successes keep to: the slowest one's, below 1,000."""
    requests = _requests(run)
    successes = requests[requests["error"].isna()]
    if successes.empty:
        return math.nan
    rising = successes.sort_values("latency_s")
    share_up_to = rising["requests"].cumsum() / rising["requests"].sum()
    return float(rising["latency_s"][share_up_to >= 0.999].iloc[0])


def errors_in(run: Path) -> Counter[str]:
    """Return how many requests ended with each error."""
    return Counter(_requests(run).groupby("error")["requests"].sum().to_dict())


def _requests(run: Path) -> pd.DataFrame:
    """Return the `latency_s` and `error` of each row, and for how many `requests` it stands."""
    log = run / "client.csv.gz"
    if not log.exists():
        return pd.DataFrame(columns=["latency_s", "error", "requests"])
    rows = pd.read_csv(log, dtype={"error": str})
    if "requests" in rows:  # a log of intervals
        return rows
    rows = rows.assign(latency_s=rows["end_s"] - rows["start_s"], requests=1)
    return rows.dropna(subset=["status", "error"], how="all")  # those were held idle
