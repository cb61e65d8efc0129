"""The options that several commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from analysis.errors import DataError

STUDY_HELP = "a study's folder, a table, one raw file or bundled:NAME"
DEFAULT_TOLERANCE = 0.05
EXIT_STATUS = {"no regression": 0, "regression": 1, "inconclusive": 3}
_OF_OPEN_STUDY = ("pattern", "select", "columns", "encoding", "skip_bad", "roles")


def add_loading_options(parser: ArgumentParser) -> None:
    """Add the options that say how a study's files are read."""
    parser.add_argument(
        "--pattern",
        help="take the factors from names, as in '{server}/{protocol}_c{connections}.txt'",
    )
    parser.add_argument(
        "--columns",
        help="our names for a table's own, as in 'latency_mean_s=elapsed:ms, failed=exitcode!=0'",
    )
    parser.add_argument(
        "--encoding", help="of text that is not UTF-8 and has no byte-order mark, as in cp1252"
    )
    parser.add_argument(
        "--skip-bad", action="store_true", help="leave out runs with bad files instead of stopping"
    )


def add_select_option(parser: ArgumentParser) -> None:
    """Add the option that keeps some of the runs."""
    parser.add_argument("--select", help="factor values to keep, as in 'server=nginx'")


def add_roles_option(parser: ArgumentParser) -> None:
    """Add the option that overrules the design."""
    parser.add_argument(
        "--roles",
        help="call a column a factor, block, metric or fact, as in 'workers=factor, day=fact'",
    )


def add_judging_options(parser: ArgumentParser, default_metric: str) -> None:
    """Add what to judge, and how to say it. All but the format become lists, or None."""
    parser.add_argument(
        "--metric",
        action="append",
        metavar="NAME",
        help=f"may be repeated (default: {default_metric})",
    )
    parser.add_argument(
        "--tolerance",
        action="append",
        help="the loss that does not matter, for all metrics or for each (default: 0.05, or 5%%)",
    )
    parser.add_argument(
        "--better",
        action="append",
        choices=["higher", "lower"],
        help="for the metrics of your own, or for each",
    )
    parser.add_argument("--format", choices=["text", "markdown", "json"], default="text")


def study_options(args: Namespace) -> dict[str, Any]:
    """Return those arguments of `open_study` that were given as options."""
    return {name: getattr(args, name) for name in _OF_OPEN_STUDY if getattr(args, name)}


@contextmanager
def proposing_a_pattern(args: Namespace) -> Iterator[None]:
    """Load studies within this, and the error for a missing pattern names one that would do."""
    from analysis.runs.find import NoPatternError

    try:
        yield
    except NoPatternError as error:
        from httpstudy.cli.survey.proposals import proposed_options

        if not error.path:
            raise
        options = proposed_options(Path(error.path), args.columns, args.encoding)
        if not options:
            raise
        cause = "no runs.csv here, so a pattern must take the factors from the names of files."
        advice = f"Try {options}, which `httpstudy inspect` on this folder explains"
        raise DataError(f"{cause} {advice}", error.path) from None
