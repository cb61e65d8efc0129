"""Tables of text as Markdown, LaTeX and HTML, with whatever they hold kept as text."""

import html
import re
from collections.abc import Iterable, Sequence

_LATEX_ESCAPES = str.maketrans(
    {
        **{mark: "\\" + mark for mark in "&%$#_{}"},
        **{mark: "{" + mark + "}" for mark in "[]*"},  # after \\ these would be its options
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_MARKDOWN_MARK = re.compile(r"[\\`*_\[\]|$~]")
_WRAP_FROM = 30  # characters; a wider column of text is set as paragraphs


def _one_line(text: str) -> str:
    return " ".join(text.split())


def markdown_text(text: str) -> str:
    """Return one line that Markdown shows as it is."""
    line = html.escape(_one_line(text), quote=False)
    return _MARKDOWN_MARK.sub(lambda mark: "\\" + mark[0], line)


def markdown_table(
    caption: str, header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[bool]
) -> str:
    """Return a pipe table under its caption. The `numeric` columns are aligned to the right."""
    rule = ["--:" if is_number else ":--" for is_number in numeric]
    lines = [markdown_text(caption), "", _markdown_row(header), _markdown_row(rule)]
    lines += [_markdown_row(row) for row in rows]
    return "\n".join(lines)


def _markdown_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(markdown_text(cell) for cell in cells) + " |"


def latex_text(text: str) -> str:
    """Return one line that LaTeX sets as it is."""
    return _one_line(text).translate(_LATEX_ESCAPES)


def latex_table(
    caption: str, header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool]
) -> str:
    """Return a `longtable`, which may run over pages. It needs booktabs and longtable."""
    alignments = ""
    for place, is_number in enumerate(numeric):
        width = max(len(row[place]) for row in [header, *rows])
        alignments += _latex_alignment(is_number, width)
    head = _latex_row(header)
    lines = [
        r"{\footnotesize\setlength{\tabcolsep}{4pt}",
        r"\begin{longtable}{" + alignments + "}",
        r"\caption{" + latex_text(caption) + r"} \\",
        rf"\toprule {head} \midrule \endfirsthead",
        rf"\toprule {head} \midrule \endhead",
        r"\bottomrule \endfoot",
        *(_latex_row(row) for row in rows),
        r"\end{longtable}}",
    ]
    return "\n".join(lines)


def _latex_alignment(is_number: bool, width: int) -> str:
    if is_number:
        return "r"
    return "l" if width < _WRAP_FROM else r"p{0.3\linewidth}"


def _latex_row(cells: Iterable[str]) -> str:
    return " & ".join(latex_text(cell) for cell in cells) + r" \\"


def html_table(
    caption: str, header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[bool]
) -> str:
    """Return an HTML table under its caption. The `numeric` columns are aligned to the right."""
    head = _html_row("th", header, numeric)
    body = "".join(_html_row("td", row, numeric) for row in rows)
    table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f"<p><em>{html.escape(caption)}</em></p>\n{table}"


def _html_row(tag: str, cells: Sequence[str], numeric: Sequence[bool]) -> str:
    row = ""
    for text, is_number in zip(cells, numeric, strict=True):
        side = "right" if is_number else "left"
        row += f'<{tag} style="text-align:{side}">{html.escape(text)}</{tag}>'
    return f"<tr>{row}</tr>\n"
