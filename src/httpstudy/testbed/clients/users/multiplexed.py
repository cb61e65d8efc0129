"""HTTP/2 and HTTP/3 through libcurl. Each user has a pool of one connection."""

import asyncio
from collections.abc import Sequence
from time import monotonic
from typing import Any

import pycurl

from httpstudy.testbed.clients.libcurl import error_name, new_transfer, reply_of
from httpstudy.testbed.clients.target import Target
from httpstudy.testbed.clients.users.agent import Agent


class MultiplexedAgent(Agent):
    _pool: Any = None  # a pycurl.AsyncCurlMulti

    async def fetch(self, targets: Sequence[Target]) -> None:
        if not self._pool:
            self._pool = pycurl.AsyncCurlMulti()
            self._pool.setopt(pycurl.M_MAX_HOST_CONNECTIONS, 1)
        streams = [self._fetch_one(target) for target in targets]
        await asyncio.gather(*streams)

    async def close(self) -> None:
        if self._pool:
            await self._pool.aclose()
            self._pool = None

    async def _fetch_one(self, target: Target) -> None:
        start = monotonic()
        transfer = new_transfer(target)
        transfer.setopt(pycurl.PIPEWAIT, 1)
        error = ""
        try:
            await self._pool.perform(transfer)
        except pycurl.error as fault:
            error = error_name(fault.args[0])
        for _ in range(transfer.getinfo(pycurl.NUM_CONNECTS)):
            self.report_connection()
        self.report_reply(start, reply_of(transfer, target, error))
        transfer.close()
