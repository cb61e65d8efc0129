"""The layouts of pmap: procps in every mode and language, busybox and SUSE."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from analysis.readers.loops import is_time
from analysis.readers.source import Source

_K = "[KkКკ]"
# An atomic group, since Python before 3.11.5 matches a possessive repeat of a group wrongly.
_CELLS = r"(?P<cells>(?>(?:\s++(?:\d{1,18}K?|-)(?!\S))+))"
_TOTAL_WORD = "(?:totalt?|gesamt|razem|загалом|tổng|სულ|총계|总计|合計|всего|итого)"
_KB = "(?:kB|ko|кБ|კბ)"
_PID = re.compile(r"(\d{1,8}):(?:\s|$)")
_MAPPING = re.compile(rf"(?P<address>[0-9a-f]{{8,16}}){_CELLS}\s+[r-][w-][x-]")
_SMAPS = re.compile(  # -X and -XX
    rf"(?P<address>[0-9a-f]{{8,16}})\s+[r-][w-][x-][ps]\s+[0-9a-f]+\s+\w+:\w+\s+\d+{_CELLS}"
)
_SMAPS_TOTAL = re.compile(r"(?P<cells>(?>(?:\d{1,18}\s++){5,}))KB")
_TOTAL = re.compile(rf"(?:^|\s)(?:{_TOTAL_WORD}\s+{_KB}|{_KB}\s+{_TOTAL_WORD}){_CELLS}$")
_OTHER_TOTALS = (
    re.compile(r"total(?P<cells>(?:\s++\d{1,18}){4})"),  # busybox
    re.compile(r"Total:(?P<cells>(?:\s++\d{1,18}K){3,5})"),  # SUSE
    re.compile(rf"{_TOTAL_WORD}\s\s++(?P<cells>\d{{1,18}}) ?{_K}"),  # plain
    re.compile(rf"\D{{2,20}}: (?P<cells>\d{{1,18}}) ?{_K}(?:\s\D+: \d+ ?{_K}){{2}}"),  # -d
    re.compile(r"mapped: (?P<cells>\d{1,18})K"),  # busybox
)
_ANY_TOTAL = re.compile(rf"[^\W\d]+(?:\s+[^\W\d]+)?{_CELLS}")  # in any language, after mappings
_MAX_LINE_LENGTH = 1000  # of a total


class Process(NamedTuple):
    """One process at one moment."""

    line: int
    pid: str | None
    after_time: bool  # a time stamp precedes it
    size_kib: int
    rss_kib: int | None


@dataclass
class _Listing:
    """A process whose total has not come yet."""

    line: int
    pid: str | None
    header: list[str] = field(default_factory=list)
    rows: dict[str, list[str]] = field(default_factory=dict)  # cells by address
    smaps: bool = False
    has_stack: bool = False


def matches(head: str) -> bool:
    """Whether one of the first lines is a mapping or a total, or all there is is `PID: command`."""
    lines = [line[:_MAX_LINE_LENGTH].strip() for line in head[:4000].split("\n", 20)[:20]]
    if any(_MAPPING.match(line) or _SMAPS.match(line) or _total(line) for line in lines):
        return True
    return re.match(r"\d{1,8}:   \S", head) is not None and len(head.splitlines()) <= 3


def processes(source: Source) -> list[Process]:
    """Every process of every sample, in the file's order."""
    parser = _Parser(source)
    number = 1
    for number, line in source.lines():
        if text := line.strip():
            parser.take(number, text)
    parser.close_quiet(number)
    if not parser.found:
        raise source.error("cut short: no process is listed to its end", number)
    return parser.found


class _Parser:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.found: list[Process] = []
        self.listing: _Listing | None = None
        self.after_time = False
        self.last_total = ""
        self.last_smaps_total_kib = 0

    def take(self, number: int, text: str) -> None:
        unfinished = number == self.source.unfinished_line
        if mapping := _MAPPING.match(text) or _SMAPS.match(text):
            if unfinished and not text.endswith("]"):
                raise self.source.cut()
            self._take_mapping(number, mapping)
        elif cells := _total(text) or self._foreign_total(text):
            if unfinished and len(text) < len(self.last_total) and self.listing is None:
                raise self.source.cut()
            self._take_total(number, text, cells)
        elif unfinished and not text.endswith(" referenced"):  # SUSE's closing sentence
            raise self.source.cut()
        elif pid := _PID.match(text):
            self.close_quiet(number)
            self.listing = _Listing(number, pid[1])
        elif is_time(text):
            self.close_quiet(number)
            self.after_time = True
        elif self.listing and not self.listing.rows:
            self.listing.header = text.split()
        elif re.match(r"[0-9a-f]{12,16}\s|total\b", text):
            raise self.source.error(f"damaged: {text[:50]!r} is no mapping or total", number)

    def close_quiet(self, number: int) -> None:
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
        self._add(listing.line, *_sum_of_rows(listing))

    def _foreign_total(self, text: str) -> list[str]:
        if self.listing and self.listing.rows and (match := _ANY_TOTAL.fullmatch(text)):
            cells = match["cells"].split()
            return cells if len(cells) >= 3 or text.endswith("K") else []
        return []

    def _take_mapping(self, number: int, mapping: re.Match[str]) -> None:
        listing = self.listing = self.listing or _Listing(number, None)
        cells = mapping["cells"].split()
        listing.smaps = mapping.re is _SMAPS
        listing.has_stack |= "stack" in mapping.string
        if listing.smaps and len(cells) < 4:
            raise self.source.error("damaged: the mapping lacks columns", number)
        # Before procps 3.3.13, each mapping may come a second time, with zeros.
        listing.rows.setdefault(mapping["address"], cells)

    def _take_total(self, number: int, text: str, cells: list[str]) -> None:
        listing = self.listing
        first_row = next(iter(listing.rows.values()), cells) if listing else cells
        if text.endswith("KB"):
            sizes = self._smaps_sizes(number, cells)
        elif len(cells) < len(first_row) or (_TOTAL.search(text) and len(cells) < 3):
            raise self.source.error("cut short: the total lacks columns", number)
        else:
            sizes = _sizes(cells)
        self.last_total = text
        self._add(number, *sizes)

    def _smaps_sizes(self, number: int, cells: list[str]) -> tuple[int, int | None]:
        """Before procps 4.0.4 each total of -X includes the earlier processes, so add the rows."""
        total_kib, earlier_kib = int(cells[0]), self.last_smaps_total_kib
        self.last_smaps_total_kib = total_kib
        if not self.listing or not self.listing.rows:
            if cells[1] == cells[2]:  # Rss and Pss of -X, or the two page sizes of -XX
                raise self.source.error("no header says which is RSS; record with pmap -x", number)
            return total_kib, int(cells[1])
        size_kib, rss_kib = _sum_of_rows(self.listing)
        if total_kib not in (size_kib, earlier_kib + size_kib):
            raise self.source.error(
                f"rows are missing: the mappings add up to {size_kib} KiB, not {total_kib}", number
            )
        return size_kib, rss_kib

    def _add(self, line: int, size_kib: int, rss_kib: int | None) -> None:
        pid = self.listing.pid if self.listing else None
        self.found.append(Process(line, pid, self.after_time, size_kib, rss_kib))
        self.listing, self.after_time = None, False


def _total(text: str) -> list[str]:
    """The cells of a total line, or none."""
    if len(text) > _MAX_LINE_LENGTH:
        return []
    if match := _TOTAL.search(text) or _SMAPS_TOTAL.fullmatch(text):
        return match["cells"].split()
    matches = (pattern.fullmatch(text) for pattern in _OTHER_TOTALS)
    return next((match["cells"].split() for match in matches if match), [])


def _kib(cell: str) -> int | None:
    return None if cell == "-" else int(cell.removesuffix("K"))


def _sizes(cells: list[str]) -> tuple[int, int | None]:
    """Size and RSS. With four bare cells, the second is busybox's PSS or procps 3.2's dash."""
    has_rss = len(cells) >= 3 and (len(cells) != 4 or cells[1].endswith("K"))
    return _kib(cells[0]) or 0, _kib(cells[1]) if has_rss else None


def _sum_of_rows(listing: _Listing) -> tuple[int, int | None]:
    rows = listing.rows.values()
    if listing.smaps:
        at = _rss_column(listing)
        sizes = [(_kib(row[0]) or 0, _kib(row[at]) if 0 < at < len(row) else None) for row in rows]
    else:
        sizes = [_sizes(row) for row in rows]
    resident = [rss for _, rss in sizes if rss is not None]
    return sum(size for size, _ in sizes), sum(resident) if len(resident) == len(sizes) else None


def _rss_column(listing: _Listing) -> int:
    if "Rss" in listing.header and "Size" in listing.header:
        return listing.header.index("Rss") - listing.header.index("Size")
    # -q leaves no header. In -XX two page sizes, equal and never 0, stand before Rss.
    return 3 if all(row[1] == row[2] != "0" for row in listing.rows.values()) else 1
