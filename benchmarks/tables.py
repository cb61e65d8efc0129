"""Load a table of 500,000 runs beside pandas.read_csv, and exit with 1 if a target is missed.

Times are CPU seconds, the best of five. Memory is the peak of a process that loads it once.
"""

import resource
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

from analysis import load_runs

RUNS = 500_000
MOST_TIMES_PANDAS = 5
MOST_MIB = 500


def write(path: Path) -> None:
    """Simulated rates for 2 protocols at 50 sizes, in about 9 MB."""
    levels = [range(1, RUNS // 100 + 1), ["h2", "h3"], range(1, 51)]
    names = ["repetition", "protocol", "file_size_kb"]
    runs = pd.MultiIndex.from_product(levels, names=names).to_frame(index=False)
    runs["requests_per_s"] = np.random.default_rng(1).lognormal(7, 0.5, RUNS).round(2)
    runs.to_csv(path, index=False)


def main() -> int:
    """Print both times and the memory."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "runs.csv"
        write(path)
        code = "import sys, analysis; analysis.load_runs(sys.argv[1])"
        subprocess.run([sys.executable, "-c", code, path], check=True)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        mib = peak / 2 ** (20 if sys.platform == "darwin" else 10)
        theirs, ours = (
            min(timeit.repeat(work, timer=time.process_time, number=1, repeat=5))
            for work in (lambda: pd.read_csv(path), lambda: load_runs(path))
        )
        print(f"{RUNS:,} runs in {path.stat().st_size / 1e6:.1f} MB")
    print(f"pandas.read_csv: {theirs:.2f} s")
    print(f"load_runs: {ours:.2f} s, {ours / theirs:.1f} times as long, {mib:.0f} MiB")
    return int(ours > MOST_TIMES_PANDAS * theirs or mib > MOST_MIB)


if __name__ == "__main__":
    sys.exit(main())
