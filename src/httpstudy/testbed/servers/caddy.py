"""Caddy, configured through JSON."""

import json
import os
from functools import cached_property

from httpstudy.testbed.certificates import HOST
from httpstudy.testbed.conditions import Condition
from httpstudy.testbed.servers.base import (
    Launch,
    Server,
    Site,
    keep_alive,
    output_of,
)
from httpstudy.testbed.servers.versions import older, too_old


class Caddy(Server):
    program = "caddy"
    times_out = True

    @cached_property
    def controls(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset() if older(self, "2.7.6") else frozenset({"gso"})

    def launch(self, condition: Condition, site: Site) -> Launch:
        server = {
            "listen": [f"{site.host}:{site.port}"],
            "protocols": ["h1", "h2", "h3"],
            "automatic_https": {"disable": True},
            "idle_timeout": keep_alive(condition),
            "read_header_timeout": "1h",
            "tls_connection_policies": [{"default_sni": HOST}],
            "routes": [{"handle": [{"handler": "file_server", "root": "www"}]}],
        }
        if not condition.tls:
            del server["tls_connection_policies"]
            server["protocols"] = ["h1", "h2", "h2c"] if condition.protocol == "h2" else ["h1"]
        tls: dict[str, object] = {
            "certificates": {"load_files": [{"certificate": "cert.pem", "key": "key.pem"}]},
            "session_tickets": {"disabled": True},
            "disable_ocsp_stapling": True,
        }
        if not older(self, "2.9"):
            tls["disable_storage_clean"] = True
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

    def obstacle(self, protocol: str) -> str | None:
        return super().obstacle(protocol) or too_old(self, "2.6", "choice of protocols")
