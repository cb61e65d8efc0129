"""proxygen's sample server `hq`, which users build themselves."""

import os
import re
from collections.abc import Collection, Mapping
from copy import copy
from ctypes.util import find_library
from pathlib import Path
from typing import Self

from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.conditions.sites import Website
from httpstudy.testbed.servers.base import Launch, Server, Site, udp_buffer_kib
from httpstudy.testbed.servers.versions import commits_of
from httpstudy.testbed.system.programs import find_program, output_of

_SHORT_COMMIT_DIGITS = 8
_ANSWERED_BY_A_SAMPLE = re.compile(r"\d|chunked|push")  # how such a path begins


class Proxygen(Server):
    program = "hq"
    controls = frozenset({"gso", "udp_buffer_kib", "server_threads", "allocator"})
    preloads_jemalloc = False

    def at(self, factors: Mapping[str, object]) -> Self:
        bound = copy(self)
        bound.preloads_jemalloc = factors.get("allocator") == "jemalloc"
        return bound

    def certificates(self, protocols: Collection[str]) -> tuple[str, ...]:
        if "h3" in protocols:  # given an RSA key, it still answers QUIC with its own ECDSA one
            return ("builtin", "ecdsa")
        return ("builtin", "ecdsa", "rsa2048", "rsa3072", "rsa4096")

    def site_obstacle(self, website: Website) -> str | None:
        for resource in website.resources:
            if _ANSWERED_BY_A_SAMPLE.match(resource.name):
                return f"hq answers /{resource.name} with bytes of its own, and not with the file"
        return None

    def launch(self, condition: Condition, site: Site) -> Launch:
        factors = condition.factors
        threads = factors.get("server_threads", site.cores)
        batching_mode = 1 if factors.get("gso") == "on" else 0
        argv = [
            self.program,
            "--mode=server",
            f"--host={site.host}",
            f"--port={site.port}",
            f"--h2port={site.port}",
            "--static_root=www",
            f"--threads={threads}",
            f"--quic_batching_mode={batching_mode}",
            "--logdir=",
        ]
        if factors["certificate"] != "builtin":
            argv += ["--cert=cert.pem", "--key=key.pem"]
        if condition.link and condition.protocol == "h3":
            argv += _quic_flags(condition)
        env = {}
        if self.preloads_jemalloc:
            env["LD_PRELOAD"] = str(find_library("jemalloc"))
        build = commits_of(self.program) | self._libraries()
        return Launch(argv, env, udp_buffer_kib=udp_buffer_kib(condition), build=build)

    def version(self) -> str:
        commit = commits_of(self.program).get("proxygen", "")
        return commit[:_SHORT_COMMIT_DIGITS]

    def obstacle(self, protocol: str) -> str | None:
        if protocol not in ("h2", "h3"):
            return "hq speaks only h2 and h3"
        if self.preloads_jemalloc and not find_library("jemalloc"):
            return "jemalloc is not installed"
        return super().obstacle(protocol)

    def _libraries(self) -> dict[str, str]:
        """Return the libraries that its memory and handshakes depend on, as ldd finds them."""
        linked = output_of("ldd", find_program(self.program) or self.program)
        libraries = {"allocator": "jemalloc" if self.preloads_jemalloc else _allocator(linked)}
        openssl = _openssl_version(linked)
        if openssl:
            libraries["tls"] = f"{openssl}, with fizz for QUIC"
        return libraries


def _quic_flags(condition: Condition) -> list[str]:
    """Return the flags that give QUIC those of a link's settings that it shares with TCP."""
    settings = condition.tcp
    flags = []
    if "congestion_control" in settings:
        algorithm = settings["congestion_control"]
        flags.append(f"--congestion={'newreno' if algorithm == 'reno' else algorithm}")
    if settings.get("pacing") == "on":
        flags.append("--pacing=true")
    if "initial_window" in settings:  # an hq that lacks this flag refuses to start
        flags.append(f"--init_cwnd_mss={settings['initial_window']}")
    return flags


def _allocator(linked: str) -> str:
    """Return the allocator among the libraries that ldd lists, or else the C library's name."""
    if library := re.search(r"lib(\w+malloc)", linked):
        return library[1]
    return str(os.confstr("CS_GNU_LIBC_VERSION"))


def _openssl_version(linked: str) -> str:
    """Return the version that is written in the libcrypto that ldd lists, or ''."""
    library = re.search(r"libcrypto\S* => (/\S+)", linked)
    if not library:
        return ""
    version = re.search(rb"OpenSSL \d[\w.]+", Path(library[1]).read_bytes())
    return version[0].decode() if version else ""
