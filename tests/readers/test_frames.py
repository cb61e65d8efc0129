"""`read_samples` and `read_requests` give the rows behind what `summarize` says."""

import doctest
import gzip
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from analysis import DataError, read_requests, read_samples, summarize

SAMPLES = Path(__file__).parents[1] / "samples"
PROBES = sorted(path for tool in ("pmap", "lsof", "perf") for path in (SAMPLES / tool).iterdir())
PROBES.remove(SAMPLES / "lsof/fields_no_fd.txt")
LOGS = {  # and whether it names its requests
    **dict.fromkeys(["jmeter/*", "vegeta/same_run.*", "k6/same_run.*", "k6/with_*", "har/*"], True),
    **dict.fromkeys(["vegeta/results.csv", "curl/json_lines.json"], True),
    **dict.fromkeys(["hey/*.csv", "h2load/log_*", "oha/requests.csv", "curl/labelled*"], False),
}
COLUMNS = ["start_s", "end_s", "latency_s", "ok", "status", "bytes"]
HEADER = "connection,start_s,connected_s,first_byte_s,end_s,status,bytes,protocol,error\n"


def assert_as_summarized(path):
    requests, values = read_requests(path), summarize(path)
    good = requests[requests["ok"]]
    assert list(requests)[:6] == COLUMNS
    assert len(good) == values["requests_ok"]
    assert len(requests) - len(good) == values["requests_failed"]
    if len(good):
        assert good["latency_s"].mean() == approx(values["mean_latency_s"])
    return requests


@pytest.mark.parametrize("path", PROBES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_samples_are_those_of_the_summary(path):
    samples, values = read_samples(path), summarize(path)
    values |= values.get("counters", {})
    assert len(samples)
    for name, column in samples.items():
        if values[name] is None:
            assert column.dtype == float and column.isna().all()
        elif path.parent.name == "perf":
            assert column.sum() == approx(values[name], rel=0.01 if name == "elapsed_s" else None)
        else:
            assert column.tolist() == values[name]


def test_perf_gives_a_row_for_each_interval(tmp_path):
    rows = "".join(f"{n}.000000000,{n}00.00,msec,task-clock,1,100.00,,\n" for n in (1, 3))
    (tmp_path / "perf").write_bytes(gzip.compress(rows.encode()))
    samples = read_samples(tmp_path / "perf")
    assert samples.to_dict("list") == {"task_clock_s": [0.1, 0.3], "elapsed_s": [1, 2]}


@pytest.mark.parametrize("pattern, named", LOGS.items())
def test_requests_are_those_of_the_summary(pattern, named):
    paths = [path for path in SAMPLES.glob(pattern) if path.stem != "statistical_mode"]  # refused
    assert paths
    for path in paths:
        requests = assert_as_summarized(path)
        assert ("name" in requests) == named
        assert requests.loc[requests["ok"], "status"].between(200, 399).all()
        assert not (requests["start_s"] < 0).any()


def test_what_a_log_does_not_tell_is_nan():
    assert read_requests(SAMPLES / "k6/same_run.csv")["bytes"].isna().all()
    assert read_requests(SAMPLES / "curl/json_lines.json")["end_s"].isna().all()


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(-50, 50), st.integers(0, 20), st.sampled_from([200, 404, 0, ""]))
    )
)
def test_any_client_log_agrees_with_its_summary(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("log") / "client.csv"
    lines = (f"0,{at},,,{at + took},{status},0,h2,\n" for at, took, status in [*rows, (0, 1, 200)])
    path.write_text(HEADER + "".join(lines))
    assert not (assert_as_summarized(path)["status"] == 0).any()


def test_an_interval_log_says_how_many_requests_a_row_stands_for(tmp_path):
    header = "interval_start_s,interval_end_s,latency_s,requests,bytes,status\n"
    (tmp_path / "log").write_text(header + "-1,0,0.9,5,500,200\n0,1,0.1,3,300,200\n")
    expected = dict(zip([*COLUMNS, "requests"], [0, 1, 0.1, True, 200, 300, 3], strict=True))
    assert read_requests(tmp_path / "log").to_dict("records") == [expected]


def test_someone_elses_log(tmp_path):
    (tmp_path / "log").write_text("at,took,code,url\n7000,250,200,/a\n6000,500,503,/b\n")
    requests = read_requests(
        tmp_path / "log", "start_s=at:ms, latency_s=took:ms, status=code, name=url"
    )
    expected = {
        "start_s": [1.0, 0],
        "end_s": [1.25, 0.5],
        "ok": [True, False],
        "name": ["/a", "/b"],
    }
    pd.testing.assert_frame_equal(requests[list(expected)], pd.DataFrame(expected))


@pytest.mark.parametrize(
    "read, name, cause",
    [
        (read_samples, "hey/with_503.csv", "holds no samples"),
        (read_samples, "broken/wrong_tool_vmstat.txt", "not the output of"),
        (read_samples, "lsof/fields_no_fd.txt", "did not list the descriptors"),
        (read_requests, "wrk/non_2xx.txt", "holds no single requests"),
        (read_requests, "broken/empty.txt", "the file is empty"),
    ],
)
def test_other_files_are_refused(read, name, cause):
    with pytest.raises(DataError, match=f"{name}.*{cause}"):
        read(SAMPLES / name)


@pytest.mark.parametrize("function", [summarize, read_samples, read_requests])
def test_the_example_in_the_help_is_right(function):
    (example,) = doctest.DocTestFinder().find(function)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed
