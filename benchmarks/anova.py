"""The time and memory that `anova` takes on 500,000 simulated runs in 2 × 50 cells.

It also times the pairwise ratios of 200 levels, in the most cells that an ANOVA takes.

Usage: python benchmarks/anova.py
"""

import resource
import sys
import time

import numpy as np
import pandas as pd

from analysis import anova

RUNS, TARGET_S, TARGET_MIB = 500_000, 20, 1024
LEVELS, PAIRS_TARGET_S = 200, 2


def many_runs() -> bool:
    """Print the times of many runs, and return whether one misses the target."""
    row = np.arange(RUNS)
    runs = pd.DataFrame({"protocol": np.array(["h2", "h3"])[row % 2], "connections": row // 2 % 50})
    runs["requests_per_s"] = np.random.default_rng(0).lognormal(7 + 0.01 * (row % 100), 0.1)
    missed = False
    for repetitions in (
        0,
        1000,
        5000,
    ):  # none, blocks of five samples a cell, and too many for blocks
        given = runs.assign(repetition=row * repetitions // RUNS) if repetitions else runs
        start = time.perf_counter()
        repr(anova(given, "requests_per_s", ["protocol", "connections"]))
        took_s = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak_mib = peak / (2**20 if sys.platform == "darwin" else 2**10)
        print(f"{repetitions:5,} repetitions: {took_s:.1f} s, peak so far {peak_mib:,.0f} MiB")
        missed |= took_s > TARGET_S or peak_mib > TARGET_MIB
    print(f"target: under {TARGET_S} s and {TARGET_MIB:,} MiB")
    return missed


def many_levels() -> bool:
    """Print the times of many pairs, and return whether one misses the target."""
    rng = np.random.default_rng(0)
    levels = {"server": range(LEVELS), "connections": range(5), "repetition": range(10)}
    runs = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    runs["requests_per_s"] = rng.lognormal(7, 0.1, len(runs))
    studies = {
        "paired": runs,
        "a tenth missing": runs[rng.random(len(runs)) > 0.1],
        "not paired": runs.drop(columns="repetition"),
    }
    missed = False
    for name, given in studies.items():
        result = anova(given, "requests_per_s", ["server", "connections"])
        start = time.perf_counter()
        pairs = result.pairwise
        took_s = time.perf_counter() - start
        print(f"{len(pairs):,} pairs of {LEVELS} levels, {name}: {took_s:.2f} s")
        missed |= took_s > PAIRS_TARGET_S
    print(f"target: under {PAIRS_TARGET_S} s")
    return missed


def main() -> int:
    return int(any([many_runs(), many_levels()]))


if __name__ == "__main__":
    sys.exit(main())
