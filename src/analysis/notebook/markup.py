"""Tables of text as Markdown and HTML, with whatever they hold kept as text."""

import html
import re
from collections.abc import Iterable, Sequence

_MARKDOWN_MARK = re.compile(r"[\\`*_\[\]|$~]")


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


def html_table(
    caption: str, header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[bool]
) -> str:
    """Return an HTML table under its caption. The `numeric` columns are aligned to the right."""
    head = _html_row("th", header, numeric)
    body = "".join(_html_row("td", row, numeric) for row in rows)
    table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f"<p><em>{html.escape(caption)}</em></p>\n{table}" if caption else table


def _html_row(tag: str, cells: Sequence[str], numeric: Sequence[bool]) -> str:
    row = ""
    for text, is_number in zip(cells, numeric, strict=True):
        side = "right" if is_number else "left"
        row += f'<{tag} style="text-align:{side}">{html.escape(text)}</{tag}>'
    return f"<tr>{row}</tr>\n"
