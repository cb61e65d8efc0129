"""Files whose plain reading is wrong, and the percentiles and remarks of the tools."""

import json
from contextlib import suppress
from pathlib import Path

import pytest

from analysis import DataError, load_runs, summarize
from analysis.design.roles import design_of
from analysis.readers import read
from analysis.readers.printed import parse_seconds
from analysis.runs.export import write_table
from analysis.vocabulary import METRICS, metric_columns

SAMPLES = Path(__file__).parents[1] / "samples"
TRAPS = json.loads((SAMPLES / "expected_traps.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", TRAPS)
def test_trap_gives_its_values(name):
    case = TRAPS[name]
    if "refusal" in case:
        with pytest.raises(DataError, match=case["refusal"]):
            summarize(SAMPLES / name)
        return
    got = summarize(SAMPLES / name)
    for key, value in case["values"].items():
        assert got.get(key) == pytest.approx(value), key
    if "warning" in case:
        assert case["warning"] in " ".join(got["warnings"])


@pytest.mark.parametrize(
    ("name", "old", "new", "key", "value"),
    [
        ("siege/summary.txt", "0.05 secs", "50.25 ms", "mean_latency_s", 0.05025),
        ("curl/no_first_byte.txt", "transfer:  0.000000", "transfer:  0.030000", "requests_ok", 2),
        ("curl/no_first_byte.txt", "curl: (35)", "", "requests_ok", 2),
        ("har/webpagetest_negative_status.har", "-2", "12029", "requests_failed", 1),
        ("k6/setup_and_teardown.csv", "HTTP/1.1,,", "HTTP/1.1,default,", "requests_ok", 5),
        ("vegeta/report.json", '"total":50000', '"total":0', "bytes_ok", None),
        ("h2load/h2_ok.txt", "0 failed, 0 errored", "1 failed, 1 errored", "bytes_ok", None),
    ],
)
def test_variant_of_a_trap(name, old, new, key, value, summary_of, sample_text):
    assert old in sample_text(name)
    assert summary_of(sample_text(name).replace(old, new))[key] == pytest.approx(value)


def test_times_in_minutes():
    assert (parse_seconds("0.4500 10 min"), parse_seconds("1m2s")) == (270, 62)


def test_jmeter_transaction_of_several_unsaved_requests_is_refused(summary_of, sample_text):
    text = sample_text("jmeter/parent_rows_only.jtl").replace("transaction : 1", "transaction : 3")
    with pytest.raises(DataError, match="Generate parent sample"):
        summary_of(text)


def test_firefox_gives_no_load_times_for_several_pages(summary_of, sample_text):
    archive = json.loads(sample_text("har/firefox_tls.har"))
    archive["log"]["pages"] *= 2
    assert summary_of(json.dumps(archive))["page_load_s"] is None


@pytest.mark.parametrize(
    ("name", "key", "seconds"),
    [
        ("wrk/wrk2_latency.txt", "p99_999_latency_s", 0.0091),
        ("hey/summary.txt", "p10_latency_s", 0.0007),
        ("oha/summary.json", "p99_9_latency_s", 0.101),
        ("vegeta/report.txt", "p95_latency_s", 0.003),
        ("vegeta/report.json", "p90_latency_s", 0.006),
        ("locust/stats.csv", "p75_latency_s", 0.013),
        ("h2load/new_output_file.json", "p95_latency_s", 0.006),
    ],
)
def test_every_percentile_is_kept(name, key, seconds):
    assert summarize(SAMPLES / name)[key] == pytest.approx(seconds)


def test_any_percentile_is_a_metric_but_widens_only_its_own_table():
    assert METRICS["latency_p99_9_s"] == ("99.9th percentile response time", "s", "lower")
    assert "latency_p95_s" in METRICS and "latency_p950_s" not in METRICS
    assert metric_columns(["server"]) == list(METRICS)
    wider = [name for name in metric_columns(["latency_p95_s"]) if name.startswith("latency_p")]
    assert wider == ["latency_p50_s", "latency_p95_s", "latency_p99_s"]


@pytest.mark.parametrize(
    "name",
    ["wrk/wrk2_latency.txt", "k6/printed_new.txt", "gatling/summary.txt", "pidstat/memory.txt"],
)
def test_a_clean_file_has_no_warning(name):
    assert read(SAMPLES / name).warnings == ()


def test_every_warning_has_one_of_the_kinds_that_run_tables_store():
    kinds = set()
    for path in SAMPLES.glob("*/*"):
        with suppress(DataError):
            kinds.update(doubt.kind.partition(".")[0] for doubt in read(path).warnings)
    assert kinds == {"tool", "rates", "file"}


def test_times_that_a_spreadsheet_rounded_give_no_rate(tmp_path):
    (tmp_path / "run1.csv").write_text("ts,took,code\n" + "1.7E+12,12.5,200\n" * 50)
    columns = "start_s=ts:ms,latency_s=took:ms,status=code"
    run = load_runs(tmp_path, "run{repetition}.csv", columns=columns).iloc[0]
    assert run[["requests_ok", "latency_mean_s"]].tolist() == pytest.approx([50, 0.0125])
    assert run.isna()["requests_per_s"] and "rounded" in run["warnings"]


def test_pidstat_gives_a_run_its_cpu_and_memory(tmp_path, sample_text):
    (tmp_path / "run1.txt").write_text(sample_text("pidstat/cpu_and_memory.txt"))
    run = load_runs(tmp_path, "run{repetition}.txt").iloc[0]
    assert (run["cpu_cores"], run["memory_delta_kib"]) == (1, 1000)


def test_a_run_table_keeps_percentiles_as_metrics(tmp_path, sample_text):
    text = sample_text("k6/printed_new.txt")
    (tmp_path / "run1.txt").write_text(text)
    (tmp_path / "run2.txt").write_text(text.replace("75ms", "76ms"))
    runs = load_runs(tmp_path, "run{repetition}.txt")
    write_table(runs, tmp_path / "table.csv")
    for table in (runs, load_runs(tmp_path / "table.csv")):
        assert table["latency_p99_9_s"].tolist() == pytest.approx([0.075, 0.076])
        assert not design_of(table).factors
