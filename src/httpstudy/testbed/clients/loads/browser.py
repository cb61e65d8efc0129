"""A page in Chromium under Playwright, from a new profile: a HAR, paint times and screen frames."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from httpstudy.testbed.clients.generator import INSTALL_TESTBED, Obstacle
from httpstudy.testbed.clients.loads import har_times
from httpstudy.testbed.clients.loads.load import Load
from httpstudy.testbed.clients.loads.screen import screen_json
from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.programs import find_program, output_of

PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")  # the first that is found
WIDTH = 1280
HEIGHT = 720
SETTLE_MS = 200  # after the load event, for the last frames


class Browser(Load):
    least_cores = 2
    overhead_s = 2.0

    @classmethod
    def obstacle(cls) -> Obstacle | None:
        if not find_spec("playwright"):
            return Obstacle("Playwright is not installed", INSTALL_TESTBED)
        if not _find_chromium():
            return Obstacle("Chromium is not on PATH", "apt-get install chromium")
        return None

    @classmethod
    def version(cls) -> str:
        program = _find_chromium()
        if not program:
            return ""
        name = Path(program).name
        if number := re.search(r"\d+(\.\d+){3}", output_of(program, "--version")):
            return f"{name} {number[0]}"
        return name

    def prepare(self) -> None:
        from playwright.sync_api import sync_playwright  # which no other mode needs

        _move_home(self.scratch / "browser")
        with _failing_as("the browser did not start"):
            chromium = sync_playwright().start().chromium
            self._browser = chromium.launch(executable_path=_find_chromium(), args=self._flags())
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

    def run(self) -> None:
        with _failing_as("the page did not load"):
            self._page.goto(self.urls[0], timeout=self.condition.timeout_s * 1000)
            self._page.wait_for_timeout(SETTLE_MS)

    def files(self) -> dict[str, str]:
        with _failing_as("the browser died"):
            timing = self._page.evaluate(har_times.AFTER_LOADING)
            trace = json.loads(self._browser.stop_tracing())
            self._context.close()  # which writes the HAR
        har = (self.scratch / "page.har").read_text("utf-8")
        self.check_har(har)
        return {
            "page.har": har_times.with_browser_times(har, timing),
            "screen.json": screen_json(trace["traceEvents"], self.urls[0]),
        }

    def _flags(self) -> list[str]:
        """Return the flags that keep Chromium to our protocol, our certificate and our hosts."""
        origins = [urlsplit(origin) for origin in self.origins]
        hosts_and_ports = ",".join(origin.netloc for origin in origins)
        protocol_flags = {
            "h1.1": ["--disable-quic", "--disable-http2"],
            "h2": ["--disable-quic"],
            "h3": ["--enable-quic", f"--origin-to-force-quic-on={hosts_and_ports}"],
        }
        except_ours = ", ".join(f"EXCLUDE {origin.hostname}" for origin in origins)
        return [
            *protocol_flags[self.condition.protocol],
            f"--ignore-certificate-errors-spki-list={_key_pin(self.scratch / 'cert.pem')}",
            f"--host-resolver-rules=MAP * ~NOTFOUND, {except_ours}",
            "--no-proxy-server",
            "--disable-gpu",
        ]


def _find_chromium() -> str | None:
    for name in PROGRAMS:
        path = find_program(name)
        if path:
            return path
    return None


def _move_home(home: Path) -> None:
    """Make a new folder the home of this process, so that the browser writes nowhere else."""
    home.mkdir()
    for name in list(os.environ):
        if name.startswith("XDG_"):
            del os.environ[name]
    os.environ.update(HOME=str(home), TMPDIR=str(home))


def _key_pin(certificate_file: Path) -> str:
    """Return the hash by which Chromium knows a certificate's public key."""
    certificate = x509.load_pem_x509_certificate(certificate_file.read_bytes())
    key = certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return base64.b64encode(hashlib.sha256(key).digest()).decode()


@contextmanager
def _failing_as(failure: str) -> Iterator[None]:
    """Turn any of Playwright's errors into a RunFailed, with its first line and without its URL."""
    try:
        yield
    except Exception as error:  # if its driver dies, Playwright raises a bare Exception
        first_line = str(error).partition("\n")[0]
        cause = first_line.partition(" at https://")[0]
        raise RunFailed(f"{failure}: {cause}") from None
