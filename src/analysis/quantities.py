"""A metric as sentences and figures give it."""

from typing import NamedTuple

from analysis import wording


class Quantity(NamedTuple):
    """A column's name in `words`, and the `scale` that takes its values to the `unit` shown."""

    words: str
    scale: float
    unit: str


def quantity(column: str) -> Quantity:
    """Return a column's name in words, and the unit in which `Facets` draws it.

    Parameters
    ----------
    column : str
        A column of a run table. One of your own keeps its name and its values, and has no unit.

    Returns
    -------
    Quantity
        Its `words`, its `unit`, and the `scale` by which to multiply the column for that unit.

    Examples
    --------
    >>> quantity("latency_p50_s")
    Quantity(words='median response time', scale=1000.0, unit='ms')
    """
    return Quantity(wording.name(column), *wording.shown(column))
