import csv
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-c", "import sys, httpstudy.cli; sys.exit(httpstudy.cli.main())"]


def _need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}; run `make tools`")


@pytest.fixture(autouse=True)
def _testbed_extra():
    from importlib.util import find_spec

    _need(sys.platform == "linux" and find_spec("pycurl"), "Linux and the testbed extra")


@pytest.fixture
def need():
    def need(*names):
        from httpstudy.testbed.clients.modes import MODES
        from httpstudy.testbed.links import wire
        from httpstudy.testbed.servers import BUILT_IN

        for name in names:
            if name in BUILT_IN:
                protocol = {"nghttpd": "h2", "apache": "h1.1"}.get(name, "h3")
                _need(not BUILT_IN[name].obstacle(protocol), name)
            elif name in MODES:
                _need(not MODES[name].obstacle(None), name)
            else:
                _need(not wire.obstacle() if name == "links" else shutil.which(name), name)

    return need


@pytest.fixture
def plan_from(tmp_path):
    """Load a plan from its text."""
    from httpstudy.testbed.plan import load_plan

    def plan_from(text):
        (tmp_path / "plan.toml").write_bytes(text.encode())
        return load_plan(str(tmp_path / "plan.toml"))

    return plan_from


class Bench:
    """Runs the real command in a folder of its own, and sees what it leaves behind."""

    def __init__(self, folder):
        self.study, self.plan, self.scratch = folder / "study", folder / "plan.toml", folder / "tmp"
        self.scratch.mkdir()
        self.env = {**os.environ, "TMPDIR": str(self.scratch)}
        self.env["PATH"] += os.pathsep + str(Path(sys.executable).parent)
        self.started = []
        shutil.copytree(Path(__file__).with_name("servers"), folder, dirs_exist_ok=True)

    def start(self, plan, *options, command="measure"):
        self.plan.write_text(plan.replace("PYTHON", sys.executable))
        process = subprocess.Popen(
            [*COMMAND, command, self.plan, "--out", self.study, *options],
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def measure(self, plan, *options, status=0, command="measure"):
        process = self.start(plan, *options, command=command)
        output, _ = process.communicate(timeout=120)
        assert process.returncode == status, output
        return output

    def rows(self):
        if not (self.study / "runs.csv").exists():
            return []
        with (self.study / "runs.csv").open(newline="") as stream:
            return list(csv.DictReader(stream))

    def files(self):
        return {path: path.read_bytes() for path in self.study.rglob("*") if path.is_file()}

    def processes(self):
        """The command lines of everything that inherited our environment."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if f"TMPDIR={self.scratch}\0".encode() in (process / "environ").read_bytes():
                    found.append((process / "cmdline").read_text())
            except OSError:
                continue
        return found

    def wait_for(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, f"gave up waiting; alive: {self.processes()}"
            time.sleep(0.02)


@pytest.fixture
def bench(tmp_path, need):
    need("pmap", "lsof")
    bench = Bench(tmp_path)
    yield bench
    for process in bench.started:
        process.kill()
        process.communicate()
