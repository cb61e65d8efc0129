"""Keeping a value mere text when a client's command goes through ssh, and so through a shell."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from httpstudy.testbed.system.templates import fill

# Any of ssh's flags, and then an option whose value is the next argument.
_OPTION_WITH_VALUE = re.compile(r"-[46AaCfGgKkMNnqsTtVvXxYy]*[BbcDEeFIiJLlmOoPpQRSWw]")
# As much of a shell's line as leaves no quote open.
_CLOSED_QUOTES = re.compile(
    r"""(?: [^'"\\]                # a plain character
          | \\.                    # an escaped one
          | '[^']*'                # text in single quotes
          | "(?:[^"\\]|\\.)*"      # text in double quotes
        )*""",
    re.DOTALL | re.VERBOSE,
)
_MARK = "\0"  # which no argument can hold


def is_ssh(program: str) -> bool:
    return Path(program).name == "ssh"


def remote_command_start(argv: Sequence[str]) -> int:
    """Return the position in ssh's arguments at which the command for the other host begins."""
    position = 1
    past_destination = False
    while position < len(argv):
        argument = argv[position]
        if not argument.startswith("-"):
            if past_destination:
                break
            past_destination = True
        position += 2 if _OPTION_WITH_VALUE.fullmatch(argument) else 1
    return position


def shell_line(template: str, values: Mapping[str, object]) -> str:
    """Return a line for a shell, in which each value is quoted.

    Any quotes that the template has put around a value are closed before it, and opened again.
    """
    marked = fill(template, values, lambda value: _MARK + value + _MARK)
    line, *pieces = marked.split(_MARK)  # then values and the template's text take turns
    for value, text_after in zip(pieces[::2], pieces[1::2], strict=True):
        quote = _open_quote(line)
        line += quote + shlex.quote(value) + quote + text_after
    return line


def _open_quote(line: str) -> str:
    """Return the quotation mark that is still open at the end of a line, or ''."""
    rest = _CLOSED_QUOTES.sub("", line, count=1)
    return rest[:1]
