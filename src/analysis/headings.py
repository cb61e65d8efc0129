"""What an everyday heading means: the words for a quantity, and a unit."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from analysis.units import scale_of
from analysis.vocabulary import METRICS


class Meaning(NamedTuple):
    """Our column for a heading, and the unit that the heading states, if any.

    `is_remainder` says that ours is what is left: the requests less those that failed, or 100%
    less the successes. `may_be_one_request` marks a time that is not called a mean or the like.
    """

    ours: str
    unit: str = ""
    scale: float = 1.0
    is_remainder: bool = False
    may_be_one_request: bool = False

    @property
    def is_surely_of_runs(self) -> bool:
        """Whether the heading alone shows a figure of a whole run."""
        return bool(self.unit) and not self.may_be_one_request


_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z\d])|(?<=[a-z]{3})(?=[A-Z])")
_PER = re.compile(r"(?i)[\s_-]per[\s_-]|\s*/\s*")
_WORD = re.compile(r"(?i)\dxx|p?\d+(?:[._]\d+)?(?:th|%)?|/?[^\W\d_]+|%")
_FILLERS = frozenset({"in", "of", "http", "num", "number", "no", "n", "count", "total"})

_REQUESTS = r"(?:req(?:uest)?s?|responses|samples|transactions|queries|ops)"
_FAILED = r"(?:err(?:or)?s?|fail(?:s|ed|ures?)?|ko|timeouts?|non 2xx(?: 3xx)?|5xx)"
_SUCCEEDED = r"(?:ok|success(?:es|ful)?|succeeded)"
_SHARE = r"(?:rate|ratio|share|fraction|percentage)"
_MEAN = r"(?:avg|average|mean)"
_LATENCY = r"(?:lat(?:ency)?|rt|resp(?:onse)?(?: ?time)?|req(?:uest)? (?:time|duration|latency))"
_PERCENTILE = (
    r"(?:median|med|p ?(?P<after_p>\d[\d._]*)"
    r"|(?P<number>\d[\d._]*)(?:th|%|(?= p))(?: (?:percentile|pct|line))?)"
)
_TIME_AT_PERCENTILE = re.compile(rf"(?:{_LATENCY} )?{_PERCENTILE}(?: {_LATENCY}| time)?")


def _of_requests(words: str) -> str:
    return rf"(?:{_REQUESTS} )?{words}(?: {_REQUESTS})?"


# The first whose words and unit both fit counts. An `error` may be a code or a margin.
_QUANTITIES = {
    r"rep|repeat|replicat(?:e|ion)|trial|iter(?:ation)?|round|run": Meaning("repetition"),
    rf"(?!err(?:or)?$|fail(?:ure)?$|timeout$){_of_requests(_FAILED)}": Meaning("requests_failed"),
    rf"{_of_requests(_FAILED)}(?: {_SHARE})?": Meaning("failed_percent"),
    rf"{_REQUESTS} {_SUCCEEDED}|{_SUCCEEDED} {_REQUESTS}|successes": Meaning("requests_ok"),
    rf"{_of_requests(_SUCCEEDED)}(?: {_SHARE})?": Meaning("failed_percent", is_remainder=True),
    _REQUESTS: Meaning("requests_ok", is_remainder=True),
    rf"(?:{_MEAN} ?)?(?:{_REQUESTS}(?: rate)?|throughput|rate|)": Meaning("requests_per_s"),
    rf"(?:{_MEAN} )?(?:goodput|throughput|transfer(?: rate)?)": Meaning("goodput_mb_per_s"),
    rf"(?:{_LATENCY} )?{_MEAN}(?: {_LATENCY})?": Meaning("latency_mean_s"),
    _LATENCY: Meaning("latency_mean_s", may_be_one_request=True),
    r"plt|page load(?: time)?": Meaning("page_load_s"),
}
# Any other metric is known by its own name, as `speed_index_s` is in `speed_index_ms`.
_OWN_UNIT = re.compile(r"_(?:mb_per_s|per_s|s|kib|bytes)$")
_BY_STEM = {_OWN_UNIT.sub("", name): name for name in METRICS if _OWN_UNIT.search(name)}


@lru_cache(1024)
def meaning_of(heading: str) -> Meaning | None:
    """Return what a heading such as `p99_ms`, `Requests/sec` or `Error %` stands for."""
    for words, unit in _words_and_unit(heading):
        for meaning in _quantities(words):
            scale = scale_of(meaning.ours, unit) if unit else 1.0
            if scale and _is_enough(meaning, words, unit):
                return meaning._replace(unit=unit, scale=scale)
    return None


def _words_and_unit(heading: str) -> Iterator[tuple[str, str]]:
    """Yield each way to part a heading into words and a unit, which stands last or first."""
    spaced = _PER.sub("/", _CAMEL_HUMP.sub(" ", heading))
    found = _WORD.findall(re.sub(r"(?i)\btps\b", "rps", spaced))
    words = [word for word in found if word.lower() not in _FILLERS]
    if not words:
        return
    if len(words) < len(found) and re.fullmatch("(?i)err(or)?|fail(ure)?|timeout", words[0]):
        words[0] += "s"  # an `error count` is no code
    for start in range(max(len(words) - 2, 0), len(words)):  # `MB/s` is two words
        yield " ".join(words[:start]).lower(), "".join(words[start:])
    yield " ".join(words[1:]).lower(), words[0]
    yield " ".join(words).lower(), ""


def _quantities(words: str) -> Iterator[Meaning]:
    for spelling, meaning in _QUANTITIES.items():
        if re.fullmatch(spelling, words):
            yield meaning
    if match := _TIME_AT_PERCENTILE.fullmatch(words):
        digits = (match["after_p"] or match["number"] or "50").replace(".", "_")
        name = f"latency_p{re.sub(r'^99(?=[0-9])', '99_', digits)}_s"  # p999 is the 99.9th
        if name in METRICS:
            yield Meaning(name)
    stem = words.replace(" ", "_")
    if stem in _BY_STEM:
        yield Meaning(_BY_STEM[stem])


def _is_enough(meaning: Meaning, words: str, unit: str) -> bool:
    """Return whether a heading says what is counted, and tells a share from a count."""
    if meaning.ours == "requests_per_s":
        return bool(unit) and (bool(words) or not unit.startswith("/"))
    if meaning.ours == "failed_percent":
        return bool(unit or re.search(_SHARE, words))
    return True
