"""The per-request logs of other tools."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from analysis import DataError, readers

KEYS = ("tool", "requests_ok", "requests_failed", "duration_s", "mean_latency_s", "bytes")
SAMPLES = {
    "h2load/log_half_404.tsv": ("h2load", 6, 6, 0.001049, 0.000143833, None),
    "hey/with_503.csv": ("hey", 9, 3, 0.0661, 0.011166667, None),
    "hey/errors_omitted.csv": ("hey", 9, 0, 0.1261, 0.011477778, None),
    "oha/requests.csv": ("oha", 3, 1, 0.0203, 0.006333333, 6176),
    "vegeta/results.csv": ("vegeta", 3, 2, 0.41, 0.057333333, 19),
    "vegeta/same_run.csv": ("vegeta", 4, 2, 0.833332, 0.00420937, 30),
    "vegeta/same_run.json": ("vegeta", 4, 2, 0.833332, 0.00420937, 30),
    "k6/with_failures.csv": ("k6", 6, 2, None, 0.011276276, 18700),
    "k6/same_run.csv": ("k6", 2, 1, None, 0.02257957, 365),
    "k6/same_run.json": ("k6", 2, 1, 0.08938, 0.02257957, 365),
    "jmeter/quoted_multiline.jtl": ("jmeter", 2, 2, 1.16, 0.07, 8800),
    "jmeter/transaction_rows.jtl": ("jmeter", 2, 0, 0.3, 0.15, 5000),
    "curl/labelled_blocks.txt": ("curl", 2, 2, None, 0.0068915, 203148),
    "curl/json_lines.json": ("curl", 3, 1, None, 0.011613667, 9020),
    "curl/v7_74_microseconds.txt": ("curl", 3, 0, None, 0.07, None),
    "har/minus_one_and_ssl.har": ("har", 2, 2, 0.24, 0.09, 34300),
}
JMETER = "timeStamp,elapsed,label,threadName,success\n"


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_samples(summary_of, sample_text, name, saved):
    values = summary_of(saved(sample_text(name)))
    *exact, duration_s, mean_s, size = SAMPLES[name]
    times = [None if time is None else approx(time, rel=1e-5) for time in (duration_s, mean_s)]
    assert [values[key] for key in KEYS] == [*exact, *times, size]


@pytest.mark.parametrize(
    "name", ["hey/with_503.csv", "oha/requests.csv", "h2load/log_half_404.tsv"]
)
def test_saved_by_a_spreadsheet(summary_of, sample_text, name):
    text = sample_text(name)
    saved = "Run 4\n\n" + text.upper().replace(",", ";").replace("\t", ";").replace(".", ",")
    assert summary_of(saved) == summary_of(text)
    assert "lower bound" in summary_of(text)["warnings"][0]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from(list(SAMPLES)),
    st.floats(0, 1),
    st.integers(0, 40),
    st.text(',"\n-.9e{x', max_size=3),
)
def test_damage_gives_values_or_a_data_error(summary_of, sample_text, name, place, lost, added):
    text = sample_text(name)
    at = int(place * len(text))
    try:
        values = summary_of(text[:at] + added + text[at + lost :])
    except DataError as error:
        assert error.path and error.cause
    else:
        assert json.loads(json.dumps(values, allow_nan=False)) == values


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("h2load/log_half_404.tsv", 12),
        ("hey/with_503.csv", 13),
        ("oha/requests.csv", 5),
        ("curl/json_lines.json", 4),
        ("curl/v7_74_microseconds.txt", 3),
        ("vegeta/same_run.json", 6),
    ],
)
def test_a_cut_last_number_is_refused(summary_of, sample_text, name, line):
    with pytest.raises(DataError, match="cut") as caught:
        summary_of(sample_text(name)[:-2])
    assert caught.value.line == line


def test_hey_with_no_response_is_refused(summary_of, sample_text):
    with pytest.raises(DataError, match="no request got a response"):
        summary_of(sample_text("hey/with_503.csv").splitlines(keepends=True)[0])


def test_the_measurement_starts_with_the_earliest_request(tmp_path):
    rows = "1760000000500000\t200\t100\n1760000000000000\t200\t900000\n1760000001200000\t200\t5\n"
    (tmp_path / "log").write_text(rows)
    assert readers.read(tmp_path / "log", duration_s=1).values["requests_ok"] == 2


def test_vegeta_with_a_large_body(summary_of, sample_text):
    text = sample_text("vegeta/results.csv")
    assert summary_of(text.replace("aGVsbG8=", "A" * 300_000) + "\n") == summary_of(text)


def test_k6_goodput_is_unknown_when_requests_failed(summary_of, sample_text):
    values = summary_of(sample_text("k6/with_failures.csv"))
    assert (values["bytes_ok"], values["protocol"]) == (None, "h1.1")


@pytest.mark.parametrize(
    "stamps",
    [
        ("1760000000250", "1760000001250"),
        ("2025-10-09T08:00:00.25Z", "2025-10-09T10:00:01.25+02:00"),
    ],
)
def test_k6_stamps_the_end_of_a_request(summary_of, stamps):
    rows = "".join(f"http_req_duration,{stamp},500.0,200\n" for stamp in stamps)
    values = summary_of("metric_name,timestamp,metric_value,status\n" + rows)
    assert values["duration_s"] == approx(1.5)


def test_jmeter_sub_samples_are_left_out(summary_of):
    rows = [(0, 300, "home"), (0, 100, "home-0"), (100, 200, "home-1"), (300, 100, "home-2")]
    text = "".join(f"{1760000000000 + at},{ms},{label},T1,true\n" for at, ms, label in rows)
    values = summary_of(JMETER + text)
    assert (values["requests_ok"], values["mean_latency_s"]) == (2, approx(0.2))


def test_jmeter_stamped_at_the_end_with_dates(summary_of):
    rows = "2025/10/09 08:00:00.900,900,a,T1,true\n2025/10/09 08:00:01.000,100,b,T1,true\n"
    assert summary_of(JMETER + rows)["duration_s"] == approx(1.0)


def test_jmeter_without_a_header(summary_of, sample_text):
    text = sample_text("jmeter/transaction_rows.jtl")
    assert summary_of(text.partition("\n")[2]) == summary_of(text)


def test_jmeter_xml(summary_of):
    text = """<?xml version="1.0" encoding="UTF-8"?>
    <testResults version="1.2">
    <sample t="400" ts="1760000000000" s="false" by="70" rm="Number of samples in transaction : 2">
      <httpSample t="300" lt="9" ts="1760000000000" s="true" by="50" rm="OK">
        <httpSample t="100" ts="1760000000000" s="true" by="20" rm="Found"/>
      </httpSample>
      <httpSample t="100" ts="1760000000300" s="false" by="20" rm="OK"/>
    </sample>
    </testResults>"""
    values = summary_of(text)
    assert [values[key] for key in KEYS] == ["jmeter", 1, 1, approx(0.4), approx(0.3), 70]
    with pytest.raises(DataError, match="XML is cut"):
        summary_of(text[:-30])


def test_curl_objects_run_together_or_in_a_list(summary_of, sample_text):
    text = sample_text("curl/json_lines.json")
    listed = json.dumps([json.loads(line) for line in text.splitlines()], indent=2)
    assert summary_of(text.replace("\n", "")) == summary_of(listed) == summary_of(text)


def test_curl_transfers_that_broke_off_fail(summary_of):
    transfer = '{"http_code":%s,"exitcode":%d,"http_version":"%s","time_total":0.5}\n'
    values = summary_of(transfer % (200, 0, 3) + transfer % (200, 28, 3) + transfer % ("000", 7, 0))
    assert (values["requests_ok"], values["requests_failed"], values["protocol"]) == (1, 2, "h3")


def test_deeply_nested_json_is_refused(summary_of, sample_text):
    with pytest.raises(DataError, match=":5: JSON is nested"):
        summary_of(sample_text("curl/json_lines.json") + '{"a":' + "[" * 200_000)


def test_har_protocols_phases_and_cache(summary_of, sample_text):
    archive = json.loads(sample_text("har/minus_one_and_ssl.har"))
    entries = archive["log"]["entries"]
    del entries[0]["time"]  # 2 + 10 + 60 + 1 + 50 + 7, with ssl inside connect
    entries[1]["response"]["httpVersion"] = "h3"
    entries.append(entries[1] | {"_fromCache": "disk"})
    values = summary_of(json.dumps(archive))
    assert (values["protocol"], values["page_load_s"], values["requests_ok"]) == (
        "mixed",
        [0.32],
        2,
    )
    assert values["mean_latency_s"] == approx(0.09)
    entries[2]["startedDateTime"] = "yesterday"
    with pytest.raises(DataError, match="entry 3: startedDateTime should be a time"):
        summary_of(json.dumps(archive))
