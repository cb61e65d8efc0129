"""What a gate found in one cell, in a reviewer's words."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from analysis import wording
from analysis.estimators.compare import failures
from analysis.estimators.compare.rule import INCONCLUSIVE, REGRESSION, Row
from analysis.estimators.compare.sentences import metric_name
from httpstudy.formats import mean_in_words
from httpstudy.gate.client_logs import errors_in
from httpstudy.gate.progress import Progress
from httpstudy.gate.sides import CANDIDATE

_MOST_CAUSES = 3


def what_got_worse(cell: Progress, study: Path) -> Iterator[str]:
    """Yield a sentence for each loss that is shown, and for each that is only suspected."""
    for row in cell.verdicts:
        if row.verdict == REGRESSION:
            yield f"On {cell.pairing.name}, {_loss(row, cell, study)}."
    for row in cell.verdicts:
        if row.verdict == INCONCLUSIVE and row.is_suspect:
            yield f"Suspected but not shown: on {cell.pairing.name}, {_loss(row, cell, study)}."


def what_is_ruled_out(cell: Progress) -> str:
    """Return a sentence with the largest loss that the bounds allow in each other metric."""
    rows = [row for row in (*cell.verdicts, *cell.held_guards) if row.verdict != REGRESSION]
    bounds = [bound for bound in map(_bound, rows) if bound]
    pairs = wording.count(cell.pairs_taken, "pair")
    if bounds:
        sentence = (
            f"On {cell.pairing.name}, {pairs} rule out a loss of over {wording.listing(bounds)}."
        )
    else:
        sentence = f"On {cell.pairing.name}, nothing is ruled out after {pairs}."
    return f"{sentence} {_failed_requests(cell)}".strip()


def _loss(row: Row, cell: Progress, study: Path) -> str:
    if row.metric == failures.RUNS:
        return row.note
    old, new = (mean_in_words(mean, row.metric) for mean in (row.baseline, row.candidate))
    if row.metric == failures.REQUESTS:
        return f"{new} of the candidate's requests failed{_causes(cell, study)}, against {old}"
    moved = "rose" if row.candidate > row.baseline else "fell"
    change = f"the {metric_name(row.metric)} {moved} from {old} to {new}"
    if row.log_ratio is None:
        return change
    return f"{change}, by {_percent(abs(row.ratio - 1))}"


def _causes(cell: Progress, study: Path) -> str:
    """Return the candidate's commonest errors in brackets, if our own client logged them."""
    errors: Counter[str] = Counter()
    for run in cell.rows[CANDIDATE]:
        errors += errors_in(study / run["run"])
    named = [f"{error}: {count:,}" for error, count in errors.most_common(_MOST_CAUSES)]
    return f" ({'; '.join(named)})" if named else ""


def _bound(row: Row) -> str:
    """Return `2.1% in request rate`, or nothing if the row has no bound yet."""
    if not row.goal:
        return ""
    name, rises = metric_name(row.metric), row.goal.sign > 0
    if row.log_ratio is not None:
        loss = row.high - 1 if rises else 1 - row.low
        return f"{_percent(max(loss, 0))} in {name}" if math.isfinite(loss) else ""
    loss = row.difference_high if rises else -row.difference_low
    return f"{mean_in_words(max(loss, 0), row.metric)} in {name}" if math.isfinite(loss) else ""


def _failed_requests(cell: Progress) -> str:
    """Return how many of the candidate's requests failed, if they were counted."""
    runs = [run for run in cell.verdicts[0].cell.candidate if run.has(failures.COUNT)]
    failed = sum(run.values[failures.COUNT] for run in runs)
    served = sum(run.values["requests_ok"] for run in runs if run.has("requests_ok"))
    if not served:
        return ""
    how_many = f"{failed:,.0f}" if failed else "None"
    return f"{how_many} of the candidate's {served + failed:,.0f} requests failed."


def _percent(share: float) -> str:
    return f"{wording.number(round(100 * share, 1), 2)}%"
