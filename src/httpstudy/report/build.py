"""The report as files: run what the study can answer, then put everything in place together."""

import os
import re
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from analysis import bundled, catalogue, wording
from analysis.catalogue import Notebook
from analysis.study import Study, open_study
from analysis.topics.versus import contenders
from httpstudy.report.execute import execute, own_parameters
from httpstudy.report.page import page
from httpstudy.report.placing import put_in_place, spare_own_notebooks
from httpstudy.report.section import Section
from httpstudy.report.summary import Report

_MOST_KERNELS = 4


def build_report(
    out: Path, loading: Mapping[str, Any], typed: Mapping[str, str], folder: Path | None
) -> Report:
    """Write `index.html` and each notebook's files to `out`.

    `loading` is what `open_study` takes; without it, each notebook answers its bundled example.
    `typed` has notebooks' own parameters, and `folder` a user's notebooks.
    """
    notebooks = {k: n for k, n in catalogue.notebooks(folder).items() if n.report or n.edited}
    own = own_parameters(typed, notebooks)
    if loading:
        studies = [open_study(**loading, out=out)]
        loading = {**loading, "data": studies[0].data}
    else:
        measured = [name for name in bundled.studies() if not name.startswith("published/")]
        studies = [open_study(example=name, out=out) for name in measured]
    sections = [Section(name, n.title, parameters=own[name]) for name, n in notebooks.items()]
    for section, notebook in zip(sections, notebooks.values(), strict=True):
        # The screen knows only what a bundled notebook does with its default parameters.
        screened = loading and not (section.parameters or notebook.edited)
        if not notebook.report:
            section.needs = "JupyterLab, since its metadata sets report to false"
        elif screened and not notebook.may_answer(studies[0].runs):
            section.needs = notebook.needs
    leads = _leads(studies[0]) if loading else []
    sections.sort(key=lambda section: _rank(section, notebooks[section.name], leads))
    spare_own_notebooks(out, [section.name for section in sections if not section.needs])
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".report-", dir=out.resolve()) as scratch:
        _run([s for s in sections if not s.needs], notebooks, loading, Path(scratch))
        answered = sorted((s for s in sections if not s.needs), key=lambda s: not s.brief)
        report = Report(studies, answered, [section for section in sections if section.needs])
        files = {"index.html": Path(scratch, "index.html")}
        files["index.html"].write_text(page(report), encoding="utf-8")
        for section in sorted(answered, key=lambda section: notebooks[section.name].edited):
            home = Path(scratch, section.name)
            for file in filter(Path.is_file, home.rglob("*")):
                name = file.relative_to(home).as_posix()  # a copy may write its original's names
                files[f"{section.name}-{name}" if name in files else name] = file
        put_in_place(files, studies[0], out)
    return report


def _leads(study: Study) -> list[str]:
    """The question that the study is named for, and `versus` if it varies builds or servers."""
    named = re.split(r"[\W_]", study.path.resolve().stem if study.path else "")
    return named + ["versus"] * (contenders(study.runs)[1] != "protocol")


def _rank(section: Section, notebook: Notebook, leads: list[str]) -> tuple[int, int]:
    """One that takes a question, such as a candidate, comes first if given it and else last."""
    asked = (-1 if notebook.asks in section.parameters else 1) if notebook.asks else 0
    return asked, [*leads, section.name].index(section.name)


def _run(
    sections: list[Section],
    notebooks: Mapping[str, Notebook],
    loading: Mapping[str, Any],
    scratch: Path,
) -> None:
    def fill(section: Section) -> str:
        notebook = notebooks[section.name]
        section.read(execute(notebook, scratch / section.name, {**loading, **section.parameters}))
        if lacking := [name for name in loading if name not in notebook.defaults]:
            section.warnings.append(
                f"This notebook has no parameter {wording.listing(lacking)}, so it may not "
                "have analysed the same runs as the others."
            )
        return section.name

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_KERNELS))
    try:  # progress is one growing line, which reads as well in a log as on a terminal
        print(f"Running {wording.count(len(sections), 'notebook')}:", end="", flush=True)
        for job in as_completed([pool.submit(fill, section) for section in sections]):
            print("", job.result(), end="", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
        print(flush=True)
