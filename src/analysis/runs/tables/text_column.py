"""A column of text that Python can question without visiting each of its cells."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask: TypeAlias = NDArray[np.bool_]
Positions: TypeAlias = NDArray[np.integer[Any]]

_TEXT_DTYPE = pd.Series([""]).dtype  # object before pandas 3
_DIGITS_TO_ONES = bytes.maketrans(b"0123456789", b"1111111111")


class Distinct(NamedTuple):
    """The distinct texts of a column, and for each row the position of its text among them."""

    texts: list[str]
    codes: Positions


class TextColumn:
    """Cells of text, held by Arrow. An empty text stands for no value.

    Cells have one *shape* if they differ only in digits after their first character, as `12.5 ms`
    and `19.0 ms` do. Half a million figures have a few dozen shapes, so questions such as "is
    this a number?" are put to one sample of each.
    """

    def __init__(self, texts: Sequence[str | None] | pa.Array) -> None:
        if not isinstance(texts, pa.Array):
            # A file's name need not be valid Unicode.
            encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
            texts = pa.array(encoded, pa.string())
        elif texts.offset:
            # A slice is copied, since `if_else` in Arrow 17 cuts the last texts of one.
            texts = pa.concat_arrays([texts])
        self.array: pa.Array = texts

    @classmethod
    def repeated(cls, text: str, length: int) -> "TextColumn":
        """Return a column with the same text in every row."""
        return cls(pa.repeat(text, length))

    @classmethod
    def concatenated(cls, columns: Sequence["TextColumn"]) -> "TextColumn":
        """Return the columns one below the other."""
        return cls(pa.concat_arrays([column.array for column in columns]))

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, row: int) -> str:
        return str(self.array[row])

    @cached_property
    def distinct(self) -> Distinct:
        """The distinct texts, in the order in which they appear."""
        encoded = self.array.dictionary_encode()
        return Distinct(encoded.dictionary.to_pylist(), encoded.indices.to_numpy())

    @cached_property
    def samples(self) -> dict[str, int]:
        """The first cell of each shape, with its row."""
        rows = np.flatnonzero(is_first_appearance(self._shape_codes))
        texts = self.array.take(rows).to_pylist()
        return dict(zip(texts, rows.tolist(), strict=True))

    def where(self, test: Callable[[str], object]) -> Mask:
        """Return which rows pass a test that looks at a cell's shape alone."""
        passed = np.array([bool(test(text)) for text in self.samples], bool)
        if not passed.any():
            return np.zeros(len(self), bool)
        return passed.take(self._shape_codes)

    def is_empty(self) -> Mask:
        """Return which rows have no text."""
        return self.where(lambda text: not text)

    def has_text(self) -> bool:
        """Return whether any row has text."""
        return any(self.samples)

    def map(self, change: Callable[[str], str]) -> "TextColumn":
        """Return the column with each text changed. `change` sees each distinct text once."""
        texts, codes = self.distinct
        changed = [change(text) for text in texts]
        if changed == texts:
            return self
        return TextColumn(changed).take(codes)

    def take(self, rows: Positions) -> "TextColumn":
        """Return the cells of these rows."""
        return TextColumn(self.array.take(rows))

    def stripped(self) -> "TextColumn":
        """Return the column without white space around its texts."""
        if all(text == text.strip() for text in self.samples):
            return self
        return TextColumn(pc.utf8_trim_whitespace(self.array))

    def replaced(self, rows: Mask, other: "TextColumn") -> "TextColumn":
        """Return the column with the cells of `other` in these rows."""
        return TextColumn(pc.if_else(rows, other.array, self.array))

    def to_series(self) -> pd.Series:
        """Return the column for pandas, missing where it is empty."""
        empty = pc.equal(pc.binary_length(self.array), 0)
        texts = pc.if_else(empty, None, self.array) if empty.true_count else self.array
        return texts.to_pandas().astype(_TEXT_DTYPE)

    @cached_property
    def _shape_codes(self) -> Positions:
        """Each row's shape, numbered in the order in which the shapes appear."""
        codes: Positions = _shapes(self.array).dictionary_encode().indices.to_numpy()
        return codes


def text_series(texts: Sequence[str | None]) -> pd.Series:
    """Return a Series of text, missing where the text is empty."""
    return TextColumn(texts).to_series()


def is_first_appearance(codes: Positions) -> Mask:
    """Return where each code first appears, given codes that are numbered in that order."""
    highest_so_far = np.maximum.accumulate(codes)
    return np.diff(highest_so_far, prepend=np.int32(-1)) > 0


def _shapes(texts: pa.Array) -> pa.Array:
    """Return the texts with a 1 for every digit after their first character.

    Arrow keeps all cells in one buffer of bytes, beside the offsets at which they start.
    Translating that buffer is many times quicker than a replacement in each cell.
    """
    _, offsets, content = texts.buffers()
    original = content.to_pybytes() + b" "  # an empty last cell starts past the end
    shapes = np.frombuffer(bytearray(original.translate(_DIGITS_TO_ONES)), np.uint8)
    starts = np.frombuffer(offsets, np.int32, count=len(texts))
    shapes[starts] = np.frombuffer(original, np.uint8)[starts]
    buffers = [None, offsets, pa.py_buffer(shapes)]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers, null_count=0)
