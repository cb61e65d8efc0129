"""One self-contained HTML page from executed notebooks: the answers first, the rest folded away."""

import base64
import re
import struct
from importlib.metadata import version

import jinja2
from markupsafe import Markup, escape
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

from httpstudy.report import provenance
from httpstudy.report.section import IMAGES, Section
from httpstudy.report.summary import Report

_LIBRARIES = ("httpstudy", "pandas", "scipy", "statsmodels")
_ESTIMATE = re.compile(
    r"([+-]?\d[\d,.]*(?:%|% \w+| [A-Za-z/]+)?) (\((?:[^()]*\d%? to \S+?|no interval)\))"
)


def page(report: Report) -> str:
    """The report as HTML. The template escapes all but what a notebook itself gave as markup."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("httpstudy.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"estimates": _estimates, "markdown": _markdown}
    figures = [row.section for row in report.rows if row.section.figure]
    return templates.get_template("page.html").render(
        report=report,
        headline=min(figures, key=_too_tall, default=None),
        images=IMAGES,
        provenance=provenance,
        versions=", ".join(f"{name} {version(name)}" for name in _LIBRARIES),
    )


def _too_tall(section: Section) -> bool:
    """Whether the figure could not be read on the first screen. A PNG begins with its size."""
    png = section.figure.data.get("image/png") if section.figure else None
    width, height = struct.unpack(">16x2I", base64.b64decode(png)[:24]) if png else (1, 1)
    return bool(height > width)


def _estimates(text: str) -> Markup:
    return Markup(_ESTIMATE.sub(r'<b>\1</b> <span class="bounds">\2</span>', str(escape(text))))


def _markdown(source: str) -> Markup:
    """Without the notebook's title, and with its headings beneath the section's."""
    html = MarkdownWithMath(IPythonRenderer(escape=False, exclude_anchor_links=True)).render(source)
    return Markup(re.sub(r"(</?)h[2-6]\b", r"\1h3", re.sub(r"<h1\b.*?</h1>", "", html)))
