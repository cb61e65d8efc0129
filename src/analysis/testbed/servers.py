"""How each server is configured. To add one, subclass `Server` and list it in `BUILT_IN`.

A server starts in a scratch folder that holds `cert.pem`, `key.pem` and `www/file.bin`.
"""

import json
import os
import shutil
import string
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from analysis.testbed.certificates import HOST
from analysis.testbed.conditions import USERS, Condition

FILE_NAME = "file.bin"
PLACEHOLDERS = ("host", "port", "root", "file", "cert", "key", "cores", "plan_dir")
DEFAULT_UDP_BUFFER_KIB = 4096


def mix_file_name(size: int) -> str:
    """The file of `size` bytes that the mode `mix` asks for, beside FILE_NAME."""
    return f"file-{size}.bin"


@dataclass(frozen=True)
class Site:
    """Where one run's server lives."""

    folder: Path
    port: int
    cores: int
    host: str = HOST  # the address to listen on


@dataclass(frozen=True)
class Launch:
    """A command, with the environment and the configuration files that it needs."""

    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)


class Server(ABC):
    program: str
    controls: frozenset[str]  # the optional factors that really change this server
    times_out = False  # whether it takes the users' `keep_alive_s`

    @abstractmethod
    def launch(self, condition: Condition, site: Site) -> Launch: ...

    @abstractmethod
    def version(self) -> str: ...

    def obstacle(self, protocol: str) -> str | None:
        """Why the server cannot serve this protocol here, if it cannot."""
        return None if find_program(self.program) else f"{self.program} is not on PATH"


def find_program(name: str) -> str | None:
    """Look on PATH, and in the sbin folders that Debian leaves off an ordinary user's PATH."""
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    return str(Path(found).absolute()) if found else None


@cache
def output_of(program: str, *arguments: str) -> str:
    """What a program says about itself; empty if it cannot be run."""
    try:
        done = subprocess.run(
            [find_program(program) or program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=20,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return (done.stdout + done.stderr).strip()


def largest_udp_buffer_kib() -> int:
    """Linux doubles what a program asks for, after capping it at net.core.rmem_max."""
    return 2 * int(Path("/proc/sys/net/core/rmem_max").read_text()) // 1024


def _keep_alive(condition: Condition) -> str:
    return f"{condition.keep_alive_s}s" if condition.keep_alive_s else "1h"


_NGINX_CONF = """\
daemon off;
{processes}
pid nginx.pid;
error_log stderr warn;
events {{ worker_connections {slots}; }}
http {{
    access_log off;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    keepalive_requests 1000000000;
    keepalive_time 24h;
    keepalive_timeout {keep_alive};
    client_header_timeout 1h;
    ssl_protocols TLSv1.3;
    ssl_session_tickets off;
    ssl_certificate cert.pem;
    ssl_certificate_key key.pem;
    server {{
        root www;
        listen {address} backlog=4096;
        {protocols}
    }}
}}
"""
_TYPES = (
    "text/html html; text/css css; text/javascript js mjs; application/json json; "
    "application/wasm wasm; image/png png; image/jpeg jpg jpeg; image/svg+xml svg;"
)


class Nginx(Server):
    program = "nginx"
    controls = frozenset({"gso", "udp_buffer_kib"})
    times_out = True

    def launch(self, condition: Condition, site: Site) -> Launch:
        address = f"{site.host}:{site.port}"
        # With one process there is no master, whose memory and descriptors serve no request.
        processes = "master_process off;" if site.cores == 1 else f"worker_processes {site.cores};"
        if os.geteuid() == 0:
            processes += " user root root;"  # or the workers could not read the scratch folder
        build = output_of(self.program, "-V")
        protocols = ["http2 on;"] if "http_v3" in build else []
        if "http_v3" in build:
            buffer_kib = int(condition.factors.get("udp_buffer_kib", DEFAULT_UDP_BUFFER_KIB))
            protocols.append(f"listen {address} quic reuseport rcvbuf={buffer_kib * 1024 // 2};")
            protocols.append(f"quic_gso {condition.factors.get('gso', 'off')};")
            if condition.link:  # the default of 64 KiB would allow no more than that per round trip
                protocols.append("http3_stream_buffer_size 4m;")
        elif condition.tls:
            address += " http2"  # the spelling that versions before 1.25 need
        if condition.website:
            protocols.append(f"types {{ {_TYPES} }}")
        # The table is allocated before the baseline. An h3 connection takes up to 7 entries.
        slots = max(16384, 8 * condition.connections)
        conf = _NGINX_CONF.format(
            processes=processes,
            slots=slots,
            keep_alive=_keep_alive(condition),
            address=address + " ssl" * condition.tls,
            protocols="\n        ".join(protocols),
        )
        argv = [self.program, "-p", f"{site.folder}/", "-c", "nginx.conf", "-e", "stderr"]
        return Launch(argv, files={"nginx.conf": conf})

    def version(self) -> str:
        return output_of(self.program, "-v").rpartition("/")[2]

    def obstacle(self, protocol: str) -> str | None:
        missing = super().obstacle(protocol)
        if not missing and protocol == "h3" and "http_v3" not in output_of(self.program, "-V"):
            return "the nginx on PATH was built without HTTP/3"
        return missing


class Caddy(Server):
    program = "caddy"
    controls = frozenset({"gso"})
    times_out = True

    def launch(self, condition: Condition, site: Site) -> Launch:
        server = {
            "listen": [f"{site.host}:{site.port}"],
            "protocols": ["h1", "h2", "h3"],
            "automatic_https": {"disable": True},
            "idle_timeout": _keep_alive(condition),
            "read_header_timeout": "1h",
            "tls_connection_policies": [{"default_sni": HOST}],
            "routes": [{"handle": [{"handler": "file_server", "root": "www"}]}],
        }
        if not condition.tls:
            del server["tls_connection_policies"]
            server["protocols"] = ["h1"]
        tls = {
            "certificates": {"load_files": [{"certificate": "cert.pem", "key": "key.pem"}]},
            "session_tickets": {"disabled": True},
            "disable_ocsp_stapling": True,
            "disable_storage_clean": True,
        }
        config = {
            "admin": {"disabled": True, "config": {"persist": False}},
            "logging": {"logs": {"default": {"level": "WARN"}}},
            "storage": {"module": "file_system", "root": "storage"},
            "apps": {"tls": tls, "http": {"servers": {"study": server}}},
        }
        env = {
            "GOGC": os.environ.get("GOGC", "100"),
            "GOMAXPROCS": str(site.cores),
            "QUIC_GO_DISABLE_GSO": str(condition.factors.get("gso") == "off").lower(),
            "XDG_CONFIG_HOME": str(site.folder),
            "XDG_DATA_HOME": str(site.folder),
        }
        argv = [self.program, "run", "--config", "caddy.json"]
        return Launch(argv, env, {"caddy.json": json.dumps(config)})

    def version(self) -> str:
        return output_of(self.program, "version").partition(" ")[0].removeprefix("v")


class Nghttpd(Server):
    """nghttp2's server, for push, which nginx and Chromium have dropped."""

    program = "nghttpd"
    controls = frozenset()

    def launch(self, condition: Condition, site: Site) -> Launch:
        argv = [self.program, f"--address={site.host}", "--htdocs=www", f"--workers={site.cores}"]
        if condition.website and condition.factors.get("push") == "on":
            page, *others = condition.website.urls([""] * condition.website.hosts)
            argv.append(f"--push={page}={','.join(others)}")
        return Launch([*argv, str(site.port), "key.pem", "cert.pem"])

    def version(self) -> str:
        return output_of(self.program, "--version").rpartition("/")[2]

    def obstacle(self, protocol: str) -> str | None:
        return super().obstacle(protocol) if protocol == "h2" else "nghttpd speaks only HTTP/2"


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
            rest += "".join(f"\nAddType {each.strip()}" for each in _TYPES.split(";")[:-1])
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
        return super().obstacle(protocol)

    def _modules(self) -> Path:
        """Where Debian keeps them, seen from the program."""
        return Path(find_program(self.program) or "").resolve().parents[1] / "lib/apache2/modules"


def placeholders_in(template: str) -> set[str]:
    """The names in braces. Raises ValueError for anything fancier than `{name}`."""
    names = set()
    for _, name, spec, conversion in string.Formatter().parse(template):
        if name is None:
            continue
        if spec or conversion or not name.isidentifier():
            raise ValueError("a placeholder is a plain name in braces")
        names.add(name)
    return names


class Command(Server):
    """Any other server, from the templates in a plan. No shell ever sees them."""

    def __init__(
        self, argv: list[str], env: dict[str, str], version_argv: list[str], plan_dir: Path
    ) -> None:
        self.argv, self.env, self.version_argv, self.plan_dir = argv, env, version_argv, plan_dir
        self.program = argv[0]
        templates = [*argv[1:], *env.values()]
        self.controls = frozenset().union(*map(placeholders_in, templates)) - set(PLACEHOLDERS)

    def launch(self, condition: Condition, site: Site) -> Launch:
        values = {
            **condition.factors,
            "host": site.host,
            "port": site.port,
            "root": site.folder / "www",
            "file": site.folder / "www" / FILE_NAME,
            "cert": site.folder / "cert.pem",
            "key": site.folder / "key.pem",
            "cores": site.cores,
            "plan_dir": self.plan_dir,
        }
        return Launch(
            [self.program, *(item.format_map(values) for item in self.argv[1:])],
            {name: text.format_map(values) for name, text in self.env.items()},
        )

    def version(self) -> str:
        said = output_of(*self.version_argv) if self.version_argv else ""
        return said.partition("\n")[0].lstrip("=+-@ ")[:100]  # never a spreadsheet formula


BUILT_IN: dict[str, Server] = {
    "nginx": Nginx(),
    "caddy": Caddy(),
    "nghttpd": Nghttpd(),
    "apache": Apache(),
}
