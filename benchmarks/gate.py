"""Real trials of the gate beside a process that takes CPU in bursts: gate.py [TRIALS [METRIC ...]].

After each gate on CPU per request, a simpler way gets the time that the gate took: one wrk run for
each build and route, with a threshold of 5% on the rate.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from noisy import neighbour, write_plan

from analysis import load_runs

CPU = "cpu_s_per_request"
HTTPSTUDY = str(Path(sys.executable).with_name("httpstudy"))


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode not in (0, 1, 3):
        sys.exit(done.stderr)
    return done.stdout


def gate(folder, build, metrics):
    plan = write_plan(folder, build=["old", build])
    options = [f"--metric={metric}" for metric in metrics] + ["--format=json", "--out=gate"]
    return json.loads(
        run(HTTPSTUDY, "gate", plan, "build=old", f"build={build}", *options, cwd=folder)
    )


def measured(folder, name, build, **keys):
    run(
        HTTPSTUDY,
        "measure",
        write_plan(folder, build=["old", build], **keys),
        "--out",
        name,
        cwd=folder,
    )
    return load_runs(Path(folder, name))


def threshold(folder, build, seconds):
    runs = measured(folder, "wrk", build, client="wrk", duration_s=round(seconds / 4), warmup_s=0)
    rates = runs.pivot_table("requests_per_s", "request", "build")
    return "regression" if (rates[build] < 0.95 * rates["old"]).any() else "no regression"


def trials(count, metrics):
    for build in ("new", "more_work"):
        verdicts, times, worst = Counter(), [], []
        for seed in range(count):
            with TemporaryDirectory() as folder, neighbour(seed):
                found = gate(folder, build, metrics)
                ways = {"gate": found["verdict"]}
                if metrics == [CPU]:
                    ways["wrk"] = threshold(folder, build, found["seconds"])
            verdicts.update(ways.items())
            times.append(found["seconds"])
            worst += [cell for cell in found["cells"] if cell["request"] == "write"]
            print(build, seed, f"{times[-1]:.0f} s", ways, file=sys.stderr, flush=True)
        print(
            f"{build}: the gate took {median(times):.0f} s in the median, at most {max(times):.0f}"
        )
        for (way, verdict), number in sorted(verdicts.items()):
            print(f"  {way}: {verdict} in {number} of {count}")
        for metric in metrics:
            cells = [cell for cell in worst if cell["metric"] == metric]
            middle = (median(cell[key] - 1 for cell in cells) for key in ("ratio", "low", "high"))
            said = dict(Counter(cell["verdict"] for cell in cells))
            print(
                "  {} of write: {:+.1%} ({:+.1%} to {:+.1%})".format(metric, *middle),
                said,
                flush=True,
            )


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    trials(count, sys.argv[2:] or [CPU])
