"""Tables as people save them, and under other people's names."""

import gzip
import pickle

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import DataError, load_runs
from analysis.readers.columns import Columns
from analysis.readers.delimited import parse_number

CLEAN = "server,protocol,file_size_kb,requests_per_s\nnginx,h2,5,1234.5\nnginx,h3,1100,0.25\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
THEIRS = (
    "HTTP,Size,Link,Elapsed,Exit Code,Line\n"
    "http1.1,100k,slow,1500,0,1\nhttp3,1M,slow,250,0,2\nhttp3,1M,slow,timeout,28,3\n"
)


@pytest.fixture
def load(write):
    return lambda text, **options: load_runs(write({"t.csv": text}) / "t.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        SEMICOLONS,
        SEMICOLONS.replace("1234,5", "1.234,5").replace("1100", "1.100"),
        SEMICOLONS.replace("1234", "1\u202f234"),
        "sep=;\n" + SEMICOLONS,
        CLEAN.replace(",", "\t"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace("1234.5", '"1234,5"').replace("0.25", '"0,25"'),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("file_size_kb", "File Size KB").replace("h2", "HTTP/2").replace("h3", "3"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n,,,,,\n\n"),
        "Results by server, protocol\n\n" + CLEAN + "# the end\n",
        "# " + CLEAN.rstrip(),
        CLEAN + CLEAN.partition("\n")[0],
        CLEAN.replace(",5,", ",5k,").replace("1100", "1.1 MB"),
        CLEAN.replace("nginx,h3", " NGINX ,h3"),
        "," + CLEAN.replace("nginx,h2", "0,nginx,h2").replace("nginx,h3", "1,nginx,h3"),
        gzip.compress(CLEAN.encode()),
    ],
)
def test_same_as_the_clean_table(load, text):
    clean = load(CLEAN)
    assert clean["requests_per_s"].tolist() == [1234.5, 0.25]
    pd.testing.assert_frame_equal(*(t.drop(columns="table_line") for t in (load(text), clean)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("protocol;fds\nh2;1.234\n", r":2: 1\.234 is ambiguous"),
        ('protocol,fds\nh2,"1,234"\n', ":2: 1,234 is ambiguous"),
        ("protocol;fds\nh2;1.5\nh3;1,5\n", ":3: .*different decimal marks"),
        ("protocol,fds\nh2,1,5\n", ":2: the row has 3 cells"),
        ("protocol,fds\nh2,1\nh3", ":3: .*cut short"),
        ('protocol,fds\n"h2,1\nh3,2\n', ":2: a quote is never closed"),
        ("protocol,fds\n\nh2,many\n", ":3: fds must be a number"),
        ("protocol,fds\nh2,1e999\n", "must be a number"),
        ("protocol,fds\nh2,-1\n", "fds cannot be -1"),
        ("fds,FDS\n1,2\n", "two columns are called fds"),
        ("protocol,fds\n", "no rows"),
        ("server,protocol,fds\na,h2,1\nTotal,,1\n", ":3: 'Total' looks like a summary"),
        ("protocol,users,fds\nh2,1,4\nh3,2,5\nGrand Total,3,9\n", ":4: 'Grand Total' looks like"),
        ("users,protocol,fds\n1,h2,4\n2,h3,6\n,AVG:,5\n", ":4: 'AVG:' looks like a summary"),
        ("PAR1 and no more", "Parquet file is cut"),
    ],
)
def test_refused(load, text, message):
    with pytest.raises(DataError, match=message):
        load(text)


def test_stated_decimal_mark(load):
    assert load("protocol;fds\nh2;1.234\n", columns="decimal=comma")["fds"][0] == 1234


def test_protocols_and_versions_are_not_numbers(load):
    runs = load("protocol;tls_version;fds\n1.1;1.10;0,5\nquic;1.1;1\n")
    assert runs.iloc[:, :2].to_numpy().tolist() == [["h1.1", "1.10"], ["quic", "1.1"]]


def test_table_with_none_of_our_names(load):
    assert load("Title\nLoad;Throughput\n1;64,9\n")[["load", "throughput"]].loc[0].tolist() == [
        1,
        64.9,
    ]


@pytest.mark.parametrize("as_text", [False, True])
def test_someone_elses_table(load, as_text):
    columns = {"protocol": "HTTP", "file_size_kb": "size", "latency_mean_s": "elapsed:ms"}
    columns |= {"failed": "exit code != 0"}
    line = ", ".join(map("=".join, columns.items()))
    runs = load(THEIRS, columns=line if as_text else columns)
    assert runs["protocol"].tolist() == ["h1.1", "h3", "h3"]
    assert runs["file_size_kb"].tolist() == [100, 1000, 1000]
    assert runs["latency_mean_s"].dropna().tolist() == [1.5, 0.25]
    assert runs["failure"][2] == "exit_code is 28"
    assert "unmapped columns link, exit_code, line" in runs.attrs["notes"][0]


def test_unmapped_column_that_tells_conditions_apart_stays(load):
    runs = load("log,loss,rps\na,0,5\nb,0,6\nc,1,2\nc,1,3\n", columns="requests_per_s=rps")
    assert runs["loss"].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("http=protocol", "our name comes first: protocol=http"),
        ("latency_mean_s=time", "no column time among http, size"),
        ("latency_mean_s=elapsed:kB", "takes one of ns"),
        ("latency_mean_s=elapsed_ms", "state its unit"),
        ("failed=exit_code", "write a comparison"),
        ("failed=link>slow", "needs a number"),
        ("protocol=http, protocol=link", "given twice"),
        ("protocol", "cannot read the entry"),
    ],
)
def test_bad_columns_option(load, columns, message):
    with pytest.raises(DataError, match=message):
        load(THEIRS, columns=columns)


def test_someone_elses_request_logs(write):
    log = "ts;took;code\n0;100;200\n1000;300;200\n1500;5;503\n"
    study = write({"runs.csv": "run,duration_s\na,2\n", "a/out.csv": log, "a/server.log": "up\n"})
    run = load_runs(study, columns="start_s=ts:ms, latency_s=took:ms, failed=code>=400").iloc[0]
    found = run[["requests_per_s", "requests_failed", "latency_mean_s"]].tolist()
    assert found == pytest.approx([1, 1, 0.2])


def test_columns_can_travel_to_a_worker():
    columns = Columns.parse('{"latency_s": "t:us", "failed": "code>=400 or error!="}')
    assert {pickle.loads(pickle.dumps(columns))} == {columns}


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e12, 1e12))
def test_numbers_in_either_convention(value):
    english = f"{value:,.4f}"
    german = english.translate(str.maketrans(",.", ".,"))
    assert parse_number(english) == parse_number(german, ",") == float(f"{value:.4f}")


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.text(',;\t"\n .-#1k\0é', max_size=30))
def test_any_body_loads_or_is_refused(tmp_path_factory, body):
    path = tmp_path_factory.mktemp("table") / "runs.csv"
    path.write_bytes(f"server,fds\n{body}".encode())
    try:
        runs = load_runs(path, cache=False)
    except DataError as error:
        assert error.path == str(path)
    else:
        assert 0 < len(runs) <= body.count("\n") + 1


def test_conditions_are_not_pooled_into_one_log(load):
    with pytest.raises(DataError, match="file_size_kb cannot vary"):
        load(THEIRS, columns="latency_s=elapsed:ms, file_size_kb=size")


def test_words_for_nothing(load):
    runs = load("delay,fds,failure\nnone,1,false\n10,2,0\n10,N/A,-\n10,4,true\n")
    assert runs["delay"].tolist() == ["none", "10", "10", "10"]
    assert runs["fds"].dropna().tolist() == [1, 2]


def test_mapping_counts_where_our_names_hold_other_units(load):
    runs = load("start_s,end_s,status\n0,250,200\n", columns="start_s=start_s:ms, end_s=end_s:ms")
    assert runs["latency_mean_s"][0] == pytest.approx(0.25)


def test_levels_that_look_alike(load):
    runs = load("setup,fds\ncaf\u00e9,1\ncafe\u0301,1\nno gso,1\nno_gso,1\n")
    assert runs["setup"].nunique() == 3
    assert "'no gso' and 'no_gso' count as two levels" in runs.attrs["notes"][1]
