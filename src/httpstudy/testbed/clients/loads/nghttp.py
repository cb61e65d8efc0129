"""A page through nghttp2's client, which still takes what a server pushes."""

import json
import subprocess

from httpstudy.testbed.clients.generator import Obstacle
from httpstudy.testbed.clients.loads.load import Load
from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.programs import find_program, output_of

_OPTIONS = (
    "--get-assets",
    "--null-out",
    "--no-verify-peer",
    "--har=-",
    "--window-bits=24",  # both windows would be 64 KiB
    "--connection-window-bits=24",
)
_QUOTED_CHARACTERS = 200  # from the end of what it says when it fails


class Nghttp(Load):
    options = ("push",)
    protocols = ("h2",)

    @classmethod
    def obstacle(cls) -> Obstacle | None:
        if find_program("nghttp"):
            return None
        return Obstacle("nghttp is not on PATH", "apt-get install nghttp2-client, or `make tools`")

    @classmethod
    def version(cls) -> str:
        banner = output_of("nghttp", "--version")  # nghttp nghttp2/1.52.0
        return banner.rpartition("/")[2]

    def run(self) -> None:
        try:
            self._done = subprocess.run(
                [find_program("nghttp") or "nghttp", *_OPTIONS, self.urls[0]],
                capture_output=True,
                text=True,
                timeout=self.condition.timeout_s,
            )
        except subprocess.TimeoutExpired:
            raise RunFailed("the page did not load: timeout") from None

    def files(self) -> dict[str, str]:
        har = self._done.stdout
        if self._done.returncode != 0 or not har:
            cause = self._done.stderr[-_QUOTED_CHARACTERS:] or f"status {self._done.returncode}"
            raise RunFailed(f"nghttp failed: {cause}")
        self.check_har(har)
        if self.condition.factors.get("push") == "on" and not _shows_a_push(har):
            raise RunFailed("the server pushed nothing")
        return {"page.har": har}


def _shows_a_push(har: str) -> bool:
    entries = json.loads(har)["log"]["entries"]
    return any(entry.get("comment") == "Pushed Object" for entry in entries)
