"""The runs of a file in which tools' summaries stand among a script's or a log's own lines.

Each tool prints its landmarks once a run and in order. So a run ends where a landmark comes that
cannot follow the last one, and a run that has lost its start or its end is still found.
"""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any, BinaryIO, NamedTuple

from analysis.errors import DataError
from analysis.readers.registry import reader_of
from analysis.readers.source import HEAD_BYTES, MIB, ForeignFile, Source

MAX_LENGTH = 32 * MIB


class _Tool(NamedTuple):
    landmarks: tuple[str, ...]  # each starts with plain text, which is quick to search for
    end: str = ""


_TOOLS = {
    "wrk": _Tool(
        (
            r"unable to (?:connect to|resolve) \S+:\w+ ",
            r"Running \S{1,20} test @ ",
            r"Thread Stats\s+Avg",
            r"Transfer/sec:\s+\d",
        ),
        r"Transfer/sec:.*",
    ),
    "h2load": _Tool(
        (
            r"starting benchmark\.\.\.\s*?$",
            r"spawning thread #0: ",
            r"finished in \S+ [\d.]+ req/s",
            r"status codes: \d+ 2xx",
        ),
        r"^\s*?req/s\s*:.*%",
    ),
    "ab": _Tool(
        ("This is ApacheBench", "Server Software:", "Time taken for tests: ", r"Connection Times "),
        r"\(longest request\)",
    ),
    "hey": _Tool(
        (
            r"Summary:(?=\s*\Z|\s*?\n.*\b(?:Total|Success rate):\s+\d)",
            r"Slowest:\s+\S+ \w+\s*?$",
            "Status code distribution:",
        ),
        r"Status code distribution:(?:\s+\[\d+\]\s+\d+ responses)*+"
        r"(?:\s+Error distribution:(?:(?:\n[ \t]+\[\d+\].*)+|(?:\n\[\d+\]\s+\D.*)*))?",
    ),
    "vegeta": _Tool((r"Requests\s+\[total, rate", r"Latencies\s+\[m", r"Status Codes\s+\[code")),
    "siege": _Tool(
        (r"\*\* SIEGE \d", r"Transactions:\s+\d+\s+hits", r"Shortest transaction:"),
        r"Shortest transaction:.*",
    ),
    "fortio": _Tool(
        (r"Fortio \S+ running at ", "Aggregated Function Time : ", r"All done \d+ calls"),
        r"All done \d+ calls.*",
    ),
    "gatling": _Tool((r"Simulation \S+ started", "---- Global Information", "> request count ")),
    "k6": _Tool(
        (
            r"execution: local",
            "█ TOTAL RESULTS",
            r"data_received\.\.",
            r"http_req_duration\.\.",
            r"http_reqs\.\.",
        )
    ),
    # Not a value inside another object, which follows a key or is indented.
    "json": _Tool((r'\{(?<![^\s}]\{)(?<![\n ,:] \{)(?<!\t\{)(?=\s*+[^\n"{}]*+"|\s*\Z)',)),
}
_LANDMARKS = [
    (tool, rank, re.compile(pattern, re.MULTILINE))
    for tool, known in _TOOLS.items()
    for rank, pattern in enumerate(known.landmarks)
]
_JSON_SUMMARY = re.compile(
    r'"(?:successRate|latencies|root_group|http_reqs|transactions|RunType)"|"generator":\s*"h2load'
)
_FIRST_KEY = re.compile(r'"\w+"')

_CONNECTIONS = re.compile(
    r"threads and (\d{1,9}) connections|Concurrency Level:\s+(\d{1,9})"
    r"|Preparing (\d{1,9}) concurrent users|Starting at .*? with (\d{1,9}) thread"
    r"|spawning thread #\d+: (\d{1,9}) total client"
)
_THREADS = re.compile(r"\b(\d{1,9}) threads and \d+ connections")
_URL = re.compile(r"(?: test @|^Fortio .*? procs.*?:) (\S+)")
_AB_URL = re.compile(r"Server Hostname:\s+(\S+)\s+Server Port:\s+(\d+)(?s:.*?)Path:\s+(\S+)")
# What no tool prints, from the lines before the run, where scripts echo their commands.
_ECHOED = {
    "connections": re.compile(r"\b(?:hey|oha)(?: .{0,500}?)? -c[ =]?(\d{1,9})\b"),
    "pipeline": re.compile(
        r"(?i)pipelin(?:e|ing)(?:\w*\.lua\b.{0,500}? --|(?:[ _]depth)?\s?[:=]?) ?(\d{1,9})\b"
    ),
}
_WARM_UP = re.compile(
    r"(?im)^(?!.*\b(?:done|finished|completed?|over|after|end|no|without)\b)"
    r".*(?<![-/\w])(?:warm(?:ing)?[- ]?up|primer)\b"
)


class Part(Source):
    """One run's text, without time stamps or the like, under the line numbers of its file."""

    def __init__(self, whole: Source, text: str, line: int, load: dict[str, Any]) -> None:
        super().__init__(whole.path)
        self.text, self.line = text, line
        self.load = load
        """What is printed of the run's load, and whether the lines before call it a `warm_up`."""
        self.head = text[:HEAD_BYTES]

    def open(self) -> BinaryIO:
        return io.BytesIO(self.text.encode())

    def lines(self) -> Iterator[tuple[int, str]]:
        *whole, rest = self.text.split("\n")
        yield from enumerate(whole, 1)
        if rest:
            self.unfinished_line = len(whole) + 1
            yield self.unfinished_line, rest

    def json(self) -> Any:
        return self.parse_json(self.text)

    def error(self, cause: str, line: int | None = None) -> DataError:
        return super().error(cause, self.line + (line or 1) - 1)


class _Mark(NamedTuple):
    start: int
    tool: str
    rank: int


def parts(source: Source) -> list[Part]:
    """Each run that a tool summed up in the file. None in a log of requests or a probe's file."""
    reader = _reader(source)
    if "\0" in source.head:
        return []
    other_kind = reader and (
        ".tools." not in reader.__name__ or hasattr(reader, "log") or hasattr(reader, "loads")
    )
    if other_kind and len(_runs(source.head, _LANDMARKS[:-1])) < 2:
        return []
    text, beyond = _text(source)
    runs = _runs(text, _LANDMARKS)
    found = list(_parts(source, text, runs))
    whole_json = (part for part, run in zip(found, runs, strict=True) if run[0].tool == "json")
    if not (reader or any(len(run) > 1 for run in runs) or any(map(_reader, whole_json))):
        return []  # one landmark alone may be anyone's line
    if beyond and len(runs) > 1:
        raise source.error(f"a file of runs is over the limit of {MAX_LENGTH // MIB} MiB", beyond)
    return [] if beyond else found


def starts_with_runs(source: Source) -> bool:
    """Whether a summary stands near the start, whatever a script printed before it."""
    return bool(_runs(source.head, _LANDMARKS) and parts(Part(source, source.head, 1, {})))


def hides_a_run(source: Source) -> bool:
    """Whether a file that has no `parts`, being a probe's or a log, shows a summary too."""
    return any(len(run) > 1 for run in _runs(source.head, _LANDMARKS[:-1]))


def only_run(source: Source) -> Source:
    """The file's one run. Raises DataError if it has several."""
    found = parts(source)
    if len(found) > 1:
        raise found[1].error("a second run starts here; load_runs gives a row for each")
    return found[0] if found else source


def _reader(source: Source) -> ModuleType | None:
    try:
        return reader_of(source)
    except ForeignFile:
        return None


def _text(source: Source) -> tuple[str, int | None]:
    """The file up to the limit, and the line that passes it."""
    lines, length = list[str](), 0
    for number, line in source.lines():
        if (length := length + len(line) + 1) > MAX_LENGTH:
            return "\n".join(lines), number
        lines.append(line)
    return "\n".join(lines) + "\n" * (source.unfinished_line is None), None


def _runs(text: str, landmarks: list[tuple[str, int, re.Pattern[str]]]) -> list[list[_Mark]]:
    marks = sorted(
        _Mark(found.start(), tool, rank)
        for tool, rank, pattern in landmarks
        for found in pattern.finditer(text)
    )
    runs: list[list[_Mark]] = []
    for mark in _without_other_json(text, marks):
        last = runs[-1][-1] if runs else None
        if last and last.tool == mark.tool == "k6" and last.rank == 1 < mark.rank:
            continue  # k6 1.0 repeats its metrics for each scenario, in another order
        if last and not last.rank and mark.tool == "json" and _reports_in_json(last, text, mark):
            runs[-1] = [mark]
        elif last and last.tool == mark.tool and last.rank < mark.rank and last[1:] != ("wrk", 0):
            runs[-1].append(mark)
        else:
            runs.append([mark])
    return runs


def _reports_in_json(banner: _Mark, text: str, report: _Mark) -> bool:
    key = {"siege": '"transaction_rate"', "k6": '"http_reqs"'}.get(banner.tool)
    return key is not None and text.find(key, report.start, report.start + HEAD_BYTES) >= 0


def _without_other_json(text: str, marks: list[_Mark]) -> list[_Mark]:
    """An object is a run if it has a summary's keys, or starts as one that has them."""
    ends = [*(mark.start for mark in marks[1:]), len(text)]
    spans = {m: (m.start, end) for m, end in zip(marks, ends, strict=False) if m.tool == "json"}
    keys = {mark: (_FIRST_KEY.search(text, *span) or [""])[0] for mark, span in spans.items()}
    known = {keys[mark] for mark, span in spans.items() if _JSON_SUMMARY.search(text, *span)}
    known |= {""} if known else set()  # cut before its first key
    return [mark for mark in marks if mark not in keys or keys[mark] in known]


def _parts(source: Source, text: str, runs: list[list[_Mark]]) -> Iterator[Part]:
    starts = [run[0].start for run in runs]
    line, counted, before = 1, 0, text[: starts[0] if runs else 0]
    for run, start, end in zip(runs, starts, [*starts[1:], len(text)], strict=False):
        line, counted = line + text.count("\n", counted, start), start
        body = _without_margin(text[start:end], text, run[-1].start)
        length = _length(run[0].tool, body)
        if length:
            own = body[:length] + "\n"
        elif end < len(text) or re.search(r"(?:[$#>]|\D%) ?\Z", body[-9:]):
            own = body[: body.rfind("\n") + 1] or body  # less the next run's margin, or a prompt
        else:
            own = body
        yield Part(source, own, line, _load(own, before))
        before = body[length:] if length or run[0].tool != "h2load" else ""


def _without_margin(body: str, text: str, landmark: int) -> str:
    """What stands before a landmark, such as a time stamp, is taken off every line that has it."""
    margin = text[text.rfind("\n", 0, landmark) + 1 : landmark].partition("}")[0].strip()
    if not margin or len(margin) > 300:
        return body
    shape = re.sub(r"(?:\\\s)+", r"[ \\t]++", re.sub(r"\d+", r"\\d++", re.escape(margin)))
    return re.sub(rf"(?<=\n)[ \t]*+{shape} ?", "", body)


def _length(tool: str, body: str) -> int:
    """How much of `body` is the tool's, or 0 if no end shows."""
    if tool == "json":
        with suppress(ValueError, RecursionError):
            return json.JSONDecoder().raw_decode(body)[1]
    found = _TOOLS[tool].end and re.search(_TOOLS[tool].end, body, re.MULTILINE)
    return found.end() if found else 0


def _load(text: str, before: str) -> dict[str, Any]:
    before = "\n".join(line[:1000] for line in before.rsplit("\n", 20)[-20:])
    load: dict[str, Any] = {
        name: int(said[-1])
        for name, pattern in _ECHOED.items()
        if (said := pattern.findall(before))
    }
    if each_thread := _CONNECTIONS.findall(text):
        load["connections"] = sum(int("".join(groups)) for groups in each_thread)
    threads = _THREADS.search(text)
    load["threads"] = int(threads[1]) if threads else text.count("spawning thread #") or None
    if url := _URL.search(text):
        load["url"] = url[1]
    elif url := _AB_URL.search(text):
        load["url"] = "{}:{}{}".format(*url.groups())
    return load | {"warm_up": _WARM_UP.search(before) is not None}
