"""The loads among curl's transfers. `curl` reads the file, and has checked it before this."""

from collections.abc import Sequence
from typing import Any

from analysis.readers.loads import Load, amount, phases
from analysis.vocabulary import protocol_name

TIMERS = ("time_namelookup", "time_connect", "time_appconnect", "time_starttransfer")
REDIRECTS = ("time_redirect", "num_redirects")
_ALIKE = 1.1  # a page that is made anew for each request varies a little in size


def transfer_loads(transfers: Sequence[dict[str, Any]]) -> list[Load]:
    """A transfer has curl's own values, and `ok`, `latency_s` and `protocol`.

    With `start_s`, which the testbed adds, all transfers are one load. Otherwise each is a load,
    provided that all fetch the same thing.
    """
    good = [transfer for transfer in transfers if transfer["ok"]]
    if good and all(amount(transfer.get("start_s")) is not None for transfer in transfers):
        first = min(transfers, key=lambda transfer: transfer["start_s"])
        end_s = max(transfer["start_s"] + transfer["latency_s"] for transfer in good)
        return [_load(first, end_s - first["start_s"])]
    urls = {str(t.get("url_effective") or t.get("url") or "").partition("?")[0] for t in good}
    sizes = [transfer.get("bytes") or 0 for transfer in good]
    if not good or len(urls) > 1 or max(sizes) > _ALIKE * min(sizes):
        return []
    return [_load(transfer, transfer["latency_s"]) for transfer in good]


def _load(transfer: dict[str, Any], last_byte_s: float) -> Load:
    total, *timers = (_number(transfer.get(name)) for name in ("time_total", *TIMERS))
    unit_s = transfer["latency_s"] / total if total else 0  # one version writes microseconds
    resolved, connected, secured, first_byte = (t and t * unit_s for t in timers)
    if any(_number(transfer.get(name)) for name in REDIRECTS):
        connected = None  # each timer is then a sum over the requests, so there are no phases
    return {
        "last_byte_s": last_byte_s,
        "protocol": protocol_name(transfer["protocol"] or ""),
        **phases(resolved, connected, secured, first_byte, last_byte_s),
    }


def _number(value: Any) -> float | None:
    return amount(value.removesuffix("s").replace(",", ".") if isinstance(value, str) else value)
