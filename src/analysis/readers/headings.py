"""The headings under which a script, or a person, put the runs of one file."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from analysis.secrets import masked

_LINES_SEARCHED = 40
_LONGEST_HEADING = 300
_PLAIN = "plain"

_WARM_UP = re.compile(r"(?i)(?<![-/\w])(?:warm(?:ing)?[-_ ]?up|primer)(?![a-z])")
_NOT_NOW = re.compile(r"(?i)\b(?:done|finished|completed?|over|after|end|no|without)\b")

# What changes from one repetition to the next.
_COUNTER = re.compile(
    r"(?i)(?<![a-z/])(?:run|round|rep|repeat|repetition|iter|iteration|trial|try|attempt|pass"
    r"|sample|measurement|take|loop|i)[ _:=#-]{0,3}\d+(?: ?(?:/|of) ?\d+)?(?![\w.]\w)"
    r"|\b(?:\d+(?:st|nd|rd|th)|first|second|third) (?:run|round|try|pass)\b"
    r"|(?<![\w/])\d+ ?(?:/|of) ?\d+(?![\w/])|^\W*\d{1,2}\W*$"
)
_MOMENT = re.compile(
    r"(?:\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? [\w ]{5,12} )?(?:\d{4}-\d\d-\d\d[T _])?"
    r"\b\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: [AP]M)?(?:Z| ?[-+]\d\d:?\d\d| [A-Z]{3,4}\b)?(?: \d{4}\b)?"
    r"|\d{4}-\d\d-\d\d|\b\d{10}(?:\d{3})?\b"
)
_PROGRESS = re.compile(
    r"(?i)^(?:sleep|wait|cool|paus|done|finish|complet|end\b|stop|kill|restart|clean|sav|wrote|took"
    r"|elapsed|real\b|exit|ok\b|warn|error)|\b(?:pid|done|finished|completed|load average)\b"
)

# Each way to mark a heading. Its `mark` tells a heading from those above and below it in rank.
_MARKED = (
    re.compile(r"(?P<mark>#{1,6}|[=*~>-]{2,}|==>|\[(?=[^\]]*\]$)) ?(?P<text>.*)"),
    re.compile(r"(?P<mark>[$+]) (?P<text>.*https?://.*)"),
    re.compile(
        r"(?i)(?P<text>(?P<mark>test|scenario|bench|case|endpoint|target|config|setup)"
        r"(?:ing|mark|marking)?[: ].*)"
    ),
    re.compile(r"(?P<text>(?P<mark>[A-Za-z_]+)=\S+(?: \w+=\S+)*)"),
)
_DECORATION = " \t#=*~<>-[]():.,|"
_FEW_WORDS = re.compile(r"(?=.*[^\W\d_])[\w/][^\s\"{}]*(?: [^\s\"{}]+){0,5}")
_MEASURED_NUMBERS = re.compile(r"(?<![\w./])\d+\.\d|(?<!\S)\d+ .*(?<!\S)\d")
_ORIGIN = re.compile(r"https?://[^/\s]+")
# Lines of the tools that have no known last line, which could pass for headings.
_TOOLS_OWN = re.compile(
    r"---- [A-Z].* -{10}"  # Gatling
    r"|[1-5]\d\d [A-Z]|(?:Get|Post|Put|Head|Delete) \"?http"  # vegeta's errors
    r"|# of samples: "  # autocannon
)


class Heading(NamedTuple):
    """A line that may name a test. One that only counts repetitions has no `text`."""

    mark: str
    text: str


def headings_in(before: str, plain_too: bool) -> list[Heading]:
    """Return the headings among the lines before a run. Those with no mark need `plain_too`."""
    headings = []
    for line in _last_lines(before):
        heading = _heading(line)
        if heading and (plain_too or heading.mark != _PLAIN):
            headings.append(heading)
    return headings


def announces_warm_up(before: str) -> bool:
    """Return whether the lines before a run call it a warm-up.

    In `Warming up`, `Run 1`, the warm-up's own output was not kept.
    """
    for line in reversed(list(_last_lines(before))):
        if _WARM_UP.search(line):
            return not _NOT_NOW.search(line)
        if _COUNTER.search(line) and _heading(line) in (Heading(_PLAIN, ""), Heading("=", "")):
            return False
    return False


def without_counters(text: str) -> str:
    """Return a name without what tells its repetitions apart: `list` for `list, run 2`.

    Secrets are masked, since a heading may be a command with its URL.
    """
    words = _COUNTER.sub(" ", _MOMENT.sub(" ", masked(text))).split()
    return " ".join(words).strip(_DECORATION + "_")


def names_of_tests(headings_by_run: Sequence[Sequence[Heading]]) -> list[str]:
    """Return each run's test, named by those headings above it that differ within the file."""
    in_force: dict[str, str] = {}
    outlines = []
    for headings in headings_by_run:
        for mark, text in headings:
            if text:
                in_force = _with_heading(in_force, mark, text)
        outlines.append(in_force)
    marks = dict.fromkeys(mark for outline in outlines for mark in outline)
    telling = [
        mark for mark in marks if _parts_runs(mark, [each.get(mark, "") for each in outlines])
    ]
    names = [", ".join(each[mark] for mark in telling if mark in each) for each in outlines]
    if len(set(_ORIGIN.findall(" ".join(names)))) == 1:  # another file may have another server's
        return [_ORIGIN.sub("", name) for name in names]
    return names


def _last_lines(before: str) -> Iterator[str]:
    for line in before.rsplit("\n", _LINES_SEARCHED)[-_LINES_SEARCHED:]:
        yield line.strip()[:_LONGEST_HEADING]


def _heading(line: str) -> Heading | None:
    if _WARM_UP.search(line) or _TOOLS_OWN.match(line):
        return None
    line = _MOMENT.sub("", line).removeprefix("[]").strip()
    mark, text = _PLAIN, line
    for pattern in _MARKED:
        if match := pattern.fullmatch(line):
            text = match["text"]
            mark = match["mark"].lower()
            if not mark.strip("=*~>-"):  # a rule's length may go by its text
                mark = mark[0]
            break
    name = without_counters(text)
    if not name:
        return Heading(mark, "") if _COUNTER.search(text) else None
    if mark != _PLAIN:
        return None if _is_only_progress(name) else Heading(mark, name)
    is_label = _FEW_WORDS.fullmatch(name) and not _MEASURED_NUMBERS.search(name)
    return Heading(mark, name) if is_label and not _PROGRESS.search(name) else None


def _is_only_progress(name: str) -> bool:
    """Return whether a marked line is as `=== done ===`. `Save a cart` may well be a test."""
    return bool(re.match(r"(?i)(?:sleeping|waiting|cooling|done|finished|end|pid)\b", name))


def _with_heading(in_force: dict[str, str], mark: str, text: str) -> dict[str, str]:
    """Return the headings in force after one more. In Markdown, it ends those of a lower rank."""
    is_markdown = mark.startswith("#")
    kept = {
        other: title
        for other, title in in_force.items()
        if not (is_markdown and other.startswith(f"{mark}#"))
    }
    return kept | {mark: text}


def _parts_runs(mark: str, texts: list[str]) -> bool:
    """Return whether headings of one mark, one for each run, name several tests.

    A plain line names none if it stands only between the runs, as a script's chatter does.
    """
    first, *later = texts
    is_chatter = not first or (len(later) > 1 and len(set(later)) == 1)
    return len(set(texts)) > 1 and not (mark == _PLAIN and is_chatter)
