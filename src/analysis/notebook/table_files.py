"""The Markdown and LaTeX files in which a notebook's tables stand together."""

from collections.abc import Callable
from pathlib import Path

from analysis.files import replacing
from analysis.notebook.display import Table

_FORMATS = {"md": Table.to_markdown, "tex": Table.to_latex}


class TableFiles:
    """Keeps `NAME.md` and `NAME.tex` up to date as a notebook shows its tables.

    The name is that of the notebook's answer. Until that is given, a table `cpu-cost-means` is
    taken to be of the notebook `cpu-cost`; it moves if the answer's name says otherwise.
    `output` gives the path of a file, or None if nothing is to be written.
    """

    def __init__(self, output: Callable[[str], Path | None]) -> None:
        self._output = output
        self._tables: dict[str, Table] = {}
        self._answers: list[str] = []
        self._written: dict[str, list[Table]] = {}

    def add_table(self, name: str, table: Table) -> None:
        """Write a table, in place of any earlier one of this name."""
        self._tables[name] = table
        self._write()

    def add_answer(self, name: str) -> None:
        """Take the name of an answer for the notebook's own."""
        self._answers.append(name)
        self._write()

    def _write(self) -> None:
        """Write the files whose tables have changed, and remove those that are left with none."""
        wanted: dict[str, list[Table]] = {}
        for name, table in self._tables.items():
            wanted.setdefault(self._notebook_of(name), []).append(table)
        for notebook in [*wanted, *self._written.keys() - wanted.keys()]:
            if wanted.get(notebook) != self._written.get(notebook):
                self._write_files(notebook, wanted.get(notebook, []))
        self._written = wanted

    def _notebook_of(self, table: str) -> str:
        """Return the first known name that a table's begins with, or else the first of all."""
        candidates = self._answers
        if not candidates:
            candidates = [_without_last_word(name) for name in self._tables]
        for candidate in candidates:
            if table == candidate or table.startswith(f"{candidate}-"):
                return candidate
        return candidates[0]

    def _write_files(self, notebook: str, tables: list[Table]) -> None:
        for suffix, convert in _FORMATS.items():
            path = self._output(f"{notebook}.{suffix}")
            if path is None:
                continue
            if not tables:
                path.unlink(missing_ok=True)
                continue
            with replacing(path) as scratch:
                scratch.write_text("\n\n".join(map(convert, tables)) + "\n", "utf-8")


def _without_last_word(name: str) -> str:
    return name.rsplit("-", 1)[0]
