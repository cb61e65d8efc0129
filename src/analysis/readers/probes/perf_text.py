"""perf stat's default layout."""

import re

from analysis.readers.probes.perf_rows import (
    CPU,
    CPU_GROUP,
    MISSING,
    STAMP,
    STARTED,
    THREAD,
    UNIT,
    Row,
    Run,
    parse_count,
    parse_decimal,
)
from analysis.readers.source import Source

_TITLE = "Performance counter stats for "
_INTERVAL_HEADER = re.compile(r"# +time .{0,60}counts +(?:unit +)?events")
_STAMPED = re.compile(rf"(?P<stamp>{STAMP})\s+(?P<rest>.*)")
_ELAPSED = re.compile(r"(\d{1,9}(?:[.,]\d+)?)\s+(?:\+-\s+\S+\s+)?seconds time elapsed")
_NUMBER = r"\d{1,24}(?:[.,'’\u202f\u00a0\ufffd]\d{1,9}| \d{3}(?!\d)){0,12}"
_ROW = re.compile(
    rf"(?:(?P<place>{CPU}|(?:{CPU_GROUP})\s++\d+|{THREAD})\s++)?"
    rf"(?P<value>{MISSING}|{_NUMBER})[ \t]++"
    rf"(?:(?P<unit>{UNIT})\s++(?=\w))?"
    r"(?P<event>\w\S*+)(?P<msec> \(msec\))?"
    r"(?:\s++(?P<cgroup>[^\s#(]\S*+)(?<!%\]))?"
)
_SHARE = re.compile(r"[(\[] ?(\d{1,3}[.,]\d\d)%[)\]]$")
_MAX_SHARE_LENGTH = 12
_UTILIZED = re.compile(r"# +(\d{1,6}[.,]\d{3}) CPUs utilized")
_STAMPED_CLOCK = re.compile(rf" *{STAMP} .{{0,120}} msec (?:task|cpu)-clock +#")


def matches(head: str) -> bool:
    """Return whether `head` has the title of a block, or the header or a row of -I."""
    if _TITLE in head or _STAMPED_CLOCK.match(head):
        return True
    return " counts " in head and _INTERVAL_HEADER.search(head) is not None


def runs(source: Source) -> list[Run]:
    """Return every run in the file. Lines outside perf's blocks are the measured program's."""
    parser = _Parser(source)
    for number, line in source.lines():
        text = line.strip()
        if text:
            parser.take(number, text)
    parser.check_end()
    return parser.runs


class _Parser:
    """Takes a file's lines one by one, and collects its `runs`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.runs: list[Run] = []
        self.in_block = False  # between the title and the elapsed time
        self.repeats_rows = False  # in a --summary block or a --table
        self.awaiting_rows = False
        self.last_number = 1
        self.last_text = ""

    def take(self, number: int, text: str) -> None:
        self.last_number = number
        self.last_text = text
        if _TITLE in text:
            _, _, target = text.partition(_TITLE)
            self._open_block(number, target)
        elif self.in_block:
            self._take_block_line(number, text)
        elif text.startswith(STARTED) or _INTERVAL_HEADER.match(text):
            self.awaiting_rows = True
        elif match := _STAMPED.match(text):
            self._take_interval_line(number, match["rest"], float(match["stamp"]))

    def check_end(self) -> None:
        """Raise if the file stops inside a run, or inside a line of perf's."""
        if self.in_block or self.awaiting_rows:
            cause = "cut short: perf's counters or elapsed time are missing"
            raise self.source.error(cause, self.last_number)
        if self.source.unfinished_line and self._last_line_is_cut():
            raise self.source.cut_line_error()

    def _last_line_is_cut(self) -> bool:
        if self._open_interval_s() is None:
            return _TITLE.startswith(self.last_text) or STARTED.startswith(self.last_text)
        # The last row of -I is whole enough if its event's name is.
        *earlier, last = self.runs[-1].rows
        has_known_event = any(row.event == last.event for row in earlier)
        return self.source.unfinished_line != last.line or not has_known_event

    def _open_interval_s(self) -> float | None:
        """Return the latest stamp of an -I run that no footer has closed."""
        if self.runs and self.runs[-1].rows and self.runs[-1].elapsed_s is None:
            return self.runs[-1].rows[-1].stamp_s
        return None

    def _open_block(self, number: int, target: str) -> None:
        if self.in_block:
            raise self.source.error("cut short: the run above has no elapsed time", number)
        self.repeats_rows = self._open_interval_s() is not None and not self.awaiting_rows
        if not self.repeats_rows:
            self.runs.append(Run(number))
        self.runs[-1].system_wide = target.startswith(("'system wide'", "'CPU(s) "))
        self.runs[-1].repeated = target.endswith(" runs):")
        self.in_block = True
        self.awaiting_rows = False

    def _take_interval_line(self, number: int, text: str, stamp_s: float) -> None:
        previous_s = self._open_interval_s()
        if match := _ROW.match(text):
            if previous_s is None or stamp_s < previous_s:
                self.runs.append(Run(number))
            self.runs[-1].rows.append(_row(number, match, stamp_s))
            self.awaiting_rows = False
        elif previous_s is not None or self.awaiting_rows:
            self._check_is_metric(number, text)

    def _take_block_line(self, number: int, text: str) -> None:
        if elapsed := _ELAPSED.match(text):
            self.runs[-1].elapsed_s = parse_decimal(elapsed[1])
            self.in_block = False
        elif text.startswith("# Table of individual"):
            self.repeats_rows = True
        elif self.repeats_rows:
            return
        elif match := _ROW.match(text):
            self.runs[-1].rows.append(_row(number, match, stamp_s=None))
        else:
            self._check_is_metric(number, text)

    def _check_is_metric(self, number: int, text: str) -> None:
        """Raise unless a line among the counters holds only a metric, and so no leading number."""
        if text[0].isdigit() or "task-clock" in text:
            raise self.source.error(f"cut short or damaged: {text[:40]!r} is no counter", number)


def _row(number: int, match: re.Match[str], stamp_s: float | None) -> Row:
    fields = match.groupdict("")
    share = _SHARE.search(match.string[-_MAX_SHARE_LENGTH:])
    utilized = _UTILIZED.search(match.string)
    return Row(
        line=number,
        event=fields["event"],
        value=parse_count(fields["value"]),
        unit="msec" if fields["msec"] else fields["unit"],
        stamp_s=stamp_s,
        place=fields["place"],
        cgroup="" if fields["cgroup"] == "[" else fields["cgroup"],  # the start of `[ 9.99%]`
        share=parse_decimal(share[1]) / 100 if share else 1.0,
        cpus_utilized=parse_decimal(utilized[1]) if utilized else None,
    )
