"""What the report takes from an executed notebook."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, NamedTuple

from nbformat import NotebookNode

from analysis import wording
from analysis.notebook.findings import Finding

IMAGES = ("image/png", "image/jpeg")
_FORMATS = {".tex": "LaTeX", ".ipynb": "notebook"}


class Overview(NamedTuple):
    """An answer's numbers in a table of words, and the `files` that hold it."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    all_rows: int  # of which `rows` may be only the first
    files: list[str]


@dataclass
class Section:
    """A question with its answer, or with what it `needs`. The rest of the notebook is `cells`."""

    name: str
    title: str
    needs: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    unheeded: list[str] = field(default_factory=list)  # the report's parameters that it lacks
    findings: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    overview: Overview | None = None
    figure: NotebookNode | None = None
    further: list[NotebookNode] = field(default_factory=list)  # what else the answer's cells show
    cells: list[NotebookNode] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # what the report calls each that it wrote

    def links(self, names: Iterable[str]) -> dict[str, str]:
        """Return where the report has these files of the notebook, under their formats' names."""
        links = {}
        for name in names:
            if name in self.files:
                suffix = PurePath(name).suffix
                links[_FORMATS.get(suffix, suffix[1:].upper())] = self.files[name]
        return links

    def read(self, notebook: NotebookNode) -> None:
        """Take the answers and the headline figure out of the notebook's cells."""
        self.cells = [cell for cell in notebook.cells if not _tagged(cell, "injected-parameters")]
        code = [cell for cell in self.cells if cell.cell_type == "code"]
        headline_first = sorted(code, key=lambda cell: not _tagged(cell, "headline"))
        for cell in headline_first:
            self._take_outputs(cell)
        if self.findings:  # a notebook that ends after one answer has still given that
            self.needs = ""

    def note_unheeded(self, parameters: list[str]) -> None:
        """Keep the report's parameters that the notebook lacks, and warn of any."""
        self.unheeded = parameters
        if parameters:
            self.warnings.append(
                f"This notebook has no parameter {wording.listing(parameters)}, so it may not "
                "have read the same runs as the others, or not in the same way."
            )

    def _take_outputs(self, cell: NotebookNode) -> None:
        """Take out what the section shows unfolded, and leave the cell its other outputs."""
        left = []
        for output in cell.outputs:
            answer = output.get("metadata", {}).get("httpstudy")
            if answer:
                self.findings += [Finding.from_json(each) for each in answer["findings"]]
                self.warnings += answer["warnings"]
                self.needs = answer["needs"]
                if "overview" in answer:
                    self.overview = Overview(**answer["overview"])
            elif not self.figure and any(kind in output.get("data", {}) for kind in IMAGES):
                self.figure = output
            elif output.output_type == "error":  # which is how a notebook ends early
                continue
            elif _tagged(cell, "answer"):
                self.further.append(output)
            else:
                left.append(output)
        cell.outputs = left

    @property
    def brief(self) -> list[Finding]:
        """Each group's first sentence. Without `study.answer`, the first line of what is shown."""
        if self.findings:
            return [finding.first_sentence() for finding in self.findings if finding.group]
        if self.further:
            first_line, _, _ = plain_text(self.further[0]).partition("\n")
            return [Finding(first_line)]
        return []


def plain_text(output: NotebookNode) -> str:
    """Return an output as text, whether it was displayed or printed."""
    return str(output.get("data", {}).get("text/plain", output.get("text", "")))


def _tagged(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())
