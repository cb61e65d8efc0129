"""`httpstudy gate`: measure two builds until it is clear whether the second is worse."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from analysis.errors import DataError
from analysis.files import replacing
from httpstudy.cli.measure import plan_named, ready_machine, recorder_in
from httpstudy.cli.options import DEFAULT_TOLERANCE, EXIT_STATUS, add_judging_options
from httpstudy.gate.durations import in_seconds, in_words

if TYPE_CHECKING:
    from httpstudy.gate.sequence import Outcome
    from httpstudy.testbed.pairs import Pairing
    from httpstudy.testbed.plan import Plan

_DEFAULT_METRIC = "cpu_s_per_request"
_VERDICT_FILES = {"text": "verdict.txt", "markdown": "verdict.md", "json": "verdict.json"}


def register(add_command: Callable[..., ArgumentParser]) -> None:
    """Add the subcommand."""
    about = "measure two builds in pairs until it is clear whether the candidate is worse"
    status = "Exits with 0 for no regression, 1 for one, 3 if undecided, and 2 on unusable input."
    parser = add_command("gate", help=about, description=about, epilog=status)
    parser.add_argument("plan", metavar="PLAN", help="a TOML file")
    for side, example in (("baseline", "build=old"), ("candidate", "build=new")):
        parser.add_argument(side, metavar=side.upper(), help=f"a factor's level, as in {example}")
    add_judging_options(parser, _DEFAULT_METRIC)
    parser.add_argument("--max-time", default="3m", help="as 90s, 3m or 1h (default: 3m)")
    parser.add_argument("--turns", action="store_true", help="never run both builds at once")
    parser.add_argument("--out", metavar="STUDY", type=Path, required=True, help="its folder")
    parser.set_defaults(run=_gate)


def _gate(args: Namespace) -> int:
    began, allowed_s = monotonic(), in_seconds(args.max_time)
    whole_plan = plan_named(args.plan)  # first, as it says so if the testbed cannot be imported

    from analysis.estimators.compare.goals import goals_of
    from analysis.estimators.compare.verdict import compare
    from analysis.topics.sides import as_tolerances
    from httpstudy.gate.sequence import Gate
    from httpstudy.testbed import pairs

    tolerance = as_tolerances(args.tolerance or DEFAULT_TOLERANCE)
    metrics = _known_metrics(args.metric or [_DEFAULT_METRIC])
    goals_of(metrics, tolerance, args.better)  # refuses now what `compare` would after a pair
    judge = partial(compare, y=metrics, tolerance=tolerance, better=args.better, sequential=True)

    plan = pairs.probed_for(whole_plan, metrics)
    names = [args.baseline, args.candidate]
    sides = [_levels_of(name) for name in names]
    pairings = pairs.pairings(plan, sides, metrics, args.turns)
    _require_time(pairings, allowed_s)
    machine = ready_machine(plan)

    say = partial(print, file=sys.stderr)
    with recorder_in(args.out, plan, machine, _identity(plan, sides, pairings)) as recorder:
        stored = len(recorder.store.rows)
        if stored:
            say(f"Going on from {stored} stored runs. If a build has changed, give another --out.")
        outcome = Gate(recorder, pairings, names, judge, say).run(deadline=began + allowed_s)
        verdicts = _write_verdicts(outcome, args.out, took_s=monotonic() - began)
    for failure in outcome.failures:
        say(failure.with_logs)
    print(verdicts[args.format])
    return EXIT_STATUS[outcome.comparison.verdict]


def _known_metrics(names: Sequence[str]) -> list[str]:
    """Return each name once. A gate can judge only the metrics that the testbed records."""
    from analysis.design.columns import nearest
    from analysis.vocabulary import METRICS

    for name in names:
        if name not in METRICS:
            raise DataError(f"there is no metric {name}.{nearest(name, METRICS)}")
    return list(dict.fromkeys(names))


def _levels_of(side: str) -> dict[str, str]:
    """Return a side's level of each factor. It has only one, so a comma is a part of that."""
    from analysis.notebook.parameters import as_selection

    advice = f"give each side as a factor and its level, as in build=old, not {side!r}"
    try:
        selection = as_selection(side)
    except DataError:
        raise DataError(advice) from None
    if not selection or not all(selection.values()):
        raise DataError(advice)
    return {factor: ",".join(parts) for factor, parts in selection.items()}


def _require_time(pairings: "Sequence[Pairing]", allowed_s: float) -> None:
    least_s = sum(pairing.expected_s for pairing in pairings)
    if least_s > allowed_s:
        cause = f"one pair for each cell takes {in_words(least_s)}"
        raise DataError(f"{cause}; raise --max-time, or lower the plan's duration_s")


def _identity(
    plan: "Plan", sides: list[dict[str, str]], pairings: "Sequence[Pairing]"
) -> dict[str, Any]:
    """Return what a stored gate must share with this one for its runs to count."""
    from httpstudy.testbed.pairs import fingerprint

    judged = [f"{metric} {pairing.how}" for pairing in pairings for metric in pairing.metrics]
    return {"sides": sides, "metrics": sorted(judged), "builds": fingerprint(plan, pairings)}


def _write_verdicts(outcome: "Outcome", folder: Path, took_s: float) -> dict[str, str]:
    """Write the verdict to the study's folder in every format, and return it by format."""
    from httpstudy.cli.formats import rendered

    remarks = []
    if outcome.seconds_to_settle:
        time = in_words(outcome.seconds_to_settle)
        remarks.append(f"That would take about {time}; the same command goes on.")
    remarks += [failure.sentence for failure in outcome.failures]
    extra = {
        "seconds": took_s,
        "seconds_to_settle": outcome.seconds_to_settle,
        "failures": [failure.with_logs for failure in outcome.failures],
    }
    verdicts = {}
    for form, name in _VERDICT_FILES.items():
        verdicts[form] = rendered(outcome.comparison, form, remark=" ".join(remarks), extra=extra)
        with replacing(folder / name) as scratch:
            scratch.write_text(verdicts[form] + "\n", "utf-8")
    return verdicts
