import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simulated
from analysis import DataError, compare
from analysis.runs.export import write_table
from httpstudy.cli import main
from simulated import kinds

Y = "requests_per_s"


def study(rng, factor=1.0, repetitions=10, noise=0.05, drift=0.0, sizes=10):
    """Twenty cells, of which h3 at 1 kB is multiplied by `factor`."""
    runs = simulated.design(
        rng, repetitions, protocol=["h2", "h3"], file_size_kb=range(1, sizes + 1)
    )
    rate = 1000 / runs["file_size_kb"] * simulated.scatter(rng, runs, noise, drift)
    rate = rate.mask((runs["protocol"] == "h3") & (runs["file_size_kb"] == 1), rate * factor)
    return runs.assign(**{Y: rate, "latency_mean_s": 1 / rate})


@pytest.mark.acceptance
def test_false_alarms_and_power(rng):
    def regressions(factor):
        found = [compare(study(rng), study(rng, factor), Y).verdict for _ in range(30)]
        return found.count("regression") / len(found)

    assert regressions(1) <= 0.05
    assert regressions(0.85) >= 0.9


@pytest.mark.acceptance
def test_drift_that_all_cells_share_raises_no_false_alarms(rng):
    def side():
        return study(rng, repetitions=3, noise=0.01, drift=0.15, sizes=5)

    assert [compare(side(), side(), Y).verdict for _ in range(60)].count("regression") <= 3


def test_one_cell_is_a_paired_t_interval(rng):
    old, new = (study(rng, sizes=1).query("protocol == 'h2'") for _ in range(2))
    peer = stats.ttest_rel(np.log(new[Y]).to_numpy(), np.log(old[Y]).to_numpy())
    (row,) = compare(old, new, Y).table.to_dict("records")
    assert [row["low"], row["high"]] == pytest.approx(list(np.exp(peer.confidence_interval())))


def test_a_noisy_cell_keeps_its_own_spread(rng):
    old, new = study(rng, noise=0.01), study(rng, noise=0.01)
    new[Y] *= np.where(new["file_size_kb"] > 8, rng.lognormal(0, 0.3, len(new)), 1)
    table = compare(old, new, Y).table.set_index("file_size_kb")
    widths = np.log(table["high"] / table["low"])
    assert widths[10].min() > 5 * widths[1].max()


@pytest.mark.parametrize(
    ("factor", "verdict"), [(0.8, "regression"), (1.3, "no regression"), (0.95, "inconclusive")]
)
def test_it_knows_which_direction_is_better(rng, factor, verdict):
    old, new = study(rng, noise=0.01), study(rng, factor, noise=0.01)
    assert {compare(old, new, y).verdict for y in (Y, "latency_mean_s")} == {verdict}


def test_a_metric_of_ones_own_needs_a_direction(rng):
    old, new = (study(rng, f, noise=0.01).rename(columns={Y: "score"}) for f in (1, 0.8))
    with pytest.raises(DataError, match="higher or lower is better for score"):
        compare(old, new, "score")
    assert compare(old, new, "score", better="lower").verdict == "no regression"


@pytest.mark.acceptance
def test_the_repetitions_that_it_asks_for_do_settle_it(rng):
    settled = []
    while len(settled) < 25:
        pilot = compare(*(study(rng, repetitions=5, sizes=3) for _ in range(2)), Y)
        if pilot.verdict == "inconclusive" and pilot.repetitions:
            assert f" {pilot.repetitions} " in pilot.sentence
            again = (study(rng, repetitions=pilot.repetitions, sizes=3) for _ in range(2))
            settled.append(compare(*again, Y).verdict != "inconclusive")
    assert np.mean(settled) >= 0.65


def test_unmatched_cells_are_named_and_own_factors_matched(rng):
    old, new = (study(rng, noise=0.01).rename(columns={"file_size_kb": "depth"}) for _ in range(2))
    new["protocol"] = new["protocol"].replace("h2", "HTTP/2")
    found = compare(old.assign(server="a"), new.query("depth < 10").assign(server="b"), Y)
    assert (found.verdict, found.changed) == ("inconclusive", "server a to b")
    lacking = found.table.query("verdict != 'no regression'")
    assert lacking[["protocol", "depth"]].to_numpy().tolist() == [["h2", 10], ["h3", 10]]


def test_a_cell_that_broke_never_passes(rng):
    old = study(rng, noise=0.01)
    assert compare(old, study(rng, 0, noise=0.01), Y).verdict == "regression"
    crashed = study(rng, noise=0.01)
    crashed.loc[crashed["file_size_kb"] == 1, [Y, "failure"]] = np.nan, "the server exited"
    found = compare(old, crashed, Y)
    assert found.verdict == "regression"
    assert "failed runs" in kinds(found)


def test_one_run_per_cell_is_inconclusive(rng):
    found = compare(study(rng, repetitions=1), study(rng, 0.5, repetitions=1), Y)
    assert (found.verdict, found.repetitions) == ("inconclusive", 3)


def test_it_warns_of_other_machines_and_hours(rng):
    def side(machine, start):
        times = pd.date_range(start, periods=200, freq="min").astype(str)
        return study(rng).assign(machine=machine, started_at=times)

    def doubts(candidate):
        found = compare(side("a", "2026-01-01"), candidate, Y).warnings
        return [text for text in found if text.kind in ("design", "unlike sides")]

    assert doubts(side("a", "2026-01-01 00:00:30")) == []
    (machines,), (hours,) = doubts(side("b", "2026-01-01")), doubts(side("a", "2026-01-02"))
    assert "(a against b)" in machines
    assert "2026-01-02 03:19" in hours


@pytest.mark.parametrize(
    ("factor", "options", "status"),
    [
        (1, [], 0),
        (0.8, [], 1),
        (0.95, [], 3),
        (0.95, ["--strict"], 1),
        (0.8, ["--tolerance=30%"], 0),
    ],
)
def test_the_commands_exit_status(rng, tmp_path, factor, options, status):
    paths = tmp_path / "old.csv", tmp_path / "new.parquet"
    write_table(study(rng, noise=0.01), paths[0])
    write_table(study(rng, factor, noise=0.01), paths[1])
    assert main(["compare", *map(str, paths), *options]) == status


def test_the_commands_formats_and_refusals(rng, tmp_path, capsys):
    old, new = str(tmp_path / "old.csv"), str(tmp_path / "new.csv")
    for path, factor in ((old, 1), (new, 0.7)):
        study(rng, factor).assign(setup=["<b>|*x*", "y"] * 100).to_csv(path, index=False)
    main(["compare", old, new, "--format", "json", "--metric", "latency_mean_s"])
    answer = json.loads(capsys.readouterr().out)
    assert (answer["verdict"], answer["better"], len(answer["cells"])) == (
        "regression",
        "lower",
        40,
    )
    main(["compare", old, new, "--format", "markdown"])
    assert "| setup &lt;b&gt;\\|\\*x\\*, HTTP/3, 1 kB |" in capsys.readouterr().out
    for wrong in (
        [old, new, "--metric", "speed"],
        [old, new + "x"],
        [old, ""],
        [old, new, "--tolerance", "5"],
    ):
        assert main(["compare", *wrong]) == 2
