"""Titled lists of lines, short enough to read."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from httpstudy.terminal import printable

MOST_LINES = 20  # of one list


def titled(title: str, lines: Sequence[str]) -> list[str]:
    """Return a title with its lines indented beneath it, or nothing if there are none."""
    if not lines:
        return []
    return [title, *(f"  {printable(line)}" for line in lines)]


def capped(lines: list[str]) -> list[str]:
    """Return the first lines, and then how many more there are."""
    if len(lines) <= MOST_LINES:
        return lines
    return [*lines[:MOST_LINES], f"and {len(lines) - MOST_LINES:,} more"]


def tally(texts: pd.Series) -> list[str]:
    """Return each line of these texts with how often it comes up, from the commonest on."""
    counts = Counter(line for text in texts.dropna() for line in text.splitlines())
    return capped([f"{count:,} × {line}" for line, count in counts.most_common()])


def as_typed(level: object) -> str:
    """Return a factor's level as one would type it in a selection."""
    if pd.isna(level):
        return "(empty)"
    return f"{level:.12g}" if isinstance(level, float) else str(level)
