"""Network stacks set against each other over many sites."""

import itertools
from collections.abc import Sequence
from typing import Any

import pandas as pd

from analysis import wording
from analysis.checks.notes import refusal
from analysis.checks.sample import Sample, take_sample
from analysis.design.cells import levels
from analysis.design.columns import RTT, has, numbers, require_columns
from analysis.design.direction import better_direction
from analysis.design.scenarios import SIZE
from analysis.doubts import Doubt, are_unlike, possible_error
from analysis.errors import DataError
from analysis.estimators.contrasts import contrast_of, over_sites, site_gains
from analysis.estimators.result import Finding
from analysis.notebook.parameters import level_in
from analysis.stats.intervals import Interval

_MOST_STACKS = 8
_NOT_SHOWN, _NOT_TESTED = "not shown", "not tested"


def stack_role(name: Any, over_quic: bool) -> str:
    """Return `stock`, `tuned`, `bbr`, `quic` or `quic-bbr` going by a stack's name, or nothing."""
    words = str(name).lower()
    if over_quic:
        return "quic-bbr" if "bbr" in words else "quic"
    for role in ("bbr", "tuned", "stock"):
        if role in words:
            return role
    return ""


def stack_runs(runs: pd.DataFrame, by: str = "") -> tuple[pd.DataFrame, str]:
    """Return the loads of sites over several network stacks, and the factor that names the stacks.

    Parameters
    ----------
    runs : pandas.DataFrame
        The loads, as `page_loads` gives them.
    by : str, optional
        The factor. By default `setup` if that varies, or else `protocol`. Loads of single files
        count as a site only if it is given.

    Returns
    -------
    loads : pandas.DataFrame
        The loads, each with a `site`. If none will do, an answer from them says what is missing.
    by : str
        The factor.
    """
    only_files = False
    if by:
        require_columns(runs, [by])
    else:
        only_files = has(runs, SIZE) and not has(runs, "site")
        by = "setup" if "setup" in runs and runs["setup"].nunique() > 1 else "protocol"
    loads = runs.assign(site=runs.get("site", "unnamed site"), **{by: runs.get(by)})
    if only_files:
        return refusal(loads, "The loads are of single files, and name no site."), by
    labelled = loads.dropna(subset=["site", by])
    if labelled[by].nunique() < 2:
        return refusal(loads, f"The loads of sites have fewer than two values of {by}."), by
    return labelled, by


def _over_quic(runs: pd.DataFrame, by: str) -> pd.Series:
    """Return, for each stack, whether all its loads were over HTTP/3."""
    return (runs["protocol"] == "h3").groupby(runs[by]).all()


def _plainest_first(runs: pd.DataFrame, by: str, reference: Any) -> list[Any]:
    """Return the stacks: the reference, then TCP before QUIC, and a stock one before others."""
    over_quic = _over_quic(runs, by)
    first = None if reference == "" else level_in(runs, by, reference)

    def refinement(stack: Any) -> tuple[bool, ...]:
        return stack != first, over_quic[stack], "stock" not in str(stack).lower()

    return sorted(levels(runs[by]), key=refinement)


def stack_gains(runs: pd.DataFrame, y: str, by: str, reference: Any = "") -> Finding:
    """Estimate each stack's mean gain on each plainer one, over the sites.

    A site's gain is the ratio of the geometric means less 1, paired by repetition where the loads
    allow it, and is tested at a false discovery rate of 5% over the sites (Benjamini and Hochberg).
    The mean gain has the t interval over the sites, or a single site's own. Nothing is shown if the
    stacks were measured on different machines or with different tools.

    Parameters
    ----------
    runs : pandas.DataFrame
        One group's loads, as `stack_runs` gives them.
    y : str
        The metric. Less is faster, unless it is known that more is better.
    by : str
        The factor that names the stacks, of which there may be eight.
    reference : optional
        The plainest stack. By default TCP comes before QUIC, and one named `stock` before others.

    Returns
    -------
    Finding
        Its `.table` has a row for each stack and the one that it is set `against`, with the gain as
        `estimate`, `low` and `high`, and the number of `sites`, `sites faster` and `sites slower`.
        The `verdict` is `faster`, `slower` or `not shown`. `.detail` has each site's gain and test.

    Examples
    --------
    >>> cells = [["h2", "h3"], ["a", "b", "c"], [1, 2]]
    >>> names = ["protocol", "site", "repetition"]
    >>> runs = pd.MultiIndex.from_product(cells, names=names).to_frame(index=False)
    >>> runs["page_load_s"] = [1.0, 1.1, 2.0, 2.1, 4.0, 4.2, 0.8, 0.9, 1.7, 1.8, 3.3, 3.5]
    >>> table = stack_gains(runs, "page_load_s", "protocol").table
    >>> table[["protocol", "against", "estimate", "low", "high", "verdict"]].round(2)
      protocol against  estimate   low  high verdict
    0       h3      h2     -0.17 -0.22 -0.11  faster
    """
    sample = take_sample(runs, y)
    sample.check_sides(by, y)
    stacks = _plainest_first(sample.rows, by, reference)
    if len(stacks) > _MOST_STACKS:
        raise DataError(f"{by} has over {_MOST_STACKS} values; select some of them")
    rows, details = [], []
    for old, new in itertools.combinations(stacks, 2):
        sites = site_gains(sample.rows, y, by, new, old, sample.warnings)
        if sites.empty:
            continue
        if are_unlike(sample.warnings, y):
            sites.loc[sites["verdict"] != _NOT_TESTED, "verdict"] = _NOT_SHOWN
        pair = {by: new, "against": old}
        slack = _rounding_slack(sites, sample.rows[sample.rows[by] == old], y, sample.warnings)
        rows.append(pair | _mean_gain(sites, slack, sample, y))
        details.append(pd.DataFrame(pair, sites.index).join(sites))
    if not rows:
        raise DataError(f"no site was loaded with two values of {by}")

    table, detail = pd.DataFrame(rows), pd.concat(details, ignore_index=True)
    if (detail["verdict"] == _NOT_TESTED).any():
        sample.warn("design", "A site with a single load of a stack cannot be tested; repeat it.")
    if table["sites"].min() < 2:
        sample.warn("design", "A gain on a single site says nothing of other sites.")
    text = _last_stack_in_words(table, y, by)
    labels = (by, "against")
    return Finding(text=text, table=table, detail=detail, labels=labels, **sample.shared_fields())


def _rounding_slack(
    sites: pd.DataFrame, reference: pd.DataFrame, y: str, doubts: Sequence[Doubt]
) -> float:
    """Return how far the mean gain may be off, if each load may be as far off as the doubts allow.

    At worst a site's ratio is (new + error) ÷ (old - error). Such errors need not cancel out.
    """
    error = possible_error(doubts, y)
    if not error:
        return 0
    old = sites["site"].map(reference.groupby("site")[y].mean()).astype(float)
    ratio = 1 + sites["estimate"]
    worst = (ratio * old + error) / (old - error).clip(lower=0)
    return float((worst - ratio).mean())


def _mean_gain(sites: pd.DataFrame, slack: float, sample: Sample, y: str) -> dict[str, Any]:
    """Return the row that sums up one pair's gains on the sites."""
    good, bad = ("higher", "lower") if better_direction(y) == "higher" else ("lower", "higher")
    gain = over_sites(sites)
    if len(sites) > 1:  # a single site's own interval already has its slack
        estimate, low, high = gain.floats()
        gain = Interval.of(estimate, low - slack, high + slack)
    side = _NOT_SHOWN if are_unlike(sample.warnings, y) else _side_of_zero(gain)
    return {
        **gain._asdict(),
        "verdict": {good: "faster", bad: "slower"}.get(side, _NOT_SHOWN),
        "sites": len(sites),
        "sites faster": (sites["verdict"] == good).sum(),
        "sites slower": (sites["verdict"] == bad).sum(),
        "y": y,
        "origin": sample.origin,
    }


def _side_of_zero(gain: Interval) -> str:
    if gain.low is not None and gain.low > 0:
        return "higher"
    if gain.high is not None and gain.high < 0:
        return "lower"
    return _NOT_SHOWN


def _last_stack_in_words(table: pd.DataFrame, y: str, by: str) -> str:
    last = table[by].iloc[-1]
    gains = wording.listing(
        f"{wording.change(row.estimate, row.low, row.high)} against {wording.level(row.against)}"
        for row in table[table[by] == last].itertuples()
    )
    return f"Over the sites, {wording.level(last)} changes the {wording.name(y)} by {gains}."


def round_trip_left(runs: pd.DataFrame, by: str, reference: Any = "") -> pd.DataFrame:
    """Estimate what is left between QUIC and TCP, once the round trip that QUIC saves is added.

    It is QUIC's mean less TCP's, plus 1, all in round trips, so 0 says that the shorter handshake
    explains the whole gain. The t interval is paired by repetition where the loads allow it. TCP is
    the stack named `tuned`, or else the plainest. A site with several hosts is left out, since it
    may save several handshakes.

    Parameters
    ----------
    runs : pandas.DataFrame
        One network's loads, as `stack_runs` gives them.
    by : str
        The factor that names the stacks.
    reference : optional
        The plainest stack, as for `stack_gains`.

    Returns
    -------
    pandas.DataFrame
        A row for each `site` and `metric` (the first visual change or paint, and the page load
        time), with `estimate`, `low`, `high` and `p_value`. It is empty without `link_rtt_ms`.

    Examples
    --------
    >>> runs = pd.DataFrame({"protocol": ["h2", "h3"] * 3, "repetition": [1, 1, 2, 2, 3, 3]})
    >>> runs = runs.assign(site="a", link_rtt_ms=100, page_load_s=[1, 0.89, 1.1, 1.01, 0.9, 0.78])
    >>> round_trip_left(runs, "protocol")[["site", "estimate", "low", "high"]].round(2)
      site  estimate   low  high
    0    a     -0.07 -0.45  0.31
    """
    quic, tcp = _quic_and_tcp(runs, by, reference)
    rtt_s = runs[RTT].iloc[0] / 1e3
    if quic is None or tcp is None or not rtt_s > 0:
        return pd.DataFrame()
    several_hosts = numbers(runs, "hosts_contacted") > 1
    loads = runs[~several_hosts]
    early = "first_visual_change_s" if has(loads, "first_visual_change_s") else "first_paint_s"

    rows = []
    for metric in (early, "page_load_s"):
        timed = loads.assign(trips=numbers(loads, metric) / rtt_s).dropna(subset=["trips"])
        for site, of_site in timed.groupby("site"):
            old, new = of_site[of_site[by] == tcp], of_site[of_site[by] == quic]
            if len(old) and len(new):
                left = contrast_of(old, new.assign(trips=new["trips"] + 1), "trips")
                labels = {by: quic, "against": tcp, "metric": metric, "site": site}
                rows.append({**labels, **left.difference()._asdict(), "p_value": left.gap.p_value})
    return pd.DataFrame(rows)


def _quic_and_tcp(runs: pd.DataFrame, by: str, reference: Any) -> tuple[Any, Any]:
    """Return the first QUIC stack without BBR, and the tuned or else the first TCP one, or None."""
    over_quic = _over_quic(runs, by)
    first_with_role: dict[str, Any] = {}
    for stack in _plainest_first(runs, by, reference):
        first_with_role.setdefault(stack_role(stack, over_quic[stack]), stack)
        if not over_quic[stack]:
            first_with_role.setdefault("tcp", stack)
    return first_with_role.get("quic"), first_with_role.get("tuned", first_with_role.get("tcp"))
