"""The design: the one place that decides what each column of a run table is."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_float_dtype, is_numeric_dtype

from analysis import wording
from analysis.design.cells import cell_numbers, differs_within, distinct, varies
from analysis.design.columns import GROUP, REPETITION, ROLES, has, require_columns
from analysis.design.pairs import repetitions_of, shared_repetitions
from analysis.errors import DataError
from analysis.headings import meaning_of
from analysis.vocabulary import FACTORS, FACTS, METRICS, SETTINGS

_FEW_LEVELS = 12


class Role(StrEnum):
    """What a column is to an analysis."""

    FACTOR = "factor"  # It was set, and runs that differ in it are never pooled.
    BLOCK = "block"  # One pass over the conditions, within which runs are compared.
    METRIC = "metric"  # It was measured.
    FACT = "fact"  # It describes a run, and parts none.


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """Which column of a run table is what, the table's cells, and whether its runs pair up.

    Attributes
    ----------
    roles : mapping
        The role of each column: `factor`, `block`, `metric` or `fact`.
    factors : tuple of str
        The factors that take more than one value.
    cell : tuple of str
        Those that name a run's cell. The others follow from these.
    """

    runs: pd.DataFrame
    roles: Mapping[str, Role]
    factors: tuple[str, ...]
    cell: tuple[str, ...]

    def having(self, role: Role) -> list[str]:
        """Return the columns that have this role and hold something."""
        columns = [name for name, own in self.roles.items() if own is role]
        return [name for name in columns if self.runs[name].count()]

    def pooled(self, cell: Sequence[str]) -> list[str]:
        """Return the factors in which runs differ although they agree in all of `cell`."""
        others = [factor for factor in self.factors if factor not in cell]
        return [factor for factor in others if differs_within(self.runs, factor, cell)]

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row for each cell, with its factors and its number of `runs`."""
        numbers = cell_numbers(self.runs, self.cell)
        _, firsts, counts = np.unique(numbers, return_index=True, return_counts=True)
        cells = self.runs[list(self.cell)].iloc[firsts].reset_index(drop=True)
        cells.insert(len(self.cell), "runs", counts, allow_duplicates=True)
        return cells

    @cached_property
    def paired(self) -> bool:
        """Whether each cell's runs pair up by repetition with those of another cell."""
        repetitions = pd.Series(repetitions_of(self.runs))
        cells = repetitions.groupby(cell_numbers(self.runs, self.cell))
        patterns = cells.agg(frozenset).value_counts()
        return len(patterns) > 0 and all(
            _has_partner(pattern, patterns) for pattern in patterns.index
        )

    def __repr__(self) -> str:
        lines = []
        for role in Role:
            columns = wording.listing(self.having(role), most=40, plain=True)
            lines.append(f"{role}: {columns or 'none'}")
        pairing = "pair up by repetition" if self.paired else "do not pair up"
        cells = wording.count(len(self.cells), "cell")
        if self.cell:
            cells += f" of {' × '.join(self.cell)}"
        return "\n".join([*lines, f"The runs make {cells}, and {pairing}."])


def _has_partner(pattern: frozenset[object], patterns: pd.Series) -> bool:
    """Return whether a cell's repetitions pair up, given how many cells have each such set."""
    others = [other for other, cells in patterns.items() if other != pattern or cells > 1]
    return any(shared_repetitions(pattern, other) for other in others)


def design_of(
    runs: pd.DataFrame, *, factors: Iterable[str] = (), metrics: Iterable[str] = ()
) -> Design:
    """Return the design of a run table.

    A column has the role that the caller gives it in `factors` or `metrics`, or else the one that
    the table's column `Roles` states, or else the one that the vocabulary knows. Any other column
    is read from its values. Where that is in doubt the safe reading wins, and it is a factor.
    """
    stated = stated_roles(runs)
    given = dict.fromkeys(metrics, Role.METRIC) | dict.fromkeys(factors, Role.FACTOR)
    roles = {}
    for name in runs:
        role = given.get(name) or stated.get(name) or _known_role(name)
        if not role and _repeats_our_column(runs, name):
            role = Role.FACT
        if role and name != ROLES:
            roles[name] = role
    unknown = [name for name in runs if name not in roles and name != ROLES]

    known = [name for name in FACTORS if roles.get(name) is Role.FACTOR]
    own = [name for name in roles if roles[name] is Role.FACTOR and name not in FACTORS]
    cell = [name for name in known if varies(runs[name])]
    for name in sorted(own, key=lambda name: (name not in given, _holds_numbers(runs[name]))):
        if differs_within(runs, name, cell):
            cell.append(name)
    cell += _parting_columns(runs, unknown, cell)

    for name in unknown:
        added_later = ROLES in runs and name not in SETTINGS
        roles[name] = Role.FACTOR if name in cell else _role_beside(runs, name, cell, added_later)
    followers = [name for name in roles if roles[name] is Role.FACTOR and name not in cell]
    varying = cell + [name for name in followers if varies(runs[name])]
    return Design(runs, roles, tuple(varying), tuple(cell))


def _known_role(name: str) -> Role | None:
    """Return the role that goes with a name. A setting has none, since it may be a factor."""
    if name == REPETITION:
        return Role.BLOCK
    if name in METRICS:
        return Role.METRIC
    if name in FACTORS:
        return Role.FACTOR
    if name == GROUP or (name in FACTS and name not in SETTINGS):
        return Role.FACT
    return None


def _repeats_our_column(runs: pd.DataFrame, name: str) -> bool:
    """Return whether a column such as `p99_ms` or `trial` is in the table under our name too."""
    meaning = meaning_of(str(name))
    if meaning is None or not has(runs, name, meaning.ours):
        return False
    if meaning.ours in ("requests_failed", "failed_percent"):
        return True
    theirs, ours = runs[name], runs[meaning.ours]
    if not (_holds_numbers(theirs) and _holds_numbers(ours)):
        return bool(theirs[ours.notna()].nunique() == ours.nunique())
    if meaning.is_remainder:  # a number of requests may have been set
        return False
    both = theirs.notna() & ours.notna()
    return bool(np.allclose(theirs[both] * meaning.scale, ours[both], atol=0))


def _parting_columns(runs: pd.DataFrame, unknown: Sequence[str], cell: Sequence[str]) -> list[str]:
    """Return the columns that tell apart runs of one cell, and of one repetition if any.

    They are tried from the likeliest factor on, so that a column which only follows another one,
    or the repetitions as the day does, is not taken too.
    """
    varying = [name for name in unknown if varies(runs[name])]
    if not varying:
        return []
    candidates = [name for name in varying if _takes_few_values(runs[name])]
    candidates.sort(key=lambda name: _holds_numbers(runs[name]))
    block = []
    if REPETITION in runs and runs[REPETITION].dropna().duplicated().any():
        block = [REPETITION]
        rare = [name for name in varying if name not in candidates and _fits_one_pass(runs, name)]
        candidates += sorted(rare, key=lambda name: _holds_numbers(runs[name]))
    parting: list[str] = []
    for name in candidates:
        if differs_within(runs, name, [*cell, *parting, *block]):
            parting.append(name)
    return parting


def _takes_few_values(column: pd.Series) -> bool:
    """Tell a factor from an id, a remark or a metric: what is set comes up repeatedly."""
    counts = column.value_counts(dropna=False)
    counts = counts[counts > 0]
    if not column.hasnans:
        if not _holds_numbers(column):
            return bool(len(counts) <= 2 * len(column) / 3)
        if len(counts) <= _FEW_LEVELS and counts.min() > 1:
            return True
    common = counts[counts >= max(2, counts.max() / 4)]
    return len(common) > 1 and bool(common.sum() >= 0.9 * len(column))


def _fits_one_pass(runs: pd.DataFrame, name: str) -> bool:
    """Return whether one repetition has room for all of a column's values, as for a factor's.

    Fractions must also recur, or a metric that few runs record would fit too.
    """
    values = runs[name].dropna()
    if is_float_dtype(values) and (values % 1 != 0).any() and values.is_unique:
        return False
    return bool(values.nunique() <= runs[REPETITION].value_counts().max())


def _role_beside(runs: pd.DataFrame, name: str, cell: Sequence[str], added_later: bool) -> Role:
    """Return the role of a column that parts no runs.

    It is a factor all the same if it holds still while a cell is repeated, as no measured value
    would. A setting stays a fact, and what was added after the roles were stated is scratch work.
    """
    column = runs[name]
    if name in SETTINGS:
        return Role.FACT
    recurs = bool(column.dropna().duplicated().any()) or len(runs) == 1
    if recurs and not added_later and not differs_within(runs, name, cell):
        repeated = not cell or bool(runs.duplicated(list(cell)).any())
        if repeated or not varies(column) or _takes_few_values(column):
            return Role.FACTOR
    return Role.METRIC if _holds_numbers(column) else Role.FACT


def _holds_numbers(column: pd.Series) -> bool:
    return bool(is_numeric_dtype(column) and not is_bool_dtype(column))


def stated_roles(runs: pd.DataFrame) -> dict[str, Role]:
    """Return the roles in the table's column `Roles`. Where its rows disagree, `factor` wins."""
    roles: dict[str, Role] = {}
    if ROLES not in runs:
        return roles
    for text in distinct(runs[ROLES]):
        for name, role in json.loads(text).items():
            if roles.get(name) is not Role.FACTOR:
                roles[name] = Role(role)
    return roles


def with_roles(runs: pd.DataFrame, roles: Mapping[str, Role]) -> pd.DataFrame:
    """Return the runs with these roles added to their column `Roles`.

    The roles then travel with the rows, through any filter or join, into every estimate.
    """
    text = json.dumps(stated_roles(runs) | dict(roles))
    column = pd.Categorical.from_codes(np.zeros(len(runs), "int8"), [text])
    return runs.assign(**{ROLES: column})


def with_design(runs: pd.DataFrame, overruled: Mapping[str, Role]) -> pd.DataFrame:
    """Return the runs with their design settled, so that any part of them is read alike."""
    require_columns(runs, overruled)
    runs = _with_block(runs, overruled)
    chosen = {name: role for name, role in overruled.items() if name != REPETITION}
    chosen = {name: Role.FACT if role is Role.BLOCK else role for name, role in chosen.items()}
    if REPETITION in overruled and "Repetition" in runs:
        chosen["Repetition"] = overruled[REPETITION]
    factors, metrics = (_named(chosen, role) for role in (Role.FACTOR, Role.METRIC))
    runs = runs.copy()  # which gathers the columns of each type, so that rows are quick to choose
    undecided = runs.drop(columns=_named(chosen, Role.FACT))
    found = design_of(undecided, factors=factors, metrics=metrics).roles
    guessed = {name: role for name, role in found.items() if not _known_role(name)}
    return with_roles(runs, guessed | chosen)


def _named(roles: Mapping[str, Role], role: Role) -> Collection[str]:
    return [name for name in roles if roles[name] is role]


def _with_block(runs: pd.DataFrame, overruled: Mapping[str, Role]) -> pd.DataFrame:
    """Return the runs with their block as `repetition`. One that is overruled is `Repetition`."""
    blocks = list(_named(overruled, Role.BLOCK))
    if len(blocks) > 1:
        raise DataError(f"only one column can be the block, not both {blocks[0]} and {blocks[1]}")
    if blocks == [REPETITION]:
        return runs
    if blocks or REPETITION in overruled:
        runs = runs.rename(columns={REPETITION: "Repetition"})
    return runs.assign(**{REPETITION: runs[blocks[0]]}) if blocks else runs
