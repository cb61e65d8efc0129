"""Loads through libcurl, logged under the names of curl's `%{json}`, with `start_s` added."""

import json
import os
from time import monotonic
from typing import Any

import pycurl

from httpstudy.testbed.client import ERRORS, PROTOCOL_OF, Pump, Target, Transfer
from httpstudy.testbed.conditions import RunFailed
from httpstudy.testbed.loads.load import Load
from httpstudy.testbed.servers.base import FILE_NAME

CONNECTIONS_PER_HOST = 6  # as browsers have it
_TIMERS = ("namelookup", "connect", "appconnect", "pretransfer", "starttransfer", "total")


class Fetch(Load):
    """A site's page, and then all its other files at once. Nothing is parsed or drawn."""

    def prepare(self) -> None:
        self._never, _ = os.pipe()
        self._pump = Pump(1, self._never, per_host=CONNECTIONS_PER_HOST)
        self._started: dict[Transfer, float] = {}
        self._rows: list[dict[str, Any]] = []

    def run(self) -> None:
        assert self.condition.website
        sizes = [resource.size for resource in self.condition.website.resources]
        targets = list(map(self._target, self.urls, sizes))
        for step in (targets[:1], targets[1:]):
            transfers = {target.transfer(): target for target in step}
            for transfer, error in self._complete(*transfers).items():
                if fault := transfers[transfer].check(transfer, error)[3]:
                    raise RunFailed(f"{transfers[transfer].url.split('/', 3)[3]}: {fault}")

    def files(self) -> dict[str, str]:
        return {"curl.jsonl": "".join(json.dumps(row) + "\n" for row in self._rows)}

    def _target(self, url: str, size: int) -> Target:
        condition = self.condition
        return Target(url, self.scratch / "cert.pem", condition.protocol, size, condition.timeout_s)

    def _complete(self, *transfers: Transfer) -> dict[Transfer, str]:
        """Run transfers side by side and log them. Each one's error, or ''."""
        for transfer in transfers:
            transfer.setopt(pycurl.PIPEWAIT, self.condition.protocol != "h1.1")
            self._started[transfer] = monotonic()
            self._pump.add(transfer)
        errors: dict[Transfer, str] = {}
        while len(errors) < len(transfers):
            for transfer, error in self._pump.finished():
                errors[transfer] = error
                self._rows.append(self._row(transfer, error))
                self._pump.remove(transfer)
        return errors

    def _row(self, transfer: Transfer, error: str) -> dict[str, Any]:
        protocol = PROTOCOL_OF.get(transfer.getinfo(pycurl.INFO_HTTP_VERSION), "h0")
        start_s = self._started[transfer] - min(self._started.values())
        return {
            "start_s": round(start_s, 6),
            "url": transfer.getinfo(pycurl.EFFECTIVE_URL),
            "http_code": transfer.getinfo(pycurl.RESPONSE_CODE),
            "http_version": protocol[1:],
            "exitcode": _exit_code(error),
            "num_connects": transfer.getinfo(pycurl.NUM_CONNECTS),
            "size_download": transfer.getinfo(pycurl.SIZE_DOWNLOAD_T),
            **{
                f"time_{name}": transfer.getinfo(getattr(pycurl, f"{name.upper()}_TIME_T")) / 1e6
                for name in _TIMERS
            },
        }


def _exit_code(error: str) -> int:
    codes = {name: code for code, name in ERRORS.items()} | {"": 0}
    return codes[error] if error in codes else int(error.rpartition(" ")[2])


class Download(Fetch):
    """One file on a new connection. If an address change breaks it, a second asks for the rest."""

    factors = ("file_size_kb",)
    options = ("address_change",)

    def run(self) -> None:
        size = self.condition.file_bytes
        target = self._target(f"{self.origins[0]}/{FILE_NAME}", size)
        transfer = target.transfer()
        error = self._complete(transfer)[transfer]
        _, received, protocol, fault = target.check(transfer, error)
        if error and protocol == target.protocol and self.condition.move_after_bytes:
            rest = target.transfer()
            rest.setopt(pycurl.RESUME_FROM_LARGE, received)
            rest.setopt(pycurl.FRESH_CONNECT, 1)
            error = self._complete(rest)[rest]
            _, more, protocol, fault = target.check(rest, error)
            if not error and protocol == target.protocol and received + more == size:
                return
        if fault:
            raise RunFailed(f"{FILE_NAME}: {fault}")
