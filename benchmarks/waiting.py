"""How long a user waits, beside an earlier release that is timed in turn with this checkout.

Usage: python benchmarks/waiting.py [--repeats N] [--without-report]
"""

import argparse
import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "413707f5"
COMMAND = [sys.executable, "-c", "import sys, httpstudy.cli; sys.exit(httpstudy.cli.main())"]
PAPERMILL = [sys.executable, "-m", "papermill", "{tree}/notebooks/crossover.ipynb", "out.ipynb"]


class Work(NamedTuple):
    name: str
    command: list[str]
    target: float
    keeps_cache: bool = False


REPORT = Work("the bundled report", [*COMMAND, "report", "--out", "{cache}/report"], 0.5)
QUICK = [
    Work("crossover, the first time", PAPERMILL, 0.5),
    Work("crossover, again", PAPERMILL, 0.5, keeps_cache=True),
    Work("inspect", [*COMMAND, "inspect", "old.csv"], 0.6),
    Work("compare", [*COMMAND, "compare", "old.csv", "new.csv"], 0.6),
]


def unpack_release(folder: Path) -> Path:
    archive = folder / "release.tar"
    subprocess.run(["git", "archive", "--output", archive, RELEASE], cwd=ROOT, check=True)
    tree = folder / "release"
    tree.mkdir()
    subprocess.run(["tar", "--extract", "--file", archive], cwd=tree, check=True)
    return tree


def write_small_tables(folder: Path) -> None:
    """Two simulated builds that are alike, with five repetitions of two protocols."""
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"protocol": ["h2", "h3"] * 5, "repetition": np.repeat(range(1, 6), 2)})
    for name in ("old.csv", "new.csv"):
        rates = rng.normal(1000, 5, len(runs)).round(1)
        runs.assign(requests_per_s=rates).to_csv(folder / name, index=False)


def seconds(work: Work, tree: Path, folder: Path) -> float:
    """The time of one process. The cache of studies is empty, unless the work keeps it."""
    cache = folder / f"cache-{tree.name}"
    if not work.keeps_cache:
        shutil.rmtree(cache, ignore_errors=True)
    env = {**os.environ, "PYTHONPATH": str(tree / "src"), "HTTPSTUDY_CACHE": str(cache)}
    command = [word.format(tree=tree, cache=cache) for word in work.command]
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="of all but the report")
    parser.add_argument("--without-report", action="store_true")
    args = parser.parse_args()
    repeats = [(work, args.repeats) for work in QUICK]
    if not args.without_report:
        repeats.append((REPORT, 1))

    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        trees = [unpack_release(folder), ROOT]
        write_small_tables(folder)
        for tree in trees:
            compileall.compile_dir(tree / "src", quiet=1)
        for work, count in repeats:
            turns = [[seconds(work, tree, folder) for tree in trees] for _ in range(count)]
            then, now = (statistics.median(times) for times in zip(*turns, strict=True))
            times = f"{now:6.1f} s, release {then:6.1f} s"
            print(f"{work.name:26}{times}: {now / then:.2f} times; target {work.target}")
            missed |= now > work.target * then
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
