"""How each server is configured. To add one, subclass `Server` and list it in `BUILT_IN`."""

from analysis.testbed.servers.apache import Apache
from analysis.testbed.servers.base import Server
from analysis.testbed.servers.caddy import Caddy
from analysis.testbed.servers.nghttpd import Nghttpd
from analysis.testbed.servers.nginx import Nginx

BUILT_IN: dict[str, Server] = {
    "nginx": Nginx(),
    "caddy": Caddy(),
    "nghttpd": Nghttpd(),
    "apache": Apache(),
}
