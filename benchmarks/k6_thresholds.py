"""The gate's peer: one run of k6 on the candidate, with thresholds taken from a quiet baseline."""

import json
import os
import subprocess
import time
from contextlib import contextmanager

from noisy import SERVICES

from httpstudy.testbed.system.network import free_port, listeners

ROUTES = "item", "search"
# How much worse than the baseline the rate and the median may be, and then the 99th percentile.
SLACKS = {"k6, tight": (1.1, 1.5), "k6, loose": (2, 4)}
ALWAYS = {"http_req_failed": ["rate<0.001"], "checks": ["rate>0.999"]}
_QUIET = {"K6_AUTO_EXTENSION_RESOLUTION": "false", "K6_OUT": "", "K6_WEB_DASHBOARD": "false"}


def _on_core(place):
    core = sorted(os.sched_getaffinity(0))[place]
    return lambda: os.sched_setaffinity(0, [core])


@contextmanager
def _serving(command, build):
    port = free_port()
    server = subprocess.Popen(
        [*command, str(port), build], stderr=subprocess.DEVNULL, preexec_fn=_on_core(0)
    )
    try:
        while not listeners("tcp", port):
            assert server.poll() is None, "the service did not start"
            time.sleep(0.02)
        yield port
    finally:
        server.kill()
        server.wait()


def _metrics(command, build, thresholds):
    k6 = ["k6", "run", "--quiet", "--no-usage-report", "--address=", SERVICES / "thresholds.js"]
    with _serving(command, build) as port:
        env = os.environ | _QUIET | {"PORT": str(port), "THRESHOLDS": json.dumps(thresholds)}
        done = subprocess.run(k6, env=env, capture_output=True, preexec_fn=_on_core(1))
    return json.loads(done.stdout)


def _counts_and_times(route):
    return f"http_reqs{{scenario:{route}}}", f"http_req_duration{{scenario:{route}}}"


def picked(command):
    """Return the thresholds of each slack, from a run of the baseline. Call it with no neighbour."""
    unbounded = {name: [] for route in ROUTES for name in _counts_and_times(route)}
    usual = _metrics(command, "main", unbounded)
    ways = {}
    for way, (middle, tail) in SLACKS.items():
        ways[way] = dict(ALWAYS)
        for counts, times in map(_counts_and_times, ROUTES):
            ways[way][counts] = [f"count>{usual[counts]['values']['count'] / middle:.0f}"]
            ways[way][times] = [
                f"med<{usual[times]['values']['med'] * middle:.3f}",
                f"p(99)<{usual[times]['values']['p(99)'] * tail:.3f}",
            ]
    return ways


def verdicts(command, build, ways):
    """Return k6's verdict under each set of thresholds, all from one run."""
    tight, loose = ways.values()
    metrics = _metrics(command, build, {name: [*{*tight[name], *loose[name]}] for name in tight})
    found = {}
    for way, thresholds in ways.items():
        held = [
            metrics[name]["thresholds"][rule]["ok"]
            for name, rules in thresholds.items()
            for rule in rules
        ]
        found[way] = "no regression" if all(held) else "regression"
    return found
