"""The time and memory that `anova` takes on 500,000 simulated runs in 2 × 50 cells.

Usage: python benchmarks/anova.py
"""

import resource
import sys
import time

import numpy as np
import pandas as pd

from analysis import anova

RUNS, TARGET_S, TARGET_MIB = 500_000, 20, 1024


def main() -> int:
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
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
