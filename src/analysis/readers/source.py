"""A raw file, plain or gzipped, read within stated limits."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from analysis.errors import DataError
from analysis.readers.terms import Terms, terms_beside

MIB = 1 << 20
HEAD_BYTES = 64 << 10
MAX_LINE_LENGTH = 32 * MIB
MAX_JSON_BYTES = 512 * MIB
MAX_JSON_DEPTH = 500
MAX_BYTES = 64 << 30  # after decompression
# Past its first UNCHECKED_BYTES, gzip may expand this much. Logs expand 5 to 50 times.
MAX_EXPANSION = 250
UNCHECKED_BYTES = 16 * MIB

# As grep --color and oha write them, with the codes by which vegeta clears the screen.
COLOUR = re.compile(r"\x1b\[[\d;]{0,20}[mKJH]")

_BLOCK = 256 << 10
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_SIZE_BYTES = 4
_BYTES_QUOTED = 12  # on each side of one that does not decode
_SECOND_MARK = "\ufeff"  # left over where a file that had a byte-order mark was converted
_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)


class ForeignFile(DataError):
    """A file with content that no reader knows."""


class SeveralTests(DataError):
    """A log names several tests, each of which is a run. `tests` has them in the log's order."""

    tests: tuple[str, ...] = ()


class Source:
    """One file to read. Whatever goes wrong with it comes out as a DataError that names it.

    Attributes
    ----------
    encoding : str or None
        That of text without a byte-order mark. Pass on `Columns.encoding`; None is UTF-8.
    in_full : bool
        Whether a log is to give what no total needs, such as each request's URL.
    test : str or None
        Of a log that names several tests, the one to read.
    unfinished_line : int or None
        Once `lines` has reached it, the number of a last line that has no line end.
    """

    def __init__(
        self, path: str | PathLike[str], in_full: bool = False, encoding: str | None = None
    ) -> None:
        self.path = Path(path)
        self.encoding = encoding
        self.in_full = in_full
        self.test: str | None = None
        self.unfinished_line: int | None = None

    def error(self, cause: str, line: int | None = None) -> DataError:
        """Return the error to raise about this file."""
        return DataError(cause, self.path, line)

    def cut_line_error(self) -> DataError:
        """Return the error to raise when `unfinished_line` may have lost its end."""
        cause = "cut short in the middle of a line; if the line is whole, end it with a line break"
        return self.error(cause, self.unfinished_line)

    def extra_columns(self, *names: str) -> dict[str, type]:
        """Return these as columns of text if reading `in_full`, so that they slow no reduction."""
        return dict.fromkeys(names, str) if self.in_full else {}

    @cached_property
    def terms(self) -> Terms:
        """What a plan asked of the tool that wrote the file."""
        return terms_beside(self.path)

    @cached_property
    def gzipped(self) -> bool:
        """Whether the content is gzip, whatever the file's name."""
        with self._open_as_stored() as stored:
            return stored.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC

    @cached_property
    def start(self) -> bytes:
        """The first 64 KiB, decompressed but not decoded."""
        with self.open_bytes() as stream:
            return stream.read(HEAD_BYTES)

    @cached_property
    def codec(self) -> str:
        """What the byte-order mark says, or else `encoding`, or else UTF-8."""
        if self.start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        if self.start.startswith(codecs.BOM_UTF8):
            return "utf-8-sig"
        return self.encoding or "utf-8"

    @cached_property
    def head(self) -> str:
        """The first 65,536 characters, with `\\n` for every line end. It may stop inside a line."""
        with self.open_text() as text:
            return COLOUR.sub("", text.read(HEAD_BYTES).removeprefix(_SECOND_MARK))

    def open_bytes(self) -> BinaryIO:
        """Return the content as a stream of bytes, decompressed."""
        if not self.gzipped:
            return self._open_as_stored()
        if self._claims_too_much:  # decompressing alone reaches the limit long before parsing does
            with _Gunzipped(self._open_as_stored(), self) as content:
                while content.read(_BLOCK):
                    pass
            self._claims_too_much = False
        return io.BufferedReader(_Gunzipped(self._open_as_stored(), self))

    @contextmanager
    def open_text(self, newline: str | None = None) -> Iterator[TextIO]:
        """Give the content as a stream of text. `newline` is as for `open`."""
        with (
            self.refusing_bad_bytes(),
            io.TextIOWrapper(self.open_bytes(), self.codec, newline=newline) as text,
        ):
            yield text

    def open(self) -> BinaryIO:
        """Return the text as a stream of UTF-8, for parsers that take only bytes."""
        return io.BufferedReader(_AsUtf8(self._text_blocks(newline="")))

    @contextmanager
    def refusing_bad_bytes(self) -> Iterator[None]:
        """Turn a failure to decode this file into an error that quotes the bytes."""
        try:
            yield
        except UnicodeError as fault:
            cause = f"not {self.codec.upper().removesuffix('-SIG')} text"
            if isinstance(fault, UnicodeDecodeError):
                start = max(fault.start - _BYTES_QUOTED, 0)
                quoted = repr(fault.object[start : fault.end + _BYTES_QUOTED]).removeprefix("b")
                cause += f" at {quoted}"
            advice = (
                "save it as UTF-8, or name its encoding with the encoding option (--encoding), "
                "such as cp1252"
            )
            raise ForeignFile(f"{cause}; {advice}", self.path) from None

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line's number, from 1, and its text without line end or colour codes."""
        number = 1
        rest = ""
        for block in self._text_blocks():
            lines = block.split("\n")
            lines[0] = rest + lines[0]
            if len(lines[0]) > MAX_LINE_LENGTH:
                raise self.error(f"line is over the limit of {in_mib(MAX_LINE_LENGTH)}", number)
            may_have_colour = "\x1b" in block or "\x1b" in lines[0]
            rest = lines.pop()
            if may_have_colour:
                lines = [COLOUR.sub("", line) for line in lines]
            yield from enumerate(lines, number)
            number += len(lines)
        rest = COLOUR.sub("", rest)
        if rest:
            self.unfinished_line = number
            yield number, rest

    def json(self) -> Any:
        """Return the whole file as one JSON document."""
        text = ""
        for block in self._text_blocks():
            text += block
            if len(text) > MAX_JSON_BYTES:
                raise self.error(f"JSON is over the limit of {in_mib(MAX_JSON_BYTES)}")
        return self.parse_json(text)

    def parse_json(self, text: str, line: int | None = None) -> Any:
        """Return a JSON document that stands on `line` of this file, or is all of it."""
        if _is_nested_too_deep(text):
            raise self.error(f"JSON is nested over the limit of {MAX_JSON_DEPTH} levels", line)
        try:
            return json.loads(text)
        except json.JSONDecodeError as fault:
            raise self.error(f"JSON is cut or invalid: {fault.msg}", line or fault.lineno) from None
        except ValueError:
            raise self.error("JSON holds a number with thousands of digits", line) from None

    def _text_blocks(self, newline: str | None = None) -> Generator[str, None, None]:
        with self.open_text(newline) as text:
            block = text.read(_BLOCK).removeprefix(_SECOND_MARK)
            while block:
                yield block
                block = text.read(_BLOCK)

    @cached_property
    def _claims_too_much(self) -> bool:
        """Whether the size that ends the gzip is over the limit. It is only a hint, if cut."""
        with self._open_as_stored() as stored:
            stored_bytes = stored.seek(0, io.SEEK_END)
            stored.seek(max(stored_bytes - _GZIP_SIZE_BYTES, 0))
            claimed_bytes = int.from_bytes(stored.read(), "little")
        return claimed_bytes > UNCHECKED_BYTES + MAX_EXPANSION * stored_bytes

    def _open_as_stored(self) -> BinaryIO:
        try:
            if not self.path.is_file():  # opening a pipe would wait for ever
                raise self.error("not a regular file" if self.path.exists() else "no such file")
            return self.path.open("rb")
        except OSError as fault:
            raise self.error(f"cannot be read: {fault.strerror}") from None


class _Gunzipped(io.RawIOBase):
    """Decompresses `stored`, and stops at damage or at the limits."""

    def __init__(self, stored: BinaryIO, source: Source) -> None:
        self._stored = stored
        self._source = source
        self._content = gzip.GzipFile(fileobj=stored)
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            block = self._content.read(min(len(buffer), 4 * MIB))
        except EOFError:
            raise self._source.error("the gzip data is cut short; copy the file again") from None
        except (OSError, zlib.error) as fault:
            raise self._source.error(f"the gzip data is damaged: {fault}") from None
        self._size += len(block)
        if self._size > MAX_BYTES:
            raise self._source.error(f"expands to over the limit of {in_mib(MAX_BYTES)}")
        if self._size > UNCHECKED_BYTES + MAX_EXPANSION * self._stored.tell():
            raise self._source.error(
                f"expands to over the limit of {MAX_EXPANSION} times its size; "
                "if the file is sound, decompress it first"
            )
        buffer[: len(block)] = block
        return len(block)

    def close(self) -> None:
        self._content.close()
        self._stored.close()
        super().close()


class _AsUtf8(io.RawIOBase):
    """Blocks of text as a stream of UTF-8."""

    def __init__(self, blocks: Generator[str, None, None]) -> None:
        self._blocks = blocks
        self._unread = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._unread.readinto(buffer)
        if size:
            return size
        self._unread = io.BytesIO(next(self._blocks, "").encode(errors="replace"))
        return self._unread.readinto(buffer)

    def close(self) -> None:
        self._blocks.close()
        super().close()


def in_mib(size: int) -> str:
    """Return a limit in bytes as messages give it."""
    return f"{size // MIB:,} MiB"


def _is_nested_too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= MAX_JSON_DEPTH:
        return False
    brackets = _ALL_BUT_BRACKETS.sub("", text)
    depths = accumulate(1 if bracket in "[{" else -1 for bracket in brackets)
    return max(depths, default=0) > MAX_JSON_DEPTH
