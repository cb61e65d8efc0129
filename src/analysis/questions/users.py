"""Runs of browsing users: which belong together, and what follows from their counts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.questions.groups import Group, groups, with_protocol
from analysis.stats.factors import levels
from analysis.stats.flags import failed, numbers
from analysis.vocabulary import METRICS

CLIENT, USERS, TIMEOUT, OPEN = "client", "users", "keep_alive_s", "connections_open"
LIMITS = ("memory_limit_mib", "disk_reads_per_s")
NEEDED = (USERS, "requests_per_s", OPEN)

HELD = "connection-seconds"
HANDSHAKES = "handshakes per page"
PACKETS = "packets per request"
TRADE = "PSS in MiB × handshakes per page"
PACKET_TYPES = {
    "data": "packets_data",
    "ACK": "packets_ack",
    "SYN": "packets_syn",
    "FIN": "packets_fin",
    "QUIC": "packets_quic",
}

_VARIED = ("protocol", "policy", USERS, TIMEOUT)
_PLAIN_POLICIES = ("per_file", "persistent")


def user_groups(runs: pd.DataFrame) -> list[Group]:
    """Runs that differ only in client, load and timeout, whatever their scenario is called."""
    usable = pd.concat([numbers(runs, column) for column in NEEDED], axis=1).notna().all(axis=1)
    runs = with_protocol(runs[usable & ~failed(runs)]).drop(columns="scenario", errors="ignore")
    runs = runs.assign(policy=runs.get("policy"), **{TIMEOUT: numbers(runs, TIMEOUT)})
    runs.attrs = {}
    found = [
        Group({name: level for name, level in group.levels.items() if pd.notna(level)}, group.runs)
        for group in groups(runs, _VARIED, "requests_per_s", by="")
    ]
    return sorted(found, key=lambda group: bool(limits_of(group)))


def limits_of(group: Group) -> dict[str, Any]:
    """What confined the server."""
    return {name: level for name, level in group.factors.items() if name in LIMITS}


def unconfined(limited: Group, among: list[Group]) -> Group | None:
    """The group that is the same but for the limits."""

    def rest(group: Group) -> dict[str, Any]:
        return {k: v for k, v in group.factors.items() if k not in (*LIMITS, *_VARIED)}

    return next((g for g in among if not limits_of(g) and rest(g) == rest(limited)), None)


def described(runs: pd.DataFrame) -> pd.DataFrame:
    """With each run's client and derived quantities. What was not recorded is NaN."""
    known = pd.DataFrame({metric: numbers(runs, metric) for metric in METRICS})
    per_request = {
        kind: known[column] / known["requests_ok"] for kind, column in PACKET_TYPES.items()
    }
    handshakes = known["connections_opened"] / known["pages_ok"]
    derived = pd.DataFrame(
        {
            **per_request,
            PACKETS: pd.DataFrame(per_request).sum(axis=1, min_count=1),
            HELD: known[OPEN] * numbers(runs, "duration_s"),
            HANDSHAKES: handshakes,
            TRADE: known["memory_pss_kib"] / 1024 * handshakes,
        }
    ).replace(np.inf, np.nan)
    clients = list(map(_client, runs["protocol"], runs["policy"]))
    added = pd.concat([known, derived], axis=1).assign(**{CLIENT: clients})
    return pd.concat([runs.drop(columns=added.columns, errors="ignore"), added], axis=1)


def _client(protocol: Any, policy: Any) -> str:
    if pd.isna(policy) or policy in _PLAIN_POLICIES:
        return str(protocol)
    return f"{wording.level(protocol)} {str(policy).replace('_', ' ')}"


def each_client(runs: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The plain clients first, by version, so the first is the one to compare with."""
    return ((client, runs[runs[CLIENT] == client]) for client in levels(runs[CLIENT]))


def at_usual_timeout(runs: pd.DataFrame) -> pd.DataFrame:
    """Each client's runs at the timeout that most runs have, or in a tie the longest."""
    timeouts = runs[TIMEOUT].fillna(np.inf)
    ranked = timeouts.value_counts().sort_index().sort_values(kind="stable")
    rank = timeouts.map({timeout: place for place, timeout in enumerate(ranked.index)})
    return runs[rank == rank.groupby(runs[CLIENT]).transform("max")]


def at_most_users(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs of the highest load."""
    return runs[runs[USERS] == runs[USERS].max()]
