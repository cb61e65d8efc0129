"""Writing a table as CSV or Parquet, whole or not at all."""

import gzip
import re
from importlib.metadata import version
from os import PathLike
from pathlib import Path

import pandas as pd

from analysis.errors import DataError
from analysis.files import replacing
from analysis.vocabulary import METRICS

SUFFIXES = (".csv", ".csv.gz", ".parquet")

# What a spreadsheet would run. Text that already starts with our apostrophe gets one more.
_FORMULA = re.compile(r"['\s]*+[=+\-@]")


def write_table(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write `frame` without its index, in the format that the name's ending asks for.

    A run table, which has a `run` column or every metric, gains `reduced_by`. In CSV, text
    that a spreadsheet would take for a formula gets an apostrophe, which `load_runs` removes.
    """
    path = Path(path)
    check_suffix(path)
    suffix = path.suffix.lower()
    content = _marked(frame).to_parquet(index=False) if suffix == ".parquet" else as_csv(frame)
    content = gzip.compress(content, mtime=0) if suffix == ".gz" else content
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def as_csv(frame: pd.DataFrame) -> bytes:
    """The CSV that `write_table` writes."""
    safe = _marked(frame).rename(columns=_escaped)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(_escaped)
    text: str = safe.to_csv(index=False, lineterminator="\n")
    return text.encode()


def check_suffix(path: Path) -> None:
    """Refuse a name that says no format which we write."""
    if not path.name.lower().endswith(SUFFIXES):
        raise DataError(f"the name must end in one of {', '.join(SUFFIXES)}", path)


def unescaped(text: str) -> str:
    """A cell as it was before `write_table` guarded it."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _escaped(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _marked(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.drop(columns="table_line", errors="ignore")  # it is true of one file only
    if "run" in frame or set(METRICS) <= set(frame.columns):
        return frame.assign(reduced_by=f"httpstudy {version('httpstudy')}")
    return frame
