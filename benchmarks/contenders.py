"""One timed job in a process of its own: `python contenders.py NAME PATH` prints JSON.

Each function does its imports and returns the job, so that imports are not timed.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

# A log's job gives its successful requests, their mean latency and its 99th percentile.
Job = Callable[[], tuple[float, ...]]


def httpstudy(path: str) -> Job:
    from analysis import readers
    from analysis.readers import registry

    list(registry._readers())  # each is imported on first use

    def job() -> tuple[float, ...]:
        values = readers.summarize(path)
        return values["requests_ok"], values["mean_latency_s"], values["p99_latency_s"]

    return job


def pandas(path: str) -> Job:
    import pandas as pd

    def job() -> tuple[float, ...]:
        log = pd.read_csv(path, dtype={"error": "str"})
        good = log[log["status"].between(200, 399) & log["error"].isna()]
        latency = good["end_s"] - good["start_s"]
        return len(good), latency.mean(), latency.quantile(0.99)

    return job


def polars(path: str) -> Job:
    import numpy as np
    import polars as pl

    def job() -> tuple[float, ...]:
        took = pl.col("end_s") - pl.col("start_s")
        succeeded = (pl.col("status") >= 200) & (pl.col("status") < 400) & pl.col("error").is_null()
        histogram = (
            pl.scan_csv(path)
            .with_columns(took=took, succeeded=succeeded, step=(200 * took.log()).cast(pl.Int32))
            .group_by("succeeded", "protocol", "step")
            .agg(pl.col("took", "bytes").sum(), requests=pl.len(), last=pl.max("end_s"))
            .collect(engine="streaming")
            .filter("succeeded")
            .sort("step")
        )
        reached = histogram["requests"].cum_sum().to_numpy()
        p99 = histogram.row(int(np.searchsorted(reached, 0.99 * reached[-1])), named=True)
        return reached[-1], histogram["took"].sum() / reached[-1], p99["took"] / p99["requests"]

    return job


def duckdb(path: str) -> Job:
    import duckdb

    query = """
        SELECT count(*), avg(end_s - start_s), approx_quantile(end_s - start_s, 0.99), sum(bytes)
        FROM read_csv(?) WHERE status BETWEEN 200 AND 399 AND error IS NULL
    """
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    return lambda: connection.execute(query, [path]).fetchall()[0][:3]


def load_runs(path: str) -> Job:
    from analysis import load_runs
    from analysis.readers import registry

    list(registry._readers())  # each is imported on first use
    return lambda: (len(load_runs(path, cache=False, progress=False)),)


def load_runs_cached(path: str) -> Job:
    from analysis import load_runs

    load_runs(path, progress=False)
    return lambda: (len(load_runs(path, progress=False)),)


def _peak_mib() -> float:
    """On Linux `ru_maxrss` starts from the parent's, so the kernel's own mark is read."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main(name: str, path: str) -> None:
    job = globals()[name](path)
    wall, cpu = time.perf_counter(), time.process_time()
    answer = [float(value) for value in job()]
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(json.dumps({"wall_s": wall, "cpu_s": cpu, "peak_mib": _peak_mib(), "answer": answer}))


if __name__ == "__main__":
    main(*sys.argv[1:])
