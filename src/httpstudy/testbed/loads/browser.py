"""A page in Chromium under Playwright, from a new profile: a HAR, paint times and screen frames."""

import base64
import hashlib
import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from PIL import Image

from httpstudy.testbed.conditions import RunFailed
from httpstudy.testbed.loads import har_times
from httpstudy.testbed.loads.load import Load
from httpstudy.testbed.servers.base import find_program, output_of

PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
WIDTH, HEIGHT = 1280, 720
SETTLE_MS = 200  # after the load event, for the last frames
BINS = 32
_WHITE = 250


def _program() -> str | None:
    return next(filter(None, map(find_program, PROGRAMS)), None)


class Browser(Load):
    least_cores = 2
    overhead_s = 2.0

    @classmethod
    def obstacle(cls) -> tuple[str, str] | None:
        if not find_spec("playwright"):
            return "Playwright is not installed", "pip install 'httpstudy[testbed]'"
        return None if _program() else ("Chromium is not on PATH", "apt-get install chromium")

    @classmethod
    def version(cls) -> str:
        program = _program() or ""
        number = re.search(r"\d+(\.\d+){3}", output_of(program, "--version"))
        return f"{program.rpartition('/')[2]} {number[0] if number else ''}".strip()

    def prepare(self) -> None:
        from playwright.sync_api import sync_playwright

        home = self.scratch / "browser"
        home.mkdir()
        for name in [name for name in os.environ if name.startswith("XDG_")]:
            del os.environ[name]
        os.environ.update(HOME=str(home), TMPDIR=str(home))
        with _failing("the browser did not start"):
            chromium = sync_playwright().start().chromium
            self._browser = chromium.launch(executable_path=_program(), args=self._arguments())
            self._context = self._browser.new_context(
                viewport={"width": WIDTH, "height": HEIGHT},
                record_har_path=self.scratch / "page.har",
                record_har_content="omit",
            )
            self._context.add_init_script(har_times.BEFORE_LOADING)
            self._page = self._context.new_page()
            self._browser.start_tracing(
                page=self._page, screenshots=True, categories=["-*", "blink.user_timing"]
            )

    def _arguments(self) -> list[str]:
        certificate = x509.load_pem_x509_certificate((self.scratch / "cert.pem").read_bytes())
        key = certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        places = [origin.removeprefix("https://") for origin in self.origins]
        ours = ", ".join(f"EXCLUDE {place.partition(':')[0]}" for place in places)
        protocol = {
            "h1.1": ["--disable-quic", "--disable-http2"],
            "h2": ["--disable-quic"],
            "h3": ["--enable-quic", f"--origin-to-force-quic-on={','.join(places)}"],
        }
        pin = base64.b64encode(hashlib.sha256(key).digest()).decode()
        return [
            *protocol[self.condition.protocol],
            f"--ignore-certificate-errors-spki-list={pin}",
            f"--host-resolver-rules=MAP * ~NOTFOUND, {ours}",
            "--no-proxy-server",
            "--disable-gpu",
        ]

    def run(self) -> None:
        with _failing("the page did not load"):
            self._page.goto(self.urls[0], timeout=self.condition.timeout_s * 1000)
            self._page.wait_for_timeout(SETTLE_MS)

    def files(self) -> dict[str, str]:
        with _failing("the browser died"):
            timing = self._page.evaluate(har_times.AFTER_LOADING)
            trace = json.loads(self._browser.stop_tracing())
            self._context.close()
        har = (self.scratch / "page.har").read_text("utf-8")
        self.check_har(har)
        screen = {
            "httpstudy_screen": 1,
            "frames": list(_frames(trace["traceEvents"], self.urls[0])),
        }
        return {
            "page.har": har_times.with_browser_times(har, timing),
            "screen.json": json.dumps(screen, separators=(",", ":")) + "\n",
        }


@contextmanager
def _failing(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # if its driver dies, Playwright raises a bare Exception
        said = str(error).partition("\n")[0].partition(" at https://")[0]
        raise RunFailed(f"{what}: {said}") from None


def _frames(events: list[dict[str, Any]], url: str) -> Iterator[dict[str, Any]]:
    """Each frame whose colours differ from the one before, in ms since the navigation began."""
    starts = [
        event["ts"]
        for event in events
        if event["name"] == "navigationStart"
        and event["args"].get("data", {}).get("documentLoaderURL") == url
    ]
    shots = sorted((e["ts"], e["args"]["snapshot"]) for e in events if e["name"] == "Screenshot")
    if not starts or not shots:
        raise RunFailed("the browser's trace has no frames of the page")
    before = None
    for microseconds, picture in shots:
        if (counts := histogram(base64.b64decode(picture))) != before:
            yield {"ms": round((microseconds - min(starts)) / 1000, 1), "histogram": counts}
        before = counts


def histogram(picture: bytes) -> list[int]:
    """How many pixels that are not white fall in each bin of red, then green, then blue."""
    pixels = np.asarray(Image.open(io.BytesIO(picture)).convert("RGB")).reshape(-1, 3)
    drawn = pixels[(pixels[:, 0] < _WHITE) | (pixels[:, 1] < _WHITE) | (pixels[:, 2] < _WHITE)]
    bins = drawn // (256 // BINS) + np.arange(3) * BINS
    return [int(count) for count in np.bincount(bins.ravel(), minlength=3 * BINS)]
