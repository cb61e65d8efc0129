"""Tables of text as Markdown and LaTeX, with whatever they hold kept as text."""

import re
from collections.abc import Iterable, Sequence

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # after \\ these would be read as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
_WRAP_FROM = 30  # characters; a wider column of text is set as paragraphs


def markdown_text(text: str) -> str:
    """One line that Markdown shows as it is."""
    line = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*_\[\]|$~])", r"\\\1", line)


def latex_text(text: str) -> str:
    """One line that LaTeX sets as it is."""
    return " ".join(text.split()).translate(str.maketrans(_LATEX))


def markdown_table(
    caption: str, header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[bool]
) -> str:
    """A pipe table under its caption."""

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = line("--:" if right else ":--" for right in numeric)
    head, *body = (line(map(markdown_text, row)) for row in (header, *rows))
    return "\n".join([markdown_text(caption), "", head, rule, *body])


def latex_table(
    caption: str, header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool]
) -> str:
    """A `longtable`, which may run over pages. It needs the packages booktabs and longtable."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    columns = "".join(
        "r" if right else "l" if width < _WRAP_FROM else r"p{0.3\linewidth}"
        for right, width in zip(numeric, widths, strict=True)
    )
    head, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in (header, *rows))
    return "\n".join(
        [
            r"{\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\begin{{longtable}}{{{columns}}}",
            rf"\caption{{{latex_text(caption)}}} \\",
            rf"\toprule {head} \midrule \endfirsthead",
            rf"\toprule {head} \midrule \endhead",
            r"\bottomrule \endfoot",
            *body,
            r"\end{longtable}}",
        ]
    )
