"""perf stat's default layout."""

import re

from analysis.readers import perf_rows
from analysis.readers.perf_rows import CPU, CPU_GROUP, MISSING, STAMP, THREAD, UNIT, Row, Run
from analysis.readers.source import Source

_TITLE = "Performance counter stats for "
_INTERVAL_HEADER = re.compile(r"# +time .{0,60}counts +(?:unit +)?events")
_STAMPED = re.compile(rf"({STAMP})\s+(.*)")
_ELAPSED = re.compile(r"(\d{1,9}(?:[.,]\d+)?)\s+(?:\+-\s+\S+\s+)?seconds time elapsed")
_NUMBER = r"\d{1,24}(?:[.,'’\u202f\u00a0\ufffd]\d{1,9}| \d{3}(?!\d)){0,12}"
_ROW = re.compile(
    rf"(?:(?P<place>{CPU}|(?:{CPU_GROUP})\s++\d+|{THREAD})\s++)?"
    rf"(?P<value>{MISSING}|{_NUMBER})[ \t]++(?:(?P<unit>{UNIT})\s++(?=\w))?"
    r"(?P<event>\w\S*+)(?P<msec> \(msec\))?(?:\s++(?P<cgroup>[^\s#(]\S*+)(?<!%\]))?"
)
_SHARE = re.compile(r"[(\[] ?(\d{1,3}[.,]\d\d)%[)\]]$")
_UTILIZED = re.compile(r"# +(\d{1,6}[.,]\d{3}) CPUs utilized")
_STAMPED_CLOCK = re.compile(rf" *{STAMP} .{{0,120}} msec (?:task|cpu)-clock +#")


def matches(head: str) -> bool:
    """Whether `head` has the title of a block, or the header or a row of -I."""
    if _TITLE in head or _STAMPED_CLOCK.match(head):
        return True
    return " counts " in head and _INTERVAL_HEADER.search(head) is not None


def runs(source: Source) -> list[Run]:
    """Every run in the file. Lines outside perf's blocks are the measured program's own."""
    parser = _Parser(source)
    for number, line in source.lines():
        if text := line.strip():
            parser.take(number, text)
    return parser.finish()


class _Parser:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.runs: list[Run] = []
        self.in_block = False  # between the title and the elapsed time
        self.repeats_rows = False  # in a --summary block or a --table
        self.awaiting_rows = False
        self.last = (1, "")

    def take(self, number: int, text: str) -> None:
        self.last = number, text
        if _TITLE in text:
            self._open_block(number, text.partition(_TITLE)[2])
        elif self.in_block:
            self._take_block_line(number, text)
        elif text.startswith(perf_rows.STARTED) or _INTERVAL_HEADER.match(text):
            self.awaiting_rows = True
        elif stamped := _STAMPED.match(text):
            self._take_interval_line(number, stamped[2], float(stamped[1]))

    def finish(self) -> list[Run]:
        number, text = self.last
        if self.in_block or self.awaiting_rows:
            raise self.source.error(
                "cut short: perf's counters or elapsed time are missing", number
            )
        if self.source.unfinished_line is None:
            return self.runs
        if self._open_interval_s() is None:
            cut = _TITLE.startswith(text) or perf_rows.STARTED.startswith(text)
        else:  # the last row is whole enough if its event's name is
            *earlier, row = self.runs[-1].rows
            known = any(other.event == row.event for other in earlier)
            cut = self.source.unfinished_line != row.line or not known
        if cut:
            raise self.source.cut()
        return self.runs

    def _open_interval_s(self) -> float | None:
        """The latest stamp of an -I run that no footer has closed."""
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
        self.in_block, self.awaiting_rows = True, False

    def _take_interval_line(self, number: int, text: str, stamp_s: float) -> None:
        previous_s = self._open_interval_s()
        if row := _row(number, text, stamp_s):
            if previous_s is None or stamp_s < previous_s:
                self.runs.append(Run(number))
            self.runs[-1].rows.append(row)
            self.awaiting_rows = False
        elif previous_s is not None or self.awaiting_rows:
            self._check_metric(number, text)

    def _check_metric(self, number: int, text: str) -> None:
        """Among the counters stand lines that hold only a metric. Those start with no number."""
        if text[0].isdigit() or "task-clock" in text:
            raise self.source.error(f"cut short or damaged: {text[:40]!r} is no counter", number)

    def _take_block_line(self, number: int, text: str) -> None:
        if elapsed := _ELAPSED.match(text):
            self.runs[-1].elapsed_s = perf_rows.decimal(elapsed[1])
            self.in_block = False
        elif text.startswith("# Table of individual"):
            self.repeats_rows = True
        elif self.repeats_rows:
            return
        elif row := _row(number, text, None):
            self.runs[-1].rows.append(row)
        else:
            self._check_metric(number, text)


def _row(number: int, text: str, stamp_s: float | None) -> Row | None:
    match = _ROW.match(text)
    if match is None:
        return None
    share = _SHARE.search(text[-12:])
    utilized = _UTILIZED.search(text)
    return Row(
        line=number,
        event=match["event"],
        value=perf_rows.count(match["value"]),
        unit="msec" if match["msec"] else match["unit"] or "",
        stamp_s=stamp_s,
        place=match["place"] or "",
        cgroup=(match["cgroup"] or "") if match["cgroup"] != "[" else "",
        share=perf_rows.decimal(share[1]) / 100 if share else 1.0,
        cpus_utilized=perf_rows.decimal(utilized[1]) if utilized else None,
    )
