"""A figure's size, colours and digest."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from matplotlib.colors import to_hex
from PIL import Image

import analysis as hs
import simulated
from analysis.plot.digest import digest

X, Y = "file_size_kb", "requests_per_s"


@pytest.fixture(autouse=True)
def theme():
    plt.switch_backend("agg")
    with plt.rc_context():
        hs.set_theme()
        yield
    plt.close("all")


@pytest.fixture
def runs(rng):
    return simulated.sweep(rng).assign(Group="all runs")


def drawn(runs, hue="protocol", **options):
    grid = hs.Facets(runs, hue, log=[X], **options)
    grid.map_dataframe(hs.plot_runs, x=X, y=Y)
    return grid.map_dataframe(sns.lineplot, x=X, y=Y, errorbar=hs.t_interval)


def colors(ax):
    return list(dict.fromkeys(to_hex(line.get_color()) for line in ax.lines))


@pytest.mark.parametrize(
    "palette", [["red", "blue"], {"h2": "red", "h3": "blue"}, {"HTTP/3": "blue", "HTTP/2": "red"}]
)
def test_a_palette_given_to_facets_colours_the_marks_and_the_legend(runs, palette):
    grid = drawn(runs, palette=palette)
    hs.open_study(runs).show("figure", grid)
    assert colors(grid.axes[0]) == ["#ff0000", "#0000ff"]
    marks = grid.figure.legends[0].legend_handles[:2]
    assert [to_hex(mark.get_color()) for mark in marks] == ["#ff0000", "#0000ff"]


@pytest.mark.parametrize("name", ["Set2", "colorblind"])
def test_seaborns_palette_colours_grids_and_results(runs, name):
    sns.set_palette(name)
    first, second = sns.color_palette(name).as_hex()[:2]
    assert colors(drawn(runs).axes[0]) == [first, second]
    builds = runs.assign(build=runs.protocol.map({"h2": "a", "h3": "b"}))
    assert colors(drawn(builds, "build").axes[0]) == [first, second]
    assert colors(drawn(runs, hue=None).axes[0]) == [first]
    assert colors(drawn(runs.query("protocol == 'h3'")).axes[0]) == [second]
    assert {first, second} <= set(colors(hs.find_crossover(runs, X, Y).plot(plt.subplots()[1])))


def test_a_palette_that_lacks_a_series_names_it(runs):
    with pytest.raises(ValueError, match="'h3'"):
        drawn(runs, palette={"h2": "red"})


def own_axes(runs):
    figure, ax = plt.subplots(figsize=(3.3, 2.4))
    hs.find_crossover(runs, X, Y).plot(ax)
    ax.plot([], [], label="A label that is far too long for one line of so narrow a figure")
    return figure


def without_the_theme(runs):
    plt.rcdefaults()
    plt.rcParams["savefig.bbox"] = "tight"
    return own_axes(runs)


def a_grid(runs):
    return drawn(runs, size=(3.3, 2.4)).figure


def slanted_names(runs):
    grid = hs.Facets(runs.assign(site=runs[X].map("a site of {} kB".format)), "protocol")
    grid.figure.set_size_inches(3.3, 2.4)
    return grid.map_dataframe(hs.plot_runs, x="site", y=Y).figure


@pytest.mark.parametrize("draw", [own_axes, without_the_theme, a_grid, slanted_names])
def test_a_figure_has_the_size_asked_for_with_its_legend_inside(runs, tmp_path, draw):
    figure = draw(runs)
    hs.open_study(runs, out=tmp_path).show("column", figure)
    assert Image.open(tmp_path / "column.png").size == (660, 480)
    box = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+) \]", (tmp_path / "column.pdf").read_bytes())
    assert [float(points) / 72 for points in box.groups()] == pytest.approx([3.3, 2.4])

    figure.canvas.draw()
    legend = figure.axes[0].get_legend() or figure.legends[0]
    assert all(figure.bbox.contains(*corner) for corner in legend.get_window_extent().corners())
    assert min(text.get_fontsize() for text in legend.get_texts()) >= 7
    assert figure.axes[0].bbox.height > 0.3 * figure.bbox.height


def test_a_picture_that_is_changed_is_drawn_again(runs):
    picture = hs.open_study(runs).show("figure", drawn(runs))
    before = picture.png
    picture.figure.axes[0].set_title("Another title")
    assert picture.png != before


def every_mark(values, color="C0", title="A title"):
    figure, (lines, points, bands, bars, heat) = plt.subplots(1, 5)
    lines.plot(values["line"], color=color)
    lines.set_title(title)
    points.scatter(range(3), values["point"])
    bands.fill_between(range(3), 0, values["band"])
    bands.hlines(values["whisker"], 0, 1)
    bars.bar(range(3), values["bar"])
    heat.pcolormesh([values["cell"]])
    return figure


VALUES = pd.DataFrame(
    dict.fromkeys(["line", "point", "band", "whisker", "bar", "cell"], (1.0, 2.0, 4.0))
)


@pytest.mark.parametrize("mark", VALUES)
def test_a_mark_that_moves_within_its_axes_changes_the_digest(mark):
    moved = VALUES.assign(**{mark: [1, 2.05, 4]})
    assert digest(every_mark(moved)) != digest(every_mark(VALUES))


def test_words_colours_and_scale_change_the_digest():
    figures = [every_mark(VALUES), every_mark(VALUES, color="C1"), every_mark(VALUES, title="B")]
    assert len({digest(figure) for figure in [*figures, every_mark(2 * VALUES)]}) == 4


def test_fonts_dots_and_rounding_error_leave_the_digest(runs):
    study = hs.open_study(runs)
    picture = study.show("figure", drawn(runs), "A caption")
    text = repr(picture)
    assert re.fullmatch(r"Figure: A caption \[digest [0-9a-f]{8}\]", text)
    assert picture.png and repr(picture) == text

    plt.rcParams.update({"font.family": "DejaVu Serif", "figure.dpi": 63, "font.size": 14})
    noisy = runs.assign(**{Y: runs[Y] * (1 + 1e-12 * np.cos(np.arange(len(runs))))})
    assert repr(study.show("figure", drawn(noisy), "A caption")) == text
