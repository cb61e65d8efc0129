"""Tables as people save them, and under other people's names."""

import gzip
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import DataError, load_runs
from analysis.readers.columns import Columns
from analysis.readers.delimited import parse_number
from analysis.runs.tables import text_table
from httpstudy.cli import main

CLEAN = "server,protocol,file_size_kb,requests_per_s\nnginx,h2,5,1234.5\nnginx,h3,1100,0.25\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
THEIRS = (
    "HTTP,Size,Link,Elapsed,Exit Code,Line\n"
    "http1.1,100k,slow,1500,0,1\nhttp3,1M,slow,250,0,2\nhttp3,1M,slow,timeout,28,3\n"
)


def assert_same(*tables):
    pd.testing.assert_frame_equal(*(t.drop(columns="table_line", errors="ignore") for t in tables))


def said(runs):
    return " ".join(runs.attrs["notes"])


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
        CLEAN.replace(",h2", ',  "h2"').replace("nginx", ' "nginx"'),
        CLEAN.replace("file_size_kb", '"File size\nkB"'),
        CLEAN.replace("requests_per_s", "requests_per_s,,").replace("0.25", '0.25,,,"", '),
        CLEAN.replace("\n", ",,\n,,,,,\n\n"),
        "Results by server, protocol\n\n" + CLEAN + "# the end\n",
        "# " + CLEAN.rstrip(),
        CLEAN + CLEAN.partition("\n")[0],
        CLEAN.replace(",5,", ",5k,").replace("1100", "1.1 MB"),
        CLEAN.replace("nginx,h3", " NGINX ,h3"),
        "," + CLEAN.replace("nginx,h2", "0,nginx,h2").replace("nginx,h3", "1,nginx,h3"),
        gzip.compress(CLEAN.encode()),
        CLEAN.encode("utf-16"),
        CLEAN.replace("nginx", "\x1b[32mnginx\x1b[0m"),
        CLEAN.replace("nginx,h3", "\ufeff" + CLEAN.partition("\n")[0].upper() + "\nnginx,h3"),
        CLEAN.replace("nginx,h3", "# nginx,h2,5,3\nnginx,h3"),
        CLEAN.replace("1234.5", "1.2345k"),
        CLEAN + "Average,,,617\nStdDev,,,872\nMax,,,1234.5\n",
        CLEAN + "nginx,mean,5,617\n",
        CLEAN + "nginx,h2,AVG:,617\n",
        pd.read_csv(io.StringIO(CLEAN)).to_json(orient="records", indent=1),
        pd.read_csv(io.StringIO(CLEAN)).to_json(orient="records", lines=True),
    ],
)
def test_same_as_the_clean_table(load, text):
    clean = load(CLEAN)
    assert clean["requests_per_s"].tolist() == [1234.5, 0.25]
    assert_same(load(text), clean)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("protocol;fds\nh2;1.234\n", r":2: 1\.234 is ambiguous"),
        ('protocol,fds\nh2,"1,234"\n', ":2: 1,234 is ambiguous"),
        ("protocol;fds\nh2;1.5\nh3;1,5\n", ":3: .*different decimal marks"),
        ("protocol,fds\nh2,1,5\n", ":2: the row has 3 cells"),
        ("protocol,fds\nh2,1\nh3", ":3: .*cut short"),
        ('protocol,fds\n"h2,1\nh3,2\n', ":2: a quote is never closed"),
        ('protocol,fds\nh2,1\nh3,"2\n', ":3: a quote is never closed"),
        ('protocol,fds,"note\nh2,1,a\n', ":1: a quote is never closed"),
        ('setup,fds\n"a\nb",1,\n# c\n"d\n\ne",2\nf,many\n', ":8: fds must be a number"),
        ("protocol,fds\n\nh2,many\n", ":3: fds must be a number"),
        ("protocol,fds\nh2,1e999\n", "must be a number"),
        ("protocol,fds\nh2,-1\n", "fds cannot be -1"),
        ("fds,FDS\n1,2\n", "two columns are called fds"),
        ("protocol,fds\n", "no rows"),
        ("server,fds\na,1\nTotal,1\n", ":3: 'Total' looks like a summary"),
        ("protocol,latency_mean_s\nh2,12.3 ms\nh2,12.5\n", ":3: .*12.5 has no unit"),
        ("protocol,goodput_mb_per_s\nh2,5 mb/s\n", ":2: .*write MB/s or Mbit/s"),
        ("server,protocol,fds\na,h2,1\nprotocol,server,fds\n", ":3: .*another order"),
        ("protocol,fds\nh2,1e200\n", ":2: fds cannot be 1e200"),
        ("protocol,speed\nh2,1\nh2,-1e200\n", ":3: speed cannot be -1e200"),
        ("server,fds\nОмск,1\n".encode("cp1251"), "not UTF-8 text at .* encoding"),
        ('[{"fds": 1}, {"fds": "many"}]', "row 2: fds must be a number"),
        ("PAR1 and no more", "Parquet file is cut"),
    ],
)
def test_refused(load, text, message):
    with pytest.raises(DataError, match=message):
        load(text)


def test_ragged_rows_keep_their_order_their_line_and_their_label(load):
    runs = load('build,fds,\nmain,1,\n#12,2\n\n"a, ""b""\nc",3,,,\n# done\nnext,4,\n')
    assert runs["build"].tolist() == ["main", "#12", 'a, "b"\nc', "next"]
    assert runs["fds"].tolist() == [1, 2, 3, 4]
    assert runs["table_line"].tolist() == [2, 3, 5, 8]


def test_a_run_that_looks_like_a_summary_is_warned_of_in_its_own_rows(load):
    text = "network,protocol,run1,run2\nslow,mean,9,9\nslow,h2,1,2\naverage,h2,3,4\nfast,h2,5,6\n"
    runs = load(text, columns="fds=run{repetition}")
    assert runs["fds"][runs["warning_kinds"] == "rows"].tolist() == [3, 4]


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


@pytest.mark.parametrize(
    ("name", "value", "cells"),
    [
        ("goodput_mb_per_s", 12.5, "100 Mb/s,100 Mbit/s,100Mbps,0.1 Gb/sec,12.5 MBps,12500 kB/s"),
        ("latency_mean_s", 0.012, "12ms,12 msec,12000 µs,12000 usec,0.012 seconds"),
        ("requests_per_s", 1200, "1.2k,1200,0.0012M,1200 req/s"),
    ],
)
def test_units_in_cells(load, name, value, cells):
    assert set(load("\n".join([name, *cells.split(",")]))[name]) == {value}


@pytest.mark.parametrize(
    ("ours", "heading"),
    [
        *(("latency_mean_s", text) for text in ("latencyMs", "Latency [usec]", "time_millis")),
        *(("latency_mean_s", text) for text in ("lat_msec", "latencyms", "ms_per_call_p50")),
        *(("goodput_mb_per_s", text) for text in ("Rate (Mb/s)", "rate mb/s", "rate_mbps")),
        ("file_size_kb", "size (MB)"),
        ("cpu_cores", "CPU%"),
        ("requests_per_s", "requests/min"),
    ],
)
def test_a_unit_in_a_heading_must_be_stated(ours, heading):
    with pytest.raises(DataError, match="state its unit"):
        Columns.parse({ours: heading})


def test_stated_units_tell_bits_from_bytes():
    units = ("Mb/s", "Mbps", "MB/s", "MBps", "mb/s")
    scales = [Columns.parse(f"goodput_mb_per_s=x:{unit}").mapped[0].scale for unit in units]
    assert scales == [0.125, 0.125, 1, 1, 1]


@pytest.mark.parametrize(
    ("name", "cells", "levels"),
    [
        ("quiche", "0.2 0.20 0.9", ["0.2", "0.20", "0.9"]),
        ("loss", "1 1.0 0.5", [1, 1, 0.5]),
        ("protocol", "HTTP/2 h2c h3-29", ["h2", "h2c", "h3"]),
        ("build", "main #12", ["main", "#12"]),
        ("network", "slow average fast", ["slow", "average", "fast"]),
        ("workers", "1 2 max", ["1", "2", "max"]),
    ],
)
def test_levels_stay_apart(load, name, cells, levels):
    rows = "".join(f"{cell},{fds}\n" for fds, cell in enumerate(cells.split()))
    assert load(f"{name},fds\n{rows}")[name].tolist() == levels


def test_summaries_and_merged_cells_are_named_by_line(load):
    runs = load("protocol,repetition,fds\nh2,1,4\n,2,6\n,mean,5\n,sd,1.4\nh3,1,7\n")
    assert runs["fds"].tolist() == [4, 6, 7]
    assert "summaries of runs: line 4, line 5." in said(runs)
    assert "protocol is empty in 1 of 3 rows, first at line 3" in said(runs)


def test_encoding_is_named(load):
    text = "server,fds\nОмск,1\nТула,2\n".encode("cp1251")
    assert load(text, encoding="cp1251")["server"].tolist() == ["Омск", "Тула"]
    with pytest.raises(DataError, match="encoding: 'zip' is unknown"):
        load(text, encoding="zip")


def test_encoding_reaches_raw_files_and_logs(write, raw):
    log = "время,code\n100,200\n300,200\n".encode("cp1251")
    folder = write({"a/out.csv": log, "a/pmap.txt": raw.pmap(1, 4).encode("utf-16")})
    columns = "latency_s=время:ms, status=code"
    run = load_runs(folder, "{setup}", columns=columns, encoding="cp1251").iloc[0]
    assert run[["latency_mean_s", "memory_delta_kib"]].tolist() == pytest.approx([0.2, 3])


@pytest.mark.parametrize("command", ["inspect {}", "export {}", "compare {} {}"])
def test_commands_take_an_encoding(write, capsys, command):
    table = write({"t.csv": "server,requests_per_s\nОмск,1\nОмск,2\nТула,3\n".encode("cp1251")})
    words = [word.format(table / "t.csv") for word in command.split()]
    assert main(words) == 2
    assert "--encoding" in capsys.readouterr().err
    assert main([*words, "--encoding", "cp1251"]) == (3 if words[0] == "compare" else 0)
    assert "Омск" in capsys.readouterr().out


def test_a_frame_loads_as_its_file_does_and_stays_unchanged(load):
    frame = pd.read_csv(io.StringIO(CLEAN)).set_index("server")
    runs = load_runs(frame)
    assert_same(runs, load(CLEAN))
    assert_same(load_runs(runs), runs)
    runs.loc[0, ["fds", "requests_per_s", "tool"]] = 7, 7, "wrk"
    assert runs.loc[0].count() == 6
    assert frame["requests_per_s"].iloc[0] == 1234.5


def test_workbook(load, tmp_path):
    frame, path = pd.read_csv(io.StringIO(CLEAN)), tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Two links"]}).to_excel(book, sheet_name="about")
        for name in ("wired", "lossy"):
            frame.to_excel(book, sheet_name=name, startrow=2, startcol=1, index=False)
    runs = load_runs(path)
    assert runs.pop("sheet").tolist() == ["wired", "wired", "lossy", "lossy"]
    assert_same(runs[:2], load(CLEAN))
    assert "about" in said(runs)
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(DataError, match="workbook is cut"):
        load_runs(path)


def test_folder_of_tables(write):
    folder = write({"t_0.2.csv": "proto,ms\nh2,11\nh3,12\n", "t_0.20.csv": "ms;proto\n21;h2\n"})
    options = {"pattern": "t_{build}.csv", "columns": "protocol=proto, latency_mean_s=ms:ms"}
    runs = load_runs(folder, **options)[["build", "protocol", "latency_mean_s"]]
    rows = [["0.2", "h2", 0.011], ["0.2", "h3", 0.012], ["0.20", "h2", 0.021]]
    assert runs.to_numpy().tolist() == rows
    with pytest.raises(DataError, match=r"t_9\.csv:2: latency_mean_s must be"):
        load_runs(write({"t_9.csv": "proto,ms\nh2,slow\n"}), **options)


@pytest.mark.parametrize(
    ("headings", "field", "levels"),
    [
        ("HTTP/2,HTTP/3", "protocol", ["h2", "h3"]),
        ("Run 1,Run 2", "repetition", [1, 2]),
        ("nginx rps,Caddy rps", "server", ["nginx", "Caddy"]),
        ("c10,c100", "connections", [10, 100]),
    ],
)
def test_a_wide_table_says_how_to_load_it(load, headings, field, levels):
    text = f"loss,{headings},mean\n0,10,20,15\n1,30,,30\n"
    advice = said(load(text)).partition("wide")[2].partition("as in ")[2].removesuffix(".")
    runs = load(text, columns=advice)[["loss", field, "requests_per_s"]]
    assert runs.to_numpy().tolist() == [[0, levels[0], 10], [0, levels[1], 20], [1, levels[0], 30]]


def test_two_metrics_melt_side_by_side(load):
    columns = "requests_per_s={protocol}_rps, latency_mean_s={protocol}_ms:ms"
    runs = load("h2_rps,h3_rps,h3_ms,h2_ms\n10,20,4,5\n", columns=columns)
    found = runs[["protocol", "requests_per_s", "latency_mean_s"]].to_numpy().tolist()
    assert found == [["h2", 10, 0.005], ["h3", 20, 0.004]]


def test_rename_values_and_ignore_columns(load):
    columns = "ignore=batch|host, protocol[QUIC, v1]=h3, protocol[tcp]=h2, protocol[spdy]=h2"
    runs = load('protocol,batch,host,fds\n"QUIC, v1",1,a,5\nTCP,2,b,6\n', columns=columns)
    assert runs["protocol"].tolist() == ["h3", "h2"]
    assert not {"batch", "host"} & set(runs)
    assert said(runs) == "In protocol, found no spdy to rename."


def test_too_many_rows(load):
    with pytest.raises(DataError, match="limit of 1,000,000 rows"):
        load("fds\n" + "1\n" * (text_table.MAX_ROWS + 1))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    values=st.lists(st.floats(1e-9, 1e15), min_size=1, max_size=20),
    separator=st.sampled_from(",;\t"),
    decimal=st.sampled_from(".,"),
    codec=st.sampled_from(["utf-8", "utf-16"]),
    ending=st.sampled_from(["", "\n\n", "# done\n"]),
)
def test_numbers_come_back_exactly(tmp_path_factory, values, separator, decimal, codec, ending):
    frame = pd.DataFrame({"server": 'é "a", b', "fds": [0.5, *values]})
    path = tmp_path_factory.mktemp("table") / "t.csv"
    path.write_text(frame.to_csv(sep=separator, decimal=decimal, index=False) + ending, codec)
    runs = load_runs(path)
    assert runs[["server", "fds"]].to_numpy().tolist() == frame.to_numpy().tolist()
    assert np.array_equal(runs["table_line"], frame.index + 2)
