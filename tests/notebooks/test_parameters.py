"""A notebook's parameters, however they are typed."""

import pytest

import simulated
from analysis import DataError, open_study
from notebook_run import run


@pytest.fixture
def table(rng, tmp_path):
    path = tmp_path / "crossover.csv"
    simulated.sweep(rng, 2, gso=["on", "off"]).to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    "select",
    [
        {"gso": "on", "protocol": "h3", "file_size_kb": [16, 32]},
        {"gso": True, "protocol": "HTTP/3", "file_size_kb": ["16", 32.0]},
        '{"gso": "on", "protocol": "h3", "file_size_kb": [16, 32]}',
        "{'gso': 'on', 'protocol': ['H3'], 'file_size_kb': [16, 32]}",
        "gso=on, protocol=http3, file_size_kb=16,32",
        "gso = ON; protocol == h3 file_size_kb=16 file_size_kb=32",
    ],
)
def test_select_however_it_is_typed(table, select):
    runs = open_study(table, select=select).runs
    kept = runs[["gso", "protocol", "file_size_kb"]].drop_duplicates().to_numpy().tolist()
    assert sorted(kept) == [["on", "h3", 16], ["on", "h3", 32]]


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"select": "gso=yes"}, "no run has gso 'yes'"),
        ({"select": "gos=on"}, "no column 'gos'"),
        ({"select": "on"}, "select must look like"),
        ({"select": "{gso: on"}, "check its brackets"),
        ({"select": "gos="}, "no column 'gos'"),
        ({"roles": "gso=label"}, "must be factor, block, metric or fact, not 'label'"),
        ({"out": 202401}, "use -r for -p"),
        ({"skip_bad": "perhaps"}, "true or false"),
    ],
)
def test_a_wrong_parameter_is_named(table, parameters, cause):
    with pytest.raises(DataError, match=cause):
        open_study(table, **parameters)


def test_an_output_never_replaces_the_input(table):
    before = table.read_bytes()
    with pytest.raises(DataError, match="would replace the input"):
        run("crossover", data=table, out=table.parent)
    assert table.read_bytes() == before
