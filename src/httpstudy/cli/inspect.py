"""`httpstudy inspect`: what a path holds, its design, and which notebooks can answer."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from analysis import bundled
from httpstudy.cli.collector import seldom_collecting
from httpstudy.cli.options import STUDY_HELP, add_loading_options, add_roles_option


def register(add_command: Callable[..., ArgumentParser]) -> None:
    """Add the subcommand."""
    parser = add_command("inspect", help="say what the files are, and what they can answer")
    parser.add_argument("path", help=STUDY_HELP)
    add_loading_options(parser)
    add_roles_option(parser)
    parser.set_defaults(run=_inspect)


@seldom_collecting()
def _inspect(args: Namespace) -> int:
    from httpstudy.cli.survey.steps import survey

    path = bundled.locate(args.path)
    for line in survey(path, args.pattern, args.columns, args.encoding, args.roles):
        print(line)
    return 0
