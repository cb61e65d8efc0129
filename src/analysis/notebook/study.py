"""A study as a notebook holds it: the chosen runs, where they came from, where output goes."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from analysis import bundled, wording
from analysis.checks.flags import failed
from analysis.design.cells import levels
from analysis.design.columns import GROUP, REPETITION, ROLES, origin_of, with_columns
from analysis.design.roles import Design, Role, design_of, stated_roles, with_design
from analysis.doubts import Doubt
from analysis.errors import DataError, Unanswered
from analysis.files import json_object, replacing
from analysis.notebook.answers import Answer, shown_doubts, shown_notes
from analysis.notebook.display import Picture, Table, Text
from analysis.notebook.excerpt import RawFile, find_raw_file
from analysis.notebook.findings import Finding
from analysis.notebook.fitting import ANSWER, place_name
from analysis.notebook.overview import GivenOverview, Overview, overview_of
from analysis.notebook.sentences import GivenSaying, Saying, findings
from analysis.notebook.table_files import TableFiles
from analysis.readers.columns import Columns
from analysis.runs import RawRuns
from analysis.runs.export import write_table

OTHER_STUDY = "../"  # how the `run` of an example beside the first begins
_FILE_DPI = 200


@dataclass(frozen=True, repr=False)
class Study:
    """The runs that a notebook works on. `open_study` makes one.

    Attributes
    ----------
    runs : pandas.DataFrame
        The run table. Its column `Roles` says how the columns of your own were read.
    notes : tuple of str
        Remarks on the study as a whole, from loading it.
    """

    runs: pd.DataFrame
    name: str = "The study"
    path: Path | None = None
    out: Path | None = None
    data: str = ""  # with `options`, what `open_study` takes to load it again
    options: dict[str, Any] = field(default_factory=dict)
    notes: tuple[Doubt, ...] = ()

    def __post_init__(self) -> None:
        if ROLES not in self.runs:
            object.__setattr__(self, "runs", with_design(self.runs, {}))

    @property
    def title(self) -> str:
        """The `name` as a heading has it, without the comma that leads on to a verb."""
        return self.name.rstrip(",")

    @cached_property
    def _table_files(self) -> TableFiles:
        return TableFiles(self.output)

    @cached_property
    def design(self) -> Design:
        """Which column is what, the cells, and whether the runs pair up."""
        return design_of(self.runs)

    @cached_property
    def raw(self) -> RawRuns | None:
        """The runs' raw files, if the study was opened from disk."""
        if self.path is None:
            return None
        columns = Columns.parse(self.options.get("columns") or None, self.options.get("encoding"))
        return RawRuns(self.path, self.options.get("pattern") or None, columns)

    def raw_file(self, kind: str, among: pd.DataFrame | None = None) -> RawFile:
        """Find one raw file to look into.

        Parameters
        ----------
        kind : {"pmap", "lsof", "perf", "client", "requests"}
            The tool that wrote it. `requests` is a client's log of single requests.
        among : pandas.DataFrame, optional
            The runs to search. By default, all.

        Returns
        -------
        RawFile
            The first such file of up to 32 MiB. It can be read as a path, shows its first lines,
            and has its row of the run table as `.run`. It is false if there is none.
        """
        runs = self.runs if among is None else among
        if self.data.startswith(bundled.PREFIX) and "run" in runs:
            runs = runs[~runs["run"].astype(str).str.startswith(OTHER_STUDY)]
        return find_raw_file(self.raw, kind, runs)

    def show(self, name: str, thing: Any, caption: str = "") -> Picture | Table | Text:
        """Show a figure or a table, and write it to `out`.

        Parameters
        ----------
        name : str
            The name of its files. A figure gives `NAME.pdf` and `NAME.png`. A table gives
            `NAME.csv` and `NAME.tex`, and joins the `.md` and `.tex` files that bear the name of
            the answer.
        thing : figure, axes, grid or pandas.DataFrame
            What to show.
        caption : str, optional
            What it is.

        Returns
        -------
        Picture or Table
            A picture has `.figure`, and a table has `.to_markdown()` and `.to_latex()`.
        """
        if not isinstance(thing, pd.DataFrame):
            return self._show_figure(name, thing.figure, caption)
        if thing.empty:
            return Text("These runs give nothing to show here.")
        return self._show_table(name, thing, caption)

    def _show_figure(self, name: str, figure: Any, caption: str) -> Picture:
        from matplotlib import pyplot

        from analysis.plot.finishing import finish

        pyplot.close(figure)  # or Jupyter would show it a second time
        finish(figure)
        if self.out is None:
            return Picture(caption or name, figure)
        picture = Picture(caption or name, figure, [f"{name}.pdf", f"{name}.png"])
        for kind, content in picture.render(["png", "pdf"], _FILE_DPI).items():
            path = self.output(f"{name}.{kind}")
            assert path
            with replacing(path) as scratch:
                scratch.write_bytes(content)
        return picture

    def _show_table(self, name: str, frame: pd.DataFrame, caption: str) -> Table:
        if frame.columns.nlevels > 1 or frame.columns.name:  # its headings are a factor's values
            headings = frame.columns.to_frame().itertuples(index=False)
            frame = frame.set_axis([place_name(levels) for levels in headings], axis=1)
        index_has_meaning = any(frame.index.names)
        frame = frame.reset_index(drop=not index_has_meaning)
        frame = frame.drop(columns=["result", ROLES], errors="ignore").dropna(axis=1, how="all")
        caption = caption or name
        if "origin" not in frame and "published" not in frame:
            caption += f" ({origin_of(self.runs)})"
        if self.out is None:
            return Table(f"{caption}.", frame)
        table = Table(f"{caption}.", frame, [f"{name}.csv", f"{name}.tex"])
        self._write_csv(name, frame)
        self._table_files.add_table(name, table)
        return table

    def _write_csv(self, name: str, table: pd.DataFrame) -> None:
        path = self.output(f"{name}.csv")
        if path:
            write_table(table, path)

    def answer(
        self,
        name: str,
        table: pd.DataFrame,
        *sayings: GivenSaying,
        overview: GivenOverview | None = None,
        needs: str = "",
    ) -> Answer:
        """Put a table of answers in words, with the warnings that matter, and write it to `out`.

        Parameters
        ----------
        name : str
            The notebook's name. The table is written as `NAME.csv`, and all tables that the
            notebook shows, before or after, as `NAME.md` and `NAME.tex`.
        table : pandas.DataFrame
            The answers, as `fit_each` returns them.
        *sayings : str, pandas.DataFrame, or a pair of both
            A template for `table`, another table of results, or a table with its template. With
            none, each result says itself. In `"A request takes [{interval:ms} with {protocol}]."`
            the part in brackets is repeated for each row of a group, `{interval}` is the estimate
            with its bounds, and any other field is a column.
        overview : dict, or a pair of a table and a dict, optional
            Templates for the headings and cells of a table with a row for each group, as in
            `{"{protocol}": "{interval:ms}"}`. A template under the heading `""` names the rows
            otherwise. With two rows or more, it is shown in place of all sentences but the first,
            and is written as `NAME-overview`.
        needs : str, optional
            The runs that an answer takes. If there is nothing to say, this is said instead, and
            the notebook ends without an error.

        Returns
        -------
        Answer
            It shows itself, and has each group's `.findings` and the `.warnings`.
        """
        self._write_csv(name, _answer_table(table))
        self._table_files.add_answer(name)
        said = [Saying.of(given, table) for given in sayings or [""]]
        found = findings(said, origin_of(self.runs))
        worded = [saying.rows for saying in said]
        notes = shown_notes([table, *worded], self.warnings, answered=bool(found))
        with_results = [rows for rows in worded if "result" in rows] or [table]
        warnings = notes + shown_doubts(with_results, notes)
        if found:
            return self._answer(name, found, warnings, overview_of(overview or {}, table))

        from IPython.display import display

        display(Answer(found, warnings, needs or _needs(name)))
        raise Unanswered

    def _answer(
        self, name: str, found: list[Finding], warnings: list[Doubt], overview: Overview | None
    ) -> Answer:
        if overview is None:
            return Answer(found, warnings)
        repeated = {*overview.groups, ""}  # a remark on the groups goes with them
        found = [each._replace(is_folded=each.group in repeated) for each in found]
        table = self._show_table(f"{name}-overview", overview.words, overview.caption)
        return Answer(found, warnings, overview=table)

    def output(self, name: str) -> Path | None:
        """Return where the file `name` is to be written, if anywhere."""
        if self.out is None:
            return None
        if self.path and os.path.realpath(self.out / name) == os.path.realpath(self.path):
            raise DataError("this output would replace the input; choose another out", self.path)
        return self.out / name

    @property
    def warnings(self) -> list[Doubt]:
        """What concerns the study as a whole: its notes, and the runs that have no metrics."""
        lost = self.runs[failed(self.runs)]
        if lost.empty:
            return list(self.notes)
        causes = wording.listing((cause.rstrip(".") for cause in lost["failure"].unique()), 3)
        text = f"Left out of the study: {wording.count(len(lost), 'run')} ({causes})."
        return [*self.notes, Doubt(text, "failed runs")]

    @property
    def summary(self) -> str:
        """The study's size and design, in words."""
        runs, design = self.runs, self.design
        size = wording.count(len(runs), f"{origin_of(runs)} run")
        if REPETITION in runs:
            size += f" in {wording.count(runs[REPETITION].nunique(), 'repetition')}"
        sentences = [f"{self.name} has {size}."]
        if design.factors:
            factors = [f"{factor}: {_some_levels(runs[factor])}" for factor in design.factors]
            sentences.append(f"They differ in {'; '.join(factors)}.")
        pairing = "pair up by repetition" if design.paired else "do not pair up"
        sentences.append(f"They make {wording.count(len(design.cells), 'cell')}, and {pairing}.")
        guessed = self._own_columns_that_part_nothing()
        if guessed:
            sentences.append(f"No factor is {wording.listing(guessed)}; roles can change that.")
        return " ".join(sentences)

    def _own_columns_that_part_nothing(self) -> list[str]:
        return [
            f"{name} (a {role})"
            for name, role in stated_roles(self.runs).items()
            if role is not Role.FACTOR and name in self.runs and self.runs[name].nunique() > 1
        ]

    def __repr__(self) -> str:
        return repr(Text(self.summary, asides=self.warnings))

    def _repr_html_(self) -> str:
        return Text(self.summary, asides=self.warnings)._repr_html_()


def _some_levels(column: pd.Series) -> str:
    return wording.listing(map(wording.level, levels(column)), most=5)


def _needs(name: str) -> str:
    """Return the runs that a bundled notebook takes, as its metadata words them."""
    about = json_object(bundled.NOTEBOOKS / f"{name}.ipynb").get("metadata", {})
    return str(about.get("httpstudy", {}).get("needs", "other runs"))


def _answer_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table of answers as `NAME.csv` has it."""
    plain = table.drop(columns=[GROUP, ROLES, "result"], errors="ignore").reset_index(drop=True)
    return with_columns(plain, ANSWER)
