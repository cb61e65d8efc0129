"""Network stacks set against each other over many sites."""

import itertools
from typing import Any

import pandas as pd

from analysis import wording
from analysis.errors import DataError
from analysis.parameters import level_in
from analysis.stats.direction import better_direction
from analysis.stats.factors import RTT, has, levels
from analysis.stats.flags import numbers
from analysis.stats.gains import over_sites, site_gains, welch
from analysis.stats.result import Finding
from analysis.stats.sample import require_columns, take_sample

_MOST_STACKS = 8


def stack_role(name: Any, over_quic: bool) -> str:
    """`stock`, `tuned`, `bbr`, `quic` or `quic-bbr`, going by a stack's name, or else empty."""
    named = next((word for word in ("bbr", "tuned", "stock") if word in str(name).lower()), "")
    return ("quic-bbr" if named == "bbr" else "quic") if over_quic else named


def stack_runs(runs: pd.DataFrame, by: str = "") -> tuple[pd.DataFrame, str]:
    """The loads of sites, and the factor that names their stacks: `setup`, or else `protocol`."""
    require_columns(runs, [by] * bool(by))
    files = not by and has(runs, "file_size_kb") and not has(runs, "site")
    by = by or ("setup" if has(runs, "setup") and runs["setup"].nunique() > 1 else "protocol")
    runs = runs.assign(site=runs.get("site", "unnamed site"), **{by: runs.get(by)})
    runs = runs.dropna(subset=["site", by])
    return runs if not files and runs[by].nunique() > 1 else runs[:0], by


def _in_order(runs: pd.DataFrame, by: str, reference: Any) -> dict[Any, bool]:
    """The reference, then TCP before QUIC, each with whether it is QUIC."""
    quic = (runs["protocol"] == "h3").groupby(runs[by]).all()
    first = level_in(runs, by, reference) if reference != "" else None
    order = sorted(
        levels(runs[by]), key=lambda s: (s != first, quic[s], "stock" not in str(s).lower())
    )
    return {stack: bool(quic[stack]) for stack in order}


def stack_gains(runs: pd.DataFrame, y: str, by: str, reference: Any = "") -> Finding:
    """Each stack's mean gain on each plainer one. `detail` has the test on each site."""
    sample, order = take_sample(runs, y), list(_in_order(runs, by, reference))
    if len(order) > _MOST_STACKS:
        raise DataError(f"{by} has over {_MOST_STACKS} values; select some of them")
    good, bad = ("higher", "lower") if better_direction(y) == "higher" else ("lower", "higher")
    rows, details = [], []
    for old, new in itertools.combinations(order, 2):
        if len(sites := site_gains(runs, y, by, new, old)):
            pair, (mean, low, high) = {by: new, "against": old}, (gain := over_sites(sites))
            shown = low is not None and high is not None and low * high > 0
            faster = ((mean or 0) < 0) == (good == "lower")
            counts = sites["verdict"].value_counts()
            rows.append(
                pair
                | gain._asdict()
                | {"verdict": ("faster" if faster else "slower") if shown else "not shown"}
                | {"sites": len(sites), "sites faster": counts.get(good, 0)}
                | {"sites slower": counts.get(bad, 0), "y": y, "origin": sample.origin}
            )
            details.append(pd.DataFrame(pair, sites.index).join(sites))
    if not rows:
        raise DataError(f"no site was loaded with two values of {by}")
    table, detail = pd.DataFrame(rows), pd.concat(details, ignore_index=True)
    if (detail["verdict"] == "not tested").any():
        sample.warn("design", "A site with a single load of a stack cannot be tested; repeat it.")
    if table["sites"].min() < 2:
        sample.warn("design", "A gain on a single site says nothing of other sites.")
    last = table[table[by] == table[by].iloc[-1]]
    gains = (
        f"{wording.change(row.estimate, row.low, row.high)} against {wording.level(row.against)}"
        for row in last.itertuples()
    )
    name = wording.level(last[by].iloc[0])
    text = f"Over the sites, {name} changes the {wording.name(y)} by {wording.listing(gains)}."
    return Finding(text=text, table=table, detail=detail, **sample.shared_fields())


def round_trip_left(runs: pd.DataFrame, by: str, reference: Any = "") -> pd.DataFrame:
    """QUIC less tuned TCP plus one round trip, in round trips, on each site that has one host."""
    order = _in_order(runs, by, reference)
    roles = {stack_role(stack, quic): stack for stack, quic in reversed(order.items())}
    tcp = roles.get("tuned", next((stack for stack, quic in order.items() if not quic), None))
    rtt_s, runs = runs[RTT].iloc[0] / 1e3, runs[~(numbers(runs, "hosts_contacted") > 1)]
    early = "first_visual_change_s" if has(runs, "first_visual_change_s") else "first_paint_s"
    rows = []
    for y in (metric for metric in (early, "page_load_s") if rtt_s > 0 and has(runs, metric)):
        for site, loads in runs.dropna(subset=[y]).groupby("site"):
            new, old = (loads.loc[loads[by] == s, y] / rtt_s for s in (roles.get("quic"), tcp))
            if len(new) and len(old):
                left, p_value = welch(new + 1, old)
                labels = {by: roles["quic"], "against": tcp, "metric": y, "site": site}
                rows.append(labels | left._asdict() | {"p_value": p_value})
    return pd.DataFrame(rows)
