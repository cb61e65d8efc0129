import pytest
from pytest import approx

from analysis import DataError
from analysis.readers.columns import Columns
from analysis.readers.requests import reduce
from analysis.readers.requests.mapped import mapped_log
from analysis.readers.source import Source

TABLE = """\
Sent;Took;Code;Exit;Size
1760000000000;100,5;200;0;1,5
1760000000500;299,5;200;0;2,5
1760000001000;1000;200;28;0,5
1760000001200;10;404;0;0,1
"""


@pytest.fixture
def read(tmp_path):
    def read(text, columns, duration_s=None):
        path = tmp_path / "theirs.csv"
        path.write_text(text)
        return reduce(mapped_log(Source(path), Columns.parse(columns)), duration_s)

    return read


def test_names_units_and_failure_rules(read):
    columns = "start_s=Sent:ms, latency_s=Took:ms, status=Code, bytes=Size:kB, failed=Exit!=0"
    values = read(TABLE, columns).values
    assert (values["requests_ok"], values["requests_failed"], values["bytes_ok"]) == (2, 2, 4000)
    assert (values["duration_s"], values["mean_latency_s"]) == approx((2.0, 0.2))
    assert read(TABLE, columns, duration_s=0.5).values["requests_ok"] == 1


def test_latencies_alone_give_no_duration_and_a_warning(read):
    reading = read(TABLE, "latency_s=Took:ms")
    assert (reading.values["requests_ok"], reading.values["duration_s"]) == (4, None)
    assert "every row counts as a success" in reading.warnings[0]


def test_dates_as_start_and_end(read):
    table = "from,to,status\n2025-10-09T10:00:00.25+02:00,2025-10-09 08:00:01,200\n"
    assert read(table, "start_s=from, end_s=to").values["mean_latency_s"] == approx(0.75)


def test_a_failed_row_needs_no_latency(read):
    values = read("took,error\n0.5,\n,timeout\n-1,reset\n", "latency_s=took").values
    assert (values["requests_ok"], values["requests_failed"]) == (1, 2)


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        (TABLE, "latency_s=Took:ms, status=HTTP", ":1: has no column http"),
        (TABLE, "status=Code", "should give latency_s, or both start_s and end_s"),
        (TABLE.replace("299,5", "slow"), "latency_s=Took:ms", ":3: took should be a number"),
        (TABLE, "latency_s=elapsed", "none of the columns"),
    ],
)
def test_what_does_not_fit_is_named(read, table, columns, message):
    with pytest.raises(DataError, match=message):
        read(table, columns)
