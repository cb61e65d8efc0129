"""`httpstudy export` and `httpstudy inspect`."""

import csv
import itertools
import json
import shlex
import sys

import pandas as pd
import pytest

from analysis import bundled, load_runs
from analysis.runs.export import write_table
from httpstudy.cli import main

TEXTS = ["=1+1", "'=2", "@SUM(A1)", "-x", "+y", "'plain", 'a,"b"\nc', "#1"]


@pytest.fixture
def run(capsys):
    def run(*args):
        status = main([str(arg) for arg in args])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet"])
def test_export_round_trips_without_raw_files(study, write, run, tmp_path, name):
    write({"b/pmap.txt": "", "a/other.txt": "hello\n"})
    assert run("export", study, "-o", tmp_path / name)[0] == 2
    assert not (tmp_path / name).exists()
    assert run("export", study, "-o", tmp_path / name, "--skip-bad")[0] == 0
    again = load_runs(tmp_path / name)
    assert again.pop("reduced_by").str.match(r"httpstudy \d").all()
    pd.testing.assert_frame_equal(again, load_runs(study, skip_bad=True), check_exact=True)


def test_export_to_standard_output(study, run):
    assert run("export", study)[1].startswith("run,protocol,duration_s,requests_ok,")


@pytest.mark.parametrize(
    "name", ["runs.csv", "a/client.csv", "a/new.csv", "b/../runs.csv", "t.xlsx"]
)
def test_export_leaves_the_study_alone(study, run, name):
    before = {path: path.read_bytes() for path in study.rglob("*.*")}
    assert run("export", study, "--out", study / name)[0] == 2
    assert {path: path.read_bytes() for path in study.rglob("*.*")} == before


def test_export_again_beside_the_study(study, run):
    assert [run("export", study, "-o", study / "table.csv")[0] for _ in range(2)] == [0, 0]


def test_formulas_stay_text(tmp_path):
    table = pd.DataFrame({"run": TEXTS, "=own": TEXTS, "memory_delta_kib": -4.0})
    write_table(table, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as stream:
        cells = {cell for row in csv.reader(stream) for cell in row}
    assert {cell for cell in cells if cell[0] in "=+-@"} == {"-4.0"}
    pd.testing.assert_frame_equal(load_runs(tmp_path / "t.csv")[table.columns], table)


def test_table_of_answers_is_not_marked(tmp_path):
    write_table(pd.DataFrame({"protocol": ["h2"], "estimate": [1.5]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "protocol,estimate\nh2,1.5\n"


def proposed(output, option):
    line = next(line for line in output.splitlines() if line.startswith(f"  {option} "))
    return shlex.split(line)[1]


def test_inspect_a_study(study, write, run):
    status, output = run("inspect", write({"b/pmap.txt": "", "a/notes.txt": "hi"}))
    assert status == 0
    for expected in (
        "a/perf.txt: perf stat",
        "a/notes.txt: not a measurement",
        "b/pmap.txt: the file is empty",
        "2, of which 1 failed",
        "protocol: h2, h3",
        "protocol=h3: no run",
        "crossover: cannot answer",
    ):
        assert expected in output


@pytest.fixture
def two_builds(tmp_path):
    """The new build is 20% slower. Each run has an `attempt` of its own; `workers` was set."""
    runs = pd.DataFrame(
        itertools.product(["old", "new"], [1, 4], [1, 2, 3]),
        columns=["build", "workers", "repetition"],
    )
    runs["attempt"] = range(100, 112)
    rate = 1000 * runs["workers"] * runs["build"].map({"old": 1, "new": 0.8})
    runs["requests_per_s"] = rate + runs["attempt"] % 5
    runs.to_csv(tmp_path / "builds.csv", index=False)
    return tmp_path / "builds.csv"


def test_inspect_prints_the_design_and_takes_another(two_builds, run):
    _, guessed = run("inspect", two_builds)
    assert "  factor: build, workers\n  block: repetition\n" in guessed
    assert "4 cells of build × workers, and pair up by repetition" in guessed
    assert "  workers: 1, 4\n" in guessed
    assert "  attempt: 12 of 12 runs\n" in guessed
    assert "--roles" in guessed

    _, overruled = run("inspect", two_builds, "--roles", "workers=fact, attempt=fact")
    assert "2 cells of build, and" in overruled
    assert "  workers: " not in overruled and "  attempt: " not in overruled
    assert run("inspect", two_builds, "--roles", "worker=fact")[0] == 2


def test_compare_obeys_roles(two_builds, run):
    command = ["compare", "build=old", "build=new", "--study", two_builds, "--format", "json"]
    apart = json.loads(run(*command)[1])
    pooled = json.loads(run(*command, "--roles", "workers=fact")[1])
    assert [cell["workers"] for cell in apart["cells"]] == [1, 4]
    assert [cell["ratio"] for cell in pooled["cells"]] == pytest.approx([0.8], abs=0.005)


@pytest.mark.parametrize("command", ["inspect", "export", "measure --dry-run", "doctor", "report"])
def test_a_mistyped_bundled_study_gets_the_list(run, command):
    status, output = run(*command.split(), "bundled:mox")
    assert status == 2
    needs_testbed = command in ("measure --dry-run", "doctor")
    assert ("needs Linux" if needs_testbed and sys.platform != "linux" else "mix") in output


def test_a_bundled_study_is_named_in_place_of_a_path(run):
    name = "published/kutter-2022"
    for command in ("inspect", "export"):
        assert run(command, f"bundled:{name}") == (0, run(command, bundled.study(name))[1])


def test_inspect_proposes_a_pattern_and_groups_files(write, raw, run):
    names = [f"{p}_c{n}_run{r}.txt" for p in ("h2", "h3") for n in (5, 10, 20) for r in range(5)]
    folder = write(dict.fromkeys(names[1:], raw.pmap(1, 2)))
    _, output = run("inspect", folder)
    assert len(load_runs(folder, proposed(output, "--pattern"))) == 29
    assert "29 × pmap" in output
    assert "protocol=h2, connections=5: 4 of the usual 5 runs" in output


def test_inspect_proposes_columns(write, run):
    text = "http,size,elapsed_ms,exitcode\nhttp2,1k,500,0\nhttp3,1k,1,7\n"
    table = write({"t.csv": text}) / "t.csv"
    runs = load_runs(table, columns=proposed(run("inspect", table)[1], "--columns"))
    assert runs["latency_mean_s"].dropna().tolist() == [0.5]
    assert runs["protocol"].tolist() == ["h2", "h3"]


def test_inspect_proposes_both_for_foreign_logs(write, run):
    log = "start,latency_ms,code\n0,100,200\n1,300,200\n"
    folder = write({"h2.csv": log, "h3.csv": log})
    _, output = run("inspect", folder)
    runs = load_runs(folder, proposed(output, "--pattern"), columns=proposed(output, "--columns"))
    assert runs["latency_mean_s"].tolist() == pytest.approx([0.2, 0.2])
