"""The report as files: run what the study can answer, then put everything in place together."""

import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path
from typing import Any

import nbformat

from analysis import bundled, topics, wording
from analysis.notebook.opening import open_study
from analysis.notebook.study import Study
from httpstudy.report import catalogue
from httpstudy.report.catalogue import Notebook, displaced
from httpstudy.report.execute import execute
from httpstudy.report.kernels import Kernels
from httpstudy.report.page import page
from httpstudy.report.placing import PAGE, files_kept_apart, put_in_place, spare_others_files
from httpstudy.report.scratch import scratch_folder
from httpstudy.report.section import Section
from httpstudy.report.summary import Report
from httpstudy.report.typed_parameters import own_parameters

_MOST_KERNELS = 4
_LEADS_THE_BUNDLED = "replication"
_SHOWN_NAME = re.compile(r"""\.show\(\s*["']([\w.-]+)["']""")


def build_report(
    out: Path, loading: Mapping[str, Any], typed: Mapping[str, str], folder: Path | None
) -> Report:
    """Write `index.html` and each notebook's files to `out`, and return what the page says.

    `loading` is what `open_study` takes; without it, each notebook answers its bundled example.
    `typed` has notebooks' own parameters, and `folder` a user's notebooks.
    """
    notebooks = {
        name: notebook
        for name, notebook in catalogue.notebooks(folder).items()
        if notebook.report or notebook.edited
    }
    parameters = own_parameters(typed, notebooks)
    if loading:
        study = open_study(**loading, out=out)
        studies = [study]
        loading = {**loading, "data": study.data}
        sections = _sections(notebooks, parameters, study)
    else:
        measured = [name for name in bundled.studies() if not name.startswith("published/")]
        studies = [_bundled_study(name, out) for name in measured]
        sections = _sections(notebooks, parameters, study=None)

    to_run = [section for section in sections if not section.needs]
    with scratch_folder(out, notebooks) as scratch:
        foreseen = [name for section in to_run for name in _foreseen(notebooks[section.name])]
        spare_others_files(out, [PAGE, *foreseen])
        _run_all(to_run, notebooks, loading, scratch)
        report = _report_of(studies, sections)
        put_in_place(_files_of(report, notebooks, scratch), studies[0], out, scratch)
    return report


def _bundled_study(name: str, out: Path) -> Study:
    """Return a study for the page's provenance, which needs none of its raw files."""
    reduced = open_study(bundled.table(name), out=out)
    return replace(reduced, name=f"The bundled study “{name}”", path=bundled.study(name))


def _sections(
    notebooks: Mapping[str, Notebook], parameters: Mapping[str, dict[str, Any]], study: Study | None
) -> list[Section]:
    """Return a section for each notebook, in the page's order. One that `needs` is not to run."""
    sections = []
    giving_way = displaced(notebooks, study.runs) if study else {}
    for name, notebook in notebooks.items():
        if name in giving_way and not notebook.edited and set(parameters[name]) <= {"y"}:
            needs = giving_way[name]
        else:
            needs = _needs(notebook, parameters[name], study)
        sections.append(Section(name, notebook.title, needs, parameters[name]))
    leads = _leads(study, notebooks) if study else [_LEADS_THE_BUNDLED]
    return sorted(sections, key=lambda section: _rank(section, notebooks[section.name], leads))


def _needs(notebook: Notebook, parameters: Mapping[str, Any], study: Study | None) -> str:
    """Return what a notebook plainly lacks, or "" if only running it can tell."""
    if not notebook.report:
        return "JupyterLab, since its metadata sets report to false"
    if study is None or parameters or notebook.edited:
        return ""  # the quick test knows only what a bundled notebook does by default
    return "" if notebook.may_answer(study.runs) else notebook.needs


def _leads(study: Study, notebooks: Mapping[str, Notebook]) -> list[str]:
    """Return the questions that the study was taken or named for, then `versus` for builds.

    That holds for servers too, and for any other factor but the protocol.
    """
    leads = [name for name, notebook in notebooks.items() if notebook.is_the_question(study.runs)]
    if study.path:
        leads += re.split(r"[\W_]", study.path.resolve().stem)
    _, compared, _ = topics.contenders(study.runs)
    if compared != "protocol":
        leads.append("versus")
    return leads


def _rank(section: Section, notebook: Notebook, leads: list[str]) -> tuple[int, int]:
    """Return a section's place. One that takes a question is first if given it, and else last."""
    place = leads.index(section.name) if section.name in leads else len(leads)
    if not notebook.asks:
        return 0, place
    if notebook.asks in section.parameters:
        return -1, place
    return 1, place


def _foreseen(notebook: Notebook) -> list[str]:
    """Return the files that a notebook's code names. Any other is checked once it is written."""
    cells = nbformat.read(notebook.path, as_version=4).cells
    shown = _SHOWN_NAME.findall("\n".join(cell.source for cell in cells))
    own = [f"{notebook.path.stem}.{suffix}" for suffix in ("ipynb", "csv", "md", "tex")]
    return own + [f"{name}.{suffix}" for name in shown for suffix in ("csv", "tex", "pdf", "png")]


def _run_all(
    sections: Sequence[Section],
    notebooks: Mapping[str, Notebook],
    loading: Mapping[str, Any],
    scratch: Path,
) -> None:
    """Fill the sections. Progress is one growing line, which reads well in a log too."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_KERNELS))
    kernels = Kernels()

    def fill(section: Section) -> None:
        notebook, parameters = notebooks[section.name], {**loading, **section.parameters}
        with kernels.lent() as kernel:
            section.read(execute(notebook, scratch / section.name, parameters, kernel))
        section.note_unheeded([name for name in loading if name not in notebook.defaults])

    try:
        print(f"Running {wording.count(len(sections), 'notebook')}:", end="", flush=True)
        names = {pool.submit(fill, section): section.name for section in sections}
        for job in as_completed(names):
            job.result()  # raises what the notebook did
            print("", names[job], end="", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
        kernels.close()
        print(flush=True)


def _report_of(studies: list[Study], sections: Sequence[Section]) -> Report:
    answered = [section for section in sections if not section.needs]
    answered.sort(key=lambda section: not section.brief)  # those with nothing to say come last
    return Report(studies, answered, [section for section in sections if section.needs])


def _files_of(report: Report, notebooks: Mapping[str, Notebook], scratch: Path) -> dict[str, Path]:
    """Write the page, and return it with the files of the notebooks that answered."""
    bundled_first = sorted(report.answered, key=lambda section: notebooks[section.name].edited)
    files = files_kept_apart([scratch / section.name for section in bundled_first])
    sections = {section.name: section for section in report.answered}
    for name, path in files.items():
        notebook, *own_name = path.relative_to(scratch).parts
        sections[notebook].files["/".join(own_name)] = name
    (scratch / PAGE).write_text(page(report), encoding="utf-8")
    return {PAGE: scratch / PAGE, **files}
