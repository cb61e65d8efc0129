"""`httpstudy compare`: a verdict for continuous integration."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from analysis.wording import WARNING
from httpstudy.cli.study import add_loading_arguments, loading, study_options

if TYPE_CHECKING:
    from analysis.stats.compare import Comparison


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
    parser.add_argument("--metric", metavar="NAME", help="default: requests_per_s, if both have it")
    parser.add_argument(
        "--tolerance", default="0.05", help="the loss that does not matter (default: 0.05, or 5%%)"
    )
    parser.add_argument("--better", choices=["higher", "lower"], help="for a metric of your own")
    parser.add_argument("--format", choices=["text", "markdown", "json"], default="text")
    parser.add_argument("--strict", action="store_true", help="exit with 1 if inconclusive too")
    parser.add_argument("--select", help="factor values to keep, as in 'server=nginx'")
    add_loading_arguments(parser)
    parser.set_defaults(run=_compare)


def _compare(args: Namespace) -> int:
    from analysis.errors import DataError
    from analysis.parameters import as_number, as_selection, selected
    from analysis.stats.compare import compare
    from analysis.study import open_study
    from analysis.topics.sides import is_selection, shared_metric

    if not (args.baseline and args.candidate):  # as from a shell variable that was never set
        raise DataError("the baseline's or the candidate's path is empty")
    tolerance = as_number("tolerance", args.tolerance, least=0, below=1)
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
    print(_as_json(found) if args.format == "json" else _in_words(found, args.format))
    return int(found.verdict == "regression" or (args.strict and found.verdict == "inconclusive"))


def _in_words(found: "Comparison", form: str) -> str:
    from analysis.display import Table
    from analysis.markup import markdown_text

    caption = f"{found.y}: geometric means, and candidate ÷ baseline with 95% bounds for all cells."
    table = Table(caption, found.table)
    warnings = [WARNING + text for text in found.warnings]
    if form == "markdown":
        listed = "\n".join(f"- {markdown_text(text)}" for text in warnings)
        parts = [f"**{markdown_text(found.sentence)}**", table.to_markdown(), listed]
    else:
        parts = [found.sentence, table.to_text(), "\n".join(warnings)]
    return "\n\n".join(filter(None, parts))


def _as_json(found: "Comparison") -> str:
    answer = {
        "verdict": found.verdict,
        "metric": found.y,
        "better": found.better,
        "tolerance": found.tolerance,
        "repetitions": found.repetitions,
        "sentence": found.sentence,
        "warnings": list(found.warnings),
        "cells": json.loads(found.table.to_json(orient="records", double_precision=15)),
    }
    return json.dumps(answer, indent=2)
