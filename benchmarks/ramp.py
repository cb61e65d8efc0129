"""How often one ramp's intervals hold the truth, on simulated servers with correlated noise.

A server's speed wanders as an AR(1) process. In each second it answers as many requests as its
curve gives at that speed and load, with gamma response times. The truth is each quantity's value
for the mean over that noise. Every ramp draws its own knee, length, speed and noise.

Usage: python benchmarks/ramp.py [RAMPS [SEED]]
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, special

from analysis.errors import DataError
from analysis.estimators.ramp.result import fit_ramp
from analysis.estimators.ramp.windows import ALL, windows_of
from analysis.readers.ramps.profile import Profile
from analysis.readers.ramps.timeline import Timeline

RAMPS, SEED = 100, 500_000  # the method was developed on seeds below 100,000
HEAVIEST, SERVICE_S, GAMMA_SHAPE, PERCENTILE, TARGET_MS = 100, 0.03, 4, 99, 250
QUANTITIES = ["rate", "knee", "doubling", "failures", "target"]
LEAST_COVERAGE, MOST_FALSE_KNEES = 0.93, 0.05

# From the load as a multiple of the knee, to the rate of replies as a share of the capacity.
Curve = Callable[[np.ndarray], np.ndarray]


def corner(load: np.ndarray) -> np.ndarray:
    return np.minimum(load, 1)


@cache
def busy_shares() -> list[float]:
    """How busy the machine repairman is with each count of users. His knee lies at 13."""
    busy = [0.0]
    for users in range(1, 400):
        idle = 1 - busy[-1]
        busy.append(1 - 12 * idle / (users + 12 * idle))  # Erlang's B formula
    return busy


def queue(load: np.ndarray) -> np.ndarray:
    return np.interp(13 * load, np.arange(400), busy_shares())


def thrashing(load: np.ndarray) -> np.ndarray:
    return queue(load) / (1 + 0.03 * load**2)


def cliff(load: np.ndarray) -> np.ndarray:
    return np.where(load < 1.5, corner(load), 0.3)


class Scenario(NamedTuple):
    curve: Curve
    knees: tuple[float, float] = (15, 50)  # the range of users from which the knee is drawn
    steps: int = 0
    sheds: bool = False  # it fails at once what it cannot serve
    counts_users: bool = True  # if not, the log shows only the requests that were offered
    comes_down: bool = False
    starts_slowly: bool = False


SCENARIOS = {
    "a corner": Scenario(corner),
    "a queue": Scenario(queue),
    "a queue, in 8 steps": Scenario(queue, steps=8),
    "slow start, hold, way down": Scenario(queue, comes_down=True, starts_slowly=True),
    "thrashing": Scenario(thrashing, knees=(20, 35)),
    "a collapse": Scenario(cliff),
    "fast failures": Scenario(corner, sheds=True),
    "an arrival rate": Scenario(corner, sheds=True, counts_users=False),
    "never saturates: a line": Scenario(corner, knees=(200, 1000)),
    "never saturates: a queue": Scenario(queue, knees=(125, 300)),
}


class Server(NamedTuple):
    scenario: Scenario
    knee: float
    cycle_s: float  # a user's thinking and one reply, at light load
    noise: float

    def state(self, users: np.ndarray, speed: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the successes and the failures in a second, and the mean response time."""
        knee = self.knee * speed
        rate = self.scenario.curve(users / knee) * knee / self.cycle_s
        if self.scenario.sheds:
            return rate, users / self.cycle_s - rate + 1e-12, SERVICE_S / speed + 0 * rate
        waiting_s = np.maximum(users / rate - self.cycle_s, 0)  # Little's law
        return rate, 0 * rate, SERVICE_S / speed + waiting_s


def truth(server: Server, tried: np.ndarray) -> dict[str, float]:
    """Return each quantity. A load that the ramp does not reach is infinite."""
    users = np.linspace(tried.min(), tried.max(), 300)
    normal = special.ndtri((np.arange(60) + 0.5) / 60)
    rate, failing, mean_s = server.state(users[:, None], np.exp(server.noise * normal))
    sent = (rate + failing).sum(axis=1)
    late = special.gammaincc(GAMMA_SHAPE, GAMMA_SHAPE * TARGET_MS / 1e3 / mean_s)
    latency_s = (rate * mean_s).sum(axis=1) / rate.sum(axis=1)
    top = np.interp(tried, users, rate.mean(axis=1)).max()
    light = users <= max(top * server.cycle_s / 3, users[0])

    def crossing(values: np.ndarray, level: float) -> float:
        return users[np.argmax(values > level)] if values.max() > level else np.inf

    return {
        "rate": top,
        "knee": top * server.cycle_s,
        "doubling": crossing(latency_s, 2 * np.average(latency_s[light], weights=sent[light])),
        "failures": crossing(failing.sum(axis=1) / sent, 0.01),
        "target": crossing((rate * late + failing).sum(axis=1) / sent, 1 - PERCENTILE / 100),
    }


def planned_users(scenario: Scenario, seconds: int) -> np.ndarray:
    if scenario.steps:
        return (
            np.ceil(np.arange(1, seconds + 1) / seconds * scenario.steps)
            * HEAVIEST
            / scenario.steps
        )
    up = np.linspace(1, HEAVIEST, seconds).round()
    if scenario.comes_down:
        return np.concatenate([up, np.full(seconds // 2, HEAVIEST), up[::-2]])
    return up


def simulate(server: Server, users: np.ndarray, rng: np.random.Generator) -> Timeline:
    seconds = np.arange(len(users))
    rho = np.exp(-1 / rng.uniform(2, 10))  # the noise forgets itself in 2 to 10 s
    shocks = rng.normal(0, server.noise * np.sqrt(1 - rho**2), len(users) + 100)
    speed = np.exp(signal.lfilter([1], [1, -rho], shocks)[100:])
    if server.scenario.starts_slowly:
        speed /= 1 + 5 * np.exp(-seconds / 3)
    rate, failing, mean_s = server.state(users, speed)

    def counts(expected: np.ndarray) -> np.ndarray:  # users who think are steadier than Poisson
        return rng.binomial(
            np.ceil(2 * expected).astype(int), expected / np.ceil(2 * expected + 1e-9)
        )

    successes, failures = counts(rate), counts(failing)
    second = np.concatenate([seconds.repeat(successes), seconds.repeat(failures)])
    ok = np.arange(len(second)) < successes.sum()
    latency_s = np.where(ok, rng.gamma(GAMMA_SHAPE, mean_s[second] / GAMMA_SHAPE), 0.001)
    replies = pd.DataFrame({"second": second, "ok": ok, "latency_s": latency_s})
    replies = replies.assign(
        endpoint=pd.Categorical(["/"]).repeat(len(ok)), requests=1.0, waited_s=latency_s
    )
    ended = (successes + failures).astype(float)
    waited_s = np.bincount(second, latency_s, len(users))
    counted = users if server.scenario.counts_users else np.full(len(users), np.nan)
    return Timeline(Profile(seconds, counted, ended, ended, 0 * ended, waited_s), replies)


def trial(scenario: Scenario, seed: list[int]) -> dict[str, float]:
    """Return whether each of one ramp's intervals holds the truth, and how wide they are."""
    rng = np.random.default_rng(seed)
    knee, cycle_s = rng.uniform(*scenario.knees), rng.uniform(0.2, 0.6)
    server = Server(scenario, knee, cycle_s, noise=rng.uniform(0.02, 0.15))
    users = planned_users(scenario, seconds=int(rng.integers(90, 300)))
    try:
        windows = windows_of(simulate(server, users, rng), PERCENTILE)
        limits = fit_ramp(pd.DataFrame(index=[0]), windows, TARGET_MS).limits[ALL]
    except DataError:
        return dict.fromkeys([*QUANTITIES, "knee found"], 0.0)
    true = truth(server, np.unique(users))
    if not scenario.counts_users:
        true |= {name: true[name] / cycle_s for name in QUANTITIES if name != "rate"}
    outcome = {"knee found": float(limits.verdict != "rising")}
    for name in QUANTITIES:
        _, low, high = getattr(limits, name)
        outcome[name] = float((low or 0) <= true[name] <= (high or np.inf))
        if low and high and name != "failures":
            outcome[f"{name} ±"] = (high - low) / 2 / true[name]
    return outcome


def main(ramps: int = RAMPS, seed: int = SEED) -> int:
    rows = {}
    for number, (name, scenario) in enumerate(SCENARIOS.items()):
        trials = pd.DataFrame([trial(scenario, [seed + each, number]) for each in range(ramps)])
        widths = trials.filter(like="±")
        rows[name] = pd.concat([trials.drop(columns=list(widths)).mean(), widths.median()])
    table = pd.DataFrame(rows).T
    print(f"Simulated, {ramps} ramps each: per cent that hold the truth, and median half-widths.")
    print((100 * table).round(1).to_string(na_rep="–"))
    never = table.index.str.startswith("never")
    coverage = table.loc[~never, QUANTITIES].mean()
    print("Over the servers that saturate:", (100 * coverage).round(1).to_dict())
    false_knees = table.loc[never, "knee found"].max()
    return int(coverage.min() < LEAST_COVERAGE or false_knees > MOST_FALSE_KNEES)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
