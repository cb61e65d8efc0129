"""Whether more or less of a metric is good."""

from typing import Literal

from analysis.errors import DataError
from analysis.headings import meaning_of
from analysis.vocabulary import METRICS

Direction = Literal["higher", "lower"]


def better_direction(metric: str, given: Direction | None = None) -> Direction | None:
    """Return whether `higher` or `lower` values of a metric are better, or None if that is unknown.

    What the caller has `given` comes first, and then the vocabulary. A user's own column is judged
    only by a name that leaves no doubt.
    """
    if given not in (None, "higher", "lower"):
        raise DataError(f"better must be 'higher' or 'lower', not {given!r}")
    if given:
        return given
    if metric in METRICS:
        return METRICS[metric].better
    meaning = meaning_of(metric)
    if meaning and meaning.ours in METRICS and not meaning.is_remainder:
        return METRICS[meaning.ours].better
    if metric.lower().startswith(("latency", "response_time")):
        return "lower"
    if metric.lower().startswith(("throughput", "goodput")):
        return "higher"
    return None
