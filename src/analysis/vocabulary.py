"""The columns of a run table, and the spellings of protocols."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple


class Metric(NamedTuple):
    """How a measured column is worded, and which direction is good (None: neither)."""

    label: str
    unit: str
    better: Literal["higher", "lower"] | None


_OF = " of "
_PERCENTILE = re.compile(r"latency_p(\d\d?(?:_\d{1,6})?)_s")


def _percentile_in(column: object) -> str | None:
    """Return `99.9` for `latency_p99_9_s`, and None for a column that is no percentile."""
    match = _PERCENTILE.fullmatch(str(column))
    return match[1].replace("_", ".") if match else None


def _ordinal(number: str) -> str:
    """Return `1st`, `12th` or `99.9th`."""
    if number.endswith(("11", "12", "13")):
        return f"{number}th"
    endings = {"1": "st", "2": "nd", "3": "rd"}
    return number + endings.get(number[-1], "th")


class _Metrics(dict[str, Metric]):
    """Lists the columns of every run table. It also knows any percentile, as `latency_p99_9_s`."""

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or _percentile_in(name) is not None

    def __missing__(self, name: str) -> Metric:
        percentile = _percentile_in(name)
        if percentile is None:
            raise KeyError(name)
        return Metric(f"{_ordinal(percentile)} percentile response time", "s", "lower")


METRICS = _Metrics()
METRICS |= {
    "requests_ok": Metric("successful requests", "", "higher"),
    "requests_failed": Metric("failed requests", "", "lower"),
    "failed_percent": Metric("failures", "%", "lower"),
    "requests_redirected": Metric("redirects", "", None),
    "requests_per_s": Metric("request rate", "requests/s", "higher"),
    "connections_per_s": Metric("connection rate", "connections/s", "higher"),
    "goodput_mb_per_s": Metric("goodput", "MB/s", "higher"),
    "latency_mean_s": Metric("mean response time", "s", "lower"),
    "latency_p50_s": Metric("median response time", "s", "lower"),
    "latency_p99_s": Metric("99th percentile response time", "s", "lower"),
    "page_load_s": Metric("page load time", "s", "lower"),
    "cpu_cores": Metric("server CPU", "cores", "lower"),
    "cpu_s_per_request": Metric("server CPU per request", "s", "lower"),
    "memory_delta_kib": Metric("memory above baseline", "KiB", "lower"),
    "fds": Metric("open descriptors", "", "lower"),
    "lsof_lines": Metric("lsof lines", "", "lower"),
    "connections_held": Metric("connections held idle", "", None),
    "client_cpu_cores": Metric("client CPU", "cores", None),
    "udp_drops": Metric("dropped datagrams", "", "lower"),
    "start_rate_ratio": Metric("first quarter's rate ÷ the rest's", "", None),
    "start_latency_ratio": Metric("first quarter's latency ÷ the rest's", "", None),
    "memory_late_share": Metric("share of memory gained in the last third", "", None),
    "reply_mean_bytes": Metric("reply size", "B", None),
    "memory_growth_b_per_request": Metric("growth of memory per request", "B", "lower"),
    "fds_growth_per_request": Metric("growth of descriptors per request", "", "lower"),
    "last_byte_s": Metric("time to the last byte", "s", "lower"),
    "first_paint_s": Metric("first paint", "s", "lower"),
    "largest_paint_s": Metric("largest paint", "s", "lower"),
    "first_visual_change_s": Metric("first visual change", "s", "lower"),
    "last_visual_change_s": Metric("last visual change", "s", "lower"),
    "visually_complete_85_s": Metric("85% visually complete", "s", "lower"),
    "speed_index_s": Metric("Speed Index", "s", "lower"),
    "phase_dns_s": Metric("name lookup", "s", "lower"),
    "phase_connect_s": Metric("connecting", "s", "lower"),
    "phase_tls_s": Metric("TLS handshake", "s", "lower"),
    "phase_wait_s": Metric("waiting", "s", "lower"),
    "phase_transfer_s": Metric("transfer", "s", "lower"),
    "hosts_contacted": Metric("hosts contacted", "", None),
    "loads_in_run": Metric("loads in the run", "", None),
    "server_cpu_s": Metric("server CPU time", "s", "lower"),
    "wire_down_bytes": Metric("data to the client", "B", "lower"),
    "wire_up_bytes": Metric("data to the server", "B", "lower"),
    "wire_down_packets": Metric("packets to the client", "", "lower"),
    "wire_up_packets": Metric("packets to the server", "", "lower"),
    "wire_lost_packets": Metric("packets sent that had not arrived", "", "lower"),
    "pages_ok": Metric("complete pages", "", "higher"),
    "page_mean_s": Metric("mean time for a page", "s", "lower"),
    "page_p50_s": Metric("median time for a page", "s", "lower"),
    "connections_opened": Metric("connections opened", "", "lower"),
    "connections_open": Metric("established connections", "", "lower"),
    "server_processes": Metric("server processes", "", "lower"),
    "memory_rss_kib": Metric("summed RSS", "KiB", "lower"),
    "memory_pss_kib": Metric("summed PSS", "KiB", "lower"),
    "disk_read_mb_per_s": Metric("reading from disk", "MB/s", "lower"),
    "cwnd_mean_packets": Metric("mean congestion window", "packets", None),
    "cwnd_p10_packets": Metric("10th percentile congestion window", "packets", None),
    "cwnd_p25_packets": Metric("25th percentile congestion window", "packets", None),
    "cwnd_p50_packets": Metric("median congestion window", "packets", None),
    "cwnd_p75_packets": Metric("75th percentile congestion window", "packets", None),
    "cwnd_p90_packets": Metric("90th percentile congestion window", "packets", None),
    "cwnd_max_packets": Metric("largest congestion window", "packets", None),
    "packets_syn": Metric("SYN packets", "", "lower"),
    "packets_fin": Metric("FIN and reset packets", "", "lower"),
    "packets_ack": Metric("bare ACK packets", "", "lower"),
    "packets_data": Metric("TCP data packets", "", "lower"),
    "packets_quic": Metric("QUIC datagrams", "", "lower"),
    "packet_data_bytes": Metric("payload of the packets", "B", "lower"),
    "pipelined_share": Metric("share of requests seen pipelined", "", None),
}

# What an experimenter sets. Users add their own.
FACTORS = (
    "scenario",
    "setup",
    "server",
    "network",
    "certificate",
    "gso",
    "udp_buffer_kib",
    "initial_window",
    "congestion_control",
    "slow_start_after_idle",
    "tcp_buffer_kib",
    "pacing",
    "active_think",
    "connections_per_user",
    "site_copies",
    "memory_limit_mib",
    "disk_reads_per_s",
    "keep_alive_s",
    "protocol",
    "policy",
    "site",
    "push",
    "address_change",
    "users",
    "connections",
    "file_size_kb",
    "fixed_rate_per_s",
    "new_connections_per_s",
    "requests_per_connection",
    "sizes_kb",
)

# What is known about a run without being analysed. Only the `SETTINGS` among these part runs.
FACTS = (
    "run",
    "table_line",  # the row's line in a text table that has no `run`
    "run_in_file",  # from 1, in a study whose files hold several runs
    "repetition",
    "origin",  # "measured" where absent, or "published"
    "source",  # where a published number is printed
    "started_at",
    "duration_s",
    "warmup_s",
    "slice_s",  # how long a gate loaded one side before it turned to the other
    "machine",
    "server_version",
    "server_cores",
    "client_cores",
    "other_cpu_cores",  # what the rest of the machine took meanwhile
    "sent_share",  # of an open loop's planned load
    "rising_share",  # of a run whose load climbs, the share of its time in which that rises
    "searched",  # the factor whose level a search chose
    "search_width",  # of the interval that it was after
    "link_rtt_ms",  # these three are what the run's `network` was set to
    "link_down_mbit_per_s",
    "link_loss_percent",  # towards the client
    "link_fault",  # how the link missed what it was set to
    "site_kind",  # generated or a user's own, and how large
    "client_limited",  # True where the rate measures the client rather than the server
    "tool",  # the load generator whose file was read
    "protocol_seen",  # what that file says was spoken
    "url_seen",  # the path that it says was requested
    "connections_seen",  # and with how many connections
    "probe_samples",  # how often memory or descriptors were sampled, in a study that may be a soak
    "probe_span_s",  # and the time from the first of those samples to the last
    "warnings",  # doubts about the run's files, one a line
    "warning_kinds",  # of each line: such as "tool" if all of a tool's files get it
    "failure",  # why the run has no metrics
    "reduced_by",  # marks an exported table, whose `run` folders are not read again
)

# The facts that an experimenter may also vary on purpose. The design then takes them for factors.
SETTINGS = (
    "server_cores",
    "client_cores",
    "link_rtt_ms",
    "link_down_mbit_per_s",
    "link_loss_percent",
)

# In a comparison, a different load is another cell. Any other factor that has one value on each
# side, such as the server, is the change under test.
LOAD_FACTORS = ("scenario", "network", "connections", "file_size_kb", "fixed_rate_per_s", "users")

RISING_SHARE_OF_RAMP = 0.28  # or more; a steady run's ramp-up takes less of its time
LEAST_SAMPLES = 12  # fewer samples of one run show no course in time

PROTOCOLS = {"h1.0": "HTTP/1.0", "h1.1": "HTTP/1.1", "h2": "HTTP/2", "h3": "HTTP/3"}

_BY_DIGITS = {"1": "h1.1", "10": "h1.0", "11": "h1.1", "2": "h2", "20": "h2", "3": "h3", "30": "h3"}
# It may end in the `c` of cleartext, or in the number of a draft.
_VERSION = re.compile(
    r"(?:http|h)[ /_-]?(?P<major>\d)(?:[.,_]?(?P<minor>\d))?(?:c|-\d\d)?", re.IGNORECASE
)
_TRANSPORT = re.compile(r"(?:\bover )?(?<![a-z])(?P<name>quic|udp|tcp)(?![a-z])", re.IGNORECASE)


def part_metric(metric: str, request: str) -> str:
    """Return the column of a metric that is taken over the requests with one name."""
    return f"{metric}{_OF}{request}"


def whole_metric(column: str) -> str:
    """Return the metric of which a column is one request's part, or else the column itself."""
    metric = str(column).partition(_OF)[0]
    return metric if metric in METRICS else column


def metric_columns(names: Iterable[str]) -> list[str]:
    """Return the usual metrics, with the further percentiles among `names` in their place."""
    usual = list(METRICS)
    percentiles = {}
    for name in [*usual, *names]:
        percentile = _percentile_in(name)
        if percentile is not None:
            percentiles[name] = float(percentile)
    rising = sorted(percentiles, key=lambda name: percentiles[name])
    median = usual.index("latency_p50_s")
    later = [name for name in usual[median:] if name not in percentiles]
    return [*usual[:median], *rising, *later]


def protocol_name(spelling: str) -> str:
    """Return `h3` for `HTTP/3`, `http3`, `HTTP/3 (QUIC)` and the like.

    Any other label stays as it is, and so does a version over a transport that is not its own.
    """
    transport = _TRANSPORT.search(spelling)
    if not transport:
        return _protocol_of(spelling.strip()) or spelling
    protocol = _protocol_of(spelling.replace(transport[0], "", 1).strip(" ()[]/+_-"))
    over_tcp = transport["name"].lower() == "tcp"
    usually_over_tcp = protocol != "h3"
    return protocol if protocol and over_tcp == usually_over_tcp else spelling


def _protocol_of(version: str) -> str | None:
    match = _VERSION.fullmatch(version)
    if not match:
        return None
    return _BY_DIGITS.get(match["major"] + (match["minor"] or ""))
