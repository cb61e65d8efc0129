"""Running a question as its notebook does, without a kernel."""

import re

import nbformat

from analysis import bundled


def everything(question):
    """What the question's notebook shows, cell by cell."""
    notebook = nbformat.read(bundled.NOTEBOOKS / f"{question.name}.ipynb", as_version=4)
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    calls = re.findall(rf"^{question.name}\.(\w+)\(\)$", code, re.MULTILINE)
    return [shown for call in calls if (shown := getattr(question, call)()) is not None]
