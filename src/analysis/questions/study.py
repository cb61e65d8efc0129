"""A study as a notebook holds it: the chosen runs, where they came from, where output goes."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from analysis import bundled, wording
from analysis.errors import DataError
from analysis.questions.display import Text
from analysis.questions.parameters import as_path, as_selection, as_switch, selected
from analysis.runs import load_runs
from analysis.runs.detail import RawRuns
from analysis.stats.factors import levels, varying_factors
from analysis.stats.flags import failed
from analysis.stats.sample import origin_of
from analysis.wording import WARNING


@dataclass(frozen=True, repr=False)
class Study:
    """`runs` is the run table. Make one with `open_study`, or as `Study(runs)` from your own."""

    runs: pd.DataFrame
    name: str = "The study"
    path: Path | None = None
    out: Path | None = None
    data: str = ""  # with `options`, what `open_study` takes to load it again
    options: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def raw(self) -> RawRuns | None:
        """The runs' raw files, if the study was opened from disk."""
        pattern, columns = (self.options.get(name) or None for name in ("pattern", "columns"))
        return RawRuns(self.path, pattern, columns) if self.path else None

    def output(self, name: str) -> Path | None:
        """Where the file `name` is to be written, if anywhere."""
        if self.out is None:
            return None
        if self.path and (self.out / name).resolve() == self.path.resolve():
            raise DataError("this output would replace the input; choose another out", self.path)
        return self.out / name

    @property
    def warnings(self) -> list[str]:
        """What concerns the study as a whole: its notes, and the runs that have no metrics."""
        lost = self.runs[failed(self.runs)]
        notes = list(self.runs.attrs.get("notes", ()))
        if len(lost):
            causes = wording.listing((cause.rstrip(".") for cause in lost["failure"].unique()), 3)
            notes.append(f"Left out of the study: {wording.count(len(lost), 'run')} ({causes}).")
        return notes

    def _text(self) -> Text:
        runs = self.runs
        size = wording.count(len(runs), f"{origin_of(runs)} run")
        if "repetition" in runs:
            size += f" in {wording.count(runs['repetition'].nunique(), 'repetition')}"
        factors = "; ".join(
            f"{factor}: {wording.listing(map(wording.level, levels(runs[factor])), most=5)}"
            for factor in varying_factors(runs)
        )
        summary = f"{self.name} has {size}." + (f" They differ in {factors}." if factors else "")
        return Text(summary, *(WARNING + warning for warning in self.warnings))

    def __repr__(self) -> str:
        return repr(self._text())

    def _repr_html_(self) -> str:
        return self._text()._repr_html_()


def open_study(
    data: Any = "",
    pattern: Any = "",
    select: Any = "",
    out: Any = "",
    *,
    columns: Any = "",
    skip_bad: Any = False,
    example: str = "thesis",
) -> Study:
    """Load a study from a notebook's parameters. With no `data`, load the bundled `example`."""
    place = as_path("data", data) or bundled.PREFIX + example
    if place.startswith(bundled.PREFIX):
        short = place.removeprefix(bundled.PREFIX)
        path, name = bundled.study(short), f"The bundled study “{short}”"
    else:
        path = Path(place).expanduser()
        name = f"The study “{path.resolve().name}”"
    if isinstance(pattern, dict):
        raise DataError("pattern arrived as a mapping; quote it, since YAML reads {name} as one")
    folder, selection = as_path("out", out), as_selection(select)
    skip = as_switch("skip_bad", skip_bad)
    options = {"pattern": pattern, "select": selection, "columns": columns, "skip_bad": skip}
    runs = load_runs(path, pattern or None, columns=columns or None, skip_bad=skip)
    if selection:
        kept = "; ".join(f"{k} = {wording.listing(values)}" for k, values in selection.items())
        name += f", cut down to {kept},"
    runs = selected(runs, selection)
    origin_of(runs)
    return Study(runs, name, path, Path(folder).expanduser() if folder else None, place, options)
