"""The parameters of a soak test."""

import re
from typing import Any, NamedTuple

from analysis.errors import DataError
from analysis.notebook.parameters import as_number
from analysis.runs.tables.sample_headings import kib_in
from analysis.units import scale_of

_KIB_PER_MIB = 1024
_AMOUNT = re.compile(r"(?P<number>.*?) ?(?P<unit>[A-Za-z]*)")


class SoakLimits(NamedTuple):
    """What to keep of the samples, and the `ceilings` of the quantities. A 0 is no limit."""

    process: str
    interval_s: float
    warmup_s: float
    until_s: float
    tolerance: float
    ceilings: dict[str, float]


def read_soak_limits(
    *,
    process: Any = "",
    interval_s: Any = 0,
    warmup_s: Any = 0,
    until_s: Any = 0,
    tolerance: Any = 0.05,
    memory_limit_mib: Any = 0,
    descriptor_limit: Any = 0,
) -> SoakLimits:
    """Return the parameters of the notebook `soak` as numbers. A 0 leaves one unset.

    Parameters
    ----------
    process : str or int
        The name or pid of the process, or the container, to judge.
    interval_s, warmup_s, until_s : float or str
        The time between samples that have none, and the stretch to keep, as `90` or `5 min`.
    tolerance : float or str
        The growth that does not matter, as `0.05` or `5%`.
    memory_limit_mib : float or str
        The memory that the process may have, as `512` or `2 GiB`.
    descriptor_limit : float or str
        The descriptors that it may have.

    Returns
    -------
    SoakLimits
        The same names, but with the two limits as `ceilings`, by the columns `rss_kib` and `fds`.
    """
    ceilings = {
        "rss_kib": _amount("memory_limit_mib", memory_limit_mib) * _KIB_PER_MIB,
        "fds": as_number("descriptor_limit", descriptor_limit or 0, least=0),
    }
    return SoakLimits(
        process=str(process or "").strip(),
        interval_s=_amount("interval_s", interval_s),
        warmup_s=_amount("warmup_s", warmup_s),
        until_s=_amount("until_s", until_s),
        tolerance=as_number("tolerance", tolerance, least=0, below=1),
        ceilings={y: ceiling for y, ceiling in ceilings.items() if ceiling},
    )


def _amount(name: str, value: Any) -> float:
    """Return a time or a size in the unit in which its `name` ends, whichever it was typed in."""
    amount = _AMOUNT.fullmatch(str(value or 0).strip())
    if amount is None or not (amount["unit"] and amount["number"]):
        return as_number(name, value or 0, least=0)
    if name.endswith("_s"):
        scale = scale_of(name, "min" if amount["unit"] == "m" else amount["unit"])
    else:
        scale = (kib_in(amount["unit"]) or 0) / _KIB_PER_MIB
    if not scale:
        raise DataError(f"{name} cannot be in {amount['unit']!r}; give it as a number")
    return as_number(name, amount["number"], least=0) * scale
