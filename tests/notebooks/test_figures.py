"""The papers' figures, drawn from the bundled runs and from a user's."""

from fnmatch import fnmatchcase

import pandas as pd
import pytest

import simulated
from analysis import bundled
from analysis.claims.published import printed_values, read_claims, read_figures
from asking import ask, written
from notebook_run import outputs


def pictures(notebook):
    return [thing for thing in notebook.shown if hasattr(thing, "png")]


@pytest.mark.parametrize("figure", read_figures(), ids=lambda each: f"{each.paper}-{each.number}")
def test_a_figure_names_studies_claims_and_values_that_exist(figure):
    ids = [claim.id for claim in read_claims() if claim.paper == figure.paper]
    for pattern in figure.claims.split():
        assert any(fnmatchcase(name, pattern) for name in ids), pattern
    assert set(figure.studies) <= set(bundled.studies())
    assert printed_values(figure).empty == (not figure.printed)
    assert figure.needs


@pytest.mark.acceptance
def test_the_bundled_runs_draw_every_figure_but_those_of_iis():
    folder = outputs("figures")
    table = pd.read_csv(folder / "figures.csv", dtype={"figure": str})
    missing = table[table["verdict"] == "not drawn"]
    assert list(missing["figure"]) == ["4", "7", "8"]
    assert missing["needs"].str.contains("IIS").all()
    for row in table[table["verdict"] == "drawn"].itertuples():
        assert (folder / f"figures-{row.paper}-{row.figure}.pdf").exists()


def test_a_users_study_draws_what_it_allows_beside_the_published_values(rng):
    notebook = ask("figures", simulated.idle(rng), whole=True)
    drawn = notebook.figures[notebook.figures["runs"] > 0]
    assert list(drawn["figure"]) == ["5.1", "5.2"]
    assert len(written(notebook, "figures-missing")) == len(read_figures()) - 2
    assert "Within a factor of two: “An idle HTTP/2 connection costs about 22 KiB”" in notebook.said

    (ax,) = pictures(notebook)[-1].figure.axes
    stars = [line.get_xydata().tolist() for line in ax.lines if line.get_label() == "published"]
    assert stars == [[[500, 11088 / 1024]], [[500, 52688 / 1024]]]


def test_a_claim_that_the_runs_contradict_is_named_so(rng):
    runs = simulated.idle(rng)
    runs.loc[runs["protocol"] == "h3", "memory_delta_kib"] /= 10
    (finding,) = ask("figures", runs).table.query("title.str.startswith('Memory of')").finding
    _, _, contradicted = finding.partition("contradicted: ")
    assert "HTTP/3 connection costs about 105 KiB" in contradicted
    assert "about 22 KiB" not in contradicted


def test_two_servers_are_drawn_apart(rng):
    table = ask("figures", simulated.sweep(rng, server=["a", "b"], scenario=["file_size"])).table
    assert list(table.query("runs > 0").runs) == [80, 80]


def test_runs_that_fit_no_figure_are_told_what_each_needs(rng):
    runs = simulated.design(rng, 3, build=["old", "new"]).assign(latency_p50_s=0.1)
    notebook = ask("figures", runs)
    assert notebook.stopped
    assert notebook.table["needs"].notna().all() and len(notebook.table) == len(read_figures())


@pytest.mark.acceptance
@pytest.mark.parametrize("name", ["thesis", "earlier", "stacks", "persistence", "loss", "winner"])
def test_another_study_is_drawn_as_a_users_own(name):
    notebook = ask("figures", bundled.table(name), whole=True)
    drawings = (notebook.table["runs"] > 0).sum()
    assert drawings > 0 and len(pictures(notebook)) == drawings + 1
