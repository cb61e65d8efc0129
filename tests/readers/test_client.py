import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from analysis import DataError, readers
from analysis.readers.requests import blocks, tallies

HEADER = "connection,start_s,connected_s,first_byte_s,end_s,status,bytes,protocol,error\n"
ROWS = [
    "0,0.0,0.01,0.02,0.1,200,1000,h2,\n",
    "0,0.1,0.1,0.12,0.4,200,3000,h2,\n",
    "1,0.2,0.21,0.22,0.25,503,50,h2,\n",
    "2,0.3,0.31,0.32,0.9,200,10,h2,reset\n",
    "3,0.5,0.51,0.52,1.3,200,2000,h2,\n",
]
LOG = HEADER + "".join(ROWS)
QUICK = settings(derandomize=True, max_examples=60, deadline=None)


@pytest.fixture
def read(tmp_path):
    def read(text, duration_s=None):
        (tmp_path / "client.csv").write_bytes(text.encode())
        return readers.read(tmp_path / "client.csv", duration_s=duration_s)

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "FIRST_BYTES", 256)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4096)


def test_failures_stay_out_of_latency_and_goodput(read):
    assert read(LOG).values == {
        "requests_ok": 3,
        "requests_failed": 2,
        "requests_redirected": 0,
        "duration_s": approx(1.3),
        "mean_latency_s": approx((0.1 + 0.3 + 0.8) / 3),
        "p50_latency_s": approx(0.3),
        "p99_latency_s": approx(0.3 + 0.98 * 0.5),
        "bytes": 6060,
        "bytes_ok": 6000,
        "connections": 2,
        "connections_held": None,
        "protocol": "h2",
        "page_load_s": None,
        "start_rate_ratio": None,
        "start_latency_ratio": None,
    }


def test_the_warm_up_does_not_count_and_a_late_request_only_in_the_times(read):
    warm_up = "7,-0.5,,,-0.1,200,5,h2,\n8,-0.1,,,0.1,200,5,h2,\n"
    values = read(LOG + warm_up, duration_s=1).values
    assert (values["requests_ok"], values["duration_s"], values["bytes_ok"]) == (3, 1, 4005)
    assert values["mean_latency_s"] == approx((0.1 + 0.3 + 0.2 + 0.8) / 4)


def test_idle_connections_are_neither_ok_nor_failed(read):
    values = read(
        HEADER + "0,0.0,0.1,,5.0,,0,h3,\n1,0.0,0.1,,,,0,h3,\n2,0,,,2,,0,,timeout\n"
    ).values
    assert (values["connections_held"], values["requests_ok"], values["requests_failed"]) == (
        2,
        0,
        1,
    )
    assert values["mean_latency_s"] is None


def test_a_log_much_shorter_than_its_run_is_doubted(read):
    assert "ends after 1.3 s of the 60 s measured" in read(LOG, duration_s=60).warnings[0]


def test_times_on_another_clock_are_refused(read):
    with pytest.raises(DataError, match="none of the 1 requests ends within the measurement"):
        read(HEADER + "0,1760000000.0,,,1760000000.1,200,5,h2,\n", duration_s=3)


def test_several_protocols_are_mixed(read):
    assert read(LOG.replace("h2,reset", "HTTP/1.1,reset")).values["protocol"] == "mixed"
    assert read(LOG.replace("h2,reset", "HTTP/2,reset")).values["protocol"] == "h2"


def each_row(change):
    return "".join(change(line.split(",")) + "\n" for line in LOG.splitlines())


SAVED = {
    "semicolons and decimal commas": LOG.replace(",", ";").replace(".", ","),
    "digit groups": LOG.replace(",", ";").replace(".", ",").replace("000;", ".000;"),
    "quoted decimal commas": each_row(
        lambda row: ",".join(f'"{c}"'.replace(".", ",") for c in row)
    ),
    "tabs": LOG.replace(",", "\t"),
    "BOM and CRLF": "\ufeff" + LOG.replace("\n", "\r\n"),
    "CR": LOG.replace("\n", "\r"),
    "upper case": LOG.upper(),
    "spaces": LOG.replace(",", " , "),
    "empty rows": LOG.replace("\n", "\n\n,,,,,,,,\n"),
    "rows of spaces": LOG + " , , , , , , , , \n",
    "title": "Run 4, nginx\n\n" + LOG,
    "quoted": each_row(lambda row: ",".join(f'"{cell}"' for cell in row)),
    "reordered": each_row(lambda row: ",".join(reversed(row))),
    "empty columns": LOG.replace("\n", ",,\n"),
    "no last line end": LOG.rstrip(),
    "saved by pandas": LOG.replace(",200,", ",200.0,"),
    "saved by R": LOG.replace(",\n", ",NA\n").replace(",1000,", ",1e+03,"),
    "error over two lines": LOG.replace("reset", '"reset,\nby peer"'),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_log_as_people_save_it_gives_the_clean_result(summary_of, how):
    assert summary_of(SAVED[how]) == summary_of(LOG)


def test_gzip(summary_of):
    assert summary_of(gzip.compress(LOG.encode())) == summary_of(LOG)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("4,0.5,0.5,0.5,0.6,200,20", "has 7 fields, not 9"),
        ("4,0.5,0.5,0.5,0.6,200,20,h2,,x\n", "has 10 fields, not 9"),
        ("4,0.5,0.5,0.5,0.6,200,20,h2\n4,0.5,0.5,0.5,0.6,200,20,h2,,x\n", "has 8 fields"),
        ("4,0.5,0.5,0.5,0.6,200,20,\n4,0.5,0.5,0.5,0.6,200,20,h2,,x\n", "has 8 fields"),
        ("4,0.5,,,soon,200,20,h2,\n", "end_s should be a number, not 'soon'"),
        ("4,0.5,,,NaN,200,20,h2,\n", "end_s should be a number"),
        ("4,0.5,,,inf,200,20,h2,\n", "end_s should be a number"),
        ("4,0.5,,,0.4,200,20,h2,\n", "ends before it starts"),
        ("4,0.5,,,,200,20,h2,\n", "lacks its start or its end"),
        ("4,0.5,,,0.6,20,20,h2,\n", "should be an HTTP status"),
        ("4,0.5,,,0.6,200,-20,h2,\n", "bytes should be 0 or more"),
        ("4,0.5,,,0.6,200,5.000,h2,\n", "bytes should be a whole number"),
        ("4,0.5,,,0.6,,20,h2,\n", "has bytes but no status"),
        ('4,0.5,,,0.6,0,0,h2,"timed\n', "a quote is never closed"),
        (LOG, "the header repeats"),
    ],
)
@pytest.mark.parametrize("before", [1, 400])
def test_a_bad_row_is_named_by_its_line(read, small_blocks, before, row, cause):
    with pytest.raises(DataError, match=cause) as caught:
        read(HEADER + ROWS[0] * before + row)
    assert caught.value.line == before + 2


def test_a_header_alone_is_refused(read):
    with pytest.raises(DataError, match="holds no requests"):
        read(HEADER)


def test_an_endless_line_is_refused(read, small_blocks, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_LINE_LENGTH", 10_000)
    with pytest.raises(DataError, match="over the limit") as caught:
        read(LOG + "4" * 20_000 + "\n")
    assert caught.value.line == 7


def test_blocks_are_never_cut_inside_quotes(read, small_blocks):
    row = '9,0.1,,,0.2,0,0,h2,"one\ntwo, ""three""\nfour"\n'
    assert read(LOG + row * 900).values["requests_failed"] == 902


@pytest.mark.parametrize("connection", ["{}", "{}0000000000", "c{}"])
def test_a_large_log_keeps_counts_exact_and_percentiles_close(read, monkeypatch, connection):
    monkeypatch.setattr(blocks, "FIRST_BYTES", 4096)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 50_000)
    monkeypatch.setattr(tallies, "EXACT_LATENCIES", 2000)
    latency = np.random.default_rng(1).lognormal(-5, 2, 9000)
    rows = (f"{connection.format(n % 7000)},0,,,{s},200,3,h2,\n" for n, s in enumerate(latency))
    values = read(HEADER + "".join(rows)).values
    assert (values["requests_ok"], values["connections"], values["bytes"]) == (9000, 7000, 27000)
    assert values["mean_latency_s"] == approx(latency.mean(), rel=1e-12)
    found = [values["p50_latency_s"], values["p99_latency_s"]]
    assert found == approx(np.quantile(latency, [0.5, 0.99]), rel=0.002)


@QUICK
@given(st.lists(st.tuples(st.integers(0, 9999), st.sampled_from([200, 302, 404, 0])), min_size=1))
def test_values_agree_with_numpy(summary_of, requests):
    rows = (f"0,0,,,{ms / 1000},{status},1,h2,\n" for ms, status in requests)
    values = summary_of(HEADER + "".join(rows))
    good = [ms / 1000 for ms, status in requests if status in (200, 302)]
    assert (values["requests_ok"], values["bytes"]) == (len(good), len(requests))
    assert values["p99_latency_s"] == (approx(np.quantile(good, 0.99)) if good else None)


def test_a_log_cut_inside_a_row_is_refused_until_the_row_has_all_its_fields(summary_of):
    for kept in range(1, len(ROWS[-1])):
        last_row = ROWS[-1][:kept]
        text = HEADER + "".join(ROWS[:-1]) + last_row
        if last_row.count(",") == HEADER.count(","):
            assert summary_of(text) == summary_of(LOG)
        else:
            with pytest.raises(DataError, match=r":6: the row has \d fields, not 9"):
                summary_of(text)


def test_a_log_cut_between_rows_gives_those_rows(summary_of):
    for kept in range(1, len(ROWS)):
        values = summary_of(HEADER + "".join(ROWS[:kept]))
        assert values["requests_ok"] + values["requests_failed"] == kept


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_a_log_with_a_byte_order_mark_is_read_across_blocks(summary_of, small_blocks, codec):
    text = LOG + "9,0.1,,,0.2,0,0,h2,zurückgesetzt\n" * 300
    assert summary_of(text.encode(codec)) == summary_of(text)


def test_a_byte_that_is_no_utf8_is_quoted_beyond_the_head(summary_of):
    text = HEADER + ROWS[0] * 3000 + "9,0.1,,,0.2,0,0,h2,zurückgesetzt\n"
    with pytest.raises(DataError, match=r"not UTF-8 text at .*zur\\xfcck"):
        summary_of(text.encode("cp1252"))
