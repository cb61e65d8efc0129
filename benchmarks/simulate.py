"""Simulated logs and studies for the benchmark. They live only in its temporary folder."""

import gzip
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

DURATION_S = 60
_ROWS_AT_ONCE = 500_000


def write_log(path: Path, rows: int, *, own_connections: bool = False) -> Path:
    """A client CSV with log-normal latencies. One request in 500 gets a 503 or times out."""
    random = np.random.default_rng(1)
    opener: Callable[..., IO[Any]] = open
    if path.suffix == ".gz":
        opener = partial(gzip.open, compresslevel=1)
    with opener(path, "wb") as file:
        for first in range(0, rows, _ROWS_AT_ONCE):
            number = np.arange(first, min(first + _ROWS_AT_ONCE, rows))
            frame = _requests(number, rows, random)
            if own_connections:
                frame = frame.with_columns(connection=number)
            file.write(frame.write_csv(include_header=not first, float_precision=6).encode())
    return path


def _requests(number: np.ndarray, rows: int, random: np.random.Generator) -> pl.DataFrame:
    start = number / rows * (DURATION_S - 1)
    latency = random.lognormal(-6, 0.5, len(number))
    luck = pl.Series(random.random(len(number)))
    return pl.select(
        connection=number % 500,
        start_s=start,
        connected_s=start + 0.2 * latency,
        first_byte_s=start + 0.8 * latency,
        end_s=start + latency,
        status=pl.when(luck > 0.002).then(200).when(luck > 0.001).then(503),
        bytes=pl.when(luck > 0.002).then(1000).otherwise(0),
        protocol=pl.lit("h2"),
        error=pl.when(luck <= 0.001).then(pl.lit("timeout")),
    )


def add_run(folder: Path) -> None:
    """One more run in a study of `write_study`, as a copy of its first."""
    shutil.copytree(folder / "runs/0", folder / "runs/added")
    with (folder / "runs.csv").open("a") as table:
        table.write(f"runs/added,h2,1,{DURATION_S},0\n")


def write_study(folder: Path, runs: int) -> Path:
    """Runs of 200 requests and three memory samples each."""
    folder.mkdir()
    log = write_log(folder / "log.csv", 200)
    requests = log.read_bytes()
    log.unlink()
    memory = "".join(f"total kB  500000 {rss} 900\n" for rss in (9000, 9500, 9700))
    table = ["run,protocol,connections,duration_s,repetition"]
    for run in range(runs):
        (folder / f"runs/{run}").mkdir(parents=True)
        (folder / f"runs/{run}/client.csv").write_bytes(requests)
        (folder / f"runs/{run}/pmap.txt").write_text(memory)
        table.append(f"runs/{run},h2,{run % 100 + 1},{DURATION_S},{run // 100 + 1}")
    (folder / "runs.csv").write_text("\n".join(table) + "\n")
    return folder
