"""Where a report's runs came from."""

import pandas as pd

from analysis import wording
from analysis.checks.flags import start_times
from analysis.design.cells import split
from analysis.notebook.study import Study
from analysis.secrets import masked

_FACT_NAMES = {
    "source": "printed in",
    "machine": "machine",
    "tool": "load generator",
    "server_cores": "server cores",
    "client_cores": "client cores",
    "reduced_by": "reduced by",
}
_STORED = ("plan.toml", "provenance.json")
_MOST_CHARACTERS = 200_000


def stored(study: Study) -> dict[str, str]:
    """Return the texts of the files that hold the study's plan and set-up, masked, by name."""
    if study.path is None:
        return {}
    texts = {}
    for name in _STORED:
        path = study.path / name
        if path.is_file() and not path.is_symlink():  # a link could pull any file into the page
            with path.open(encoding="utf-8-sig", errors="replace") as stream:
                texts[name] = masked(stream.read(_MOST_CHARACTERS))
    return texts


def facts(runs: pd.DataFrame) -> dict[str, str]:
    """Return what the runs record of the machine, the tools and the hour."""
    found = {name: _values(runs[column]) for column, name in _FACT_NAMES.items() if column in runs}
    times = start_times(runs)
    if times is not None:
        found["taken"] = f"{times.min():%Y-%m-%d %H:%M} to {times.max():%Y-%m-%d %H:%M} UTC"
    if "server_version" in runs:
        for levels, rows in split(runs, ["server"] if "server" in runs else []):
            server = levels.get("server", "the server")
            found[f"version of {server}"] = _values(rows["server_version"])
    return {name: text for name, text in found.items() if text}


def _values(column: pd.Series) -> str:
    return wording.listing(map(wording.level, column.dropna().unique()), most=6)
