"""Why a study answers no question, and what would change that."""

import shlex

from analysis import wording
from analysis.checks.flags import failed
from analysis.design.roles import Role
from analysis.notebook.study import Study
from analysis.runs.propose_columns import propose_columns
from analysis.vocabulary import FACTS, METRICS

_MOST_NAMED = 6


def advice(study: Study) -> list[str]:
    """Return each thing that the study lacks, with what to add or pass."""
    if failed(study.runs).all():
        return ["Every run failed. `httpstudy inspect` on this study gives each cause."]
    lacking = [text for text in (_no_metric(study), _no_factor(study)) if text]
    return lacking or [_no_question(study)]


def _no_metric(study: Study) -> str:
    metrics = study.design.having(Role.METRIC)
    if any(name in METRICS for name in metrics):
        return ""
    if not metrics:
        return (
            "No column holds a measured number. Add one such as `requests_per_s`, or if one was "
            "taken for a factor, pass `--roles NAME=metric`."
        )
    own = wording.listing(metrics, _MOST_NAMED)
    proposal = propose_columns(study.runs[metrics]) or f"requests_per_s={metrics[0]}"
    return (
        f"No column has the name of a rate or a time; the numbers are in {own}. "
        f"Say what one is, as in `--columns {shlex.quote(proposal)}`, or choose it as it is with "
        f"`-p y {shlex.quote(metrics[0])}`."
    )


def _no_factor(study: Study) -> str:
    if study.design.factors:
        return ""
    if len(study.runs) == 1:
        return (
            "There is one run, so nothing can be compared. Put three or more runs of each build in "
            "a folder, and name their files with `--pattern '{build}/run{repetition}.txt'`."
        )
    text = (
        "The runs differ in no factor, so nothing can be compared. Add a column such as `build`, "
        "or take it from the files' names with `--pattern`."
    )
    facts = [name for name in study.design.having(Role.FACT) if name not in FACTS]
    varying = [name for name in facts if study.runs[name].nunique() > 1]
    if varying:
        text += f" If you set {varying[0]}, pass `--roles {shlex.quote(f'{varying[0]}=factor')}`."
    return text


def _no_question(study: Study) -> str:
    factors = study.design.factors
    metrics = study.design.having(Role.METRIC)
    return (
        f"The runs vary {wording.listing(factors, _MOST_NAMED)}, and record "
        f"{wording.listing(metrics, _MOST_NAMED)}. No notebook takes those by default. To compare "
        f"them, pass `-p by {shlex.quote(factors[0])} -p y {shlex.quote(metrics[0])}`."
    )
