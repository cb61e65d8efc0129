"""Servers and their protocols in order, by the median of their page loads."""

import pandas as pd

from analysis import wording
from analysis.checks.sample import take_sample
from analysis.design.direction import better_direction
from analysis.design.roles import Role, with_roles
from analysis.doubts import are_unlike
from analysis.estimators.result import Finding
from analysis.stats.ranking import LEAST_FOR_INTERVAL, rank_medians


def with_contenders(runs: pd.DataFrame) -> pd.DataFrame:
    """Return page loads with the name of what served them.

    Parameters
    ----------
    runs : pandas.DataFrame
        The loads, as `page_loads` gives them.

    Returns
    -------
    pandas.DataFrame
        The loads with a column `who`, as in `nginx HTTP/3`. Those that name no `server` get the
        server `unlabelled`.
    """
    runs = runs.assign(server=runs.get("server")).fillna({"server": "unlabelled"})
    names = []
    for labels in runs[["server", "protocol"]].itertuples(index=False):
        names.append(" ".join(wording.level(label) for label in labels if label != "unlabelled"))
    named = runs.assign(who=pd.Series(names, runs.index, dtype=str))
    return with_roles(named, {"who": Role.FACT})


def rank_loads(runs: pd.DataFrame, y: str) -> Finding | None:
    """Put servers in order by their median load, and say which places each may have.

    A median's interval comes from the order of the loads alone. Two places are distinct if Mann and
    Whitney's rank test says so after Holm's correction. None is if the contenders were measured on
    different machines or with different tools.

    Parameters
    ----------
    runs : pandas.DataFrame
        One group's loads, as `with_contenders` gives them.
    y : str
        The metric. Less is better, unless it is known that more is.

    Returns
    -------
    Finding or None
        Its `.table` has a row for each value of `who`, with the median as `estimate`, `low` and
        `high`, and a `verdict` such as `place 1 to 2`. `.detail` has the test of each two. It is
        None with fewer than two contenders.

    Examples
    --------
    >>> runs = pd.DataFrame({"server": ["nginx", "caddy"] * 6, "protocol": "h2"})
    >>> runs["last_byte_s"] = [1.0, 1.5, 1.1, 1.4, 0.9, 1.6, 1.0, 1.5, 1.2, 1.3, 1.0, 1.7]
    >>> found = rank_loads(with_contenders(runs), "last_byte_s")
    >>> found.table[["server", "estimate", "low", "high", "verdict"]].reset_index(drop=True)
      server  estimate  low  high  verdict
    0  nginx       1.0  0.9   1.2  place 1
    1  caddy       1.5  1.3   1.7  place 2
    """
    if runs["who"].nunique() < 2:
        return None
    sample = take_sample(runs, y)
    sample.check_sides("who", y)
    contenders = sample.rows.groupby("who")
    values = {who: loads[y] for who, loads in contenders}
    places, pairs, can_tell = rank_medians(values, better_direction(y) != "higher")
    if are_unlike(sample.warnings, y):
        places = places.assign(best=1, worst=len(places))
        pairs = pairs.assign(distinct=False)
    if places["n"].min() < LEAST_FOR_INTERVAL:
        text = f"A median of fewer than {LEAST_FOR_INTERVAL} loads has no 95% interval."
        sample.warn("no interval", text)
    if not can_tell:
        sample.warn("design", "Some have too few loads to be told apart at all; take 10 of each.")

    labels = contenders[["server", "protocol"]].first().loc[places.index]
    table = labels.join(places[["estimate", "low", "high", "n"]]).assign(
        verdict=[_place_span(place.best, place.worst) for place in places.itertuples()],
        y=y,
        origin=sample.origin,
        who=places.index,
    )
    return Finding(
        text=_first_place_in_words(places, y),
        table=table,
        detail=pairs,
        labels=("server", "protocol"),
        **sample.shared_fields(),
    )


def _place_span(best: int, worst: int) -> str:
    return f"place {best}" if best == worst else f"place {best} to {worst}"


def _first_place_in_words(places: pd.DataFrame, y: str) -> str:
    leaders = places.index[places["best"] == 1]
    if len(leaders) > 1:
        return f"First place is open among {wording.listing(leaders, 5)}."
    first, second = places.iloc[0], places.iloc[1]
    median = wording.interval(first["estimate"], first["low"], first["high"], wording.unit(y))
    behind = wording.number(100 * abs(second["estimate"] / first["estimate"] - 1), 2)
    return f"{leaders[0]} is first at {median}, with the next {behind}% behind."
