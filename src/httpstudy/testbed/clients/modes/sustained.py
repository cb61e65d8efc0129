"""A run whose load is kept up through a warm-up and a measured window, by our own client."""

from importlib.util import find_spec

from httpstudy.testbed.clients.generator import INSTALL_TESTBED, Generator, Obstacle
from httpstudy.testbed.clients.handshake import negotiated
from httpstudy.testbed.clients.modes.mode import Mode
from httpstudy.testbed.clients.modes.sliced_run import SlicedRun
from httpstudy.testbed.clients.modes.unbroken_run import UnbrokenRun
from httpstudy.testbed.clients.target import main_target
from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.stage.stage import Stage

# Seen with nginx and Caddy on one server core and one client core.
_OVERHEAD_S = 0.3
_OPENING_S = {
    "ecdsa": 0.0016,
    "rsa2048": 0.002,
    "rsa3072": 0.003,
    "rsa4096": 0.007,
}  # for each connection


class Sustained(Generator):
    """Runs one mode, in a process on each of the client's cores."""

    def __init__(self, mode: type[Mode]) -> None:
        self.mode = mode
        self.needs = ("connections", *mode.factors)
        self.protocols = mode.protocols
        self.options = mode.options
        if "h1.1" in mode.protocols:
            self.options = ("scheme", *mode.options)
        if not mode.sends_requests:
            self.fixed = {"warmup_s": 0, "min_rounds": 0}

    def obstacle(self, condition: Condition | None) -> Obstacle | None:
        lacking = [name for name in self.mode.packages if not find_spec(name)]
        if lacking:
            return Obstacle(f"needs {' and '.join(lacking)}", INSTALL_TESTBED)
        return None

    def expected_s(self, condition: Condition) -> float:
        opening_s = condition.connections * _OPENING_S[condition.key_type]
        if self.mode.opens_beforehand:
            return _OVERHEAD_S + opening_s + condition.warmup_s + condition.duration_s
        return _OVERHEAD_S + max(opening_s, condition.warmup_s) + condition.window_s(opening_s)

    def record(self, stage: Stage) -> None:
        stage.furnish()
        stage.start_server()
        stage.sample("pmap", "lsof")  # the baseline, before any connection
        target = main_target(stage)
        run = SlicedRun if stage.turns else UnbrokenRun
        run(stage, self.mode, target).record()
        if target.url.startswith("https"):
            with stage.as_client():
                stage.recording.setup["negotiated"] = negotiated(target)
