"""The `httpstudy` command.

Each subcommand has a module whose `register` adds it. It imports the library only when it runs,
so that `--help` does not wait for pandas.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import Any

from analysis.errors import DataError
from httpstudy.cli import compare, export, gate, init, inspect, measure, report

_UNUSABLE_INPUT = 2
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand, and return its exit status. Unusable input is one message and 2."""
    try:
        return _run(argv)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (DataError, OSError) as error:
        print(f"httpstudy: {error}", file=sys.stderr)
        return _UNUSABLE_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED


def _run(argv: Sequence[str] | None) -> int:
    try:
        args = _parser().parse_args(argv)
        status: int = args.run(args)
        return status
    finally:
        sys.stdout.flush()  # a closed pipe shows here, where it can be caught, and not at exit


class _Version(argparse.Action):
    """Like argparse's own, but it looks the version up only when that is asked for."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"httpstudy {version('httpstudy')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="httpstudy", description="From raw HTTP benchmark output to answers with intervals."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (report, init, compare, inspect, export, measure, gate):
        module.register(commands.add_parser)
    return parser
