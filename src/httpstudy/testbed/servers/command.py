"""The servers that a plan defines: by a command, or by the address of one that already runs."""

from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from httpstudy.testbed.conditions import Condition, RunFailed
from httpstudy.testbed.processes import stat_line
from httpstudy.testbed.servers.base import FILE_NAME, Launch, Server, Site, version_from
from httpstudy.testbed.templates import fill, placeholders_in, variables_in

PLACEHOLDERS = frozenset(("host", "port", "root", "file", "cert", "key", "cores", "plan_dir"))


class _Own(Server):
    """Made of templates, which `at` fills with a run's factors. No shell ever sees them."""

    def __init__(self, templates: list[str], version_argv: list[str], plan_dir: Path) -> None:
        self.version_argv = version_argv
        self.values: dict[str, object] = {"plan_dir": plan_dir}
        self.controls = placeholders_in(*templates) - PLACEHOLDERS
        self.variables = variables_in(*templates, *version_argv)

    def at(self, factors: Mapping[str, object]) -> Self:
        bound = copy(self)
        bound.values = {**factors, **self.values}
        return bound

    def version(self) -> str:
        return version_from(self.version_argv, self.values)


class Command(_Own):
    def __init__(
        self, argv: list[str], env: dict[str, str], version_argv: list[str], plan_dir: Path
    ) -> None:
        super().__init__([*argv, *env.values()], version_argv, plan_dir)
        self.argv, self.env = argv, env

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
        return Launch(argv, {name: fill(text, values) for name, text in self.env.items()})

    def known_items(self) -> list[str]:
        """Those of the command that are the same in every run of these factors."""
        known = (item for item in self.argv if placeholders_in(item) <= self.values.keys())
        return [fill(item, self.values) for item in known]

    def obstacle(self, protocol: str) -> str | None:
        if placeholders_in(self.argv[0]) - self.values.keys():
            return "its program cannot be in a run's own folder"
        self.program = fill(self.argv[0], self.values)
        return super().obstacle(protocol)


class Running(_Own):
    """One that is neither started nor stopped. `pid` is its process, or a file that names it."""

    def __init__(self, url: str, pid: str, version_argv: list[str], plan_dir: Path) -> None:
        super().__init__([url, pid], version_argv, plan_dir)
        self._url, self._pid, self._plan_dir = url, pid, plan_dir

    @property
    def url(self) -> str:
        return fill(self._url, self.values)

    def launch(self, condition: Condition, site: Site) -> Launch:
        return Launch([])

    def pid(self) -> int:
        """0 if the plan names none."""
        if not (named := fill(self._pid, self.values)):
            return 0
        try:
            pid = int(named if named.isdigit() else (self._plan_dir / named).read_text())
        except (OSError, ValueError):
            raise RunFailed(f"the file {named} does not hold a process's number") from None
        if not stat_line(str(pid)):
            raise RunFailed(f"no process here has the pid {pid}")
        return pid

    def known_pid(self) -> int:
        try:
            return self.pid()
        except RunFailed:  # which the run will say
            return 0

    def obstacle(self, protocol: str) -> str | None:
        try:
            url = urlsplit(self.url)
            self.pid()
            if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
                raise ValueError
        except ValueError:
            return f"{self._url} is no address such as http://127.0.0.1:8080"
        except RunFailed as fault:
            return str(fault)
        if "@" in url.netloc:
            return "a url may not hold a password; send it in a header, from {env:NAME}"
        return "HTTP/3 needs an https url" if (protocol, url.scheme) == ("h3", "http") else None
