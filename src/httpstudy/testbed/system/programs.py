"""Finding programs, and asking them about themselves."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from httpstudy.testbed.system.templates import fill, hide, placeholders_in, variables_in

_LONGEST_VERSION = 100  # characters


def find_program(name: str) -> str | None:
    """Return a program's path, also from the sbin folders that Debian leaves off a user's PATH."""
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    return str(Path(found).absolute()) if found else None


@cache
def output_of(program: str, *arguments: str) -> str:
    """Return what a program says about itself; empty if it cannot be run."""
    try:
        done = subprocess.run(
            [find_program(program) or program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=20,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return (done.stdout + done.stderr).strip()


def version_from(argv: Sequence[str], values: Mapping[str, object]) -> str:
    """Return the first line that a plan's `version` command prints, without any secret."""
    if not argv:
        return ""
    said = output_of(*(_filled_if_ours(item, values) for item in argv))
    first_line, _, _ = hide(said, variables_in(*argv)).partition("\n")
    return first_line.lstrip("=+-@ ")[:_LONGEST_VERSION]  # never a spreadsheet formula


def _filled_if_ours(item: str, values: Mapping[str, object]) -> str:
    """Return the item filled in, unless its braces name no value: then they are the program's."""
    names = placeholders_in(item)
    is_template = bool(names or variables_in(item))
    return fill(item, values) if is_template and names <= values.keys() else item


def plain_locale() -> dict[str, str]:
    """Return our environment, with numbers and messages as the readers expect them."""
    return {**os.environ, "LC_ALL": "C"}
