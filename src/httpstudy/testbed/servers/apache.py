"""Apache, as Barford and Crovella ran it."""

import os
from pathlib import Path

from httpstudy.testbed.conditions import USERS, Condition
from httpstudy.testbed.servers.base import (
    MEDIA_TYPES,
    Launch,
    Server,
    Site,
    find_program,
    output_of,
)
from httpstudy.testbed.servers.versions import too_old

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
_APACHE_TLS = """
LoadModule ssl_module {modules}/mod_ssl.so
SSLEngine on
SSLProtocol TLSv1.3
SSLSessionTickets off
SSLCertificateFile cert.pem
SSLCertificateKeyFile key.pem"""
_APACHE_TYPES = """
LoadModule mime_module {modules}/mod_mime.so
TypesConfig /dev/null"""


class Apache(Server):
    """With prefork, where each connection has a process of its own."""

    program = "apache2"
    controls = frozenset()
    times_out = True

    def launch(self, condition: Condition, site: Site) -> Launch:
        rest = "DocumentRoot www"
        if os.geteuid() == 0:  # Apache will not serve as root, and nobody else can reach `www`
            rest = f'User #65534\nGroup #65534\nChrootDir "{site.folder}/www"\nDocumentRoot /'
        if condition.tls:
            rest += _APACHE_TLS.format(modules=self._modules())
        if condition.website:
            rest += _APACHE_TYPES.format(modules=self._modules())
            rest += "".join(f"\nAddType {each.strip()}" for each in MEDIA_TYPES.split(";")[:-1])
        conf = _APACHE_CONF.format(
            modules=self._modules(),
            address=f"{site.host}:{site.port}",
            keep_alive_s=condition.keep_alive_s or 3600,
            most_requests=150 if condition.mode == USERS else 0,
            processes=min(max(900, condition.connections + 100), 20_000),
            rest=rest,
        )
        argv = [self.program, "-d", str(site.folder), "-f", "apache.conf", "-D", "FOREGROUND"]
        return Launch(argv, files={"apache.conf": conf})

    def version(self) -> str:
        return output_of(self.program, "-v").partition("/")[2].partition(" ")[0]

    def obstacle(self, protocol: str) -> str | None:
        if not protocol.startswith("h1"):
            return "Apache with prefork speaks only HTTP/1.0 and HTTP/1.1"
        return super().obstacle(protocol) or too_old(self, "2.4.36", "TLS 1.3")

    def _modules(self) -> Path:
        """Where Debian keeps them, seen from the program."""
        return Path(find_program(self.program) or "").resolve().parents[1] / "lib/apache2/modules"
