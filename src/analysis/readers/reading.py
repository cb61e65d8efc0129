"""What every reader gives back."""

from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["perf", "pmap", "lsof", "pidstat", "proc", "screen", "watch", "client"]


@dataclass(frozen=True)
class Reading:
    """One raw file, reduced to plain numbers and lists. Unknown values are None, never 0.

    The keys of `values` depend on `kind`:

    - perf: `task_clock_s`, `elapsed_s`, `counters`
    - pmap: `rss_kib`, `size_kib`, each with one entry per sample
    - lsof: `lines`, `fds`, `tcp`, `udp`, each with one entry per sample
    - pidstat: `rss_kib`, `size_kib`, `cpu_cores`, each with one entry per sample
    - proc: `cpu_cores`, `client_cpu_cores`, `udp_drops`, `server_cpu_s`; over a link, `wire_*`
    - screen: the keys of `loads.VISUAL`
    - watch: the metrics of a run under users, by their names in the run table
    - client, for every load generator: `requests_ok`, `requests_failed`, `duration_s`,
      `mean_latency_s`, `p50_latency_s`, `p99_latency_s`, `bytes`, `bytes_ok` (what goodput counts),
      `connections` (those with a successful request), `connections_held` (idle ones), `protocol`,
      `page_load_s`, and from a log `start_rate_ratio` and `start_latency_ratio`; a file of
      loads adds `loads_in_run` and its medians of `loads.PER_LOAD`; a summary adds its other
      percentiles, such as `p99_9_latency_s`

    A remark that every file of a tool gets is a Caveat of kind `tool`. A warning that concerns
    only rates, goodput or the duration is of kind `rates`, or of a narrower kind after a dot,
    which the run table leaves off.
    """

    kind: Kind
    tool: str
    values: dict[str, Any]
    warnings: tuple[str, ...] = ()
