"""The `httpstudy` command. Each module adds its subcommands and imports its work when run."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from analysis.errors import DataError
from httpstudy.cli import compare, gate, measure, report, study


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand. Unusable input is one message and exit status 2."""
    parser = argparse.ArgumentParser(
        prog="httpstudy", description="From raw HTTP benchmark output to answers with intervals."
    )
    parser.add_argument("--version", action="version", version=f"httpstudy {version('httpstudy')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (report, compare, study, measure, gate):
        module.register(commands.add_parser)
    try:
        try:
            args = parser.parse_args(argv)
            return int(args.run(args) or 0)
        finally:
            sys.stdout.flush()  # a closed pipe shows here, where it can be caught, and not at exit
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (DataError, OSError) as error:
        print(f"httpstudy: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
