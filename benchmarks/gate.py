"""Real trials of the gate with no options, and of k6, beside a process that takes a core in bursts.

Usage: python benchmarks/gate.py python|go [ROUNDS [BUILD ...]]

A round tries the unchanged build twice, and each faulty build once. A fault counts as caught only
if the gate blames its route, and no other. Each trial is printed as it ends.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import k6_thresholds
import pandas as pd
from noisy import neighbour, service_command, write_plan

HTTPSTUDY = str(Path(sys.executable).with_name("httpstudy"))
ROUND = ["same", "work", "wait", "tail", "leak", "same", "descriptors", "empty", "drop", "hang"]


def gate(command, build):
    """Return the gate's verdict, its time, and the metrics that it blamed."""
    with TemporaryDirectory() as folder:
        plan = write_plan(folder, command, build)
        arguments = [plan, "build=main", f"build={build}", "--format=json", f"--out={folder}/gate"]
        done = subprocess.run([HTTPSTUDY, "gate", *arguments], capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    found = json.loads(done.stdout)
    blamed = [cell for cell in found["cells"] if cell["verdict"] == "regression"]
    is_misplaced = any(cell["request"] != "search" for cell in blamed)
    return {
        "gate": "regression elsewhere" if is_misplaced else found["verdict"],
        "seconds": round(found["seconds"]),
        "blamed": " ".join(cell["metric"] for cell in blamed),
    }


def main(language, rounds=10, *builds):
    trials = []
    with TemporaryDirectory() as folder:
        command = service_command(language, folder)
        ways = k6_thresholds.picked(command)
        for seed, build in enumerate(list(builds or ROUND) * int(rounds)):
            with neighbour(seed):
                found = gate(command, build) | k6_thresholds.verdicts(command, build, ways)
            trials.append({"build": build, **found})
            print(json.dumps(trials[-1]), flush=True)
    by_build = pd.DataFrame(trials).groupby("build", sort=False)
    for way in ("gate", *ways):
        print(by_build[way].value_counts().unstack(fill_value=0), end="\n\n")
    print(by_build["seconds"].agg(["median", "max"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
