"""siege's summary, printed or as JSON."""

import re

from analysis.readers.reading import Reading
from analysis.readers.source import MIB, Source
from analysis.readers.summaries import NUMBER, Summary, client_reading

_SIGNS = re.compile(r'\*\* SIEGE \d|Transactions:\s+\d+ +hits|"successful_transactions":')
_FINEST_MIB = 0.1  # siege prints two decimals; below this, rounding is over 5%


def recognise(source: Source) -> bool:
    return _SIGNS.search(source.head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """`Transactions` leaves out the failed ones, and a 404 is neither failed nor successful."""
    summary = Summary(source)
    printed = summary.find("Transactions: ")

    def row(label: str) -> float:
        key = label if printed else f'"{label.lower().replace(" ", "_")}"'
        return float(summary.need(rf"{key}: ({NUMBER})(?:$|[ ,])", f"{label!r} line")[1])

    hits, ok, taken_s = row("Transactions"), row("Successful transactions"), row("Elapsed time")
    failed = int(row("Failed transactions") + max(hits - ok, 0))
    row("Longest transaction")  # so the line above it is whole
    # The response time is often in hundredths of a second, and the concurrency gives it finer.
    mean_s = row("Concurrency") * taken_s / hits if hits else None
    if row("Response time") > row("Concurrency"):
        mean_s = row("Response time") / (1000 if summary.find("Response time: .* ms") else 1)
    received = round(mib * MIB) if (mib := row("Data transferred")) >= _FINEST_MIB else None
    return client_reading(
        "siege",
        ok=int(ok),
        failed=failed,
        mixed_in=failed,
        duration_s=taken_s,
        mean_s=mean_s,
        percentiles_s={},
        received=received,
        payload=received,
    )
