"""A column of labels, in which spellings of one level are joined and distinct levels stay apart."""

import re
import unicodedata
from collections import defaultdict

import numpy as np

from analysis.runs.tables.text_column import TextColumn
from analysis.runs.tables.text_table import TextTable
from analysis.runs.tables.values import parse_protocol
from analysis.wording import listing

_PROTOCOL_VARIANT = re.compile(r"(?<=\d)(?:c|-\d\d)$")  # cleartext, or a draft's number
_SEPARATING_MARKS = re.compile(r"[\s_-]|[.,;:]$")


def with_usual_spellings(column: TextColumn, name: str, table: TextTable) -> TextColumn:
    """Return the column with texts that differ in case or spaces spelt as the commonest of them.

    The table gets a note on each change, and on levels that differ only in punctuation.
    """
    texts, codes = column.distinct
    commonest_first = np.argsort(-np.bincount(codes), kind="stable")
    usual_spellings: dict[str, str] = {}
    levels = {}
    for code in commonest_first:
        text = texts[code]
        levels[text] = usual_spellings.setdefault(_folded(text), text)
    changes = [f"{text!r} as {level!r}" for text, level in levels.items() if text != level]
    if changes:
        table.note(f"In {name}, read {listing(changes, 10, plain=True)}.", "spelling")

    first_alike: dict[str, str] = {}
    for folded, level in usual_spellings.items():
        other = first_alike.setdefault(_SEPARATING_MARKS.sub("", folded), level)
        if other != level and not any(character.isdigit() for character in level):
            table.note(f"In {name}, {other!r} and {level!r} count as two levels.", "spelling")
    return column.map(lambda text: levels[text])


def with_protocol_names(column: TextColumn) -> TextColumn:
    """Return the column under our names for protocols.

    `h2c` is h2 and `h3-29` is h3, unless that would join them with another level.
    """
    variants = defaultdict(set)
    for text in column.distinct.texts:
        variants[parse_protocol(text)].add(_variant(text))

    def level(text: str) -> str:
        name = parse_protocol(text)
        return name + _variant(text) if len(variants[name]) > 1 else name

    return column.map(level)


def _variant(protocol: str) -> str:
    match = _PROTOCOL_VARIANT.search(protocol.lower())
    return match[0] if match else ""


def _folded(text: str) -> str:
    """Return the text without differences of case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
