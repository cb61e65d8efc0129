"""What the readers of page loads share. A load is one fetch of a page or a file, start to end.

Such a reader has a function `loads(source, hosts)`, which gives a dict for each load that
succeeded: some of `PER_LOAD` in seconds, and the `protocol` of its first reply.
"""

import itertools
import statistics
from collections.abc import Sequence
from typing import Any

from analysis.errors import Caveat
from analysis.readers.delimited import parse_number

Load = dict[str, Any]

PHASES = ("phase_dns_s", "phase_connect_s", "phase_tls_s", "phase_wait_s", "phase_transfer_s")
# Under the names that Browsertime gives them.
VISUAL = {
    "first_visual_change_s": "FirstVisualChange",
    "last_visual_change_s": "LastVisualChange",
    "visually_complete_85_s": "VisualComplete85",
    "speed_index_s": "SpeedIndex",
}
PER_LOAD = (
    *("page_load_s", "last_byte_s", "first_paint_s", "largest_paint_s"),
    *VISUAL,
    *PHASES,
    "hosts_contacted",
)

BROWSER_RATES = Caveat(
    "a HAR records a browser loading pages: its times include queueing and its bytes headers, "
    "and its rates are not the server's capacity",
    "rates.browser",
)
NO_CLOCK = Caveat(
    "curl records no start times, so there are no rates unless duration_s is given", "rates"
)


def amount(value: Any) -> float | None:
    """A JSON value as a number, unless it is negative, as HARs write what they do not know."""
    value = parse_number(value, ".") if isinstance(value, str) else value
    known = type(value) in (int, float) and 0 <= value < 1e18
    return float(value) if known else None


def from_ms(value: Any) -> float | None:
    """Seconds. Tools write 0 for a moment that never came."""
    return (amount(value) or 0) / 1e3 or None


def phases(
    resolved: float | None,
    connected: float | None,
    secured: float | None,
    first_byte: float | None,
    last_byte: float | None,
) -> Load:
    """The phases between moments that count from the start. One that was not reached is 0."""
    if connected is None or not first_byte or not last_byte:
        return {}
    moments = [0, resolved or 0, connected, secured or 0, first_byte, last_byte]
    reached = itertools.pairwise(itertools.accumulate(moments, max))
    return {name: end - start for name, (start, end) in zip(PHASES, reached, strict=True)}


def medians(loads: Sequence[Load]) -> dict[str, Any]:
    """A file's values, from its loads. `page_load_s` is left to the reader, which lists it."""
    known = {
        name: [load[name] for load in loads if load.get(name) is not None] for name in PER_LOAD[1:]
    }
    found = {name: statistics.median(values) for name, values in known.items() if values}
    return {**found, "loads_in_run": len(loads), "loads": list(loads)} if loads else {}
