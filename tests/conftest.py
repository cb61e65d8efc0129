import os
import shutil
import tempfile

import numpy as np
import pytest


def pytest_configure(config):
    """One empty cache for all workers and kernels, so that a study's raw files are read once."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory(prefix="httpstudy-tests-")
        os.environ["HTTPSTUDY_CACHE"] = folder.name
        config.add_cleanup(folder.cleanup)


@pytest.fixture
def rng():
    return np.random.default_rng(20221015)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


def pytest_make_parametrize_id(val):
    """Gzipped bytes hold the time, and parallel workers must agree on every test's name."""
    return "bytes" if isinstance(val, bytes) else None
