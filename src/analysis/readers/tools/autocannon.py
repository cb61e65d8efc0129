"""autocannon's summary, printed or with `--json`. It cuts each time down to whole milliseconds."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from analysis.doubts import Doubt
from analysis.readers.json_values import Document
from analysis.readers.plausibility import Times
from analysis.readers.printed import COUNT, NUMBER, Summary
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Outcomes, Setup, client_reading, count_outcomes

_CLASSES = ("1xx", "2xx", "3xx", "4xx", "5xx")
_BAR = "\N{BOX DRAWINGS LIGHT VERTICAL}"
_BANNER = (
    rf"Running \S+ (?P<counted>requests )?test @ (?P<url>\S+).*\n(?P<connections>{COUNT}) conn"
)
_ROUNDED_COUNT = rf"{COUNT}k?"
_TOTALS = rf"{_ROUNDED_COUNT} requests in (?P<seconds>{NUMBER})s, .* read$"
_SHORTEST_MEAN_S = 0.001
_SHORTEST_COUNTED_RUN_S = 20  # a second is then 5% of it
_TOO_QUICK = Doubt(
    "autocannon counts a time under 1 ms as 0, and most here are, so the times are unknown", "file"
)
_TOO_SHORT = Doubt(
    "with --amount, autocannon's clock runs on to a whole second, so this short run has no rates; "
    "use --duration",
    "rates",
)


class _Run(NamedTuple):
    """What both forms give. A run that `is_counted` ended after an amount of requests."""

    outcomes: Outcomes
    mismatches: int
    times: Times
    duration_s: float
    is_counted: bool
    received: int | None
    setup: Setup


def recognise(source: Source) -> bool:
    """Return whether autocannon's tables, or the keys of its JSON, are here."""
    return _is_json(source) or f"{_BAR} Bytes/Sec" in source.head


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals. `errors` includes the timeouts, and a mismatched body fails too."""
    run = _from_json(source) if _is_json(source) else _from_text(source)
    warnings = []
    times = run.times
    if run.outcomes.ok and (times.mean_s or 0) < _SHORTEST_MEAN_S:
        times = Times(mean_s=None, percentiles_s={})
        warnings.append(_TOO_QUICK)
    is_too_short = run.is_counted and run.duration_s < _SHORTEST_COUNTED_RUN_S
    if is_too_short:
        warnings.append(_TOO_SHORT)
    return client_reading(
        "autocannon",
        # An error's body mismatches too, and is not to count twice.
        run.outcomes.with_rejected(max(run.mismatches - run.outcomes.mixed_in, 0)),
        times,
        duration_s=None if is_too_short else run.duration_s,
        received=run.received,
        payload=run.received,
        setup=run.setup,
        warnings=warnings,
    )


def _is_json(source: Source) -> bool:
    return '"non2xx"' in source.head and '"pipelining"' in source.head


def _from_json(source: Source) -> _Run:
    report = Document(source, source.json())
    statuses = {name: int(report.need(name)) for name in _CLASSES}
    errors = int(report.need("errors"))
    times = Times(
        mean_s=report.need("latency", "average") / 1000,
        percentiles_s=report.percentiles("latency", unit_s=1e-3),
        longest_s=(report.number("latency", "max") or 0) / 1000,
    )
    return _Run(
        outcomes=count_outcomes(statuses, source.terms, unanswered=errors),
        mismatches=int(report.number("mismatches") or 0),
        times=times,
        duration_s=report.need("duration"),
        is_counted=_has_ended_early(report),
        received=int(report.number("throughput", "total") or 0) or None,
        setup=Setup(report.text("url"), int(report.need("connections"))),
    )


def _has_ended_early(report: Document) -> bool:
    """Return whether the run shows that it had an amount: no request was under way at its end."""
    ended = report.need("requests", "total") + report.need("errors")
    return report.number("requests", "sent") == ended


def _from_text(source: Source) -> _Run:
    """Return no bytes, since they have only three digits."""
    summary = Summary(source)
    banner = summary.find(_BANNER)
    taken_s = float(summary.need(_TOTALS, "count of requests")["seconds"])
    if source.unfinished_line and not summary.text.endswith((" read", "timeouts)", " body")):
        raise source.cut_line_error()
    latency_ms = _table_row(summary, "Latency")
    percentiles_ms = _percentiles_ms(summary, latency_ms.items())
    times = Times(
        mean_s=latency_ms["Avg"] / 1000,
        percentiles_s={rank: ms / 1000 for rank, ms in percentiles_ms.items()},
        longest_s=latency_ms.get("Max", 0) / 1000,
    )
    return _Run(
        outcomes=_printed_outcomes(summary, taken_s),
        mismatches=_rounded_count(summary, "requests with mismatched body"),
        times=times,
        duration_s=taken_s,
        is_counted=bool(banner and banner["counted"]),
        received=None,
        setup=Setup(banner["url"], int(banner["connections"])) if banner else Setup(),
    )


def _printed_outcomes(summary: Summary, taken_s: float) -> Outcomes:
    """Return the outcomes, with redirects as failures, since no line tells them apart.

    The total is printed in thousands, so the samples of the rate give it finer.
    """
    errors = _rounded_count(summary, "errors")
    if line := summary.find(rf"({COUNT}) 2xx responses, ({COUNT}) non 2xx responses$"):
        ok, other = int(line[1]), int(line[2])
        return Outcomes(ok, other + errors, mixed_in=other)
    samples = summary.count_or_zero(rf"# of samples: ({COUNT})$") or int(taken_s)
    return Outcomes(round(_table_row(summary, "Req/Sec")["Avg"] * samples), errors, redirected=0)


def _rounded_count(summary: Summary, label: str) -> int:
    count = summary.text_or_none(rf"({_ROUNDED_COUNT}) {label}") or "0"
    return int(count.replace("k", "000"))


def _table_row(summary: Summary, label: str) -> dict[str, float]:
    """Return the numbers of a table's first row by their headings."""
    table = summary.need(
        rf"{_BAR} Stat {_BAR}(?P<headings>.*)\n.*\n{_BAR} {label} {_BAR}(?P<cells>.*)",
        f"{label!r} row",
    )
    headings = table["headings"].replace(_BAR, " ").split()
    cells = re.findall(NUMBER, table["cells"].replace(",", ""))
    if len(cells) != len(headings) or "Avg" not in headings:
        raise summary.error(f"the {label!r} row does not match its headings", table)
    return {heading: float(cell) for heading, cell in zip(headings, cells, strict=True)}


def _percentiles_ms(summary: Summary, row: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Return the percentiles of the `Latency` row, and those of the table that `-l` adds."""
    percentiles_ms = {name[:-1]: ms for name, ms in row if re.fullmatch(rf"{NUMBER}%", name)}
    for line in summary.find_all(rf"{_BAR} ({NUMBER}) {_BAR} ({NUMBER}) {_BAR}$"):
        percentiles_ms[line[1]] = float(line[2])
    return percentiles_ms
