"""Samples in time are one run, and a table of runs with a time stays a table of runs."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from analysis import DataError, load_runs, read_samples

N = 40
SECONDS = 30 * np.arange(N)
TIMES = pd.Timestamp("2026-01-02 23:50") + pd.to_timedelta(SECONDS, "s")
MIB = 100 + np.arange(N) / 4
CLEAN = pd.DataFrame({"time_s": SECONDS, "rss_kib": 1024 * MIB, "fds": 10 + np.arange(N)})
RATES = 1000 + np.arange(N) * 7 % 11

TABLES = {
    "epoch": {"timestamp": 1_800_000_000 + SECONDS, "rss_kb": 1024 * MIB},
    "epoch in ms": {"ts": 1_800_000_000_000 + 1000 * SECONDS, "VmRSS (bytes)": 2**20 * MIB},
    "spreadsheet": {"Time": 46023.99 + SECONDS / 86400, "RSS (MB)": [f"{m:.5E}" for m in MIB]},
    "minutes": {"Elapsed (min)": SECONDS / 60, "Memory (MB)": MIB, "Open files": 12},
    "iso": {"Time": TIMES.strftime("%Y-%m-%dT%H:%M:%SZ"), "memoryUsageMiB": MIB},
    "day first": {"Date": TIMES.strftime("%d/%m/%Y %H:%M:%S"), "mem_mb": MIB, "host": "a"},
    "two columns": {"date": TIMES.strftime("%m/%d/%Y"), "time": TIMES.time, "RSS MiB": MIB},
    "time of day": {"time": TIMES.time, "memory": [f"{mib}MiB" for mib in MIB], "%MEM": 1.5},
    "with a limit": {"time": TIMES, "MEM USAGE": [f"{mib}MiB / 2GiB" for mib in MIB]},
    "other gauges": {"time": TIMES, "rss_mb": MIB, "connections": RATES, "cpu": RATES / 70},
    "heap too": {"t": SECONDS, "heap_used_mb": MIB / 2, "rss_mb": MIB, "pid": 7},
}
RUNS = {
    "commits": {"time": TIMES, "commit": [f"c{n:x}f" for n in range(N)], "rss_mb": MIB},
    "repetitions": {"time": TIMES, "repetition": range(N), "fds": 12 + RATES},
    "numbered runs": {"timestamp": TIMES, "run": range(N), "fds": RATES},
    "rates": {"timestamp": TIMES, "requests_per_s": RATES, "rss_mb": MIB},
    "two builds": {"time": TIMES, "build": ["a", "b"] * 20, "p99_ms": RATES, "rss_mb": MIB},
    "nights": {"date": pd.date_range("2026-01-01", periods=N), "rss_mb": MIB},
    "a sweep": {"time": TIMES, "connections": [10, 50, 100, 500] * 10, "fds": RATES},
    "durations": {"time": RATES / 100, "memory_mb": MIB},
    "no time": {"server": ["a", "b"] * 20, "fds": range(N)},
}


@pytest.fixture
def saved(tmp_path):
    def save(table, **options):
        pd.DataFrame(table).to_csv(tmp_path / "table.csv", index=False, **options)
        return tmp_path / "table.csv"

    return save


def assert_clean(path):
    samples = read_samples(path)
    assert samples["time_s"].tolist() == approx(SECONDS, abs=0.01)
    assert samples["rss_kib"].tolist() == approx(1024 * MIB)
    (run,) = load_runs(path).itertuples()
    assert (run.probe_samples, run.probe_span_s) == approx((N, SECONDS[-1]))
    assert run.memory_delta_kib == approx(1024 * (MIB[-1] - MIB[0]))


@pytest.mark.parametrize("name", TABLES)
def test_everyday_headings_and_units_give_the_same_samples(saved, name):
    assert_clean(saved(TABLES[name]))


def test_so_do_other_ways_to_save_them(saved, tmp_path):
    table = pd.DataFrame(TABLES["iso"])
    assert_clean(saved(table, sep=";", decimal=","))
    assert_clean(saved(table[::-1]))
    assert_clean(saved(table.sample(frac=1, random_state=1)))
    table.to_parquet(tmp_path / "table.parquet")
    assert_clean(tmp_path / "table.parquet")
    table.to_json(tmp_path / "table.jsonl", orient="records", lines=True)
    assert_clean(tmp_path / "table.jsonl")
    assert len(load_runs(table)) == 1


@pytest.mark.parametrize("name", RUNS)
def test_a_table_of_runs_with_a_time_stays_one(saved, name):
    assert len(load_runs(saved(RUNS[name]))) == N


def test_the_columns_option_names_the_samples(saved):
    path = saved({"stunde": SECONDS / 3600, "speicher": MIB, "rps": RATES})
    runs = load_runs(path, columns="time_s=stunde:h, rss_kib=speicher:MiB")
    assert runs["probe_span_s"].tolist() == approx([SECONDS[-1]])


@pytest.mark.parametrize(
    ("label", "names"), [("container", ["a", "b"]), ("pid", ["pid 7", "pid 8"])]
)
def test_processes_that_share_a_table_are_kept_apart(saved, label, names):
    parts = [CLEAN.assign(**{label: name.removeprefix("pid ")}) for name in names]
    samples = read_samples(saved(pd.concat(parts).sort_values("time_s")))
    assert samples.groupby("process").size().to_dict() == dict.fromkeys(names, N)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"memory": MIB}, r":2: memory 100\.0 is no size; state its unit"),
        ({"rss_mb": [*MIB[1:], "oops"]}, ":41: rss_mb must be a number"),
        ({"rss_mb": MIB, "time": [*TIMES[1:], "later"]}, ":41: time must be a time"),
    ],
)
def test_a_cell_that_cannot_be_read_is_named(saved, changed, cause):
    with pytest.raises(DataError, match=cause):
        load_runs(saved({"time": TIMES} | changed))


def test_each_table_of_a_folder_is_a_run(tmp_path):
    for build in "ab":
        CLEAN.to_csv(tmp_path / f"{build}.csv", index=False)
    assert load_runs(tmp_path, "{build}.csv")["build"].tolist() == ["a", "b"]
    with pytest.raises(DataError, match="give a pattern"):
        load_runs(tmp_path)


def test_a_folder_of_one_runs_files_needs_no_pattern():
    (run,) = load_runs("bundled:recordings/leak").itertuples()
    assert (run.tool, run.probe_samples, run.memory_delta_kib) == ("oha", 170, 35680 - 20680)
