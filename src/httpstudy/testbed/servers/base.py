"""What all servers share. One starts in a folder with `cert.pem`, `key.pem` and `www/file.bin`."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from httpstudy.testbed.conditions.condition import CERTIFICATES, Condition
from httpstudy.testbed.conditions.sites import Website
from httpstudy.testbed.system.certificates import HOST
from httpstudy.testbed.system.programs import find_program

FILE_NAME = "file.bin"
DEFAULT_UDP_BUFFER_KIB = 4096
DEFAULT_KEEP_ALIVE_S = 3600  # so that no connection times out within a run


def mix_file_name(size: int) -> str:
    """Return the name of the file of `size` bytes that the mode `mix` asks for."""
    return f"file-{size}.bin"


@dataclass(frozen=True)
class Site:
    """Where one run's server lives."""

    folder: Path
    port: int
    cores: int
    host: str = HOST  # the address to listen on

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Launch:
    """A command, with the environment and the configuration files that it needs."""

    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    udp_buffer_kib: int = 0  # to be set from outside, for a server that has no such setting
    build: dict[str, str] = field(default_factory=dict)  # what it is made of, for the provenance


class Server(ABC):
    """A kind of server: what it can do, and how to start it for a run."""

    program: str
    controls: frozenset[str]  # the optional factors that really change this server
    times_out = False  # whether it takes the users' `keep_alive_s`
    offers_x25519 = True
    needs_name = False  # whether it refuses HTTP/3 to a client that asks for an address
    variables: frozenset[str] = frozenset()  # of the environment
    trust: Path | Literal["testbed", "system", "any"] = "testbed"  # whose certificate it shows

    def at(self, factors: Mapping[str, object]) -> Self:
        """Return the server of a run, whose program or address may depend on its factors."""
        return self

    def certificates(self, protocols: Collection[str]) -> tuple[str, ...]:
        """Return the levels of `certificate` that it can show over all of these protocols."""
        return tuple(name for name in CERTIFICATES if name != "builtin")

    def site_obstacle(self, website: Website) -> str | None:
        """Return why the server cannot serve this site, or None if it can."""
        return None

    @abstractmethod
    def launch(self, condition: Condition, site: Site) -> Launch:
        """Return how to start the server for one run. Nothing is started or written."""

    @abstractmethod
    def version(self) -> str:
        """Return the version that is installed, or '' if it cannot be told."""

    def obstacle(self, protocol: str) -> str | None:
        """Return why the server cannot serve this protocol here, or None if it can."""
        return not_on_path(self.program)


def not_on_path(program: str) -> str | None:
    """Return the obstacle that a missing program is, or None if it is there."""
    if find_program(program):
        return None
    return f"{program} is not on PATH"


def keep_alive_duration(condition: Condition) -> str:
    """Return how long a connection may idle, as nginx and Caddy spell a duration."""
    if condition.keep_alive_s:
        return f"{condition.keep_alive_s}s"
    return "1h"


def udp_buffer_kib(condition: Condition) -> int:
    """Return the size that the server's UDP receive buffer is to have."""
    return int(condition.factors.get("udp_buffer_kib", DEFAULT_UDP_BUFFER_KIB))
