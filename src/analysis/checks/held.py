"""Whether a server held as many connections as a run's label says."""

import pandas as pd

from analysis import wording
from analysis.checks.check import where
from analysis.checks.sample import Sample
from analysis.design.columns import has, numbers
from analysis.design.scenarios import LOAD
from analysis.errors import DataError

_DESCRIPTORS = ("fds", "lsof_lines")
_NEARLY_ALL = 0.97
_STRAY_DESCRIPTORS = 5  # such as a log file that was open in one sample only
_OWN_DESCRIPTORS = 100  # so few may all be the server's own files
_GROWN = 1.2
_LEVEL = 1.05  # values within this factor of each other have not grown


def count_held(sample: Sample, y: str, among: pd.Series | None = None) -> None:
    """Set each run's `connections` to the number that were held, where that is clearly fewer.

    The client's own count tells, and over TCP so do the server's descriptors. A client cannot see
    that its connection waits in the queue of a server that is out of descriptors. `among`
    marks the runs that were meant to hold their connections, if not all were.
    """
    rows = sample.rows if among is None else sample.rows[among]
    if not has(rows, LOAD):
        return
    labelled = numbers(rows, LOAD)
    by_client = numbers(rows, "connections_held").where(_is_idle(rows))
    by_client = by_client.where(by_client < _NEARLY_ALL * labelled)
    by_server = _held_by_descriptors(rows, y)
    held = pd.concat([by_client, by_server], axis=1).min(axis=1)
    short = rows[held.notna()]
    if short.empty:
        return

    witness, step = "The client's count shows", "look up why the others failed"
    if by_server.notna().any():
        witness, step = "The descriptors that lsof lists show", "raise the server's ulimit -n"
    counts = held.fillna(labelled)
    text = (
        f"{witness} that at most {held.max():,.0f} connections were held in "
        f"{where(short, rows, [LOAD])}"
    )
    if counts.max() == 0:
        raise DataError(f"{text}; {step}")
    if _is_level(counts):  # a line between such counts would be all noise
        counts[:] = counts.mean()
    sample.rows = sample.rows.assign(**{LOAD: counts.combine_first(sample.rows[LOAD])})
    sample.warnings = [
        doubt
        for doubt in sample.warnings
        if doubt.kind != "outlying runs" or not set(doubt.runs) <= set(short.index)
    ]
    sample.warn("not held", f"{text}. The line goes by those that were held; {step}.")


def _is_idle(rows: pd.DataFrame) -> pd.Series:
    return ~(numbers(rows, "requests_per_s") > 0)


def _is_level(values: pd.Series) -> bool:
    return bool(values.max() <= _LEVEL * values.min())


def _held_by_descriptors(rows: pd.DataFrame, y: str) -> pd.Series:
    """Return how many connections the descriptors allow, or NaN unless that is clearly too few."""
    unknown = pd.Series(float("nan"), rows.index)
    column = next((name for name in _DESCRIPTORS if has(rows, name)), None)
    protocols = set(rows["protocol"].dropna()) if "protocol" in rows else set()
    if column is None or "h3" in protocols:  # QUIC's connections share one socket
        return unknown
    descriptors, labelled = numbers(rows, column), rows[LOAD]
    usual = descriptors.groupby(labelled).median().dropna()
    if usual.empty:
        return unknown
    if _is_level(usual):
        # The transport may be QUIC under another name, or lsof may have watched another process.
        medians = rows[y].groupby(labelled).median()
        grows = medians.iloc[-1] > _GROWN * abs(medians.iloc[0])
        is_tcp = bool(protocols) and protocols <= {"h1.0", "h1.1", "h2"}
        if y in _DESCRIPTORS or not is_tcp or grows:
            return unknown

    held = _connections_behind(descriptors, usual)
    is_short = held < _NEARLY_ALL * labelled - _STRAY_DESCRIPTORS
    # A busy client is often between two connections, so only a ceiling counts against its run.
    at_ceiling = descriptors * _LEVEL >= descriptors.max()
    has_ceiling = labelled[at_ceiling].nunique() > 1 and descriptors.max() > _OWN_DESCRIPTORS
    is_short &= _is_idle(rows) | (at_ceiling & has_ceiling)
    if is_short.any() and _is_level(usual) and usual.max() <= _OWN_DESCRIPTORS:
        raise DataError(
            f"lsof lists only {usual.max():,.0f} descriptors for {wording.level(labelled.max())} "
            "connections over TCP, so the server did not hold them, or another process was watched"
        )
    return held.where(is_short)


def _connections_behind(descriptors: pd.Series, usual: pd.Series) -> pd.Series:
    """Return the connections that each count of descriptors stands for.

    `usual` has the descriptors at each number of connections. The lightest loads show how many
    the server has of its own, and how many a connection takes, which for a proxy is two.
    """
    each = 1
    if len(usual) > 1:
        rise = (usual.iloc[1] - usual.iloc[0]) / (usual.index[1] - usual.index[0])
        each = max(1, round(rise))
    own = max(0, usual.iloc[0] - each * usual.index[0])
    return ((descriptors - own) / each).clip(lower=0)
