"""Which requests of a log count, and over what time."""

import json

import pytest
from pytest import approx

from analysis import DataError, load_runs, readers, summarize
from analysis.readers.columns import Columns
from analysis.readers.requests.lookup import requests_of_run

JMETER = "timeStamp,elapsed,responseCode,success\n"
EPOCH_MS = 1_760_000_000_000


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (tmp_path / "log.csv").write_text(text)
        return tmp_path / "log.csv"

    return saved


def samples(start_s, seconds, elapsed_ms=100, outcome="200,true"):
    """Ten of JMeter's samples a second."""
    stamps = range(EPOCH_MS + start_s * 1000, EPOCH_MS + (start_s + seconds) * 1000, 100)
    return "".join(f"{stamp},{elapsed_ms},{outcome}\n" for stamp in stamps)


def attack(name, start_s, latency_ms):
    stamps = (EPOCH_MS + start_s * 1000 + 10 * n for n in range(100))
    return "".join(f"{ms}000000,200,{latency_ms}000000,0,9,,,{name},0,GET,/,\n" for ms in stamps)


def test_a_request_sent_in_time_counts_in_times_and_failures_but_not_in_the_rate(saved):
    rows = "0,1,200,\n1,13,200,\n1.5,31.5,,timeout\n2,3,200,\n2.5,2.6,500,\n"
    path = saved("start_s,end_s,status,error\n" + rows)
    values = readers.read(path, duration_s=2).values
    assert (values["requests_ok"], values["requests_failed"]) == (1, 1)
    assert values["mean_latency_s"] == approx(6.5)
    assert requests_of_run(path, Columns(), {"duration_s": 2})["latency_s"].tolist() == [1, 12, 30]


@pytest.mark.parametrize(("seconds", "pause_s"), [(20, 10), (1, 600), (3, 259_200)])
def test_a_pause_between_appended_runs_is_no_part_of_the_rate(saved, seconds, pause_s):
    runs = [samples(n * (seconds + pause_s), seconds) for n in range(3)]
    path = saved(JMETER + "".join(runs))
    reading = readers.read(path)
    assert reading.values["duration_s"] == approx(3 * seconds)
    assert f"2 pauses of {2 * pause_s:,} s" in reading.warnings[-1]
    assert readers.read(path, duration_s=2 * seconds).values["requests_ok"] == 20 * seconds
    assert len(requests_of_run(path, Columns(), {"duration_s": 2 * seconds})) == 20 * seconds


@pytest.mark.parametrize(
    ("rows", "duration_s"),
    [
        (samples(0, 20) + samples(20, 1, 90_000) + samples(111, 20), 131),
        ("".join(samples(start_s, 1) for start_s in range(0, 100, 10)), 91),
        ("".join(f"{EPOCH_MS + n * 120_000},100,200,true\n" for n in range(9)), 960.1),
    ],
    ids=["a stall", "users who think", "a slow probe"],
)
def test_other_quiet_times_are_part_of_the_rate(saved, rows, duration_s):
    assert summarize(saved(JMETER + rows))["duration_s"] == approx(duration_s)


def test_a_whole_log_that_is_shorter_than_stated_gives_its_own_duration(saved):
    values = readers.read(saved(JMETER + samples(0, 10)), duration_s=60).values
    assert values["duration_s"] == approx(10)


def test_redirects_are_the_successes_with_a_status_of_3xx(saved):
    outcomes = ["200,true", "302,true", "304,true", "302,false", "Non HTTP response code,false"]
    rows = "".join(samples(n, 1, outcome=outcome) for n, outcome in enumerate(outcomes))
    assert load_runs(saved(JMETER + rows))["requests_redirected"].tolist() == [20]


def test_a_log_without_statuses_knows_no_failures_and_no_redirects(saved):
    runs = load_runs(saved("at,took\n0,1\n1,2\n"), columns="start_s=at:s, latency_s=took:s")
    assert runs[["requests_failed", "requests_redirected"]].isna().all(axis=None)


def test_each_attack_is_a_run(saved):
    path = saved(attack("list", 0, 10) + attack("cart", 3, 30))
    runs = load_runs(path)
    assert runs["test"].tolist() == ["list", "cart"]
    assert runs["requests_per_s"].tolist() == approx([100, 100 / 1.02])
    cart = requests_of_run(path, Columns(), runs.iloc[1])
    assert (cart["start_s"].min(), cart["latency_s"].mean()) == approx((0, 0.03))
    with pytest.raises(DataError, match=":101: a second run starts here"):
        summarize(path)


def test_numbered_attacks_are_repetitions(saved):
    runs = load_runs(saved(attack("warmup", 0, 9) + attack("run1", 2, 1) + attack("run2", 4, 1)))
    assert runs["warm_up"].tolist() == ["yes", "no", "no"]
    assert runs["repetition"].tolist() == [3, 1, 2]


def test_firefox_gives_a_cached_entry_no_time_and_no_address(saved):
    def entry(ms, **more):
        times = {"startedDateTime": "2026-01-01T00:00:00Z", "time": ms, "timings": {"wait": ms}}
        return times | {"response": {"status": 200, "bodySize": 9}} | more

    entries = [entry(100), entry(0, serverIPAddress="127.0.0.1"), entry(0), entry(0, timings={})]
    har = {"log": {"creator": {"name": "Firefox"}, "entries": entries}}
    values = summarize(saved(json.dumps(har)))
    assert (values["requests_ok"], values["mean_latency_s"]) == (2, approx(0.05))
