"""`httpstudy export`: the run table as a file."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from analysis import bundled, wording
from analysis.errors import DataError
from httpstudy.cli.options import STUDY_HELP, add_loading_options, proposing_a_pattern


def register(add_command: Callable[..., ArgumentParser]) -> None:
    """Add the subcommand."""
    parser = add_command("export", help="write the run table as CSV or Parquet")
    parser.add_argument("study", help=STUDY_HELP)
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        metavar="FILE",
        help="a .csv, .csv.gz or .parquet file (default: CSV on standard output)",
    )
    add_loading_options(parser)
    parser.set_defaults(run=_export)


def _export(args: Namespace) -> int:
    from analysis.runs import read_study
    from analysis.runs.export import as_csv, write_table

    study = bundled.locate(args.study)
    with proposing_a_pattern(args):
        if args.out:
            _check_out(args, study)
        runs, notes = read_study(
            study,
            args.pattern,
            columns=args.columns,
            encoding=args.encoding,
            skip_bad=args.skip_bad,
        )
    for note in notes:
        print(note, file=sys.stderr)
    failed = runs["failure"].count()
    if failed:
        print(f"{failed:,} of {len(runs):,} runs have no metrics; see `failure`.", file=sys.stderr)
    if args.out:
        write_table(runs, args.out)
        print(f"Wrote {wording.count(len(runs), 'run')} to {args.out}")
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(as_csv(runs))
    return 0


def _check_out(args: Namespace, study: Path) -> None:
    """Refuse a file of a kind that cannot be written, or one that the study would read."""
    from analysis.readers.columns import Columns
    from analysis.runs.export import check_suffix
    from analysis.runs.overwrite import is_input

    check_suffix(args.out)
    if is_input(args.out, study, args.pattern, Columns.parse(args.columns, args.encoding)):
        raise DataError("this is part of the study; choose another place to write", args.out)
