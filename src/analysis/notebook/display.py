"""What a notebook cell shows. Each has a plain-text form, which is what nbval compares."""

import html
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
from pandas.api.types import is_numeric_dtype

from analysis import wording
from analysis.notebook import markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS = 200
_BOUNDS = ("estimate", "low", "high")
_SCREEN_DPI, _SCREEN_PIXELS_PER_INCH = 150, 110  # a picture has more dots than it takes pixels
_WARNING_STYLE = "border-left:3px solid #E69F00;padding-left:.7em"
_CODE_STYLE = "line-height:1.4;white-space:pre-wrap;padding:.5em;background:#8882"


def _without_formulas(content: str) -> str:
    """Return HTML in which Jupyter leaves `$x$` as it is."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


class Text:
    """Paragraphs, and warnings that are set off beneath them."""

    def __init__(self, *paragraphs: str, asides: Iterable[str] = ()) -> None:
        self._plain = [paragraph for paragraph in paragraphs if paragraph]
        self._asides = [wording.WARNING + text for text in asides]
        self.paragraphs = self._plain + self._asides

    def __repr__(self) -> str:
        return "\n".join(self.paragraphs)

    def _repr_html_(self) -> str:
        lines = [f"<p>{html.escape(text)}</p>\n" for text in self._plain]
        for text in self._asides:
            lines.append(f'<p class="warning" style="{_WARNING_STYLE}">{html.escape(text)}</p>\n')
        return _without_formulas("".join(lines))


class _TableText(NamedTuple):
    """A table whose values are rounded and worded. `numeric` tells which columns hold numbers."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]


class Table:
    """A captioned table. `frame` holds the values; what is shown is rounded."""

    def __init__(self, caption: str, frame: pd.DataFrame) -> None:
        self.caption = caption
        self.frame = frame

    def _worded(self, most_rows: int | None = None) -> _TableText:
        frame = self.frame.iloc[:most_rows]
        caption = self.caption
        if len(frame) < len(self.frame):
            caption += f" The first {len(frame)} of {len(self.frame):,} rows."
        header = [str(name) for name in frame.columns]
        rows = [
            _worded_row(dict(zip(header, values, strict=True)))
            for values in frame.itertuples(index=False)
        ]
        return _TableText(caption, header, rows, [is_numeric_dtype(kind) for kind in frame.dtypes])

    def to_markdown(self) -> str:
        """Return the whole table as Markdown."""
        return markup.markdown_table(*self._worded())

    def to_latex(self) -> str:
        """Return the whole table as LaTeX, for the packages booktabs and longtable."""
        return markup.latex_table(*self._worded())

    def to_text(self, most: int | None = None) -> str:
        """Return the table in aligned columns, cut short after `most` rows."""
        text = self._worded(most)
        aligned = pd.DataFrame(text.rows, columns=text.header).to_string(index=False)
        return f"{text.caption}\n{aligned}"

    def __repr__(self) -> str:
        return self.to_text(_MOST_ROWS)

    def _repr_html_(self) -> str:
        return _without_formulas(markup.html_table(*self._worded(_MOST_ROWS)))


def _worded_row(row: Mapping[str, Any]) -> list[str]:
    """Return a row's cells. An estimate and its bounds get the digits that tell them apart."""
    bounds = [row.get(name) for name in _BOUNDS]
    digits = {}
    if all(isinstance(bound, float) for bound in bounds):
        digits = dict.fromkeys(_BOUNDS, wording.digits_for(*bounds))
    return [
        _worded_cell(column, value, digits.get(column, wording.DIGITS))
        for column, value in row.items()
    ]


def _worded_cell(column: str, value: Any, digits: int) -> str:
    if pd.isna(value) or value == "":
        return wording.MISSING
    if not isinstance(value, float):
        return wording.level(value)
    if column.startswith("p_"):
        return wording.probability(value)
    rounded = wording.rounded(value, 9)  # rounding error differs between machines
    return wording.level(rounded) if rounded.is_integer() else wording.number(rounded, digits)


class Code(str):
    """Lines that are shown as they are: Python to copy, or the start of a raw file."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return _without_formulas(f'<pre style="{_CODE_STYLE}">{html.escape(self)}</pre>')


class Picture:
    """A matplotlib `figure`. Its caption stands in for it where there is only text."""

    def __init__(self, caption: str, figure: "Figure") -> None:
        self.caption = caption
        self.figure = figure

    @property
    def png(self) -> bytes:
        """The figure as it is at this moment."""
        from analysis.plot.finishing import render  # a command need not wait for matplotlib

        return render(self.figure, "png", dpi=_SCREEN_DPI)

    def __repr__(self) -> str:
        return f"Figure: {self.caption}"

    def _repr_png_(self) -> tuple[bytes, dict[str, Any]]:
        width = round(_SCREEN_PIXELS_PER_INCH * self.figure.get_figwidth())
        return self.png, {"width": width, "alt": self.caption}
