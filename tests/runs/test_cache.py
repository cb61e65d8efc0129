import os
from pathlib import Path

import pandas as pd
import pytest

from analysis import DataError, load_runs
from analysis.readers.columns import Columns
from analysis.runs import cache, parallel, run_files
from analysis.runs.folder import Folder

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture
def reads(monkeypatch):
    """The raw files that were read."""
    paths, read = [], run_files._read_entry

    def counted(job, entry):
        paths.append(entry.name)
        return read(job, entry)

    monkeypatch.setattr(run_files, "_read_entry", counted)
    monkeypatch.setattr(parallel, "MAX_WORKERS", 1)  # a worker process would not be counted
    return paths


def test_second_load_reads_no_raw_file(study, reads):
    before = sorted(study.rglob("*"))
    first = load_runs(study)
    assert len(reads) == 5
    second = load_runs(study)
    assert len(reads) == 5
    pd.testing.assert_frame_equal(second, first)
    assert second.attrs == first.attrs
    assert sorted(study.rglob("*")) == before
    second.loc[0, "fds"] = 1  # the table is the caller's to change


def test_every_tools_reading_comes_back_as_it_was_read():
    def records(runs):
        readings = [file.reading for run in runs for file in run if file.reading]
        return [vars(doubt) for reading in readings for doubt in reading.warnings]

    folder = Folder(SAMPLES)
    jobs = [run_files.Job(str(SAMPLES), [entry], None, Columns()) for entry in folder.files(".")]
    read = cache.ReadingsCache(SAMPLES, Columns(), folder).read(jobs, run_files.read_jobs)
    later = cache.ReadingsCache(SAMPLES, Columns(), folder)
    kept = [later.get(job) for job in jobs]
    assert kept == read
    assert records(kept) == records(read)
    assert any(records(read))


def test_added_run_is_read_alone(study, write, raw, reads):
    load_runs(study)
    table = (study / "runs.csv").read_text() + "c,h2,2\n"
    write({"runs.csv": table, "c/pmap.txt": ""})
    with pytest.raises(DataError):
        load_runs(study)
    runs = load_runs(write({"c/pmap.txt": raw.pmap(1, 3)}))
    assert reads[5:] == ["c/pmap.txt"] * 2
    pd.testing.assert_frame_equal(runs, load_runs(study, cache=False))
    assert load_runs(write({"runs.csv": table.replace("b,3,2", "b,3,1")}))["requests_ok"][1] == 1


def test_change_with_same_size_and_time(study, write, raw):
    load_runs(study)
    status = (study / "b/pmap.txt").stat()
    write({"b/pmap.txt": raw.pmap(1000, 1900)})
    os.utime(study / "b/pmap.txt", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert load_runs(study)["memory_delta_kib"][1] == 900


def test_added_and_removed_files(study, write, raw):
    load_runs(study)
    assert load_runs(write({"b/perf.txt": raw.perf(500)}))["cpu_cores"][1] == 0.25
    (study / "b/perf.txt").unlink()
    assert pd.isna(load_runs(study)["cpu_cores"][1])
    assert len(load_runs(write({"runs.csv": "run\na\n"}))) == 1


def test_missing_run_that_arrives(study, write, raw):
    write({"runs.csv": "run\nlater/c\n"})
    assert load_runs(study, skip_bad=True)["failure"].notna().all()
    with pytest.raises(DataError):
        load_runs(study)
    write({"later/c/pmap.txt": raw.pmap(1, 3)})
    assert load_runs(study, skip_bad=True)["memory_delta_kib"][0] == 2


def test_other_arguments_and_other_code(study, reads, monkeypatch):
    load_runs(study)
    assert "version" in load_runs(study, columns="version=protocol")
    monkeypatch.setattr(cache, "code_version", lambda: b"next")
    load_runs(study)
    assert len(reads) == 15


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-40], lambda b: b.replace(b"h3", b"h9")]
)
def test_damaged_entry(study, cache_folder, damage):
    first = load_runs(study)
    for entry in cache_folder.iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert load_runs(study).equals(first)


def test_no_cache_wanted_or_possible(study, cache_folder):
    first = load_runs(study, cache=False)
    assert not cache_folder.exists()
    cache_folder.write_text("a file is in the way")
    assert load_runs(study).equals(first)


def test_old_entries_go(study, cache_folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 1)
    load_runs(study)
    load_runs(study, skip_bad=True)
    assert len(list(cache_folder.iterdir())) == 1
