"""Record the real sites of the study `sites` from Debian's documentation packages.

Usage: python scripts/sites/record.py FOLDER
Then:  httpstudy measure FOLDER/plan.toml --out STUDY

FOLDER gets the plan and a HAR of each page. The pages belong to their projects, so the repository
keeps only what was measured on them.
"""

import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from playwright.sync_api import sync_playwright

# Of Debian 12.
PACKAGES = """
apache2-doc debian-reference-common debian-reference-en git-doc libjs-jquery libjs-sphinxdoc
installation-guide-amd64 libjs-underscore ntpsec-doc postgresql-doc-15 python3.11-doc sqlite3-doc
"""
# Below /usr/share.
PAGES = {
    "apache": "doc/apache2-doc/manual/en/filter.html",
    "debian": "debian-reference/pr01.en.html",
    "git": "doc/git-doc/gittutorial.html",
    "installer": "doc/installation-guide-amd64/en/ch06s03.html",
    "ntpsec": "doc/ntpsec-doc/html/index.html",
    "postgresql": "doc/postgresql-doc-15/html/tutorial-join.html",
    "python": "doc/python3.11/html/index.html",
    "sqlite": "doc/sqlite3/index.html",
}


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_) -> None:
        pass


def unpack_packages(scratch: Path) -> Path:
    """Return their /usr/share. Nothing is installed."""
    subprocess.run(["apt-get", "-qq", "download", *PACKAGES.split()], cwd=scratch, check=True)
    for package in scratch.glob("*.deb"):
        subprocess.run(["dpkg-deb", "-x", package, scratch], check=True)
    return scratch / "usr/share"


def record_pages(origin: str, folder: Path) -> None:
    """Write a HAR of each page, with a browser that can reach no other host."""
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=[only_loopback, "--no-proxy-server"]
        )
        for name, page in PAGES.items():
            with browser.new_context(record_har_path=folder / f"{name}.har") as context:
                context.new_page().goto(f"{origin}/{page}")


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        handler = partial(QuietHandler, directory=unpack_packages(Path(scratch)))
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        Thread(target=server.serve_forever, daemon=True).start()
        record_pages(f"http://127.0.0.1:{server.server_port}", folder)
    shutil.copy(Path(__file__).with_name("plan.toml"), folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
