"""Guesses that `inspect` offers for the user to check: a pattern, and a `columns` line."""

import re
from collections import Counter
from itertools import takewhile

import pandas as pd

from analysis.errors import DataError
from analysis.readers.columns import REQUEST_FIELDS, scale_of
from analysis.runs.cells import KNOWN, is_size, protocol
from analysis.runs.pattern import ANY, Pattern
from analysis.runs.table import is_summary
from analysis.vocabulary import METRICS, PROTOCOLS

_PROTOCOL = r"(?<![a-z0-9])(?:http[ _-]?|h)(?:1[._]?[01]|[123](?:\.0)?)(?![a-z0-9])"
_NUMBER = r"(?<![\d.])\d++(?:\.\d++)?(?: ?[kmg]i?b|[kmgb])?(?![a-z])|(?<![\d.])\d++"
_TOOL_WITH_DIGIT = r"h2load|wrk2|k6"
# Ways to cut a name, finest first. Names that one of them cuts alike are compared piece by piece.
_CUTS = tuple(
    re.compile(rf"{_TOOL_WITH_DIGIT}|(?P<protocol>{_PROTOCOL})|(?P<number>{number})", re.IGNORECASE)
    for number in (_NUMBER, rf"(?<![a-z]{{4}})(?:{_NUMBER})", "(?!)")
)
_NUMBER_NAMES = {
    "connections": r"c|conns?|connections?|clients?|concurrency|users|vus",
    "repetition": r"r|runs?|reps?|repeat|repetition|trial|iter|iteration|try|round",
    "file_size_kb": r"size|kb",
}
_SERVERS = re.compile(r"nginx|caddy|apache|httpd|h2o|haproxy|envoy|litespeed|proxygen|hypercorn")
_THEIR_NAMES = {
    "protocol": r"proto|http|http_?version|alpn|version",
    "connections": r"c|conns?|clients|concurrency|users|vus",
    "repetition": r"rep|repeat|trial|iter|iteration|round",
    "file_size_kb": r"(file|data|object|payload)?_?size",
    "requests_per_s": r"rps|qps|req(uest)?s?(/|_per_)s(ec(ond)?)?|throughput|rate",
    "latency_mean_s": r"((avg|mean)_)?(latency|elapsed|response_time|time_total|total_time|took)"
    r"(_avg|_mean)?|duration",
    "latency_p50_s": r"(latency_)?(p50|median)(_latency)?",
    "latency_p99_s": r"(latency_)?p99(_latency)?",
    "memory_delta_kib": r"(mem|memory|rss)_(delta|growth)",
    "start_s": r"start|started|start_time|timestamp|ts",
    "status": r"code|status|status_code|http_code|http_status|response_code",
}
_THEIR_FAILURES = {
    r"exit_?code|exit_status|rc|errno": "!=0",
    r"(http_|response_|status_)?code|(http_)?status": ">=400",
}
_IN_HEADINGS = {
    "protocol": rf"(?P<before>)(?:{_PROTOCOL.replace('[ _-]', '[/_-]')}|\b(?:quic|tcp)\b)",
    "server": rf"(?P<before>)(?:{_SERVERS.pattern})",
    "repetition": rf"^(?P<before>(?:{_NUMBER_NAMES['repetition']})_?#?)\d+",
    "file_size_kb": r"^(?P<before>)[\d.]+_?[kmg]i?b$",
    "connections": rf"^(?P<before>(?:{_NUMBER_NAMES['connections']})?_?)\d+(?![\d.]*(?:%|th))",
}

_Piece = tuple[str, str]  # its type (text, protocol or number) and its text


def propose_pattern(kinds: dict[str, str]) -> str | None:
    """A pattern for these paths, given each file's kind. It never puts two of a kind in a run."""
    if not kinds:
        return None
    depth = Counter(name.count("/") for name in kinds).most_common(1)[0][0]
    alike = {n.removesuffix(".gz"): kind for n, kind in kinds.items() if n.count("/") == depth}
    proposals = [_propose(alike, cuts) for cuts in (_CUTS, _CUTS[-1:], ())]
    proposals.append("/".join(f"{{name{level or ''}}}" for level in range(depth + 1)))
    covered = [_coverage(proposal, kinds) for proposal in proposals]
    best = max(covered)
    return next((p for p, n in zip(proposals, covered, strict=True) if n and n >= 0.8 * best), None)


def propose_columns(table: pd.DataFrame) -> str | None:
    """A `columns` line for a table in which no metric goes by our name, if headings suggest one."""
    found: dict[str, str] = {}
    for ours, spelling in _THEIR_NAMES.items():
        for theirs in () if ours in table else table:
            match = re.fullmatch(rf"(?:{spelling})(?:_[(\[]?([a-zµ/]+)[)\]]?)?", theirs)
            unit = match and match[match.re.groups]
            if match and (not unit or scale_of(ours, unit)) and _suits(ours, table[theirs]):
                found.setdefault(ours, f"{theirs}:{unit}" if unit else theirs)
    conditions = {"connections", "file_size_kb", "repetition", "requests_per_s"}
    timed = "start_s" in found or "start_s" in table
    if timed and "latency_mean_s" in found and conditions.isdisjoint({*found, *table}):
        found["latency_s"] = found.pop("latency_mean_s")
        return ", ".join(f"{ours}={theirs}" for ours, theirs in found.items())
    if METRICS.keys().isdisjoint(found):
        return None
    entries = [f"{ours}={theirs}" for ours, theirs in found.items() if ours not in REQUEST_FIELDS]
    rules = [
        f"{theirs}{test}"
        for spelling, test in _THEIR_FAILURES.items()
        for theirs in table
        if re.fullmatch(spelling, theirs) and pd.api.types.is_numeric_dtype(table[theirs])
    ]
    return ", ".join(entries + ([f"failed={' or '.join(rules)}"] if rules else []))


def propose_melt(table: pd.DataFrame) -> str | None:
    """A `columns` line if several headings differ only in a protocol, a server or a number."""
    own = [name for name in table.select_dtypes("number") if name not in KNOWN]
    templates = {name: _template(name) for name in own if not is_summary(name)}
    counts = Counter(text for text in templates.values() if "{" in text).most_common(1)
    if not counts or counts[0][1] < 2:
        return None
    best = counts[0][0]
    unit = re.search(r"(?<![a-z])(ms|us)(?![a-z])", best)
    entry = f"latency_mean_s={best}:{unit[0]}" if unit else f"requests_per_s={best}"
    first = own.index(next(name for name, text in templates.items() if text == best))
    return ", ".join([entry, *(f"{name}={name}" for name in own[:first])])


def _template(heading: str) -> str:
    for field, spelling in _IN_HEADINGS.items():
        template, count = re.subn(spelling, rf"\g<before>{{{field}}}", heading, count=1)
        if count:
            return template
    return heading


def _suits(ours: str, column: pd.Series) -> bool:
    texts = column.dropna().astype("str").unique()
    if ours == "protocol":
        return any(protocol(text) in PROTOCOLS for text in texts)
    sized = ours == "file_size_kb" and all(map(is_size, texts))
    return sized or bool(pd.api.types.is_numeric_dtype(column))


def _coverage(text: str, kinds: dict[str, str]) -> int:
    """How many files the pattern matches; 0 if it is ambiguous or merges two runs."""
    try:
        pattern = Pattern(text)
        matches = [(pattern.match(name), kind) for name, kind in kinds.items()]
    except DataError:
        return 0
    places = [(tuple(match[1].values()), kind) for match, kind in matches if match]
    return len(places) if len(set(places)) == len(places) else 0


def _propose(kinds: dict[str, str], cuts: tuple[re.Pattern[str], ...]) -> str:
    taken: list[str] = []
    levels = zip(*(name.split("/") for name in kinds), strict=True)
    parts = [_segment(list(level), list(kinds.values()), cuts, taken) for level in levels]
    if len(parts) > 1 and re.fullmatch(r"\*(\.\w+)?", parts[-1]):
        parts.pop()  # the folder is the run
    return "/".join(parts)


def _segment(
    names: list[str], kinds: list[str], cuts: tuple[re.Pattern[str], ...], taken: list[str]
) -> str:
    """The pattern for one level of the paths."""
    rows = [[("text", name)] for name in names]
    for cut in cuts:
        pieces = [_pieces(name, cut) for name in names]
        shapes = [tuple(kind for kind, _ in row) for row in pieces]
        shape, count = Counter(shapes).most_common(1)[0]
        if count >= 0.8 * len(names):
            keep = [index for index, other in enumerate(shapes) if other == shape]
            rows, kinds = [pieces[index] for index in keep], [kinds[index] for index in keep]
            break
    texts = [[text for _, text in column] for column in zip(*rows, strict=True)]
    result = ""
    for index, ((kind, _), values) in enumerate(zip(rows[0], texts, strict=True)):
        if kind == "text":
            result += _words(values, kinds, taken)
        elif kind == "protocol":
            result += _field("protocol", taken)
        else:
            result += _number(values, texts[index - 1][0], texts[index + 1][0], taken)
    return re.sub(r"\*(?:[-_. ]?\*)+", ANY, result)


def _pieces(name: str, cut: re.Pattern[str]) -> list[_Piece]:
    pieces, position = [], 0
    for match in cut.finditer(name):
        if match.lastgroup:
            pieces += [("text", name[position : match.start()]), (match.lastgroup, match[0])]
            position = match.end()
    return [*pieces, ("text", name[position:])]


def _number(values: list[str], before: str, after: str, taken: list[str]) -> str:
    if all(is_size(value) or value[-1] == "m" for value in values if value != "0"):
        name = "file_size_kb"
    else:
        name = ""
    words = [re.split(r"[^a-z]", before.lower().rstrip("-_= "))[-1]]
    words.append(re.split(r"[^a-z]", after.lower())[0])
    for word in words:
        meant = [ours for ours, spelling in _NUMBER_NAMES.items() if re.fullmatch(spelling, word)]
        if meant and (not name or meant == ["connections"]):
            name = meant[0]
            break
    if not name and len(set(values)) == 1:
        return values[0]
    counting = {str(count) for count in range(1, len(set(values)) + 1)} == set(values)
    if not name and not any(words) and counting and "repetition" not in taken:
        name = "repetition"
    return _field(name or next((w for w in words if w and w not in METRICS), "number"), taken)


def _words(values: list[str], kinds: list[str], taken: list[str]) -> str:
    """The pattern for text between numbers: fixed where all agree, `*` where it names the tool."""
    rows = [re.split(r"([-_. ]+)", value) for value in values]
    if len({tuple(row[1::2]) for row in rows}) > 1:
        start = _shared_start(rows)
        end = _shared_start([row[start:][::-1] for row in rows])
        if any(len(row) == start + end for row in rows):
            start = end = 0
        cut = [(row[:start], row[start : len(row) - end], row[len(row) - end :]) for row in rows]
        rows = [["".join(part) for part in parts] for parts in cut]
    result = ""
    for column in zip(*rows, strict=True):
        distinct = set(column)
        if len(distinct) == 1:
            result += column[0].replace("{", "{{").replace("}", "}}")
        elif result.endswith(("*.", "*")) or (
            len(set(kinds)) > 1 and len(set(zip(column, kinds, strict=True))) == len(distinct)
        ):
            result += ANY
        else:
            known = any(_SERVERS.search(word.lower()) for word in distinct)
            result += _field("server" if known else "setup", taken)
    return result


def _shared_start(rows: list[list[str]]) -> int:
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*rows, strict=False))))


def _field(name: str, taken: list[str]) -> str:
    taken.append(name)
    count = taken.count(name)
    return f"{{{name}{count if count > 1 else ''}}}"
