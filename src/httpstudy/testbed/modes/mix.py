"""An open-loop mix of traffic, beside connections that stay idle."""

import itertools
import math
import random
from collections.abc import Callable
from dataclasses import replace

import pycurl

from analysis.traffic import FIELDS
from httpstudy.testbed.client import Target, Transfer
from httpstudy.testbed.modes.plain import Idle
from httpstudy.testbed.servers.base import FILE_NAME, mix_file_name

_MOST_VISITS = 1000  # under way at once, in one client process
_GOLDEN = (math.sqrt(5) - 1) / 2


class Mix(Idle):
    """Visits begin at a fixed pace, each a new connection that makes its requests and closes."""

    sends_requests = True
    factors = FIELDS

    def run(self, loaded: Callable[[], None]) -> None:
        self._targets = {
            replace(
                self.target,
                url=self.target.url.removesuffix(FILE_NAME) + mix_file_name(size),
                file_bytes=size,
            ): weight
            for size, weight in self.condition.mix_bytes.items()
        }
        self._turn = random.Random(len(self.transfers)).random()
        self._visits: dict[Transfer, tuple[int, Target]] = {}
        self._spare: list[Transfer] = []
        loaded()
        for ended in self.paced(lambda: len(self._visits) < _MOST_VISITS, self._visit):
            for transfer, error in ended:
                left, target = self._visits.pop(transfer)
                self.record(transfer, error, target)
                self.pump.remove(transfer)
                if left and not error:
                    self._request(transfer, left)
                else:
                    self._spare.append(transfer)
            self._acknowledge(0)
        self._prove_open()

    def _visit(self, due: float) -> None:
        transfer = self._spare.pop() if self._spare else self.target.transfer()
        self._request(transfer, int(self.condition.factors["requests_per_connection"]), due)

    def _request(self, transfer: Transfer, left: int, due: float = math.inf) -> None:
        """A visit's first request is `due`, and opens the connection."""
        # Steps of the golden ratio spread the sizes evenly, so that a short run has their shares.
        self._turn = (self._turn + _GOLDEN) % 1
        reached = zip(self._targets, itertools.accumulate(self._targets.values()), strict=True)
        target = next((t for t, share in reached if self._turn < share), next(iter(self._targets)))
        transfer.setopt(pycurl.URL, target.url)
        transfer.setopt(pycurl.FRESH_CONNECT, due < math.inf)
        transfer.setopt(pycurl.FORBID_REUSE, left == 1)
        self._visits[transfer] = left - 1, target
        self.start(transfer, due)
