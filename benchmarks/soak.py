"""The verdicts of `fit_growth` on simulated soak tests, and how often its interval is right.

Usage: python benchmarks/soak.py [SOAKS [SEED]]

Each soak lasts an hour, and has 60, 240 or 720 samples of a process of 200 MiB. Unless a row says
otherwise, its noise is AR(1) with a standard deviation of 1 MiB, and a correlation of 0, 0.5, 0.9
or 0.97 from one sample to the next. The method was developed on seeds below 100.
"""

import sys

import numpy as np
import pandas as pd
import scipy

from analysis.estimators.growth import fit_growth

LEVEL_MIB, KIB = 200, 1024
VERDICTS = ["grows", "levels off", "flat", "inconclusive"]


def correlated(rng, t):
    phi = rng.choice([0, 0.5, 0.9, 0.97])
    shocks = rng.normal(0, np.sqrt(1 - phi**2), len(t))
    shocks[0] = rng.normal()
    return scipy.signal.lfilter([1], [1, -phi], shocks)


def random_walk(rng, t):
    return np.cumsum(rng.normal(0, 3 / np.sqrt(len(t)), len(t)))


def spikes(rng, t):
    return correlated(rng, t) + (rng.random(len(t)) < 0.05) * rng.exponential(20, len(t))


def cache(rng, t, noise=1):
    """Return a cache of 20 to 100 MiB, which fills at a steady rate or ever more slowly."""
    full = rng.uniform(0.05, 0.7)
    shapes = [np.minimum(t / full, 1), 1 - np.exp(-3 * t / full)]
    return rng.uniform(20, 100) * shapes[rng.integers(2)] + noise * correlated(rng, t)


def other_cache(rng, t, noise=1):
    """Return a cache that fills in a way which is not among the candidates of the fit."""
    full = rng.uniform(0.05, 0.7)
    shapes = [
        scipy.special.expit(10 * (t / full - 0.5)),
        np.sqrt(np.minimum(t / full, 1)),
        np.floor(4 * np.minimum(t / full, 1)) / 4,
        1 - (np.exp(-3 * t / full) + np.exp(-30 * t / full)) / 2,
    ]
    return rng.uniform(20, 100) * shapes[rng.integers(4)] + noise * correlated(rng, t)


def quiet_cache(rng, t):
    """Return either kind of cache with a hundredth of the noise, as pmap often shows one."""
    kind = [cache, other_cache][rng.integers(2)]
    return kind(rng, t, noise=0.01)


def teeth(rng, t, count):
    """Return garbage that reaches about 40 MiB, and is collected at even or uneven times."""
    unevenness = rng.choice([0, 0.3])
    gaps = rng.uniform(1 - unevenness, 1 + unevenness, 4 * int(count) + 8) / count
    collections = np.cumsum(gaps) - (1 + rng.random()) * gaps[0]
    latest = collections[np.searchsorted(collections, t, side="right") - 1]
    return 40 * count * (t - latest)


def sawtooth(rng, t):
    return teeth(rng, t, rng.uniform(6, 40)) + correlated(rng, t)


def few_teeth(rng, t):
    return teeth(rng, t, rng.uniform(1.5, 6)) + correlated(rng, t)


def two_generations(rng, t):
    return teeth(rng, t, rng.uniform(2, 8)) + teeth(rng, t, 30) + correlated(rng, t)


# Each kind of soak: what its memory does besides leaking, and the leak in MiB an hour.
SOAKS = {
    "steady": (correlated, 0),
    "random walk": (random_walk, 0),
    "spikes": (spikes, 0),
    "cache": (cache, 0),
    "cache of another shape": (other_cache, 0),
    "cache with little noise": (quiet_cache, 0),
    "sawtooth, 6 to 40 teeth": (sawtooth, 0),
    "sawtooth, under 6 teeth": (few_teeth, 0),
    "two sawteeth": (two_generations, 0),
    "leak of 5 MiB": (correlated, 5),
    "leak of 20 MiB": (correlated, 20),
    "leak, random walk": (random_walk, 20),
    "leak, spikes": (spikes, 20),
    "leak after a cache": (cache, 20),
    "leak beneath a sawtooth": (sawtooth, 20),
}


def simulated_soak(rng, course, leak_mib):
    hours = np.linspace(0, 1, rng.choice([60, 240, 720]))
    mib = LEVEL_MIB + leak_mib * hours + course(rng, hours)
    return pd.DataFrame({"time_s": 3600 * hours, "rss_kib": np.round(KIB * mib)})


def shares(rng, course, leak_mib, soaks):
    """Return the per cent of soaks with each verdict, and of intervals that hold the leak."""
    fits = [fit_growth(simulated_soak(rng, course, leak_mib)) for _ in range(soaks)]
    found = {name: np.mean([fit.verdict == name for fit in fits]) for name in VERDICTS}
    found["covered"] = np.mean([fit.low <= KIB * leak_mib <= fit.high for fit in fits])
    return 100 * pd.Series(found)


def main(soaks=200, seed=2027):
    rng = np.random.default_rng(seed)
    table = {name: shares(rng, *kind, soaks) for name, kind in SOAKS.items()}
    print(f"Per cent of {soaks} simulated soaks of each kind, with seed {seed}")
    print(pd.DataFrame(table).T.round(1).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
