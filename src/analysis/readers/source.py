"""A raw file, plain or gzipped, read within stated limits."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

from analysis.errors import DataError

MIB = 1 << 20
HEAD_BYTES = 64 << 10
MAX_LINE_LENGTH = 32 * MIB
MAX_JSON_BYTES = 512 * MIB
MAX_JSON_DEPTH = 500
MAX_BYTES = 64 << 30  # after decompression
# Past its first UNCHECKED_BYTES, gzip may expand this much. Logs expand 5 to 50 times.
MAX_EXPANSION = 250
UNCHECKED_BYTES = 16 * MIB

_BLOCK = 256 << 10
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)
COLOUR = re.compile(r"\x1b\[[\d;]{0,20}[mK]")  # as grep --color and oha write them
_DEPTH_STEP = {"[": 1, "{": 1, "]": -1, "}": -1}


class ForeignFile(DataError):
    """A file with content that no reader knows."""


class Source:
    """One file to read. Whatever goes wrong with it comes out as a DataError that names it."""

    def __init__(
        self, path: str | PathLike[str], in_full: bool = False, encoding: str | None = None
    ) -> None:
        self.path = Path(path)
        self.encoding = encoding
        """Of text without a byte-order mark. Pass on `Columns.encoding`; None is UTF-8."""
        self.in_full = in_full
        """Whether a log is to give what no total needs, such as each request's URL."""
        self.unfinished_line: int | None = None
        """Once `lines` has reached it: the number of a last line that has no line end."""

    def error(self, cause: str, line: int | None = None) -> DataError:
        """The error to raise about this file."""
        return DataError(cause, self.path, line)

    def extras(self, *names: str) -> dict[str, type]:
        """Columns of text that are parsed only `in_full`, so that they slow no reduction."""
        return dict.fromkeys(names if self.in_full else (), str)

    def cut(self) -> DataError:
        """The error to raise when `unfinished_line` may have lost its end."""
        cause = "cut short in the middle of a line; if the line is whole, end it with a line break"
        return self.error(cause, self.unfinished_line)

    @cached_property
    def gzipped(self) -> bool:
        """Whether the content is gzip, whatever the file's name."""
        with self._open_as_stored() as stored:
            return stored.read(2) == b"\x1f\x8b"

    @cached_property
    def start(self) -> bytes:
        """The first 64 KiB, decompressed but not decoded."""
        with self.open_bytes() as stream:
            return stream.read(HEAD_BYTES)

    @cached_property
    def codec(self) -> str:
        """What the byte-order mark says, or else `encoding`, or else UTF-8."""
        marked = json.detect_encoding(self.start)
        return marked if marked in _MARKED else self.encoding or "utf-8"

    def open(self) -> BinaryIO:
        """The text as a stream of UTF-8, decompressed. Bytes that do not decode are refused."""
        return io.BufferedReader(_Recoded(self.open_bytes(), self))

    def check(self, data: bytes) -> None:
        """Refuse stored bytes that do not decode."""
        _Recoded(io.BytesIO(data), self).read()

    def open_bytes(self) -> BinaryIO:
        """The content as a binary stream, decompressed."""
        if not self.gzipped:
            return self._open_as_stored()
        if self._claims_too_much:  # decompressing alone reaches the limit long before parsing does
            with _Gunzipped(self._open_as_stored(), self) as content:
                while content.read(_BLOCK):
                    pass
            self._claims_too_much = False
        return io.BufferedReader(_Gunzipped(self._open_as_stored(), self))

    @cached_property
    def head(self) -> str:
        """The first 64 KiB as text, with `\\n` for every line end. It may stop inside a line."""
        start = self.start
        if self.codec != "utf-8" or b"\0" not in start:  # a binary file is known by its head too
            with _Recoded(io.BytesIO(start), self, whole=len(start) < HEAD_BYTES) as text:
                start = text.read()
        return COLOUR.sub("", _as_text(io.BytesIO(start)).read())

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line's number, from 1, and its text without line end or colour codes."""
        number, rest = 1, ""
        with _as_text(self.open()) as text:
            while block := text.read(_BLOCK):
                lines = block.split("\n")
                lines[0] = rest + lines[0]
                if len(lines[0]) > MAX_LINE_LENGTH:
                    raise self.error(f"line is over the limit of {_mib(MAX_LINE_LENGTH)}", number)
                rest = lines.pop()
                if lines and ("\x1b" in block or "\x1b" in lines[0]):
                    lines = [COLOUR.sub("", line) for line in lines]
                yield from enumerate(lines, number)
                number += len(lines)
        if rest := COLOUR.sub("", rest):
            self.unfinished_line = number
            yield number, rest

    def json(self) -> Any:
        """The whole file as one JSON document."""
        content = bytearray()
        with self.open() as stream:
            while block := stream.read(_BLOCK):
                content += block
                if len(content) > MAX_JSON_BYTES:
                    raise self.error(f"JSON is over the limit of {_mib(MAX_JSON_BYTES)}")
        return self.parse_json(content.decode("utf-8-sig", "replace"))

    def parse_json(self, text: str, line: int | None = None) -> Any:
        """A JSON document that stands on `line` of this file, or is all of it."""
        if text.count("[") + text.count("{") > MAX_JSON_DEPTH:
            steps = map(_DEPTH_STEP.__getitem__, _ALL_BUT_BRACKETS.sub("", text))
            if any(depth > MAX_JSON_DEPTH for depth in accumulate(steps)):
                raise self.error(f"JSON is nested over the limit of {MAX_JSON_DEPTH} levels", line)
        try:
            return json.loads(text)
        except json.JSONDecodeError as fault:
            raise self.error(f"JSON is cut or invalid: {fault.msg}", line or fault.lineno) from None
        except ValueError:
            raise self.error("JSON holds a number with thousands of digits", line) from None

    @cached_property
    def _claims_too_much(self) -> bool:
        """gzip ends with its content's size. That is only a hint, since the file may be cut."""
        with self._open_as_stored() as stored:
            size = stored.seek(0, io.SEEK_END)
            stored.seek(max(size - 4, 0))
            return int.from_bytes(stored.read(), "little") > UNCHECKED_BYTES + MAX_EXPANSION * size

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
            raise self._source.error(f"expands to over the limit of {_mib(MAX_BYTES)}")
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


class _Recoded(io.RawIOBase):
    """Turns `stored` into UTF-8. Unless it is `whole`, it may stop inside a character."""

    def __init__(self, stored: BinaryIO, source: Source, whole: bool = True) -> None:
        self._stored, self._source, self._whole = stored, source, whole
        self._decoder = codecs.getincrementaldecoder(source.codec)()
        self._ready = memoryview(b"")
        self._ascii = source.codec == "utf-8"  # so far, which leaves nothing to decode

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ready:
            block = self._stored.read(_BLOCK)
            self._ascii = self._ascii and block.isascii()
            self._ready = memoryview(block if self._ascii else self._recode(block))
            if not block:
                break
        size = min(len(buffer), len(self._ready))
        buffer[:size], self._ready = self._ready[:size], self._ready[size:]
        return size

    def _recode(self, block: bytes) -> bytes:
        try:
            return self._decoder.decode(block, self._whole and not block).encode()
        except UnicodeError:
            source, line = self._source, None
        with suppress(UnicodeError), _as_text(source.open_bytes(), source.codec) as text:
            lines = enumerate(iter(partial(text.readline, MAX_LINE_LENGTH), ""), 1)
            line = next((number for number, found in lines if "\ufffd" in found), None)
        raise ForeignFile(
            f"not {source.codec.upper().removesuffix('-SIG')} text; save it as UTF-8, or name its "
            "encoding with the encoding option (--encoding), such as cp1252",
            source.path,
            line,
        )

    def close(self) -> None:
        self._stored.close()
        super().close()


def _as_text(stream: BinaryIO, codec: str = "utf-8-sig") -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, encoding=codec, errors="replace")


def _mib(size: int) -> str:
    return f"{size // MIB:,} MiB"
