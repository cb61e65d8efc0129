"""A delimited file in blocks of whole rows, so that memory does not grow with its size."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import BinaryIO, NamedTuple, TypeVar

import numpy as np

from analysis.readers.source import MAX_LINE_LENGTH, MIB, Source, in_mib

FIRST_BYTES = MIB // 2  # holds the header, and spares a small file a large buffer
BLOCK_BYTES = 10 * MIB
PARSERS = 3

_CACHED_BYTES = MIB // 4  # a piece that stays in the CPU's cache while it is counted
_LEAST_BLOCKS_FOR_THREADS = 3

T = TypeVar("T")


class Counts(NamedTuple):
    """How many line ends and separators some text has, and how many separators end a line."""

    line_ends: int
    separators: int
    open_ended_lines: int


class Block(NamedTuple):
    """`lines` lines of a file, from number `first_line`. The file's last may lack its end."""

    data: bytes
    first_line: int
    lines: int
    quoted: bool
    counts: Counts


def count_marks(data: bytes, separator: str) -> Counts:
    """Return the counts, from one pass that is several times faster than `bytes.count`."""
    line_end_length = 2 if data.endswith(b"\r\n") else 1
    codes = np.frombuffer(data, np.uint8)
    codes_ahead = codes[line_end_length:]
    line_ends = data.count(b"\n", 0, line_end_length)
    separators = open_ended_lines = 0
    for start in range(0, len(codes), _CACHED_BYTES):
        piece = slice(start, start + _CACHED_BYTES)
        is_separator = codes[piece] == ord(separator)
        separators += int(np.count_nonzero(is_separator))
        ends_line = codes_ahead[piece] == ord("\n")
        line_ends += int(np.count_nonzero(ends_line))
        ends_line &= is_separator[: len(ends_line)]
        open_ended_lines += int(np.count_nonzero(ends_line))
    return Counts(line_ends, separators, open_ended_lines)


def read_blocks(source: Source, skip_lines: int, separator: str) -> Iterator[Block]:
    """Yield what follows the first `skip_lines` lines, cut between rows."""
    line = 1
    rest = b""
    for data, is_last in _stretches(source):
        data = rest + data
        while line <= skip_lines:
            _, _, data = data.partition(b"\n")
            line += 1
        quoted = b'"' in data
        end = len(data) if is_last else _last_row_end(data, quoted)
        if len(data) > MAX_LINE_LENGTH and (not end or b"\n" not in data[:MAX_LINE_LENGTH]):
            cause = f"line is over the limit of {in_mib(MAX_LINE_LENGTH)}"
            if quoted:
                cause += " (or a quote is never closed)"
            raise source.error(cause, line)
        data, rest = data[:end], data[end:]
        if data:
            counts = count_marks(data, separator)
            lines = counts.line_ends
            if not data.endswith(b"\n"):
                lines += 1
            yield Block(data, line, lines, quoted, counts)
            line += lines


def _stretches(source: Source) -> Iterator[tuple[bytes, bool]]:
    """Yield the file as UTF-8, in stretches of about a block, each with whether it is the last."""
    is_plain_utf8 = source.codec == "utf-8"  # which needs no decoding, since the parser checks it
    with source.open_bytes() if is_plain_utf8 else source.open() as stream:
        size = FIRST_BYTES
        data = _read_lines(stream, size)
        lines_end_in_cr = b"\n" not in data  # as on old Macs
        while True:
            is_last = len(data) < size
            yield data.replace(b"\r", b"\n") if lines_end_in_cr else data, is_last
            if is_last:
                return
            size = BLOCK_BYTES
            data = _read_lines(stream, size)


def _read_lines(stream: BinaryIO, size: int) -> bytes:
    """Return `size` bytes, and at most as many again to finish their last line."""
    if not stream.seekable():
        return stream.read(size) + stream.readline(size)
    start = stream.tell()  # looking ahead saves copying the block
    stream.seek(start + size)
    rest_of_line = stream.readline(size)
    stream.seek(start)
    return stream.read(size + len(rest_of_line))


def _last_row_end(data: bytes, quoted: bool) -> int:
    """Return the offset after the last line end that is outside quotes, or 0."""
    end = data.rfind(b"\n") + 1
    quotes = data.count(b'"', 0, end) if quoted else 0
    while quotes % 2:
        last_quote = data.rfind(b'"', 0, end)
        start_of_its_line = data.rfind(b"\n", 0, last_quote) + 1
        quotes -= data.count(b'"', start_of_its_line, end)
        end = start_of_its_line
    return end


def parse_ahead(blocks: Iterator[Block], parse: Callable[[Block], T]) -> Iterator[T]:
    """Yield each block parsed, in order. Threads parse a few ahead when there are several."""
    first_blocks = list(islice(blocks, _LEAST_BLOCKS_FOR_THREADS))
    if len(first_blocks) < _LEAST_BLOCKS_FOR_THREADS:
        yield from map(parse, first_blocks)
        return
    # glibc hands freed memory back to the system until it has once freed a buffer this large.
    # Without that, every block is paged in afresh, which takes a tenth of the time.
    bytes(31 * MIB)
    with ThreadPoolExecutor(PARSERS) as pool:
        ahead = deque(pool.submit(parse, block) for block in first_blocks)
        first_blocks.clear()
        for block in blocks:
            ahead.append(pool.submit(parse, block))
            while len(ahead) > PARSERS:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
