"""What the readers of load generators' summaries share."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from analysis.errors import DataError
from analysis.readers.reading import Reading
from analysis.readers.source import MIB, Source

MAX_SUMMARY_LENGTH = 8 * MIB

NUMBER = r"\d{1,18}(?:\.\d{1,18})?"
COUNT = r"\d{1,18}"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "m": 60, "min": 60}
_SECONDS |= {"s": 1, "sec": 1, "secs": 1, "h": 3600, "hr": 3600, "10 sec": 10, "10 min": 600}
_TIME_PART = re.compile(rf"({NUMBER}) ?({'|'.join(_SECONDS)})(?![a-z])")
TIME = rf"(?:{NUMBER} ?(?:{'|'.join(_SECONDS)})(?![a-z])){{1,3}}"
_RANK = re.compile(rf"p\(?({NUMBER})\)?|({NUMBER})th|med(?:ian)?")
SIZE = rf"{NUMBER} ?(?:[KMGTP]i?B|B|bytes)"


class Summary:
    """A tool's report of one run, as text with single spaces and no indentation."""

    def __init__(self, source: Source) -> None:
        self.source = source
        lines, length = [], 0
        for number, line in source.lines():
            if (length := length + len(line) + 1) > MAX_SUMMARY_LENGTH:
                raise source.error(
                    f"a summary is over the limit of {MAX_SUMMARY_LENGTH // MIB} MiB", number
                )
            lines.append(" ".join(line.split()))
        self.text = "\n".join(lines)

    def all(self, pattern: str) -> list[re.Match[str]]:
        """Every line that starts with `pattern`."""
        return list(re.finditer(f"^(?:{pattern})", self.text, re.MULTILINE))

    def find(self, pattern: str) -> re.Match[str] | None:
        """The line that starts with `pattern`, which a report has at most once."""
        found = self.all(pattern)
        if len(found) > 1:
            raise self.error("a second run starts here; save each in a file of its own", found[1])
        return found[0] if found else None

    def need(self, pattern: str, what: str) -> re.Match[str]:
        """As `find`, for a line that every whole report has."""
        if match := self.find(pattern):
            return match
        raise self.error(f"cut short or interrupted: there is no {what}")

    def percentiles(self, pattern: str) -> dict[str, float | None]:
        """From the lines that give a percentage and then a time. The first of each counts."""
        return {line[1]: seconds(line[2]) for line in reversed(self.all(pattern))}

    def error(self, cause: str, at: re.Match[str] | None = None) -> DataError:
        """The error to raise about a line, by default the last."""
        return self.source.error(cause, self.text.count("\n", 0, at.start() if at else None) + 1)


class Document:
    """A tool's report as JSON."""

    def __init__(self, source: Source, content: Any) -> None:
        self.source = source
        self.content = content

    def get(self, *keys: str) -> Any:
        """What stands under `keys`, or None."""
        value = self.content
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def number(self, *keys: str) -> float | None:
        """A number that the report may leave out."""
        return None if self.get(*keys) is None else self.need(*keys)

    def need(self, *keys: str) -> float:
        """A number that every report has."""
        value = self.get(*keys)
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e19:
            raise self.source.error(f"{'.'.join(keys)} should be a number, not {value!r:.40}")
        return value

    def percentiles(self, *keys: str, unit_s: float = 1) -> dict[str, float | None]:
        """From an object with keys such as `p99.9`, `p(95)`, `99th` or `median`."""
        names = self.get(*keys)
        found = map(_RANK.fullmatch, names if isinstance(names, dict) else ())
        return {
            key[1] or key[2] or "50": (self.number(*keys, key[0]) or 0) * unit_s
            for key in filter(None, found)
        }

    def counts(self, *keys: str) -> dict[str, int]:
        """An object whose values count its keys."""
        if not isinstance(names := self.get(*keys), dict):
            raise self.source.error(f"{'.'.join(keys)} is missing")
        return {name: int(self.need(*keys, name)) for name in names}


def seconds(text: str) -> float | None:
    """`1.5ms`, `0.2 secs` or `1m30s`. Tools print 0 or NaN for a time that they did not measure."""
    parts = _TIME_PART.findall(text)
    return math.fsum(float(amount) * _SECONDS[unit] for amount, unit in parts) or None


def size(text: str) -> int:
    """The bytes in `1.50GB` or `3 KiB`. These tools all mean powers of 1024."""
    amount = text.rstrip("KMGTPiBbytes ")
    unit = text.removeprefix(amount).strip()[0].upper()
    return round(float(amount) * (1 << 10 * "BKMGTP".index(unit)))


def by_outcome(statuses: Mapping[str, int]) -> tuple[int, int]:
    """How many requests had a status from 200 to 399, and how many any other."""
    ok = sum(count for code, count in statuses.items() if re.fullmatch(r"[23]\d\d", code))
    return ok, sum(statuses.values()) - ok


def client_reading(
    tool: str,
    *,
    ok: int,
    failed: int,
    mixed_in: int,
    duration_s: float | None,
    mean_s: float | None,
    percentiles_s: Mapping[str, float | None],
    received: int | None = None,
    payload: int | None = None,
    protocol: str | None = None,
    connections: int | None = None,
    warnings: Iterable[str] = (),
) -> Reading:
    """A summary's figures as every load generator's.

    `percentiles_s` goes by percentages, such as `99.9`. `mixed_in` counts the failures that are
    part of the times and of `payload`, the bytes that goodput counts.
    """
    ranked = sorted((float(rank), time) for rank, time in percentiles_s.items() if time and ok)
    percentiles = {
        f"p{rank:.8g}_latency_s".replace(".", "_"): time for rank, time in ranked if 0 < rank < 100
    }
    doubts = list(warnings)
    if not ok:
        doubts.append("no request succeeded")
    elif mixed_in:
        doubts.append(
            f"{tool} mixes {mixed_in} failed requests into its response times and bytes, so those "
            "times are not of successes alone and goodput is unknown; record a log of each request"
        )
    values = {
        "requests_ok": ok,
        "requests_failed": failed,
        "duration_s": duration_s or None,
        "mean_latency_s": mean_s or None if ok else None,
        "p50_latency_s": None,
        "p99_latency_s": None,
        **percentiles,
        "bytes": received,
        "bytes_ok": 0 if not ok else None if mixed_in else payload,
        "connections": connections,
        "connections_held": None,
        "protocol": protocol,
        "page_load_s": None,
    }
    return Reading("client", tool, values, tuple(doubts))
