"""Loads through libcurl, logged under the names of curl's `%{json}`, with `start_s` added."""

import json
import os
from time import monotonic
from typing import Any

import pycurl

from httpstudy.testbed.clients.libcurl import (
    PROTOCOL_OF,
    Transfer,
    error_code,
    new_transfer,
    reply_of,
)
from httpstudy.testbed.clients.loads.load import Load
from httpstudy.testbed.clients.pump import Pump
from httpstudy.testbed.clients.target import Target, resource_name
from httpstudy.testbed.servers.base import FILE_NAME
from httpstudy.testbed.system.errors import RunFailed

CONNECTIONS_PER_HOST = 6  # as browsers have it
_TIMERS = {
    "time_namelookup": pycurl.NAMELOOKUP_TIME_T,
    "time_connect": pycurl.CONNECT_TIME_T,
    "time_appconnect": pycurl.APPCONNECT_TIME_T,
    "time_pretransfer": pycurl.PRETRANSFER_TIME_T,
    "time_starttransfer": pycurl.STARTTRANSFER_TIME_T,
    "time_total": pycurl.TOTAL_TIME_T,
}


class _CurlLoad(Load):
    """Runs transfers side by side, and logs each in `curl.jsonl`."""

    def prepare(self) -> None:
        never_readable, _unused_end = os.pipe()
        self._pump = Pump(1, stop_descriptor=never_readable, per_host=CONNECTIONS_PER_HOST)
        self._started: dict[Transfer, float] = {}
        self._rows: list[dict[str, Any]] = []

    def files(self) -> dict[str, str]:
        return {"curl.jsonl": "".join(json.dumps(row) + "\n" for row in self._rows)}

    def _target(self, url: str, size: int) -> Target:
        certificate = self.scratch / "cert.pem"
        return Target(url, certificate, self.condition.protocol, size, self.condition.timeout_s)

    def _complete(self, *transfers: Transfer) -> dict[Transfer, str]:
        """Run the transfers to their ends, and return libcurl's error for each, or ''."""
        multiplexes = self.condition.protocol != "h1.1"
        for transfer in transfers:
            transfer.setopt(pycurl.PIPEWAIT, multiplexes)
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
        # curl gives the version 0 where no reply came.
        protocol = PROTOCOL_OF.get(transfer.getinfo(pycurl.INFO_HTTP_VERSION), "h0")
        start_s = self._started[transfer] - min(self._started.values())
        row = {
            "start_s": round(start_s, 6),
            "url": transfer.getinfo(pycurl.EFFECTIVE_URL),
            "http_code": transfer.getinfo(pycurl.RESPONSE_CODE),
            "http_version": protocol.removeprefix("h"),
            "exitcode": error_code(error),
            "num_connects": transfer.getinfo(pycurl.NUM_CONNECTS),
            "size_download": transfer.getinfo(pycurl.SIZE_DOWNLOAD_T),
        }
        for name, timer in _TIMERS.items():
            row[name] = transfer.getinfo(timer) / 1e6
        return row


class Fetch(_CurlLoad):
    """A site's page, and then all its other files at once. Nothing is parsed or drawn."""

    def run(self) -> None:
        assert self.condition.website
        resources = self.condition.website.resources
        page, *others = [
            self._target(url, resource.size)
            for url, resource in zip(self.urls, resources, strict=True)
        ]
        self._fetch([page])
        self._fetch(others)

    def _fetch(self, targets: list[Target]) -> None:
        target_of = {new_transfer(target): target for target in targets}
        for transfer, error in self._complete(*target_of).items():
            target = target_of[transfer]
            reply = reply_of(transfer, target, error)
            if reply.error:
                raise RunFailed(f"{resource_name(target.url)}: {reply.error}")


class Download(_CurlLoad):
    """One file on a new connection. If an address change breaks it, a second asks for the rest."""

    factors = ("file_size_kb",)
    options = ("address_change",)

    def run(self) -> None:
        target = self._target(f"{self.origins[0]}/{FILE_NAME}", self.condition.file_bytes)
        transfer = new_transfer(target)
        curl_error = self._complete(transfer)[transfer]
        reply = reply_of(transfer, target, curl_error)
        broke_off = bool(curl_error) and reply.protocol == target.protocol
        fault = reply.error
        if broke_off and self.condition.move_after_bytes:
            fault = self._resume(target, received=reply.size)
        if fault:
            raise RunFailed(f"{FILE_NAME}: {fault}")

    def _resume(self, target: Target, received: int) -> str:
        """Ask for the rest of the file on a new connection, and return what went wrong, or ''."""
        transfer = new_transfer(target)
        transfer.setopt(pycurl.RESUME_FROM_LARGE, received)
        transfer.setopt(pycurl.FRESH_CONNECT, 1)
        curl_error = self._complete(transfer)[transfer]
        rest = reply_of(transfer, target, curl_error)
        is_whole = received + rest.size == target.file_bytes
        if is_whole and not curl_error and rest.protocol == target.protocol:
            return ""  # though the target, which expects the whole file, finds fault with a part
        return rest.error
