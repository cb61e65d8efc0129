"""`httpstudy report` and `httpstudy init`."""

import os
import shutil
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from analysis import bundled, wording
from analysis.errors import DataError
from analysis.files import replacing
from httpstudy.cli.study import add_loading_arguments, loading


def register(add_command: Callable[..., ArgumentParser]) -> None:
    """Add both subcommands."""
    about = "answer a study's questions, and write a page, tables and figures"
    report = add_command("report", help=about, description=about)
    report.add_argument("study", metavar="STUDY", nargs="?", help="default: the bundled studies")
    report.add_argument("--out", metavar="DIR", type=Path, default="report", help="default: report")
    report.add_argument("--select", help="factor values to keep, as in 'server=nginx'")
    add_loading_arguments(report)
    report.set_defaults(run=_report)

    about = "copy the notebooks into a folder, to open or change"
    init = add_command("init", help=about, description=about)
    init.add_argument("folder", metavar="DIR", type=Path)
    init.set_defaults(run=_init)


def _report(args: Namespace) -> None:
    from httpstudy.report.build import build_report

    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # this installation's kernel, not the user's own
    options = {name: getattr(args, name) for name in ("pattern", "select", "columns", "skip_bad")}
    given = {name: value for name, value in ({"data": args.study} | options).items() if value}
    with loading(args.columns):
        print(f"Open {build_report(args.out, given, _announce)}")


def _announce(name: str, answer: str) -> None:
    print(name)
    width = min(shutil.get_terminal_size().columns, 100)
    paragraphs = answer.splitlines()
    findings = [text for text in paragraphs if not text.startswith(wording.WARNING)]
    # `health` sums up the runs' faults; the page has each one beside the answers that it touches.
    if name != "health" and (warnings := len(paragraphs) - len(findings)):
        paragraphs = [*findings, f"({wording.count(warnings, 'warning')}: see the page)"]
    for paragraph in paragraphs:
        indent = "      " if paragraph.startswith(wording.WARNING) else "  "
        print(textwrap.fill(paragraph, width, initial_indent=indent, subsequent_indent=indent))
    print(flush=True)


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
    print(
        f"{wording.count(len(copies), 'notebook')} in {args.folder}. Open them with `jupyter lab`."
    )
