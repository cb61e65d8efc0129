"""What the readers of page loads share. A load is one fetch of a page or a file, start to end.

Such a reader has a function `loads(source, hosts)`, which gives a dict for each load that
succeeded: some of `PER_LOAD` in seconds, and the `protocol` of its first reply.
"""

import statistics
from collections.abc import Sequence
from typing import Any

Load = dict[str, Any]

PHASES = ("phase_dns_s", "phase_connect_s", "phase_tls_s", "phase_wait_s", "phase_transfer_s")
# Each with the name that Browsertime gives it.
VISUAL = {
    "first_visual_change_s": "FirstVisualChange",
    "last_visual_change_s": "LastVisualChange",
    "visually_complete_85_s": "VisualComplete85",
    "speed_index_s": "SpeedIndex",
}
PER_LOAD = (
    "page_load_s",
    "last_byte_s",
    "first_paint_s",
    "largest_paint_s",
    *VISUAL,
    *PHASES,
    "hosts_contacted",
)


def phases(
    *,
    resolved: float | None,
    connected: float | None,
    secured: float | None,
    first_byte: float | None,
    last_byte: float | None,
) -> Load:
    """Return the phases between moments that count from the start. One that was skipped is 0."""
    if connected is None or not first_byte or not last_byte:
        return {}
    ends = [resolved or 0, connected, secured or 0, first_byte, last_byte]
    lengths = {}
    reached: float = 0
    for phase, end in zip(PHASES, ends, strict=True):
        start = reached
        reached = max(start, end)
        lengths[phase] = reached - start
    return lengths


def summarize_loads(loads: Sequence[Load]) -> dict[str, Any]:
    """Return a file's values: the medians of its loads, their number and the loads themselves."""
    if not loads:
        return {}
    medians = {}
    for name in PER_LOAD:
        known = [load[name] for load in loads if load.get(name) is not None]
        if known and name != "page_load_s":  # which the reader gives as a list
            medians[name] = statistics.median(known)
    return {**medians, "loads_in_run": len(loads), "loads": list(loads)}
