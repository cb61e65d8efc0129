"""`httpstudy report` and `httpstudy init`."""

import os
import shlex
import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from analysis import bundled, wording
from analysis.errors import DataError
from analysis.files import replacing
from httpstudy.cli.study import add_loading_arguments, loading, study_options


def register(add_command: Callable[..., ArgumentParser]) -> None:
    """Add both subcommands."""
    about = "answer a study's questions, and write a page, tables and figures"
    report = add_command("report", help=about, description=about)
    study = "a folder, a table or bundled:NAME (default: each question's bundled example)"
    report.add_argument("study", metavar="STUDY", nargs="?", help=study)
    report.add_argument("--out", metavar="DIR", type=Path, default="report", help="default: report")
    report.add_argument("--select", help="factor values to keep, as in 'server=nginx'")
    add_loading_arguments(report)
    own = "a folder of your own notebooks, which replace bundled ones of the same name"
    report.add_argument("--notebooks", metavar="DIR", type=Path, help=own)
    report.add_argument(
        "-p",
        "--parameter",
        metavar=("NAME", "VALUE"),
        nargs="+",
        action="append",
        default=[],
        help="a notebook's own parameter, as in -p between h1.1,h3 or -p crossover.y=latency_p99_s",
    )
    report.set_defaults(run=_report)

    about = "copy the notebooks into a folder, to open or change"
    init = add_command("init", help=about, description=about)
    init.add_argument("folder", metavar="DIR", type=Path)
    init.set_defaults(run=_init)


def _report(args: Namespace) -> None:
    from httpstudy.report.build import build_report
    from httpstudy.report.summary import as_text

    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # this installation's kernel, not the user's own
    typed = _typed_parameters(args)
    given = ({"data": args.study} if args.study else {}) | study_options(args)
    with loading(args):
        report = build_report(args.out, given, typed, args.notebooks)
    print(f"\n{as_text(report, shutil.get_terminal_size().columns)}")
    print(f"Open {args.out / 'index.html'}")


def _typed_parameters(args: Namespace) -> dict[str, str]:
    """`-p` takes one word or two, so argparse also hands it a STUDY that comes after them."""
    typed = {}
    for given in args.parameter:
        name, *words = given[0].split("=", 1) + given[1:]
        if len(words) == 2 and not args.study:
            args.study = words.pop()
        if len(words) != 1:
            raise DataError(f"-p {name} takes one value; quote it if it has spaces")
        typed[name] = words[0]
    return typed


def _init(args: Namespace) -> None:
    copies = {args.folder / source.name: source for source in bundled.NOTEBOOKS.glob("*.ipynb")}
    changed = [
        copy.name
        for copy, source in sorted(copies.items())
        if copy.exists() and copy.read_bytes() != source.read_bytes()
    ]
    if changed:
        cause = f"would replace your {wording.listing(changed)}; choose another folder"
        raise DataError(cause, args.folder)
    for copy, source in copies.items():
        with replacing(copy) as scratch:
            shutil.copyfile(source, scratch)
    print(f"{wording.count(len(copies), 'notebook')} in {args.folder}. Next, run:")
    print(
        f"  jupyter lab {shlex.quote(str(args.folder))} --LabApp.default_url=/lab/tree/start.ipynb"
    )
