"""Caddy, configured through JSON."""

import json
import os
from functools import cached_property

from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.servers.base import Launch, Server, Site, keep_alive_duration
from httpstudy.testbed.servers.versions import is_older, too_old
from httpstudy.testbed.system.certificates import HOST
from httpstudy.testbed.system.programs import output_of


class Caddy(Server):
    program = "caddy"
    times_out = True

    @cached_property
    def controls(self) -> frozenset[str]:  # type: ignore[override]
        if is_older(self, than="2.7.6"):
            return frozenset()
        return frozenset({"gso"})

    def launch(self, condition: Condition, site: Site) -> Launch:
        config = {
            "admin": {"disabled": True, "config": {"persist": False}},
            "logging": {"logs": {"default": {"level": "WARN"}}},
            "storage": {"module": "file_system", "root": "storage"},
            "apps": {
                "tls": self._tls_app(),
                "http": {"servers": {"study": _http_server(condition, site)}},
            },
        }
        env = {
            "GOGC": os.environ.get("GOGC", "100"),
            "GOMAXPROCS": str(site.cores),
            "QUIC_GO_DISABLE_GSO": "true" if condition.factors.get("gso") == "off" else "false",
            "XDG_CONFIG_HOME": str(site.folder),
            "XDG_DATA_HOME": str(site.folder),
        }
        argv = [self.program, "run", "--config", "caddy.json"]
        return Launch(argv, env, files={"caddy.json": json.dumps(config)})

    def version(self) -> str:
        banner = output_of(self.program, "version")  # v2.8.4 h1:q3pe0wpB...
        return banner.partition(" ")[0].removeprefix("v")

    def obstacle(self, protocol: str) -> str | None:
        return super().obstacle(protocol) or too_old(self, "2.6", lacks="choice of protocols")

    def _tls_app(self) -> dict[str, object]:
        app: dict[str, object] = {
            "certificates": {"load_files": [{"certificate": "cert.pem", "key": "key.pem"}]},
            "session_tickets": {"disabled": True},
            "disable_ocsp_stapling": True,
        }
        if not is_older(self, than="2.9"):
            app["disable_storage_clean"] = True
        return app


def _http_server(condition: Condition, site: Site) -> dict[str, object]:
    server: dict[str, object] = {
        "listen": [site.address],
        "protocols": _protocols(condition),
        "automatic_https": {"disable": True},
        "idle_timeout": keep_alive_duration(condition),
        "read_header_timeout": "1h",
    }
    if condition.tls:
        server["tls_connection_policies"] = [{"default_sni": HOST}]
    server["routes"] = [{"handle": [{"handler": "file_server", "root": "www"}]}]
    return server


def _protocols(condition: Condition) -> list[str]:
    if condition.tls:
        return ["h1", "h2", "h3"]
    if condition.protocol == "h2":
        return ["h1", "h2", "h2c"]
    return ["h1"]
