"""One self-contained HTML page from executed notebooks: the answers first, code folded away."""

import re
from collections.abc import Mapping
from html import escape
from importlib import resources
from importlib.metadata import version

from nbconvert.filters.markdown_mistune import markdown2html_mistune
from nbformat import NotebookNode

from analysis.report.execute import answer_cell

_LIBRARIES = ("httpstudy", "pandas", "scipy", "statsmodels")


def page(notebooks: Mapping[str, NotebookNode], unanswered: Mapping[str, str]) -> str:
    """The report on `notebooks`. `unanswered` has the runs that each of the others would need."""
    answers = "".join(
        f'<h3><a href="#{name}">{escape(_title(notebook))}</a></h3>'
        + _outputs(answer_cell(notebook))
        for name, notebook in notebooks.items()
    )
    if unanswered:
        needs = "".join(
            f"<li><b>{n}</b> needs {escape(text)}.</li>" for n, text in unanswered.items()
        )
        answers += f"<h3>What this study cannot answer</h3><ul>{needs}</ul>"
    sections = "".join(
        f'<section id="{name}">{"".join(map(_cell, notebook.cells))}</section>'
        for name, notebook in notebooks.items()
    )
    style = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    made = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>httpstudy report</title><style>{style}</style></head><body>"
        f"<h1>httpstudy report</h1><section><h2>Answers</h2>{answers}</section>{sections}"
        f"<footer>Made with {made}.</footer></body></html>\n"
    )


def _title(notebook: NotebookNode) -> str:
    return str(notebook.cells[0].source.splitlines()[0].lstrip("# "))


def _cell(cell: NotebookNode) -> str:
    if cell.cell_type == "markdown":
        one_level_down = re.sub(r"(?m)^#", "##", cell.source)
        return str(markdown2html_mistune(one_level_down))
    if {"parameters", "injected-parameters"} & set(cell.metadata.get("tags", ())):
        return ""
    code = f"<details><summary>code</summary><pre>{escape(cell.source)}</pre></details>"
    return _outputs(cell) + code if cell.outputs else ""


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
