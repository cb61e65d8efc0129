"""What every kind of load does. It lives in a process of its own, in the client's namespace."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from analysis.vocabulary import protocol_name
from httpstudy.testbed.conditions import Condition, RunFailed


class Load(ABC):
    factors: ClassVar[tuple[str, ...]] = ("site",)  # those that a plan must give
    options: ClassVar[tuple[str, ...]] = ()  # those that it may give
    protocols: ClassVar[tuple[str, ...]] = ("h1.1", "h2", "h3")
    least_cores: ClassVar[int] = 1
    overhead_s: ClassVar[float] = 0.4

    def __init__(self, condition: Condition, origins: Sequence[str], scratch: Path) -> None:
        self.condition, self.origins, self.scratch = condition, origins, scratch
        self.urls = condition.website.urls(origins) if condition.website else []

    @classmethod
    def obstacle(cls) -> tuple[str, str] | None:
        """What this machine lacks for such a load, and how to get it."""
        return None

    @classmethod
    def version(cls) -> str:
        """Of the client program, if it is not libcurl."""
        return ""

    def prepare(self) -> None:  # noqa: B027
        """Whatever comes before the first packet."""

    @abstractmethod
    def run(self) -> None:
        """The part that is measured."""

    @abstractmethod
    def files(self) -> dict[str, str]:
        """The raw files by name. Raises RunFailed if the load was not what was asked for."""

    def check_har(self, text: str) -> None:
        """Every reply of the site came over the protocol, and a generated site came whole."""
        whole = set()
        for entry in json.loads(text)["log"]["entries"]:
            url, response = entry["request"]["url"], entry["response"]
            if not url.startswith(tuple(f"{origin}/" for origin in self.origins)):
                continue  # the namespace has no route there, and the HAR shows it as failed
            name = url.split("/", 3)[3]
            if response["status"] <= 0 or response.get("_failureText"):
                raise RunFailed(f"{name} did not load: {response.get('_failureText', 'no reply')}")
            if (spoken := protocol_name(response["httpVersion"])) != self.condition.protocol:
                raise RunFailed(f"fallback to {spoken} for {name}")
            if response["status"] == 200:
                whole.add(url)
        own = self.condition.website and self.condition.website.folder
        for url in self.urls[:1] if own else self.urls:
            if url not in whole:
                raise RunFailed(f"{url.split('/', 3)[3]} did not load")
