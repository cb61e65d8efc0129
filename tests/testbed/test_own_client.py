"""The testbed's own client accounts for every request that it sends."""

import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from analysis import load_runs
from httpstudy.gate.client_logs import errors_in, far_tail_s

PLAN = """
repetitions = 1
protocol = "h1.1"
duration_s = 0.5
warmup_s = 0
timeout_s = 0.8
probes = []
servers.lossy.command = [
    "PYTHON", "{plan_dir}/lossy.py", "{host}", "{port}", "{cert}", "{key}", "{plan_dir}/fates",
]
requests.items = { path = "/200/none/none/drop/hang/empty/302", expect_body = "itém" }
scenarios.api = { mode = "reuse", server = "lossy", request = "items", connections = 2 }
"""


@pytest.mark.parametrize("request_rows", [1000, 0], ids=["each request", "intervals"])
def test_each_loss_is_one_failure(bench, request_rows):
    bench.measure(f"request_rows = {request_rows}{PLAN}")
    log = pd.read_csv(bench.study / "runs/0001/client.csv.gz")
    assert ("interval_start_s" in log) == (request_rows == 0)
    errors = Counter(log["error"].dropna())
    assert errors == {"closed with no reply": 1, "timeout": 1, "wrong body": 1, "status 302": 1}
    assert errors_in(bench.study / "runs/0001") == errors
    assert 0.005 < far_tail_s(bench.study / "runs/0001") < 0.8
    (run,) = load_runs(bench.study).itertuples()
    assert run.requests_failed == 4 and run.reply_mean_bytes == len('an "itém" [1]\n'.encode())


def test_the_expected_text_is_found_however_the_body_is_cut():
    from httpstudy.testbed.clients.attempt import Attempt

    chance = random.Random(1)
    for _ in range(500):
        expected, body = (bytes(chance.choices(b"ab", k=k)) for k in (chance.randint(1, 6), 30))
        attempt, cuts = Attempt(expected), sorted(chance.choices(range(31), k=12))
        for start, end in zip([0, *cuts], [*cuts, 30], strict=True):
            attempt.search(body[start:end])
        assert attempt.lacks_body == (expected not in body)


@pytest.mark.parametrize("requests", [500, 4321])
def test_the_far_tail_is_numpys(tmp_path, rng, requests):
    times_s = rng.lognormal(-5, 1, requests)
    log = pd.DataFrame({"start_s": 0, "end_s": [*times_s, 10], "status": 200})
    log.assign(error=[""] * requests + ["timeout"]).to_csv(tmp_path / "client.csv.gz")
    assert far_tail_s(tmp_path) == pytest.approx(np.quantile(times_s, 0.999, method="inverted_cdf"))
