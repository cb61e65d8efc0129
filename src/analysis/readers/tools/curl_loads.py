"""The loads among curl's transfers. `curl` reads the file, and has checked it before this."""

from collections.abc import Sequence

from analysis.readers.json_values import amount
from analysis.readers.loads import Load, phases
from analysis.readers.tools.curl_labels import Transfer
from analysis.vocabulary import protocol_name

_MOST_SIZE_RATIO = 1.1  # a page that is made anew for each request varies a little in size


def transfer_loads(transfers: Sequence[Transfer]) -> list[Load]:
    """Return the loads of transfers that have curl's values, `ok`, `latency_s` and `protocol`.

    With `start_s`, which the testbed adds, all transfers are one load. Otherwise each is a load,
    provided that all fetch the same thing.
    """
    succeeded = [transfer for transfer in transfers if transfer["ok"]]
    if not succeeded:
        return []
    if all(amount(transfer.get("start_s")) is not None for transfer in transfers):
        first = min(transfers, key=lambda transfer: transfer["start_s"])
        end_s = max(transfer["start_s"] + transfer["latency_s"] for transfer in succeeded)
        return [_load(first, last_byte_s=end_s - first["start_s"])]
    if not _fetch_the_same(succeeded):
        return []
    return [_load(transfer, last_byte_s=transfer["latency_s"]) for transfer in succeeded]


def _fetch_the_same(transfers: Sequence[Transfer]) -> bool:
    urls = {_url_without_query(transfer) for transfer in transfers}
    sizes = [transfer.get("bytes") or 0 for transfer in transfers]
    return len(urls) == 1 and max(sizes) <= _MOST_SIZE_RATIO * min(sizes)


def _url_without_query(transfer: Transfer) -> str:
    url = str(transfer.get("url_effective") or transfer.get("url") or "")
    return url.split("?")[0]


def _load(transfer: Transfer, last_byte_s: float) -> Load:
    load = {"last_byte_s": last_byte_s, "protocol": protocol_name(transfer["protocol"] or "")}
    if _number(transfer, "time_redirect") or _number(transfer, "num_redirects"):
        return load  # each timer is then a sum over the requests, so there are no phases
    total = _number(transfer, "time_total")
    unit_s = transfer["latency_s"] / total if total else 0  # one version writes microseconds

    def moment(timer: str) -> float | None:
        time = _number(transfer, timer)
        return None if time is None else time * unit_s

    return load | phases(
        resolved=moment("time_namelookup"),
        connected=moment("time_connect"),
        secured=moment("time_appconnect"),
        first_byte=moment("time_starttransfer"),
        last_byte=last_byte_s,
    )


def _number(transfer: Transfer, name: str) -> float | None:
    value = transfer.get(name)
    if isinstance(value, str):
        value = value.removesuffix("s").replace(",", ".")
    return amount(value)
