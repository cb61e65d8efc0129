"""Guesses at a `columns` line for someone else's table, which the user is shown to check."""

import re
from collections import Counter

import pandas as pd
from pandas.api.types import is_numeric_dtype

from analysis.readers.columns import REQUEST_FIELDS
from analysis.runs.propose_pattern import PROTOCOL_IN_NAME, SERVER_NAMES, WORDS_BESIDE_NUMBERS
from analysis.runs.tables.spreadsheet_rows import is_summary
from analysis.runs.tables.values import KNOWN_COLUMNS, is_size, parse_protocol
from analysis.units import scale_of
from analysis.vocabulary import METRICS, PROTOCOLS

# How other people head our columns.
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
_UNIT_AFTER_NAME = r"(?:_[(\[]?(?P<unit>[a-zµ/]+)[)\]]?)?"
_FAILURE_TESTS = {
    r"exit_?code|exit_status|rc|errno": "!=0",
    r"(http_|response_|status_)?code|(http_)?status": ">=400",
}
_ONLY_OF_RUNS = frozenset({"connections", "file_size_kb", "repetition", "requests_per_s"})

# What differs between the headings of a wide table. The group `before` stays in the template.
_PROTOCOL_IN_HEADING = PROTOCOL_IN_NAME.replace("[ _-]", "[/_-]")
_FIELDS_IN_HEADINGS = {
    "protocol": rf"(?P<before>)(?:{_PROTOCOL_IN_HEADING}|\b(?:quic|tcp)\b)",
    "server": rf"(?P<before>)(?:{SERVER_NAMES.pattern})",
    "repetition": rf"^(?P<before>(?:{WORDS_BESIDE_NUMBERS['repetition']})_?#?)\d+",
    "file_size_kb": r"^(?P<before>)[\d.]+_?[kmg]i?b$",
    "connections": rf"^(?P<before>(?:{WORDS_BESIDE_NUMBERS['connections']})?_?)\d+"
    r"(?![\d.]*(?:%|th))",
}
_UNIT_OF_TIME = re.compile(r"(?<![a-z])(?:ms|us)(?![a-z])")


def propose_columns(table: pd.DataFrame) -> str | None:
    """Return a `columns` line for a table without our metrics, if its headings suggest one."""
    found = {}
    for ours in _THEIR_NAMES:
        theirs = None if ours in table else _their_column(ours, table)
        if theirs:
            found[ours] = theirs
    names = {*found, *table}
    is_request_log = "start_s" in names and names.isdisjoint(_ONLY_OF_RUNS)
    if is_request_log and "latency_mean_s" in found:
        found["latency_s"] = found.pop("latency_mean_s")
        return ", ".join(f"{ours}={theirs}" for ours, theirs in found.items())
    if not any(ours in METRICS for ours in found):
        return None
    entries = [f"{ours}={theirs}" for ours, theirs in found.items() if ours not in REQUEST_FIELDS]
    rules = _failure_rules(table)
    if rules:
        entries.append(f"failed={' or '.join(rules)}")
    return ", ".join(entries)


def propose_melt(table: pd.DataFrame) -> str | None:
    """Return a `columns` line if headings differ only in a protocol, a server or a number."""
    own = [name for name in table.select_dtypes("number") if name not in KNOWN_COLUMNS]
    templates = [None if is_summary(name) else _template(name) for name in own]
    counts = Counter(template for template in templates if template)
    if max(counts.values(), default=0) < 2:
        return None
    template, _ = counts.most_common(1)[0]
    if unit := _UNIT_OF_TIME.search(template):
        metric = f"latency_mean_s={template}:{unit[0]}"
    else:
        metric = f"requests_per_s={template}"
    # People put the conditions of a row to the left of its figures.
    conditions = own[: templates.index(template)]
    return ", ".join([metric, *(f"{name}={name}" for name in conditions)])


def _their_column(ours: str, table: pd.DataFrame) -> str | None:
    """Return the first column that can stand for ours, with `:unit` if its heading has one."""
    for theirs in table:
        match = re.fullmatch(rf"(?:{_THEIR_NAMES[ours]}){_UNIT_AFTER_NAME}", theirs)
        if not match or not _has_suitable_values(ours, table[theirs]):
            continue
        unit = match["unit"]
        if not unit:
            return str(theirs)
        if scale_of(ours, unit):
            return f"{theirs}:{unit}"
    return None


def _has_suitable_values(ours: str, column: pd.Series) -> bool:
    if ours != "protocol" and is_numeric_dtype(column):
        return True
    texts = column.dropna().astype("str").unique()
    if ours == "protocol":
        return any(parse_protocol(text) in PROTOCOLS for text in texts)
    return ours == "file_size_kb" and all(map(is_size, texts))


def _failure_rules(table: pd.DataFrame) -> list[str]:
    return [
        f"{theirs}{test}"
        for spelling, test in _FAILURE_TESTS.items()
        for theirs in table
        if re.fullmatch(spelling, theirs) and is_numeric_dtype(table[theirs])
    ]


def _template(heading: str) -> str | None:
    """Return `c{connections}` for `c100`, or None if the heading names no condition."""
    for field, spelling in _FIELDS_IN_HEADINGS.items():
        if re.search(spelling, heading):
            return re.sub(spelling, rf"\g<before>{{{field}}}", heading, count=1)
    return None
