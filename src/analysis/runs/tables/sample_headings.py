"""What the headings of a table of samples mean: the time, the memory and the descriptors."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from analysis.readers.columns import Columns
from analysis.units import scale_of

TIME, DATE, MEMORY, FDS, PROCESS, PID, NUMBER = (
    *("time_s", "date", "rss_kib", "fds"),
    *("process", "pid", "sample"),
)


class Heading(NamedTuple):
    """A column by its name in the table, and the unit that its heading states, if any."""

    name: str
    unit: str = ""
    is_mapped: bool = False


# Of several columns for one of ours, the one that fits the earliest spelling counts.
_SPELLINGS = (
    (TIME, r"(?:date|unix|epoch)? ?time ?(?:stamp)?|ts|epoch|unix|when"),
    (TIME, r"elapsed(?: time)?|time elapsed|up ?time|t|"),
    (DATE, r"date|day"),
    (MEMORY, r"(?:vm ?|mem(?:ory)? )?(?:rss|res|resident)(?: mem(?:ory)?)?"),
    (MEMORY, r"(?:mem(?:ory)? )?(?:pss|working)(?: mem(?:ory)?)?|mem(?:ory)?|ram|memusage"),
    (MEMORY, r"heap"),
    (FDS, r"n?fds?|(?:file )?(?:descriptors?|handles?)|files"),
    (PROCESS, r"|container|pod|command|comm|cmd|service|name|(?:container|pod|service) name"),
    (PID, r"pid"),
    (NUMBER, r"sample|tick"),
)
_FILLERS = re.compile(
    r"in|of|used|usage|size|set|open|count|num|number|nr|n|process|proc|server|utc|iso|local"
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")
_WORD = re.compile(r"[^\W_]+|%")
_SIZE_UNIT = re.compile(r"(?P<prefix>[kmgt])(?:ilo|ega|iga|era)?i?(?:b|bytes?)?|b|bytes?")


def sample_headings(headings: Mapping[str, str], columns: Columns) -> dict[str, Heading]:
    """Return the column for each of ours that a table has, given its headings by their names."""
    found = {}
    for ours in (TIME, MEMORY, FDS, PROCESS):
        entry = columns.get(ours)
        if entry and entry.theirs in headings:
            found[ours] = Heading(entry.theirs, entry.unit, is_mapped=True)
    for ours, spelling in _SPELLINGS:
        for name, heading in headings.items():
            words, unit = _words_and_unit(heading, ours)
            is_named = bool(words or unit) or name == ours
            if is_named and name not in columns.ignored and re.fullmatch(spelling, words):
                found.setdefault(ours, Heading(name, unit))
    if TIME not in found and DATE in found:
        found[TIME] = found.pop(DATE)
    return found


def _words_and_unit(heading: str, ours: str) -> tuple[str, str]:
    words = _WORD.findall(_CAMEL_HUMP.sub(" ", heading).lower())
    words = [word for word in words if not _FILLERS.fullmatch(word)]
    last = words[-1] if words else ""
    is_time_unit = ours == TIME and scale_of(TIME, last)
    is_size_unit = ours == MEMORY and kib_in(last)
    if is_time_unit or is_size_unit:
        return " ".join(words[:-1]), last
    return " ".join(words), ""


def kib_in(unit: str) -> float | None:
    """Return the KiB in a unit of memory. As in ps, top and /proc, a kB is 1,024 bytes."""
    match = _SIZE_UNIT.fullmatch(unit.lower())
    if match is None:
        return None
    return 1024.0 ** ("bkmgt".index(match["prefix"] or "b") - 1)
