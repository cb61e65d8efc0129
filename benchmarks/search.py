"""How many runs a search takes, and how often its interval holds the truth. All is simulated.

    python benchmarks/search.py [STUDIES [SEED]]

The noise is resampled from the bundled `thesis` study, and two of the curves are its own.
"""

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

import analysis
from analysis.estimators.crossover import Crossover
from analysis.stats.search import Finding, locate
from analysis.vocabulary import FACTORS

Curve = Callable[[float], float]

SIZES_KB, RATES_PER_S, MOST_RUNS = (5, 3000), (100, 20_000), 100
THESIS = analysis.open_study().runs
SWEEP = THESIS[THESIS["scenario"] == "file_size"]


def residuals(runs: pd.DataFrame) -> np.ndarray:
    """How far each run's log rate was from its condition's mean, in the order of the runs."""
    logs = np.log(runs["requests_per_s"])
    cells = logs.groupby([runs[name] for name in FACTORS if name in runs], dropna=False)
    n = cells.transform("size")
    return ((logs - cells.transform("mean")) * np.sqrt(n / (n - 1))).dropna().to_numpy()


NOISE = residuals(SWEEP)
ROUGH = residuals(THESIS[THESIS["scenario"] == "requests"])


def noise(random: np.random.Generator, pool: np.ndarray = NOISE) -> Iterator[float]:
    """Stretches of ten runs as they were taken."""
    while True:
        first = random.integers(len(pool))
        yield from pool.take(range(first, first + 10), mode="wrap")


def measured_shape(server: str, through_kb: float) -> Curve:
    """A server's mean log ratios, made monotone, and lowered to pass zero at a size."""
    rates = SWEEP[SWEEP["server"] == server].groupby(["protocol", "file_size_kb"])["requests_per_s"]
    means = rates.agg(lambda each: np.log(each).mean())
    ratios = means["h3"] - means["h2"]
    shape = partial(np.interp, xp=np.log(ratios.index.to_numpy(float)), fp=np.sort(ratios)[::-1])
    return lambda size: shape(np.log(size)) - shape(np.log(through_kb))


def crossovers() -> dict[str, tuple[Curve, float | None]]:
    """Log ratios by size, each with its crossing."""
    return {
        "nginx's curve, 290 kB": (measured_shape("nginx", 290), 290),
        "nginx's curve, 130 kB": (measured_shape("nginx", 130), 130),
        "nginx's curve, 900 kB": (measured_shape("nginx", 900), 900),
        "Caddy's curve, 480 kB": (measured_shape("caddy", 480), 480),
        "Caddy's curve, 1,500 kB": (measured_shape("caddy", 1500), 1500),
        "fixed cost + cost per byte": (lambda x: np.log((3 + x / 250) / (1 + x / 100)), 1000 / 3),
        "straight, 40 kB": (lambda x: 0.6 * np.log(40 / x), 40),
        "S-shaped, 600 kB": (lambda x: 0.5 * np.tanh(2 * np.log(600 / x)), 600),
        "four times steeper above": (lambda x: np.log(350 / x) * np.where(x > 350, 1.2, 0.3), 350),
        "beyond the range": (lambda x: 0.4 * np.log(6000 / x), None),
        "always 20% apart": (lambda x: 0 * x + np.log(1.2), None),
        "alike (any decision is false)": (lambda x: 0 * x, None),
    }


def search(measure: Curve, span: tuple[int, int], width: float, most: int) -> tuple[Finding, int]:
    levels: list[float] = []
    values: list[float] = []
    while (found := locate(levels, values, span, width)).next_level and len(values) < most:
        levels.append(found.next_level)
        values.append(measure(found.next_level))
    return found, len(values)


def grid(curve: Curve, errors: Iterator[float]) -> Crossover:
    runs = SWEEP.loc[SWEEP["server"] == "nginx", ["file_size_kb", "protocol", "repetition"]]
    logs = curve(runs["file_size_kb"].to_numpy(float)) * (runs["protocol"] == "h3").to_numpy()
    runs = runs.assign(requests_per_s=np.exp(logs + np.fromiter(errors, float, len(runs))))
    return analysis.find_crossover(runs, "file_size_kb", "requests_per_s")


def score(answers: list, truth: float | None) -> dict[str, float]:
    """An answer is right if it does not rule out the truth. A missing bound rules out nothing."""
    found = [each for each in answers if each.verdict in ("found", "crossover")]
    right = [
        each.verdict != "none" and (each.low or 0) <= truth <= (each.high or math.inf)
        if truth
        else each.verdict in ("none", "inconclusive")
        for each in answers
    ]
    widths = [each.high / each.low - 1 for each in found]
    return {
        "decided %": 100 * np.mean([each.verdict != "inconclusive" for each in answers]),
        "right %": 100 * np.mean(right),
        "width %": 100 * np.median(widths) if truth and widths else math.nan,
    }


def crossover_row(curve: Curve, truth: float | None, studies: int, seed: int) -> dict[str, float]:
    """The search is asked for the median width that the grid's 110 runs give."""
    errors = noise(np.random.default_rng(seed))
    swept = score([grid(curve, errors) for _ in range(studies)], truth)
    width = swept["width %"] / 100 if truth else 0.4

    def pair(size: float) -> float:
        return float(curve(size)) + next(errors) - next(errors)

    answers, pairs = zip(
        *(search(pair, SIZES_KB, width, MOST_RUNS // 2) for _ in range(studies)), strict=True
    )
    searched = {"runs": 2 * np.mean(pairs), **score(list(answers), truth)}
    return {f"grid {name}": value for name, value in swept.items()} | searched


def rate_row(
    studies: int,
    seed: int,
    knee: float = 3000,
    width: float = 0.25,
    pool: np.ndarray = NOISE,
    stalls: float = 0,
) -> dict[str, float]:
    """A queue (M/M/1) whose capacity moves from run to run, held to 99% within 50 ms.

    A share `stalls` of runs miss at any rate. The truth is the rate that half of all runs meet.
    """
    random = np.random.default_rng(seed)
    errors, spare = noise(random, pool), math.log(100) / 0.05

    def run(rate: float) -> float:
        met = rate < knee * math.exp(next(errors)) - spare and random.random() >= stalls
        return -math.inf if met else math.inf

    truth = knee * math.exp(np.quantile(pool, 1 - 0.5 / (1 - stalls))) - spare
    answers, runs = zip(
        *(search(run, RATES_PER_S, width, MOST_RUNS) for _ in range(studies)), strict=True
    )
    inside = RATES_PER_S[0] < truth < RATES_PER_S[1]
    return {"runs": np.mean(runs), **score(list(answers), truth if inside else None)}


def capacities() -> dict[str, dict]:
    return {
        "knee at 3,000/s": {},
        "knee at 400/s": {"knee": 400},
        "knee at 12,000/s": {"knee": 12_000},
        "to a width of 10%": {"width": 0.1},
        "a fifth of the noise": {"pool": NOISE / 5},
        f"runs differ by {ROUGH.std():.0%}": {"pool": ROUGH},
        "one run in ten stalls": {"stalls": 0.1},
        "every speed lasts 3 runs": {"pool": NOISE.repeat(3)},
        "knee above the range": {"knee": 40_000},
        "never met": {"knee": 50},
    }


def show(rows: dict[str, dict[str, float]]) -> None:
    print(pd.DataFrame(rows).T.round(1).to_string(na_rep=""), flush=True)


def main(studies: int = 200, seed: int = 1) -> None:
    print(f"Simulated: {studies} studies a row. Runs differ by {NOISE.std():.0%}.")
    show({name: crossover_row(*case, studies, seed) for name, case in crossovers().items()})
    show({name: rate_row(studies, seed, **case) for name, case in capacities().items()})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
