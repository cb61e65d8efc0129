"""What every kind of load does. It lives in a process of its own, in the client's namespace."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any, ClassVar

from analysis.vocabulary import protocol_name
from httpstudy.testbed.clients.generator import Obstacle
from httpstudy.testbed.clients.target import resource_name
from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.system.errors import RunFailed

LEAST_SHARE_REPLAYED = 0.8  # of a recorded site's bytes; scripts may ask for other files each time


class Load(ABC):
    """One load of a file or a page, by one kind of client. Of `urls`, the page is the first."""

    factors: ClassVar[tuple[str, ...]] = ("site",)  # those that a plan must give
    options: ClassVar[tuple[str, ...]] = ()  # those that it may give
    protocols: ClassVar[tuple[str, ...]] = ("h1.1", "h2", "h3")
    least_cores: ClassVar[int] = 1
    overhead_s: ClassVar[float] = 0.4

    def __init__(self, condition: Condition, origins: Sequence[str], scratch: Path) -> None:
        self.condition = condition
        self.origins = origins
        self.scratch = scratch
        self.urls = condition.website.urls(origins) if condition.website else []

    @classmethod
    def obstacle(cls) -> Obstacle | None:
        """Return what keeps this machine from making such a load, or None if nothing does."""
        return None

    @classmethod
    def version(cls) -> str:
        """Return the version of the client's program, or '' if that is libcurl."""
        return ""

    def prepare(self) -> None:  # noqa: B027
        """Do whatever comes before the first packet."""

    @abstractmethod
    def run(self) -> None:
        """Do the part that is measured."""

    @abstractmethod
    def files(self) -> dict[str, str]:
        """Return the raw files by name. Raises RunFailed if the load was not what was asked for."""

    def check_har(self, har: str) -> None:
        """Raise RunFailed unless the site came over the protocol, and as whole as it must."""
        our_sites = tuple(f"{origin}/" for origin in self.origins)
        loaded = set()
        for entry in json.loads(har)["log"]["entries"]:
            url = entry["request"]["url"]
            if not url.startswith(our_sites):
                continue  # the namespace has no route there, and the HAR shows it as failed
            self._check_response(entry["response"], resource_name(url))
            if entry["response"]["status"] == HTTPStatus.OK:
                loaded.add(url.partition("?")[0])
        for url in self._required_urls():
            if url not in loaded:
                raise RunFailed(f"{resource_name(url)} did not load")
        self._check_replay(loaded)

    def _check_replay(self, loaded: set[str]) -> None:
        """Raise RunFailed if a recorded page has become much lighter than it was."""
        website = self.condition.website
        if not website or not website.recorded:
            return
        sizes = {url: each.size for url, each in zip(self.urls, website.resources, strict=True)}
        missing = {url: size for url, size in sizes.items() if url not in loaded}
        share = 1 - sum(missing.values()) / max(website.size, 1)
        if share < LEAST_SHARE_REPLAYED:
            largest = resource_name(max(missing, key=lambda url: missing[url]))
            raise RunFailed(
                f"the page asked for {share:.0%} of its recorded bytes, without {largest}"
            )

    def _check_response(self, response: dict[str, Any], name: str) -> None:
        if response["status"] <= 0 or response.get("_failureText"):
            cause = response.get("_failureText", "no reply")
            raise RunFailed(f"{name} did not load: {cause}")
        protocol = protocol_name(response["httpVersion"])
        if protocol != self.condition.protocol:
            raise RunFailed(f"fallback to {protocol} for {name}")

    def _required_urls(self) -> list[str]:
        """Return the URLs that must load. A user's own page need not use every file beside it."""
        website = self.condition.website
        if website and (website.folder or website.recorded):
            return [self.urls[0]]
        return self.urls
