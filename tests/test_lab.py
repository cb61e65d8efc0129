"""The notebooks in a real JupyterLab, with one server and one page of Chromium for all tests."""

import io
import json
import os
import shlex
import subprocess
import sys
import time
from contextlib import redirect_stdout

import nbformat
import pytest
from playwright.sync_api import expect

import notebook_run
from analysis import bundled
from httpstudy.cli import main

pytestmark = pytest.mark.acceptance

PATIENCE_MS = 60_000
NOTEBOOK = "jupyterapp.shell.currentWidget.content"
CODE_CELLS = f"{NOTEBOOK}.widgets.filter(cell => cell.model.type == 'code')"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The address of a JupyterLab of our own, on loopback, started as `init` advises."""
    folder = tmp_path_factory.mktemp("lab")
    with redirect_stdout(io.StringIO()) as printed:
        assert main(["init", str(folder)]) == 0
    released = [
        nbformat.v4.new_code_cell(code) for _, code in notebook_run.cells("released/template")
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=released, metadata=kernel), folder / "old.ipynb")

    _, _, *advised = shlex.split(printed.getvalue().splitlines()[-1])
    assert advised[-1] in (bundled.ROOT / "Makefile").read_text("utf-8").split()
    folders = [f"JUPYTER_{kind}_DIR" for kind in ("RUNTIME", "CONFIG", "DATA")]
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--expose-app-in-browser"]
    offline = [
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *advised, *options, *offline],
        env=os.environ | dict.fromkeys(folders, str(folder / "state")),
    )
    try:
        deadline = time.monotonic() + 60
        while not list(folder.glob("state/jpserver-*.html")):  # written after the .json
            assert server.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.1)
        info = json.loads(next(folder.glob("state/jpserver-*.json")).read_text())
        yield f"{info['url']}?token={info['token']}"
    finally:
        server.terminate()
        server.wait(30)


@pytest.fixture(scope="module")
def page(browser, lab):
    """JupyterLab, once it shows the notebook `start`."""
    expect.set_options(timeout=PATIENCE_MS)
    with browser.new_context(viewport={"width": 1300, "height": 1700}) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.goto(lab)
        expect(page.get_by_role("link", name="explore", exact=True)).to_be_visible()
        yield page


def command(page, name, **arguments):
    """Give one of JupyterLab's commands, and return whether it did its work."""
    script = (
        "([name, given]) => jupyterapp.commands.execute(name, given).then(Boolean, () => false)"
    )
    return page.evaluate(script, [name, arguments])


def run_all_once_the_kernel_is_up(page):
    for _ in range(5):  # JupyterLab may swap the kernel while it starts, which cancels the run
        expect(page.get_by_role("button", name="| Idle")).to_be_visible()
        if command(page, "notebook:run-all-cells"):
            return
    pytest.fail("Run All did not finish")


def outputs(page):
    """Return the text of each code cell's outputs, once no cell is waiting or running."""
    page.wait_for_function(f"{CODE_CELLS}.every(cell => cell.model.executionState == 'idle')")
    cells = page.evaluate(f"{CODE_CELLS}.map(cell => cell.model.outputs.toJSON())")
    return ["".join(map(text_of, cell)) for cell in cells]


def text_of(output):
    if output["output_type"] == "error":
        return f"{output['ename']}: {''.join(output['traceback'])}"
    return "".join(output.get("text") or output["data"]["text/plain"])


def set_parameter(page, notebook, line=""):
    """Put a notebook's own parameters back into the first cell, and add a line to them."""
    _, parameters = notebook_run.cells(notebook)[0]
    script = f"text => {CODE_CELLS}[0].model.sharedModel.setSource(text)"
    page.evaluate(script, f"{parameters}\n{line}")


def go_on_with_shift_enter(page, after):
    """Run each code cell below the one at place `after`, which gets past any error."""
    for place in range(after + 1, len(outputs(page))):
        cell = f"{CODE_CELLS}[{place}]"
        before = page.evaluate(f"{cell}.model.executionCount") or 0
        page.evaluate(f"{NOTEBOOK}.activeCellIndex = {NOTEBOOK}.widgets.indexOf({cell})")
        command(page, "notebook:run-cell")
        page.wait_for_function(f"{cell}.model.executionCount > {before}")


def assert_no_result_below(page, failing, message):
    """Run all cells, and then those below the one that fails, and look for results both times."""
    command(page, "notebook:run-all-cells")
    after_run_all = outputs(page)
    go_on_with_shift_enter(page, after=failing)
    for shown in (after_run_all, outputs(page)):
        assert message in shown[failing]
        below = "\n".join(shown[failing + 1 :])
        assert [
            word for word in ("(measured)", "caddy", "Figure:", "Traceback") if word in below
        ] == []


def test_from_the_start_notebook_to_explore(page):
    command(page, "docmanager:open", path="start.ipynb")
    page.get_by_role("link", name="explore", exact=True).click()
    expect(page.get_by_role("heading", name="Explore a study")).to_be_visible()
    run_all_once_the_kernel_is_up(page)
    controls = page.locator(".jp-OutputArea-output > .widget-vbox")
    view, run = controls.locator("img").first, controls.locator("img").last
    expect(view).to_be_visible()

    before = view.get_attribute("src")
    controls.get_by_label("metric").select_option("latency_p99_s")
    expect(view).not_to_have_attribute("src", before)
    expect(controls.locator("pre")).to_contain_text("y='latency_p99_s'")
    controls.get_by_label("server", exact=True).select_option("nginx")
    expect(controls.locator("pre")).to_contain_text("['server'].isin(['nginx'])")

    expect(run).to_be_hidden()
    controls.get_by_label("run", exact=True).select_option(index=1)
    expect(run).to_be_visible()
    assert page.locator("[data-mime-type$=stderr]").count() == 0

    set_parameter(page, "explore", 'y = "requests_per_z"')
    assert_no_result_below(page, 3, "DataError: the runs have no column 'requests_per_z'")
    expect(controls).to_have_count(0)


@pytest.fixture(scope="module")
def old_copy(page):
    """The page, with a copy of the released `template` that has been run."""
    command(page, "docmanager:open", path="old.ipynb")
    expect(page.get_by_text("# a parameter of your own")).to_be_visible()
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.ready")
    run_all_once_the_kernel_is_up(page)
    return page


@pytest.mark.parametrize(
    ("mistake", "failing", "message"),
    [
        ('data = "no-such-study"', 1, "DataError: no-such-study: no such file"),
        ("select = {server: 'nginx'}", 0, "NameError"),
        ('y = "cpu_s_per_reqest"', 4, "No answer. It needs runs with cpu_s_per_reqest"),
    ],
)
def test_after_a_mistake_no_cell_shows_the_previous_answer(old_copy, mistake, failing, message):
    page = old_copy
    command(page, "docmanager:open", path="old.ipynb")
    set_parameter(page, "released/template")
    assert command(page, "notebook:run-all-cells")
    *_, answer, figure, table = outputs(page)
    assert "A request takes" in answer and figure.startswith("Figure") and "caddy" in table

    set_parameter(page, "released/template", mistake)
    assert_no_result_below(page, failing, message)
