"""Reading revisions from the user's git repository, which is never written to."""

import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple, Self

from analysis.errors import DataError

# In a hook, these would point our own commands at the user's checkout.
_LOCATIONS = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
)
_SUBMODULE_MODE = "160000"


class Repository(NamedTuple):
    top: Path

    @classmethod
    def around(cls, *folders: Path) -> Self:
        """Return the repository that holds the first of these folders to be in one."""
        for folder in folders:
            done = _git(folder, "rev-parse", "--show-toplevel")
            if done.returncode == 0:
                return cls(Path(done.stdout.removesuffix("\n")))
        raise DataError(
            "a side with no = is a git revision, and git finds no repository here; give a "
            f"factor's level, as in build=old. git said: {done.stderr.strip()}"
        )

    def commit_of(self, revision: str) -> str:
        """Return a revision's commit. In CI, a branch often exists only as `origin/NAME`."""
        for name in (revision, f"origin/{revision}"):
            found = _git(
                self.top, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"
            )
            if found.returncode == 0:
                return found.stdout.strip()
        if self._say("rev-parse", "--is-shallow-repository").strip() != "true":
            raise DataError(
                f"has no revision {revision}; check its spelling, or fetch it", self.top
            )
        cause = f"this shallow clone lacks {revision}; fetch it with: {_fetching(revision)}"
        raise DataError(cause, self.top)

    def has_uncommitted_changes(self) -> bool:
        """Return whether a tracked file differs from HEAD."""
        status = self._say("--no-optional-locks", "status", "--porcelain", "--untracked-files=no")
        return bool(status)

    def check_out(self, commit: str, folder: Path) -> None:
        """Make `folder` a repository of its own at that commit, with its submodules."""
        folder.mkdir(parents=True, exist_ok=True)
        copy = Repository(folder)
        copy._say("init", "--quiet", "--template=", f"--object-format={self._object_format()}")
        copy._say("fetch", "--quiet", "--depth=1", "--no-tags", "--", str(self.top), commit)
        copy._say("checkout", "--quiet", "--detach", commit)
        for path, its_commit in copy._submodules():
            if not (self.top / path / ".git").exists():
                cause = "this submodule is missing; run git submodule update --init --recursive"
                raise DataError(cause, self.top / path)
            submodule = Repository(self.top / path)
            submodule.check_out(submodule.commit_of(its_commit), folder / path)

    def _object_format(self) -> str:
        return self._say("rev-parse", "--show-object-format").strip()

    def _submodules(self) -> list[tuple[str, str]]:
        """Return the path and the commit of each."""
        found = []
        for entry in self._say("ls-files", "--stage", "-z").split("\0"):
            if entry.startswith(_SUBMODULE_MODE):
                facts, _, path = entry.partition("\t")
                _mode, commit, _stage = facts.split()
                found.append((path, commit))
        return found

    def _say(self, *arguments: str) -> str:
        done = _git(self.top, *arguments)
        if done.returncode != 0:
            raise DataError(f"git {arguments[0]} failed: {done.stderr.strip()}", self.top)
        return done.stdout


def _fetching(revision: str) -> str:
    """Return the command that brings a revision into a shallow clone."""
    name, *steps_back = re.split(r"[~^]", revision.removeprefix("origin/"), maxsplit=1)
    if name in ("HEAD", "@") or re.fullmatch(r"[0-9a-f]{4,39}", name):
        return "git fetch --unshallow origin"
    depth = "--unshallow" if steps_back else "--depth=1"
    return f"git fetch {depth} origin {shlex.quote(f'{name}:refs/remotes/origin/{name}')}"


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if name not in _LOCATIONS}
    try:
        return subprocess.run(
            ["git", "-C", folder, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            env=environment,
        )
    except FileNotFoundError:
        raise DataError("a side with no = is a git revision, and git is not on PATH") from None
