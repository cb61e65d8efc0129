"""`httpstudy gate`: measure two builds until it is clear whether the second is worse."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from httpstudy.cli.measure import plan_path, ready_machine
from httpstudy.cli.options import DEFAULT_TOLERANCE, EXIT_STATUS, add_judging_options


def register(add_command: Callable[..., ArgumentParser]) -> None:
    """Add the subcommand."""
    about = "measure two builds in pairs until it is clear whether the candidate is worse"
    status = "Exits with 0 for no regression, 1 for one, 3 if undecided, and 2 on unusable input."
    parser = add_command("gate", help=about, description=about, epilog=status)
    parser.add_argument("plan", metavar="PLAN", help="a TOML file")
    for side, revision, level in (("baseline", "main", "old"), ("candidate", "HEAD", "new")):
        kinds = f"a git revision such as {revision}, or a factor's level such as build={level}"
        parser.add_argument(side, metavar=side.upper(), help=kinds)
    add_judging_options(parser, "CPU, rate and median time, with guards on the rest")
    parser.add_argument(
        "--max-time", help="as 90s, 3m or 1h (default: 2m for each cell, and at least 3m)"
    )
    parser.add_argument("--turns", action="store_true", help="never have both builds up at once")
    parser.add_argument("--resume", action="store_true", help="go on from the runs in --out")
    parser.add_argument("--out", metavar="STUDY", type=Path, required=True, help="its folder")
    parser.set_defaults(run=_gate)


def _gate(args: Namespace) -> int:
    plan = plan_path(args.plan)  # first, as it says so if the testbed cannot be imported

    from httpstudy.gate.run import Order, run_gate

    order = Order(
        plan=plan,
        sides=[args.baseline, args.candidate],
        metrics=args.metric or [],
        tolerances=args.tolerance or [DEFAULT_TOLERANCE],
        better=args.better,
        max_time=args.max_time,
        turns=args.turns,
        resume=args.resume,
        folder=args.out,
        ready_machine=ready_machine,
        say=partial(print, file=sys.stderr),
    )
    verdict = run_gate(order)
    print(verdict.texts[args.format])
    return EXIT_STATUS[verdict.word]
