"""Whether more or less of a metric is good."""

from typing import Literal

from analysis.errors import DataError
from analysis.vocabulary import METRICS

Direction = Literal["higher", "lower"]


def better_direction(metric: str, given: Direction | None = None) -> Direction | None:
    """The caller's word, else the project's. A user's column is judged only by a plain name."""
    if given not in (None, "higher", "lower"):
        raise DataError(f"better must be 'higher' or 'lower', not {given!r}")
    if given or metric in METRICS:
        return given or METRICS[metric].better
    if metric.lower().startswith(("latency", "response_time")):
        return "lower"
    return "higher" if metric.lower().startswith(("throughput", "goodput")) else None
