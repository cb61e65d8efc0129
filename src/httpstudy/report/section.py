"""What the report takes from an executed notebook."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from nbformat import NotebookNode

from analysis.wording import WARNING

IMAGES = ("image/png", "image/jpeg")


@dataclass
class Section:
    """A question with its answer, or with what it `needs`. The rest of the notebook is `cells`."""

    name: str
    title: str
    needs: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    brief: list[tuple[str, str]] = field(default_factory=list)  # a group and its first sentence
    findings: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    figure: NotebookNode | None = None
    further: list[NotebookNode] = field(default_factory=list)  # what else the answer's cells show
    cells: list[NotebookNode] = field(default_factory=list)

    def read(self, notebook: NotebookNode) -> None:
        """Take the answers and the headline figure out of the notebook's cells."""
        self.cells = [cell for cell in notebook.cells if not _tagged(cell, "injected-parameters")]
        code = [cell for cell in self.cells if cell.cell_type == "code"]
        for cell in sorted(code, key=lambda cell: not _tagged(cell, "headline")):
            outputs, cell.outputs = cell.outputs, []
            for output in outputs:
                if about := output.get("metadata", {}).get("httpstudy"):
                    self._take_answer(about, output.data["text/plain"])
                elif not self.figure and output.get("data", {}).keys() & IMAGES:
                    self.figure = output
                elif output.output_type != "error":  # which is how a notebook ends early
                    (self.further if _tagged(cell, "answer") else cell.outputs).append(output)
        plain = [o.get("data", {}).get("text/plain", o.get("text", "")) for o in self.further]
        self.brief = self.brief or [("overall", text.partition("\n")[0]) for text in plain[:1]]
        self.needs = "" if self.findings else self.needs

    def _take_answer(self, about: Mapping[str, Any], text: str) -> None:
        said, *warnings = text.split(f"\n{WARNING}")
        self.needs, self.warnings = about["needs"], self.warnings + warnings
        self.brief += [(group, sentence) for group, sentence in about["brief"]]
        for line in [] if self.needs else said.splitlines():
            group = next((name for name, _ in self.brief if line.startswith(f"{name}: ")), "")
            self.findings.append((group, line.removeprefix(f"{group}: ")))


def _tagged(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())
