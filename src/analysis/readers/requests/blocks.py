"""A delimited file in blocks of whole rows, so that memory does not grow with its size."""

from codecs import BOM_UTF8
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np

from analysis.readers.source import MAX_LINE_LENGTH, MIB, Source

BLOCK_BYTES = 4 * MIB
PARSERS = 3

T = TypeVar("T")


class Block(NamedTuple):
    """`lines` lines of a file, from number `first_line`. The file's last may lack its end."""

    data: bytes
    first_line: int
    lines: int


def count(data: bytes, mark: str) -> int:
    """How often one character occurs. Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(mark)))


def blocks(source: Source, skip_lines: int) -> Iterator[Block]:
    """What follows the first `skip_lines` lines, cut only between rows."""
    line, rest, old_mac = 1, b"", None
    with source.open() as stream:
        while fresh := stream.read(BLOCK_BYTES):
            if old_mac is None:
                old_mac = b"\n" not in fresh
                fresh = fresh.removeprefix(BOM_UTF8)
            if old_mac:
                fresh = fresh.replace(b"\r", b"\n")
            while line <= skip_lines:
                line, fresh = line + 1, fresh.partition(b"\n")[2]
            end = fresh.find(b"\n")
            if len(rest) + (len(fresh) if end < 0 else end) > MAX_LINE_LENGTH:
                cause = f"line is over the limit of {MAX_LINE_LENGTH // MIB} MiB"
                raise source.error(cause + " (or a quote is never closed)" * (b'"' in rest), line)
            end = _last_row_end(rest, fresh) if stream.peek(1) else len(fresh)  # type: ignore[attr-defined]
            if not end:
                rest += fresh
                continue
            data, rest = b"".join((rest, memoryview(fresh)[:end])), fresh[end:]
            lines = count(data, "\n") + (not data.endswith(b"\n"))
            yield Block(data, line, lines)
            line += lines


def _last_row_end(rest: bytes, fresh: bytes) -> int:
    """The offset in `fresh` after its last line end outside quotes, or 0."""
    end = fresh.rfind(b"\n") + 1
    if b'"' not in fresh and b'"' not in rest:
        return end
    quotes = rest.count(b'"') + fresh.count(b'"', 0, end)
    earlier = end
    while quotes % 2 and earlier:
        quote = max(fresh.rfind(b'"', 0, earlier), 0)
        start = fresh.rfind(b"\n", 0, quote) + 1
        quotes -= fresh.count(b'"', start, earlier)
        earlier = start
    return earlier


def parsed(blocks: Iterator[Block], parse: Callable[[Block], T]) -> Iterator[T]:
    """`map`, with a few blocks parsed ahead in threads when there is more than one."""
    first = list(islice(blocks, 2))
    if len(first) < 2:
        yield from map(parse, first)
        return
    with ThreadPoolExecutor(PARSERS) as pool:
        ahead: deque[Future[T]] = deque()
        for block in chain(first, blocks):
            ahead.append(pool.submit(parse, block))
            if len(ahead) > PARSERS:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
