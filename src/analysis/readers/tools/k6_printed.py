"""The summary that k6 prints, in the form in which it would have exported it."""

import re
from typing import Any

from analysis.readers.printed import COUNT, NUMBER, TIME, Summary, parse_seconds
from analysis.readers.source import Source

ALL_TIMES = "http_req_duration"
SUCCESS_TIMES = "http_req_duration{expected_response:true}"

_THRESHOLD_MARK = r"(?:\S{1,3} )?"
_BYTES_IN = {"B": 1, "kB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12}
# A share and its two counts: `5.00% 1 out of 20`, or with a mark before the 1 and before a 19.
_SHARE = rf"\S+% (?:\S+ )??(?P<matches>{COUNT}) (?:(?P<of_all>out of)|\S+) (?P<second>{COUNT})$"
_FAILED_CHECK = rf"\S+ \d+% \S+ \S+ (?P<passes>{COUNT}) / \S+ (?P<fails>{COUNT})$"


def printed_export(source: Source) -> dict[str, Any]:
    """Return the printed rows under `metrics`, and the checks that failed under `root_group`."""
    summary = Summary(source)
    if summary.find(r"\S+ TOTAL RESULTS$"):  # each group and scenario may repeat the rows below
        summary.text = re.split(r"\n\S+ (?:GROUP|SCENARIO): ", summary.text)[0]
    sent, per_s = _row(summary, "http_reqs", rf"({COUNT}) ({NUMBER})/s").groups()
    size, unit = _row(summary, "data_received", rf"({NUMBER}) ([kMGT]?B) .*/s").groups()
    metrics = {
        "http_reqs": {"count": int(sent), "rate": float(per_s)},
        "http_req_failed": _share(summary, "http_req_failed"),
        "checks": _share(summary, "checks(?:_succeeded)?"),
        "data_received": {"count": round(float(size) * _BYTES_IN[unit])},
        **_times(summary),
    }
    for name in ("iterations", "dropped_iterations"):
        metrics[name] = {"count": summary.count_or_zero(_label(name) + f"({COUNT}) ")}
    for name in ("vus", "vus_max"):
        if row := summary.find(_label(name) + rf"\d+ min=({COUNT}) max=({COUNT})$"):
            metrics[name] = {"min": int(row[1]), "max": int(row[2])}
    checks = [
        {"passes": int(line["passes"]), "fails": int(line["fails"])}
        for line in summary.find_all(_FAILED_CHECK)
    ]
    return {"metrics": metrics, "root_group": {"checks": checks}}


def _share(summary: Summary, name: str) -> dict[str, int] | None:
    """Return how often the metric was true and false, or None if k6 has no row for it."""
    if not summary.find(_label(name)):
        return None
    row = _row(summary, name, _SHARE)
    matches, second = int(row["matches"]), int(row["second"])
    return {"passes": matches, "fails": second - matches if row["of_all"] else second}


def _times(summary: Summary) -> dict[str, dict[str, float]]:
    """Return the response times in ms: of the successes if a row below has them, or else of all."""
    row = _row(summary, ALL_TIMES, rf"(?P<cells>.*)(?P<below>(?:\n{_THRESHOLD_MARK}\{{.*)*)")
    if successes := re.search(_label(r"\{ expected_response:true \}") + "(.*)", row["below"]):
        metric, cells = SUCCESS_TIMES, successes[1]
    else:
        metric, cells = ALL_TIMES, row["cells"]
    times = re.findall(rf"(\S+)=({TIME})", cells)
    return {metric: {name: 1000 * (parse_seconds(time) or 0) for name, time in times}}


def _label(name: str) -> str:
    return rf"{_THRESHOLD_MARK}{name}\.*: "


def _row(summary: Summary, name: str, cells: str) -> re.Match[str]:
    return summary.need(_label(name) + cells, f"row {name}")
