"""`httpstudy compare`: a verdict for continuous integration."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from analysis.errors import DataError
from httpstudy.cli import options
from httpstudy.cli.collector import seldom_collecting

if TYPE_CHECKING:
    import pandas as pd


def register(add_command: Callable[..., ArgumentParser]) -> None:
    """Add the subcommand."""
    about = "say whether a candidate is worse than its baseline"
    status = "Exits with 0 for no regression, 1 for one, 3 if undecided, and 2 on unusable input."
    parser = add_command("compare", help=about, description=about, epilog=status)
    for side in ("baseline", "candidate"):
        parser.add_argument(side, metavar=side.upper(), help="a study or an exported table")
    parser.add_argument(
        "--study", help="take both sides from this study, each as a selection such as protocol=h2"
    )
    options.add_judging_options(parser, default_metric="the usual one, with all others guarded")
    parser.add_argument("--strict", action="store_true", help="exit with 1, not 3, if inconclusive")
    options.add_select_option(parser)
    options.add_loading_options(parser)
    options.add_roles_option(parser)
    parser.set_defaults(run=_compare)


@seldom_collecting()
def _compare(args: Namespace) -> int:
    from analysis.topics.sides import as_tolerances, compare_as_asked
    from httpstudy.formats import rendered

    if not (args.baseline and args.candidate):  # as from a shell variable that was never set
        raise DataError("the baseline's or the candidate's path is empty")
    tolerances = as_tolerances(args.tolerance or options.DEFAULT_TOLERANCE)
    with options.proposing_a_pattern(args):
        baseline, candidate = _selections(args) if args.study else _studies(args)
    comparison = compare_as_asked(baseline, candidate, args.metric or [], tolerances, args.better)
    print(rendered(comparison, args.format))
    status = options.EXIT_STATUS[comparison.verdict]
    return min(status, 1) if args.strict else status


def _selections(args: Namespace) -> "list[pd.DataFrame]":
    """Return the baseline's and the candidate's runs, where both are parts of `--study`."""
    from analysis.notebook.parameters import as_selection, selected

    runs = _runs_of(args.study, args)
    return [selected(runs, as_selection(side)) for side in (args.baseline, args.candidate)]


def _studies(args: Namespace) -> "list[pd.DataFrame]":
    """Return the baseline's and the candidate's runs, where each is a study of its own."""
    from analysis.topics.sides import is_selection

    paths = [args.baseline, args.candidate]
    for path in paths:
        if is_selection(path):
            cause = "no such file or folder; to compare two selections from a study, add --study"
            raise DataError(cause, path)
    return [_runs_of(path, args) for path in paths]


def _runs_of(path: str, args: Namespace) -> "pd.DataFrame":
    from analysis.notebook.opening import open_study
    from analysis.topics.named_requests import with_named_requests
    from analysis.topics.sides import runs_with_notes

    study = open_study(path, **options.study_options(args))
    return with_named_requests(study, runs_with_notes(study))
