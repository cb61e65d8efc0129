"""Percentiles, pace and distinct counts over more values than fit in memory."""

import weakref
from os import SEEK_END
from tempfile import SpooledTemporaryFile

import numpy as np
import polars as pl
from numpy.typing import NDArray

EXACT_LATENCIES = 250_000

# A float32 without its last 15 bits keeps 8 bits of mantissa. That makes a bin at most
# 1/256 of its value wide, and its middle at most 0.2% from anything in it.
_DROPPED_BITS = 15
_BINS = 1 << (31 - _DROPPED_BITS)
_SMALL_IDS = 1 << 26
_HASH_BYTES_IN_MEMORY = 64 << 20
_PACE_PER_BATCH, _PACE_LEAST = 2000, 40
_SLICES = 32
_SLICE_STARTS = np.arange(_SLICES, dtype=np.uint64) * np.uint64(2**64 // _SLICES)

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


class Latencies:
    """Keeps every latency up to EXACT_LATENCIES of them, and from then on a log histogram."""

    def __init__(self) -> None:
        self.total_s = 0.0
        self._kept: list[tuple[Floats, Ints | None]] = []
        self._rows = 0
        self._histogram: Floats | None = None

    def add(self, latency_s: Floats, requests: Ints | None = None) -> None:
        """Take in latencies, each of one request or of as many as `requests` says."""
        self.total_s += float((latency_s if requests is None else latency_s * requests).sum())
        self._kept.append((latency_s, requests))
        self._rows += len(latency_s)
        if self._rows <= EXACT_LATENCIES:
            return
        if self._histogram is None:
            self._histogram = np.zeros(_BINS)
        for values, weights in self._kept:
            bins = np.abs(values.astype(np.float32)).view(np.int32) >> _DROPPED_BITS
            counts = np.bincount(bins, weights)
            self._histogram[: len(counts)] += counts
        self._kept.clear()

    def distribution(self) -> tuple[Floats, Floats]:
        """Latencies in rising order, and the number of requests at each."""
        if self._histogram is not None:
            bins = np.flatnonzero(self._histogram).astype(np.int32)
            middles = (bins << _DROPPED_BITS | 1 << (_DROPPED_BITS - 1)).view(np.float32)
            return np.where(bins, middles, 0).astype(np.float64), self._histogram[bins]
        values = np.concatenate([values for values, _ in self._kept])
        counts = np.concatenate([np.ones(len(v)) if n is None else n for v, n in self._kept])
        order = np.argsort(values)
        return values[order], counts[order].astype(np.float64)

    def quantiles(self, *shares: float) -> list[float]:
        """Interpolated between the two nearest requests, as numpy and pandas do."""
        values, counts = self.distribution()
        reached = np.cumsum(counts)
        ranks = np.array(shares) * (reached[-1] - 1)
        low, high = (values[reached.searchsorted(f(ranks), "right")] for f in (np.floor, np.ceil))
        return [float(value) for value in low + (high - low) * (ranks % 1)]


class Pace:
    """When successes end and how long they took, from an even sample of each batch."""

    def __init__(self) -> None:
        self._kept: list[Floats] = []

    def add(
        self, end_s: pl.Series, latency_s: Floats, ok: NDArray[np.bool_], requests: Ints | None
    ) -> None:
        """Take in rows, each of one request or of as many as `requests` says."""
        step = len(ok) // _PACE_PER_BATCH + 1 if requests is None else 1
        weights = ok[::step] * (step if requests is None else requests)
        rows = np.stack(
            [end_s.gather(np.arange(0, len(ok), step)).to_numpy(), latency_s[::step], weights]
        )
        self._kept.append(rows[:, (weights > 0) & ~np.isnan(rows[0])])

    def start_ratios(self, start_s: float, end_s: float) -> tuple[float | None, float | None]:
        """The first quarter's rate and geometric mean latency, each over the rest's."""
        ends, latencies, weights = np.hstack([np.empty((3, 0)), *self._kept])
        if weights.sum() < _PACE_LEAST or not end_s > start_s:
            return None, None
        times, at = np.unique(ends, return_inverse=True)
        sums = (weights, weights * np.log(np.maximum(latencies, 1e-9)))
        done, logs = (np.append(0, np.bincount(at, each).cumsum()) for each in sums)
        quarter, times = start_s + (end_s - start_s) / 4, np.append(start_s, times)
        early, early_logs = (np.interp(quarter, times, curve) for curve in (done, logs))
        if not 0 < early < done[-1]:
            return None, None
        late, late_logs = done[-1] - early, logs[-1] - early_logs
        return float(3 * early / late), float(np.exp(early_logs / early - late_logs / late))


class Distinct:
    """Counts ids: a byte for each small whole number, and a 64-bit hash for any other id."""

    def __init__(self) -> None:
        self._seen = np.zeros(0, bool)
        self._hashes = SpooledTemporaryFile(_HASH_BYTES_IN_MEMORY)  # noqa: SIM115
        self._offsets: list[Ints] = []
        weakref.finalize(self, self._hashes.close)

    def add(self, ids: pl.Series) -> None:
        """Take in whole numbers or text. `7` and `" 7"` are the same id."""
        ids = ids.drop_nulls()
        if ids.dtype == pl.String:
            text = ids.str.strip_chars()
            ids = text.str.strip_suffix(".0").cast(pl.Int64, strict=False)
            self._add_hashes(text.filter(ids.is_null()))
            ids = ids.drop_nulls()
        numbers = ids.to_numpy()
        if numbers.min(initial=0) < 0 or numbers.max(initial=0) >= _SMALL_IDS:
            small = (numbers >= 0) & (numbers < _SMALL_IDS)
            self._add_hashes(ids.filter(~small))
            numbers = numbers[small]
        size = int(numbers.max(initial=0)) + 1
        if size > len(self._seen):
            grown = np.zeros(min(2 * size, _SMALL_IDS), bool)
            grown[: len(self._seen)] = self._seen
            self._seen = grown
        self._seen[numbers] = True

    def _add_hashes(self, ids: pl.Series) -> None:
        if len(ids):
            hashes = ids.hash().unique().sort().to_numpy()
            cuts = np.append(hashes.searchsorted(_SLICE_STARTS), len(hashes))
            self._offsets.append(self._hashes.seek(0, SEEK_END) + cuts * hashes.itemsize)
            self._hashes.write(hashes.tobytes())

    def __len__(self) -> int:
        total = int(np.count_nonzero(self._seen))
        for place in range(_SLICES if self._offsets else 0):
            pieces = []  # one slice of the hashes' range, from every batch
            for offsets in self._offsets:
                self._hashes.seek(offsets[place])
                pieces.append(self._hashes.read(offsets[place + 1] - offsets[place]))
            total += pl.Series(np.frombuffer(b"".join(pieces), np.uint64)).n_unique()
        return total
