"""What a log tells of its load in each second."""

from typing import NamedTuple

import numpy as np

from analysis.readers.source import Source

MAX_SECONDS = 1_000_000
LONGEST_GAP_S = 120  # of a longer time without a row, only this much is kept


class Profile(NamedTuple):
    """Arrays with an entry for each second of a log.

    Attributes
    ----------
    second
        The log's clock, in rising order.
    users
        As the tool counts them. It is NaN in a second for which it gives none.
    sent, ended
        The requests that began, and those that ended.
    dropped
        The requests that an open loop should have sent, and could not.
    waited_s
        The summed response times of those that ended. By Little's law, that is how many were under
        way.
    """

    second: np.ndarray
    users: np.ndarray
    sent: np.ndarray
    ended: np.ndarray
    dropped: np.ndarray
    waited_s: np.ndarray


def seconds_around(source: Source, stamps: np.ndarray) -> np.ndarray:
    """Return the whole seconds `stamps` in order, with the empty seconds between them."""
    distinct = np.unique(stamps)
    lengths = np.minimum(np.diff(distinct, append=distinct[-1] + 1), LONGEST_GAP_S)
    if lengths.sum() > MAX_SECONDS:
        raise source.error(f"the log is over the limit of {MAX_SECONDS:,} seconds for a ramp")
    first_places = np.cumsum(lengths) - lengths
    return np.asarray(np.repeat(distinct - first_places, lengths) + np.arange(lengths.sum()))
