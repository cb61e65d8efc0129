"""What perf stat's three layouts have in common: runs made of counter rows."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

MISSING = r"<not (?:counted|supported)>"
STAMP = r"\d{1,9}\.\d{9}"  # of -I; it has a dot in every locale
UNIT = r"msec|[mun]s|sec|bytes|'?[A-Z][A-Za-z]{0,7}"
CPU = r"CPU\d+"
CPU_GROUP = r"S\d+(?:-[A-Z]+-?\d+)*|N\d+"  # a count of CPUs follows it
THREAD = r".{0,64}-\d+"
STARTED = "# started on "

# perf prints counts with 0, 2 or 6 decimals and every locale's last group has 3 digits, so a
# number shows by itself whether its last mark is the decimal one.
_FRACTION = re.compile(r"[.,](\d{1,2}|\d{4,})$")
_NOT_DIGIT = re.compile(r"\D")
_PART_OF_MACHINE = re.compile(rf"{CPU}|(?:{CPU_GROUP})(?:\W+\d+)?")

Scope = tuple[float | None, str, str]


class Row(NamedTuple):
    """One counter, in one interval, on one CPU or thread."""

    line: int
    event: str
    value: float | None  # an int where no fraction was printed
    unit: str = ""
    stamp_s: float | None = None
    place: str = ""  # the CPU, core, socket or thread
    cgroup: str = ""
    share: float = 1.0  # of the time, during which it was counted
    cpus_utilized: float | None = None

    @property
    def scope(self) -> Scope:
        """When and where the event was counted, as a key."""
        return self.stamp_s, self.place, self.cgroup


@dataclass
class Run:
    """What one call of perf stat printed."""

    line: int
    rows: list[Row] = field(default_factory=list)
    elapsed_s: float | None = None
    system_wide: bool = False
    repeated: bool = False  # by -r


def parse_count(text: str) -> float | None:
    """Return a counter's value in any locale; None for `<not counted>` and `<not supported>`."""
    if text.isdecimal():
        return int(text)
    if text.startswith("<"):
        return None
    digits = int(_NOT_DIGIT.sub("", text))
    if fraction := _FRACTION.search(text):
        return float(digits / 10 ** len(fraction[1]))
    return digits


def parse_decimal(text: str) -> float:
    """Return a time, metric or percentage, whose digits perf never groups."""
    return float(text.replace(",", "."))


def is_cpu(place: str) -> bool:
    """Return whether a row's place is part of the machine, as opposed to a thread."""
    return _PART_OF_MACHINE.fullmatch(place) is not None
