"""Where tools' summaries start and end in a text that holds other lines too.

Each tool prints its landmarks once a run and in order. So a run ends where a landmark comes that
cannot follow the last one, and a run that has lost its start or its end is still found.
"""

import json
import re
from contextlib import suppress
from typing import NamedTuple

from analysis.readers.source import HEAD_BYTES

JSON = "json"  # in place of a tool's name, for a summary in JSON


class Landmark(NamedTuple):
    """One of a tool's landmarks, as found in a text."""

    start: int
    tool: str
    rank: int  # its place among the tool's landmarks, from 0


class _Output(NamedTuple):
    landmarks: tuple[str, ...]  # each starts with plain text, which is quick to search for
    end: str = ""


# autocannon's banner is wrk's, but for the threads in its second line.
_NO_THREADS = r".*\n(?!.*threads).*\d connections"

_PRINTED = {
    "wrk": _Output(
        (
            r"unable to (?:connect to|resolve) \S+:\w+ ",
            rf"Running \S{{1,20}} test @ (?!{_NO_THREADS})",
            r"Thread Stats\s+Avg",
            r"Transfer/sec:\s+\d",
        ),
        # Hyperfoil's errors come last, as do our script's counts. If unfinished, no end shows.
        end=r"Transfer/sec:.*+(?:\s*\n\s*(?:Socket errors|Non-2xx|Script counts).*(?=\n))*+"
        r"(?!\s*[SN].*\Z)",
    ),
    "autocannon": _Output(
        (
            rf"Running \S{{1,20}} (?:requests )?test @ (?={_NO_THREADS})",
            "│ Latency +│",
            "│ Bytes/Sec",
        )
    ),
    "bombardier": _Output(
        (r"Bombarding \S+ (?:for|with) \d", r"Statistics +Avg +Stdev", r"1xx - \d+, 2xx - "),
        end=r"Throughput:.*",
    ),
    "h2load": _Output(
        (
            r"starting benchmark\.\.\.\s*?$",
            r"spawning thread #0: ",
            r"finished in \S+ [\d.]+ req/s",
            r"status codes: \d+ 2xx",
        ),
        end=r"^\s*?req/s\s*:.*%",
    ),
    "ab": _Output(
        ("This is ApacheBench", "Server Software:", "Time taken for tests: ", "Connection Times "),
        end=r"\(longest request\)",
    ),
    "hey": _Output(
        (
            r"Summary:(?=\s*\Z|\s*?\n.*\b(?:Total|Success rate):\s+\d)",
            r"Slowest:\s+\S+ \w+\s*?$",
            "Status code distribution:",
        ),
        end=r"Status code distribution:(?:\s+\[\d+\]\s+\d+ responses)*+"
        r"(?:\s+Error distribution:(?:(?:\n[ \t]+\[\d+\].*)+|(?:\n\[\d+\]\s+\D.*)*))?",
    ),
    "vegeta": _Output((r"Requests\s+\[total, rate", r"Latencies\s+\[m", r"Status Codes\s+\[code")),
    "siege": _Output(
        (r"\*\* SIEGE \d", r"Transactions:\s+\d+\s+hits", r"Shortest transaction:"),
        end=r"Shortest transaction:.*",
    ),
    "fortio": _Output(
        (r"Fortio \S+ running at ", "Aggregated Function Time : ", r"All done \d+ calls"),
        end=r"All done \d+ calls.*",
    ),
    "gatling": _Output((r"Simulation \S+ started", "---- Global Information", "> request count ")),
    "k6": _Output(
        (
            r"execution: local",
            "█ TOTAL RESULTS",
            # from the first check that failed, or else from the row of all checks
            r"↳\s+\d+% — (?s:(?!http_req|data_received).)*+|checks\.{3,}: +\d",
            r"data_received\.\.",
            r"http_req_duration\.\.",
            r"http_reqs\.\.",
        )
    ),
}
_PATTERNS = {
    tool: [re.compile(pattern, re.MULTILINE) for pattern in output.landmarks]
    for tool, output in _PRINTED.items()
}
_WRK_REFUSAL_RANK = 0
_K6_TOTALS_RANK = 1
_FORTIO_DONE = re.compile(r"All done (\d+) calls")
_FORTIO_JSON_CALLS = re.compile(r'"DurationHistogram":\s*\{\s*"Count":\s*(\d+)')

# Not a value inside another object, which follows a key or is indented.
_JSON_OBJECT = re.compile(r'\{(?<![^\s}]\{)(?<![\n ,:] \{)(?<!\t\{)(?=\s*+[^\n"{}]*+"|\s*\Z)')
_JSON_SUMMARY_KEY = re.compile(
    r'"(?:successRate|latencies|root_group|http_reqs|transactions|RunType|non2xx|req2xx)"'
    r'|"generator":\s*"h2load'
)
_ANY_KEY = re.compile(r'"\w+"')
# The tools that may print a banner and then JSON, each with a key of that JSON.
_KEY_AFTER_BANNER = {
    "siege": '"transaction_rate"',
    "k6": '"http_reqs"',
    "bombardier": '"numberOfConnections"',
    "autocannon": '"non2xx"',
}


def printed_runs(text: str) -> list[list[Landmark]]:
    """Return the landmarks of each printed summary."""
    return _grouped(text, _printed_landmarks(text))


def all_runs(text: str) -> list[list[Landmark]]:
    """Return the landmarks of each summary, whether printed or JSON."""
    objects = [Landmark(match.start(), JSON, 0) for match in _JSON_OBJECT.finditer(text)]
    landmarks = sorted(_printed_landmarks(text) + objects)
    return _grouped(text, _without_other_json(text, landmarks))


def summary_length(tool: str, text: str) -> int:
    """Return how much of the start of `text` is the tool's, or 0 if no end shows."""
    if tool == JSON:
        with suppress(ValueError, RecursionError):
            _, length = json.JSONDecoder().raw_decode(text)
            return length
        return 0
    ending = _PRINTED[tool].end
    if not ending:
        return 0
    match = re.search(ending, text, re.MULTILINE)
    return match.end() if match else 0


def _printed_landmarks(text: str) -> list[Landmark]:
    landmarks = []
    for tool, patterns in _PATTERNS.items():
        for rank, pattern in enumerate(patterns):
            for match in pattern.finditer(text):
                landmarks.append(Landmark(match.start(), tool, rank))
    return sorted(landmarks)


def _grouped(text: str, landmarks: list[Landmark]) -> list[list[Landmark]]:
    if not landmarks:
        return []
    runs = [[landmarks[0]]]
    for landmark in landmarks[1:]:
        previous = runs[-1][-1]
        if _is_k6_metric_after_totals(previous, landmark):
            continue
        if _is_fortio_run_again(text, previous, landmark):
            continue
        if _is_json_after_banner(text, previous, landmark):
            runs[-1] = [landmark]
        elif _can_follow(previous, landmark):
            runs[-1].append(landmark)
        else:
            runs.append([landmark])
    return runs


def _is_k6_metric_after_totals(previous: Landmark, landmark: Landmark) -> bool:
    """Return whether to pass over it: k6 1.0 repeats its metrics by scenario, in another order."""
    both_k6 = previous.tool == landmark.tool == "k6"
    return both_k6 and previous.rank == _K6_TOTALS_RANK and landmark.rank > _K6_TOTALS_RANK


def _is_fortio_run_again(text: str, previous: Landmark, landmark: Landmark) -> bool:
    """Return whether this is the JSON that `-json -` prints after the same run's text."""
    done = _FORTIO_DONE.match(text, previous.start)
    if landmark.tool != JSON or not done:
        return False
    calls = _FORTIO_JSON_CALLS.search(text, landmark.start, landmark.start + HEAD_BYTES)
    return calls is not None and calls[1] == done[1]


def _is_json_after_banner(text: str, previous: Landmark, landmark: Landmark) -> bool:
    if landmark.tool != JSON or previous.rank > 0 or previous.tool not in _KEY_AFTER_BANNER:
        return False
    return _KEY_AFTER_BANNER[previous.tool] in text[landmark.start : landmark.start + HEAD_BYTES]


def _can_follow(previous: Landmark, landmark: Landmark) -> bool:
    if previous.tool == "wrk" and previous.rank == _WRK_REFUSAL_RANK:
        return False  # that line is the whole run
    return previous.tool == landmark.tool and previous.rank < landmark.rank


def _without_other_json(text: str, landmarks: list[Landmark]) -> list[Landmark]:
    """Leave out each object unless it has a summary's keys, or starts as one that has them."""
    first_keys = {}
    summaries_first_keys = set()
    starts = [landmark.start for landmark in landmarks]
    for landmark, end in zip(landmarks, [*starts[1:], len(text)], strict=False):
        if landmark.tool != JSON:
            continue
        key = _ANY_KEY.search(text, landmark.start, end)
        first_keys[landmark] = key[0] if key else ""
        if _JSON_SUMMARY_KEY.search(text, landmark.start, end):
            summaries_first_keys.add(first_keys[landmark])
    if summaries_first_keys:
        summaries_first_keys.add("")  # of a summary that is cut before its first key
    return [
        landmark
        for landmark in landmarks
        if landmark.tool != JSON or first_keys[landmark] in summaries_first_keys
    ]
