"""Running one notebook through papermill."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.manager import KernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from analysis.errors import DataError
from httpstudy.report.catalogue import Notebook, parameters_cell
from httpstudy.report.kernels import KERNEL

_KERNEL_OPTIONS = (
    "--IPKernelApp.log_level=CRITICAL",  # it logs its own shutdown
    # Searching all of pandas and matplotlib for garbage again and again takes a tenth of the time.
    "--IPKernelApp.exec_lines=__import__('gc').set_threshold(100_000)",
)


def execute(
    notebook: Notebook, folder: Path, parameters: Mapping[str, Any], shared: KernelManager
) -> NotebookNode:
    """Return a notebook with its outputs, and leave that, its tables and figures in `folder`.

    A user's own gets a fresh kernel in place of the `shared` one, since it may change anything.
    """
    logging.getLogger("papermill").setLevel(logging.ERROR)  # the page names an unknown parameter
    os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")  # or an old debugger talks
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each core has a kernel already
    try:
        executed: NotebookNode = papermill.execute_notebook(
            _ready_for_papermill(notebook.path),
            None,
            parameters={**parameters, "out": str(folder)},
            language="python",
            progress_bar=False,
            km=None if notebook.edited else shared,
            config=KERNEL,
            extra_arguments=list(_KERNEL_OPTIONS),
        )
    except papermill.PapermillExecutionError as error:
        cause = " ".join(error.evalue.split())
        if error.ename != DataError.__name__:
            cause = f"{error.ename}: {cause}"
        raise DataError(cause, notebook.path if notebook.edited else notebook.path.stem) from error
    except DeadKernelError as error:
        raise DataError("its kernel died, perhaps for lack of memory", notebook.path) from error
    executed.metadata.papermill.input_path = str(notebook.path)
    folder.mkdir(exist_ok=True)
    nbformat.write(executed, folder / notebook.path.name)
    return executed


def _ready_for_papermill(path: Path) -> NotebookNode:
    """Return a notebook with our kernel, and with the tag `parameters` if its author forgot it."""
    notebook: NotebookNode = nbformat.read(path, as_version=4)
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    cell = parameters_cell(notebook.cells)
    if cell:
        cell.metadata.tags = sorted({"parameters", *cell.metadata.get("tags", ())})
    return notebook
