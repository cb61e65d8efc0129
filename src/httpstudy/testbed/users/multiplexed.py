"""HTTP/2 and HTTP/3 through libcurl. Each user has a pool of one connection."""

import asyncio
from collections.abc import Sequence
from time import monotonic
from typing import Any

import pycurl

from httpstudy.testbed.client import Target, error_name
from httpstudy.testbed.users.agent import Agent, Fetched


class Multiplexed(Agent):
    _pool: Any = None

    async def fetch(self, targets: Sequence[Target]) -> None:
        if not self._pool:
            self._pool = pycurl.AsyncCurlMulti()
            self._pool.setopt(pycurl.M_MAX_HOST_CONNECTIONS, 1)
        await asyncio.gather(*map(self._one, targets))

    async def close(self) -> None:
        if self._pool:
            await self._pool.aclose()
            self._pool = None

    async def _one(self, target: Target) -> None:
        start, transfer, error = monotonic(), target.transfer(), ""
        transfer.setopt(pycurl.PIPEWAIT, 1)
        try:
            await self._pool.perform(transfer)
        except pycurl.error as fault:
            error = error_name(fault.args[0])
        for _ in range(transfer.getinfo(pycurl.NUM_CONNECTS)):
            self.count_connection()
        self.fetched(Fetched(self.connection, start, target.check(transfer, error)))
        transfer.close()
