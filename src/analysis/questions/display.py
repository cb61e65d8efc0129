"""What a notebook cell shows. Each has a plain-text form, which is what nbval compares."""

import html
from dataclasses import dataclass
from typing import Any

import pandas as pd

from analysis import wording
from analysis.wording import WARNING

_MOST_ROWS = 200


def _markup(content: str) -> str:
    # Jupyter leaves $x$ alone inside these classes.
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


class Text:
    """Paragraphs. Those that begin with `WARNING` are set off."""

    def __init__(self, *paragraphs: str) -> None:
        self.paragraphs = [paragraph for paragraph in paragraphs if paragraph]

    def __repr__(self) -> str:
        return "\n".join(self.paragraphs)

    def _repr_html_(self) -> str:
        aside = ' style="border-left:3px solid #E69F00;padding-left:.7em;font-size:90%"'
        return _markup(
            "".join(
                f"<p{aside if text.startswith(WARNING) else ''}>{html.escape(text)}</p>\n"
                for text in self.paragraphs
            )
        )


class Table:
    """A captioned table. `frame` holds the values; what is shown is rounded."""

    def __init__(self, caption: str, frame: pd.DataFrame) -> None:
        self.caption, self.frame = caption, frame
        if len(frame) > _MOST_ROWS:
            self.caption += f" The first {_MOST_ROWS} of {len(frame):,} rows."

    def _shown(self) -> pd.DataFrame:
        head = self.frame.head(_MOST_ROWS)
        return pd.DataFrame({name: [_cell(name, v) for v in head[name]] for name in head})

    def __repr__(self) -> str:
        return f"{self.caption}\n{self._shown().to_string(index=False)}"

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            table = self._shown().to_html(index=False, border=0)
        return _markup(f"<p><em>{html.escape(self.caption)}</em></p>\n{table}")


def _cell(column: str, value: Any) -> str:
    if pd.isna(value):
        return "–"
    if not isinstance(value, float):
        return wording.level(value)
    if column.startswith("p_"):
        return wording.p_value(value).removeprefix("p ").removeprefix("= ")
    return wording.level(value) if value.is_integer() else wording.number(value)


@dataclass(frozen=True, repr=False)
class Picture:
    """A drawn figure. Its caption stands in for it where there is only text."""

    caption: str
    png: bytes

    def __repr__(self) -> str:
        return f"Figure: {self.caption}"

    def _repr_png_(self) -> tuple[bytes, dict[str, Any]]:
        return self.png, {"width": 770, "alt": self.caption}
