"""Writing a table as CSV or Parquet, whole or not at all."""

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
    if "run" in frame or set(METRICS) <= set(frame.columns):
        frame = frame.assign(reduced_by=f"httpstudy {version('httpstudy')}")
    with replacing(path) as scratch:
        if path.suffix.lower() == ".parquet":
            frame.to_parquet(scratch, index=False)
            return
        safe = frame.rename(columns=_escaped)
        for name in safe.select_dtypes(exclude=["number", "bool"]):
            safe[name] = safe[name].map(_escaped)
        packing = {"method": "gzip", "mtime": 0, "filename": ""}
        with scratch.open("wb") as stream:
            compression = packing if path.suffix.lower() == ".gz" else None
            safe.to_csv(stream, index=False, lineterminator="\n", compression=compression)


def check_suffix(path: Path) -> None:
    """Refuse a name that says no format which we write."""
    if not path.name.lower().endswith(SUFFIXES):
        raise DataError(f"the name must end in one of {', '.join(SUFFIXES)}", path)


def unescaped(text: str) -> str:
    """A cell as it was before `write_table` guarded it."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _escaped(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
