"""How often `compare` errs, and how soon it decides, in simulated studies with real noise.

Usage: python benchmarks/verdicts.py [STUDIES]

The noise is resampled from the CPU per request of the bundled `thesis` and `handshake` runs.
"""

import math
import sys
from functools import cache

import numpy as np
import pandas as pd

from analysis import bundled, load_runs
from analysis.design.cells import cell_numbers
from analysis.design.roles import design_of
from analysis.stats.contrast import contrast
from analysis.stats.intervals import Confidence
from analysis.stats.shared_variance import with_shared_noise

Y, TOLERANCE, MOST_PAIRS = "cpu_s_per_request", 0.05, 60
SHAPES = "even", "uneven", "skewed"


@cache
def residuals() -> np.ndarray:
    """The logs of each real condition's five runs, less their mean, with their spread restored."""
    tables = []
    for name in ("thesis", "handshake"):
        runs = load_runs(bundled.study(name)).query(f"{Y} > 0")
        runs["cell"] = cell_numbers(runs, design_of(runs, metrics=[Y]).cell)
        tables.append(np.log(runs.pivot(index="cell", columns="repetition", values=Y).dropna()))
    logs = np.vstack(tables)
    return (logs - logs.mean(axis=1, keepdims=True)) * math.sqrt(5 / 4)


def noise(
    rng: np.random.Generator, real: np.ndarray, size: tuple[int, int, int], shape: str
) -> np.ndarray:
    """The log ratios of unchanged builds, by study, cell and pair.

    `even` draws both runs of a pair from all residuals. `uneven` gives each cell the spread of one
    real condition. `skewed` puts all noise on the candidate, so that its skew does not cancel.
    """
    if shape == "skewed":
        return math.sqrt(2) * rng.choice(real.ravel(), size)
    spreads = real.std(axis=1, keepdims=True) if shape == "uneven" else np.ones((1, 1))
    old, new = rng.choice((real / spreads).ravel(), (2, *size))
    return (new - old) * rng.choice(spreads.ravel(), (*size[:2], 1))


def gate(ratios: np.ndarray) -> pd.DataFrame:
    """Each study's verdict and pairs, looking after every pair and leaving decided cells alone."""
    n = np.arange(1, ratios.shape[2] + 1)
    mean = ratios.cumsum(axis=2) / n
    variance = ((ratios**2).cumsum(axis=2) - n * mean**2).clip(min=0) / np.maximum(n - 1, 1)
    to_convict, to_pass = (
        Confidence(tests, sequential=True).margin(np.sqrt(variance / n), n - 1)
        for tests in (ratios.shape[1], 1)
    )
    gap = mean - math.log1p(TOLERANCE)
    worse, within = (
        np.where(shown.any(axis=2), shown.argmax(axis=2) + 1, np.inf)
        for shown in (gap > to_convict, gap <= -to_pass)
    )
    caught, cleared = np.where(worse < within, worse, np.inf).min(axis=1), within.max(axis=1)
    verdict = np.select(
        [caught < np.inf, cleared < np.inf], ["regression", "no regression"], "inconclusive"
    )
    pairs = np.where(caught < np.inf, caught, cleared).clip(max=n[-1])
    return pd.DataFrame({"verdict": verdict, "pairs": pairs})


def gate_rates(ratios: np.ndarray) -> dict[str, float]:
    """Per cent of the studies, and the median pairs, under each truth."""

    def ends(loss: float, cells: slice = slice(1)) -> pd.DataFrame:
        changed = ratios.copy()
        changed[:, cells] += math.log1p(loss)
        return gate(changed)

    def percent(found: pd.DataFrame, verdict: str) -> float:
        return 100 * (found["verdict"] == verdict).mean()

    same, slower = ends(0), ends(0.10)
    return {
        "false regression, unchanged": percent(same, "regression"),
        "false regression, all at 5%": percent(ends(TOLERANCE, slice(None)), "regression"),
        "false pass, one at 5.1%": percent(ends(0.051), "no regression"),
        "unchanged passes": percent(same, "no regression"),
        "pairs to pass": same["pairs"].median(),
        "10% caught": percent(slower, "regression"),
        "pairs to catch": slower["pairs"].median(),
    }


def misses(ratios: np.ndarray) -> bool:
    """Whether the bounds of plain `compare` miss the truth in some cell of one study."""
    baseline = dict.fromkeys(range(ratios.shape[1]), 1.0)
    cells = [contrast(baseline, dict(enumerate(np.exp(logs)))) for logs in ratios]
    bounds = [cell.ratio(Confidence(len(cells))) for cell in with_shared_noise(cells)]
    return any(not low <= 1 <= high for _, low, high in bounds)


def missed(ratios: np.ndarray) -> float:
    """Per cent of the studies in which some cell's bounds miss."""
    return 100 * float(np.mean([misses(study) for study in ratios]))


def main(studies: int = 4000) -> None:
    """Print both tables."""
    rng, real = np.random.default_rng(1), residuals()
    own, rows = math.sqrt(2) * real.std(), []
    for sd in (own, 0.05, 0.015):
        for shape in SHAPES:
            for cells in (1, 2, 5, 20):
                ratios = noise(rng, real, (studies, cells, MOST_PAIRS), shape) * sd / own
                rows.append(
                    {"SD, %": 100 * sd, "noise": shape, "cells": cells} | gate_rates(ratios)
                )
    print(f"Simulated: {studies:,} gates each, of at most {MOST_PAIRS} pairs. Per cent of gates.")
    print(pd.DataFrame(rows).round(1).to_string(index=False))
    rows = []
    for shape in SHAPES:
        for cells, pairs in ((1, 5), (2, 5), (5, 3), (5, 5), (20, 3), (20, 5), (20, 10)):
            ratios = noise(rng, real, (studies // 2, cells, pairs), shape)
            rows.append([shape, cells, pairs, missed(ratios)])
    print(f"\nSimulated: {studies // 2:,} studies each. Per cent in which any bounds miss.")
    names = ["noise", "cells", "repetitions", "missed"]
    print(pd.DataFrame(rows, columns=names).round(2).to_string(index=False))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
