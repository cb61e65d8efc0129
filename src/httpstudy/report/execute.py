"""Running a notebook through papermill, with the parameters that were typed for it."""

import logging
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat
import papermill
import yaml
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from traitlets.config import Config

from analysis import wording
from analysis.catalogue import Notebook, parameters_cell
from analysis.errors import DataError
from analysis.stats.sample import nearest

KERNEL = Config({"KernelManager": {"transport_encryption": "auto"}})
SHARED = ("data", "pattern", "columns", "select", "skip_bad", "encoding", "out")


def own_parameters(
    typed: Mapping[str, str], notebooks: Mapping[str, Notebook]
) -> dict[str, dict[str, Any]]:
    """What each notebook gets. `y` goes to all that have it, and `crossover.y` to that one."""
    takers: dict[str, list[str]] = {}
    for name, notebook in notebooks.items():
        for parameter in (parameter for parameter in notebook.defaults if parameter not in SHARED):
            for key in (parameter, f"{name}.{parameter}"):
                takers.setdefault(key, []).append(name)
    given: dict[str, dict[str, Any]] = {name: {} for name in notebooks}
    for key in sorted(typed, key=lambda key: "." in key):
        parameter = key.rpartition(".")[2]
        if parameter in SHARED:
            option = "STUDY" if parameter == "data" else f"--{parameter.replace('_', '-')}"
            raise DataError(f"{parameter} holds for the whole report; give it as {option}")
        if key not in takers:
            plain = sorted(name for name in takers if "." not in name)
            hint = nearest(key, takers) or f" They have {wording.listing(plain, 40)}."
            raise DataError(f"no notebook has the parameter {key!r}.{hint}")
        for name in takers[key]:
            given[name][parameter] = _like(notebooks[name].defaults[parameter], typed[key])
    return given


def _like(default: str, text: str) -> Any:
    """Text stays text where the default is, so that `2024_01` and `on` arrive as typed."""
    with suppress(yaml.YAMLError):
        if not default.startswith(("'", '"')):
            return float(text) if re.fullmatch(r"[\d.]+e-?\d+", text) else yaml.safe_load(text)
    return text


def execute(notebook: Notebook, folder: Path, parameters: Mapping[str, Any]) -> NotebookNode:
    """Run one notebook, leaving its executed copy, tables and figures in `folder`."""
    logging.getLogger("papermill").setLevel(logging.ERROR)  # the page names an unknown parameter
    os.environ.setdefault(
        "PYDEVD_DISABLE_FILE_VALIDATION", "1"
    )  # or an old kernel's debugger talks
    source = nbformat.read(notebook.path, as_version=4)
    source.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    if cell := parameters_cell(source.cells):
        cell.metadata.tags = sorted({"parameters", *cell.metadata.get("tags", ())})
    try:
        executed: NotebookNode = papermill.execute_notebook(
            source,
            None,
            parameters={**parameters, "out": str(folder)},
            language="python",
            progress_bar=False,
            config=KERNEL,
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],  # it logs its own shutdown
        )
    except papermill.PapermillExecutionError as error:
        kind = f"{error.ename}: " * (error.ename != DataError.__name__)
        place = notebook.path if notebook.edited else notebook.path.stem
        raise DataError(kind + " ".join(error.evalue.split()), place) from error
    except DeadKernelError as error:
        raise DataError("its kernel died, perhaps for lack of memory", notebook.path) from error
    executed.metadata.papermill.input_path = str(notebook.path)
    folder.mkdir(exist_ok=True)
    nbformat.write(executed, folder / notebook.path.name)
    return executed
