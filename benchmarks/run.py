"""Time and memory beside pandas, polars and DuckDB, on simulated data. See docs/performance.md."""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import NamedTuple

from simulate import add_run, write_log, write_study

ROWS, RUNS = 3_700_000, 1000


class Result(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mib: float
    answer: list[float]


class Target(NamedTuple):
    name: str
    found: float
    limit: float
    at_least: bool = False

    @property
    def met(self) -> bool:
        return self.found >= self.limit if self.at_least else self.found <= self.limit


def measure(names: list[str], path: Path, repeats: int = 1) -> dict[str, Result]:
    """Median times and highest peak of each contender. They take turns, so drift hits all."""
    rounds = [[_once(name, path) for name in names] for _ in range(repeats)]
    results = {}
    for name, tries in zip(names, zip(*rounds, strict=True), strict=True):
        wall, cpu, peak, answers = zip(*tries, strict=True)
        found = results[name] = Result(median(wall), median(cpu), max(peak), answers[0])
        times = f"{found.wall_s:8.2f} s {found.cpu_s:8.2f} s CPU"
        print(f"  {name:<18}{times}{found.peak_mib:8.0f} MiB", flush=True)
    return results


def _once(name: str, path: Path) -> Result:
    command = [sys.executable, Path(__file__).with_name("contenders.py"), name, path]
    environment = os.environ | {"HTTPSTUDY_CACHE": str(path.parent / "cache")}
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment).stdout
    return Result(**json.loads(output))


def one_log(folder: Path, rows: int, peers: list[str], repeats: int) -> Iterator[Target]:
    log = write_log(folder / "client.csv", rows)
    print(f"{rows:,} requests, {log.stat().st_size / 1e6:,.0f} MB")
    results = measure(["httpstudy", *peers], log, repeats)
    ours, exact = results["httpstudy"], results["pandas"].answer
    for name, (count, mean, _) in ((name, found.answer) for name, found in results.items()):
        if count != exact[0] or not math.isclose(mean, exact[1], rel_tol=1e-9):
            raise SystemExit(f"{name} gives {count, mean} as count and mean; pandas {exact[:2]}")
    for name in peers:
        print(f"  httpstudy takes {ours.wall_s / results[name].wall_s:.2f} times {name}'s time")
    yield Target("time / streaming polars", ours.wall_s / results["polars"].wall_s, 1.25)
    yield Target("error of the 99th percentile, %", 100 * abs(ours.answer[2] / exact[2] - 1), 0.5)


def large_logs(folder: Path, rows: int, peers: list[str]) -> Iterator[Target]:
    cases = (("plain", "client.csv", peers), ("gzipped", "client.csv.gz", []))
    for label, name, others in cases:
        log = write_log(folder / name, rows, own_connections=True)
        print(f"{rows:,} requests, each on its own connection, {label}")
        results = measure(["httpstudy", *others], log, 3 if others else 1)
        ours = results["httpstudy"]
        log.unlink()
        if others:
            peer = results["polars"]
            yield Target(f"time / streaming polars at {rows:,}", ours.wall_s / peer.wall_s, 1.15)
            yield Target(f"memory / streaming polars at {rows:,}", ours.peak_mib / peer.peak_mib, 1)
        yield Target(f"peak MiB at {rows:,} requests, {label}", ours.peak_mib, 600)


def many_runs(folder: Path, runs: int) -> Iterator[Target]:
    print(f"{runs:,} runs")
    few = measure(["load_runs"], write_study(folder / "few", runs))["load_runs"]
    print(f"{10 * runs:,} runs")
    study = write_study(folder / "many", 10 * runs)
    many, cached = measure(["load_runs", "load_runs_cached"], study).values()
    yield Target("time for 10 times the runs (linear is 10)", many.wall_s / few.wall_s, 12)
    yield Target("speed-up of a cached reload", many.wall_s / cached.wall_s, 10, at_least=True)
    add_run(study)
    added_s = _reload_s(study)
    print(f"  {'one run added':<18}{added_s:8.2f} s")
    yield Target("speed-up with one run added", many.wall_s / added_s, 5, at_least=True)


def _reload_s(study: Path) -> float:
    """One load, from the cache that the contenders left."""
    from analysis import load_runs
    from analysis.readers import registry

    list(registry._readers())  # imported before the clock starts, as for the contenders
    os.environ["HTTPSTUDY_CACHE"] = str(study.parent / "cache")
    started = time.perf_counter()
    load_runs(study, progress=False)
    return time.perf_counter() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="0.1 makes all inputs a tenth")
    parser.add_argument("--repeats", type=int, default=5, help="timings of the smaller log")
    parser.add_argument("--only", choices=["log", "large", "runs"], help="run one part")
    parser.add_argument("--large-pandas", action="store_true", help="needs about 9 GiB of memory")
    args = parser.parse_args()
    streaming = ["polars", "duckdb"] if find_spec("duckdb") else ["polars"]
    if "duckdb" not in streaming:
        print("DuckDB is left out: install httpstudy[bench]")
    rows, runs = round(ROWS * args.scale), max(round(RUNS * args.scale), 1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        parts = {
            "log": one_log(folder, rows, ["pandas", *streaming], args.repeats),
            "large": large_logs(folder, 10 * rows, ["pandas"] * args.large_pandas + streaming),
            "runs": many_runs(folder, runs),
        }
        chosen = [parts[args.only]] if args.only else parts.values()
        targets = [target for part in chosen for target in part]
    print("\nTargets" if args.scale == 1 else "\nTargets (set for --scale 1)")
    for target in targets:
        bound = f"{'at least' if target.at_least else 'at most'} {target.limit:g}"
        verdict = "met" if target.met else "MISSED"
        print(f"  {target.name:<46}{target.found:8.2f}  {bound:<14}{verdict}")
    return 0 if args.scale != 1 or all(target.met for target in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
