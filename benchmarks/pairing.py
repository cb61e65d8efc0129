"""For which metrics and loads may two builds be loaded at once, on the same core?

Prints the candidate's change in per cent over 12 pairs, and the spread of single pairs, both
together and in turns. A metric is sound together where the two ways show the same change.
"""

import sys
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from noisy import neighbour, write_plan

from analysis import load_runs
from httpstudy.testbed.measurement import Recorder
from httpstudy.testbed.plan import load_plan
from httpstudy.testbed.schedule import Slot
from httpstudy.testbed.stage.machine import Machine
from httpstudy.testbed.store import Store

PAIRS = 12
METRICS = ["cpu_s_per_request", "requests_per_s", "latency_p50_s", "latency_p99_s"]
CASES = {
    "unchanged, beside bursts": ("new", {}),
    "more work": ("more_work", {}),
    "more work, reconnecting": ("more_work", {"mode": "reconnect"}),
    "more work, fixed rate": ("more_work", {"fixed_rate_per_s": 400}),
    "more memory": ("more_memory", {}),
    "waits 2 ms": ("waits", {}),
    "background work": ("background", {}),
    "background work, fixed rate": ("background", {"fixed_rate_per_s": 400}),
}


def log_ratios(folder, build, keys):
    plan = load_plan(write_plan(folder, build=["old", build], request="write", **keys))
    store = Store(Path(folder, "study"), plan, {"trial": build})
    store.folder.mkdir()
    recorder = Recorder(store, Machine.survey())
    for pair in range(PAIRS):
        sides = plan.conditions[:: 1 if pair % 2 else -1]
        recorder.take(*(Slot(store.next_run(n), pair, c, "together") for n, c in enumerate(sides)))
        for side in sides:
            recorder.take(Slot(store.next_run(), pair, side, "turns"))
    logs = np.log(load_runs(store.folder).set_index(["build", "pairing", "repetition"])[METRICS])
    return (logs.loc[build] - logs.loc["old"]).groupby("pairing")


if __name__ == "__main__":
    rows = {}
    for name, (build, keys) in CASES.items():
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        with TemporaryDirectory() as folder, neighbour() if "bursts" in name else nullcontext():
            logs = log_ratios(folder, build, keys)
        change, spread = (
            np.expm1(logs.mean()).map("{:+.1%}".format),
            logs.std().map("{:.1%}".format),
        )
        rows[name] = change + " (" + spread + ")"
    print(pd.concat(rows).to_string())
