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
            protocols.append(f"types {{ {MEDIA_TYPES} }}")
        # The table is allocated before the baseline. An h3 connection takes up to 7 entries.
        slots = max(16384, 8 * condition.connections)
        conf = _NGINX_CONF.format(
            processes=processes,
            slots=slots,
            keep_alive=keep_alive(condition),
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
