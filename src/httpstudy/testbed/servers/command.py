"""The servers that a plan defines: by a command, or by the address of one that already runs."""

from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.servers.base import FILE_NAME, Launch, Server, Site, not_on_path
from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.programs import version_from
from httpstudy.testbed.system.templates import fill, placeholders_in, variables_in

# The testbed fills these. Any other placeholder names a factor.
PLACEHOLDERS = frozenset(("host", "port", "root", "file", "cert", "key", "cores", "plan_dir"))
CHECKOUT = "checkout"  # a factor whose levels stand for folders


class _TemplatedServer(Server):
    """Made of templates, which `at` fills with a run's factors. No shell ever sees them."""

    checkouts: Mapping[object, Path] = {}  # by level

    def __init__(self, templates: list[str], version_argv: list[str], plan_dir: Path) -> None:
        self.version_argv = version_argv
        self.values: dict[str, object] = {"plan_dir": plan_dir}
        self.controls = placeholders_in(*templates) - PLACEHOLDERS
        self.variables = variables_in(*templates, *version_argv)

    def at(self, factors: Mapping[str, object]) -> Self:
        bound = copy(self)
        bound.values = {**factors, **self.values}
        if factors.get(CHECKOUT) in self.checkouts:
            bound.values[CHECKOUT] = self.checkouts[factors[CHECKOUT]]
        return bound

    def version(self) -> str:
        return version_from(self.version_argv, self.values)


class Command(_TemplatedServer):
    """A server that is started afresh for each run, by the plan's command."""

    build: Sequence[str] = ()  # the command that a gate runs in each checkout

    def __init__(
        self, argv: list[str], env: dict[str, str], version_argv: list[str], plan_dir: Path
    ) -> None:
        super().__init__([*argv, *env.values()], version_argv, plan_dir)
        self.argv = argv
        self.env = env

    def launch(self, condition: Condition, site: Site) -> Launch:
        values = {
            **self.values,
            "host": site.host,
            "port": site.port,
            "root": site.folder / "www",
            "file": site.folder / "www" / FILE_NAME,
            "cert": site.folder / "cert.pem",
            "key": site.folder / "key.pem",
            "cores": site.cores,
        }
        argv = [fill(item, values) for item in self.argv]
        env = {name: fill(template, values) for name, template in self.env.items()}
        return Launch(argv, env)

    def known_items(self) -> list[str]:
        """Return the items of the command that are the same in every run of these factors."""
        return [fill(item, self.values) for item in self.argv if self._is_known(item)]

    def obstacle(self, protocol: str) -> str | None:
        program = self.argv[0]
        if not self._is_known(program):
            return "its program cannot be in a run's own folder"
        return not_on_path(fill(program, self.values))

    def _is_known(self, template: str) -> bool:
        """Return whether a template can be filled before the run has its folder and port."""
        return placeholders_in(template).issubset(self.values)


class Running(_TemplatedServer):
    """One that is neither started nor stopped. `pid` is its process, or a file that names it."""

    def __init__(self, url: str, pid: str, version_argv: list[str], plan_dir: Path) -> None:
        super().__init__([url, pid], version_argv, plan_dir)
        self._url_template = url
        self._pid_template = pid
        self._plan_dir = plan_dir

    @property
    def url(self) -> str:
        return fill(self._url_template, self.values)

    def launch(self, condition: Condition, site: Site) -> Launch:
        return Launch(argv=[])

    def pid(self) -> int:
        """Return the server's process, or 0 if the plan names none.

        Raises RunFailed if the plan names one that cannot be found.
        """
        number_or_file = fill(self._pid_template, self.values)
        if not number_or_file:
            return 0
        try:
            if number_or_file.isdigit():
                pid = int(number_or_file)
            else:
                pid = int((self._plan_dir / number_or_file).read_text())
        except (OSError, ValueError):
            raise RunFailed(f"the file {number_or_file} does not hold a process's number") from None
        if not Path(f"/proc/{pid}").exists():
            raise RunFailed(f"no process here has the pid {pid}")
        return pid

    def known_pid(self) -> int:
        """Return the server's process, or 0 if it cannot be found, which the run will report."""
        try:
            return self.pid()
        except RunFailed:
            return 0

    def obstacle(self, protocol: str) -> str | None:
        try:
            self.pid()
        except RunFailed as fault:
            return str(fault)
        if not _is_http_address(self.url):
            return f"{self._url_template} is no address such as http://127.0.0.1:8080"
        url = urlsplit(self.url)
        if "@" in url.netloc:
            return "a url may not hold a password; send it in a header, from {env:NAME}"
        if protocol == "h3" and url.scheme == "http":
            return "HTTP/3 needs an https url"
        return None


def _is_http_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        port = url.port
    except ValueError:
        return False
    return url.scheme in ("http", "https") and bool(url.hostname) and port != 0
