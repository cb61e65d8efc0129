"""A guess at the pattern of a folder's file names, which the user is shown to check.

Names are cut into words, protocols and numbers. What all of them share stays fixed text, and
what differs becomes a field, named after the word beside it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from analysis.errors import DataError
from analysis.runs.pattern import ANY, Pattern
from analysis.runs.tables.values import is_size
from analysis.vocabulary import METRICS

PROTOCOL_IN_NAME = r"(?<![a-z0-9])(?:http[ _-]?|h)(?:1[._]?[01]|[123](?:\.0)?)(?![a-z0-9])"
SERVER_NAMES = re.compile(
    r"nginx|caddy|apache|httpd|h2o|haproxy|envoy|litespeed|proxygen|hypercorn"
)
WORDS_BESIDE_NUMBERS = {
    "connections": r"c|conns?|connections?|clients?|concurrency|users|vus",
    "repetition": r"r|runs?|reps?|repeat|repetition|trial|iter|iteration|try|round",
    "file_size_kb": r"size|kb",
}

_MOST_NAMES = 0.8  # a cut or a pattern may miss a few names, which are taken for strays

_ANY_NUMBER = r"(?<![\d.])\d++(?:\.\d++)?(?: ?[kmg]i?b|[kmgb])?(?![a-z])|(?<![\d.])\d++"
_NUMBER_OUTSIDE_WORDS = rf"(?<![a-z]{{4}})(?:{_ANY_NUMBER})"  # not that of apache2
_NO_NUMBER = "(?!)"
_TOOL_WITH_DIGIT = r"h2load|wrk2|k6"
# Ways to cut a name, finest first. Names that one of them cuts alike are compared piece by piece.
_CUTS = [
    re.compile(rf"(?i){_TOOL_WITH_DIGIT}|(?P<protocol>{PROTOCOL_IN_NAME})|(?P<number>{number})")
    for number in (_ANY_NUMBER, _NUMBER_OUTSIDE_WORDS, _NO_NUMBER)
]
_BETWEEN_WORDS = re.compile(r"([-_. ]+)")
_SEVERAL_STARS = re.compile(r"\*(?:[-_. ]?\*)+")
_ANY_FILE = re.compile(r"\*(\.\w+)?")


class _Piece(NamedTuple):
    """A stretch of a name. Text, which may be empty, stands before and after each other piece."""

    type: Literal["text", "protocol", "number"]
    text: str


class _CutName(NamedTuple):
    """A file's or folder's name in pieces, and the kind of the file that it leads to."""

    pieces: list[_Piece]
    kind: str


class _FieldNames:
    """The fields of one proposal. A name that comes again is numbered: `setup`, `setup2`."""

    def __init__(self) -> None:
        self.uses = Counter[str]()

    def new(self, name: str) -> str:
        self.uses[name] += 1
        unique = name if self.uses[name] == 1 else f"{name}{self.uses[name]}"
        return "{" + unique + "}"


def propose_pattern(kinds: dict[str, str]) -> str | None:
    """Return a pattern for these paths, given each file's kind. No run gets two of a kind."""
    if not kinds:
        return None
    depth, _ = Counter(path.count("/") for path in kinds).most_common(1)[0]
    at_usual_depth = {
        path.removesuffix(".gz"): kind for path, kind in kinds.items() if path.count("/") == depth
    }
    whole_names = ["{name}", *(f"{{name{level}}}" for level in range(1, depth + 1))]
    finest_first = [
        _proposal(at_usual_depth, _CUTS),
        _proposal(at_usual_depth, _CUTS[-1:]),
        _proposal(at_usual_depth, []),
        "/".join(whole_names),
    ]
    coverage = {proposal: _count_matches(proposal, kinds) for proposal in finest_first}
    for proposal, count in coverage.items():
        if count > 0 and count >= _MOST_NAMES * max(coverage.values()):
            return proposal
    return None


def _count_matches(proposal: str, kinds: dict[str, str]) -> int:
    """Return how many files the pattern matches, or 0 if it is ambiguous or joins two runs."""
    places = []
    try:
        pattern = Pattern(proposal)
        for path, kind in kinds.items():
            if match := pattern.match(path):
                run = tuple(match.fields.values())
                places.append((run, kind))
    except DataError:
        return 0
    return len(places) if len(set(places)) == len(places) else 0


def _proposal(kinds: dict[str, str], cuts: Sequence[re.Pattern[str]]) -> str:
    """Return a pattern for paths of one depth, level by level."""
    fields = _FieldNames()
    segments = []
    for names in zip(*(path.split("/") for path in kinds), strict=True):
        cut_names = _cut_alike(names, list(kinds.values()), cuts)
        segments.append(_segment(cut_names, fields))
    if len(segments) > 1 and _ANY_FILE.fullmatch(segments[-1]):
        segments.pop()  # the folder is the run
    return "/".join(segments)


def _cut_alike(
    names: Sequence[str], kinds: list[str], cuts: Sequence[re.Pattern[str]]
) -> list[_CutName]:
    """Return the names under the first cut that gives most of them the same types of pieces."""
    named_kinds = list(zip(names, kinds, strict=True))
    for cut in cuts:
        by_types: dict[tuple[str, ...], list[_CutName]] = {}
        for name, kind in named_kinds:
            pieces = _pieces(name, cut)
            types = tuple(piece.type for piece in pieces)
            by_types.setdefault(types, []).append(_CutName(pieces, kind))
        commonest = max(by_types.values(), key=len)
        if len(commonest) >= _MOST_NAMES * len(names):
            return commonest
    return [_CutName([_Piece("text", name)], kind) for name, kind in named_kinds]


def _pieces(name: str, cut: re.Pattern[str]) -> list[_Piece]:
    pieces = []
    position = 0
    for match in cut.finditer(name):
        if match["protocol"] or match["number"]:  # a tool's name stays text
            pieces.append(_Piece("text", name[position : match.start()]))
            pieces.append(_Piece("protocol" if match["protocol"] else "number", match[0]))
            position = match.end()
    return [*pieces, _Piece("text", name[position:])]


def _segment(names: list[_CutName], fields: _FieldNames) -> str:
    """Return the pattern for one level of the paths."""
    kinds = [name.kind for name in names]
    example = names[0].pieces
    segment = ""
    for index, piece in enumerate(example):
        values = [name.pieces[index].text for name in names]
        if piece.type == "text":
            segment += _pattern_of_words(values, kinds, fields)
        elif piece.type == "protocol":
            segment += fields.new("protocol")
        else:
            before, after = example[index - 1].text, example[index + 1].text
            segment += _pattern_of_number(values, before, after, fields)
    return _SEVERAL_STARS.sub(ANY, segment)


def _pattern_of_number(values: list[str], before: str, after: str, fields: _FieldNames) -> str:
    """Return a field named after the number's unit or a word beside it, or else fixed text."""
    word_before = re.split(r"[^a-z]", before.lower().rstrip("-_= "))[-1]
    word_after = re.split(r"[^a-z]", after.lower())[0]
    words = [word for word in (word_before, word_after) if word]
    meanings = [
        name
        for word in words
        for name, spelling in WORDS_BESIDE_NUMBERS.items()
        if re.fullmatch(spelling, word)
    ]
    if all(is_size(value) or value.endswith("m") for value in values if value != "0"):
        return fields.new("connections" if "connections" in meanings else "file_size_kb")  # c10k
    if meanings:
        return fields.new(meanings[0])
    distinct = set(values)
    if len(distinct) == 1:
        return values[0]
    counts_from_one = distinct == {str(count) for count in range(1, len(distinct) + 1)}
    if counts_from_one and not words and not fields.uses["repetition"]:
        return fields.new("repetition")
    usable_words = [word for word in words if word not in METRICS]
    return fields.new(usable_words[0] if usable_words else "number")


def _pattern_of_words(texts: list[str], kinds: list[str], fields: _FieldNames) -> str:
    """Return the pattern for the text between numbers, which is fixed where all names agree."""
    pattern = ""
    for words in zip(*_aligned_words(texts), strict=True):
        distinct = set(words)
        if len(distinct) == 1:
            pattern += words[0].replace("{", "{{").replace("}", "}}")
        elif pattern.endswith((ANY, f"{ANY}.")) or _tell_the_kind(words, kinds):
            pattern += ANY
        elif any(SERVER_NAMES.search(word.lower()) for word in distinct):
            pattern += fields.new("server")
        else:
            pattern += fields.new("setup")
    return pattern


def _tell_the_kind(words: Sequence[str], kinds: list[str]) -> bool:
    """Return whether each word goes with one kind of file, as `perf` and `pmap` do."""
    pairs = set(zip(words, kinds, strict=True))
    return len(set(kinds)) > 1 and len(pairs) == len(set(words))


def _aligned_words(texts: list[str]) -> list[list[str]]:
    """Return each text in the same number of pieces.

    These are its words and the marks between them, if all texts have the same marks. Otherwise
    they are the start that all share, the middle, and the end that all share.
    """
    if len({tuple(_BETWEEN_WORDS.findall(text)) for text in texts}) == 1:
        return [_BETWEEN_WORDS.split(text) for text in texts]
    rows = [_BETWEEN_WORDS.split(text) for text in texts]
    start = _length_of_shared_start(rows)
    end = _length_of_shared_start([list(reversed(row[start:])) for row in rows])
    if any(len(row) == start + end for row in rows):  # a field cannot be empty
        return [[text] for text in texts]
    aligned = []
    for row in rows:
        stop = len(row) - end
        aligned.append(["".join(row[:start]), "".join(row[start:stop]), "".join(row[stop:])])
    return aligned


def _length_of_shared_start(rows: list[list[str]]) -> int:
    length = 0
    for words in zip(*rows, strict=False):
        if len(set(words)) > 1:
            break
        length += 1
    return length
