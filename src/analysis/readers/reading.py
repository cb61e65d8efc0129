"""What every reader gives back."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from analysis.doubts import Doubt

Sampler = Literal["pmap", "lsof", "pidstat", "top", "docker", "samples"]
Kind = Literal[Sampler, "perf", "proc", "screen", "watch", "summary", "client"]
SAMPLERS = get_args(Sampler)  # the kinds with samples of memory or descriptors, the best first


@dataclass(frozen=True)
class Reading:
    """One raw file, reduced to plain numbers and lists. Unknown values are None, never 0.

    The keys of `values` depend on `kind`:

    - perf: `task_clock_s`, `elapsed_s`, `cpus_utilized`, `counters`
    - pmap: `rss_kib`, `size_kib`, each with one entry per sample
    - lsof: `lines`, `fds`, `tcp`, `udp`, each with one entry per sample
    - pidstat: `rss_kib`, `size_kib`, `cpu_cores`, each with one entry per sample
    - top, docker: `process`, `rss_kib`, `rounding_kib`, with one entry per process and sample
    - samples, for a table of them: likewise, and `fds`
    - each of those six also has `time_s` and `pids`, where its file tells them
    - proc: `cpu_cores`, `client_cpu_cores`, `udp_drops`, `server_cpu_s`; over a link, `wire_*`;
      where they were counted, `memory_growth_bytes` and `fds_growth`
    - screen: the keys of `loads.VISUAL`
    - watch: the metrics of a run under users, by their names in the run table
    - summary: the metrics in a table of one row, by their names in the run table
    - client, for every load generator: `requests_ok`, `requests_failed`, `duration_s`,
      `mean_latency_s`, `p50_latency_s`, `p99_latency_s`, `bytes`, `bytes_ok` (what goodput counts),
      `connections` (those with a successful request), `connections_held` (idle ones), `protocol`,
      `page_load_s`, and from a log `requests_redirected`, `start_rate_ratio` and
      `start_latency_ratio`; a file of loads adds `loads_in_run` and its medians of
      `loads.PER_LOAD`; a summary adds its other percentiles, such as `p99_9_latency_s`, and where
      it tells them `requests_redirected`, `requests_late`, `url_seen`, `connections_seen` and
      `sent_share`; h2load's summary adds `progress` and its log `ending`, which join them; k6,
      JMeter and Locust add `rising_share` if the load climbs

    Each of `warnings` has one of three kinds, which run tables store:

    - `tool`: a remark that every file of the tool gets
    - `rates`: it concerns only rates, goodput or the duration
    - `file`: anything else about this file

    A narrower kind may follow a dot, and the run table leaves that off.
    """

    kind: Kind
    tool: str
    values: dict[str, Any]
    warnings: tuple[Doubt, ...] = ()

    def with_values(self, **values: Any) -> "Reading":
        """Return a copy in which these values are added or replaced."""
        return replace(self, values=self.values | values)

    def with_warnings(self, *warnings: Doubt) -> "Reading":
        """Return a copy that has these warnings after its own."""
        return replace(self, warnings=(*self.warnings, *warnings))


def common_protocol(protocols: Collection[str]) -> str | None:
    """Return the one protocol among these distinct names, `mixed` for several, None for none."""
    if len(protocols) > 1:
        return "mixed"
    return min(protocols, default=None)
