"""The report and JupyterLab in real Chromium."""

import itertools
import shutil

import nbformat
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import notebook_run
from analysis import bundled
from httpstudy.cli import main

OLD, NEW = "old", "<script>document.title='ran'</script> $x$ & _b_"
A4 = {"width": 680, "height": 1000}  # less the page's margins

pytestmark = pytest.mark.acceptance


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        yield context.new_page()


def write_notebook(path, *sources, **about):
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"httpstudy": about}), path)


@pytest.fixture(scope="module")
def out(browser, tmp_path_factory):
    """A report on two builds, with a user's notebooks: released, from the template, and plain."""
    folder, rng = tmp_path_factory.mktemp("report"), np.random.default_rng(1)
    runs = pd.DataFrame(itertools.product(range(5), [OLD, NEW]), columns=["repetition", "build"])
    speed = np.where(runs.build == NEW, 1.25, 1) * rng.lognormal(0, 0.001, len(runs))
    runs = runs.assign(requests_per_s=800 * speed, latency_p99_s=0.02 / speed, cpu_cores=0.002)
    runs.to_csv(folder / "builds.csv", index=False)

    own = folder / "own"
    own.mkdir()
    shutil.copy(bundled.NOTEBOOKS / "template.ipynb", own / "cpu.ipynb")
    released = [code for _, code in notebook_run.cells("released/health")]
    write_notebook(own / "health.ipynb", *released)
    wide = "import pandas as pd; pd.DataFrame([[1234.5678] * 20]).add_prefix('a_long_name_')"
    write_notebook(own / "wide.ipynb", wide)
    for slow in ("anova", "planning"):
        write_notebook(own / f"{slow}.ipynb", report=False)
    options = ["--notebooks", own, "--out", folder / "out", "-p", "cpu.y", "cpu_cores"]
    assert main(list(map(str, ["report", folder / "builds.csv", *options]))) == 0
    return folder / "out"


@pytest.fixture
def report(page, out):
    page.goto((out / "index.html").as_uri())
    return page


def unfold(page):
    page.locator("details").evaluate_all("all => all.forEach(fold => fold.open = true)")


def test_the_first_screen_compares_the_builds(report):
    first = report.locator("#main-answers article").first
    expect(first.get_by_role("link")).to_have_attribute("href", "#versus")
    assert first.locator("b").all_inner_texts() == ["+25%", "-20%"]
    assert first.locator(".bounds").count() == 2
    for part in ("h1", "#main-answers article:last-of-type", "#main-answers figure"):
        expect(report.locator(part)).to_be_in_viewport(ratio=1)
    ends = report.locator("main > :last-child").bounding_box()
    assert ends["height"] < 60
    assert "pmap" in report.locator("#unanswered").text_content()


def test_a_section_is_its_answer_and_one_figure(report):
    section = report.locator("#versus")
    visible = {tag: section.locator(f"{tag}:visible").count() for tag in ("img", "table", "pre")}
    assert visible == {"img": 1, "table": 0, "pre": 0}


def test_a_users_notebooks_have_their_sections(report, out):
    assert pd.read_csv(out / "template.csv").estimate.tolist() == pytest.approx([0.002] * 2)
    expect(report.locator("#cpu > div > p")).to_contain_text("0.00200 cores")
    assert pd.read_csv(out / "health.csv").observed.str.contains(r"\b5\b").any()
    assert report.locator("#health img:visible").count() == 1
    expect(report.locator("#wide table")).to_be_visible()
    expect(report.locator("#wide .warning")).to_contain_text("data")
    expect(report.locator("#health > div > .warning", has_text="parameter")).to_have_count(0)


def test_each_figure_and_table_links_to_its_files(report, out):
    section = report.locator("#versus")
    for shown, formats in [("figure", ["PDF", "PNG"]), (".output:has(em) + p", ["CSV", "LaTeX"])]:
        assert section.locator(shown).count() > 0
        for each in section.locator(shown).all():
            assert each.locator("a").all_text_contents() == formats
    links = report.locator(".files a").evaluate_all("all => all.map(a => a.getAttribute('href'))")
    assert all((out / link).is_file() for link in links)


def test_the_page_works_alone_and_keeps_text_as_text(page, out, tmp_path):
    alone, asked = shutil.copy(out / "index.html", tmp_path / "alone.html"), []
    page.on("request", lambda request: asked.append(request.url))
    page.context.set_offline(True)
    page.goto(alone.as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [alone.as_uri()]
    assert page.locator("script").count() == 0
    for place in ("#main-answers", "#versus > div > p", "#provenance"):
        expect(page.locator(place)).to_contain_text(NEW)
    assert page.locator("img").evaluate_all("all => all.every(i => i.naturalWidth && i.alt)")
    assert page.locator("a[href^='#']").evaluate_all(
        "all => all.every(a => document.querySelector(a.hash))"
    )


def test_a_phone_need_not_scroll_sideways(report):
    report.set_viewport_size({"width": 360, "height": 740})
    unfold(report)
    assert report.evaluate("document.documentElement.scrollWidth") == 360


def test_the_keyboard_reaches_a_section_and_its_tables(report):
    for key in ("Tab", "Enter"):
        report.keyboard.press(key)
    assert report.url.endswith("#versus")
    report.locator("#versus .work > summary").press("Enter")
    expect(report.locator("#versus table").last).to_be_visible()
    report.locator("#wide .code summary").focus()
    for key in ("Tab", "ArrowRight"):
        report.keyboard.press(key)
    expect(report.locator("#wide .output")).not_to_have_js_property("scrollLeft", 0)


def test_print_cuts_nothing(report):
    report.set_viewport_size(A4)
    report.emulate_media(media="print")
    assert report.locator("#unanswered li").first.evaluate("item => item.checkVisibility()")
    unfold(report)
    cut = "all => all.filter(e => e.clientWidth && e.scrollWidth > e.clientWidth + 1).length"
    assert report.locator("html, .output, pre, figure").evaluate_all(cut) == 0
