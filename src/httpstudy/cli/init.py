"""`httpstudy init`: the notebooks, copied to where a user can change them."""

import shlex
import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from analysis import bundled, wording
from analysis.errors import DataError
from analysis.files import replacing


def register(add_command: Callable[..., ArgumentParser]) -> None:
    """Add the subcommand."""
    about = "copy the notebooks into a folder, to open or change"
    parser = add_command("init", help=about, description=about)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.set_defaults(run=_init)


def _init(args: Namespace) -> int:
    sources = sorted(bundled.NOTEBOOKS.glob("*.ipynb"))
    changed = [source.name for source in sources if _differs(args.folder / source.name, source)]
    if changed:
        cause = f"would replace your {wording.listing(changed)}; choose another folder"
        raise DataError(cause, args.folder)
    for source in sources:
        with replacing(args.folder / source.name) as scratch:
            shutil.copyfile(source, scratch)
    folder = shlex.quote(str(args.folder))
    print(f"{wording.count(len(sources), 'notebook')} in {args.folder}. Next, run:")
    print(f"  jupyter lab {folder} --LabApp.default_url=/lab/tree/start.ipynb")
    return 0


def _differs(copy: Path, source: Path) -> bool:
    return copy.exists() and copy.read_bytes() != source.read_bytes()
