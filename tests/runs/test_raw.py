"""From a row of the run table back to the run's files."""

import pytest

from analysis import load_runs, read_samples
from analysis.readers.source import Source
from analysis.runs import RawRuns
from analysis.runs.export import write_table
from page_files import har_of_loads


def test_a_row_in_any_form_and_place_finds_its_files(study):
    runs, raw = load_runs(study)[::-1].reset_index(drop=True), RawRuns(study)
    for row in (runs.iloc[1], runs.to_dict("records")[1], list(runs.itertuples())[1]):
        assert raw.file(row, "perf") == study / "a/perf.txt"
        assert raw.file(row, "requests") == raw.file(row, "client") == study / "a/client.csv"
        assert raw.file(row, "lsof") is None
    rss_kib = read_samples(raw.file(runs.iloc[0], "pmap"))["rss_kib"]
    assert rss_kib.max() - rss_kib[0] == runs["memory_delta_kib"][0]
    with pytest.raises(ValueError, match="pmap, lsof"):
        raw.file(runs.iloc[0], "memory")


def test_a_pattern_with_someone_elses_logs(write):
    folder = write({"h2.csv": "took\n5\n", "h3.csv": "took\n7\n"})
    pattern, columns = "{protocol}.csv", "latency_s=took:ms"
    row = load_runs(folder, pattern, columns=columns).iloc[1]
    assert RawRuns(folder, pattern, columns).file(row, "requests") == folder / "h3.csv"


def test_loads_are_not_parsed_again(write, monkeypatch):
    folder = write({"h2.har": har_of_loads([1, 2])})
    row = load_runs(folder, "{protocol}.har").iloc[0]
    monkeypatch.delattr(Source, "json")
    loads = RawRuns(folder, "{protocol}.har").loads(row)
    assert [load["page_load_s"] for load in loads] == [2, 3]


def test_tables_have_no_raw_files(study):
    write_table(load_runs(study), study / "reduced.csv")
    (study / "plain.csv").write_text("protocol,fds\nh2,3\n")
    for table in (study / "reduced.csv", study / "plain.csv"):
        assert RawRuns(table).file(load_runs(table).iloc[0], "pmap") is None
