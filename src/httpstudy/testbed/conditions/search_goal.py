"""What a search looks for, and where."""

from dataclasses import dataclass, field

FAILED = "failed_percent"  # a target may name it, though no run table has that column


@dataclass(frozen=True)
class Search:
    """For the highest level that meets `target`, or else for the crossover of `metric`."""

    factor: str
    span: tuple[float, float]
    width: float  # it ends once the interval's upper bound is within this share of its lower one
    most_runs: int  # for each answer
    target: dict[str, float] = field(default_factory=dict)  # each metric's worst value allowed
    metric: str = ""
    between: str = ""  # the factor whose two levels change places
