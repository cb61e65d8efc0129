"""The report as files: run what the study can answer, then put everything in place together."""

import os
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from analysis import bundled
from analysis.questions import QUESTIONS, answerable, open_study
from httpstudy.report.execute import answer_text, execute
from httpstudy.report.page import page
from httpstudy.report.placing import put_in_place, spare_own_notebooks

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
    names = [name for name in QUESTIONS if name not in unanswered]
    spare_own_notebooks(out, names)
    for name, needs in unanswered.items():  # first, so that the answers stay on the screen
        announce(name, f"No answer. It needs {needs}.")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".report-", dir=out) as scratch:
        folder, notebooks = Path(scratch), {}
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_KERNELS)) as pool:
            executed = pool.map(lambda name: execute(name, folder, parameters), names)
            for name, notebook in zip(names, executed, strict=True):
                notebooks[name] = notebook
                announce(name, answer_text(notebook))
        (folder / "index.html").write_text(page(notebooks, unanswered, studies), encoding="utf-8")
        put_in_place(folder, studies[0], out)
    return out / "index.html"
