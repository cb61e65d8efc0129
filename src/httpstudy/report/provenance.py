"""Where a report's runs came from."""

from collections.abc import Iterator

import pandas as pd

from analysis import wording
from analysis.stats.factors import split
from analysis.stats.flags import start_times
from analysis.study import Study

_FACTS = {
    "source": "printed in",
    "machine": "machine",
    "tool": "load generator",
    "server_cores": "server cores",
    "client_cores": "client cores",
    "reduced_by": "reduced by",
}
_STORED = ("plan.toml", "provenance.json")
_MOST_CHARACTERS = 200_000


def stored(study: Study) -> Iterator[tuple[str, str]]:
    """The names and texts of the files that hold the study's plan and set-up."""
    for path in [study.path / name for name in _STORED] if study.path else []:
        if path.is_file() and not path.is_symlink():  # a link could pull any file into the page
            with path.open(encoding="utf-8-sig", errors="replace") as stream:
                yield path.name, stream.read(_MOST_CHARACTERS)


def facts(runs: pd.DataFrame) -> dict[str, str]:
    """What the runs record of the machine, the tools and the hour."""

    def values(column: pd.Series) -> str:
        return wording.listing(map(wording.level, column.dropna().unique()), most=6)

    found = {name: values(runs[column]) for column, name in _FACTS.items() if column in runs}
    if (times := start_times(runs)) is not None:
        found["taken"] = f"{times.min():%Y-%m-%d %H:%M} to {times.max():%Y-%m-%d %H:%M} UTC"
    if "server_version" in runs:
        for server, rows in split(runs, ["server"] if "server" in runs else []):
            found[f"version of {server.get('server', 'the server')}"] = values(
                rows["server_version"]
            )
    return {name: text for name, text in found.items() if text}
