"""Every sample of perf, pmap, lsof and the tools' summaries: whole, resaved, cut and damaged."""

import gzip
import json
import re
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import DataError, summarize

SAMPLES = Path(__file__).parents[1] / "samples"
EXPECTED = json.loads((SAMPLES / "expected_totals.json").read_text(encoding="utf-8"))
each_sample = pytest.mark.parametrize("name", EXPECTED)


def assert_holds(got, want):
    for key, value in want.items():
        if isinstance(value, dict):
            assert_holds(got[key], value)
        elif isinstance(value, float):
            assert got[key] == pytest.approx(value, rel=5e-4), key
        else:
            assert got[key] == value, key


@each_sample
def test_sample_gives_its_values(name):
    assert_holds(summarize(SAMPLES / name), EXPECTED[name]["values"])


RESAVED = {
    "gzip": gzip.compress,
    "BOM and CRLF": lambda raw: b"\xef\xbb\xbf" + raw.replace(b"\n", b"\r\n"),
    "empty lines around": lambda raw: b"\n\n" + raw + b"\n\n\n",
    "coloured by grep": lambda raw: re.sub(
        rb"(total kB|TCP|\[200\])", b"\x1b[01;31m\x1b[K\\1\x1b[m\x1b[K", raw
    ),
    "trailing spaces trimmed": lambda raw: re.sub(rb"(?<=\S) +\n", b"\n", raw),
}


@each_sample
def test_resaved_sample_reads_the_same(name, summary_of):
    raw = (SAMPLES / name).read_bytes()
    clean = summary_of(raw)
    for how, resave in RESAVED.items():
        assert summary_of(resave(raw)) == clean, how


@each_sample
@pytest.mark.acceptance
def test_cut_inside_a_line_never_gives_a_new_number(name, summary_of):
    """What is accepted must equal the file up to the end of that line, which is a whole file."""
    raw = (SAMPLES / name).read_bytes()
    step = len(raw) // 60 + 1
    summary_of_whole_lines = cache(summary_of)
    for size in {*range(1, len(raw), step), *range(max(len(raw) - 45, 1), len(raw))}:
        try:
            got = summary_of(raw[:size])
        except DataError:
            continue
        line_end = raw.find(b"\n", size - 1) + 1 or len(raw)
        whole_lines = raw[:line_end] if raw[:size].rpartition(b"\n")[2].strip() else raw[:size]
        whole = summary_of_whole_lines(whole_lines)
        if got["tool"] == "k6" and got["connections_seen"] is None:  # its row of users comes last
            whole = whole | {"connections_seen": None}
        assert got == whole, raw[:size][-80:]


@pytest.mark.parametrize(
    "name",
    [
        "perf/text_detailed_en_US.txt",
        "pmap/x.txt",
        "pmap/X_upper.txt",
        "pmap/d.txt",
        "h2load/h2_ok.txt",
        "h2load/new_layout_h3.txt",
        "wrk/wrk2_latency.txt",
        "ab/non_2xx.txt",
        "hey/summary.txt",
        "vegeta/report.txt",
        "locust/stats.csv",
    ],
)
def test_cut_between_lines_is_refused_or_loses_no_count(name, summary_of, sample_text):
    lines = sample_text(name).splitlines(keepends=True)
    for kept in range(len(lines)):
        try:
            got = summary_of("".join(lines[:kept]))
        except DataError:
            continue
        assert_holds(got, EXPECTED[name]["values"])


JUNK = [b"", b"\n", b" ", b"-", b"0", b",", b".", b"nan", b"\0", b"\xff", b'"', b"[]", b"9" * 5000]


@settings(derandomize=True, max_examples=600, deadline=None)
@given(name=st.sampled_from(list(EXPECTED)), data=st.data())
def test_damage_gives_plain_values_or_a_data_error(name, data, summary_of):
    parts = re.split(rb"([\s,:]+)", (SAMPLES / name).read_bytes())
    for _ in range(data.draw(st.integers(1, 4))):
        parts[data.draw(st.integers(0, len(parts) - 1))] = data.draw(st.sampled_from(JUNK))
    try:
        got = summary_of(b"".join(parts))
    except DataError as error:
        assert error.path and error.cause
    else:
        assert json.loads(json.dumps(got, allow_nan=False)) == got


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("empty.txt", None, "empty"),
        ("perf_bad_event.txt", 1, "event syntax error"),
        ("perf_cut_mid_line.txt", 7, "cut short"),
        ("pmap_cut_mid_line.txt", 15, "cut short"),
        ("h2load_interrupted.txt", 10, "no 'finished in'"),
        ("wrk_refused.txt", 1, "Connection refused"),
        ("locust_history_no_requests.csv", 2, "0 requests"),
        ("wrong_tool_vmstat.txt", 1, "not the output of"),
    ],
)
def test_broken_file_is_refused_with_its_line_and_cause(name, line, cause):
    with pytest.raises(DataError, match=cause) as refusal:
        summarize(SAMPLES / "broken" / name)
    assert (Path(refusal.value.path).name, refusal.value.line) == (name, line)
