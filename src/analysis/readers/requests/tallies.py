"""Percentiles, pace and distinct counts over more values than fit in memory."""

import weakref
from os import SEEK_END
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from analysis.readers.requests.rows import filled

EXACT_LATENCIES = 250_000

# A float32 without its last 15 bits keeps 8 bits of mantissa. That makes a bin at most
# 1/256 of its value wide, and its middle at most 0.2% from anything in it.
_DROPPED_BITS = 15
_HALF_A_BIN = 1 << (_DROPPED_BITS - 1)
_BINS = 1 << (31 - _DROPPED_BITS)

_PACE_ROWS_PER_BATCH = 2000
_PACE_LEAST_REQUESTS = 40
_SHORTEST_LATENCY_S = 1e-9  # 0 has no logarithm

_SMALL_IDS = 1 << 26
_HASH_BYTES_IN_MEMORY = 64 << 20
_SLICES = 32  # of the hashes' range, which are counted one at a time
_SLICE_STARTS = np.arange(_SLICES, dtype=np.uint64) * np.uint64(2**64 // _SLICES)

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


class _Batch(NamedTuple):
    latency_s: Floats
    requests: Ints | None  # None where each latency is of one request


class Latencies:
    """Keeps every latency up to EXACT_LATENCIES of them, and from then on a log histogram."""

    def __init__(self) -> None:
        self.total_s = 0.0
        self._batches: list[_Batch] = []
        self._rows = 0
        self._histogram: Floats | None = None

    def add(self, latency_s: Floats, requests: Ints | None = None) -> None:
        """Take in latencies, each of one request or of as many as `requests` says."""
        weighted_s = latency_s if requests is None else latency_s * requests
        self.total_s += float(weighted_s.sum())
        self._batches.append(_Batch(latency_s, requests))
        self._rows += len(latency_s)
        if self._rows > EXACT_LATENCIES:
            self._move_into_histogram()

    def quantiles(self, *shares: float) -> list[float]:
        """Return quantiles, interpolated between the two nearest requests as numpy does."""
        latency_s, requests = self._distribution()
        requests_up_to = np.cumsum(requests)
        ranks = np.array(shares) * (requests_up_to[-1] - 1)
        below = latency_s[requests_up_to.searchsorted(np.floor(ranks), "right")]
        above = latency_s[requests_up_to.searchsorted(np.ceil(ranks), "right")]
        return [float(value) for value in below + (above - below) * (ranks % 1)]

    def _move_into_histogram(self) -> None:
        if self._histogram is None:
            self._histogram = np.zeros(_BINS)
        for batch in self._batches:
            bits = np.abs(batch.latency_s.astype(np.float32)).view(np.int32)
            counts = np.bincount(bits >> _DROPPED_BITS, batch.requests)
            self._histogram[: len(counts)] += counts
        self._batches.clear()

    def _distribution(self) -> tuple[Floats, Floats]:
        """Return latencies in rising order, and the number of requests at each."""
        if self._histogram is not None:
            bins = np.flatnonzero(self._histogram).astype(np.int32)
            middles = ((bins << _DROPPED_BITS) + _HALF_A_BIN).view(np.float32)
            middles[bins == 0] = 0
            return middles.astype(np.float64), self._histogram[bins]
        latency_s = np.concatenate([batch.latency_s for batch in self._batches])
        requests = np.concatenate([_requests_of(batch) for batch in self._batches])
        order = np.argsort(latency_s)
        return latency_s[order], requests[order]


def _requests_of(batch: _Batch) -> Floats:
    if batch.requests is None:
        return np.ones(len(batch.latency_s))
    return batch.requests.astype(np.float64)


class Pace:
    """When successes end and how long they took, from an even sample of each batch."""

    def __init__(self) -> None:
        self._samples = [np.empty((3, 0))]  # each with a row of ends, latencies and weights

    def add(
        self, end_s: pl.Series, latency_s: Floats, ok: NDArray[np.bool_], requests: Ints | None
    ) -> None:
        """Take in rows, each of one request or of as many as `requests` says."""
        if requests is None:
            step = len(ok) // _PACE_ROWS_PER_BATCH + 1
            weights = np.where(ok[::step], step, 0)
        else:
            step = 1
            weights = np.where(ok, requests, 0)
        ends = end_s.gather_every(step).to_numpy()
        usable = (weights > 0) & ~np.isnan(ends)
        self._samples.append(np.stack([ends, latency_s[::step], weights])[:, usable])

    def start_ratios(self, start_s: float, end_s: float) -> tuple[float | None, float | None]:
        """Return the first quarter's rate and geometric mean latency, each over the rest's."""
        ends, latencies, weights = np.hstack(self._samples)
        if weights.sum() < _PACE_LEAST_REQUESTS or not end_s > start_s:
            return None, None
        moments, moment_of_row = np.unique(ends, return_inverse=True)
        quarter_s = start_s + (end_s - start_s) / 4

        def early_and_late_sums(values: Floats) -> tuple[float, float]:
            running_sum = np.append(0, np.bincount(moment_of_row, values).cumsum())
            early = float(np.interp(quarter_s, np.append(start_s, moments), running_sum))
            return early, float(running_sum[-1] - early)

        early_requests, late_requests = early_and_late_sums(weights)
        if not (early_requests > 0 and late_requests > 0):
            return None, None
        log_latencies = np.log(np.maximum(latencies, _SHORTEST_LATENCY_S))
        early_logs, late_logs = early_and_late_sums(weights * log_latencies)
        rate_ratio = 3 * early_requests / late_requests  # the rest lasts three times as long
        latency_ratio = np.exp(early_logs / early_requests - late_logs / late_requests)
        return rate_ratio, float(latency_ratio)


class DistinctIds:
    """Counts ids: a byte for each small whole number, and a 64-bit hash for any other id."""

    def __init__(self) -> None:
        self._seen = np.zeros(0, bool)
        self._hashes = SpooledTemporaryFile(_HASH_BYTES_IN_MEMORY)  # noqa: SIM115
        self._slice_offsets: list[Ints] = []  # for each batch, its slices' bounds in `_hashes`
        weakref.finalize(self, self._hashes.close)

    def add(self, ids: pl.Series) -> None:
        """Take in whole numbers or text. `7` and `" 7"` are the same id."""
        ids = filled(ids)
        if ids.dtype != pl.String:
            self._add_numbers(ids)
            return
        text = ids.str.strip_chars()
        numbers = text.str.strip_suffix(".0").cast(pl.Int64, strict=False)
        self._add_hashes(text.filter(numbers.is_null()))
        self._add_numbers(numbers.drop_nulls())

    def count(self) -> int:
        """Return how many different ids were added."""
        total = int(np.count_nonzero(self._seen))
        if self._slice_offsets:
            total += sum(self._count_slice(place) for place in range(_SLICES))
        return total

    def _add_numbers(self, ids: pl.Series) -> None:
        numbers = ids.to_numpy()
        if numbers.min(initial=0) < 0 or numbers.max(initial=0) >= _SMALL_IDS:
            small = (numbers >= 0) & (numbers < _SMALL_IDS)
            self._add_hashes(ids.filter(~small))
            numbers = numbers[small]
        needed = int(numbers.max(initial=0)) + 1
        if needed > len(self._seen):
            grown = np.zeros(min(2 * needed, _SMALL_IDS), bool)
            grown[: len(self._seen)] = self._seen
            self._seen = grown
        self._seen[numbers] = True

    def _add_hashes(self, ids: pl.Series) -> None:
        if ids.is_empty():
            return
        hashes = ids.hash().unique().sort().to_numpy()
        bounds = np.append(hashes.searchsorted(_SLICE_STARTS), len(hashes))
        start = self._hashes.seek(0, SEEK_END)
        self._slice_offsets.append(start + bounds * hashes.itemsize)
        self._hashes.write(hashes.tobytes())

    def _count_slice(self, place: int) -> int:
        """Return the number of different hashes in one slice of their range, over every batch."""
        pieces = []
        for offsets in self._slice_offsets:
            start, end = offsets[place], offsets[place + 1]
            self._hashes.seek(start)
            pieces.append(self._hashes.read(end - start))
        return pl.Series(np.frombuffer(b"".join(pieces), np.uint64)).n_unique()
