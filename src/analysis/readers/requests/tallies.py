"""Percentiles and distinct counts over more values than fit in memory."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

EXACT_LATENCIES = 250_000

# A float32 without its last 15 bits keeps 8 bits of mantissa. That makes a bin at most
# 1/256 of its value wide, and its middle at most 0.2% from anything in it.
_DROPPED_BITS = 15
_BINS = 1 << (31 - _DROPPED_BITS)
_SMALL_IDS = 1 << 26
_SLICES = 64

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


class Distinct:
    """Counts ids: a byte for each small whole number, and a 64-bit hash for any other id."""

    def __init__(self) -> None:
        self._seen = np.zeros(0, bool)
        self._hashes: list[NDArray[np.uint64]] = []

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
            self._hashes.append(np.array(ids.hash().unique().sort()))

    def __len__(self) -> int:
        total = int(np.count_nonzero(self._seen))
        if self._hashes:  # merged a slice of their range at a time, to need no second copy
            edges = np.arange(1, _SLICES, dtype=np.uint64) * np.uint64(2**64 // _SLICES)
            pieces = (np.split(hashes, hashes.searchsorted(edges)) for hashes in self._hashes)
            for piece in zip(*pieces, strict=True):
                total += pl.Series(np.concatenate(piece)).n_unique()
        return total
