"""The runs of a file in which tools' summaries stand among a script's or a log's own lines."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, TextIO

from analysis.errors import DataError
from analysis.readers.garbled import refuse_garbled
from analysis.readers.headings import Heading, headings_in, names_of_tests
from analysis.readers.landmarks import JSON, Landmark, all_runs, printed_runs, summary_length
from analysis.readers.registry import reader_of
from analysis.readers.run_settings import stated_settings
from analysis.readers.running_totals import continue_a_run
from analysis.readers.source import HEAD_BYTES, MIB, ForeignFile, Source, in_mib

MAX_LENGTH = 32 * MIB

_MAX_MARGIN_LENGTH = 300
_PROMPT_AT_END = re.compile(r"(?:[$#>]|\D%) ?\Z")
_PROMPT_LENGTH = 3
_VEGETA_LAST_LINE = "Error Set:"


class Part(Source):
    """One run's text, without time stamps or the like, under the line numbers of its file.

    `load` holds what is printed of the run's load, whether the lines before call it a `warm_up`,
    and the `test` that their `headings` name.
    """

    def __init__(self, whole: Source, text: str, line: int, load: dict[str, Any]) -> None:
        super().__init__(whole.path)
        self.text = text
        self.line = line
        self.load = load
        self.headings: list[Heading] = []
        self.head = text[:HEAD_BYTES]

    @contextmanager
    def open_text(self, newline: str | None = None) -> Iterator[TextIO]:
        yield io.TextIOWrapper(io.BytesIO(self.text.encode()), "utf-8", newline=newline)

    def error(self, cause: str, line: int | None = None) -> DataError:
        lines_above = line - 1 if line else 0
        return super().error(cause, self.line + lines_above)


def parts(source: Source) -> list[Part]:
    """Return each run that a tool summed up in the file; none of a log or of a probe's file."""
    reader = _reader_if_any(source)
    if "\0" in source.head:
        return []
    if reader and not _reads_summaries(reader) and len(printed_runs(source.head)) < 2:
        return []
    text, line_over_limit = _text_within_limit(source)
    runs = all_runs(text)
    found = list(_cut_into_parts(source, text, runs))
    if not reader and not any(map(_is_surely_a_run, runs, found)):
        return []
    if line_over_limit is None:
        for landmarks, part in zip(runs, found, strict=True):
            if landmarks[0].tool != JSON:
                refuse_garbled(part, part.text)
        return _with_tests(_without_running_totals(found))
    if len(runs) > 1:
        cause = f"a file of runs is over the limit of {in_mib(MAX_LENGTH)}"
        raise source.error(cause, line_over_limit)
    return []


def starts_with_runs(source: Source) -> bool:
    """Return whether a summary stands near the start, whatever a script printed before it."""
    try:
        if not all_runs(source.head):
            return False
    except ForeignFile:  # it is no text
        return False
    head_alone = Part(source, source.head, line=1, load={})
    return bool(parts(head_alone))


def hides_a_run(source: Source) -> bool:
    """Return whether a file that has no `parts`, being a probe's or a log, shows a summary too."""
    return any(len(landmarks) > 1 for landmarks in printed_runs(source.head))


def only_run(source: Source) -> Source:
    """Return the file's one run. Raises DataError if it has several."""
    found = parts(source)
    if len(found) > 1:
        raise found[1].error("a second run starts here; load_runs gives a row for each")
    return found[0] if found else source


def _without_running_totals(found: list[Part]) -> list[Part]:
    """Return the runs, each as its last report under the lines that stand above its first."""
    if len(found) < 2:
        return found
    announced = [bool(part.headings) or part.load["warm_up"] for part in found]
    runs: list[Part] = []
    for part, continues in zip(found, continue_a_run(found, announced), strict=True):
        if continues:
            earlier = runs.pop()
            part.load, part.headings = earlier.load, earlier.headings
        runs.append(part)
    return runs


def _with_tests(found: list[Part]) -> list[Part]:
    """Return the runs, with the `test` of each in its `load`. A warm-up has none."""
    measured, headings_by_run = [], []
    pending: list[Heading] = []
    for part in found:
        pending += part.headings
        if not part.load["warm_up"]:
            measured.append(part)
            headings_by_run.append(pending)
            pending = []
    for part, test in zip(measured, names_of_tests(headings_by_run), strict=True):
        part.load["test"] = test
    return found


def _reader_if_any(source: Source) -> ModuleType | None:
    try:
        return reader_of(source)
    except ForeignFile:
        return None


def _reads_summaries(reader: ModuleType) -> bool:
    is_load_generator = ".tools." in reader.__name__
    return is_load_generator and not hasattr(reader, "log") and not hasattr(reader, "loads")


def _is_surely_a_run(landmarks: list[Landmark], part: Part) -> bool:
    """Return whether this is a tool's summary. One printed landmark alone may be anyone's line."""
    if landmarks[0].tool == JSON:
        return _reader_if_any(part) is not None
    return len(landmarks) > 1


def _text_within_limit(source: Source) -> tuple[str, int | None]:
    """Return the file's text up to the limit, and the line that passes it, if one does."""
    lines: list[str] = []
    length = 0
    for number, line in source.lines():
        length += len(line) + 1
        if length > MAX_LENGTH:
            return "\n".join(lines), number
        lines.append(line)
    last_line_end = "" if source.unfinished_line else "\n"
    return "\n".join(lines) + last_line_end, None


def _cut_into_parts(source: Source, text: str, runs: list[list[Landmark]]) -> Iterator[Part]:
    if not runs:
        return
    starts = [landmarks[0].start for landmarks in runs]
    ends = [*starts[1:], len(text)]
    before = text[: starts[0]]
    line = before.count("\n") + 1
    is_only_script = runs[0][0].tool != "k6"  # whose banner stands above its first landmark
    for landmarks, start, end in zip(runs, starts, ends, strict=True):
        tool = landmarks[0].tool
        body = _without_margin(text[start:end], _margin(text, landmarks[-1]))
        length = summary_length(tool, body)
        if length:
            summary = body[:length] + "\n"
        elif end < len(text) or _PROMPT_AT_END.search(body[-_PROMPT_LENGTH:]):
            summary = _whole_lines(body)  # less the next run's margin, or the prompt
        else:
            summary = body
        part = Part(source, summary, line, stated_settings(summary, before))
        script = _without_margin(f"\n{before}", _margin(text, landmarks[-1]))
        part.headings = headings_in(script, plain_too=is_only_script)
        yield part
        line += text.count("\n", start, end)
        before, is_only_script = _lines_after(text[landmarks[-1].start : end], body, length, tool)


def _lines_after(from_last_landmark: str, body: str, length: int, tool: str) -> tuple[str, bool]:
    """Return what follows a summary of `length` in `body`, and whether none of it is the tool's."""
    if length:
        return body[length:], True
    if tool == "h2load":  # which prints the word "warm-up" itself
        return "", False
    if tool == "vegeta":
        return body.partition(_VEGETA_LAST_LINE)[2], True
    return from_last_landmark.partition("\n")[2], False


def _whole_lines(text: str) -> str:
    """Return the text up to its last line end, or all of it if it has none."""
    lines, line_end, _ = text.rpartition("\n")
    return lines + line_end if line_end else text


def _margin(text: str, landmark: Landmark) -> str:
    """Return what stands before a landmark in its line, such as a time stamp."""
    line_start = text.rfind("\n", 0, landmark.start) + 1
    margin, _, _ = text[line_start : landmark.start].partition("}")  # which ends earlier JSON
    return margin.strip()


def _without_margin(body: str, margin: str) -> str:
    """Return `body` with the margin off every line that has it, whatever its digits and spacing."""
    if not margin or len(margin) > _MAX_MARGIN_LENGTH:
        return body
    any_digits = re.sub(r"\d+", r"\\d++", re.escape(margin))
    any_spacing = re.sub(r"(?:\\\s)+", r"[ \\t]++", any_digits)
    return re.sub(rf"(?<=\n)[ \t]*+{any_spacing} ?", "", body)
