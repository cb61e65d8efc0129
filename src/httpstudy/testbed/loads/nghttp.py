"""A page through nghttp2's client, which still takes what a server pushes."""

import json
import subprocess

from httpstudy.testbed.conditions import RunFailed
from httpstudy.testbed.loads.load import Load
from httpstudy.testbed.servers.base import find_program, output_of


class Nghttp(Load):
    options = ("push",)
    protocols = ("h2",)

    @classmethod
    def obstacle(cls) -> tuple[str, str] | None:
        missing = ("nghttp is not on PATH", "apt-get install nghttp2-client, or `make tools`")
        return None if find_program("nghttp") else missing

    @classmethod
    def version(cls) -> str:
        return output_of("nghttp", "--version").rpartition("/")[2]

    def run(self) -> None:
        windows = ("--window-bits=24", "--connection-window-bits=24")  # the default is 64 KiB
        options = ("--get-assets", "--null-out", "--no-verify-peer", "--har=-", *windows)
        try:
            self._done = subprocess.run(
                [find_program("nghttp") or "nghttp", *options, self.urls[0]],
                capture_output=True,
                text=True,
                timeout=self.condition.timeout_s,
            )
        except subprocess.TimeoutExpired:
            raise RunFailed("the page did not load: timeout") from None

    def files(self) -> dict[str, str]:
        if self._done.returncode or not self._done.stdout:
            said = self._done.stderr[-200:] or f"status {self._done.returncode}"
            raise RunFailed(f"nghttp failed: {said}")
        self.check_har(self._done.stdout)
        entries = json.loads(self._done.stdout)["log"]["entries"]
        pushed = any(entry.get("comment") == "Pushed Object" for entry in entries)
        if self.condition.factors.get("push") == "on" and not pushed:
            raise RunFailed("the server pushed nothing")
        return {"page.har": self._done.stdout}
