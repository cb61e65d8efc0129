"""proxygen's sample server `hq`, which users build themselves."""

import os
import re
from collections.abc import Mapping
from copy import copy
from ctypes.util import find_library
from pathlib import Path
from typing import Self

from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.servers.base import Launch, Server, Site, udp_buffer_kib
from httpstudy.testbed.servers.versions import commits_of
from httpstudy.testbed.system.programs import find_program, output_of

_SHORT_COMMIT_DIGITS = 8


class Proxygen(Server):
    program = "hq"
    controls = frozenset({"gso", "udp_buffer_kib", "server_threads", "allocator"})
    # Given an RSA certificate, it would still answer QUIC with its built-in ECDSA one.
    certificates = ("builtin", "ecdsa")
    preloads_jemalloc = False

    def at(self, factors: Mapping[str, object]) -> Self:
        bound = copy(self)
        bound.preloads_jemalloc = factors.get("allocator") == "jemalloc"
        return bound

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
