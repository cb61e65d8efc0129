"""How often the gate's default criteria cry wolf, over all metrics and looks, in simulated gates.

Usage: python benchmarks/false_alarms.py [GATES]

The noise has heavy tails, and moves the times together. One run in 20 loses a few requests, on
either side. The gate has two routes, and looks after each round of pairs.
"""

import sys
from collections import Counter

import numpy as np
import pandas as pd

from httpstudy.gate.criteria import Criteria

TOLERANCE, MOST_PAIRS, ROUTES, REQUESTS = 0.05, 30, 2, 1000
# Each metric's usual value, the spread of its log, and which way is worse.
SCALED = {
    "cpu_s_per_request": (1e-3, 0.01, 1),
    "requests_per_s": (REQUESTS, 0.02, -1),
    "latency_p50_s": (4e-3, 0.03, 1),
    "latency_p99_s": (1e-2, 0.1, 1),
    "latency_p99_9_s": (2e-2, 0.3, 1),
    "reply_mean_bytes": (4000, 0.01, 1),
}
ADDED = {"memory_growth_b_per_request": (500, 1000), "fds_growth_per_request": (0, 0.001)}


def simulated_side(rng, loss):
    """Return one side's runs, which have this loss in every metric that has a usual size."""
    runs = pd.MultiIndex.from_product(
        [range(1, MOST_PAIRS + 1), [f"/{route}" for route in range(ROUTES)]],
        names=["repetition", "request"],
    ).to_frame(index=False)

    def noise():
        return rng.standard_t(4, len(runs)) / np.sqrt(2)

    shared = noise()
    for metric, (usual, spread, worse) in SCALED.items():
        logs = worse * spread * (shared + noise()) / np.sqrt(2)
        runs[metric] = usual * (1 + worse * loss) * np.exp(logs)
    for metric, (usual, spread) in ADDED.items():
        runs[metric] = usual * (1 + loss) + spread * noise()
    runs["requests_ok"] = REQUESTS
    runs["requests_failed"] = np.where(rng.random(len(runs)) < 0.05, rng.poisson(1, len(runs)), 0)
    return runs


def verdict(baseline, candidate):
    criteria = Criteria([], [TOLERANCE], None)
    for pairs in range(3, MOST_PAIRS + 1):
        sides = (runs[runs["repetition"] <= pairs] for runs in (baseline, candidate))
        found = criteria.judge(*sides).verdict
        if found != "inconclusive":
            break
    return found


def main(gates=100):
    rng = np.random.default_rng(1)
    for truth, loss in {"unchanged": 0, "every metric at the tolerance": TOLERANCE}.items():
        sides = ((simulated_side(rng, 0), simulated_side(rng, loss)) for _ in range(gates))
        print(f"Simulated, {truth}: {dict(Counter(verdict(*pair) for pair in sides))}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
