"""`httpstudy compare`: a verdict for continuous integration."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from httpstudy.cli.study import add_loading_arguments, loading, study_options

if TYPE_CHECKING:
    from analysis.stats.comparison import Comparison


def register(add_command: Callable[..., ArgumentParser]) -> None:
    """Add the subcommand."""
    about = "say whether a candidate is worse than its baseline"
    status = "Exits with 1 on a regression, 2 on unusable input, and otherwise 0."
    parser = add_command("compare", help=about, description=about, epilog=status)
    for side in ("baseline", "candidate"):
        parser.add_argument(side, metavar=side.upper(), help="a study or an exported table")
    parser.add_argument(
        "--study", help="take both sides from this study, each as a selection such as protocol=h2"
    )
    add_judging_arguments(parser, default="requests_per_s, if both have it")
    parser.add_argument("--strict", action="store_true", help="exit with 1 if inconclusive too")
    parser.add_argument("--select", help="factor values to keep, as in 'server=nginx'")
    add_loading_arguments(parser)
    parser.set_defaults(run=_compare)


def add_judging_arguments(parser: ArgumentParser, default: str) -> None:
    """Add what to judge, and how to say it. `metric` becomes a list, or None."""
    parser.add_argument(
        "--metric",
        action="append",
        metavar="NAME",
        help=f"may be repeated (default: {default})",
    )
    parser.add_argument(
        "--tolerance", default="0.05", help="the loss that does not matter (default: 0.05, or 5%%)"
    )
    parser.add_argument("--better", choices=["higher", "lower"], help="for a metric of your own")
    parser.add_argument("--format", choices=["text", "markdown", "json"], default="text")


def tolerance_of(args: Namespace) -> float:
    """`--tolerance` as a share."""
    from analysis.topics.sides import as_tolerance

    return as_tolerance(args.tolerance)


def rendered(
    found: "Comparison", form: str, *, remark: str = "", extra: Mapping[str, Any] | None = None
) -> str:
    """The comparison in a `--format`. `remark` follows its sentence; `extra` are more JSON keys."""
    from httpstudy import verdict

    sentence = f"{found.sentence} {remark}".strip()
    if form == "json":
        return verdict.as_json(found, sentence, extra or {})
    return (verdict.as_markdown if form == "markdown" else verdict.as_text)(found, sentence)


def _compare(args: Namespace) -> int:
    from analysis.errors import DataError
    from analysis.parameters import as_selection, selected
    from analysis.stats.compare import compare
    from analysis.study import open_study
    from analysis.topics.sides import is_selection, shared_metric

    if not (args.baseline and args.candidate):  # as from a shell variable that was never set
        raise DataError("the baseline's or the candidate's path is empty")
    tolerance = tolerance_of(args)
    options = study_options(args)
    sides = args.baseline, args.candidate
    with loading(args):
        if args.study:
            runs = open_study(args.study, **options).runs
            old, new = (selected(runs, as_selection(side)) for side in sides)
        elif chosen := next(filter(is_selection, sides), None):
            cause = "no such file or folder; to compare two selections from a study, add --study"
            raise DataError(cause, chosen)
        else:
            old, new = (open_study(path, **options).runs for path in sides)
    found = compare(old, new, args.metric or shared_metric(old, new), tolerance, better=args.better)
    print(rendered(found, args.format))
    return int(found.verdict == "regression" or (args.strict and found.verdict == "inconclusive"))
