"""What persistent connections cost and save: in memory, between clients, and by timeout."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from analysis import wording
from analysis.checks.sample import take_sample
from analysis.checks.sides import side_doubts
from analysis.design.cells import levels
from analysis.design.columns import GROUP
from analysis.design.roles import design_of
from analysis.doubts import Doubt, are_unlike
from analysis.estimators.contrasts import contrast_of
from analysis.estimators.result import Finding
from analysis.estimators.slope import fit_slope
from analysis.notebook.fitting import fit_each, joined
from analysis.stats.intervals import Interval
from analysis.stats.means import cell_means
from analysis.topics.browsing import (
    CLIENT,
    HELD,
    OPEN,
    PACKETS,
    TIMEOUT,
    TRADE,
    USERS,
    unlimited_twins,
)

_COMPARED = ("requests_per_s", "page_mean_s", PACKETS, HELD)


class _Pair(NamedTuple):
    """A client's `runs` at some number of users, and the `reference` that they are set against."""

    client: str
    users: float
    against: str
    runs: pd.DataFrame
    reference: pd.DataFrame


def memory_lines(runs: pd.DataFrame) -> pd.DataFrame:
    """Estimate each client's memory per established connection, as RSS and as PSS.

    Each is `fit_slope`'s line against `connections_open`, for a client that was run with several
    numbers of users.

    Parameters
    ----------
    runs : pandas.DataFrame
        What `user_groups` returns, with one timeout for each client.

    Returns
    -------
    pandas.DataFrame
        A row for each `quantity`, `Group` and `client`, as `fit_each` gives them, in KiB.

    Examples
    --------
    >>> from analysis.topics import user_groups
    >>> runs = pd.DataFrame({"protocol": "h1.1", "users": [10, 20, 30, 40], "requests_per_s": 50})
    >>> runs = runs.assign(connections_open=[8, 17, 24, 33], memory_pss_kib=[900, 1790, 2520, 3400])
    >>> memory_lines(user_groups(runs))[["client", "y", "estimate", "low", "high"]].round(1)
      client               y  estimate   low   high
    0   h1.1  memory_pss_kib     100.3  96.5  104.2
    """
    tables = []
    for y in ("memory_rss_kib", "memory_pss_kib"):
        measured = runs.dropna(subset=[y])
        loads = measured.groupby([GROUP, CLIENT], observed=True)[USERS].transform("nunique")
        # The users are what moves the connections, and so no second factor.
        swept = measured[loads > 1].drop(columns=USERS)
        tables.append(fit_each(swept, [GROUP, CLIENT], fit_slope, x=OPEN, y=y).assign(y=y))
    lines = joined(*tables)
    plainest_first = levels(lines[CLIENT])
    lines = lines.sort_values(
        CLIENT, key=lambda each: each.map(plainest_first.index), kind="stable"
    )
    lines = lines.sort_values(GROUP, kind="stable")
    lines.insert(0, "quantity", [f"{y} per established connection" for y in lines["y"]])
    return lines


def client_ratios(runs: pd.DataFrame, among: pd.DataFrame) -> Finding | None:
    """Estimate each client over the plainest one, and under a limit over itself without it.

    They are compared at each number of users, in request rate, time per page, packets per request
    and connection-seconds. A ratio is that of geometric means, paired by repetition where the runs
    allow it, with the t interval of its log. Values that are not above 0 are left out.

    Parameters
    ----------
    runs : pandas.DataFrame
        One group's runs, with one timeout for each client.
    among : pandas.DataFrame
        All that `user_groups` returns, where the runs without a limit are found.

    Returns
    -------
    Finding or None
        Its `.table` has a row for each `client`, number of `users`, what it is set `against`, and
        `quantity`, with `estimate`, `low` and `high`. It is None if there is nothing to compare.

    Examples
    --------
    >>> from analysis.topics import user_groups
    >>> runs = pd.DataFrame({"protocol": ["h1.0", "h1.1"] * 3, "repetition": [1, 1, 2, 2, 3, 3]})
    >>> runs = user_groups(runs.assign(users=40, requests_per_s=[100, 121, 110, 131, 90, 108]))
    >>> table = client_ratios(runs, among=runs).table
    >>> table[["client", "against", "estimate", "low", "high"]].round(2)
      client against  estimate   low  high
    0   h1.1    h1.0       1.2  1.18  1.22
    """
    sample = take_sample(runs, "requests_per_s")
    sample.check_sides(CLIENT, *_COMPARED)
    pairs = list(_against_plainest(runs))
    if runs["limited"].all():
        twins = unlimited_twins(runs, design_of(among))
        sample.warnings += side_doubts(pd.concat([twins, runs]), "limited", _COMPARED)
        pairs += _against_twins(runs, twins)
    ratios = pd.DataFrame([row for pair in pairs for row in _ratios(pair, sample.warnings)])
    if ratios.empty:
        return None

    pipelined = runs[runs["policy"] == "pipelined"]
    unseen = int((pipelined["pipelined_share"] == 0).sum())
    if unseen:
        sample.warn("design", f"In {wording.count(unseen, 'run')}, no pipelining was seen.")
    return Finding(
        text=_busiest_in_words(ratios),
        table=ratios.drop(columns="y").assign(quantity="ratio of " + ratios["y"]),
        labels=(CLIENT, USERS, "against", "quantity"),
        **sample.shared_fields(),
    )


def _against_plainest(runs: pd.DataFrame) -> Iterator[_Pair]:
    for users, rows in runs.groupby(USERS):
        plainest, *others = levels(rows[CLIENT])
        reference = rows[rows[CLIENT] == plainest]
        for client in others:
            yield _Pair(client, users, plainest, rows[rows[CLIENT] == client], reference)


def _against_twins(runs: pd.DataFrame, twins: pd.DataFrame) -> Iterator[_Pair]:
    for (client, users), free in twins.groupby([CLIENT, USERS]):
        limited = runs[(runs[CLIENT] == client) & (runs[USERS] == users)]
        yield _Pair(client, users, "itself without the limit", limited, free)


def _ratios(pair: _Pair, doubts: Sequence[Doubt]) -> Iterator[dict[str, Any]]:
    """Yield a row for each metric that both sides of a pair have."""
    labels = {CLIENT: pair.client, USERS: pair.users, "against": pair.against}
    for y in _COMPARED:
        old, new = pair.reference[pair.reference[y] > 0], pair.runs[pair.runs[y] > 0]
        if len(old) and len(new):
            yield {**labels, **contrast_of(old, new, y, doubts).ratio()._asdict(), "y": y}


def _busiest_in_words(ratios: pd.DataFrame) -> str:
    """Return the ratios of the first pair at the most users, as a sentence."""
    users = ratios[USERS].max()
    busiest = ratios[ratios[USERS] == users]
    client, against = busiest[CLIENT].iloc[0], busiest["against"].iloc[0]
    of_pair = busiest[(busiest[CLIENT] == client) & (busiest["against"] == against)]
    amounts = wording.listing(
        f"{wording.interval(row.estimate, row.low, row.high)} in {wording.name(row.y)}"
        for row in of_pair.itertuples()
    )
    pair = f"{wording.level(client)} ÷ {wording.level(against)}"
    return f"At {wording.level(users)} users, {pair} is {amounts}."


def timeout_costs(runs: pd.DataFrame) -> Finding | None:
    """Find the keep-alive timeout that trades memory against handshakes best.

    A timeout's cost is the PSS times the handshakes per page. Its geometric mean is divided by the
    least, paired by repetition where the runs allow it, with the t interval of the log. None is
    called best or worse if they were measured on different machines or with different tools.

    Parameters
    ----------
    runs : pandas.DataFrame
        The rows of `user_groups` for one group, client and number of users.

    Returns
    -------
    Finding or None
        Its `.table` has a row for each `keep_alive_s`, with the multiple as `estimate`, `low` and
        `high`. The `verdict` is `best`, `worse` or `not shown worse`. It is None with fewer than
        two timeouts above 0.

    Examples
    --------
    >>> from analysis.topics import user_groups
    >>> runs = pd.DataFrame({"keep_alive_s": [2, 4, 8] * 3, "repetition": sorted([1, 2, 3] * 3)})
    >>> runs = runs.assign(users=40, requests_per_s=100, pages_ok=100)
    >>> runs["connections_opened"] = [60, 30, 28, 62, 31, 28, 59, 30, 27]
    >>> runs["memory_pss_kib"] = [900, 1100, 1700, 910, 1120, 1690, 890, 1090, 1720]
    >>> table = timeout_costs(user_groups(runs)).table
    >>> table[["keep_alive_s", "estimate", "low", "high", "verdict"]].round(2)
       keep_alive_s  estimate   low  high verdict
    0           2.0      1.62  1.58  1.66   worse
    1           4.0      1.00   NaN   NaN    best
    2           8.0      1.41  1.31  1.51   worse
    """
    costed = runs[(runs[TRADE] > 0) & (runs[TIMEOUT] > 0)]
    if costed[TIMEOUT].nunique() < 2:
        return None
    sample = take_sample(costed, TRADE)
    sample.check_sides(TIMEOUT, TRADE)
    means = cell_means(costed, [TIMEOUT], TRADE, log=True).set_index(TIMEOUT)["estimate"]
    least = means.idxmin()
    cheapest = costed[costed[TIMEOUT] == least]

    rows = []
    for timeout, side in costed.groupby(TIMEOUT):
        if timeout == least:
            ratio, verdict = Interval(1.0), "best"
        else:
            ratio = contrast_of(cheapest, side, TRADE, sample.warnings).ratio()
            verdict = "worse" if ratio.low is not None and ratio.low > 1 else "not shown worse"
        rows.append({TIMEOUT: timeout, **ratio._asdict(), "verdict": verdict})
    table = pd.DataFrame(rows).assign(quantity=f"{TRADE}, over the least")
    if are_unlike(sample.warnings, TRADE):
        table["verdict"] = "not shown worse"
    text = _best_timeout_in_words(table)
    return Finding(text=text, table=table, labels=(TIMEOUT,), **sample.shared_fields())


def _best_timeout_in_words(table: pd.DataFrame) -> str:
    timeouts = table[TIMEOUT]
    tried = f"Of keep-alive timeouts of {wording.listing(timeouts.map(wording.level))} s"
    winners = timeouts[table["verdict"] == "best"]
    if winners.empty:
        return f"{tried}, none is shown to trade memory against handshakes best."
    best = winners.iloc[0]
    text = f"{tried}, {wording.level(best)} s trades memory against handshakes best"
    if best == timeouts.min():
        text += ", though a shorter one was not tried"
    elif best == timeouts.max():
        text += ", though a longer one was not tried"
    return f"{text}."
