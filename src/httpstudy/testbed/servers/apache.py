"""Apache, as Barford and Crovella ran it."""

import os
from pathlib import Path

from httpstudy.testbed.conditions.condition import USERS, Condition
from httpstudy.testbed.servers.base import DEFAULT_KEEP_ALIVE_S, Launch, Server, Site
from httpstudy.testbed.servers.media_types import MEDIA_TYPES
from httpstudy.testbed.servers.versions import too_old
from httpstudy.testbed.system.programs import find_program, output_of

# The process pool is that of Barford and Crovella's table 10.
_APACHE_CONF = """\
LoadModule mpm_prefork_module {modules}/mod_mpm_prefork.so
LoadModule authz_core_module {modules}/mod_authz_core.so
ServerName localhost
PidFile apache.pid
DefaultRuntimeDir .
ErrorLog server.log
Listen {address}
ListenBacklog 4096
KeepAlive On
KeepAliveTimeout {keep_alive_s}
MaxKeepAliveRequests {most_requests}
Timeout 3600
StartServers 5
MinSpareServers 5
MaxSpareServers 10
ServerLimit {processes}
MaxRequestWorkers {processes}
MaxConnectionsPerChild 10000000
{rest}
"""
_REQUESTS_PER_USERS_CONNECTION = 150
_NO_LIMIT = 0
_FEWEST_PROCESSES = 900
_SPARE_PROCESSES = 100
_MOST_PROCESSES = 20_000
_NOBODY = 65534


class Apache(Server):
    """With prefork, where each connection has a process of its own."""

    program = "apache2"
    controls = frozenset()
    times_out = True

    def launch(self, condition: Condition, site: Site) -> Launch:
        modules = self._modules_folder()
        settings = _document_root(site)
        if condition.tls:
            settings += _tls_settings(modules)
        if condition.website:
            settings += _media_type_settings(modules)
        if "disk_reads_per_s" in condition.limits:
            # A mapped file is read while its socket is locked, and ss would wait for each in turn.
            settings.append("EnableMMAP Off")
        processes = max(_FEWEST_PROCESSES, condition.most_open + _SPARE_PROCESSES)
        conf = _APACHE_CONF.format(
            modules=modules,
            address=site.address,
            keep_alive_s=condition.keep_alive_s or DEFAULT_KEEP_ALIVE_S,
            most_requests=_REQUESTS_PER_USERS_CONNECTION if condition.mode == USERS else _NO_LIMIT,
            processes=min(processes, _MOST_PROCESSES),
            rest="\n".join(settings),
        )
        argv = [self.program, "-d", str(site.folder), "-f", "apache.conf", "-D", "FOREGROUND"]
        return Launch(argv, files={"apache.conf": conf})

    def version(self) -> str:
        banner = output_of(self.program, "-v")  # Server version: Apache/2.4.62 (Debian)
        after_name = banner.partition("/")[2]
        return after_name.partition(" ")[0]

    def obstacle(self, protocol: str) -> str | None:
        if not protocol.startswith("h1"):
            return "Apache with prefork speaks only HTTP/1.0 and HTTP/1.1"
        return super().obstacle(protocol) or too_old(self, "2.4.36", lacks="TLS 1.3")

    def _modules_folder(self) -> Path:
        """Return where Debian keeps the modules, seen from the program."""
        executable = Path(find_program(self.program) or "").resolve()
        return executable.parents[1] / "lib/apache2/modules"


def _document_root(site: Site) -> list[str]:
    if os.geteuid() != 0:
        return ["DocumentRoot www"]
    # Apache will not serve as root, and nobody else can reach `www`.
    return [
        f"User #{_NOBODY}",
        f"Group #{_NOBODY}",
        f'ChrootDir "{site.folder}/www"',
        "DocumentRoot /",
    ]


def _tls_settings(modules: Path) -> list[str]:
    return [
        f"LoadModule ssl_module {modules}/mod_ssl.so",
        "SSLEngine on",
        "SSLProtocol TLSv1.3",
        "SSLSessionTickets off",
        "SSLCertificateFile cert.pem",
        "SSLCertificateKeyFile key.pem",
    ]


def _media_type_settings(modules: Path) -> list[str]:
    settings = [f"LoadModule mime_module {modules}/mod_mime.so", "TypesConfig /dev/null"]
    for media_type, endings in MEDIA_TYPES.items():
        settings.append(f"AddType {media_type} {' '.join(endings)}")
    return settings
