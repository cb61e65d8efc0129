"""Each table's LaTeX file, and the files in which a notebook's tables stand together."""

from collections.abc import Callable
from pathlib import Path

from analysis.files import replacing
from analysis.notebook.display import Table


class TableFiles:
    """Keeps `TABLE.tex`, `NAME.md` and `NAME.tex` up to date as a notebook shows its tables.

    The name is that of the notebook's answer. Until that is given, a table `cpu-cost-means` is
    taken to be of the notebook `cpu-cost`; it moves if the answer's name says otherwise.
    `output` gives the path of a file, or None if nothing is to be written.
    """

    def __init__(self, output: Callable[[str], Path | None]) -> None:
        self._output = output
        self._tables: dict[str, dict[str, str]] = {}  # each one's text, by the file's suffix
        self._answers: list[str] = []
        self._written: dict[str, str] = {}

    def add_table(self, name: str, table: Table) -> None:
        """Write a table, in place of any earlier one of this name."""
        self._tables[name] = {"md": table.to_markdown(), "tex": table.to_latex()}
        self._write()

    def add_answer(self, name: str) -> None:
        """Take the name of an answer for the notebook's own."""
        self._answers.append(name)
        self._write()

    def _write(self) -> None:
        """Write the files whose text has changed, and remove those that are left with none."""
        wanted = self._texts()
        for name in [*wanted, *self._written.keys() - wanted.keys()]:
            path = self._output(name)
            if path is None or wanted.get(name) == self._written.get(name):
                continue
            if name not in wanted:
                path.unlink(missing_ok=True)
                continue
            with replacing(path) as scratch:
                scratch.write_text(wanted[name], "utf-8")
        self._written = wanted

    def _texts(self) -> dict[str, str]:
        """Return each file's text. A table that has its notebook's name shares that one's file."""
        together: dict[str, list[str]] = {}
        for name, texts in self._tables.items():
            for suffix, text in texts.items():
                together.setdefault(f"{self._notebook_of(name)}.{suffix}", []).append(text)
        alone = {f"{name}.tex": [texts["tex"]] for name, texts in self._tables.items()}
        return {name: "\n\n".join(texts) + "\n" for name, texts in (alone | together).items()}

    def _notebook_of(self, table: str) -> str:
        """Return the first known name that a table's begins with, or else the first of all."""
        candidates = self._answers
        if not candidates:
            candidates = [_without_last_word(name) for name in self._tables]
        for candidate in candidates:
            if table == candidate or table.startswith(f"{candidate}-"):
                return candidate
        return candidates[0]


def _without_last_word(name: str) -> str:
    return name.rsplit("-", 1)[0]
