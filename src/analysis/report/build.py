"""The report as files: run what the study can answer, then put everything in place together."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from analysis.errors import DataError
from analysis.questions import QUESTIONS, Study, answerable, open_study
from analysis.report.execute import answer_text, execute
from analysis.report.page import page


def build_report(
    out: Path, parameters: Mapping[str, Any], announce: Callable[[str, str], None]
) -> Path:
    """Write `index.html` and each notebook's files to `out`, announcing each answer as it comes.

    Without `data` among the parameters, each notebook answers its own bundled example.
    """
    study = open_study(**parameters, out=out)
    needs = answerable(study.runs) if any(parameters.values()) else {}
    unanswered = {name: text for name, text in needs.items() if text}
    if len(unanswered) == len(QUESTIONS):
        lacking = "".join(f"\n  {name} needs {text}" for name, text in unanswered.items())
        raise DataError(f"no notebook can answer from these runs:{lacking}", study.path)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".report-", dir=out) as scratch:
        folder, notebooks = Path(scratch), {}
        for name in QUESTIONS:
            if name in unanswered:
                announce(name, f"No answer. It needs {unanswered[name]}.")
            else:
                notebooks[name] = execute(name, folder, parameters)
                announce(name, answer_text(notebooks[name]))
        (folder / "index.html").write_text(page(notebooks, unanswered), encoding="utf-8")
        _put_in_place(folder, study, out)
    return out / "index.html"


def _put_in_place(folder: Path, study: Study, out: Path) -> None:
    files = sorted(folder.iterdir())
    for file in files:
        study.output(file.name)  # refuses to replace the input, before anything has moved
    for file in files:
        file.replace(out / file.name)
