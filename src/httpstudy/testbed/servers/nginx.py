"""nginx, with HTTP/3 where it was built in."""

import os

from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.servers.base import (
    Launch,
    Server,
    Site,
    keep_alive_duration,
    udp_buffer_kib,
)
from httpstudy.testbed.servers.media_types import MEDIA_TYPES
from httpstudy.testbed.servers.versions import is_older, too_old
from httpstudy.testbed.system.programs import output_of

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
# The table of connections is allocated before the baseline. One of h3 takes up to 7 entries.
_FEWEST_SLOTS = 16384
_SLOTS_PER_CONNECTION = 8


class Nginx(Server):
    program = "nginx"
    controls = frozenset({"gso", "udp_buffer_kib"})
    times_out = True

    def launch(self, condition: Condition, site: Site) -> Launch:
        settings = self._lifetime_settings(condition)
        if condition.tls and self._has_module("http_v3"):
            settings += _quic_settings(condition, site)
        if self._has_module("http_v2") and self._has_http2_directive():
            settings.append("http2 on;")
        if condition.website:
            settings.append(_media_type_setting())
        conf = _NGINX_CONF.format(
            processes=_process_settings(site),
            slots=max(_FEWEST_SLOTS, _SLOTS_PER_CONNECTION * condition.most_open),
            keep_alive=keep_alive_duration(condition),
            address=self._tcp_listener(condition, site),
            settings="\n        ".join(settings),
        )
        argv = [self.program, "-p", f"{site.folder}/", "-c", "nginx.conf"]
        if not is_older(self, than="1.19.5"):
            argv += ["-e", "stderr"]
        return Launch(argv, files={"nginx.conf": conf})

    def version(self) -> str:
        banner = output_of(self.program, "-v")  # nginx version: nginx/1.26.3
        return banner.rpartition("/")[2]

    def obstacle(self, protocol: str) -> str | None:
        unusable = super().obstacle(protocol) or too_old(self, "1.13", lacks="TLS 1.3")
        if unusable:
            return unusable
        if not self._has_module("http_ssl"):
            return "the nginx on PATH was built without TLS"
        if protocol == "h2" and not self._has_module("http_v2"):
            return "the nginx on PATH was built without HTTP/2"
        if protocol == "h3" and not self._has_module("http_v3"):
            return "the nginx on PATH was built without HTTP/3"
        return None

    def _has_module(self, module: str) -> bool:
        return module in output_of(self.program, "-V")

    def _has_http2_directive(self) -> bool:
        """Return whether HTTP/2 has a directive. Older versions take it as a word of `listen`."""
        return not is_older(self, than="1.25.1")

    def _tcp_listener(self, condition: Condition, site: Site) -> str:
        """Return the address that `listen` is given, and the words that follow it."""
        words = [site.address]
        takes_http2_here = self._has_module("http_v2") and not self._has_http2_directive()
        # Without TLS, that word shuts out HTTP/1.
        if takes_http2_here and (condition.tls or condition.protocol == "h2"):
            words.append("http2")
        if condition.tls:
            words.append("ssl")
        return " ".join(words)

    def _lifetime_settings(self, condition: Condition) -> list[str]:
        """Return what else keeps nginx from closing a connection in the middle of a run."""
        if not is_older(self, than="1.19.10"):
            return ["keepalive_time 24h;"]
        if is_older(self, than="1.19.7") and self._has_module("http_v2"):
            return [  # in those versions HTTP/2 has limits of its own
                "http2_max_requests 1000000000;",
                "http2_recv_timeout 1h;",
                f"http2_idle_timeout {keep_alive_duration(condition)};",
            ]
        return []


def _process_settings(site: Site) -> str:
    # With one process there is no master, whose memory and descriptors serve no request.
    settings = "master_process off;" if site.cores == 1 else f"worker_processes {site.cores};"
    if os.geteuid() == 0:
        settings += " user root root;"  # or the workers could not read the scratch folder
    return settings


def _quic_settings(condition: Condition, site: Site) -> list[str]:
    buffer_bytes = udp_buffer_kib(condition) * 1024 // 2  # Linux doubles what is asked for
    gso = condition.factors.get("gso", "off")
    settings = [f"listen {site.address} quic reuseport rcvbuf={buffer_bytes};", f"quic_gso {gso};"]
    if condition.link:  # the default of 64 KiB would allow no more than that per round trip
        settings.append("http3_stream_buffer_size 4m;")
    return settings


def _media_type_setting() -> str:
    entries = [f"{media_type} {' '.join(endings)};" for media_type, endings in MEDIA_TYPES.items()]
    return "types { " + " ".join(entries) + " }"
