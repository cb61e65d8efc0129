"""Readings that need more than copying to become a run's metrics."""

import shutil
from pathlib import Path

import pytest

from analysis import DataError, fit_slope, load_runs, summarize

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.mark.parametrize(
    ("sample", "metric", "value"),
    [
        ("browsertime/three_runs.json", "page_load_s", 0.32),  # the median of 0.4, 0.3 and 0.32
        ("har/minus_one_and_ssl.har", "page_load_s", 0.32),
        ("perf/csv_o_file.csv", "cpu_cores", 0.179),  # no elapsed time, so perf's own figure
    ],
)
def test_a_metric(sample, metric, value):
    assert load_runs(SAMPLES / sample)[metric].item() == pytest.approx(value)


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*/*")), ids=lambda path: path.name)
@pytest.mark.acceptance
def test_whatever_is_summarized_also_loads(sample):
    try:
        values = summarize(sample)
    except DataError:
        with pytest.raises(DataError, match=sample.name):
            load_runs(sample, cache=False)
    else:
        (counted,) = load_runs(sample, cache=False)["requests_ok"].fillna(-1)
        summarized = -1 if values.get("requests_ok") is None else values["requests_ok"]
        assert counted == summarized - values.get("requests_late", 0)


def test_an_h2load_log_without_durations_is_not_taken_for_lsof(tmp_path):
    (tmp_path / "log").write_text("1798194906000000\t200\t\n" * 3)
    with pytest.raises(DataError):
        summarize(tmp_path / "log")


def test_a_doubt_that_many_files_share_is_said_once(tmp_path):
    for number in range(1, 7):
        shutil.copy(SAMPLES / "h2load/log_half_404.tsv", tmp_path / f"c{number}.tsv")
    runs = load_runs(tmp_path, "c{connections}.tsv")
    said = " ".join(fit_slope(runs, "connections", "requests_per_s").warnings)
    assert said.count("c1.tsv, c2.tsv, c3.tsv and 3 more: h2load logs no row") == 1
    assert said.count("h2load logs no row") == 1
