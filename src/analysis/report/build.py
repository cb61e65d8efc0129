"""The report as files: run what the study can answer, then put everything in place together."""

import os
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from analysis import bundled
from analysis.questions import QUESTIONS, Study, answerable, open_study
from analysis.report.execute import answer_text, execute
from analysis.report.page import page

_MOST_KERNELS = 4


def build_report(
    out: Path, parameters: Mapping[str, Any], announce: Callable[[str, str], None]
) -> Path:
    """Write `index.html` and each notebook's files to `out`, announcing each answer as it comes.

    With no parameters, each notebook answers its own bundled example.
    """
    if parameters:
        studies = [open_study(**parameters, out=out)]
        parameters = {**parameters, "data": studies[0].data}
        unanswered = {name: text for name, text in answerable(studies[0].runs).items() if text}
    else:
        measured = [name for name in bundled.studies() if not name.startswith("published/")]
        studies, unanswered = [open_study(example=name, out=out) for name in measured], {}
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".report-", dir=out) as scratch:
        folder, notebooks = Path(scratch), {}
        names = [name for name in QUESTIONS if name not in unanswered]
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_KERNELS)) as pool:
            executed = pool.map(lambda name: execute(name, folder, parameters), names)
            for name, notebook in zip(names, executed, strict=True):
                notebooks[name] = notebook
                announce(name, answer_text(notebook))
        for name, needs in unanswered.items():
            announce(name, f"No answer. It needs {needs}.")
        (folder / "index.html").write_text(page(notebooks, unanswered, studies), encoding="utf-8")
        _put_in_place(folder, studies[0], out)
    return out / "index.html"


def _put_in_place(folder: Path, study: Study, out: Path) -> None:
    files = sorted(folder.iterdir())
    for file in files:
        study.output(file.name)  # refuses to replace the input, before anything has moved
    for file in files:
        file.replace(out / file.name)
