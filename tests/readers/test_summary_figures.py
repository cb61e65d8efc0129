"""Summaries' figures: sound ones come back, impossible ones become unknown, and failures count."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import DataError, load_runs
from analysis.design.roles import design_of
from analysis.readers.plausibility import Rate, Times, fault_in_duration, fault_in_times
from analysis.runs.export import write_table

WRK = (
    "Running {s}s test @ {url}\n 2 threads and {c} connections\n Thread Stats Avg Stdev Max\n"
    " Latency {ms}ms 1ms {longest_ms}ms 70.00%\n Req/Sec 1.00 1.00 1.00 70.00{percent}\n"
    " {all} requests in {s}s, 1.00MB read\n"
)
LAYOUTS = {
    "gatling": "---- Global Information ---\n> request count | {all:,} | {ok:,} | {bad:,}\n"
    "> max response time (ms) | 1 | {longest_ms:,} | -\n"
    "> mean response time (ms) | 1 | {ms:,} | -\n> mean throughput (rps) | {rate:,} | - | -\n",
    "fortio": "Fortio 1.6 running at 0 queries per second, 2->2 procs, for {s}s: {url}\n"
    "Starting at max qps with {c} thread(s)\nEnded after {s}s : {all} calls.\n"
    "Aggregated Function Time : count {all} avg {ms}e-03 +/- 0 min 0 max {longest_ms}e-03 sum 1\n"
    "Code 200 : {ok} (1 %)\nCode  -1 : {bad} (1 %)\nAll done {all} calls x, {rate} qps\n",
    "fortio JSON": '{{"RunType": "HTTP", "RequestedQPS": "max", "ActualQPS": {rate},'
    '"URL": "{url}", "ActualDuration": {s}e9, "NumThreads": {c},'
    '"RetCodes": {{"200": {ok}, "503": {bad}}},'
    '"DurationHistogram": {{"Count": {all}, "Avg": {ms}e-3, "Max": {longest_ms}e-3}}}}\n',
    "k6": "data_received...: 1 kB 1 B/s\nhttp_req_duration...: avg={ms}ms max={longest_ms}ms\n"
    "http_req_failed...: 1.00% {bad} out of {all}\nhttp_reqs...: {all} {rate}/s\n",
    "k6 checks": "checks...: 1.00% {ok} out of {all}\ndata_received...: 1 kB 1 B/s\n"
    "http_req_duration...: avg={ms}ms max={longest_ms}ms\n"
    "http_req_failed...: 0.00% 0 out of {all}\nhttp_reqs...: {all} {rate}/s\n",
    "siege": "Transactions: {all} hits\nElapsed time: {s} secs\nData transferred: 1.00 MB\n"
    "Response time: {ms} ms\nTransaction rate: {rate} trans/sec\nConcurrency: 0.50\n"
    "Successful transactions: {ok}\nFailed transactions: 0\nLongest transaction: {longest_ms} ms\n"
    "Shortest transaction: 0.00 ms\n",
    "siege JSON": '{{\t"transactions": {all},"elapsed_time": {s},"data_transferred": 1.00,'
    '"response_time": {mean_s},"transaction_rate": {rate},"concurrency": 0.00,'
    '"successful_transactions": {ok},"failed_transactions": 0,"longest_transaction": {longest_s},'
    '"shortest_transaction": 0.00}}',
    "wrk": WRK.replace("{percent}", "%")
    + " Non-2xx or 3xx responses: {bad}\nRequests/sec: {rate}\nTransfer/sec: 1.00MB\n",
    "Hyperfoil": WRK.replace("{percent}", "") + "Requests/sec: {rate}\nTransfer/sec: 1.00MB\n"
    "Socket errors: connectionErrors 0, requestTimeouts {bad}\n",
    "bombardier": "Bombarding {url} for {s}s using {c} connection(s)\nStatistics Avg Stdev Max\n"
    " Reqs/sec {rate} 1.00 1.00\n Latency {ms}ms 1.00ms {longest_ms}ms\n HTTP codes:\n"
    " 1xx - 0, 2xx - {ok}, 3xx - 0, 4xx - 0, 5xx - 0\n others - {bad}\n Throughput: 1.00MB/s\n",
    "bombardier JSON": "Bombarding {url} for {s}s using {c} connection(s)\nDone!\n"
    '{{"spec":{{"numberOfConnections":{c},"url":"{url}"}},"result":{{"bytesRead":1,'
    '"timeTakenSeconds":{s},"req1xx":0,"req2xx":{ok},"req3xx":0,"req4xx":{bad},"req5xx":0,'
    '"others":0,"latency":{{"mean":{ms}e3,"max":{longest_ms}e3}}}}}}\n',
    "autocannon": '{{"url":"{url}","connections":{c},"pipelining":1,"duration":{s},"errors":{bad},'
    '"non2xx":0,"1xx":0,"2xx":{ok},"3xx":0,"4xx":0,"5xx":0,"requests":{{"total":{ok}}},'
    '"latency":{{"average":{ms},"max":{longest_ms}}}}}\n',
}
each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
RUNS = st.fixed_dictionaries(
    {
        "ok": st.integers(1000, 10**9),
        "bad": st.integers(0, 10**6),
        "s": st.integers(10, 3600),
        "ms": st.integers(1, 5000),
        "c": st.integers(1, 9999),
    }
)
seeded = settings(derandomize=True, max_examples=15, deadline=None)


def printed(layout, ok=9000, bad=0, s=10, ms=5, c=8, url="http://a.example:81/p?n=2", **spoiled):
    figures = {"longest_ms": 2 * ms, "rate": round((ok + bad) / s, 9)} | spoiled
    in_seconds = {"mean_s": ms / 1000, "longest_s": figures["longest_ms"] / 1000}
    return layout.format(
        ok=ok, bad=bad, all=ok + bad, s=s, ms=ms, c=c, url=url, **figures, **in_seconds
    )


def runs_of(folder, *texts):
    for number, text in enumerate(texts, 1):
        (folder / f"run{number}.txt").write_text(text, encoding="utf-8")
    return load_runs(folder, "run{repetition}.txt")


@each_layout
@seeded
@given(run=RUNS)
def test_sound_figures_come_back(layout, run, summary_of):
    got = summary_of(printed(layout, **run))
    assert (got["requests_ok"], got["requests_failed"]) == (run["ok"], run["bad"])
    assert (got["duration_s"], got["mean_latency_s"]) == pytest.approx((run["s"], run["ms"] / 1000))
    assert got["url_seen"] == ("/p?n=2" if "{url}" in layout else None)
    assert got["connections_seen"] == (run["c"] if "{c}" in layout else None)


@each_layout
@seeded
@given(run=RUNS)
def test_a_run_shorter_than_its_longest_request_has_no_duration(layout, run, summary_of):
    got = summary_of(printed(layout, **run, longest_ms=1500 * run["s"]))
    assert (got["requests_ok"], got["duration_s"]) == (run["ok"], None)
    assert "one request took longer" in got["warnings"][-1]


@each_layout
def test_a_mean_above_the_longest_time_is_unknown(layout, summary_of):
    got = summary_of(printed(layout, ms=900, longest_ms=300))
    assert (got["mean_latency_s"], got["duration_s"]) == (None, pytest.approx(10))
    assert "cannot be right" in got["warnings"][-1]


@pytest.mark.parametrize("tool", ["wrk", "fortio", "fortio JSON", "siege", "bombardier"])
def test_a_rate_that_contradicts_count_and_duration_leaves_no_duration(tool, summary_of):
    assert summary_of(printed(LAYOUTS[tool], rate=1800))["duration_s"] is None


@each_layout
def test_two_runs_in_a_file_keep_their_own_failures(layout, tmp_path):
    text = f"{printed(layout, bad=7)}\nagain\n{printed(layout, bad=9)}\n"
    assert runs_of(tmp_path, text)["requests_failed"].tolist() == [7, 9]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(seed=st.integers(0, 10**6), count=st.integers(1, 500), spread=st.floats(0, 3))
def test_no_real_times_are_called_impossible(seed, count, spread):
    times_ms = np.random.default_rng(seed).lognormal(1, spread, count)
    ranks = (50, 75, 90, 99, 99.9)
    whole_ms = np.floor(np.percentile(times_ms, ranks, method="inverted_cdf"))
    percentiles_s = dict(zip(map(str, ranks), whole_ms / 1000, strict=True))
    times = Times(times_ms.mean() / 1000, percentiles_s, times_ms.max() / 1000)
    duration_s = times_ms.sum() / 1000
    rate = Rate(round(count / duration_s, 1), count)
    assert fault_in_times(times, mean_has_failures=False) is None
    assert fault_in_duration(round(duration_s, 2), rate, times) is None


@pytest.mark.parametrize(
    ("times", "fault"),
    [
        (Times(0.3, {"50": 0, "99": 0}, 1.4), "too high"),
        (Times(0.01, {"50": 0.2}, 1.4), "too low"),
        (Times(0.3, {"50": 0.3, "99": 0}, 1.4), "above a later one"),
        (Times(0.3, {}, 1.4, within_sd_percent=0), "standard deviation"),
    ],
)
def test_times_that_contradict_each_other(times, fault):
    assert fault in fault_in_times(times, mean_has_failures=False)


def test_wrk_timeouts_fail_and_leave_only_the_times_that_they_cannot_move(tmp_path, sample_text):
    many = sample_text("wrk/timeouts.txt")
    few = many.replace("timeout 400", "timeout 1").replace("20064", "200640")
    runs = runs_of(tmp_path, many, few.replace("2006.43", "20064.0"))
    assert runs["requests_failed"].tolist() == [400, 1]
    assert runs["requests_per_s"].tolist() == pytest.approx([1966.4, 20063.9])
    assert runs["latency_p50_s"].notna().all()
    assert runs["latency_p99_s"].isna().tolist() == [True, False]
    assert runs["latency_mean_s"].isna().tolist() == [True, False]


def test_k6_does_not_count_a_bad_status_and_its_failed_check_twice(summary_of, sample_text):
    text = sample_text("k6/checks.txt").replace("0.00% 0 out of 638", "20.06% 128 out of 638")
    assert summary_of(text)["requests_failed"] == 128


def test_k6_dropped_iterations_give_the_share_sent(summary_of, sample_text):
    assert summary_of(sample_text("k6/dropped_iterations.json"))["sent_share"] == 0.2


def test_k6_users_that_follow_the_server_are_no_setting(summary_of, sample_text):
    export = json.loads(sample_text("k6/checks.json"))
    export["metrics"]["vus_max"]["max"] = 50
    assert summary_of(json.dumps(export))["connections_seen"] is None


@pytest.mark.parametrize(("mean", "duration_s"), [("1.23ms", 10), ("0.50ms", None)])
def test_bombardier_with_a_count_needs_two_estimates_of_its_time(
    mean, duration_s, summary_of, sample_text
):
    text = sample_text("bombardier/summary.txt").replace("for 10s", "with 812340 request(s)")
    got = summary_of(text.replace("1.23ms", mean))
    assert got["duration_s"] == pytest.approx(duration_s, abs=0.01)


def test_autocannon_times_under_a_millisecond_are_unknown(summary_of):
    assert summary_of(printed(LAYOUTS["autocannon"], ms=0.02))["mean_latency_s"] is None


def test_fortio_text_and_its_json_are_one_run(tmp_path):
    assert len(runs_of(tmp_path, printed(LAYOUTS["fortio"]) + printed(LAYOUTS["fortio JSON"]))) == 1


def test_locust_events_beside_several_requests_leave_no_percentiles(summary_of, sample_text):
    header, request, *rest = sample_text("locust/custom_rows.csv").splitlines(keepends=True)
    half = request.replace("9000", "4500")
    slower = half.replace("GET", "POST").replace("40.000000", "60.000000")
    got = summary_of("".join([header, *rest, half, slower]))
    assert (got["requests_ok"], got["p50_latency_s"]) == (9000, None)
    assert got["mean_latency_s"] == pytest.approx(0.05)


def test_locust_with_no_http_at_all_keeps_every_row(summary_of, sample_text):
    text = sample_text("locust/custom_rows.csv").replace("GET", "grpc")
    assert summary_of(text)["requests_ok"] == 18000


def pidstat_tables(*intervals):
    """Return pidstat's memory for each interval's RSS by process."""
    lines = []
    for second, listed in enumerate(intervals):
        lines.append(f"10:00:0{second} UID PID VSZ RSS %MEM Command\n")
        lines += [f"10:00:0{second + 1} 0 {pid} 9 {rss} 1 server\n" for pid, rss in listed.items()]
    return "".join(lines)


def test_pidstat_memory_stays_as_it_was_while_unlisted(summary_of):
    text = pidstat_tables({1: 10, 2: 20}, {}, {2: 25})
    assert summary_of(text)["rss_kib"] == [30, 30, 35]


def test_pidstat_memory_without_a_baseline_is_unknown(summary_of):
    assert summary_of(pidstat_tables({}, {1: 10}, {1: 15}))["rss_kib"] is None


def test_pidstat_header_after_the_exit_is_no_idle_sample(summary_of, sample_text):
    last = "\n10:00:02 AM UID PID %usr %system %guest %wait %CPU CPU Command\n"
    got = summary_of(sample_text("pidstat/cpu_and_memory.txt") + last)
    assert got["cpu_cores"] == [0.75, 1.25]


def test_url_and_connections_are_facts_without_address_or_secret(tmp_path):
    url = "https://ann:pw@b.example:8443/q?api_key=abc123#top"
    runs = runs_of(tmp_path, printed(LAYOUTS["wrk"]), printed(LAYOUTS["wrk"], url=url, c=64, ms=6))
    write_table(runs, tmp_path / "table.csv")
    for table in (runs, load_runs(tmp_path / "table.csv")):
        assert table["url_seen"].tolist() == ["/p?n=2", "/q?api_key=MASKED"]
        assert table["connections_seen"].tolist() == [8, 64]
        assert not design_of(table).factors


@pytest.mark.parametrize(
    "imitation",
    [
        "Running 5s test @ http://a/\n  4 goroutine(s)\n90 requests in 4.9s, 1.0MB read\n",
        "starting benchmark...\nspawning thread #1: 4 concurrent requests\nfinished in 1 sec\n",
        "Summary:\n  Count: 200\n  Total: 1.5 s\n  Slowest: 9 ms\n  Requests/sec: 133.3\n"
        "Status code distribution:\n  [OK] 200 responses\n",
    ],
)
def test_another_tools_whole_output_is_not_called_cut(imitation, summary_of):
    with pytest.raises(DataError, match=r"do not know this layout|not the output of") as refusal:
        summary_of(imitation)
    assert "cut short" not in str(refusal.value)
