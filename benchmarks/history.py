"""False steps, detections and coverage of the notebook `history`, beside Apache Otava's.

Usage: python benchmarks/history.py [--otava PYTHON] [--histories 300] [--seed 2027]

Otava pins its own NumPy and SciPy, so give it an environment of its own:

    python -m venv otava && otava/bin/pip install apache-otava==0.8.0
    python benchmarks/history.py --otava otava/bin/python

All histories are simulated, with 60 nights and a noise of 2%. A step lies anywhere from the 11th
night to the 51st, and counts as found if one is reported within two nights of it. Otava runs with
its defaults, with its "own p" for each noise, which gives it as many false steps as we have there,
and with the "one p" that does so for all three. The search's prices were chosen on seeds 1 and 2.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from analysis import topics
from analysis.stats.steps.changes import find_changes

NIGHTS, NOISE, NEAR = 60, 0.02, 2
STEPS = (0.03, 0.05, 0.10)
OTAVA_DEFAULT = 0.001
OTAVA_LOG_P = (-12, -2)  # the range in which its p-value is sought, by halving


def correlated(rng, correlation, nights=NIGHTS):
    shocks = rng.normal(size=nights + 100) * np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks)[100:]


def with_bad_nights(rng):
    """Return Student's t noise with 3 degrees of freedom, and a loss of 20% on one night in 30."""
    return rng.standard_t(3, NIGHTS) / np.sqrt(3) - 0.2 / NOISE * (rng.random(NIGHTS) < 1 / 30)


NOISES = {
    "independent": lambda rng: correlated(rng, 0),
    "correlated, 0.5": lambda rng: correlated(rng, 0.5),
    "heavy tails": with_bad_nights,
}


def history(rng, noise, step=0.0):
    """Return a history's values, and the first night after its step."""
    at = int(rng.integers(10, NIGHTS - 9))
    return np.exp(NOISE * noise(rng)) * np.where(np.arange(NIGHTS) >= at, 1 - step, 1), at


def first_nights(changes):
    return [step.points[0] for step in changes.steps]


def otava(python, series, p_value):
    asked = json.dumps({"series": [list(values) for values in series], "p_value": p_value})
    command = [python, Path(__file__).with_name("otava_steps.py")]
    done = subprocess.run(command, input=asked, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


def share_with_any(found):
    return np.mean([len(steps) > 0 for steps in found])


def share_found(found, truths):
    pairs = zip(found, truths, strict=True)
    return np.mean([any(abs(step - at) <= NEAR for step in steps) for steps, at in pairs])


def matched_p_value(python, unchanged, false_share):
    """Return the largest p-value at which Otava has at most one false step more than we."""
    low, high = OTAVA_LOG_P
    for _ in range(6):
        middle = (low + high) / 2
        tried = share_with_any(otava(python, unchanged, 10**middle))
        if tried <= false_share + 1.5 / len(unchanged):
            low = middle
        else:
            high = middle
    return 10**low


def coverage(results, truths, step):
    """Return how often a lone reported step, near or not, has the true size and night in range."""
    pairs = zip(results, truths, strict=True)
    lone = [(changes.steps[0], at) for changes, at in pairs if len(changes.steps) == 1]
    sizes = [found.size.low <= np.log(1 - step) <= found.size.high for found, _ in lone]
    places = [min(found.points) <= at <= max(found.points) for found, at in lone]
    return {"size covered": np.mean(sizes), "night covered": np.mean(places)}


def histories_under(rng, noise, count):
    """Return, for no step and for each size of step, the histories' values and their steps."""
    return {
        step: list(zip(*(history(rng, noise, step) for _ in range(count)), strict=True))
        for step in (0, *STEPS)
    }


def share_reported(found, truths, step):
    return share_found(found, truths) if step else share_with_any(found)


def beside_otava(rng, count, python):
    """Return a row for each noise and size of step, with the share of histories that report it."""
    simulated = {name: histories_under(rng, noise, count) for name, noise in NOISES.items()}
    rows = {}
    for name, of_noise in simulated.items():
        for step, (series, truths) in of_noise.items():
            results = [find_changes(values) for values in series]
            ours = share_reported(map(first_nights, results), truths, step)
            rows[name, step] = {"noise": name, "step": f"{step:.0%}", "ours": ours}
            if step:
                rows[name, step] |= coverage(results, truths, step)
    if not python:
        return rows.values()

    matched = {
        name: matched_p_value(python, of_noise[0][0], rows[name, 0]["ours"])
        for name, of_noise in simulated.items()
    }
    for (name, step), row in rows.items():
        series, truths = simulated[name][step]
        settings = {
            "default": OTAVA_DEFAULT,
            "one p": min(matched.values()),
            "own p": matched[name],
        }
        for setting, p_value in settings.items():
            row[f"Otava, {setting}"] = share_reported(otava(python, series, p_value), truths, step)
    return rows.values()


def hard_cases(rng, histories, python):
    """Yield how often a step or a drift is reported in histories that have no step."""
    rising = np.linspace(0, 1, NIGHTS)
    cases = {
        "correlated, 0.8": lambda: NOISE * correlated(rng, 0.8),
        "15 nights": lambda: NOISE * correlated(rng, 0, 15),
        "300 nights, 0.5": lambda: NOISE * correlated(rng, 0.5, 300),
        "drift of 10%": lambda: NOISE * correlated(rng, 0) + 0.1 * rising,
        "drift of 10%, 0.5": lambda: NOISE * correlated(rng, 0.5) + 0.1 * rising,
        "noise trebles": lambda: NOISE * correlated(rng, 0) * np.where(rising > 0.6, 3, 1),
    }
    for name, logs in cases.items():
        series = [np.exp(logs()) for _ in range(histories)]
        results = [find_changes(values) for values in series]
        row = {"history": name, "false step": share_with_any(map(first_nights, results))}
        row["drift"] = np.mean([changes.drift is not None for changes in results])
        if python:
            row["Otava, default"] = share_with_any(otava(python, series, OTAVA_DEFAULT))
        yield row


def unseen_is_found(rng, noise, histories):
    """Return how often a step in the middle is found, of the size that could have gone unseen."""
    size = np.median([find_changes(history(rng, noise)[0]).unseen for _ in range(histories)])
    step = size * (np.arange(NIGHTS) >= NIGHTS // 2)
    stepped = (history(rng, noise)[0] * np.exp(step) for _ in range(histories))
    return share_with_any([find_changes(values).steps for values in stepped])


def any_false_step(rng, endpoints=6):
    """Return whether the notebook's search finds a step in any of some series that share noise."""
    shared = correlated(rng, 0.5)
    tables = [
        pd.DataFrame({"build": range(NIGHTS), "endpoint": f"/{endpoint}"}).assign(
            requests_per_s=np.exp(NOISE * (shared + 0.7 * correlated(rng, 0.5)))
        )
        for endpoint in range(endpoints)
    ]
    runs, (y,) = topics.history_runs(pd.concat(tables, ignore_index=True))
    series = [own for _, own in runs.groupby("Group", observed=True)]
    found = [topics.find_steps(own, y, tests=endpoints, beside=runs) for own in series]
    return any(change.verdict == "step" for each in found for change in each.changes)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--otava", help="a Python that can import otava")
    parser.add_argument("--histories", type=int, default=300)
    parser.add_argument("--seed", type=int, default=2027)
    given = parser.parse_args()
    rng = np.random.default_rng(given.seed)

    def show(title, rows):
        table = pd.DataFrame(rows).to_string(index=False, float_format="{:.1%}".format, na_rep="")
        print(f"Simulated, {title}:\n{table}\n", flush=True)

    show("steps reported", beside_otava(rng, given.histories, given.otava))
    show("with no step", hard_cases(rng, given.histories // 2, given.otava))
    found = {name: unseen_is_found(rng, own, given.histories // 4) for name, own in NOISES.items()}
    together = np.mean([any_false_step(rng) for _ in range(given.histories // 3)])
    show("six series with shared and correlated noise", [{"any false step": together}])
    show("steps found of the size that could go unseen", [found])


if __name__ == "__main__":
    main()
