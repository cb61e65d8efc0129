"""What a notebook cell shows. Each has a plain-text form, which is what nbval compares."""

import base64
import html
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
from pandas.api.types import is_numeric_dtype

from analysis import wording
from analysis.notebook import latex, markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILES = "httpstudy_files"  # in an output's metadata: the files in `out` that hold what it shows

_MOST_ROWS = 200
_SCREEN_DPI, _SCREEN_PIXELS_PER_INCH = 150, 110  # a picture has more dots than it takes pixels
_WARNING_STYLE = "border-left:3px solid #E69F00;padding-left:.7em"
_CODE_STYLE = "line-height:1.4;white-space:pre-wrap;padding:.5em;background:#8882"


def without_formulas(content: str) -> str:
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
        return without_formulas(self._plain_html() + self._asides_html())

    def _plain_html(self) -> str:
        return paragraphs_html(self._plain)

    def _asides_html(self) -> str:
        start = f'<p class="warning" style="{_WARNING_STYLE}">'
        return "".join(f"{start}{html.escape(text)}</p>\n" for text in self._asides)


def paragraphs_html(texts: Iterable[str]) -> str:
    """Return each text as a paragraph of HTML."""
    return "".join(f"<p>{html.escape(text)}</p>\n" for text in texts)


class TableText(NamedTuple):
    """A table whose values are rounded and worded. `numeric` tells which columns hold numbers."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]


class Table:
    """A captioned table. `frame` holds the values; what is shown is rounded."""

    def __init__(self, caption: str, frame: pd.DataFrame, files: Sequence[str] = ()) -> None:
        self.caption = caption
        self.frame = frame
        self.files = list(files)

    def worded(self, most_rows: int | None = None) -> TableText:
        """Return the table's first rows as text."""
        frame = self.frame.iloc[:most_rows]
        caption = self.caption
        if len(frame) < len(self.frame):
            caption += f" The first {len(frame)} of {len(self.frame):,} rows."
        header = [str(name) for name in frame.columns]
        rows = [
            _worded_row(dict(zip(header, values, strict=True)))
            for values in frame.itertuples(index=False)
        ]
        return TableText(caption, header, rows, [is_numeric_dtype(kind) for kind in frame.dtypes])

    def to_markdown(self) -> str:
        """Return the whole table as Markdown."""
        return markup.markdown_table(*self.worded())

    def to_latex(self) -> str:
        """Return the whole table as LaTeX that fits the page. It needs the package booktabs."""
        return latex.latex_table(*self.worded())

    def to_text(self, most: int | None = None) -> str:
        """Return the table in aligned columns, cut short after `most` rows."""
        text = self.worded(most)
        aligned = pd.DataFrame(text.rows, columns=text.header).to_string(index=False)
        return f"{text.caption}\n{aligned}"

    def __repr__(self) -> str:
        return self.to_text(_MOST_ROWS)

    def _repr_html_(self) -> str:
        return without_formulas(markup.html_table(*self.worded(_MOST_ROWS)))

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        return {"text/html": self._repr_html_()}, {FILES: self.files}


def _worded_row(row: Mapping[str, Any]) -> list[str]:
    """Return a row's cells, with the digits that a sentence gives them."""
    cells = {column: _worded_cell(column, value) for column, value in row.items()}
    low, high = row.get("low"), row.get("high")
    if isinstance(low, float) and isinstance(high, float) and low < high:
        cells["low"], cells["high"] = wording.bounds(low, high)
    return list(cells.values())


def _worded_cell(column: str, value: Any) -> str:
    if pd.isna(value) or value == "":
        return wording.MISSING
    if not isinstance(value, float):
        return wording.level(value)
    if column.startswith("p_"):
        return wording.probability(value)
    rounded = wording.rounded(value, 9)  # rounding error differs between machines
    return wording.level(rounded) if rounded.is_integer() else wording.number(rounded)


class Code(str):
    """Lines that are shown as they are: Python to copy, or the start of a raw file."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return without_formulas(f'<pre style="{_CODE_STYLE}">{html.escape(self)}</pre>')


class Picture:
    """A matplotlib `figure`. Where there is only text, its caption and digest stand in for it."""

    def __init__(self, caption: str, figure: "Figure", files: Sequence[str] = ()) -> None:
        self.caption = caption
        self.figure = figure
        self.files = list(files)
        self._png = b""

    def render(self, kinds: Sequence[str], dpi: int) -> dict[str, bytes]:
        """Return the figure's files, one of which is a `png`. That is shown until it changes."""
        from analysis.plot.finishing import render  # a command need not wait for matplotlib

        files = render(self.figure, kinds, dpi)
        self._png, self.figure.stale = files["png"], False
        return files

    @property
    def png(self) -> bytes:
        """The figure as it is at this moment."""
        if self.figure.stale or not self._png:
            self.render(["png"], _SCREEN_DPI)
        return self._png

    def __repr__(self) -> str:
        from analysis.plot.digest import digest

        had_changed = self.figure.stale
        text = f"Figure: {self.caption} [digest {digest(self.figure)}]"
        self.figure.stale = had_changed  # matplotlib takes a look at the ticks for a change
        return text

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        width = round(_SCREEN_PIXELS_PER_INCH * self.figure.get_figwidth())
        about = {"image/png": {"width": width, "alt": self.caption}, FILES: self.files}
        return {"image/png": base64.b64encode(self.png).decode()}, about
