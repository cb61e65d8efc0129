"""What the gate's trials share: a plan for service.py, and a neighbour that takes CPU in bursts."""

import json
import multiprocessing
import os
import random
import sys
import time
from contextlib import contextmanager
from pathlib import Path

SERVICE = str(Path(__file__).with_name("service.py").resolve())
PLAN = f"""
scheme = "http"
protocol = "h1.1"
probes = []
servers.api.command = {json.dumps([sys.executable, SERVICE, "{port}", "{build}"])}
requests.read.path = "/items/1"
requests.write = {{ path = "/items", body = '{{"name": "x"}}' }}
"""


def write_plan(folder, repetitions=1, **keys):
    keys = {
        "mode": "reuse", "server": "api", "request": ["read", "write"], "connections": 4,
        "duration_s": 1, "warmup_s": 0.3, **keys,
    }  # fmt: skip
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
    path = Path(folder, "plan.toml")
    path.write_text("\n".join([f"repetitions = {repetitions}", PLAN, "[scenarios.api]", *lines]))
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
