"""Tables under everyday headings, with labels, dates and cells as people have them."""

import openpyxl
import pytest

from analysis import DataError, load_runs
from analysis.design.roles import design_of
from analysis.headings import meaning_of
from httpstudy.cli import main


@pytest.fixture
def load(write):
    return lambda text, **options: load_runs(write({"t.csv": text}) / "t.csv", **options)


def said(runs):
    return " ".join(runs.attrs["notes"])


@pytest.mark.parametrize(
    ("ours", "value", "headings"),
    [
        ("requests_per_s", 6, "rps|QPS|Requests/sec|req_per_s|reqPerSec|Throughput (req/s)|TPS"),
        ("requests_per_s", 0.1, "rpm|requests per minute"),
        ("latency_p99_s", 0.006, "p99_ms|P99 (ms)|p99ms|latency_p99_ms|99th percentile [ms]"),
        ("latency_p99_s", 0.006, "p99LatencyMs|99% (ms)|lat_p99_msec|p99 response time in ms"),
        ("latency_p99_9_s", 0.006, "p999_ms|p99.9 (ms)|latency_p99_9_ms"),
        ("latency_p50_s", 6e-6, "latency_p50_us|Median (µs)"),
        ("latency_mean_s", 0.006, "avg_ms|Mean latency (ms)|latency_ms|latencyMs|latency_mean_ms"),
        ("requests_failed", 6, "errors|Failures|failed requests|error_count|non_2xx|# errors"),
        ("failed_percent", 6, "Error %|error_pct|% failed|Failure rate (%)|error_rate"),
        ("failed_percent", 94, "Success %|success_rate"),
        ("goodput_mb_per_s", 0.75, "Throughput (Mbit/s)|goodput_mbps|Throughput Mb/s"),
        ("memory_rss_kib", 6144, "memory_rss_mib"),
        ("speed_index_s", 0.006, "Speed Index (ms)"),
    ],
)
def test_everyday_headings(load, ours, value, headings):
    for heading in headings.split("|"):
        runs = load(f"server,{heading}\na,6\n")
        assert runs[ours].tolist() == pytest.approx([value]), heading


@pytest.mark.parametrize(
    "heading", ["error", "timeout", "timeout_ms", "rate", "target_rps", "failures/s"]
)
def test_headings_that_say_too_little(heading):
    assert meaning_of(heading) is None


def test_ambiguous_cells_are_left_alone(load):
    runs = load("p99,errors,trial,p50\n5,reset,a,3 ms\n6,none,b,4 ms\n")
    assert runs[["latency_p99_s", "requests_failed"]].isna().all(axis=None)
    assert "repetition" not in runs
    assert runs["latency_p50_s"].tolist() == [0.003, 0.004]


@pytest.mark.parametrize("heading", ["rep", "Trial", "run", "Run #"])
def test_the_users_columns_stay_and_part_no_runs(load, heading):
    runs = load(f"build,{heading},p99_ms\na,1,3\na,2,4\nb,1,4\nb,2,3\n")
    assert runs["repetition"].tolist() == runs.iloc[:, 1].astype(int).tolist() == [1, 2, 1, 2]
    assert runs["p99_ms"].tolist() == [3, 4, 4, 3]
    assert design_of(runs).factors == ("build",)
    assert not said(runs)


def test_failures_and_a_total(load):
    assert load("errors,requests\n5,20\n")["requests_ok"][0] == 15
    assert load("Error %,requests\n25%,20\n")["requests_ok"][0] == 15
    assert load("server,error_ratio\na,0.25\n")["failed_percent"][0] == 25
    assert load("requests,rps\n20,3\n")["requests_ok"].isna().all()
    assert load("errors,timeouts\n0,4\n2,1\n")["requests_failed"].tolist() == [4, 2]


def test_the_option_wins_and_rivals_are_not_merged(load):
    text = "rps,qps,errors\n1,2,3\n"
    assert load(text)["requests_per_s"].isna().all()
    assert "Each of rps, qps could be requests_per_s" in said(load(text))
    mapped = load(text, columns="requests_per_s=qps")
    assert mapped.loc[0, ["requests_per_s", "requests_failed"]].tolist() == [2, 3]


def test_a_rate_that_was_set_is_no_metric(load, write, raw):
    runs = load("rps,p99_ms\n100,3\n100,4\n200,5\n200,6\n")
    assert runs["fixed_rate_per_s"].tolist() == [100, 100, 200, 200]
    assert runs["requests_per_s"].isna().all()
    study = write({"runs.csv": "run,rps,duration_s\na,7,2\n", "a/client.csv": raw.client()})
    assert load_runs(study)["requests_per_s"][0] != 7


@pytest.mark.parametrize(
    ("name", "cells", "levels"),
    [
        ("build", ["1.10"], ["1.10"]),
        ("commit", ["0012345", "12345e6"], ["0012345", "12345e6"]),
        ("nginx", ["1.9", "1.10"] * 2, ["1.9", "1.10"] * 2),
        ("loss", ["0.10", "0.25"] * 2, [0.1, 0.25] * 2),
        ("conversions", ["10.5", "11"], [10.5, 11]),
        (
            "test",
            ["login", "#412 checkout", "#a", "# old", "#login"],
            ["login", "#412 checkout", "#a"],
        ),
    ],
)
def test_labels_stay_as_typed(load, name, cells, levels):
    rows = "".join(f"{cell},{fds}\n" for fds, cell in enumerate(cells))
    assert load(f"{name},fds\n{rows}")[name].tolist() == levels


@pytest.mark.parametrize(
    ("cells", "days", "is_noted"),
    [
        ("31/01/2026 01/02/2026", ["2026-01-31", "2026-02-01"], False),
        ("1/31/26 2/1/26", ["2026-01-31", "2026-02-01"], False),
        ("02.01.2026 01.02.2026", ["2026-01-02", "2026-02-01"], False),
        ("05/01/2026 06/01/2026", ["2026-01-05", "2026-01-06"], False),
        ("02/01/2026 01/02/2026", ["2026-01-02", "2026-02-01"], True),
    ],
)
def test_dates(load, cells, days, is_noted):
    runs = load("started_at,fds\n" + "".join(f"{cell} 9:30,1\n" for cell in cells.split()))
    assert runs["started_at"].tolist() == [f"{day}T09:30:00" for day in days]
    assert ("ambiguous" in said(runs)) == is_noted


def test_merged_cells_of_a_csv_are_filled_but_not_an_unused_factor(load):
    runs = load("server,protocol,gso,fds\na,h3,on,1\n,h2,,2\nb,h3,off,3\n,h2,,4\n")
    assert runs["server"].tolist() == ["a", "a", "b", "b"]
    assert runs["gso"].count() == 2


def test_workbook_as_it_is_shown(tmp_path):
    path, book = tmp_path / "book.xlsx", openpyxl.Workbook()
    sheet, old = book.active, book.create_sheet("old")
    headings = ["users", "link_loss_percent", "cpu", "latency_mean_s", "build"]
    for row in (headings, [5, 0.02, 0.85, 12, 1.1], [None, 0.07, 0.5, 15, 1.1], [9] * 5):
        sheet.append(row)
        old.append(row)
    for column, shown in zip("BCDE", ("0%", "0.0%", '0" ms"', "0.00"), strict=True):
        for cell in sheet[column]:
            cell.number_format = shown
    sheet.merge_cells("A2:A3")
    sheet.row_dimensions[4].hidden = True
    old.sheet_state = "hidden"
    book.save(path)
    runs = load_runs(path)
    assert runs[headings].to_numpy().tolist() == [
        [5, 2, 85, 0.012, "1.10"],
        [5, 7, 50, 0.015, "1.10"],
    ]
    assert "hidden rows" in said(runs)
    for cell, cause in (("#DIV/0!", "spreadsheet's error"), ("=1+1", "formulas")):
        sheet["D3"] = cell
        book.save(path)
        with pytest.raises(DataError, match=f":3: latency_mean_s must be a number.*{cause}"):
            load_runs(path)


def test_bad_files_in_a_folder_of_tables(write):
    files = {"a.csv": "", "b.csv": "rep,rps\n1,5\n2,6\n", "c.csv": "rep,rps\n1,7\n2,crash\n"}
    folder = write(files)
    with pytest.raises(DataError, match=r"(?s)2 files cannot be used.*c\.csv:3.*skip_bad"):
        load_runs(folder, "{build}.csv")
    runs = load_runs(folder, "{build}.csv", skip_bad=True)
    assert runs["build"][runs["failure"].notna()].tolist() == ["a", "c"]
    assert runs["requests_per_s"].dropna().tolist() == [5, 6]


@pytest.mark.parametrize(("heading", "columns"), [("rps", None), ("x", "requests_per_s=x")])
def test_a_summary_beside_a_pmap_file(write, raw, heading, columns):
    folder = write({"h2_1.csv": f"{heading},avg_ms\n101,3\n", "h2_1.mem": raw.pmap(10, 40)})
    run = load_runs(folder, "{protocol}_{trial}.*", columns=columns).iloc[0]
    found = run[["requests_per_s", "latency_mean_s", "memory_delta_kib", "trial"]].tolist()
    assert found == [101, 0.003, 30, 1]


def test_running_totals_are_one_run(load):
    header = "build,elapsed_s,requests,rps\n"
    rows = [f"{build},{n},{n * 997},99{n}\n" for n in (1, 2, 3, 4) for build in "ab"]
    assert load(header + "".join(rows))["requests"].tolist() == [3988, 3988]
    sweep = [f"a,{n},{n * 997},99{n}\n" for n in (1, 2, 4, 8)]
    assert len(load(header + "".join(sweep))) == 4


def test_single_requests_give_no_verdict(write):
    rows = [f"{build},{10 + n % 50 / 100}\n" for build in "ab" for n in range(200)]
    table = write({"t.csv": "build,latency_ms\n" + "".join(rows)}) / "t.csv"
    assert "single requests" in said(load_runs(table))
    options = ["--study", str(table), "--metric", "latency_ms", "--better", "lower"]
    assert main(["compare", "build=a", "build=b", *options]) == 3
