"""A study with runs.csv: metrics, health and bad files."""

import doctest
import gzip
import os

import pytest

from analysis import DataError, load_runs
from analysis.readers.probes import pmap
from analysis.readers.reading import Reading
from analysis.runs.metrics import measure
from analysis.runs.run_files import RunFile
from analysis.vocabulary import METRICS


def test_metrics_by_hand(study):
    runs = load_runs(study)
    assert runs[["run", "protocol"]].to_numpy().tolist() == [["a", "h2"], ["b", "h3"]]
    assert (runs[list(METRICS)].dtypes == "float64").all()
    # Two of four requests end within 2 s. perf saw 1 s of CPU in 2 s.
    assert runs.loc[0, list(METRICS)].dropna().to_dict() == pytest.approx(
        {
            "requests_ok": 2,
            "requests_failed": 0,
            "requests_redirected": 0,
            "requests_per_s": 1,
            "connections_per_s": 1,
            "goodput_mb_per_s": 1,
            "reply_mean_bytes": 1e6,
            "latency_mean_s": 0.5,
            "latency_p50_s": 0.5,
            "latency_p99_s": 0.5,
            "cpu_cores": 0.5,
            "cpu_s_per_request": 0.5,
            "memory_delta_kib": 700,
        }
    )
    assert runs[["warnings", "failure", "client_limited"]].isna().all(axis=None)


def test_the_example_in_the_help():
    (example,) = doctest.DocTestFinder().find(load_runs)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted > 0
    assert result.failed == 0


def test_idle_run_has_no_rate(write, raw):
    files = {"runs.csv": "run,connections,duration_s\na,4,9\n", "a/client.csv": raw.idle(3)}
    run = load_runs(write(files)).iloc[0]
    assert run[["requests_per_s", "goodput_mb_per_s"]].isna().all()
    assert run["connections_held"] == 3
    assert "labelled 4 connections, but 3 were held" in run["warnings"]


def test_one_pmap_sample_gives_no_memory(study, write, raw):
    runs = load_runs(write({"b/pmap.txt": raw.pmap(1000)}))
    assert runs["memory_delta_kib"].isna().tolist() == [False, True]
    assert "one sample" in runs["warnings"][1]


def test_files_that_contradict_the_table(study, write):
    table = "run,protocol,duration_s,memory_delta_kib\na,h3,2,5\nb,h3,2,\n"
    runs = load_runs(write({"runs.csv": table}))
    assert runs["memory_delta_kib"].tolist() == [5, 100]
    assert runs["warnings"][0].splitlines() == [
        "labelled h3, but the client's file shows h2",
        "kept the table's memory_delta_kib of 5, but the files give 700",
    ]


def test_client_limited(write):
    rows = "1.8,2,0.5,1\n1.8,2,0.9,1\n1.7,2,0.5,1\n0.1,2,,1\n1.8,,0.5,1\n"
    table = f"client_cpu_cores,client_cores,cpu_cores,server_cores\n{rows}"
    limited = load_runs(write({"runs.csv": table}))["client_limited"]
    assert limited[:3].tolist() == [True, False, False]
    assert limited[3:].isna().all()


def test_different_tools_get_a_note(write):
    runs = load_runs(write({"runs.csv": "tool,requests_per_s\nwrk,1\nhey,2\n"}))
    assert "different load generators (hey, wrk)" in runs.attrs["notes"][0]


def test_notes_and_logs_do_not_stop_a_load(study, write):
    clean = load_runs(study)
    beside = {"notes.txt": "ok", ".DS_Store": b"\0", "server.log": "up", "perf.err": ""}
    beside |= {"nginx.pid": "4711\n", "plots/cpu.png": b"\x89PNG"}
    assert load_runs(write({f"a/{name}": text for name, text in beside.items()})).equals(clean)


def test_unknown_file_is_mentioned(study, write):
    runs = load_runs(write({"a/weather.txt": "rain\n"}))
    assert runs["warnings"][0].startswith("weather.txt was not used")


@pytest.mark.parametrize(
    "content", ["", "procs memory swap\n", gzip.compress(b"total kB " * 9)[:-9]]
)
@pytest.mark.parametrize("name", ["b/pmap.txt", "b/perf.log", "b/mem.log"])
def test_bad_file_in_place_of_a_measurement(study, write, name, content):
    (study / "a/pmap.txt").rename(study / "a/mem.log")
    with pytest.raises(DataError) as caught:
        load_runs(write({name: content}))
    assert caught.value.path == str(study / name)


def test_every_bad_file_is_listed_and_can_be_skipped(study, write, raw):
    table = "run,protocol,duration_s\na,h2,2\nb,h3,2\nc,h3,2\n"
    write({"runs.csv": table, "b/pmap.txt": "", "b/perf.txt": "hello\n"})
    with pytest.raises(DataError, match=r"(?s)3 files.*b/perf.txt:1.*b/pmap.txt.*c: no such"):
        load_runs(study)
    runs = load_runs(study, skip_bad=True)
    assert runs["failure"].notna().tolist() == [False, True, True]
    assert runs.loc[1:, list(METRICS)].isna().all(axis=None)
    assert str(study) not in runs.to_csv()


def test_files_of_a_failed_run_are_not_read(study, write):
    table = "run,fds,failure\na,3,\nb,3,server died\n"
    runs = load_runs(write({"runs.csv": table, "b/pmap.txt": ""}))
    assert runs["fds"].isna().tolist() == [False, True]


def test_copy_counts_once(study, write, raw):
    runs = load_runs(write({"a/client.csv.gz": gzip.compress(raw.client().encode())}))
    assert runs["requests_ok"][0] == 2
    assert runs["warnings"].isna().all()


def test_two_of_a_kind_are_refused(study, write, raw):
    with pytest.raises(DataError, match=r"second client file in one run, beside client\.csv"):
        load_runs(write({"a/client2.csv": raw.client(1)}))


def test_summary_and_log_are_one_but_two_clients_are_not():
    def client(tool, **values):
        return RunFile(tool, "read", Reading("client", tool, {"requests_ok": 10, **values}))

    summary = client("h2load", duration_s=2, bytes_ok=4e6)
    run = measure([summary, client("h2load log", p50_latency_s=0.1)], None)
    assert (run.metrics["requests_per_s"], run.metrics["latency_p50_s"]) == (5, 0.1)
    assert measure([summary, client("h2load", duration_s=3, bytes_ok=4e6)], None).bad_files


def test_folder_listed_twice(study, write):
    with pytest.raises(DataError, match="listed twice"):
        load_runs(write({"runs.csv": "run\na\n./a/\n"}))


def test_run_ids_with_ready_made_metrics(write):
    runs = load_runs(write({"runs.csv": "run,requests_per_s\n1,10\n2,20\n1,30\n"}))
    assert runs["requests_per_s"].tolist() == [10, 20, 30]
    assert not runs.attrs["notes"]


@pytest.mark.parametrize(
    "table", ["run,fds\nruns/1,8\n", "run,protocol\n1,h2\n", "run,fds\na,8\nc,8\n"]
)
def test_missing_folders_are_not_taken_for_ids(study, write, table):
    with pytest.raises(DataError, match="no such file or folder"):
        load_runs(write({"runs.csv": table}))


@pytest.mark.parametrize("run", ["../outside", "..\\outside", "{outside}", "link", "inner"])
def test_run_cannot_leave_its_study(study, write, raw, run):
    outside = write({"../outside/pmap.txt": raw.pmap(1, 2), "inner/.keep": ""}).parent / "outside"
    (study / "link").symlink_to(outside)
    (study / "inner/pmap.txt").symlink_to(outside / "pmap.txt")
    with pytest.raises(DataError, match="outside the study"):
        load_runs(write({"runs.csv": f"run\n{run.format(outside=outside)}\n"}))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_pipes_and_loops_do_not_hang(study):
    (study / "a/again").symlink_to(study)
    assert load_runs(study)["memory_delta_kib"].tolist() == [700, 100]
    os.mkfifo(study / "b/perf.txt")
    for path in (study, study / "b/perf.txt"):
        with pytest.raises(DataError, match="not a regular file"):
            load_runs(path)


def test_one_raw_file(study):
    runs = load_runs(study / "b/client.csv")
    assert runs[["run", "protocol", "requests_ok"]].to_numpy().tolist() == [["client.csv", "h3", 4]]


@pytest.mark.parametrize("text", ["", "procs memory\n1 2\n", '{"a": 1, "b": 2}\n', "Hello, you\n"])
def test_one_foreign_file(write, text):
    with pytest.raises(DataError):
        load_runs(write({"file.txt": text}) / "file.txt")


def test_tool_named_file_beside_that_tools_measurement(study, write):
    (study / "a/pmap.txt").rename(study / "a/pmap_pid_7.txt")
    run = load_runs(write({"a/curl_version.txt": "curl 8\n"})).iloc[0]
    assert run["memory_delta_kib"] == 700
    assert run["warnings"].startswith("curl_version.txt was not used")


def test_a_raw_file_is_recognised_once(write, raw, monkeypatch):
    asked, recognise = [], pmap.recognise

    def counted(source):
        asked.append(source.path.name)
        return recognise(source)

    monkeypatch.setattr(pmap, "recognise", counted)
    load_runs(write({"h2.txt": raw.pmap(1, 2)}), "{protocol}.txt", cache=False)
    assert asked == ["h2.txt"]
