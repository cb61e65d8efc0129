"""A load generator's files are judged by the plan's terms, and h2load's two files are one run."""

import json

import pytest

from analysis import load_runs, read_requests, summarize
from analysis.errors import DataError
from analysis.readers.terms import TERMS_FILE, Terms

EPOCH_US = 1_700_000_000_000_000
H2LOAD = """starting benchmark...
spawning thread #0: 4 total client(s). Timing-based test with 0s of warm-up time and 2s of main \
duration for measurements.

finished in 2.00s, {rate:.2f} req/s, 49.10KB/s
requests: {done} total, {started} started, {done} done, {done} succeeded, 0 failed, 0 errored, \
0 timeout
status codes: {done} 2xx, 0 3xx, 0 4xx, 0 5xx
traffic: 98.19KB (100548) total, 15.70KB (16072) headers (space savings 0.00%), 76.56KB (78400) data
                     min         max         mean         sd        +/- sd
time for request:    10.00ms     10.00ms     10.00ms         0us   100.00%
req/s           :     100.00      100.00      100.00        0.00   100.00%
"""
WRK = """Running 11s test @ http://127.0.0.1:8080/
  1 threads and 4 connections
  Thread Stats   Avg      Stdev     Max   +/- Stdev
    Latency    10.00ms    1.00ms  20.00ms   70.00%
    Req/Sec   100.00     10.00   120.00     70.00%
  110 requests in 11.00s, 50.00KB read
  Socket errors: connect 1, read 2, write 0, timeout 0
Requests/sec:     10.00
Transfer/sec:      4.55KB
Script counts: 115 sent, 101 answered rightly
"""


def run_of(folder, files):
    (folder / "a").mkdir()
    (folder / "runs.csv").write_text("run\na\n")
    for name, text in files.items():
        (folder / "a" / name).write_text(text)
    return load_runs(folder).iloc[0]


def h2load_files(replies_by_connection, status=200):
    """Replies of 10 ms, in a window of 2 s. Each connection's next request is never answered."""
    starts_us = sorted(10_000 * turn for count in replies_by_connection for turn in range(count))
    done = len(starts_us)
    return {
        "summary.txt": H2LOAD.format(done=done, started=done + 4, rate=done / 2),
        "log.tsv": "".join(f"{EPOCH_US + start}\t{status}\t9990\n" for start in starts_us),
    }


@pytest.mark.parametrize(
    ("replies", "failed"),
    [
        ([199, 199, 199, 199], 0),
        ([199, 199, 199, 170], 0),  # a wait of 0.3 s may be a slow reply
        ([199, 199, 199, 20], 1),
        ([49, 49, 49, 49], 4),  # the log alone spans 0.49 s, and would give 400 a second
    ],
)
def test_h2load_has_its_own_duration_and_the_requests_that_it_lost(tmp_path, replies, failed):
    run = run_of(tmp_path, h2load_files(replies))
    assert (run["requests_ok"], run["requests_failed"]) == (sum(replies), failed)
    assert run["requests_per_s"] == sum(replies) / 2
    assert run["latency_p99_s"] == pytest.approx(0.00999)
    assert "lower bound" not in run["warnings"]
    assert ("does not reopen" in run["warnings"]) == bool(failed)


def test_h2load_files_of_two_runs_are_refused(tmp_path):
    files = h2load_files([199] * 4) | {"log.tsv": h2load_files([150] * 4)["log.tsv"]}
    with pytest.raises(DataError, match="a second client file"):
        run_of(tmp_path, files)


def test_terms_judge_each_row_of_a_log(tmp_path):
    files = h2load_files([199] * 4, status=302)
    files["log.tsv"] = files["log.tsv"].replace("302\t9990", "200\t9990", 5)
    files["log.tsv"] = files["log.tsv"].replace("200\t9990", "200\t30000", 1)  # too late
    files[TERMS_FILE] = Terms(expect_status=(200,), timeout_s=0.02).as_toml()
    run = run_of(tmp_path, files)
    assert (run["requests_ok"], run["requests_failed"]) == (4, 792)
    assert read_requests(tmp_path / "a/log.tsv")["ok"].sum() == 4


def test_the_counts_of_wrks_script_stand_and_the_last_wait_is_left_out(tmp_path):
    run = run_of(tmp_path, {"client.txt": WRK, TERMS_FILE: Terms(window_s=1).as_toml()})
    # 2 broke, 3 hung and 9 were wrong, and 1 found no connection.
    assert (run["requests_ok"], run["requests_failed"]) == (101, 15)
    assert run["requests_per_s"] == pytest.approx(101 / (1 + 0.01))


def test_oha_is_judged_by_the_terms_and_says_when_it_did_not_wait(tmp_path):
    report = {
        "summary": {"successRate": 1, "total": 1, "average": 0.02},
        "latencyPercentiles": {"p50": 0.02},
        "latencyPercentilesSuccessful": {"p50": 0.001},
        "statusCodeDistribution": {"200": 10, "404": 90, "302": 5},
        "errorDistribution": {"aborted due to deadline": 4},
    }
    (tmp_path / "oha.json").write_text(json.dumps(report))
    assert summarize(tmp_path / "oha.json")["requests_ok"] == 15
    (tmp_path / TERMS_FILE).write_text(Terms((200, 404), window_s=1).as_toml())
    got = summarize(tmp_path / "oha.json")
    assert (got["requests_ok"], got["requests_failed"], got["p50_latency_s"]) == (100, 5, 0.02)
    assert any("did not wait" in warning for warning in got["warnings"])


@pytest.mark.parametrize("text", ["", "expect_status = 2", "expect_status = []\nwindow_s = 'a'"])
def test_damaged_terms_are_refused(tmp_path, text):
    with pytest.raises(DataError, match="beside it is damaged"):
        run_of(tmp_path, {"client.txt": WRK, TERMS_FILE: text})
