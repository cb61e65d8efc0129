"""What a notebook cell shows. Each has a plain-text form, which is what nbval compares."""

import html
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from analysis import markup, wording
from analysis.wording import WARNING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS = 200


def _markup(content: str) -> str:
    # Jupyter leaves $x$ alone inside these classes.
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


class Text:
    """Paragraphs, and warnings that are set off beneath them."""

    def __init__(self, *paragraphs: str, asides: Iterable[str] = ()) -> None:
        self._plain = [paragraph for paragraph in paragraphs if paragraph]
        self._asides = [WARNING + text for text in asides]
        self.paragraphs = self._plain + self._asides

    def __repr__(self) -> str:
        return "\n".join(self.paragraphs)

    def _repr_html_(self) -> str:
        aside = 'class="warning" style="border-left:3px solid #E69F00;padding-left:.7em"'
        plain = (f"<p>{html.escape(text)}</p>\n" for text in self._plain)
        asides = (f"<p {aside}>{html.escape(text)}</p>\n" for text in self._asides)
        return _markup("".join([*plain, *asides]))


class Table:
    """A captioned table. `frame` holds the values; what is shown is rounded."""

    def __init__(self, caption: str, frame: pd.DataFrame) -> None:
        self.caption, self.frame = caption, frame

    def _parts(self, most: int | None = None) -> tuple[str, list[str], list[list[str]], list[bool]]:
        """The caption, the header, the rounded rows, and which columns hold numbers."""
        frame, caption = self.frame[:most], self.caption
        if len(frame) < len(self.frame):
            caption += f" The first {len(frame)} of {len(self.frame):,} rows."
        header = [str(name) for name in frame]
        rows = [_cells(dict(zip(header, row, strict=True))) for row in frame.itertuples(False)]
        return caption, header, rows, [is_numeric_dtype(kind) for kind in frame.dtypes]

    def to_markdown(self) -> str:
        """The whole table as Markdown."""
        return markup.markdown_table(*self._parts())

    def to_latex(self) -> str:
        """The whole table as LaTeX, for the packages booktabs and longtable."""
        return markup.latex_table(*self._parts())

    def to_text(self, most: int | None = None) -> str:
        """The table in aligned columns."""
        caption, header, rows, _ = self._parts(most)
        return f"{caption}\n{pd.DataFrame(rows, columns=header).to_string(index=False)}"

    def __repr__(self) -> str:
        return self.to_text(_MOST_ROWS)

    def _repr_html_(self) -> str:
        caption, header, rows, numeric = self._parts(_MOST_ROWS)

        def line(tag: str, cells: list[str]) -> str:
            return "<tr>{}</tr>\n".format(
                "".join(
                    f'<{tag} style="text-align:{"right" if right else "left"}">'
                    f"{html.escape(text)}</{tag}>"
                    for text, right in zip(cells, numeric, strict=True)
                )
            )

        body = "".join(line("td", row) for row in rows)
        table = f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"
        return _markup(f"<p><em>{html.escape(caption)}</em></p>\n{table}")


class Code(str):
    """Lines that are shown as they are: Python to copy, or the start of a raw file."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        style = "line-height:1.4;white-space:pre-wrap;padding:.5em;background:#8882"
        return _markup(f'<pre style="{style}">{html.escape(self)}</pre>')


def _cells(row: dict[str, Any]) -> list[str]:
    bounds = [row.get(name) for name in ("estimate", "low", "high")]
    digits = wording.digits_for(*bounds) if all(isinstance(b, float) for b in bounds) else 3
    return [
        _cell(name, value, digits if name in ("estimate", "low", "high") else 3)
        for name, value in row.items()
    ]


def _cell(column: str, value: Any, digits: int) -> str:
    if pd.isna(value) or value == "":
        return "–"
    if not isinstance(value, float):
        return wording.level(value)
    if column.startswith("p_"):
        return wording.p_value(value).removeprefix("p ").removeprefix("= ")
    value = round(value, 9) + 0  # rounding error differs between machines
    return wording.level(value) if value.is_integer() else wording.number(value, digits)


class Picture:
    """A matplotlib `figure`. Its caption stands in for it where there is only text."""

    def __init__(self, caption: str, figure: "Figure") -> None:
        self.caption, self.figure = caption, figure

    @property
    def png(self) -> bytes:
        """The figure as it is now."""
        from analysis.axes import render

        return render(self.figure, "png", dpi=150)

    def __repr__(self) -> str:
        return f"Figure: {self.caption}"

    def _repr_png_(self) -> tuple[bytes, dict[str, Any]]:
        return self.png, {"width": round(110 * self.figure.get_figwidth()), "alt": self.caption}
