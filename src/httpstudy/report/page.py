"""One self-contained HTML page from executed notebooks: the answers first, code folded away."""

import re
from collections.abc import Mapping, Sequence
from html import escape
from importlib import resources
from importlib.metadata import version
from string import Template

from nbconvert.filters.markdown_mistune import markdown2html_mistune
from nbformat import NotebookNode

from analysis.study import Study
from httpstudy.report.execute import answer_cell
from httpstudy.report.provenance import provenance

_LIBRARIES = ("httpstudy", "pandas", "scipy", "statsmodels")


def page(
    notebooks: Mapping[str, NotebookNode], unanswered: Mapping[str, str], studies: Sequence[Study]
) -> str:
    """The report on `notebooks`. `unanswered` has the runs that each of the others would need."""
    answers = "".join(
        f'<h3 id="answer-{name}">{escape(_title(notebook))}</h3>{_outputs(answer_cell(notebook))}'
        f'<p class="more"><a href="#{name}">Figures and tables</a></p>'
        for name, notebook in notebooks.items()
    )
    if unanswered:
        needs = (
            f"<li><b>{name}</b> needs {escape(text)}.</li>" for name, text in unanswered.items()
        )
        answers += f"<h3>What this study cannot answer</h3><ul>{''.join(needs)}</ul>"
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return Template(template).substitute(
        links=" ".join(f'<a href="#answer-{name}">{name}</a>' for name in notebooks),
        answers=answers,
        sections="".join(
            f'<section id="{name}">{"".join(map(_cell, notebook.cells))}</section>'
            for name, notebook in notebooks.items()
        ),
        provenance="".join(map(provenance, studies)),
        versions=", ".join(f"{name} {version(name)}" for name in _LIBRARIES),
    )


def _title(notebook: NotebookNode) -> str:
    return str(notebook.cells[0].source.splitlines()[0].lstrip("# "))


def _cell(cell: NotebookNode) -> str:
    if cell.cell_type == "markdown":
        one_level_down = re.sub(r"(?m)^#", "##", cell.source)
        return str(markdown2html_mistune(one_level_down))
    if not cell.outputs:
        return ""
    code = f"<details><summary>code</summary><pre>{escape(cell.source)}</pre></details>"
    return _outputs(cell) + code


def _outputs(cell: NotebookNode) -> str:
    parts = []
    for output in cell.outputs:
        data = output.get("data", {})
        text = escape(data.get("text/plain", output.get("text", "")))
        if "image/png" in data:
            image = f'<img alt="{text}" src="data:image/png;base64,{data["image/png"].strip()}">'
            parts.append(f"<figure>{image}<figcaption>{text}</figcaption></figure>")
        elif "text/html" in data:  # from questions.display, which escapes the study's own text
            parts.append(f'<div class="output">{data["text/html"]}</div>')
        else:
            parts.append(f"<pre>{text}</pre>")
    return "".join(parts)
