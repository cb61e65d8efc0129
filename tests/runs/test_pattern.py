"""Factors from names, and the pattern that `inspect` proposes."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import DataError, load_runs
from analysis.runs.pattern import Pattern
from analysis.runs.propose_pattern import propose_pattern


@pytest.fixture
def named(write, raw):
    return lambda *names: write(dict.fromkeys(names, raw.pmap(1, 2)))


def test_fields_are_typed_and_ordered(named):
    folder = named(
        "x/HTTP2_c100_run1.txt", "x/h2_c20_run10.txt.gz", "x/h2_c20_run2.txt", "todo.txt"
    )
    for _ in ("read", "cached"):
        with pytest.warns(UserWarning, match="todo.txt"):
            runs = load_runs(folder, "{server}/{protocol}_c{connections}_run{repetition}.txt")
        assert runs.iloc[:, 1:5].to_numpy().tolist() == [
            ["x", "h2", 20, 2],
            ["x", "h2", 20, 10],
            ["x", "h2", 100, 1],
        ]
        assert "todo.txt" in runs.attrs["notes"][0]


@pytest.mark.parametrize("field", ["file_size_kb", "size"])
def test_sizes_become_kb(named, field):
    runs = load_runs(named("1MB.txt", "1 MiB.txt", "100k.txt", "500B.txt"), f"{{{field}}}.txt")
    assert runs[field].tolist() == [0.5, 100, 1000, 1048.576]


def test_10k_connections_are_not_a_size(named):
    assert load_runs(named("c10k", "c500"), "c{connections}")["connections"].tolist() == [
        500,
        10000,
    ]


def test_size_without_a_unit_among_sizes(named):
    folder = named("500", "1k")
    with pytest.raises(DataError, match="500 has no unit"):
        load_runs(folder, "{size}")
    assert load_runs(folder, "{size}", columns="file_size_kb=size:B")["file_size_kb"].tolist() == [
        0.5,
        1,
    ]


@pytest.mark.parametrize(("joint", "pattern"), [("/", "{protocol}"), ("_", "{protocol}_*.txt")])
def test_several_files_make_one_run(write, raw, joint, pattern):
    folder = write({f"h2{joint}cpu_use.txt": raw.perf(), f"h2{joint}mem.txt": raw.pmap(1, 8)})
    runs = load_runs(folder, pattern)
    assert runs[["protocol", "cpu_cores", "memory_delta_kib"]].to_numpy().tolist() == [
        ["h2", 0.5, 7]
    ]


def test_field_called_run(named):
    runs = load_runs(named("r1", "r2"), "r{run}")
    assert runs[["run", "repetition"]].to_numpy().tolist() == [["r1", 1], ["r2", 2]]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{server}_{setup}.txt", "can read nginx_as_published.txt as"),
        ("{server}.csv", "no file matches"),
        ("../{server}", "inside the study"),
        ("{server}{setup}", "fixed text between"),
        ("{server", "cannot read the pattern"),
        (None, "no runs.csv"),
    ],
)
def test_refused(named, pattern, message):
    with pytest.raises(DataError, match=message):
        load_runs(named("nginx_as_published.txt", "traefik_tuned.txt"), pattern)


def test_many_ways_to_split_a_name_do_not_hang():
    assert Pattern("_".join(f"{{f{n}}}" for n in range(12)) + ".txt").match("a_" * 120) is None


@settings(derandomize=True, deadline=None)
@given(st.text("ab.()[+ é", min_size=1), st.integers(0, 10**6))
def test_match_undoes_fill(server, connections):
    pattern = Pattern("x/{server}_c{connections}.txt")
    fields = {"server": server, "connections": str(connections)}
    assert pattern.match(pattern.fill(fields)).fields == fields


@pytest.mark.parametrize(
    ("layout", "proposal"),
    [
        ("{s}/{p}_c{n}_run{r}.txt", "{server}/{protocol}_c{connections}_run{repetition}.txt"),
        ("{s}-{p}-{n}k-rep{r}.log", "{server}-{protocol}-{file_size_kb}-rep{repetition}.log"),
        ("{s}/{p}/{n}conns/{r}/{t}", "{server}/{protocol}/{connections}conns/{repetition}"),
        ("{s}_{p}_c{n}_r{r}_{t}", "{server}_{protocol}_c{connections}_r{repetition}_*"),
        ("{t}_{p}_c{n}_r{r}_{s}", "*_{protocol}_c{connections}_r{repetition}_{server}"),
    ],
)
@pytest.mark.parametrize("servers", [("nginx", "caddy"), ("nginx-quic", "apache2", "h2o")])
def test_proposal(layout, proposal, servers):
    tools = ["perf.txt", "client.csv.gz", "pmap.txt"] if "{t}" in layout else ["wrk"]
    design = list(product(servers, ["h2", "http3", "http1.1"], [5, 100], [1, 2]))
    kinds = {
        layout.format(s=s, p=p, n=n, r=r, t=tool): tool for s, p, n, r in design for tool in tools
    }
    pattern = Pattern(propose_pattern(kinds))
    if len(servers) == 2:
        assert pattern.text == proposal
    assert len({tuple(pattern.match(name).fields.values()) for name in kinds}) == len(design)
