"""Running the bundled notebooks through papermill."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import papermill
from nbformat import NotebookNode
from traitlets.config import Config

from analysis import bundled
from analysis.errors import DataError

KERNEL = Config({"KernelManager": {"transport_encryption": "auto"}})


def execute(name: str, folder: Path, parameters: Mapping[str, Any]) -> NotebookNode:
    """Run one notebook, leaving its executed copy, table and figures in `folder`."""
    try:
        notebook: NotebookNode = papermill.execute_notebook(
            bundled.NOTEBOOKS / f"{name}.ipynb",
            folder / f"{name}.ipynb",
            parameters={**parameters, "out": str(folder)},
            progress_bar=False,
            request_save_on_cell_execute=False,
            config=KERNEL,
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],  # it logs its own shutdown
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == DataError.__name__:
            raise DataError(error.evalue) from error
        raise
    return notebook


def answer_cell(notebook: NotebookNode) -> NotebookNode:
    """The cell that is tagged as the notebook's answer."""
    cells: list[NotebookNode] = notebook.cells
    return next(cell for cell in cells if "answer" in cell.metadata.get("tags", ()))


def answer_text(notebook: NotebookNode) -> str:
    """The answer and its warnings, a paragraph to a line."""
    return str(answer_cell(notebook).outputs[-1].data["text/plain"])
