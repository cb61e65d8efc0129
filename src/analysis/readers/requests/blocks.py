"""A delimited file in blocks of whole rows, so that memory does not grow with its size."""

from codecs import BOM_UTF8
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import BinaryIO, NamedTuple, TypeVar

import numpy as np

from analysis.readers.source import MAX_LINE_LENGTH, MIB, Source

FIRST_BYTES = MIB // 2  # holds the header, and spares a small file a large buffer
BLOCK_BYTES = 10 * MIB
PARSERS = 3
_CACHED_BYTES = MIB // 4

T = TypeVar("T")


class Block(NamedTuple):
    """`lines` lines of a file, from number `first_line`. The file's last may lack its end."""

    data: bytes
    first_line: int
    lines: int
    quoted: bool


def count(data: bytes, mark: str) -> int:
    """How often one character occurs. Several times faster than `bytes.count`."""
    codes = np.frombuffer(data, np.uint8)
    pieces = (codes[start : start + _CACHED_BYTES] for start in range(0, len(codes), _CACHED_BYTES))
    return sum(int(np.count_nonzero(piece == ord(mark))) for piece in pieces)


def count_marks(data: bytes, separator: str) -> tuple[int, int]:
    """The number of separators, and of those that stand last in their line."""
    gap = 2 if data.endswith(b"\r\n") else 1
    codes, total, last = np.frombuffer(data, np.uint8), 0, 0
    for start in range(0, len(codes), _CACHED_BYTES):
        ends = codes[start + gap : start + gap + _CACHED_BYTES] == ord("\n")
        marks = codes[start : start + _CACHED_BYTES] == ord(separator)
        total += int(np.count_nonzero(marks))
        last += int(np.count_nonzero(np.logical_and(marks[: len(ends)], ends, out=ends)))
    return total, last


def blocks(source: Source, skip_lines: int) -> Iterator[Block]:
    """What follows the first `skip_lines` lines, cut between rows. The parser checks its UTF-8."""
    line, rest, old_mac = 1, b"", None
    with source.open_bytes() if source.codec == "utf-8" else source.open() as stream:
        while True:
            size = FIRST_BYTES if old_mac is None else BLOCK_BYTES
            fresh = _read_lines(stream, size)
            data, ended = rest + fresh, len(fresh) < size
            if old_mac is None:
                old_mac = b"\n" not in data
                data = data.removeprefix(BOM_UTF8)
            if old_mac:
                data = data.replace(b"\r", b"\n")
            while line <= skip_lines:
                line, data = line + 1, data.partition(b"\n")[2]
            quoted = b'"' in data
            end = len(data) if ended else _last_row_end(data, quoted)
            if len(data) > MAX_LINE_LENGTH and (not end or b"\n" not in data[:MAX_LINE_LENGTH]):
                cause = f"line is over the limit of {MAX_LINE_LENGTH // MIB} MiB"
                raise source.error(cause + " (or a quote is never closed)" * quoted, line)
            data, rest = data[:end], data[end:]
            if data:
                lines = count(data, "\n") + (not data.endswith(b"\n"))
                yield Block(data, line, lines, quoted)
                line += lines
            if ended:
                return


def _read_lines(stream: BinaryIO, size: int) -> bytes:
    """`size` bytes, and at most as many again to finish their last line."""
    if not stream.seekable():
        return stream.read(size) + stream.readline(size)
    start = stream.tell()  # looking ahead saves copying the block
    stream.seek(start + size)
    size += len(stream.readline(size))
    stream.seek(start)
    return stream.read(size)


def _last_row_end(data: bytes, quoted: bool) -> int:
    """The offset after the last line end that is outside quotes, or 0."""
    end = data.rfind(b"\n") + 1
    quotes = data.count(b'"', 0, end) if quoted else 0
    while quotes % 2:
        start = data.rfind(b"\n", 0, data.rfind(b'"', 0, end)) + 1
        quotes -= data.count(b'"', start, end)
        end = start
    return end


def parsed(blocks: Iterator[Block], parse: Callable[[Block], T]) -> Iterator[T]:
    """`map`, with a few blocks parsed ahead in threads when there are several."""
    first = list(islice(blocks, 3))
    if len(first) < 3:
        yield from map(parse, first)
        return
    # glibc hands freed memory back to the system until it has once freed a buffer this large.
    # Without that, every block is paged in afresh, which takes a tenth of the time.
    bytes(31 * MIB)
    with ThreadPoolExecutor(PARSERS) as pool:
        ahead = deque(pool.submit(parse, block) for block in first)
        first.clear()
        for block in blocks:
            ahead.append(pool.submit(parse, block))
            while len(ahead) > PARSERS:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
