"""The time that `explore` takes to redraw, beside seaborn drawing the same runs.

Usage: python benchmarks/redraw.py
"""

import io
import statistics
import sys
import time

import matplotlib.pyplot as plt
import seaborn as sns

from analysis import open_study
from analysis.controls import controls

TARGET_S = 1
METRICS = ["latency_mean_s", "goodput_mb_per_s", "cpu_cores", "memory_delta_kib", "requests_per_s"]


def main() -> int:
    study = open_study()
    widgets = controls(study, study.runs, x="connections")  # the bundled view with most panels
    ours, peer = [], []
    for metric in METRICS:
        start = time.perf_counter()
        widgets.axes["y"].value = metric
        ours.append(time.perf_counter() - start)

        runs = study.runs.query("scenario in ('concurrency', 'requests')")
        start = time.perf_counter()
        facets = {"hue": "protocol", "row": "scenario", "col": "server", "height": 2.4}
        grid = sns.relplot(runs, x="connections", y=metric, kind="line", errorbar="se", **facets)
        grid.savefig(io.BytesIO(), dpi=150)
        peer.append(time.perf_counter() - start)
        plt.close(grid.figure)
    for name, times in (("explore", ours), ("seaborn", peer)):
        print(f"{name:10}median {statistics.median(times):.2f} s, slowest {max(times):.2f} s")
    print(f"target: at most {TARGET_S} s")
    return int(max(ours) > TARGET_S)


if __name__ == "__main__":
    sys.exit(main())
