"""The users of one client process."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from time import monotonic

from httpstudy.testbed.client import Target
from httpstudy.testbed.client_log import ClientLog
from httpstudy.testbed.conditions import Condition
from httpstudy.testbed.users.agent import Agent, Fetched
from httpstudy.testbed.users.http1 import Http1
from httpstudy.testbed.users.multiplexed import Multiplexed
from httpstudy.testbed.users.surge import Page, Workload

ARRIVAL_SHARE = 0.5  # of the warm-up, over which the users arrive one by one


@dataclass
class Tally:
    """What ended, or was opened, within the window."""

    log: ClientLog
    pages_s: list[float] = field(default_factory=list)  # without the active think time
    opened: int = 0


class Crowd:
    def __init__(
        self, condition: Condition, workload: Workload, targets: Sequence[Target], zero: float
    ) -> None:
        """`targets` has one entry for each file. The window opens at `zero`."""
        self.condition, self.workload, self.targets, self.zero = condition, workload, targets, zero
        self.tally = Tally(ClientLog(condition.request_rows))
        self._counted: set[tuple[int, int]] = set()
        self._spoilt: set[int] = set()  # the users whose current page lacks a file

    async def browse(self, user: int) -> None:
        """One user, for ever. A connection stays open until the next session begins."""
        condition = self.condition
        kind = Http1 if condition.protocol.startswith("h1") else Multiplexed
        agent = kind(condition, partial(self._fetched, user), self._opened)
        # QUIC's idle timeout ends a connection at both ends, but libcurl would not notice.
        patience_s = (condition.protocol == "h3" and condition.keep_alive_s) or math.inf
        arrival = ARRIVAL_SHARE * user / condition.connections
        await asyncio.sleep(self.zero - condition.warmup_s * (1 - arrival) - monotonic())
        for page in self.workload.pages(user):
            await self._load(user, agent, page)
            if condition.policy == "early_close":
                await agent.close()
            await asyncio.sleep(min(page.idle_think_s, patience_s))
            if page.ends_session or page.idle_think_s > patience_s:
                await agent.close()
            await asyncio.sleep(page.idle_think_s - patience_s)

    async def _load(self, user: int, agent: Agent, page: Page) -> None:
        first, *embedded = (self.targets[file] for file in page.files)
        self._spoilt.discard(user)
        start = monotonic()
        await agent.fetch([first])
        if embedded:
            if self.condition.factors.get("active_think") != "off":
                start += page.active_think_s
                await asyncio.sleep(page.active_think_s)
            await agent.fetch(embedded)
        if self._within_window(end := monotonic()) and user not in self._spoilt:
            self.tally.pages_s.append(end - start)

    def _within_window(self, moment: float) -> bool:
        return 0 <= moment - self.zero < self.condition.duration_s

    def _opened(self) -> None:
        self.tally.opened += self._within_window(monotonic())

    def _fetched(self, user: int, fetched: Fetched) -> None:
        failed = bool(fetched.reply[3])
        if failed:
            self._spoilt.add(user)
        if not self._within_window(end := monotonic()):
            return
        log, start_s, end_s = self.tally.log, fetched.start - self.zero, end - self.zero
        first_success = not failed and (user, fetched.connection) not in self._counted
        if first_success:
            self._counted.add((user, fetched.connection))
        log.count(start_s, end_s, fetched.reply, first_success)
        if log.wants_rows:
            number = fetched.connection * self.condition.connections + user
            log.rows.append((number, start_s, None, None, end_s, fetched.reply))
