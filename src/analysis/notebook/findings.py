"""What an answer says of one group, in fields that a report can set out without reading it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_OF_ALL_RUNS = ("", "overall", "all runs")
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
# As `wording.interval` and `wording.change` write one.
_ESTIMATE = re.compile(
    r"(?P<value>[+-]?\d[\d,.]*(?:%|% \w+| [A-Za-z/]+)?(?: an hour)?)"
    r" (?P<bounds>\((?:[^()]*\d%? to \S+?|no interval)\))"
)


class Estimate(NamedTuple):
    """An estimate as a text has it: `22.9 KiB`, and then `(22.8 to 23.0)`."""

    value: str
    bounds: str


class Finding(NamedTuple):
    """The sentences on one group of runs. With no `group`, they remark on the other findings."""

    text: str
    group: str = ""
    origin: str = ""  # `measured` or `published`
    estimates: tuple[Estimate, ...] = ()  # those in the text, in its order
    is_folded: bool = False  # since the answer's overview has its numbers

    @classmethod
    def of(cls, text: str, group: str, origin: str) -> "Finding":
        """Return a text as a finding, with its estimates marked."""
        estimates = tuple(Estimate(**match.groupdict()) for match in _ESTIMATE.finditer(text))
        return cls(text, group, origin if group else "", estimates)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Finding":
        """Return the finding that `to_json` gave these fields for."""
        estimates = tuple(Estimate(**estimate) for estimate in fields["estimates"])
        return cls(**{**fields, "estimates": estimates})

    def to_json(self) -> dict[str, Any]:
        """Return the fields as an output's metadata can hold them."""
        return {**self._asdict(), "estimates": [each._asdict() for each in self.estimates]}

    @property
    def label(self) -> str:
        """The group, and which kind of number is given for it."""
        return f"{self.group} ({self.origin})" if self.origin else self.group

    @property
    def is_of_all_runs(self) -> bool:
        """Whether it speaks of the runs as a whole."""
        return self.group in _OF_ALL_RUNS

    @property
    def line(self) -> str:
        """The text after its label."""
        return f"{self.label}: {self.text}" if self.label else self.text

    def first_sentence(self) -> "Finding":
        """Return the finding with only its first sentence."""
        return Finding.of(_SENTENCE_END.split(self.text)[0], self.group, self.origin)


def unfolded(findings: Sequence[Finding]) -> list[Finding]:
    """Return what is said beside an overview: its first sentence, and all that it does not hold."""
    shown = [finding for finding in findings if not finding.is_folded]
    if findings and findings[0].is_folded:
        return [findings[0].first_sentence(), *shown]
    return shown
