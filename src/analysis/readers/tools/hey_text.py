"""The summary that hey prints, and oha's, which follows its layout."""

import re

from analysis.readers.plausibility import Rate, Times
from analysis.readers.printed import COUNT, NUMBER, SIZE, TIME, Summary, parse_bytes, parse_seconds
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import client_reading, count_outcomes
from analysis.readers.tools.hey_csv import MOST_RESULTS
from analysis.readers.tools.oha_json import DEADLINE

_STATUS = rf"\[(?P<status>\d+)\] (?P<count>{COUNT}) responses$"
_ERROR = rf"\[(?P<count>{COUNT})\] (?!\d+ responses$)(?P<error>.+)"
_LAST_DECIMAL = 0.0001  # of the times and rates that these tools print


def recognise(source: Source) -> bool:
    """Return whether the summary's first rows are here."""
    return all(label in source.head for label in ("Summary:", "Total:", "Slowest:"))


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals. Successes come from the statuses, as the rate includes failures."""
    summary = Summary(source)
    summary.refuse_second_run("Summary:$")
    total_time = summary.need(rf"Total: ({TIME})$", "'Total' time")[1]
    summary.need("Status code distribution:", "list of statuses")
    if source.unfinished_line and not summary.text.endswith((" responses", DEADLINE, "\n")):
        raise source.cut_line_error()

    statuses = {line["status"]: int(line["count"]) for line in summary.find_all(_STATUS)}
    error_lines = summary.find_all(_ERROR)
    errors = sum(int(line["count"]) for line in error_lines)
    cut_off = sum(int(line["count"]) for line in error_lines if line["error"] == DEADLINE)
    responses = sum(statuses.values())
    per_s = float(summary.need(rf"Requests/sec: ({NUMBER})$", "'Requests/sec' line")[1])
    _check_lists_are_whole(summary, total_time, per_s, responses, errors)

    data = summary.find(rf"Total data: ({SIZE})$")
    received = parse_bytes(data[1]) if data else None
    return client_reading(
        "oha" if summary.find("Success rate:") else "hey",
        count_outcomes(statuses, source.terms, unanswered=errors - cut_off),
        _times(summary),
        duration_s=parse_seconds(total_time),
        rate=Rate(per_s, responses + errors),
        received=received,
        payload=received,
    )


def _times(summary: Summary) -> Times:
    mean_s = parse_seconds(summary.text_or_none(rf"Average: ({TIME})$") or "")
    # With --stats-success-breakdown, the successes have a table of their own. It sets no bound to
    # the mean, which is of all responses, so the longest time is left out.
    if table := summary.find(r"Response time distribution \(2xx only\):(?:\n.+)+"):
        return Times(mean_s, _percentiles_s(table[0]))
    table = summary.find(r"(?:Latency|Response time) distribution:(?:\n.+)+")
    longest_s = parse_seconds(summary.text_or_none(rf"Slowest: ({TIME})$") or "")
    return Times(mean_s, _percentiles_s(table[0]) if table else {}, longest_s)


def _percentiles_s(table: str) -> dict[str, float | None]:
    rows = re.findall(rf"\n({NUMBER})%+ in ({TIME})", table)
    return {rank: parse_seconds(time) for rank, time in rows}


def _check_lists_are_whole(
    summary: Summary, total_time: str, per_s: float, responses: int, errors: int
) -> None:
    """Raise if the lists hold fewer requests than the rate implies. Nothing marks their end."""
    total_s = parse_seconds(total_time) or 0
    unit = total_time.lstrip("0123456789.").strip()
    rounding_s = parse_seconds(f"{_LAST_DECIMAL} {unit}") or 0
    fewest_possible = (per_s - _LAST_DECIMAL) * (total_s - rounding_s) - 0.5
    listed = responses + errors
    if listed and listed >= fewest_possible:
        return
    if responses == MOST_RESULTS:
        raise summary.error(f"hey kept only its first {MOST_RESULTS:,} results; use a shorter run")
    raise summary.error(
        f"the lists hold {listed} of about {per_s * total_s:.0f} requests: "
        "their end is missing, or we do not know this layout"
    )
