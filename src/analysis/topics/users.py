"""Runs of browsing users: which belong together, and what follows from their counts."""

from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.groups import fit_each, fixed_factors, grouped, joined
from analysis.stats.factors import GROUP, levels, varying_factors
from analysis.stats.flags import failed, numbers
from analysis.stats.interval import Interval
from analysis.stats.means import cell_means
from analysis.stats.ratios import ratio_of
from analysis.stats.result import Finding
from analysis.stats.sample import take_sample
from analysis.stats.slope import fit_slope
from analysis.vocabulary import FACTORS, METRICS

CLIENT, USERS, TIMEOUT, OPEN = "client", "users", "keep_alive_s", "connections_open"
LIMITS = ("memory_limit_mib", "disk_reads_per_s")

HELD = "connection-seconds"
HANDSHAKES = "handshakes per page"
PACKETS = "packets per request"
TRADE = "PSS in MiB × handshakes per page"
PACKET_TYPES = "data", "ACK", "SYN", "FIN", "QUIC"

_VARIED = ("protocol", "policy", USERS, TIMEOUT)
_COMPARED = ("requests_per_s", "page_mean_s", PACKETS, HELD)
_PLAIN_POLICIES = ("per_file", "persistent")


def user_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs that have `users`, a request rate and `connections_open`."""
    needed = (numbers(runs, column) for column in (USERS, "requests_per_s", OPEN))
    return runs[pd.concat(needed, axis=1).notna().all(axis=1) & ~failed(runs)]


def user_groups(runs: pd.DataFrame) -> pd.DataFrame:
    """Groups that differ only in client, load and timeout, whatever their scenario is called.

    Each run gains its `client`, the quantities above, whether it was `limited`, and whether it
    has the `usual` timeout: the one that most runs of its group have, or in a tie the longest.
    """
    runs = runs.drop(columns="scenario", errors="ignore")
    given = {name: numbers(runs, name) for name in (TIMEOUT, USERS)}
    runs = grouped(runs.assign(policy=runs.get("policy"), **given), "requests_per_s", _VARIED, "")
    runs = _described(runs).assign(limited=runs.reindex(columns=LIMITS).notna().any(axis=1))
    order = runs.groupby(GROUP, observed=True)["limited"].all().sort_values(kind="stable").index
    timeouts = runs[TIMEOUT].fillna(np.inf)
    counts = timeouts.groupby([runs[GROUP], timeouts], observed=True).transform("size")
    rank = counts + timeouts.rank(method="dense") / (len(runs) + 1)
    usual = rank == rank.groupby([runs[GROUP], runs[CLIENT]], observed=True).transform("max")
    return runs.assign(usual=usual, Group=pd.Categorical(runs[GROUP], list(order), ordered=True))


def _described(runs: pd.DataFrame) -> pd.DataFrame:
    """With each run's client and derived quantities. What was not recorded is NaN."""
    known = pd.DataFrame({metric: numbers(runs, metric) for metric in METRICS})
    new = pd.DataFrame({kind: known[f"packets_{kind.lower()}"] for kind in PACKET_TYPES})
    new = new.div(known["requests_ok"], axis=0)
    new[PACKETS] = new.sum(axis=1, min_count=1)
    new[HELD] = known[OPEN] * numbers(runs, "duration_s")
    new[HANDSHAKES] = known["connections_opened"] / known["pages_ok"]
    new[TRADE] = known["memory_pss_kib"] / 1024 * new[HANDSHAKES]
    new[CLIENT] = list(map(_client, runs["protocol"], runs["policy"]))
    added = pd.concat([known, new.replace(np.inf, np.nan)], axis=1)
    whole = pd.concat([runs.drop(columns=added.columns, errors="ignore"), added], axis=1)
    whole.attrs = runs.attrs
    return whole


def _client(protocol: Any, policy: Any) -> str:
    if pd.isna(policy) or policy in _PLAIN_POLICIES:
        return str(protocol)
    return f"{wording.level(protocol)} {str(policy).replace('_', ' ')}"


def _unlimited_twins(runs: pd.DataFrame, among: pd.DataFrame) -> pd.DataFrame:
    """For a limited group, the runs of the same clients, loads and set-up without the limit."""
    own = [factor for factor in (*FACTORS, *varying_factors(among)) if factor not in LIMITS]
    setup = fixed_factors(runs, [factor for factor in own if factor not in _VARIED])
    free = among[~among["limited"] & runs["limited"].all()]
    for factor, value in setup.items():
        free = free[free[factor] == value]
    keys = [CLIENT, USERS, TIMEOUT]
    free = free[free[GROUP] == free[GROUP].min()]
    return free[pd.MultiIndex.from_frame(free[keys]).isin(pd.MultiIndex.from_frame(runs[keys]))]


def with_and_without_limit(runs: pd.DataFrame) -> pd.DataFrame:
    """Each limited group at its highest load, with its twins. `memory` is `free` or `limited`."""
    parts = [runs[:0].assign(memory="")]
    for group, rows in runs[runs["limited"] & runs["usual"]].groupby(GROUP, observed=True):
        twins = _unlimited_twins(rows, runs).assign(memory="free", **{GROUP: group})
        both = pd.concat([twins, rows.assign(memory="limited")])
        parts.append(both[both[USERS] == twins[USERS].max()])
    return pd.concat(parts)


def memory_lines(runs: pd.DataFrame) -> pd.DataFrame:
    """Each client's RSS and PSS against its established connections, as `fit_each` gives them."""
    tables = []
    for y in ("memory_rss_kib", "memory_pss_kib"):
        known = runs.dropna(subset=[y])
        swept = known[known.groupby([GROUP, CLIENT], observed=True)[USERS].transform("nunique") > 1]
        # The users are what moves the connections, and so no second factor.
        lines = fit_each(swept.drop(columns=USERS), [GROUP, CLIENT], fit_slope, x=OPEN, y=y)
        lines.insert(0, "quantity", f"{y} per established connection")
        tables.append(lines)
    return joined(*tables).sort_values([GROUP, CLIENT], key=_plain_first, kind="stable")


def _plain_first(column: pd.Series) -> pd.Series:
    return column if column.name == GROUP else column.map(levels(column).index)


def client_ratios(runs: pd.DataFrame, among: pd.DataFrame) -> Finding | None:
    """At each load, each client over the plainest, and under a limit each over itself without."""
    pairs = []
    for users, rows in runs.groupby(USERS):
        first, *others = ((client, rows[rows[CLIENT] == client]) for client in levels(rows[CLIENT]))
        pairs += [(users, *other, *first) for other in others]
    for (client, users), free in _unlimited_twins(runs, among).groupby([CLIENT, USERS]):
        limited = runs[(runs[CLIENT] == client) & (runs[USERS] == users)]
        pairs.append((users, client, limited, "itself without the limit", free))
    found = [
        {CLIENT: client, USERS: users, "against": against}
        | ratio_of(top[top[y] > 0], bottom[bottom[y] > 0], y)._asdict()
        | {"quantity": f"ratio of {y}"}
        for users, client, top, against, bottom in pairs
        for y in _COMPARED
        if (top[y] > 0).any() and (bottom[y] > 0).any()
    ]
    if not found:
        return None
    sample, table = take_sample(runs, "requests_per_s"), pd.DataFrame(found)
    shares = runs.loc[runs["policy"] == "pipelined", "pipelined_share"]
    if unseen := int((shares == 0).sum()):
        sample.warn("design", f"In {wording.count(unseen, 'run')}, no pipelining was seen.")
    busiest = table[table[USERS] == table[USERS].max()]
    (client, against), *_ = keys = list(zip(busiest[CLIENT], busiest["against"], strict=True))
    ratios = wording.listing(
        f"{wording.interval(row.estimate, row.low, row.high)} in {wording.name(row.quantity[9:])}"
        for row in busiest[[key == keys[0] for key in keys]].itertuples()
    )
    pair = f"{wording.level(client)} ÷ {wording.level(against)}"
    text = f"At {wording.level(busiest[USERS].iloc[0])} users, {pair} is {ratios}."
    return Finding(text=text, table=table, **sample.shared_fields())


def timeout_costs(runs: pd.DataFrame) -> Finding | None:
    """Each keep-alive timeout's product of memory and handshakes, as a multiple of the least."""
    runs = runs[(runs[TRADE] > 0) & (runs[TIMEOUT] > 0)]
    if runs[TIMEOUT].nunique() < 2:
        return None
    means = cell_means(runs, [TIMEOUT], TRADE, log=True).set_index(TIMEOUT)["estimate"]
    best, sides, rows = means.idxmin(), dict(list(runs.groupby(TIMEOUT))), []
    for timeout, side in sides.items():
        ratio = Interval(1.0) if timeout == best else ratio_of(side, sides[best], TRADE)
        verdict = "best" if timeout == best else ("not shown worse", "worse")[(ratio.low or 0) > 1]
        rows.append({TIMEOUT: timeout} | ratio._asdict() | {"verdict": verdict})
    beyond = {means.index[0]: "shorter", means.index[-1]: "longer"}.get(best)
    text = (
        f"Of keep-alive timeouts of {wording.listing(map(wording.level, sides))} s, "
        f"{wording.level(best)} s trades memory against handshakes best"
        f"{f', though a {beyond} one was not tried' * bool(beyond)}."
    )
    table = pd.DataFrame(rows).assign(quantity=f"{TRADE}, over the least")
    return Finding(text=text, table=table, **take_sample(runs, TRADE).shared_fields())
