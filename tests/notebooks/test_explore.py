"""The controls of `explore`: what they draw, what they say, and the code that they offer."""

import html
import re
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from matplotlib.colors import to_hex

import simulated
from analysis import DataError, open_study
from analysis.controls import controls, widgets
from asking import ask

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")


@pytest.fixture
def figures():
    """The figure that each image widget shows. None is rendered, which is most of the time."""
    shown = {}

    def set_picture(image, picture):
        shown[image] = picture and picture.figure

    with mock.patch.object(widgets, "_set_picture", set_picture), plt.rc_context():
        yield shown


def text_of(widget):
    return html.unescape(re.sub("<.*?>", "", widget.value))


def drawing(figure):
    """Return each panel's title, scales and lines."""
    return [
        (ax.get_title("left"), ax.get_xscale(), ax.get_yscale(), list(map(line_of, ax.lines)))
        for ax in figure.axes
    ]


def line_of(line):
    return (str(line.get_xydata().tolist()), to_hex(line.get_color()), line.get_linestyle())


def pasted(explore, **variables):
    """Run the code on offer among these variables, and return its runs and its figure."""
    before = dict(variables)
    exec(text_of(explore.code), variables)
    assert all(variables[name] is value for name, value in before.items())
    return variables["plotted"], variables["grid"].figure


def test_the_code_draws_the_edited_and_filtered_runs_in_the_users_colours(figures, rng):
    study = open_study(simulated.sweep(rng, 3, server=["a", 'it\'s "b"'], file_size_kb=[1, 2, 4]))
    runs = study.runs.query("repetition != 1").eval("requests_per_s = 2 * requests_per_s")
    sns.set_palette(["#112233", "#445566"])
    explore = controls(study, runs, log_y=True)
    explore.filters["server"].value = ['it\'s "b"']
    explore.filters["file_size_kb"].value = [1, 4]

    plotted, figure = pasted(explore, study=study, runs=runs, y="", x="", by="")
    wanted = runs.query("server != 'a' and file_size_kb != 2")["requests_per_s"]
    assert sorted(plotted["requests_per_s"]) == sorted(wanted)
    assert f"from {len(wanted)} runs" in text_of(explore.says)
    assert drawing(figure) == drawing(figures[explore.picture])
    assert {to_hex(line.get_color()) for line in figure.axes[0].lines} == {"#112233", "#445566"}


@pytest.mark.acceptance
def test_the_code_draws_only_the_panels_in_view_and_filters_by_dates(figures, rng):
    days = pd.date_range("2024-01-01", periods=6)
    runs = simulated.design(rng, 1, day=list(days), connections=[1, 2]).assign(fds=range(12))
    study = open_study(runs.astype({"day": str}), roles="day=factor")
    runs = study.runs.assign(day=pd.to_datetime(study.runs["day"]))
    explore = controls(study, runs, x="connections")
    explore.filters["day"].index = (1, 2, 3, 4, 5)

    plotted, figure = pasted(explore, study=study, runs=runs)
    assert set(plotted["day"]) == set(days[1:5])
    assert "from 8 runs. Filter to see 1 more panel." in text_of(explore.says)
    assert drawing(figure) == drawing(figures[explore.picture])


def test_the_code_opens_a_study_that_was_typed_into_the_box(figures, rng, tmp_path):
    table = simulated.sweep(rng, 2, server=["a", "b"], file_size_kb=[1, 2])
    table.to_csv(tmp_path / "own.csv", index=False)
    study = open_study(pd.DataFrame({"requests_per_s": [1.0, 2.0]}))
    explore = controls(study, study.runs)
    assert "differ in no factor. Add a column" in text_of(explore.says) and not explore.code.value

    explore.study.value = "no-such-study"
    explore.logs["log_x"].value = False
    assert re.search("no such file.*run all cells", text_of(explore.says), re.DOTALL)
    assert not figures[explore.picture]

    explore.study.value = str(tmp_path / "own.csv")
    explore.filters["server"].value = ["b"]
    plotted, figure = pasted(explore, study=study)
    assert set(plotted["server"]) == {"b"} and drawing(figure) == drawing(figures[explore.picture])
    assert explore.run.layout.display == "none"  # a table has no raw files to look into


def test_an_empty_view_says_why_and_offers_no_code(figures):
    runs = pd.DataFrame({"server": list("aabb"), "connections": [1, 2, 2, 4]})
    study = open_study(runs.assign(requests_per_s=[1, 2, 3, 4], fds=[5, 6, None, None]))
    explore = controls(study, study.runs, y="fds", x="connections")
    assert "Left out: 2 runs" in text_of(explore.says)

    explore.filters["server"].value = ["b"]
    assert "No run has fds. Choose another metric" in text_of(explore.says)
    explore.filters["connections"].value = [1]
    assert "No run has the picked values" in text_of(explore.says)
    assert not figures[explore.picture] and not explore.code.value


def test_values_that_cannot_be_drawn_get_no_panel(figures):
    runs = pd.DataFrame({"server": list("aabb"), "connections": [1, 2] * 2, "fds": [5, 6, 7, 8]})
    study = open_study(runs)
    explore = controls(study, study.runs.assign(fds=[5, 6, np.inf, np.inf]), x="connections")
    assert len(figures[explore.picture].axes) == 1 and "Left out: 2 runs" in text_of(explore.says)


def test_a_run_has_a_panel_only_for_what_it_recorded(figures, tmp_path):
    header = "connection,start_s,connected_s,first_byte_s,end_s,status,bytes,protocol,error\n"
    replies = {"good": "0.2,0.3,200,5,h2,", "bad": "0.2,0.3,500,5,h2,"}
    for name, reply in replies.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "client.csv").write_text(f"{header}0,0,0.1,{reply}\n")
    (tmp_path / "runs.csv").write_text("run,server,fds\ngood,a,1\nbad,b,2\n")
    study = open_study(tmp_path)
    explore = controls(study, study.runs, y="fds")

    explore.run.value = "good"
    assert figures[explore.run_picture].axes[0].lines and not explore.run_says.value
    explore.run.value = "bad"
    assert not figures[explore.run_picture] and "No request" in text_of(explore.run_says)


def test_a_table_with_only_a_metric_of_its_own_is_drawn(figures):
    runs = pd.DataFrame({"build": list("aaabbb")})
    runs["score"] = [1.5, 2.5, 2.0, 4.5, 5.5, 5.0]
    notebook = ask("explore", runs)
    assert list(notebook.table["estimate"]) == [2, 5]
    (explore,) = [thing for thing in notebook.shown if isinstance(thing, widgets.Controls)]
    assert "The score against build, from 6 runs." in text_of(explore.says)


def test_a_run_of_a_table_says_how_to_get_at_raw_files(figures):
    runs = pd.DataFrame({"run": [1, 2], "server": list("ab"), "requests_per_s": [5, 6]})
    study = open_study(runs)
    explore = controls(study, study.runs)
    explore.run.index = 1
    assert "set data to a folder of their raw files" in text_of(explore.run_says)


def test_a_table_with_no_metric_is_told_what_to_set(figures):
    runs = pd.DataFrame({"build": list("aabb"), "took": ["long", "short", "brief", "ages"]})
    notebook = ask("explore", runs)
    assert notebook.stopped and "set y to its name" in repr(notebook.answer)
    with pytest.raises(DataError, match="took holds no numbers"):
        ask("explore", runs, y="took")
