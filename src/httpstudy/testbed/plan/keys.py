"""The keys that a scenario may have, each with the check of its value."""

import re
from typing import Any

from analysis.traffic import parse_sizes
from analysis.vocabulary import protocol_name
from httpstudy.testbed.clients.modes import MODES
from httpstudy.testbed.conditions.condition import CERTIFICATES, FIXED_RATE, POLICIES, PROBES
from httpstudy.testbed.plan.checks import (
    Check,
    expected,
    level,
    levels,
    number,
    one_of,
    switch,
    whole_number,
)

LARGEST_FILE_KB = 1_000_000
_LARGEST_BUFFER_KIB = 1_048_576
_MOST_CONNECTIONS = 50_000


def _probes(value: Any) -> tuple[str, ...]:
    if value == []:
        return ()
    return tuple(levels(one_of(*PROBES))(value))


def _sizes(value: Any) -> str:
    if not isinstance(value, str) or max(parse_sizes(value)) > LARGEST_FILE_KB:
        raise expected('sizes up to 1,000,000 kB with weights, as in "5:70 100:30"', value)
    return value


def _without_separators(text: str) -> str:
    return re.sub("[ _-]", "", text)


def _with_underscores(text: str) -> str:
    return re.sub("[ -]", "_", text.strip())


# A setting has one value.
SETTINGS: dict[str, Check] = {
    "mode": one_of(*MODES),
    "duration_s": number(0.1, 3600),
    "warmup_s": number(0, 3600),
    "min_rounds": whole_number(0, 1000),
    "timeout_s": number(0.01, 3600),
    "request_rows": whole_number(0, 10_000_000),
    "probes": _probes,
    "server_share": number(0.01, 1),
}

# A factor may have a list of levels, and these checks are for one of them. The levels of `server`,
# `request`, `client`, `network` and `site` depend on the plan's tables; see `Known.factor_checks`.
LINK_FACTORS: dict[str, Check] = {
    "site": level,
    "push": switch,
    "address_change": switch,
    "initial_window": whole_number(1, 10_000),
    "congestion_control": one_of("cubic", "reno", "bbr"),
    "slow_start_after_idle": switch,
    "tcp_buffer_kib": whole_number(4, _LARGEST_BUFFER_KIB),
    "pacing": switch,
}
USER_FACTORS: dict[str, Check] = {
    "users": whole_number(1, _MOST_CONNECTIONS),
    "policy": one_of(*POLICIES["h1.0"], *POLICIES["h1.1"], respell=_with_underscores),
    "active_think": switch,
    "connections_per_user": whole_number(1, 6),
    "site_copies": whole_number(1, 20),
    "keep_alive_s": whole_number(1, 3600),
    "memory_limit_mib": whole_number(8, 1_048_576),
    "disk_reads_per_s": whole_number(2, 1_000_000),
}
FACTORS: dict[str, Check] = {
    "setup": level,
    "server": level,
    "certificate": one_of(*CERTIFICATES, respell=_without_separators),
    "gso": switch,
    "udp_buffer_kib": whole_number(4, _LARGEST_BUFFER_KIB),
    "server_threads": whole_number(1, 1024),
    "allocator": one_of("system", "jemalloc"),
    "scheme": one_of("http", "https"),
    "protocol": one_of(*POLICIES, respell=protocol_name),
    "connections": whole_number(1, _MOST_CONNECTIONS),
    "opened_at_once": whole_number(1, _MOST_CONNECTIONS),
    "window_kib": whole_number(1, _LARGEST_BUFFER_KIB),
    "request_first": switch,
    "file_size_kb": number(0, LARGEST_FILE_KB),
    FIXED_RATE: number(0.1, 1_000_000),
    "new_connections_per_s": number(0.1, 100_000),
    "requests_per_connection": whole_number(1, 100_000),
    "sizes_kb": _sizes,
    **LINK_FACTORS,
    **USER_FACTORS,
}

DEFAULTS: dict[str, Any] = {
    "certificate": ["ecdsa"],
    "file_size_kb": [5],
    "duration_s": 3,
    "warmup_s": 0.5,
    "min_rounds": 0,
    "timeout_s": 10,
    "request_rows": 500_000,
    "probes": PROBES,
    "server_share": 1,
}
