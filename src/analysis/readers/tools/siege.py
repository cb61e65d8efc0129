"""siege's summary, printed or as JSON."""

import re

from analysis.readers.plausibility import Rate, Times
from analysis.readers.printed import COUNT, NUMBER, Summary
from analysis.readers.reading import Reading
from analysis.readers.source import MIB, Source
from analysis.readers.summaries import Outcomes, Setup, client_reading

_SIGNS = re.compile(r'\*\* SIEGE \d|Transactions:\s+\d+ +hits|"transaction_rate":')
_USERS = rf"\*\* Preparing ({COUNT}) concurrent users"
_TIME_STEP_S = 0.01  # the longest time may be rounded down by less than this
_FINEST_MIB = 0.1  # siege prints two decimals; below this, rounding is over 5%


def recognise(source: Source) -> bool:
    """Return whether siege's banner or its results are here."""
    return _SIGNS.search(source.head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals.

    `Transactions` leaves out the failed ones, and a 404 is neither failed nor successful.
    """
    summary = Summary(source)
    transactions = _number(summary, "Transactions")
    ok = _number(summary, "Successful transactions")
    taken_s = _number(summary, "Elapsed time")
    neither = max(transactions - ok, 0)
    failed = int(_number(summary, "Failed transactions") + neither)
    _number(summary, "Shortest transaction")  # which shows that the line above it is whole
    longest_s = _seconds(summary, "Longest transaction")
    mean_s = _mean_s(summary, transactions, taken_s)
    received_mib = _number(summary, "Data transferred")
    received = round(received_mib * MIB) if received_mib >= _FINEST_MIB else None
    return client_reading(
        "siege",
        Outcomes(int(ok), failed, mixed_in=failed),
        Times(mean_s, {}, longest_s + _TIME_STEP_S),
        duration_s=taken_s,
        rate=Rate(_number(summary, "Transaction rate"), transactions),
        received=received,
        payload=received,
        setup=Setup(connections=summary.count_or_zero(_USERS) or None),
    )


def _number(summary: Summary, label: str) -> float:
    """Return the number of a printed label, or of the JSON key that stands for it."""
    if summary.find("Transactions: "):
        pattern = rf"{label}: ({NUMBER})(?:$| )"
    else:  # a key may follow the brace, or other keys, in its line
        key = label.lower().replace(" ", "_")
        pattern = rf'.*?"{key}": ?({NUMBER})(?:$|[ ,}}])'
    return float(summary.need(pattern, f"{label!r} line")[1])


def _seconds(summary: Summary, label: str) -> float:
    time = _number(summary, label)
    return time / 1000 if summary.find(f"{label}: .* ms") else time


def _mean_s(summary: Summary, transactions: float, taken_s: float) -> float | None:
    """Return the mean response time, from whichever of two figures has more digits.

    The response time is often in hundredths of a second. Little's law gives it from the
    concurrency.
    """
    concurrency = _number(summary, "Concurrency")
    if _number(summary, "Response time") > concurrency:
        return _seconds(summary, "Response time")
    return concurrency * taken_s / transactions if transactions else None
