"""From a notebook's parameters to its study."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from analysis import bundled, wording
from analysis.design.columns import origin_of
from analysis.design.roles import with_design
from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.notebook.leftovers import forget_leftovers_on_errors
from analysis.notebook.parameters import (
    as_list,
    as_path,
    as_roles,
    as_selection,
    as_switch,
    is_given,
    selected,
)
from analysis.notebook.study import OTHER_STUDY, Study
from analysis.runs import read_study
from analysis.runs.multi_run_files import without_warm_ups


def open_study(
    data: Any = "",
    pattern: Any = "",
    select: Any = "",
    out: Any = "",
    *,
    columns: Any = "",
    roles: Any = "",
    skip_bad: Any = False,
    encoding: Any = "",
    example: str = "thesis",
) -> Study:
    """Load a study from a notebook's parameters.

    Parameters
    ----------
    data : path or pandas.DataFrame, optional
        A study's folder or table, or `bundled:NAME`. If it is empty, `example` is loaded.
    pattern : str, optional
        Takes the factors from the names of files, as in `{server}/run{repetition}.txt`.
    select : str or dict, optional
        The factors' values to keep, as `server=nginx, file_size_kb=5,100`.
    out : path, optional
        The folder to which answers, tables and figures are written. If it is empty, none is.
    columns, skip_bad, encoding : optional
        As for `load_runs`.
    roles : str or dict, optional
        Overrules the design, as `workers=factor, retries=metric, day=fact, trial=block`.
    example : str, default "thesis"
        A bundled study, or several with commas. The raw files are then those of the first.

    Returns
    -------
    Study
        It has the run table as `.runs`, and its `.design`. `.show` and `.answer` present results.

    Examples
    --------
    >>> study = open_study("bundled:published/kutter-2022", select="scenario=file_size")
    >>> study.design.cell
    ('protocol', 'file_size_kb')
    """
    forget_leftovers_on_errors()
    if isinstance(pattern, dict):
        raise DataError("pattern arrived as a mapping; quote it, since YAML reads {name} as one")
    folder, selection, overruled = as_path("out", out), as_selection(select), as_roles(roles)
    reading: dict[str, Any] = {
        "columns": columns or None,
        "skip_bad": as_switch("skip_bad", skip_bad),
        "encoding": str(encoding or "") or None,
    }
    beside: list[str] = []
    if not is_given(data):
        first, *beside = as_list(example)
        data = bundled.PREFIX + first
    place = "" if isinstance(data, pd.DataFrame) else as_path("data", data)
    path = bundled.locate(place).expanduser() if place else None

    runs, notes = read_study(path or data, pattern or None, **reading)
    if beside:
        runs, notes = _with_examples(runs, notes, beside)
    runs = selected(without_warm_ups(runs, selection), selection)
    if beside and runs["run"].str.startswith(OTHER_STUDY).all():
        return open_study(select=select, out=out, roles=roles, example=",".join(beside))
    origin_of(runs)  # refuses a mix of published and measured numbers
    runs = with_design(runs, overruled)
    runs.attrs["notes"] = notes
    return Study(
        runs,
        name=_name(place, beside, selection),
        path=path,
        out=Path(folder).expanduser() if folder else None,
        data=place,
        options={"pattern": pattern, "select": selection, "roles": roles, **reading},
        notes=notes,
    )


def _name(place: str, beside: Sequence[str], selection: Mapping[str, list[Any]]) -> str:
    """Return the study as the subject of a sentence."""
    if not place:
        name = "The table"
    elif place.startswith(bundled.PREFIX):
        name = f"The bundled study “{place.removeprefix(bundled.PREFIX)}”"
    else:
        name = f"The study “{Path(place).expanduser().resolve().name}”"
    remarks = []
    if beside:
        remarks.append(f"with {wording.listing(f'“{other}”' for other in beside)} beside it")
    if selection:
        kept = [f"{factor} = {wording.listing(values)}" for factor, values in selection.items()]
        remarks.append(f"cut down to {'; '.join(kept)}")
    return f"{name}, {', '.join(remarks)}," if remarks else name


def _with_examples(
    runs: pd.DataFrame, notes: tuple[Doubt, ...], names: Sequence[str]
) -> tuple[pd.DataFrame, tuple[Doubt, ...]]:
    """Return the runs and notes with those of more bundled studies.

    The `run` of each further study leads to its folder from that of the first.
    """
    tables = [runs]
    for name in names:
        other, own_notes = read_study(bundled.table(name))
        folders = f"{OTHER_STUDY}{name}/" + other["run"]
        tables.append(other.drop(columns="reduced_by").assign(run=folders))
        notes += own_notes
    whole = pd.concat(tables, ignore_index=True)
    whole["server"] = pd.Categorical(whole["server"], whole["server"].unique())  # in this order
    return whole, notes
