"""`httpstudy inspect` and `httpstudy export`."""

import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from analysis.bundled import locate
from analysis.errors import DataError
from analysis.wording import count

_PATH_HELP = "a study's folder, a table, one raw file or bundled:NAME"


def register(add_command: Callable[..., ArgumentParser]) -> None:
    """Add both commands."""
    inspect = add_command("inspect", help="say what the files are, and what they can answer")
    inspect.add_argument("path", help=_PATH_HELP)
    add_loading_arguments(inspect)
    inspect.set_defaults(run=_inspect)

    export = add_command("export", help="write the run table as CSV or Parquet")
    export.add_argument("study", help=_PATH_HELP)
    export.add_argument(
        "-o",
        "--out",
        type=Path,
        metavar="FILE",
        help="a .csv, .csv.gz or .parquet file (default: CSV on standard output)",
    )
    add_loading_arguments(export)
    export.set_defaults(run=_export)


def add_loading_arguments(parser: ArgumentParser) -> None:
    """The options that every command passes on to `load_runs`."""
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


def study_options(args: Namespace) -> dict[str, Any]:
    """Those options of `open_study` that were given."""
    names = ("pattern", "select", "columns", "encoding", "skip_bad")
    return {name: value for name in names if (value := getattr(args, name))}


@contextmanager
def loading(args: Namespace) -> Iterator[None]:
    """Load studies as a command does: with the missing pattern named, and no Python warning."""
    from analysis.runs.load import NoPatternError, UnmatchedFilesWarning
    from analysis.runs.survey import proposed_options

    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", category=UnmatchedFilesWarning
        )  # the study's notes repeat it
        try:
            yield
        except NoPatternError as error:
            options = error.path and proposed_options(Path(error.path), args.columns, args.encoding)
            if not options:
                raise
            cause = "no runs.csv here, so a pattern must take the factors from the names of files."
            advice = f"Try {options}, which `httpstudy inspect` on this folder explains"
            raise DataError(f"{cause} {advice}", error.path) from None


def _inspect(args: Namespace) -> None:
    from analysis.catalogue import answerable
    from analysis.runs.survey import survey

    for line in survey(locate(args.path), args.pattern, args.columns, answerable, args.encoding):
        print(line)


def _export(args: Namespace) -> None:
    from analysis.readers.columns import Columns
    from analysis.runs import load_runs
    from analysis.runs.export import as_csv, check_suffix, write_table
    from analysis.runs.load import is_input

    study, columns = locate(args.study), Columns.parse(args.columns, args.encoding)
    if args.out:
        check_suffix(args.out)
    with loading(args):
        if args.out and is_input(args.out, study, args.pattern, columns):
            raise DataError("this is part of the study; choose another place to write", args.out)
        runs = load_runs(
            study,
            args.pattern,
            columns=args.columns,
            encoding=args.encoding,
            skip_bad=args.skip_bad,
        )
    for note in runs.attrs["notes"]:
        print(note, file=sys.stderr)
    if failed := runs["failure"].count():
        print(f"{failed:,} of {len(runs):,} runs have no metrics; see `failure`.", file=sys.stderr)
    if args.out:
        write_table(runs, args.out)
        print(f"Wrote {count(len(runs), 'run')} to {args.out}")
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(as_csv(runs))
