"""Where does loading two builds in slices mislead? Usage: python benchmarks/slices.py [CASE ...]

Prints the candidate's change over 8 pairs, and the spread of single pairs, both in slices and in
whole turns. On a quiet machine, whole turns show what an unbroken load would.
"""

import sys
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from noisy import neighbour, service_command, write_plan

from analysis import load_runs
from httpstudy.testbed.measurement import Recorder
from httpstudy.testbed.plan import load_plan
from httpstudy.testbed.schedule import Slot
from httpstudy.testbed.stage.machine import Machine
from httpstudy.testbed.store import Store

PAIRS = 8
METRICS = ["cpu_s_per_request", "requests_per_s", "latency_p50_s", "latency_p99_s"]
CASES = {
    "unchanged, beside bursts": ("same", {}),
    "more work": ("work", {}),
    "more work, fixed rate": ("work", {"fixed_rate_per_s": 500}),
    "more work, two cores": ("work", {"server_cores": 2}),
    "more garbage": ("garbage", {}),
    "background work": ("background", {}),
    "slow tail": ("tail", {}),
    "waits, slow replies": ("wait", {"request": "report"}),
}


def log_ratios(folder, command, build, keys):
    keys = {"request": "search", "duration_s": 1, "warmup_s": 0.25, "probes": [], **keys}
    plan = load_plan(write_plan(folder, command, build, **keys))
    store = Store(Path(folder, "study"), plan, {"trial": build})
    store.folder.mkdir()
    recorder = Recorder(store, Machine.survey(plan.server_cores))
    for pair in range(PAIRS):
        sides = plan.conditions[:: 1 if pair % 2 else -1]
        recorder.take(*(Slot(store.next_run(n), pair, c, "slices") for n, c in enumerate(sides)))
        for side in sides:
            recorder.take(Slot(store.next_run(), pair, side, "turns"))
    logs = np.log(load_runs(store.folder).set_index(["build", "pairing", "repetition"])[METRICS])
    return (logs.loc[build] - logs.loc["main"]).groupby("pairing")


def main(names):
    with TemporaryDirectory() as built:
        command = service_command("go", built)
        rows = {}
        for name in names:
            noise = neighbour() if "bursts" in name else nullcontext()
            with TemporaryDirectory() as folder, noise:
                logs = log_ratios(folder, command, *CASES[name])
            change = np.expm1(logs.mean()).map("{:+.1%}".format)
            rows[name] = change + " (" + logs.std().map("{:.1%}".format) + ")"
    print(pd.concat(rows).to_string())


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
