"""The placeholder `{checkout}`: a factor whose levels the command gives, and not the plan."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from httpstudy.testbed.plan.migration import Document
from httpstudy.testbed.servers.base import Server
from httpstudy.testbed.servers.command import CHECKOUT, Command


def working_tree(plan_dir: Path) -> dict[object, Path]:
    """Return the one checkout of a plan that no gate runs: the repository that the plan is in."""
    tops = (folder for folder in (plan_dir, *plan_dir.parents) if (folder / ".git").exists())
    return {"working tree": next(tops, plan_dir)}


def with_checkouts(
    document: Document, servers: Mapping[str, Server], checkouts: Mapping[object, Path]
) -> Document:
    """Return the document with the checkouts as levels, and tell the servers their folders.

    A plan that gives `checkout` levels of its own keeps them, as for any other factor.
    """
    tables = [document.defaults, *(scenario.keys for scenario in document.scenarios.values())]
    if any(CHECKOUT in table for table in tables):
        return document
    commands = [server for server in servers.values() if isinstance(server, Command)]
    takers = [command for command in commands if CHECKOUT in command.controls]
    for command in takers:
        command.checkouts = checkouts
    if not takers:
        return document
    return replace(document, defaults=document.defaults | {CHECKOUT: list(checkouts)})
