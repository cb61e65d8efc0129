"""nginx, with HTTP/3 where it was built in."""

import os

from httpstudy.testbed.conditions import Condition
from httpstudy.testbed.servers.base import (
    DEFAULT_UDP_BUFFER_KIB,
    MEDIA_TYPES,
    Launch,
    Server,
    Site,
    keep_alive,
    output_of,
)
from httpstudy.testbed.servers.versions import older, too_old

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
    keepalive_timeout {keep_alive};
    client_header_timeout 1h;
    ssl_protocols TLSv1.3;
    ssl_session_tickets off;
    ssl_certificate cert.pem;
    ssl_certificate_key key.pem;
    server {{
        root www;
        listen {address} backlog=4096;
        {settings}
    }}
}}
"""
_MODULES = {"h2": {"HTTP/2": "http_v2"}, "h3": {"HTTP/3": "http_v3"}}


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
        settings = self._lifetimes(condition)
        if condition.tls and self._has("http_v3"):
            buffer_kib = int(condition.factors.get("udp_buffer_kib", DEFAULT_UDP_BUFFER_KIB))
            settings.append(f"listen {address} quic reuseport rcvbuf={buffer_kib * 1024 // 2};")
            settings.append(f"quic_gso {condition.factors.get('gso', 'off')};")
            if condition.link:  # the default of 64 KiB would allow no more than that per round trip
                settings.append("http3_stream_buffer_size 4m;")
        if self._has("http_v2"):
            if not older(self, "1.25.1"):
                settings.append("http2 on;")
            elif condition.tls or condition.protocol == "h2":  # without TLS, this shuts out HTTP/1
                address += " http2"
        if condition.website:
            settings.append(f"types {{ {MEDIA_TYPES} }}")
        # The table is allocated before the baseline. An h3 connection takes up to 7 entries.
        slots = max(16384, 8 * condition.connections)
        conf = _NGINX_CONF.format(
            processes=processes,
            slots=slots,
            keep_alive=keep_alive(condition),
            address=address + " ssl" * condition.tls,
            settings="\n        ".join(settings),
        )
        argv = [self.program, "-p", f"{site.folder}/", "-c", "nginx.conf"]
        if not older(self, "1.19.5"):
            argv += ["-e", "stderr"]
        return Launch(argv, files={"nginx.conf": conf})

    def version(self) -> str:
        return output_of(self.program, "-v").rpartition("/")[2]

    def obstacle(self, protocol: str) -> str | None:
        if why := super().obstacle(protocol) or too_old(self, "1.13", "TLS 1.3"):
            return why
        for name, module in {"TLS": "http_ssl", **_MODULES.get(protocol, {})}.items():
            if not self._has(module):
                return f"the nginx on PATH was built without {name}"
        return None

    def _has(self, module: str) -> bool:
        return module in output_of(self.program, "-V")

    def _lifetimes(self, condition: Condition) -> list[str]:
        """What else keeps nginx from closing a connection in the middle of a run."""
        if not older(self, "1.19.10"):
            return ["keepalive_time 24h;"]
        if older(self, "1.19.7") and self._has("http_v2"):  # HTTP/2 had limits of its own
            idle = f"http2_idle_timeout {keep_alive(condition)};"
            return ["http2_max_requests 1000000000;", "http2_recv_timeout 1h;", idle]
        return []
