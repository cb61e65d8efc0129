"""A server that a plan names by its command."""

import string
from pathlib import Path

from httpstudy.testbed.conditions import Condition
from httpstudy.testbed.servers.base import FILE_NAME, Launch, Server, Site, output_of

PLACEHOLDERS = ("host", "port", "root", "file", "cert", "key", "cores", "plan_dir")


def placeholders_in(template: str) -> set[str]:
    """The names in braces. Raises ValueError for anything fancier than `{name}`."""
    names = set()
    for _, name, spec, conversion in string.Formatter().parse(template):
        if name is None:
            continue
        if spec or conversion or not name.isidentifier():
            raise ValueError("a placeholder is a plain name in braces")
        names.add(name)
    return names


class Command(Server):
    """Any other server, from the templates in a plan. No shell ever sees them."""

    def __init__(
        self, argv: list[str], env: dict[str, str], version_argv: list[str], plan_dir: Path
    ) -> None:
        self.argv, self.env, self.version_argv, self.plan_dir = argv, env, version_argv, plan_dir
        self.program = argv[0]
        templates = [*argv[1:], *env.values()]
        self.controls = frozenset().union(*map(placeholders_in, templates)) - set(PLACEHOLDERS)

    def launch(self, condition: Condition, site: Site) -> Launch:
        values = {
            **condition.factors,
            "host": site.host,
            "port": site.port,
            "root": site.folder / "www",
            "file": site.folder / "www" / FILE_NAME,
            "cert": site.folder / "cert.pem",
            "key": site.folder / "key.pem",
            "cores": site.cores,
            "plan_dir": self.plan_dir,
        }
        return Launch(
            [self.program, *(item.format_map(values) for item in self.argv[1:])],
            {name: text.format_map(values) for name, text in self.env.items()},
        )

    def version(self) -> str:
        said = output_of(*self.version_argv) if self.version_argv else ""
        return said.partition("\n")[0].lstrip("=+-@ ")[:100]  # never a spreadsheet formula
