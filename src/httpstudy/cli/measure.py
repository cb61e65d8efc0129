"""`httpstudy measure` and `httpstudy doctor`.

The testbed is imported only once it is needed, since it is slow to import and only for Linux.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from analysis import bundled
from analysis.errors import DataError

if TYPE_CHECKING:
    from httpstudy.testbed.doctor import Finding
    from httpstudy.testbed.measurement import Recorder
    from httpstudy.testbed.plan import Plan
    from httpstudy.testbed.schedule import Slot
    from httpstudy.testbed.stage.machine import Machine

_PLAN_HELP = "a TOML file, a shipped plan such as quick or thesis, or the plan of bundled:NAME"
_STATE_WIDTH = 8  # of the first column in the doctor's report


def register(add_command: Callable[..., ArgumentParser]) -> None:
    """Add the two commands."""
    measure = add_command("measure", help="record a study from real servers, or resume one")
    measure.add_argument("plan", metavar="PLAN", help=_PLAN_HELP)
    measure.add_argument("--out", metavar="STUDY", type=Path, help="the study's folder")
    measure.add_argument("--dry-run", action="store_true", help="show the runs and their time")
    measure.add_argument("--retry-failed", action="store_true", help="take failed runs again")
    measure.set_defaults(run=_measure)

    doctor = add_command("doctor", help="say what measuring lacks here, and how to get it")
    doctor.add_argument("plan", metavar="PLAN", nargs="?", help=f"check only for {_PLAN_HELP}")
    doctor.set_defaults(run=_doctor)


def _require_testbed() -> None:
    if sys.platform != "linux":
        raise DataError("measuring needs Linux; a study can be analysed anywhere")
    missing = [name for name in ("pycurl", "cryptography") if not find_spec(name)]
    if missing:
        packages = " and ".join(missing)
        raise DataError(f"measuring needs {packages}: pip install 'httpstudy[testbed]'")


def plan_path(name: str) -> str:
    """Return the name by which a plan is loaded, once it is seen that the testbed can run here."""
    _require_testbed()
    return str(bundled.locate(name) / "plan.toml") if name.startswith(bundled.PREFIX) else name


def _plan_named(name: str) -> "Plan":
    path = plan_path(name)
    from httpstudy.testbed.plan import load_plan

    return load_plan(path)


def _examine(plan: "Plan | None") -> "tuple[Machine, list[Finding]]":
    from httpstudy.testbed.doctor import examine
    from httpstudy.testbed.stage.machine import Machine

    if plan:
        machine = Machine.survey(plan.server_cores, plan.client_cores, plan.loopback == "private")
    else:
        machine = Machine.survey()
    return machine, examine(machine, plan)


def _worded(finding: "Finding") -> str:
    if finding.blocks:
        state = "missing"
    elif finding.remedy:
        state = "limited"
    else:
        state = "ok"
    lines = [f"{state:{_STATE_WIDTH}}{finding.subject}: {finding.detail}"]
    if finding.remedy:
        lines.append(f"{'':{_STATE_WIDTH}}to fix: {finding.remedy}")
    return "\n".join(lines)


def _doctor(args: Namespace) -> int:
    _require_testbed()
    _, findings = _examine(_plan_named(args.plan) if args.plan else None)
    for finding in findings:
        print(_worded(finding))
    return 1 if any(finding.blocks for finding in findings) else 0


def ready_machine(plan: "Plan", insist: bool = True) -> "Machine":
    """Return this machine, and say what it lacks. With `insist`, refuse to go on without that."""
    machine, findings = _examine(plan)
    for finding in findings:
        if finding.remedy:
            print(_worded(finding), file=sys.stderr)
    if insist and any(finding.blocks for finding in findings):
        raise DataError("nothing was measured, for lack of the above")
    return machine


@contextmanager
def _recorder_in(folder: Path, plan: "Plan", machine: "Machine") -> "Iterator[Recorder]":
    """Lock a study's folder, and yield what takes runs into it."""
    from httpstudy.testbed.measurement import Recorder
    from httpstudy.testbed.store import Store, sole_writer

    with sole_writer(folder):
        store = Store(folder, plan)
        try:
            yield Recorder(store, machine)
        except KeyboardInterrupt:
            print(f"{len(store.rows)} runs are stored; the same command resumes", file=sys.stderr)
            raise


def _measure(args: Namespace) -> int:
    plan = _plan_named(args.plan)
    if not args.out and not args.dry_run:
        raise DataError("name the study's folder with --out, or use --dry-run")
    searching = any(condition.search for condition in plan.conditions)
    if searching:
        from httpstudy.search import search, sides_of  # which takes a second, for pandas

        sides_of(plan)  # which refuses a search that cannot be made
    machine = ready_machine(plan, insist=not args.dry_run)
    if args.dry_run:
        _dry_run(plan, args.out, args.retry_failed)
        return 0

    a_search_failed = False
    with _recorder_in(args.out, plan, machine) as recorder:
        slots = recorder.store.remaining(args.retry_failed)
        if slots:
            _take(recorder, slots)
        if searching:
            answers = search(recorder, say=partial(print, file=sys.stderr))
            for answer in answers:
                print(answer.sentence)
            a_search_failed = any(answer.failed for answer in answers)
    rows = recorder.store.rows.values()
    failed = [row for row in rows if row["failure"]]
    print(f"{args.out}: {len(rows)} runs, {len(failed)} failed")
    a_planned_run_failed = any(not row.get("searched") for row in failed)  # a search allows for it
    if a_planned_run_failed:
        print("runs.csv says why; --retry-failed takes them again")
    return 1 if a_planned_run_failed or a_search_failed else 0


def _dry_run(plan: "Plan", folder: Path | None, retry_failed: bool) -> None:
    """Print how many runs are left of each scenario, and how long they would take."""
    from tqdm import tqdm

    from httpstudy.testbed.schedule import possible
    from httpstudy.testbed.store import Store

    slots = Store(folder, plan).remaining(retry_failed) if folder else possible(plan, seed=0)
    times_s: dict[str, list[float]] = defaultdict(list)
    for slot in slots:
        times_s[slot.condition.scenario].append(plan.expected_s(slot.condition))
    for condition in plan.conditions:
        if condition.search:
            sides = 2 if condition.search.between else 1
            runs = condition.search.most_runs // sides
            times_s[f"{condition.scenario}, at most"] += [plan.expected_s(condition)] * runs
    every_run_s = [run_s for runs_s in times_s.values() for run_s in runs_s]
    lines = [*sorted(times_s.items()), ("total", every_run_s)]
    width = max(len(name) for name, _ in lines)
    for name, runs_s in lines:
        print(f"{name:{width}} {len(runs_s):6} runs {tqdm.format_interval(sum(runs_s)):>9}")


def _take(recorder: "Recorder", slots: "list[Slot]") -> None:
    """Take the runs one by one, with a progress bar, and report those that fail."""
    from tqdm import tqdm

    from httpstudy.testbed.schedule import possible

    plan = recorder.store.plan
    whole = possible(plan, recorder.store.seed)
    done = len(whole) - len(slots)
    total_s = sum(plan.expected_s(slot.condition) for slot in whole)
    left_s = sum(plan.expected_s(slot.condition) for slot in slots)
    tqdm.monitor_interval = 0  # no thread, since every run forks
    # The bar counts expected seconds, so that the time left allows for runs of unequal length.
    bar = tqdm(
        desc=f"{done}/{len(whole)} runs",
        initial=max(total_s - left_s, 0),
        total=total_s + 1e-6,  # or rounding could carry the sum past it
        bar_format="{desc} |{bar}| {elapsed}, {remaining} left",
        smoothing=0,
        mininterval=0.1 if sys.stderr.isatty() else 30,
    )
    shown = set()  # the logs of one kind of failure are shown once
    with bar:
        for number, slot in enumerate(slots, start=done + 1):
            (row,) = recorder.take(slot)
            if row["failure"]:
                kind = (str(slot.condition), row["failure"])
                said = row["failure"] if kind in shown else recorder.complaint(row)
                shown.add(kind)
                bar.write(f"{slot.run} failed ({slot.condition}): {said}", sys.stderr)
            bar.set_description_str(f"{number}/{len(whole)} runs", refresh=False)
            bar.update(plan.expected_s(slot.condition))
