"""The two sides of a gate: levels of a plan's factor, or git revisions."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from analysis.errors import DataError
from analysis.notebook.parameters import as_selection
from httpstudy.gate.repository import Repository
from httpstudy.testbed.servers.command import CHECKOUT

BASELINE, CANDIDATE = SIDES = 0, 1
ROLES = ("baseline", "candidate")
_SHORT_COMMIT = 12  # digits


class Revision(NamedTuple):
    """A commit, and the folder that is to hold it."""

    repository: Repository
    commit: str
    folder: Path


class Side(NamedTuple):
    """`name` is what a verdict calls it, and `levels` picks its conditions from the plan."""

    name: str
    levels: dict[str, str]
    revision: Revision | None = None


def sides_from(typed: Sequence[str], plan: Path, scratch: Path) -> list[Side]:
    """Return the baseline and the candidate. Revisions are those of the plan's repository."""
    if not all(typed):  # as from a shell variable that was never set
        raise DataError("the baseline or the candidate is empty")
    with_level = ["=" in side for side in typed]
    if all(with_level):
        return [Side(side, _levels_of(side)) for side in typed]
    if any(with_level):
        raise DataError("give two git revisions, or two levels as in build=old build=new")
    repository = Repository.around(plan.parent, Path.cwd())
    sides = []
    for side, name in enumerate(typed):
        commit = repository.commit_of(name)
        short = commit[:_SHORT_COMMIT]
        # Paths of one length, since the size of a process's arguments can change its speed.
        revision = Revision(repository, commit, scratch / str(side))
        shown = short if commit.startswith(name) else f"{name} ({short})"
        sides.append(Side(shown, {CHECKOUT: f"{ROLES[side]} {short}"}, revision))
    return sides


def _levels_of(side: str) -> dict[str, str]:
    """Return a side's level of each factor. It has only one, so a comma is a part of that."""
    advice = f"give each side as a factor and its level, as in build=old, not {side!r}"
    try:
        selection = as_selection(side)
    except DataError:
        raise DataError(advice) from None
    if not selection or not all(selection.values()):
        raise DataError(advice)
    return {factor: ",".join(parts) for factor, parts in selection.items()}
