"""OpenLiteSpeed, kept from changing the machine and from calling its makers."""

import os
import re
from functools import cache
from pathlib import Path

from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.servers.base import DEFAULT_KEEP_ALIVE_S, Launch, Server, Site
from httpstudy.testbed.servers.media_types import MEDIA_TYPES
from httpstudy.testbed.servers.versions import commits_of, too_old
from httpstudy.testbed.system.programs import find_program, output_of

# It writes to fixed places in /tmp, /dev/shm and /run, so it gets its own, with the run's
# folder as /tmp. It refuses to serve as root, and runs `usermod` if that is on PATH. Only a fresh
# file of the same name keeps it from downloading its latest version number and QUIC.cloud's
# addresses. Each step replaces the last, so the probes watch the server itself.
_START = """\
set -e
mkdir -p conf tmp autoupdate share/autoindex
mv httpd_config.conf conf
touch autoupdate/release tmp/download-quic-cloud-ips openlitespeed
mount --bind "$1" openlitespeed
mount --rbind . /tmp
mount -t tmpfs none /dev/shm
mount -t tmpfs none /run
cd /tmp
exec unshare --map-user=65534 --map-group=65534 env PATH=/dev/null LSWS_HOME=/tmp ./openlitespeed $2
"""
# connTimeout and maxKeepAliveReq are the most that it takes. sslProtocol 16 is TLS 1.3 alone.
_CONF = """\
serverName localhost
user 65534
httpdWorkers {workers}
priority {priority}
disableWebAdmin 1
mime mime.properties
errorlog server.log {{
    logLevel WARN
    enableStderrLog 0
}}
tuning {{
    maxConnections {slots}
    maxSSLConnections {slots}
    connTimeout 10000
    keepAliveTimeout {keep_alive_s}
    maxKeepAliveReq 32767
    enableGzipCompress 0
    enableBrCompress 0
    sslSessionCache 0
    sslSessionTickets 0
}}
fileAccessControl {{
    requiredPermissionMask 000
    restrictedPermissionMask 000
}}
virtualHost study {{
    vhRoot $SERVER_ROOT
    docRoot $SERVER_ROOT/www
    enableScript 0
}}
listener study {{
    address {address}
    secure {secure}
    certFile cert.pem
    keyFile key.pem
    sslProtocol 16
    sslSessionTickets 0
    map study *
}}
"""
_FEWEST_SLOTS = 10_000
_LONGEST_KEEP_ALIVE_S = 10_000


class OpenLiteSpeed(Server):
    program = "openlitespeed"
    controls = frozenset()
    times_out = True
    needs_name = True

    def launch(self, condition: Condition, site: Site) -> Launch:
        keep_alive_s = condition.keep_alive_s or DEFAULT_KEEP_ALIVE_S
        conf = _CONF.format(
            workers=site.cores,
            priority=os.getpriority(os.PRIO_PROCESS, 0),  # which other servers inherit
            slots=max(_FEWEST_SLOTS, 2 * condition.most_open),
            keep_alive_s=min(keep_alive_s, _LONGEST_KEEP_ALIVE_S),
            address=site.address,
            secure="1" if condition.tls else "0",
        )
        files = {
            "start.sh": _START,
            "httpd_config.conf": conf,
            "mime.properties": _mime_properties(),
        }
        foreground = "-d" if site.cores == 1 else "-n"  # -d has no master process
        program = find_program(self.program) or self.program
        argv = ["unshare", "-Urm", "sh", "start.sh", program, foreground]
        build = commits_of(program)
        # Its makers write this number by hand, and it can lag behind the library.
        build["lsquic_it_names"] = self._word_in_banner(after="lsquic ")
        build["tls"] = _tls_library(program)
        return Launch(argv, files=files, build=build)

    def version(self) -> str:
        return self._word_in_banner(after="LiteSpeed/")

    def obstacle(self, protocol: str) -> str | None:
        unusable = super().obstacle(protocol)
        if not unusable and protocol == "h3":
            # An older one's lsquic closes a connection whose stream begins with MAX_STREAM_DATA.
            unusable = too_old(self, "1.8.3", lacks="HTTP/3 that libcurl can use")
        if unusable:
            return unusable
        if output_of("unshare", "-Urm", "unshare", "--map-user=65534", "echo", "ok") != "ok":
            return "it needs user namespaces, and an unshare that has --map-user"
        return None

    def _word_in_banner(self, after: str) -> str:
        found = re.search(rf"{after}(\S+)", output_of(self.program, "-v"))
        return found[1] if found else ""


def _mime_properties() -> str:
    lines = ["default = application/octet-stream\n"]
    for media_type, endings in MEDIA_TYPES.items():
        lines.append(f"{', '.join(endings)} = {media_type}\n")
    return "".join(lines)


@cache
def _tls_library(program: str) -> str:
    return "BoringSSL" if b"BoringSSL" in Path(program).read_bytes() else "OpenSSL"
