"""nghttp2's server, for push, which nginx and Chromium have dropped."""

from httpstudy.testbed.conditions import Condition
from httpstudy.testbed.servers.base import Launch, Server, Site, output_of


class Nghttpd(Server):
    program = "nghttpd"
    controls = frozenset()
    offers_x25519 = False

    def launch(self, condition: Condition, site: Site) -> Launch:
        argv = [self.program, f"--address={site.host}", "--htdocs=www", f"--workers={site.cores}"]
        if condition.website and condition.factors.get("push") == "on":
            page, *others = condition.website.urls([""] * condition.website.hosts)
            argv.append(f"--push={page}={','.join(others)}")
        tls = ["key.pem", "cert.pem"] if condition.tls else ["--no-tls"]
        return Launch([*argv, str(site.port), *tls])

    def version(self) -> str:
        return output_of(self.program, "--version").rpartition("/")[2]

    def obstacle(self, protocol: str) -> str | None:
        return super().obstacle(protocol) if protocol == "h2" else "nghttpd speaks only HTTP/2"
