"""The report and the notebook `explore` in real Chromium. Screenshots go to the test's folder."""

import json
import os
import shutil
import subprocess
import sys
import time

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import simulated
from analysis import bundled
from httpstudy.cli import main

ODD = ["<script>document.title='ran'</script>", "$x$ a_b & c =1+1"]


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 1300, "height": 1700})
        browser.close()


def test_the_report_works_offline_and_keeps_text_as_text(page, rng, tmp_path):
    simulated.idle(rng, 1, server=ODD, protocol=["h3"]).drop(columns=["fds", "lsof_lines"]).to_csv(
        tmp_path / "runs.csv", index=False
    )
    assert main(["report", str(tmp_path), "--out", str(tmp_path / "out")]) == 0
    alone = shutil.copy(tmp_path / "out/index.html", tmp_path / "alone.html")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.context.set_offline(True)
    page.goto(alone.as_uri())
    page.screenshot(path=tmp_path / "report.png", full_page=True)

    assert [url for url in asked if not url.startswith("data:")] == [alone.as_uri()]
    assert (page.title(), page.locator("script").count()) == ("httpstudy report", 0)
    sections = page.locator("section").evaluate_all("all => all.map(section => section.id)")
    assert sections == ["answers", "memory", "anova", "claims", "health", "method", "provenance"]
    for text in (*ODD, "Warning: HTTP/3: Nothing was repeated", "crossover needs runs"):
        expect(page.locator("#answers")).to_contain_text(text)
    assert page.locator("img").evaluate_all("all => all.length && all.every(i => i.naturalWidth)")
    code = page.get_by_text("memory.residuals()")
    expect(code).to_be_hidden()
    code.locator("..").get_by_text("code", exact=True).click()
    expect(code).to_be_visible()
    assert set(pd.read_csv(tmp_path / "out/memory.csv")["server"]) == set(ODD)


@pytest.fixture
def lab(tmp_path):
    """The address of `explore` in a JupyterLab of our own, on loopback."""
    shutil.copy(bundled.NOTEBOOKS / "explore.ipynb", tmp_path)
    folders = [f"JUPYTER_{kind}_DIR" for kind in ("RUNTIME", "CONFIG", "DATA")]
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--expose-app-in-browser"]
    offline = [
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options, *offline],
        cwd=tmp_path,
        env=os.environ | dict.fromkeys(folders, str(tmp_path / "state")),
    )
    try:
        deadline = time.monotonic() + 60
        while not list(tmp_path.glob("state/jpserver-*.html")):  # written after the .json
            assert server.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.1)
        info = json.loads(next(tmp_path.glob("state/jpserver-*.json")).read_text())
        yield f"{info['url']}lab/tree/explore.ipynb?token={info['token']}"
    finally:
        server.terminate()
        server.wait(30)


def test_explore_in_jupyterlab(page, lab, tmp_path):
    expect.set_options(timeout=60_000)
    page.goto(lab)
    for _ in range(5):  # JupyterLab may swap the kernel while it starts, which cancels the run
        expect(page.get_by_role("button", name="| Idle")).to_be_visible()
        if page.evaluate(
            "jupyterapp.commands.execute('notebook:run-all-cells').catch(() => false)"
        ):
            break
    controls = page.locator(".jp-OutputArea-output > .widget-vbox")
    view, run = controls.locator("img").first, controls.locator("img").last
    expect(view).to_be_visible()

    before = view.get_attribute("src")
    controls.get_by_label("metric").select_option("latency_p99_s")
    expect(view).not_to_have_attribute("src", before)
    expect(controls.locator("pre")).to_contain_text("y='latency_p99_s'")
    controls.get_by_label("server", exact=True).select_option("nginx")
    expect(controls.locator("pre")).to_contain_text("select={'server': ['nginx']}")

    expect(run).to_be_hidden()
    controls.get_by_label("run", exact=True).select_option(index=1)
    expect(run).to_be_visible()
    expect(controls.locator("pre")).to_contain_text("view.run('runs/")
    controls.scroll_into_view_if_needed()
    page.screenshot(path=tmp_path / "explore.png")
    assert page.locator("[data-mime-type$=stderr]").count() == 0
