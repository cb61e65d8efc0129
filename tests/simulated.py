"""Simulated run tables whose truth is known."""

import itertools

import numpy as np
import pandas as pd

SIZES = [16, 32, 64, 128, 256, 512, 1024, 2048]
# Milliseconds per request and per kB. The lines meet at (1.5 - 0.4) / (0.0036 - 0.0006) kB.
COSTS = {"h1.1": (1.3, 0.0005), "h2": (1.5, 0.0006), "h3": (0.4, 0.0036)}
CROSSOVER_KB = 1100 / 3
KIB = {"h1.1": 18, "h2": 22, "h3": 105}


def design(rng, repetitions, **factors):
    """Every combination of the factors, in shuffled blocks."""
    cells = pd.DataFrame(itertools.product(*factors.values()), columns=list(factors))
    blocks = [
        cells.iloc[rng.permutation(len(cells))].assign(repetition=number)
        for number in range(1, repetitions + 1)
    ]
    return pd.concat(blocks, ignore_index=True)


def scatter(rng, runs, noise, drift=0.0):
    """A factor for each run: its own noise, and the drift that its repetition shares."""
    blocks = rng.normal(0, drift, runs["repetition"].max() + 1)[runs["repetition"]]
    return np.exp(blocks + rng.normal(0, noise, len(runs)))


def sweep(rng, repetitions=5, noise=0.05, drift=0.0, costs=COSTS, **factors):
    factors = {"protocol": ["h2", "h3"], "file_size_kb": SIZES} | factors
    runs = design(rng, repetitions, **factors)
    fixed, per_kb = np.array([costs[protocol] for protocol in runs["protocol"]]).T
    rate = 1e3 / (fixed + per_kb * runs["file_size_kb"]) * scatter(rng, runs, noise, drift)
    return runs.assign(requests_per_s=rate, latency_mean_s=16 / rate)


def idle(rng, repetitions=5, noise=0.02, drift=0.0, **factors):
    factors = {"protocol": ["h2", "h3"], "connections": [50, 100, 200, 300, 500]} | factors
    runs = design(rng, repetitions, **factors)
    growth = runs["protocol"].map(KIB) * runs["connections"] * scatter(rng, runs, noise, drift)
    fds = 8 + runs["connections"] * (runs["protocol"] != "h3")
    return runs.assign(memory_delta_kib=800 + growth, fds=fds, lsof_lines=fds + 12)


def loaded(rng, repetitions=5, noise=0.03, alpha=0.3, beta=0.0, **factors):
    factors = {"protocol": ["h2"], "connections": [1, 2, 4, 8, 16, 32, 128]} | factors
    runs = design(rng, repetitions, **factors)
    n = runs["connections"]
    rate = 500 * n / (1 + alpha * (n - 1) + beta * n * (n - 1)) * scatter(rng, runs, noise)
    cpu = {"cpu_cores": rate * 5e-4, "cpu_s_per_request": 5e-4}
    return runs.assign(requests_per_s=rate, latency_mean_s=n / rate, **cpu)


# Seconds without loss, and for each percent. HTTP/3 overtakes HTTP/2 at 0.06 / (0.05 - 0.01).
STALLS = {"h1.1": (0.25, 0.03), "h2": (0.2, 0.05), "h3": (0.26, 0.01)}
OVERTAKING_PERCENT = 1.5


def lossy(rng, repetitions=8, noise=0.08, **factors):
    factors = {"protocol": ["h2", "h3"], "loss_percent": [0, 0.5, 1, 2, 5, 10]} | factors
    runs = design(rng, repetitions, **factors)
    fixed, each = np.array([STALLS[protocol] for protocol in runs["protocol"]]).T
    seconds = (fixed + each * runs["loss_percent"]) * scatter(rng, runs, noise)
    return runs.assign(last_byte_s=seconds)


def kinds(result):
    return [warning.kind for warning in result.warnings]


def warning(result, kind):
    """The first warning of a kind."""
    return result.warnings[kinds(result).index(kind)]
