"""Where a report's runs came from."""

from html import escape

import pandas as pd

from analysis import wording
from analysis.study import Study
from analysis.stats.factors import split
from analysis.stats.flags import start_times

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


def provenance(study: Study) -> str:
    """HTML: the study's summary, what its runs record, and its plan and set-up folded away."""
    rows = "".join(
        f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>"
        for name, text in _facts(study.runs).items()
    )
    stored = ""
    for path in [study.path / name for name in _STORED] if study.path else []:
        if path.is_file() and not path.is_symlink():  # a link could pull any file into the page
            with path.open(encoding="utf-8-sig", errors="replace") as stream:
                text = escape(stream.read(_MOST_CHARACTERS))
            stored += f"<details><summary>{path.name}</summary><pre>{text}</pre></details>"
    table = f'<table class="facts">{rows}</table>' if rows else "<p>It records no provenance.</p>"
    return study._repr_html_() + table + stored


def _facts(runs: pd.DataFrame) -> dict[str, str]:
    def values(column: pd.Series) -> str:
        return wording.listing(map(wording.level, column.dropna().unique()), most=6)

    facts = {name: values(runs[column]) for column, name in _FACTS.items() if column in runs}
    if (times := start_times(runs)) is not None:
        facts["taken"] = f"{times.min():%Y-%m-%d %H:%M} to {times.max():%Y-%m-%d %H:%M} UTC"
    if "server_version" in runs:
        for server, rows in split(runs, ["server"] if "server" in runs else []):
            facts[f"version of {server.get('server', 'the server')}"] = values(
                rows["server_version"]
            )
    return {name: text for name, text in facts.items() if text}
