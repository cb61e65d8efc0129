"""Runs of browsing users: which belong together, and what follows from their counts."""

from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.flags import failed
from analysis.checks.notes import refusal
from analysis.design.columns import GROUP, numbers
from analysis.design.roles import Design, Role, design_of, with_roles
from analysis.notebook.groups import grouped
from analysis.topics.held_fixed import fixed_setup
from analysis.vocabulary import METRICS

CLIENT, USERS, TIMEOUT, OPEN = "client", "users", "keep_alive_s", "connections_open"
HELD = "connection-seconds"
PACKETS = "packets per request"
TRADE = "PSS in MiB × handshakes per page"

_HANDSHAKES = "handshakes per page"
_PACKET_TYPES = ("data", "ACK", "SYN", "FIN", "QUIC")
_LIMITS = ("memory_limit_mib", "disk_reads_per_s")
_VARIED = ("protocol", "policy", USERS, TIMEOUT)
_PLAIN_POLICIES = ("per_file", "persistent")  # which a protocol's name implies


def user_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs of browsing users.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.

    Returns
    -------
    pandas.DataFrame
        The runs that did not fail, and have `users`, `requests_per_s` and `connections_open`.
    """
    usable = ~failed(runs)
    for column in (USERS, "requests_per_s", OPEN):
        usable &= numbers(runs, column).notna()
    return runs[usable]


def user_groups(runs: pd.DataFrame) -> pd.DataFrame:
    """Return runs of browsing users in groups, with the quantities that follow from their counts.

    A group's runs differ only in protocol, policy, users and keep-alive timeout, whatever their
    scenario is called. Groups under a limit on memory or disk come last.

    Parameters
    ----------
    runs : pandas.DataFrame
        What `user_runs` returns.

    Returns
    -------
    pandas.DataFrame
        The runs with their `Group`, their `client` (the protocol and its policy), and whether they
        were `limited`. `usual` marks a client's timeout that most runs of the group have, or in a
        tie the longest. They also gain `connection-seconds`, `handshakes per page`, the product of
        that with the PSS, and the `packets per request`, in all and by type. What was not recorded
        is NaN.
    """
    runs = runs.drop(columns="scenario", errors="ignore").assign(policy=runs.get("policy"))
    runs = runs.assign(**{name: numbers(runs, name) for name in (TIMEOUT, USERS)})
    runs = grouped(runs, "requests_per_s", _VARIED, by="")

    metrics = pd.DataFrame({metric: numbers(runs, metric) for metric in METRICS})
    derived = _derived(metrics, numbers(runs, "duration_s"))
    others = runs.drop(columns=[*metrics, *derived], errors="ignore")
    runs = pd.concat([others, metrics, derived], axis=1)
    runs[CLIENT] = [_client(run.protocol, run.policy) for run in others.itertuples()]
    runs["limited"] = runs.reindex(columns=_LIMITS).notna().any(axis=1)
    runs["usual"] = _has_usual_timeout(runs)

    is_limited = runs.groupby(GROUP, observed=True)["limited"].all()
    limited_last = list(is_limited.sort_values(kind="stable").index)
    runs[GROUP] = pd.Categorical(runs[GROUP], limited_last, ordered=True)
    facts = dict.fromkeys([CLIENT, "limited", "usual"], Role.FACT)
    return with_roles(runs, dict.fromkeys(derived, Role.METRIC) | facts)


def _derived(metrics: pd.DataFrame, duration_s: pd.Series) -> pd.DataFrame:
    packets = pd.DataFrame({kind: metrics[f"packets_{kind.lower()}"] for kind in _PACKET_TYPES})
    derived = packets.div(metrics["requests_ok"], axis=0)
    derived[PACKETS] = derived.sum(axis=1, min_count=1)
    derived[HELD] = metrics[OPEN] * duration_s
    derived[_HANDSHAKES] = metrics["connections_opened"] / metrics["pages_ok"]
    derived[TRADE] = metrics["memory_pss_kib"] / 1024 * derived[_HANDSHAKES]
    return derived.replace(np.inf, np.nan)


def _client(protocol: Any, policy: Any) -> str:
    if pd.isna(policy) or policy in _PLAIN_POLICIES:
        return str(protocol)
    return f"{wording.level(protocol)} {str(policy).replace('_', ' ')}"


def _has_usual_timeout(runs: pd.DataFrame) -> np.ndarray:
    """Return whether each run has its client's usual timeout. Having none counts as the longest."""
    table = runs[[GROUP, CLIENT, TIMEOUT]].fillna({TIMEOUT: np.inf}).reset_index(drop=True)
    table["runs"] = table.groupby([GROUP, TIMEOUT], observed=True)[TIMEOUT].transform("size")
    usual_last = table.sort_values(["runs", TIMEOUT])
    table["usual"] = usual_last.groupby([GROUP, CLIENT], observed=True)[TIMEOUT].transform("last")
    return np.asarray(table[TIMEOUT] == table["usual"])


def unlimited_twins(limited: pd.DataFrame, among: Design) -> pd.DataFrame:
    """Return the runs that are like a limited group's, in client, load and set-up, but unlimited.

    They come from one group of those `among` which they are sought, the first that fits.
    """
    free = among.runs[~among.runs["limited"]]
    for factor, value in fixed_setup(limited, among, free=[*_VARIED, *_LIMITS]).items():
        free = free[free[factor] == value]
    first = free[free[GROUP] == free[GROUP].min()]
    cell = [CLIENT, USERS, TIMEOUT]
    wanted = pd.MultiIndex.from_frame(limited[cell])
    return first[pd.MultiIndex.from_frame(first[cell]).isin(wanted)]


def with_and_without_limit(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each limited group's runs beside their twins without the limit.

    Parameters
    ----------
    runs : pandas.DataFrame
        What `user_groups` returns.

    Returns
    -------
    pandas.DataFrame
        The runs with the usual timeout, at the most users that the twins share with the group. All
        have the limited one's `Group`, and their column `memory` is `free` or `limited`.
    """
    design = design_of(runs)
    parts = []
    for group, limited in runs[runs["limited"] & runs["usual"]].groupby(GROUP, observed=True):
        twins = unlimited_twins(limited, design).assign(memory="free", **{GROUP: group})
        both = pd.concat([twins, limited.assign(memory="limited")])
        parts.append(both[both[USERS] == twins[USERS].max()])
    if not parts:
        return refusal(runs, "No run has a limit on memory or disk.", ["memory"])
    return with_roles(pd.concat(parts), {"memory": Role.FACTOR})
