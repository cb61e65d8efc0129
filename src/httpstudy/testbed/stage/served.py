"""Where a run's server is found, and the files that it is given."""

import os
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.links.wire import SERVER_ADDRESSES
from httpstudy.testbed.servers.base import FILE_NAME, Server, mix_file_name
from httpstudy.testbed.system.certificates import DOMAIN, HOST, Certificate, certificate

_CHUNK_BYTES = 2**20


def addresses_of(condition: Condition) -> tuple[str, ...]:
    """Return where the client finds the server: one address for each host of the site."""
    if not condition.link:
        return (condition.host,)
    hosts = condition.website.hosts if condition.website else 1
    return SERVER_ADDRESSES[:hosts]


def origins_of(condition: Condition, server: Server, port: int) -> list[str]:
    """Return the start of a URL for each of the server's addresses."""
    scheme = "https" if condition.tls else "http"
    hosts = list(addresses_of(condition))
    if server.needs_name and condition.protocol == "h3":
        hosts = [address.replace(".", "-") + DOMAIN for address in hosts]
    return [f"{scheme}://{host}:{port}" for host in hosts]


def certificate_of(condition: Condition) -> Certificate:
    """Return a certificate with the condition's kind of key, for all its addresses."""
    others = [address for address in addresses_of(condition) if address != HOST]
    return certificate(condition.key_type, *others)


def write_files(
    folder: Path, condition: Condition, origins: Sequence[str], more_files: Mapping[str, int]
) -> None:
    """Write the certificate, its key, and under `www` all that the client may ask for."""
    pem, key_pem = certificate_of(condition)
    (folder / "cert.pem").write_bytes(pem)
    (folder / "key.pem").write_bytes(key_pem)
    os.umask(0o022)  # for a server that gives up root; the scratch folder keeps others out
    root = folder / "www"
    root.mkdir()
    sizes = {FILE_NAME: condition.file_bytes}
    sizes |= {mix_file_name(size): size for size in condition.mix_bytes}
    sizes |= more_files
    noise = random.Random(0)  # which nothing can compress
    for name, size in sizes.items():
        with (root / name).open("wb") as served:
            for offset in range(0, size, _CHUNK_BYTES):
                served.write(noise.randbytes(min(_CHUNK_BYTES, size - offset)))
    if condition.website:
        condition.website.write(root, origins)
