"""The words for growth in a soak test, with amounts and lengths in units that suit their size."""

from collections.abc import Iterable

from analysis import wording
from analysis.doubts import Doubt
from analysis.vocabulary import LEAST_SAMPLES

_SUBJECTS = {"rss_kib": "memory", "fds": "the number of descriptors"}
_MEMORY_UNITS = {"GiB": 2.0**20, "MiB": 2.0**10, "KiB": 1.0, "B": 2.0**-10}  # in KiB
_TIME_UNITS = {"days": 24.0, "h": 1.0, "min": 1 / 60, "s": 1 / 3600}  # in hours
_EACH = {"hour": "an hour", "request": "a request", "sample": "a sample"}

NO_TIMES = Doubt(
    "The samples have no times, so growth is given for each sample. Set interval_s to the seconds "
    "between two samples, or print the date before each.",
    "no times",
)


def subject(y: str) -> str:
    """Return a quantity as the subject of a sentence."""
    return _SUBJECTS.get(y, y)


def amount_unit(y: str, amount: float) -> tuple[str, float]:
    """Return the unit for an amount of `y`, and its size in the column's own unit."""
    if y != "rss_kib":
        return "", 1.0
    fitting = (unit for unit in _MEMORY_UNITS.items() if abs(amount) >= unit[1])
    return next(fitting, ("KiB", 1.0))


def length_unit(amount: float, per: str) -> tuple[str, float]:
    """Return the unit for so many hours, requests or samples, and its size in those."""
    if per != "hour":
        return f"{per}s", 1.0
    fitting = (unit for unit in _TIME_UNITS.items() if amount >= 2 * unit[1])
    return next(fitting, ("s", _TIME_UNITS["s"]))


def length(amount: float, per: str = "hour") -> str:
    """Return so many hours, requests or samples in words, as `6.0 min`."""
    unit, size = length_unit(amount, per)
    if per != "hour":
        return f"{amount:,.0f} {unit}"
    return f"{wording.number(amount / size, 2)} {unit}"


def rate(y: str, per: str, estimate: float | None, low: float | None, high: float | None) -> str:
    """Return a growth with its bounds, as `144 MiB an hour (95% interval 141 to 147)`."""
    unit, size = amount_unit(y, max(abs(low or 0), abs(high or 0)))
    scaled = [(value or 0) / size for value in (estimate, low, high)]
    return wording.interval(scaled[0], scaled[1], scaled[2], f"{unit} {_EACH[per]}".strip())


def too_short(y: str, samples: int, least_s: float | None) -> Doubt:
    """Return why so few samples, or so short a run, get no estimate."""
    least = f"{LEAST_SAMPLES} samples" + (f" over {least_s:g} s" if least_s else "")
    text = f"The run is too short, with {wording.count(samples, 'sample')} of {subject(y)}"
    return Doubt(f"{text}. A verdict takes at least {least}.", "no interval", metrics=[y])


def sawtooth(y: str, falls: int) -> Doubt:
    """Return that the estimate follows the lows, and what else a sawtooth could be."""
    text = (
        f"There are {falls:,} sharp falls in {subject(y)}, as a garbage collector makes them, so "
        "the growth is that of the lows. If they are restarts, the rises may be a leak."
    )
    return Doubt(text, "sawtooth", metrics=[y])


def few_falls(y: str, per: str, falls: Iterable[float]) -> Doubt:
    """Return that a few sharp falls leave the verdict open."""
    times = wording.listing((length(fall, per) for fall in falls), 4)
    text = (
        f"After {times}, {subject(y)} falls sharply. If a garbage collector did that, the run has "
        "too few collections to judge. If the process restarted or the load ended, choose one "
        "stretch with warmup_s and until_s."
    )
    return Doubt(text, "few falls", metrics=[y])


def late_rise(y: str) -> Doubt:
    """Return that a rise ended too late, or not yet, to tell what follows it."""
    text = (
        f"The rise of {subject(y)} slows or stops, as a cache's does, but too late to show what "
        "follows. If the load ended before the samples did, set until_s."
    )
    return Doubt(text, "late rise", metrics=[y])


def noise(y: str, per: str, estimate: float, low: float, high: float) -> Doubt:
    """Return the interval that allows both a leak and none."""
    growth = rate(y, per, estimate, low, high)
    text = f"The samples allow both a leak and none: {subject(y)} changes by {growth}."
    return Doubt(text, "noise", metrics=[y])
