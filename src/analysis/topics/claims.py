"""The one way in which a paper's numbers meet ours: each of its claims, scored on measured runs."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from analysis import bundled
from analysis.checks.flags import failed
from analysis.checks.notes import refusal
from analysis.claims.claim import Claim
from analysis.claims.filters import matching
from analysis.claims.published import claims_like, read_claims
from analysis.claims.scoring import score
from analysis.claims.selection import STUDY, Evidence, select
from analysis.claims.verdicts import NOT_TESTED
from analysis.design.columns import GROUP, has, numbers
from analysis.design.roles import Role, with_roles
from analysis.errors import DataError
from analysis.notebook.opening import open_study
from analysis.notebook.parameters import is_given
from analysis.notebook.study import Study
from analysis.stats.intervals import Interval
from analysis.topics.page_load_runs import page_loads
from analysis.topics.stacks import stack_role

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_KEYS = ["paper", "id"]
_COLUMNS = [
    "paper",
    "id",
    "section",
    "claim",
    "published",
    "estimate",
    "low",
    "high",
    "unit",
    "runs",
    "verdict",
    "reason",
    "study",
    "kind",
    "metric",
    "x",
    "where",
    "top",
    "bottom",
    "other_groups",
    "departure",
    "run_ids",
    "precondition",
    "changes_with_group",
]


def claim_runs(
    data: Any = "", pattern: Any = "", select: Any = "", out: Any = "", **options: Any
) -> tuple[Study, pd.DataFrame]:
    """Open a study, and return it with the runs on which claims can be scored.

    Parameters
    ----------
    data : path or pandas.DataFrame, optional
        A study of yours. If it is empty, all bundled studies that a claim names are taken.
    pattern, select, out : optional
        As for `open_study`. `select` needs `data`.
    **options
        Further arguments of `open_study`, such as `columns` and `roles`, which apply to `data`.

    Returns
    -------
    study : Study
    runs : pandas.DataFrame
        The runs that did not fail. Page loads have their `network`, and set-ups their `stack`.
        With no `data`, the column `Study` names the bundled study that each run is from.
    """
    named = {name for claim in read_claims() for name in claim.studies}
    return open_for_papers(named, data, pattern, select, out, **options)


def open_for_papers(
    named: set[str], data: Any, pattern: Any, select: Any, out: Any, **options: Any
) -> tuple[Study, pd.DataFrame]:
    """Return what `claim_runs` does, from the `named` bundled studies if there is no `data`."""
    if is_given(data):
        study = open_study(data, pattern, select, out, **options)
        return study, claimable(study)
    for name, value in [("select", select), ("roles", options.get("roles"))]:
        if value:
            raise DataError(f"{name} needs one study; give data too, such as bundled:thesis")

    parts = []
    for name in sorted(named.intersection(bundled.studies())):
        reduced = bundled.study(name) / "reduced.csv"  # far quicker than the raw files
        study = open_study(reduced if reduced.is_file() else "", out=out, example=name)
        parts.append(claimable(Study(study.runs)).assign(**{STUDY: name}))
    runs = pd.concat(parts, ignore_index=True)
    whole = Study(runs, "The bundled studies, as one table,", out=study.out)
    return whole, whole.runs


def claimable(study: Study) -> pd.DataFrame:
    """Return the runs that did not fail, with page loads as their notebooks take them."""
    runs = study.runs[~failed(study.runs)]
    loads, y = page_loads(study)
    if len(loads):
        is_load = numbers(runs, y) > 0
        runs = loads if is_load.all() else pd.concat([loads, runs[~is_load]])
    runs = runs.dropna(axis=1, how="all").reset_index(drop=True)
    return _with_stack(runs)


def _with_stack(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs with the `stack` that the name of each one's set-up stands for."""
    if "stack" in runs or not has(runs, "setup", "protocol"):
        return runs
    stacks = [
        stack_role(setup, protocol == "h3") or None
        for setup, protocol in zip(runs["setup"], runs["protocol"], strict=True)
    ]
    runs = runs.assign(stack=stacks)
    runs["stack_fault"] = _stack_faults(runs)
    return with_roles(runs, {"stack": Role.FACT, "stack_fault": Role.FACT})


def _stack_faults(runs: pd.DataFrame) -> pd.Series:
    """Return how each run's stack is known to differ from that of Wolsing et al., or ''."""
    was_set_by_a_plan = numbers(runs, "initial_window").notna()
    is_unpaced = was_set_by_a_plan & ~matching(runs, "pacing", "on")
    is_quic = runs["stack"].isin(["quic", "quic-bbr"])
    has_reno = matching(runs, "server", "caddy") | matching(runs, "congestion_control", "reno")
    faults = pd.Series("", runs.index)
    faults[(runs["stack"] == "tuned") & is_unpaced] = "unpaced"
    faults[is_quic & has_reno] = "reno"
    return faults


def claimed_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs if some claim can be tested on them, and else a refusal."""
    return _if_any_fits(read_claims(), runs)


def thesis_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs if one of the thesis's three numbers can be tested, and else a refusal."""
    return _if_any_fits(claims_like("kutter-2022", "idle-memory-h2 idle-memory-h3 crossover"), runs)


def _if_any_fits(claims: Sequence[Claim], runs: pd.DataFrame) -> pd.DataFrame:
    evidence = Evidence(claimable(Study(runs)))
    for claim in claims:
        try:
            select(claim, evidence)
        except DataError:
            continue
        return runs
    return refusal(runs, "No run fits a claim of the papers.")


def score_claims(runs: pd.DataFrame, claims: Sequence[Claim] | None = None) -> pd.DataFrame:
    """Return the verdict on each published claim, from each group of runs that fits it.

    A claim's filters choose its runs, which are then parted by any other factor. Each group that
    meets the claim's precondition gets an estimate with a 95% interval. A verdict needs the whole
    interval to lie in its region, such as half to twice the published effect. The
    deciding group is chosen without a look at the results. docs/claims.md has the whole rule.

    Parameters
    ----------
    runs : pandas.DataFrame
        As `claim_runs` returns them. If they have a column `Study`, a claim takes the studies that
        it names, in its order.
    claims : list of Claim, optional
        By default, those of all bundled papers.

    Returns
    -------
    pandas.DataFrame
        A row for each claim and `Group`, with the deciding group first. It has the `published`
        value, our `estimate`, `low` and `high`, the number of `runs`, the `verdict` with its
        `reason`, and the claim itself as `result`. A claim that no runs fit has one row, whose
        verdict is `not tested`.

    Examples
    --------
    >>> runs = pd.DataFrame({"protocol": "h2", "connections": [100, 500] * 3})
    >>> runs["repetition"] = [1, 1, 2, 2, 3, 3]
    >>> runs["fds"] = [112, 512, 112, 514, 114, 512]
    >>> scores = score_claims(runs).set_index("id")
    >>> scores.loc["fds-h2", "verdict"]
    'within a factor of two'
    """
    by_study = runs.groupby(STUDY) if STUDY in runs else ()
    named = {name: Evidence(rows.dropna(axis=1, how="all")) for name, rows in by_study}
    unnamed = {"": Evidence(runs)}
    rows = []
    for claim in read_claims() if claims is None else claims:
        stated = vars(claim) | {"published": claim.stated, "result": claim}
        if named:
            scores = score(claim, _studies_for(claim, named, runs))
        else:
            stated.update(study="", departure="")  # both speak of the bundled studies
            scores = score(claim, unnamed)
        rows += [stated | found for found in scores]
    table = pd.DataFrame(rows, columns=[*_COLUMNS, GROUP, "result"])
    return table.astype(dict.fromkeys(Interval._fields, float))


def _studies_for(
    claim: Claim, studies: Mapping[str, Evidence], runs: pd.DataFrame
) -> dict[str, Evidence]:
    """Return the studies that a claim names. If none is there, no run can fit it."""
    found = {name: studies[name] for name in claim.studies if name in studies}
    return found or {claim.study: Evidence(runs.loc[runs[STUDY] == claim.study, [STUDY]])}


def claims_table(scores: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Return one row for each claim: that of its deciding group, with the others' verdicts.

    Parameters
    ----------
    scores : pandas.DataFrame
        What `score_claims` returned.
    study : Study
        The study that was scored. Its name fills the column `study` where that is empty.

    Returns
    -------
    pandas.DataFrame
        The columns of `scores` less `Group` and `result`. `other_groups` lists each other group
        with its verdict, and `changes_with_group` is true if one that was tested has another.
    """
    deciding = scores.groupby(_KEYS)["verdict"].transform("first")
    verdicts = scores[_KEYS].assign(
        listed=scores[GROUP].astype(str) + ": " + scores["verdict"],
        differs=(scores["verdict"] != deciding) & (scores["verdict"] != NOT_TESTED),
    )
    is_other = scores.duplicated(_KEYS)
    other_groups = verdicts[is_other].groupby(_KEYS)["listed"].agg("; ".join)

    table = scores[~is_other].drop(columns="other_groups")
    table = table.join(other_groups.rename("other_groups"), on=_KEYS)
    table["changes_with_group"] = verdicts.groupby(_KEYS)["differs"].transform("any")
    own_name = study.path.resolve().name if study.path else ""
    table["study"] = table["study"].replace("", own_name)
    return table[_COLUMNS]


def beside_paper(runs: pd.DataFrame, paper: str, ids: str = "*") -> pd.DataFrame:
    """Return a paper's claims, each with its published value beside the estimates from the runs.

    The claims are scored as by `score_claims`.

    Parameters
    ----------
    runs : pandas.DataFrame
        Measured runs.
    paper : str
        A folder of `data/published`, such as `kutter-2022`.
    ids : str, default "*"
        Patterns for the ids of its claims, parted by spaces, as in `crossover rate-*`.

    Returns
    -------
    pandas.DataFrame
        A row for each claim and group of runs, with `claim`, `section`, `published`, `Group`,
        `estimate`, `low`, `high`, `unit` and `verdict`. If a claim could not be tested, the column
        `not tested because` says why.

    Examples
    --------
    >>> runs = pd.DataFrame({"protocol": "h2", "connections": [100, 500] * 3})
    >>> runs["repetition"] = [1, 1, 2, 2, 3, 3]
    >>> runs["fds"] = [112, 512, 112, 514, 114, 512]
    >>> table = beside_paper(runs, "kutter-2022", "fds-h2")
    >>> table[["published", "estimate", "low", "high", "verdict"]].round(2)
       published  estimate   low  high                 verdict
    0        1.0       1.0  0.99  1.01  within a factor of two
    """
    claims = claims_like(paper, ids)
    study = Study(runs.drop(columns=GROUP, errors="ignore"))
    scores = score_claims(claimable(study), claims)

    table = scores[["claim", "section", "published", GROUP, *Interval._fields, "unit", "verdict"]]
    untested = scores["runs"] == 0
    if untested.any():
        table = table.assign(**{"not tested because": scores["reason"].where(untested, "")})
    return table


def plot_claims(scores: pd.DataFrame) -> "Figure":
    """Draw each tested claim's effect and 95% interval, scaled so that the published one is 1.

    A grey band shows what would agree with the paper. Where it gives no size, 1 is the claim's
    margin (marked *) or the measured amount (marked †).

    Parameters
    ----------
    scores : pandas.DataFrame
        What `score_claims` returned. Each claim's deciding group is drawn.

    Returns
    -------
    matplotlib.figure.Figure
    """
    from analysis.claims.figure import effects_figure  # a command need not wait for matplotlib

    deciding = scores.drop_duplicates(_KEYS)
    return effects_figure(deciding[deciding["runs"] > 0])
