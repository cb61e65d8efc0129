"""What the gate's trials share: two services, their plan, and a neighbour that takes a core."""

import json
import multiprocessing
import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

SERVICES = Path(__file__).resolve().with_name("services")
PLAN = """
scheme = "http"
protocol = "h1.1"
requests.item.path = "/item"
requests.search.path = "/search"
requests.report.path = "/report"
"""


def service_command(language, folder):
    """Return the command of the `python` or the `go` service, less its port and its build."""
    if language == "python":
        return [sys.executable, str(SERVICES / "app.py")]
    program = str(Path(folder, "shop"))
    subprocess.run(["go", "build", "-o", program, SERVICES / "shop.go"], check=True)
    return [program]


def write_plan(folder, command, build, **keys):
    """Write a plan of the builds `main` and `build`, and return its path."""
    keys = {
        "servers.api.command": [*command, "{port}", "{build}"],
        "scenarios.api.mode": "reuse",
        "server": "api",
        "request": ["item", "search"],
        "connections": 4,
        "build": ["main", build],
        **keys,
    }
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
    path = Path(folder, "plan.toml")
    path.write_text(PLAN + "\n".join(lines))
    return str(path)


def _bursts(seed):
    """Busy half of the time, for 0.5 s on average, each time on a core drawn anew."""
    chance, cpus, memory = random.Random(seed), sorted(os.sched_getaffinity(0)), bytearray(2**24)
    while True:
        os.sched_setaffinity(0, [chance.choice(cpus[:2])])
        end = time.monotonic() + chance.expovariate(2)
        while time.monotonic() < end:
            bytes(memory)
        time.sleep(chance.expovariate(2))


@contextmanager
def neighbour(seed=0):
    process = multiprocessing.Process(target=_bursts, args=(seed,), daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()
