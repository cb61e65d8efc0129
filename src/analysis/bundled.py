"""The notebooks and studies that come with the package."""

from pathlib import Path

from analysis.errors import DataError

PREFIX = "bundled:"

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the notebooks and each study's reduced table, and in `whole` the raw files of a
# small one. A checkout has all raw files.
ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]
NOTEBOOKS = ROOT / "notebooks"


def studies() -> list[str]:
    """Return the names of the bundled studies, such as `thesis` and `published/kutter-2022`."""
    data = ROOT / "data"
    tables = [*data.glob("*/runs.csv"), *data.glob("published/*/runs.csv")]
    return sorted(table.parent.relative_to(data).as_posix() for table in tables)


def recordings() -> list[str]:
    """Return the names of the examples that no plan took, such as `recordings/leak`."""
    return sorted(f"recordings/{folder.name}" for folder in ROOT.glob("data/recordings/*/"))


def study(name: str) -> Path:
    """Return the folder of a bundled study, with its raw files if this installation has them."""
    names = studies() + recordings()
    if name not in names:
        raise DataError(f"no bundled study is called {name!r}; there are {', '.join(names)}")
    whole = ROOT / "whole" / name
    return whole if whole.is_dir() else ROOT / "data" / name


def table(name: str) -> Path:
    """Return a bundled study's reduced table, which loads far quicker than its raw files."""
    reduced = study(name) / "reduced.csv"
    return reduced if reduced.is_file() else reduced.with_name("runs.csv")


def locate(place: str) -> Path:
    """Return the path that a user means, where `bundled:NAME` is a bundled study."""
    if place.startswith(PREFIX):
        return study(place.removeprefix(PREFIX))
    return Path(place)
