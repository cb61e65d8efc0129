"""Writing a table as CSV or Parquet, whole or not at all."""

import gzip
import re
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
    if suffix == ".parquet":
        content = _as_export(frame).to_parquet(index=False)
    elif suffix == ".gz":
        content = gzip.compress(as_csv(frame), mtime=0)
    else:
        content = as_csv(frame)
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def as_csv(frame: pd.DataFrame) -> bytes:
    """Return the CSV that `write_table` writes."""
    safe = _as_export(frame).rename(columns=_escaped)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(_escaped)
    text: str = safe.to_csv(index=False, lineterminator="\n")
    return text.encode()


def check_suffix(path: Path) -> None:
    """Refuse a name that says no format which we write."""
    if not path.name.lower().endswith(SUFFIXES):
        raise DataError(f"the name must end in one of {', '.join(SUFFIXES)}", path)


def unescaped(text: str) -> str:
    """Return a cell as it was before `write_table` guarded it."""
    return text.removeprefix("'") if _FORMULA.match(text) else text


def _escaped(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _as_export(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the table to write. A run table is marked, so that its folders are not read again."""
    frame = frame.drop(columns="table_line", errors="ignore")  # it is true of one file only
    is_run_table = "run" in frame or set(METRICS) <= set(frame.columns)
    if is_run_table:
        from importlib.metadata import version  # not above, since it is slow to import

        return frame.assign(reduced_by=f"httpstudy {version('httpstudy')}")
    return frame
