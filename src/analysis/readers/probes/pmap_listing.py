"""The layouts of pmap: procps in every mode and language, busybox and SUSE."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from analysis.readers.probes.shell_loops import is_time
from analysis.readers.source import Source

_K = "[KkКკ]"
# An atomic group, since Python before 3.11.5 matches a possessive repeat of a group wrongly.
_CELLS = r"(?P<cells>(?>(?:\s++(?:\d{1,18}K?|-)(?!\S))+))"
_TOTAL_WORD = "(?:totalt?|gesamt|razem|загалом|tổng|სულ|총계|总计|合計|всего|итого)"
_KB = "(?:kB|ko|кБ|კბ)"
_PID = re.compile(r"(\d{1,8}):(?:\s|$)")
_PID_AND_COMMAND = re.compile(r"\d{1,8}:   \S")
_MAPPING = re.compile(rf"(?P<address>[0-9a-f]{{8,16}}){_CELLS}\s+[r-][w-][x-]")
_SMAPS_MAPPING = re.compile(  # -X and -XX
    rf"(?P<address>[0-9a-f]{{8,16}})\s+[r-][w-][x-][ps]\s+[0-9a-f]+\s+\w+:\w+\s+\d+{_CELLS}"
)
_SMAPS_TOTAL = re.compile(r"(?P<cells>(?>(?:\d{1,18}\s++){5,}))KB")
_EXTENDED_TOTAL = re.compile(  # -x
    rf"(?:^|\s)(?:{_TOTAL_WORD}\s+{_KB}|{_KB}\s+{_TOTAL_WORD}){_CELLS}$"
)
_OTHER_TOTALS = (
    _SMAPS_TOTAL,
    re.compile(r"total(?P<cells>(?:\s++\d{1,18}){4})"),  # busybox
    re.compile(r"Total:(?P<cells>(?:\s++\d{1,18}K){3,5})"),  # SUSE
    re.compile(rf"{_TOTAL_WORD}\s\s++(?P<cells>\d{{1,18}}) ?{_K}"),  # plain
    re.compile(rf"\D{{2,20}}: (?P<cells>\d{{1,18}}) ?{_K}(?:\s\D+: \d+ ?{_K}){{2}}"),  # -d
    re.compile(r"mapped: (?P<cells>\d{1,18})K"),  # busybox
)
_TOTAL_IN_ANY_LANGUAGE = re.compile(rf"[^\W\d]+(?:\s+[^\W\d]+)?{_CELLS}")
_START_OF_MAPPING_OR_TOTAL = re.compile(r"[0-9a-f]{12,16}\s|total\b")

_MAX_TOTAL_LENGTH = 1000
_LINES_SEARCHED = 20
_CHARACTERS_SEARCHED = 4000
_EXTENDED_CELLS = 3  # size, RSS and dirty
_LEAST_SMAPS_CELLS = 4


class Process(NamedTuple):
    """One process at one moment."""

    line: int
    pid: str | None
    after_time: bool  # a line with a time stamp precedes it
    stamp: str  # that line, or a time on the line of its total
    size_kib: int
    rss_kib: int | None


class _Memory(NamedTuple):
    size_kib: int
    rss_kib: int | None


@dataclass
class _Listing:
    """A process whose total has not come yet."""

    line: int
    pid: str | None
    header: list[str] = field(default_factory=list)
    rows: dict[str, list[str]] = field(default_factory=dict)  # cells by address
    is_smaps: bool = False
    has_stack: bool = False


def matches(head: str) -> bool:
    """Return whether a mapping or a total comes early, or there is only `PID: command`."""
    for line in head[:_CHARACTERS_SEARCHED].split("\n")[:_LINES_SEARCHED]:
        text = line[:_MAX_TOTAL_LENGTH].strip()
        if _MAPPING.match(text) or _SMAPS_MAPPING.match(text) or _cells_of_total(text):
            return True
    return _PID_AND_COMMAND.match(head) is not None and len(head.splitlines()) <= 3


def processes(source: Source) -> list[Process]:
    """Return every process of every sample, in the file's order."""
    parser = _Parser(source)
    number = 1
    for number, line in source.lines():
        text = line.strip()
        if text:
            parser.take(number, text)
    parser.close_without_total(number)
    if not parser.processes:
        raise source.error("cut short: no process is listed to its end", number)
    return parser.processes


class _Parser:
    """Takes a file's lines one by one, and collects its `processes`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.processes: list[Process] = []
        self.listing: _Listing | None = None
        self.stamp = ""
        self.last_total = ""
        self.last_smaps_total_kib = 0

    def take(self, number: int, text: str) -> None:
        unfinished = number == self.source.unfinished_line
        if mapping := _MAPPING.match(text) or _SMAPS_MAPPING.match(text):
            if unfinished and not text.endswith("]"):
                raise self.source.cut_line_error()
            self._take_mapping(number, mapping)
            return
        total = _cells_of_total(text) or self._cells_of_translated_total(text)
        if total:
            if unfinished and len(text) < len(self.last_total) and self.listing is None:
                raise self.source.cut_line_error()
            self._take_total(number, text, total)
        elif unfinished and not text.endswith(" referenced"):  # SUSE's closing sentence
            raise self.source.cut_line_error()
        elif pid := _PID.match(text):
            self.close_without_total(number)
            self.listing = _Listing(number, pid[1])
        elif is_time(text):
            self.close_without_total(number)
            self.stamp = text
        elif self.listing and not self.listing.rows:
            self.listing.header = text.split()
        elif _START_OF_MAPPING_OR_TOTAL.match(text):
            raise self.source.error(f"damaged: {text[:50]!r} is no mapping or total", number)

    def close_without_total(self, number: int) -> None:
        """End a process that has no total. That is sound only for a whole listing of -q."""
        listing = self.listing
        if listing is None:
            return
        if not listing.rows and not listing.header:
            raise self.source.error(
                f"process {listing.pid} has no mappings: the file is cut, or pmap could not read "
                "them; run it as the process's user or as root",
                listing.line,
            )
        if listing.header or self.last_total or not listing.has_stack:
            raise self.source.error("cut short: the mappings end without a total", number)
        self._add_process(listing.line, _sum_of_rows(listing))

    def _cells_of_translated_total(self, text: str) -> list[str]:
        """Return the cells of a total in an unknown language, which must follow mappings."""
        if not self.listing or not self.listing.rows:
            return []
        if match := _TOTAL_IN_ANY_LANGUAGE.fullmatch(text):
            cells = match["cells"].split()
            if len(cells) >= _EXTENDED_CELLS or text.endswith("K"):
                return cells
        return []

    def _take_mapping(self, number: int, mapping: re.Match[str]) -> None:
        if self.listing is None:
            self.listing = _Listing(number, pid=None)
        listing = self.listing
        cells = mapping["cells"].split()
        listing.is_smaps = mapping.re is _SMAPS_MAPPING
        if "stack" in mapping.string:
            listing.has_stack = True
        if listing.is_smaps and len(cells) < _LEAST_SMAPS_CELLS:
            raise self.source.error("damaged: the mapping lacks columns", number)
        # Before procps 3.3.13, each mapping may come a second time, with zeros.
        listing.rows.setdefault(mapping["address"], cells)

    def _take_total(self, number: int, text: str, cells: list[str]) -> None:
        if text.endswith("KB"):
            memory = self._smaps_memory(number, cells)
        elif self._lacks_columns(text, cells):
            raise self.source.error("cut short: the total lacks columns", number)
        else:
            memory = _memory(cells)
        self.last_total = text
        extended = _EXTENDED_TOTAL.search(text)
        self._add_process(number, memory, text[: extended.start()] if extended else "")

    def _lacks_columns(self, total: str, cells: list[str]) -> bool:
        if len(cells) < _EXTENDED_CELLS and _EXTENDED_TOTAL.search(total):
            return True
        if not self.listing or not self.listing.rows:
            return False
        first_row, *_ = self.listing.rows.values()
        return len(cells) < len(first_row)

    def _smaps_memory(self, number: int, cells: list[str]) -> _Memory:
        """Return the rows' sum: before procps 4.0.4 a total of -X includes earlier processes."""
        total_kib = int(cells[0])
        earlier_kib = self.last_smaps_total_kib
        self.last_smaps_total_kib = total_kib
        if not self.listing or not self.listing.rows:
            if cells[1] == cells[2]:  # Rss and Pss of -X, or the two page sizes of -XX
                raise self.source.error("no header says which is RSS; record with pmap -x", number)
            return _Memory(total_kib, int(cells[1]))
        memory = _sum_of_rows(self.listing)
        if total_kib not in (memory.size_kib, earlier_kib + memory.size_kib):
            cause = f"the mappings add up to {memory.size_kib} KiB, not {total_kib}"
            raise self.source.error(f"rows are missing: {cause}", number)
        return memory

    def _add_process(self, line: int, memory: _Memory, before_total: str = "") -> None:
        pid = self.listing.pid if self.listing else None
        stamp = self.stamp or before_total
        self.processes.append(Process(line, pid, bool(self.stamp), stamp, *memory))
        self.listing = None
        self.stamp = ""


def _cells_of_total(text: str) -> list[str]:
    """Return the cells of a total line, or none for any other line."""
    if len(text) > _MAX_TOTAL_LENGTH:
        return []
    if match := _EXTENDED_TOTAL.search(text):
        return match["cells"].split()
    for pattern in _OTHER_TOTALS:
        if match := pattern.fullmatch(text):
            return match["cells"].split()
    return []


def _kib(cell: str) -> int | None:
    return None if cell == "-" else int(cell.removesuffix("K"))


def _memory(cells: list[str]) -> _Memory:
    """Return size and RSS. Of four bare cells, the second is busybox's PSS or procps 3.2's dash."""
    four_bare_cells = len(cells) == 4 and not cells[1].endswith("K")
    has_rss = len(cells) >= _EXTENDED_CELLS and not four_bare_cells
    return _Memory(_kib(cells[0]) or 0, _kib(cells[1]) if has_rss else None)


def _sum_of_rows(listing: _Listing) -> _Memory:
    if listing.is_smaps:
        rss_column = _rss_column(listing)
        mappings = [_smaps_row_memory(cells, rss_column) for cells in listing.rows.values()]
    else:
        mappings = [_memory(cells) for cells in listing.rows.values()]
    size_kib = sum(mapping.size_kib for mapping in mappings)
    resident = [mapping.rss_kib for mapping in mappings if mapping.rss_kib is not None]
    return _Memory(size_kib, sum(resident) if len(resident) == len(mappings) else None)


def _smaps_row_memory(cells: list[str], rss_column: int) -> _Memory:
    has_rss = 0 < rss_column < len(cells)
    return _Memory(_kib(cells[0]) or 0, _kib(cells[rss_column]) if has_rss else None)


def _rss_column(listing: _Listing) -> int:
    """Return where Rss stands among the cells of -X or -XX, which start with Size."""
    if "Rss" in listing.header and "Size" in listing.header:
        return listing.header.index("Rss") - listing.header.index("Size")
    # -q leaves no header. In -XX two page sizes, equal and never 0, stand before Rss.
    has_page_sizes = all(cells[1] == cells[2] != "0" for cells in listing.rows.values())
    return 3 if has_page_sizes else 1
