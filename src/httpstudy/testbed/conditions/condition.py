"""What one run is asked to do."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from analysis.secrets import masked_level
from analysis.traffic import parse_sizes
from httpstudy.testbed.conditions.link import Link
from httpstudy.testbed.conditions.request import Request
from httpstudy.testbed.conditions.search_goal import Search
from httpstudy.testbed.conditions.sites import Website
from httpstudy.testbed.system.certificates import HOST
from httpstudy.testbed.system.neutral import neutral_paths

Level = str | int | float

CERTIFICATES = ("rsa4096", "rsa3072", "rsa2048", "ecdsa", "thesis", "builtin", "none")
PROBES = ("perf", "pmap", "lsof")
GROWTH = "growth"  # a probe that the gate adds: memory and descriptors at both ends of the window
LONGEST_STRETCH = 4  # of a window, as a multiple of `duration_s`
TCP_FACTORS = (
    "initial_window",
    "congestion_control",
    "slow_start_after_idle",
    "tcp_buffer_kib",
    "pacing",
)
USERS = "users"  # the mode
FIXED_RATE = "fixed_rate_per_s"
LIMITS = ("memory_limit_mib", "disk_reads_per_s")
# How users may treat their connections under each protocol. The first is the default.
POLICIES = {
    "h1.0": ("per_file",),
    "h1.1": ("persistent", "pipelined", "early_close"),
    "h2": ("persistent", "early_close"),
    "h3": ("persistent", "early_close"),
}


@dataclass(frozen=True)
class Condition:
    """One level of every factor, and the settings of its scenario."""

    scenario: str
    mode: str
    factors: dict[str, Level]  # only those that the plan sets; they become columns of runs.csv
    duration_s: float
    warmup_s: float
    min_rounds: int
    timeout_s: float
    request_rows: int
    probes: tuple[str, ...]
    link: Link | None = None  # None for the loopback
    website: Website | None = None
    request: Request | None = None  # None for the testbed's file
    host: str = HOST  # where a server listens, unless there is a link
    own_factors: frozenset[str] = frozenset()  # the server's, on which the testbed does not act
    search: Search | None = None  # which chooses one factor's levels
    server_share: float = 1  # of its cores' time
    longest_warmup_s: float = 0  # to which a run in slices may stretch its warm-up
    seed: int = 0  # of the users' workload
    client: str = ""  # the tool that gives the load; empty for the testbed's own
    variables: frozenset[str] = frozenset()  # of the environment, that the client is given
    literal_secrets: frozenset[str] = frozenset()  # that its plan spells out

    def at(self, **levels: Level) -> "Condition":
        """Return the same condition, but for these levels."""
        return replace(self, factors=self.factors | levels)

    def levels(self, without: Collection[str] = ()) -> dict[str, str]:
        """Return its scenario and its factors' levels, as runs.csv spells them."""
        spelt = {"scenario": self.scenario}
        for name, level in self.factors.items():
            spelt[name] = neutral_paths(masked_level(name, str(level)))
        return {name: level for name, level in spelt.items() if name not in without}

    def rows_among(
        self, rows: Iterable[dict[str, str]], without: Collection[str] = ()
    ) -> list[dict[str, str]]:
        """Return the rows of runs.csv that have its levels, whatever they have for `without`."""
        wanted = self.levels(without).items()
        return [row for row in rows if wanted <= row.items()]

    @property
    def server(self) -> str:
        return str(self.factors["server"])

    @property
    def protocol(self) -> str:
        return str(self.factors["protocol"])

    @property
    def connections(self) -> int:
        """The most that are open at once, or else the number of users."""
        factor = "users" if self.mode == USERS else "connections"
        return int(self.factors.get(factor, 1))

    @property
    def connections_per_user(self) -> int:
        """The most that a user has open at once; 1 outside the mode `users`."""
        if self.mode != USERS:
            return 1
        return int(self.factors.get("connections_per_user", 1))

    @property
    def most_open(self) -> int:
        """The most connections that the server has to hold."""
        return self.connections * self.connections_per_user

    @property
    def site_copies(self) -> int:
        """Among how many copies of their site the users are shared out."""
        return int(self.factors.get("site_copies", 1))

    @property
    def policy(self) -> str:
        return str(self.factors["policy"])

    @property
    def keep_alive_s(self) -> int | None:
        """How long a built-in server lets users idle, where the plan says."""
        if self.mode == USERS and "keep_alive_s" in self.factors:
            return int(self.factors["keep_alive_s"])
        return None

    @property
    def limits(self) -> dict[str, Level]:
        """What a control group is to impose on the server."""
        limits = {}
        if self.mode == USERS:
            limits = {name: self.factors[name] for name in LIMITS if name in self.factors}
        if self.server_share < 1:
            limits["server_share"] = self.server_share
        return limits

    @property
    def tls(self) -> bool:
        return self.factors.get("certificate") != "none" and self.factors.get("scheme") != "http"

    @property
    def pace_per_s(self) -> float | None:
        """How many requests, or visits of a mix, an open loop begins each second."""
        if self.mode == "mix":
            return float(self.factors["new_connections_per_s"])
        if FIXED_RATE in self.factors and FIXED_RATE not in self.own_factors:
            return float(self.factors[FIXED_RATE])
        return None

    @property
    def file_bytes(self) -> int:
        return round(float(self.factors.get("file_size_kb", 0)) * 1000)

    @property
    def mix_bytes(self) -> dict[int, float]:
        """Each response size's share of the requests of a mix; empty for other modes."""
        if "sizes_kb" not in self.factors:
            return {}
        shares = parse_sizes(str(self.factors["sizes_kb"]))
        return {round(size_kb * 1000): share for size_kb, share in shares.items()}

    @property
    def tcp(self) -> dict[str, Level]:
        """The settings of TCP that the plan gives for its link."""
        return {name: self.factors[name] for name in TCP_FACTORS if name in self.factors}

    @property
    def move_after_bytes(self) -> int | None:
        """How much goes towards the client before its address changes, if it does."""
        if self.factors.get("address_change") != "on":
            return None
        return max(1, self.file_bytes // 2)

    @property
    def key_type(self) -> str:
        """The server's key. The thesis had RSA-4096 over TCP and ECDSA over QUIC."""
        chosen = str(self.factors.get("certificate", "ecdsa"))
        if chosen in ("thesis", "builtin"):
            return "ecdsa" if self.protocol == "h3" else "rsa4096"
        return chosen if self.tls else "ecdsa"

    def window_s(self, round_s: float) -> float:
        """Return how long to measure, given the time in which every slot gets one reply."""
        wanted_s = math.floor(self.min_rounds * round_s)
        return max(self.duration_s, min(wanted_s, LONGEST_STRETCH * self.duration_s))

    def __str__(self) -> str:
        shown = {name: masked_level(name, str(level)) for name, level in self.factors.items()}
        levels = " ".join(f"{name}={level}" for name, level in shown.items())
        return f"{self.scenario} {levels}"
