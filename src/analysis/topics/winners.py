"""Which of two protocols wins, for each network and size of file."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from analysis import wording
from analysis.checks.sample import take_sample
from analysis.design.cells import levels
from analysis.design.columns import RTT, numbers
from analysis.design.direction import better_direction
from analysis.design.scenarios import SIZE
from analysis.doubts import Doubt, are_unlike
from analysis.errors import DataError
from analysis.estimators.contrasts import pairwise_ratios
from analysis.estimators.result import Finding
from analysis.notebook.parameters import as_list, level_in
from analysis.plot.winner_map import plot_winner_map
from analysis.stats.intervals import ALPHA
from analysis.topics.networks import best_network_first

_UNDECIDED = "undecided"
_LABELS = ("network", "rtt_ms", SIZE)


def two_protocols(runs: pd.DataFrame, between: Any = "") -> pd.DataFrame:
    """Return the loads of files over two protocols.

    Parameters
    ----------
    runs : pandas.DataFrame
        The loads, as `page_loads` gives them.
    between : str or list of str, optional
        The two protocols, also with a comma. By default, the two newest.

    Returns
    -------
    pandas.DataFrame
        Those of their loads that have a `file_size_kb`.
    """
    files = runs[numbers(runs, SIZE).notna()]
    if files.empty:
        return files
    pair = [level_in(files, "protocol", name) for name in as_list(between)]
    if not pair:
        pair = levels(files["protocol"])[-2:]
    elif len(set(pair)) != 2:
        raise DataError(f"between must name two different protocols, not {between!r}")
    return files[files["protocol"].isin(pair)]


def winner_map(runs: pd.DataFrame, y: str) -> Finding | None:
    """Find the winner of two protocols for each network and size of file.

    Each cell has the newer protocol's geometric mean over the older one's, paired by repetition
    where the loads allow it. It has a winner if the t test of the log ratio says so at a false
    discovery rate of 5% over the cells (Benjamini and Hochberg). No cell has one if the protocols
    were measured on different machines or with different tools.

    Parameters
    ----------
    runs : pandas.DataFrame
        One group's loads, as `two_protocols` gives them.
    y : str
        The metric. Less is better, unless it is known that more is.

    Returns
    -------
    Finding or None
        Its `.table` has a row for each cell, with the ratio as `estimate`, `low` and `high`. The
        `verdict` is the winner or `undecided`, and `.plot()` draws the map. It is None with fewer
        than two networks or two sizes.

    Examples
    --------
    >>> cells = [["h2", "h3"], ["far", "near"], [1, 1000], [1, 2, 3]]
    >>> names = ["protocol", "network", "file_size_kb", "repetition"]
    >>> runs = pd.MultiIndex.from_product(cells, names=names).to_frame(index=False)
    >>> runs["link_rtt_ms"] = runs["network"].map({"near": 2, "far": 100})
    >>> h2 = [300, 303, 298, 900, 905, 893, 6.0, 6.1, 5.9, 20, 21, 20]
    >>> h3 = [200, 204, 199, 800, 810, 797, 6.1, 5.9, 6.0, 30, 31, 29]
    >>> found = winner_map(runs.assign(last_byte_ms=h2 + h3), "last_byte_ms")
    >>> found.table[["network", "file_size_kb", "estimate", "verdict"]].round(2)
      network  file_size_kb  estimate    verdict
    0    near             1      1.00  undecided
    1    near          1000      1.48         h2
    2     far             1      0.67         h3
    3     far          1000      0.89         h3
    """
    sample = take_sample(runs, y)
    sample.check_sides("protocol", y)
    ratios = pairwise_ratios(sample.rows, y, "protocol", ["network", SIZE], sample.warnings)
    if ratios["network"].nunique() < 2 or ratios[SIZE].nunique() < 2:
        return None
    old, new = ratios["against"].iloc[0], ratios["protocol"].iloc[0]
    cells = ratios.assign(
        rtt_ms=ratios["network"].map(runs.groupby("network")[RTT].first()),
        estimate=ratios["ratio"],
        verdict=_winners(ratios, y, sample.warnings),
    )
    cells = best_network_first(cells.sort_values(SIZE), runs)
    table = cells[[*_LABELS, "estimate", "low", "high", "verdict", "p_fdr"]]
    table = table.assign(y=y, origin=sample.origin).reset_index(drop=True)
    return Finding(
        text=_in_words(table, y, old, new),
        table=table,
        draw=partial(plot_winner_map, cells=table, y=y, old=old, new=new),
        labels=_LABELS,
        **sample.shared_fields(),
    )


def _winners(ratios: pd.DataFrame, y: str, doubts: Sequence[Doubt]) -> pd.Series:
    """Return the protocol that each ratio shows to be better, or `undecided`."""
    if are_unlike(doubts, y):
        return pd.Series(_UNDECIDED, ratios.index)
    more_is_better = better_direction(y) == "higher"
    newer_wins = ratios["ratio"] > 1 if more_is_better else ratios["ratio"] < 1
    winners = ratios["protocol"].where(newer_wins, ratios["against"])
    return winners.where(ratios["p_fdr"] < ALPHA, _UNDECIDED)


def _in_words(cells: pd.DataFrame, y: str, old: str, new: str) -> str:
    counts = cells["verdict"].value_counts().reindex([new, old, _UNDECIDED], fill_value=0)
    older, newer = wording.level(old), wording.level(new)
    by_ratio = cells.sort_values("estimate")
    lowest, highest = _cell_in_words(by_ratio.iloc[0]), _cell_in_words(by_ratio.iloc[-1])
    return (
        f"Of {len(cells)} cells, {newer} wins {counts[new]}, {older} wins {counts[old]}, and "
        f"{counts[_UNDECIDED]} are undecided. In {wording.name(y)}, {newer} ÷ {older} lies between "
        f"{lowest} and {highest}."
    )


def _cell_in_words(cell: pd.Series) -> str:
    ratio = wording.interval(cell["estimate"], cell["low"], cell["high"])
    return f"{ratio} at {wording.condition({'network': cell['network'], SIZE: cell[SIZE]})}"
