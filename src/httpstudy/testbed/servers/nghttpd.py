"""nghttp2's server, for push, which nginx and Chromium have dropped."""

from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.servers.base import Launch, Server, Site
from httpstudy.testbed.system.programs import output_of


class Nghttpd(Server):
    program = "nghttpd"
    controls = frozenset()
    offers_x25519 = False

    def launch(self, condition: Condition, site: Site) -> Launch:
        argv = [self.program, f"--address={site.host}", "--htdocs=www", f"--workers={site.cores}"]
        website = condition.website
        if website and condition.factors.get("push") == "on":
            no_origins = [""] * website.hosts  # which leaves of each URL its path
            page, *resources = website.urls(no_origins)
            argv.append(f"--push={page}={','.join(resources)}")
        argv.append(str(site.port))
        if condition.tls:
            argv += ["key.pem", "cert.pem"]
        else:
            argv.append("--no-tls")
        return Launch(argv)

    def version(self) -> str:
        banner = output_of(self.program, "--version")  # nghttpd nghttp2/1.52.0
        return banner.rpartition("/")[2]

    def obstacle(self, protocol: str) -> str | None:
        if protocol != "h2":
            return "nghttpd speaks only HTTP/2"
        return super().obstacle(protocol)
