"""What the load generators' summaries need beyond the values in their samples."""

import json

import pytest

from analysis import DataError


@pytest.mark.parametrize(
    "name",
    [
        "h2load/h2_ok.txt",
        "wrk/non_2xx.txt",
        "ab/non_2xx.txt",
        "hey/summary.txt",
        "vegeta/report.txt",
    ],
)
def test_two_runs_in_one_file_are_refused(summary_of, sample_text, name):
    with pytest.raises(DataError, match="a second run starts here") as refusal:
        summary_of(sample_text(name) * 2)
    assert refusal.value.line > sample_text(name).count("\n")


@pytest.mark.parametrize(
    "name",
    [
        "h2load/new_output_file.json",
        "wrk/non_2xx.txt",
        "ab/non_2xx.txt",
        "oha/summary.json",
        "hey/summary.txt",
        "vegeta/report.txt",
        "locust/stats.csv",
    ],
)
def test_failures_inside_the_times_are_warned_of(summary_of, sample_text, name):
    got = summary_of(sample_text(name))
    assert got["bytes_ok"] is None
    assert "failed requests into its response times" in got["warnings"][-1]


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("h2load/fallback_http1.txt", "fell back to HTTP/1.1"),
        ("h2load/all_refused.txt", "no request succeeded"),
        ("wrk/minutes_and_timeouts.txt", "pass its timeout"),
        ("ab/length_failures.txt", "10 bodies differ in length"),
    ],
)
def test_warnings(summary_of, sample_text, name, warning):
    assert warning in "\n".join(summary_of(sample_text(name))["warnings"])


@pytest.mark.parametrize(
    ("name", "p50_s", "p99_s"),
    [
        ("h2load/h2_ok.txt", None, None),
        ("h2load/new_layout_h3.txt", 0.0019, 0.01475),
        ("wrk/non_2xx.txt", 0.0106, 0.01264),
        ("wrk/wrk2_latency.txt", 0.00081, 0.00175),
        ("ab/non_2xx.txt", 0.011, 0.015),
        ("oha/summary.json", 0.018, 0.084),
        ("locust/stats.csv", 0.012, 0.029),
    ],
)
def test_percentiles(summary_of, sample_text, name, p50_s, p99_s):
    got = summary_of(sample_text(name))
    assert (got["p50_latency_s"], got["p99_latency_s"]) == pytest.approx((p50_s, p99_s))


def test_h2load_keeps_the_warm_up_out_even_without_its_first_lines(summary_of, sample_text):
    got = summary_of(sample_text("h2load/duration_warmup.txt").partition("\n\n")[2])
    assert got["duration_s"] == pytest.approx(0.6, rel=1e-4)
    assert got["bytes_ok"] == 346640 - 10752  # not the 504000 of `data`


def test_wrk2_uncorrected_percentiles_are_not_used(summary_of, sample_text):
    second = "  Latency Distribution (HdrHistogram - Uncorrected Latency)\n 50.000%  100.00us\n"
    text = sample_text("wrk/wrk2_latency.txt").replace("  29990 req", second + "  29990 req")
    assert summary_of(text)["p50_latency_s"] == pytest.approx(0.00081)


def test_ab_socket_errors(summary_of, sample_text):
    text = sample_text("ab/length_failures.txt").replace("Receive: 0", "Receive: 3")
    assert summary_of(text)["requests_ok"] == 17
    with pytest.raises(DataError, match="number of successes is unknown"):
        summary_of(text.replace("Exceptions: 0", "Exceptions: 3"))


def test_k6_handle_summary_reads_as_the_export(summary_of, sample_text):
    text = sample_text("k6/summary_export.json")
    nested = {name: {"values": values} for name, values in json.loads(text)["metrics"].items()}
    assert summary_of(json.dumps({"metrics": nested})) == summary_of(text)


def test_locust_stats_from_a_german_spreadsheet(summary_of, sample_text):
    text = sample_text("locust/stats.csv")
    resaved = "Lasttest\n\n" + text.replace(",", ";").replace(".", ",").upper()
    assert summary_of(resaved) == summary_of(text)


def test_locust_history_counts_from_the_last_reset(summary_of, sample_text):
    rows = [(1798194907, 50), (1798194908, 0), (1798194909, 40), (1798194910, 80)]
    text = sample_text("broken/locust_history_no_requests.csv") + "".join(
        f"{stamp},2,,Aggregated,9.0,0.0,{'7,' * 11}{count},0,12,12.5,1,30,100\n"
        for stamp, count in rows
    )
    got = summary_of(text)
    assert (got["requests_ok"], got["duration_s"], got["bytes_ok"]) == (80, 2, 8000)
    assert (got["mean_latency_s"], got["p99_latency_s"]) == (0.0125, None)


def test_browsertime_leaves_out_failed_iterations(summary_of, sample_text):
    pages = json.loads(sample_text("browsertime/three_runs.json"))
    pages[0]["errors"][0] = ["timeout"]
    got = summary_of(json.dumps(pages))
    assert (got["page_load_s"], got["protocol"]) == ([0.3, 0.32], "h3")
    assert got["warnings"] == ["1 failed iterations are left out"]
    pages[0]["markedAsFailure"] = 1
    with pytest.raises(DataError, match="marked the test as failed"):
        summary_of(json.dumps(pages))
