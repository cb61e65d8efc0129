"""The four questions about loads, on a user's own files and tables."""

import itertools
import re

import pandas as pd
import pytest

import page_files
import simulated
from analysis import DataError, open_study
from analysis.topics import page_loads, round_trip_left, stack_gains
from asking import ask, kinds, written
from httpstudy.cli import main

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
WRITERS = {"har": page_files.har_of_loads, "bt": page_files.browsertime, "curl": page_files.curl}


def saved(folder, runs, tool, name):
    """A file for each name, with all the loads that have it."""
    for file, rows in runs.groupby(runs.apply(lambda run: name.format(**run), axis=1)):
        (folder / file).write_text(WRITERS[tool](rows["last_byte_s"], rows["protocol"].iloc[0]))
    return {"data": folder, "pattern": name}


def loads_of(runs, folder, **parameters):
    """Return the page loads of a table that a user has saved."""
    runs.to_csv(folder / "given.csv", index=False)
    loads, _ = page_loads(open_study(folder / "given.csv"), **parameters)
    return loads


@pytest.mark.parametrize("tool", WRITERS)
def test_servers_from_one_file_of_many_loads_each(tool, rng, tmp_path):
    runs = simulated.lossy(rng, 10, 0.03, server=["a", "b"], loss_percent=[10])
    study = saved(tmp_path, runs, tool, "{server}_{protocol}.json")
    notebook = ask("servers", **study)
    table = notebook.table.set_index(["server", "protocol"]).sort_index()
    expected = runs.groupby(["server", "protocol"])["last_byte_s"].median()
    assert list(table["estimate"]) == pytest.approx(list(expected), abs=1e-5)
    assert list(table["verdict"]) == ["place 3 to 4", "place 1 to 2"] * 2
    assert "Each load in a file counts as a repetition" in notebook.answer.warnings[0]
    assert kinds(notebook) == ["loads as runs"]


def test_with_enough_runs_the_run_stays_the_unit(rng, tmp_path):
    runs = pd.concat([simulated.lossy(rng, 3, loss_percent=[10]) for _ in range(4)])
    notebook = ask("servers", **saved(tmp_path, runs, "curl", "{protocol}_{repetition}.json"))
    assert list(notebook.table["n"]) == [3, 3]
    assert "design" in kinds(notebook)


@pytest.mark.parametrize("tool", WRITERS)
def test_the_overtaking_from_files(tool, rng, tmp_path):
    runs = simulated.lossy(rng, noise=0.03)
    notebook = ask("loss", **saved(tmp_path, runs, tool, "{protocol}_loss{loss_percent}.json"))
    table = notebook.table.query("answer == 'overtaking'")
    assert list(table["estimate"]) == pytest.approx([simulated.OVERTAKING_PERCENT] * 2, rel=0.15)
    assert re.search(
        r"overtakes HTTP/2 somewhere .* at 1\..* measured 1 and 2%", repr(notebook.answer)
    )


def test_hosts_choose_what_counts_in_a_har(rng, tmp_path):
    runs = simulated.lossy(rng, 3, 0, loss_percent=[0])
    study = saved(tmp_path, runs, "har", "{protocol}_{repetition}.har")
    assert list(ask("servers", **study).table["estimate"]) == pytest.approx([0.2, 0.26])
    every = ask("servers", **study, hosts="*.shop.example, https://ADS.example:443/")
    assert list(every.table["estimate"]) == pytest.approx([1.2, 1.26])
    with pytest.raises(DataError, match="from those hosts"):
        ask("servers", **study, hosts="shop.exampel")
    with pytest.raises(DataError, match="only a table"):
        ask("servers", runs, hosts="shop.example")


def test_named_networks_take_their_loss_from_the_parameter(rng, tmp_path):
    runs = simulated.lossy(rng, loss_percent=[0, 10])
    runs["network"] = runs.pop("loss_percent").map({0: "wired", 10: "far-wifi"})
    assert "loss_percent" in ask("loss", runs).answer.warnings[0]
    typed = ask("loss", runs, loss_percent="Wired=0, far-wifi=10%")
    assert "crossover" in set(typed.table["verdict"])
    rates = {"wired": 0, "far-wifi": 10}
    loads = loads_of(runs, tmp_path, loss_percent=rates)
    assert list(loads["link_loss_percent"]) == list(runs["network"].map(rates))
    with pytest.raises(DataError, match="no run has network 'wifi'"):
        loads_of(runs, tmp_path, loss_percent="wifi=10")
    with pytest.raises(DataError, match="must look like"):
        loads_of(runs, tmp_path, loss_percent="wired=0,5")


@pytest.mark.parametrize("typed", ["{:g}%", "{:.3f} %", "{:g}pct"])
@pytest.mark.parametrize("point", ".,")
def test_a_loss_rate_may_have_its_unit(rng, typed, point, tmp_path):
    runs = simulated.lossy(rng, 3)
    texts = runs["loss_percent"].map(typed.format).str.replace(".", point)
    loads = loads_of(runs.assign(loss_percent=texts), tmp_path)
    assert list(loads["link_loss_percent"]) == list(runs["loss_percent"])
    assert list(loads["network"]) == list(runs["loss_percent"].map("{:g}% loss".format))


def test_a_loss_rate_that_is_no_number_is_named(rng):
    runs = simulated.lossy(rng, 3).astype({"loss_percent": str})
    runs.loc[runs.index[:2], "loss_percent"] = ["about 2", None]
    assert "2 runs whose loss_percent is about 2 and empty" in ask("loss", runs).said
    for name in ("servers", "loss", "stacks", "winner"):
        nothing = ask(name, runs.assign(loss_percent="high"))
        assert nothing.stopped and kinds(nothing) == ["left out"]


def test_a_round_trip_pinged_for_each_run_does_not_split_its_network(rng, tmp_path):
    runs = stacks(rng)
    loads = loads_of(runs.assign(rtt_ms=rng.normal(100, 1, len(runs))), tmp_path)
    assert list(loads["network"].unique()) == ["lte"]
    assert loads["link_rtt_ms"].unique() == pytest.approx([100], abs=1)


def test_an_outlier_moves_only_the_mean_of_all_loads(rng):
    runs = simulated.lossy(rng, 10, 0, loss_percent=[0, 5]).sort_values(
        ["loss_percent", "protocol"]
    )
    runs.iloc[0, runs.columns.get_loc("last_byte_s")] = 2.2
    row = written(ask("loss", runs, whole=True), "loss-means").iloc[0]
    assert list(row[["estimate", "outliers", "without them"]]) == pytest.approx([0.4, 1, 0.2])


def test_push_and_a_change_of_address(rng):
    push = simulated.design(rng, 4, scenario=["p"], protocol=["h2"], push=[True, False])
    push["last_byte_s"] = 1 - 0.25 * push["push"]
    moved = simulated.design(
        rng, 4, scenario=["m"], protocol=["h2", "h3"], address_change=["off", "on"]
    )
    moved["requests_failed"] = (moved["protocol"] + moved["address_change"] == "h2on") * 1
    moved["last_byte_s"] = 1 + 0.5 * moved["requests_failed"]
    notebook = ask("loss", pd.concat([push, moved]), whole=True)
    assert list(notebook.table["estimate"]) == pytest.approx([0.75, 0.5, 0])
    assert re.findall(r"survived in (\d) of 4", notebook.said)[:2] == ["0", "4"]
    assert "failed requests" not in kinds(notebook)
    assert "failed requests" in kinds(ask("loss", moved.assign(requests_failed=1)))


def stacks(rng):
    """QUIC saves a round trip of 100 ms, and tuning a tenth."""
    setups = {"Stock": ("h2", 1, 0), "tuned": ("h2", 0.9, 0), "quic": ("h3", 0.9, 0.1)}
    runs = simulated.design(rng, 5, setup=list(setups), site=[1, 2, 4], network=["lte"])
    protocol, share, saved_s = (
        runs["setup"].map({k: v[i] for k, v in setups.items()}) for i in range(3)
    )
    seconds = (runs["site"] * share - saved_s) * simulated.scatter(rng, runs, 0.002)
    return runs.assign(protocol=protocol, last_byte_s=seconds)


def test_stacks_from_browsertimes_files(rng, tmp_path):
    study = saved(tmp_path, stacks(rng), "bt", "{network}_{site}_{setup}.json")
    notebook = ask("stacks", **study, rtt_ms="lte=100 ms", whole=True)
    table = notebook.table.set_index(["setup", "against"])
    assert notebook.y == "speed_index_s"
    assert table.loc[("tuned", "Stock"), "estimate"] == pytest.approx(-0.1, abs=0.003)
    assert table.loc[("quic", "Stock"), "estimate"] == pytest.approx(-0.1 - 0.175 / 3, abs=0.003)
    assert (table["sites faster"] == 3).all()
    left = notebook.left.query("metric == 'page_load_s'")
    assert list(left["estimate"]) == pytest.approx([0, 0, 0], abs=0.15)
    each = written(notebook, "stacks-metrics").set_index("setup")
    assert each.loc["tuned", "page_load_s"] == pytest.approx(-0.1, abs=0.003)
    assert set(ask("stacks", **study, reference="QUIC").table["against"]) == {"quic", "Stock"}


def test_no_round_trip_is_left_where_none_is_known(rng, tmp_path):
    runs = stacks(rng).rename(columns={"last_byte_s": "page_load_s"})
    assert round_trip_left(loads_of(runs, tmp_path), "setup").empty
    assert len(round_trip_left(loads_of(runs, tmp_path, rtt_ms=100), "setup")) == 3


def test_a_single_site_has_the_interval_of_its_loads(rng):
    table = stack_gains(stacks(rng).query("site == 1"), "last_byte_s", "setup").table
    assert table["low"][0] < -0.1 < table["high"][0] < -0.09


def test_browsertimes_folders_as_it_leaves_them(tmp_path, capsys):
    for protocol, seconds in (("h2", [2, 3, 4]), ("h3", [1, 2, 3])):
        (folder := tmp_path / protocol).mkdir()
        (folder / "browsertime.json").write_text(page_files.browsertime(seconds, protocol))
        (folder / "browsertime.har").write_text(page_files.har_of_loads([1] * 3, protocol))
    main(["inspect", str(tmp_path)])
    assert "--pattern '{protocol}/browsertime.*'" in capsys.readouterr().out
    study = {"data": tmp_path, "pattern": "{protocol}/browsertime.*"}
    assert list(ask("servers", **study, y="page_load_s").table["estimate"]) == [2, 3]


def test_other_notebooks_take_a_measured_site_whole(rng):
    runs = simulated.lossy(rng).assign(latency_mean_s=0.1)
    assert ask("anova", runs).y == "latency_mean_s"
    assert ask("anova", runs.assign(site_kind="generated")).y == "last_byte_s"


def test_the_map_leaves_a_tie_undecided(rng):
    runs = simulated.design(
        rng, 5, protocol=["h2", "h3"], rtt_ms=[2, 20], file_size_kb=[1, 10, 100]
    )
    quic = (runs["protocol"] == "h3") * (runs["file_size_kb"] / 10 - runs["rtt_ms"] / 2)
    seconds = (10 + runs["rtt_ms"] + quic) / 1e3 * simulated.scatter(rng, runs, 0.01)
    notebook = ask("winner", runs.assign(last_byte_s=seconds))
    table = notebook.table
    assert list(table["verdict"]) == ["h3", "undecided", "h2", "h3", "h3", "undecided"]
    assert list(zip(table["rtt_ms"], table["file_size_kb"], strict=True)) == list(
        itertools.product([2, 20], [1, 10, 100])
    )
    assert "HTTP/3 wins 3, HTTP/2 wins 1, and 2 are undecided" in notebook.said


@pytest.mark.parametrize("name", ["servers", "loss", "stacks", "winner"])
@pytest.mark.acceptance
def test_single_loads_with_odd_names_and_a_faulty_link(name, rng):
    odd = "=1+1 <script>$x$ $\\oops$"
    runs = simulated.lossy(
        rng,
        1,
        protocol=["h1.1", "h3"],
        loss_percent=[0, 5],
        file_size_kb=[5, 50],
        site=[odd],
        server=[odd],
    )
    runs = runs.assign(link_rtt_ms=20, link_fault="rtt_ms was 30, not 20")
    notebook = ask(name, runs, whole=True)
    assert "emulated link" in kinds(notebook)
    assert notebook.table["server"].str.startswith("'=1+1").all()
    pictures = [shown for shown in notebook.shown if hasattr(type(shown), "png")]
    assert {picture.png[:4] for picture in pictures} == {b"\x89PNG"}
