"""The columns that place a run in a history, and the names by which a table's own are known."""

import re

import pandas as pd

# A history's point is one night, or one commit. Its runs share these added columns.
POINT, WHEN, COMMIT = "Point", "When", "Commit"

_HASH = re.compile(r"[0-9a-fA-F]{6,64}")
_COMMIT_NAME = re.compile(
    r"(?:\w+_)?(?:commit|sha1?|rev|revision|changeset)(?:_(?:id|sha|hash|short))?|(?:git_)?hash"
)
_RELEASE_NAME = re.compile(r"(?:build|version|release|tag|pipeline|job)(?:_(?:id|no|nr|number))?")
_ABOUT_COMMIT = re.compile(r"(?:\w+_)?(?:author|committer|message|msg|subject|title|pr|branch)")


def commit_column(runs: pd.DataFrame) -> str:
    """Return the column that names each run's commit, or "". Of several it is the most varied."""
    return _most_varied(runs, _COMMIT_NAME)


def release_column(runs: pd.DataFrame) -> str:
    """Return the column that numbers each run's build or version, or ""."""
    return _most_varied(runs, _RELEASE_NAME)


def describes_the_code(name: str) -> bool:
    """Return whether a column says which code ran, or who wrote it, and so is no set-up."""
    return any(names.fullmatch(name) for names in (_COMMIT_NAME, _RELEASE_NAME, _ABOUT_COMMIT))


def are_hashes(texts: pd.Series) -> bool:
    """Return whether labels are hashes, which have no order of their own."""
    return all(_HASH.fullmatch(text) for text in texts.dropna().unique())


def as_labels(column: pd.Series) -> pd.Series:
    """Return a column as text, with whole numbers free of a `.0` and blanks left blank."""

    def label(value: object) -> str:
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        return str(value).removesuffix("+00:00").removesuffix(" 00:00:00")

    return column.astype(object).map(label, na_action="ignore")


def _most_varied(runs: pd.DataFrame, names: re.Pattern[str]) -> str:
    counts = {name: runs[name].nunique() for name in runs if names.fullmatch(str(name))}
    varied = [name for name in counts if counts[name] > 1]
    return str(max(varied, key=lambda name: counts[name], default=""))
