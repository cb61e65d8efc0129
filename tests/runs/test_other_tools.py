"""Readings that need more than copying to become a run's metrics."""

from pathlib import Path

import pytest

from analysis import DataError, load_runs, summarize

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
def test_whatever_is_summarized_also_loads(sample):
    try:
        values = summarize(sample)
    except DataError:
        with pytest.raises(DataError, match=sample.name):
            load_runs(sample, cache=False)
    else:
        (counted,) = load_runs(sample, cache=False)["requests_ok"].fillna(-1)
        assert counted == (-1 if values.get("requests_ok") is None else values["requests_ok"])


def test_an_h2load_log_without_durations_is_not_taken_for_lsof(tmp_path):
    (tmp_path / "log").write_text("1798194906000000\t200\t\n" * 3)
    with pytest.raises(DataError):
        summarize(tmp_path / "log")
