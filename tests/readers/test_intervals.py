import pytest
from pytest import approx

from analysis import DataError, readers

LOG = """\
interval_start_s,interval_end_s,latency_s,requests,connections,bytes,status,protocol,error
-0.25,0,0.9,5,5,500,200,h3,
0,0.25,0.1,3,2,300,200,h3,
0,0.25,2.0,4,0,0,,h3,timeout
0.25,0.5,0.3,1,1,100,200,h3,
0.5,0.75,0.5,1,1,100,200,h3,
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "client.csv").write_text(LOG)
    return tmp_path / "client.csv"


def test_each_row_counts_as_its_requests(path):
    values = readers.read(path, duration_s=0.5).values
    assert (values["requests_ok"], values["requests_failed"]) == (4, 4)
    assert (values["connections"], values["bytes_ok"], values["protocol"]) == (3, 400, "h3")
    assert values["mean_latency_s"] == approx(
        (3 * 0.1 + 0.3 + 0.5) / 5
    )  # the last was sent in time
    assert values["p50_latency_s"] == approx(0.1)


def test_without_a_duration_every_interval_counts(path):
    values = readers.read(path).values
    assert (values["requests_ok"], values["duration_s"]) == (5, 0.75)


def test_a_duration_inside_an_interval_is_refused(path):
    with pytest.raises(DataError, match=r"client.csv:5: duration_s is 0.4, which falls inside"):
        readers.read(path, duration_s=0.4)
