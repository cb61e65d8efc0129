"""`httpstudy report`: every answer that a study gives, as a page with its tables and figures."""

import os
import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from analysis.errors import DataError
from httpstudy.cli import options
from httpstudy.cli.collector import seldom_collecting


def register(add_command: Callable[..., ArgumentParser]) -> None:
    """Add the subcommand."""
    about = "answer a study's questions, and write a page, tables and figures"
    parser = add_command("report", help=about, description=about)
    parser.add_argument(
        "study",
        metavar="STUDY",
        nargs="?",
        help="a folder, a table or bundled:NAME (default: each question's bundled example)",
    )
    parser.add_argument("--out", metavar="DIR", type=Path, default="report", help="default: report")
    options.add_select_option(parser)
    options.add_loading_options(parser)
    options.add_roles_option(parser)
    parser.add_argument(
        "--notebooks",
        metavar="DIR",
        type=Path,
        help="a folder of your own notebooks, which replace bundled ones of the same name",
    )
    parser.add_argument(
        "-p",
        "--parameter",
        metavar=("NAME", "VALUE"),
        nargs="+",
        action="append",
        default=[],
        help="a notebook's own parameter, as in -p between h1.1,h3 or -p crossover.y=latency_p99_s",
    )
    parser.set_defaults(run=_report)


@seldom_collecting()
def _report(args: Namespace) -> int:
    from httpstudy.report.build import build_report
    from httpstudy.report.text import as_text, unheeded_options

    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # this installation's kernel, not the user's own
    study, typed = _study_and_parameters(args)
    loading: dict[str, Any] = {"data": study} if study else {}
    loading.update(options.study_options(args))
    with options.proposing_a_pattern(args):
        report = build_report(args.out, loading, typed, args.notebooks)
    print(f"\n{as_text(report, shutil.get_terminal_size().columns)}")
    print(f"Open {args.out / 'index.html'}")
    for warning in unheeded_options(report):
        print(warning, file=sys.stderr)
    return 0


def _study_and_parameters(args: Namespace) -> tuple[str | None, dict[str, str]]:
    """Return the study, and the text of each parameter by its name.

    `-p` takes `NAME VALUE` or `NAME=VALUE`, so argparse also hands it a STUDY that comes next.
    """
    study, typed = args.study, {}
    for first_word, *further_words in args.parameter:
        name, *values = first_word.split("=", 1) + further_words
        if len(values) == 2 and not study:
            study = values.pop()
        if len(values) != 1:
            raise DataError(f"-p {name} takes one value; quote it if it has spaces")
        typed[name] = values[0]
    return study, typed
