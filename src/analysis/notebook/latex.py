"""A table of text as LaTeX that fits the page, in one column or two. It needs only booktabs.

A narrow table is a `table`, and a wider one a `table*` whose cells may wrap. One that is still too
wide, or is too long for a page, is set in parts. Widths are in em, and err on the wide side.
"""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

_COLUMN_EM, _PAGE_EM = 22.5, 38  # the least room in the standard classes, at \footnotesize
_GAP_EM = 0.8  # between two columns
_STYLE = rf"\smallskip\centering\footnotesize\setlength{{\tabcolsep}}{{{_GAP_EM / 2}em}}"
_LONGEST_PIECE = 12  # letters of a word after which a line may break
_MOST_LINES, _MOST_LINES_OF_ROW = 36, 30  # in one part
_MOST_WAITING_PARTS = 8  # LaTeX stops if too many floats wait for a page
_MOST_NAME_COLUMNS = 3

_WIDTHS = {" .,:;'!iljf-": 0.33, "()[]rst": 0.4, "0123456789/*acegoz": 0.51, "bdhknpquvxy_": 0.57}
_WIDTHS |= {"mw%#&@": 0.85, "MW—…→": 1.05}
_CAPITAL_EM = 0.8

_SIGNS = {"≤": "le", "≥": "ge", "≈": "approx", "∞": "infty", "μ": "mu", "Δ": "Delta"}
_SIGNS |= {"α": "alpha", "β": "beta", "γ": "gamma", "σ": "sigma", "ω": "omega"}
_ESCAPES = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{mark: "{" + mark + "}" for mark in "[]*"},  # after \\ these would be its options
    **{sign: f"$\\{name}$" for sign, name in _SIGNS.items()},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "−": "-",
}
_KNOWN_TO_LATEX = "÷×±µ²³°·§†–—‘’“”…→€£ßæÆøØœŒłŁ"
_KNOWN_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"
_LAST_LATIN = "ž"
_PIECE = re.compile(rf"[^/_]{{1,{_LONGEST_PIECE}}}[/_]?|[/_]")
_NUMBER = re.compile(r"[-+\d.,e%]{1,20}")


class _Column(NamedTuple):
    """A column's cells, with its heading first."""

    cells: list[str]
    is_numeric: bool

    @property
    def full_em(self) -> float:
        """Its width if no cell wraps."""
        return max(map(_width, self.cells))

    @property
    def least_em(self) -> float:
        """The width of its longest word, or of a few words if it holds sentences."""
        words = [word for cell in self.cells for word in cell.split()]
        longest = max((_width(piece) for word in words for piece in _pieces(word)), default=1)
        return max(longest, min(self.full_em / 4, _PAGE_EM / 3))

    @property
    def wanted_em(self) -> float:
        """Its width if only its heading wraps."""
        return max([self.least_em, *map(_width, self.cells[1:])])


def latex_table(
    caption: str, header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool]
) -> str:
    """Return a table as one float, or as several that share its number."""
    columns = [
        _Column([_printable(row[place]) for row in [header, *rows]], is_numeric)
        for place, is_numeric in enumerate(numeric)
    ]
    is_narrow = _together([column.full_em for column in columns]) <= _COLUMN_EM
    environment = "table" if is_narrow else "table*"
    tabulars = [tabular for part in _parted(columns) for tabular in _tabulars(part)]
    lines = []
    for number, tabular in enumerate(tabulars):
        if number > 0 and number % _MOST_WAITING_PARTS == 0:
            lines.append(r"\clearpage")
        lines.append(rf"\begin{{{environment}}}[tp]")
        if number == 0:
            lines.append(rf"\caption{{{_escaped(_printable(caption))}}}")
        else:
            lines.append(r"\addtocounter{table}{-1}\caption[]{Continued.}")
        lines += [_STYLE, tabular, rf"\end{{{environment}}}"]
    return "\n".join(lines)


def _together(widths: Sequence[float]) -> float:
    return sum(widths) + _GAP_EM * (len(widths) - 1)


def _fits(columns: Sequence[_Column], em: float) -> bool:
    return _together([column.least_em for column in columns]) <= em


def _parted(columns: list[_Column]) -> list[list[_Column]]:
    """Return the columns in parts that fit a page. Each starts with those that name the rows."""
    names: list[_Column] = []
    for column in columns[:_MOST_NAME_COLUMNS]:
        if (names and column.is_numeric) or not _fits([*names, column], _PAGE_EM / 2):
            break
        names.append(column)
    parts = [list(names)]
    for column in columns[len(names) :]:
        if not _fits([*parts[-1], column], _PAGE_EM):
            parts.append(list(names))
        parts[-1].append(column)
    return parts


def _tabulars(columns: list[_Column]) -> list[str]:
    """Return a `tabular` for each page's worth of rows."""
    widths = [column.full_em for column in columns]
    wraps = _together(widths) > _PAGE_EM
    if wraps:
        widths = _wrapped_widths(columns)
        shares = [(width + _GAP_EM) / (_PAGE_EM + _GAP_EM) for width in widths]
        layout = "".join(_paragraph_column(share, len(columns)) for share in shares)
    else:
        layout = "".join("r" if column.is_numeric else "l" for column in columns)
    header, *rows = zip(*(column.cells for column in columns), strict=True)
    start = [rf"\begin{{tabular}}{{@{{}}{layout}@{{}}}}", r"\toprule"]
    start += [_row(header, columns, wraps), r"\midrule"]
    end = [r"\bottomrule", r"\end{tabular}"]
    return [
        "\n".join([*start, *(_row(row, columns, wraps) for row in page), *end])
        for page in _pages(rows, widths)
    ]


def _paragraph_column(share: float, columns: int) -> str:
    gap_em = _GAP_EM * (columns - 1) / columns
    return rf"p{{\dimexpr{math.floor(1000 * share) / 1000}\linewidth-{gap_em + 0.001:.3f}em\relax}}"


def _wrapped_widths(columns: Sequence[_Column]) -> list[float]:
    """Return each column's least width, with its share of the room that is left."""
    spare = _PAGE_EM - _together([column.least_em for column in columns])
    wishes = [column.wanted_em - column.least_em for column in columns]
    granted = min(spare / sum(wishes), 1) if any(wishes) else 0
    return [column.least_em + granted * wish for column, wish in zip(columns, wishes, strict=True)]


def _pages(rows: Sequence[Sequence[str]], widths: Sequence[float]) -> list[list[Sequence[str]]]:
    pages: list[list[Sequence[str]]] = [[]]
    lines_used = 0
    for whole_row in rows:
        row = list(map(_within_a_page, whole_row, widths))
        lines = max(map(_lines, row, widths))
        if pages[-1] and lines_used + lines > _MOST_LINES:
            pages.append([])
            lines_used = 0
        pages[-1].append(row)
        lines_used += lines
    return pages


def _lines(cell: str, em: float) -> int:
    """Return about how many lines a cell takes. Wrapping leaves a part of each line empty."""
    return 1 if _width(cell) <= em else math.ceil(1.1 * _width(cell) / em)


def _within_a_page(cell: str, em: float) -> str:
    """Return a cell, cut short if no page could hold it."""
    lines = _lines(cell, em)
    if lines <= _MOST_LINES_OF_ROW:
        return cell
    return cell[: len(cell) * _MOST_LINES_OF_ROW // lines] + "…"


def _row(cells: Sequence[str], columns: Sequence[_Column], wraps: bool) -> str:
    if not wraps:
        return " & ".join(map(_escaped, cells)) + r" \\"
    paragraphs = []
    for cell, column in zip(cells, columns, strict=True):
        side = r"\raggedleft" if column.is_numeric else r"\raggedright"
        words = [r"\allowbreak{}".join(map(_escaped, _pieces(word))) for word in cell.split()]
        paragraphs.append(" ".join([side, *words]))
    return " & ".join(paragraphs) + r" \tabularnewline"


def _pieces(word: str) -> list[str]:
    """Return a word in the pieces between which a line may break."""
    is_whole = len(word) <= _LONGEST_PIECE or _NUMBER.fullmatch(word)
    return [word] if is_whole else _PIECE.findall(word)


def _width(text: str) -> float:
    return sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    return next((em for letters, em in _WIDTHS.items() if letter in letters), _CAPITAL_EM)


def _printable(text: str) -> str:
    """Return one line, in which a letter that pdfLaTeX lacks has become its code, as `U+65E5`."""
    line = unicodedata.normalize("NFC", " ".join(text.split()))
    return "".join(letter if _is_known(letter) else f"<U+{ord(letter):04X}>" for letter in line)


def _is_known(letter: str) -> bool:
    if letter.isascii():
        return letter.isprintable()
    if letter in _KNOWN_TO_LATEX or letter in _ESCAPES:
        return True
    accents = unicodedata.normalize("NFD", letter)[1:]
    return letter <= _LAST_LATIN and len(accents) == 1 and accents in _KNOWN_ACCENTS


def _escaped(text: str) -> str:
    """Return text that LaTeX sets as it is. Two hyphens would else become a dash."""
    escaped = "".join(_ESCAPES.get(letter, letter) for letter in text)
    return re.sub("-(?=-)", "-{}", escaped)
