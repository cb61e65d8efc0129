"""One self-contained HTML page from executed notebooks: the answers first, the rest folded away."""

import base64
import re
import struct
from importlib.metadata import version

import jinja2
from markupsafe import Markup, escape
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode

from analysis.notebook.display import FILES
from analysis.notebook.findings import Finding, unfolded
from httpstudy.report import provenance
from httpstudy.report.section import IMAGES, Section, plain_text
from httpstudy.report.summary import Report

_LIBRARIES = ("httpstudy", "pandas", "scipy", "statsmodels")
_PNG_SIZE = struct.Struct(">16x2I")  # the width and height, after the first 16 bytes
_ESTIMATE = Markup('<b>{}</b> <span class="bounds">{}</span>')
_CODE = re.compile("`(.*?)`")
_TITLE = re.compile(r"<h1\b.*?</h1>")
_HEADING_TAG = re.compile(r"(</?)h[2-6]\b")


def page(report: Report) -> str:
    """Return the report as HTML. All is escaped but what a notebook itself gave as markup."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("httpstudy.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        emphasised=_emphasised,
        emphasised_cell=_emphasised_cell,
        markdown=_markdown,
        plain_text=plain_text,
        unfolded=unfolded,
        with_code=_with_code,
    )
    return templates.get_template("page.html").render(
        report=report,
        headline=_headline(report),
        images=IMAGES,
        files_key=FILES,
        provenance=provenance,
        versions=", ".join(f"{name} {version(name)}" for name in _LIBRARIES),
    )


def _headline(report: Report) -> Section | None:
    """Return the section whose figure the first screen shows: the first that can be read there."""
    with_figure = [row.section for row in report.rows if row.section.figure]
    for section in with_figure:
        if section.figure and not _is_taller_than_wide(section.figure):
            return section
    return with_figure[0] if with_figure else None


def _is_taller_than_wide(figure: NotebookNode) -> bool:
    if "image/png" not in figure.data:
        return False
    width, height = _PNG_SIZE.unpack_from(base64.b64decode(figure.data["image/png"]))
    return bool(height > width)


def _emphasised(finding: Finding) -> Markup:
    """Return a finding's text as HTML, with its estimates in bold and their bounds set off."""
    html, rest = Markup(), finding.text
    for estimate in finding.estimates:
        before, found, rest = rest.partition(f"{estimate.value} {estimate.bounds}")
        html += before
        if found:  # a text that was cut short lacks its later ones
            html += _ESTIMATE.format(estimate.value, estimate.bounds)
    return html + rest


def _emphasised_cell(text: str) -> Markup:
    return _emphasised(Finding.of(text, group="", origin=""))


def _with_code(text: str) -> Markup:
    """Return a text as HTML, with what stands between backticks set as code."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(text))))


def _markdown(source: str) -> Markup:
    """Return a cell as HTML, less the notebook's title, with its headings below the section's."""
    html = MarkdownWithMath(IPythonRenderer(escape=False, exclude_anchor_links=True)).render(source)
    return Markup(_HEADING_TAG.sub(r"\1h3", _TITLE.sub("", html)))
