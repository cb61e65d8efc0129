"""The users of one client process."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from time import monotonic

from httpstudy.testbed.clients.client_log import ClientLog, LateRequest
from httpstudy.testbed.clients.target import Target
from httpstudy.testbed.clients.users.agent import Agent, Fetched
from httpstudy.testbed.clients.users.http1 import Http1Agent
from httpstudy.testbed.clients.users.multiplexed import MultiplexedAgent
from httpstudy.testbed.clients.users.surge import Page, Workload
from httpstudy.testbed.conditions.condition import Condition

ARRIVAL_SHARE = 0.5  # of the warm-up, over which the users arrive one by one
_LOOK_EVERY_S = 0.01
_TIMEOUT_MARGIN_S = 0.5  # for a timeout to be noticed


@dataclass
class Tally:
    """What ended, or was opened, within the window. The log also has the late requests."""

    log: ClientLog
    pages_s: list[float] = field(default_factory=list)  # without the active think time
    connections_opened: int = 0


class Crowd:
    """Lets users browse, and keeps the tally of them all."""

    def __init__(
        self, condition: Condition, workload: Workload, targets: Sequence[Target], zero: float
    ) -> None:
        """`targets` has each file's copies side by side. The window opens at `zero`."""
        self.tally = Tally(ClientLog(condition.request_rows))
        self._condition = condition
        self._workload = workload
        self._targets = targets
        self._zero = zero
        self._users = condition.connections
        self._counted_connections: set[int] = set()
        self._users_with_broken_page: set[int] = set()  # their current page lacks a file
        self._awaited_users: set[int] = set()  # who began to fetch before the window closed
        # QUIC's idle timeout ends a connection at both ends, but libcurl would not notice.
        self._idle_limit_s = math.inf
        if condition.protocol == "h3" and condition.keep_alive_s:
            self._idle_limit_s = condition.keep_alive_s

    async def browse(self, user: int) -> None:
        """Be one user, for ever."""
        agent_type = Http1Agent if self._condition.protocol.startswith("h1") else MultiplexedAgent
        agents = [
            agent_type(self._condition, partial(self._log_request, user, lane), self._count_opening)
            for lane in range(self._condition.connections_per_user)
        ]
        await asyncio.sleep(self._arrival(user) - monotonic())
        for page in self._workload.pages(user):
            await self._load(user, agents, page)
            await self._think(agents, page)

    async def last_replies(self) -> None:
        """Wait until each request that was sent before the window closed has ended."""
        closes = self._zero + self._condition.duration_s
        all_timed_out = closes + self._condition.timeout_s + _TIMEOUT_MARGIN_S
        while self._awaited_users and monotonic() < all_timed_out:
            await asyncio.sleep(_LOOK_EVERY_S)

    def _arrival(self, user: int) -> float:
        """Return when a user begins to browse, on the monotonic clock."""
        share_gone = ARRIVAL_SHARE * user / self._users
        return self._zero - self._condition.warmup_s * (1 - share_gone)

    async def _load(self, user: int, agents: Sequence[Agent], page: Page) -> None:
        """Fetch a page's first file and then the rest, and tally the time if all of them came."""
        copies = self._condition.site_copies
        first, *embedded = [self._targets[file * copies + user % copies] for file in page.files]
        self._users_with_broken_page.discard(user)
        start = monotonic()
        thought_s = 0.0
        await self._fetch(user, agents, [first])
        if embedded:
            if self._condition.factors.get("active_think") != "off":
                thought_s = page.active_think_s
                await asyncio.sleep(thought_s)
            await self._fetch(user, agents, embedded)
        end = monotonic()
        if self._is_in_window(end) and user not in self._users_with_broken_page:
            self.tally.pages_s.append(end - start - thought_s)

    async def _fetch(self, user: int, agents: Sequence[Agent], targets: Sequence[Target]) -> None:
        """Fetch files, which are dealt out in turn to as many agents as there are files."""
        if monotonic() - self._zero < self._condition.duration_s:
            self._awaited_users.add(user)
        lanes = min(len(agents), len(targets))
        await asyncio.gather(*(agents[lane].fetch(targets[lane::lanes]) for lane in range(lanes)))
        self._awaited_users.discard(user)

    async def _think(self, agents: Sequence[Agent], page: Page) -> None:
        """Wait after a page. Unless it times out, the connection lasts until the next session."""
        if self._condition.policy == "early_close":
            await _close(agents)
        connected_s = min(page.idle_think_s, self._idle_limit_s)
        await asyncio.sleep(connected_s)
        if page.ends_session or page.idle_think_s > self._idle_limit_s:
            await _close(agents)
        # Even with no time left, this lets the socket close before the next one opens.
        await asyncio.sleep(page.idle_think_s - connected_s)

    def _is_in_window(self, moment: float) -> bool:
        return 0 <= moment - self._zero < self._condition.duration_s

    def _count_opening(self) -> None:
        if self._is_in_window(monotonic()):
            self.tally.connections_opened += 1

    def _log_request(self, user: int, lane: int, fetched: Fetched) -> None:
        reply = fetched.reply
        if reply.error:
            self._users_with_broken_page.add(user)
        start_s = fetched.start - self._zero
        end_s = monotonic() - self._zero
        if end_s < 0 or start_s >= self._condition.duration_s:
            return
        slot = lane * self._users + user
        connection = fetched.connection * self._condition.most_open + slot  # unique among all
        log = self.tally.log
        if end_s > self._condition.duration_s:
            log.late.append(LateRequest(start_s, end_s, reply))
        else:
            first_success = not reply.error and connection not in self._counted_connections
            if first_success:
                self._counted_connections.add(connection)
            log.count(start_s, end_s, reply, first_success)
        if log.wants_rows:
            log.add_row(
                connection, start_s, connected_s=None, first_byte_s=None, end_s=end_s, reply=reply
            )


async def _close(agents: Sequence[Agent]) -> None:
    for agent in agents:
        await agent.close()
