"""OpenLiteSpeed, with a script in its place, and plans that can do without a server."""

import os
import subprocess
from pathlib import Path

import pytest

from analysis import DataError
from httpstudy.cli import main

BANNER = "LiteSpeed/1.7.18 Open (BUILD built: Fri Aug 11 2023)\n\tmodule versions:\n\tlsquic 3.2.0"
PLAN = """
server = ["own", "lacking"]
optional_servers = ["lacking"]
protocol = "h1.1"
scheme = "http"
repetitions = 2
duration_s = 0.1
warmup_s = 0
probes = []
servers.own.command = [
    "PYTHON", "-m", "http.server", "-p", "HTTP/1.1", "-b", "{host}", "-d", "{root}", "{port}"
]
servers.lacking.command = ["no-such-server", "{port}"]
scenarios.one = { mode = "reconnect", connections = 1 }
"""


def test_a_lacking_optional_server_is_left_out_and_the_rest_measured(bench):
    said = bench.measure(PLAN)
    assert "no-such-server is not on PATH, so its runs are left out" in said
    assert [row["server"] for row in bench.rows()] == ["own", "own"]
    assert "2 runs, 0 failed" in bench.measure(PLAN)


@pytest.mark.parametrize("names", ['"nginx"', '["own", "lacking"]'])
def test_optional_servers_are_some_of_the_plans(tmp_path, names):
    from httpstudy.testbed.plan import load_plan

    path = tmp_path / "plan.toml"
    path.write_text(PLAN.replace('["lacking"]', names))
    with pytest.raises(DataError, match=r"3.*optional_servers.*but not all"):
        load_plan(str(path))


def test_nothing_insists_on_openlitespeed(monkeypatch, capsys):
    monkeypatch.setattr("httpstudy.testbed.servers.OpenLiteSpeed.program", "no-such-server")
    assert main(["measure", "servers", "--dry-run"]) == 0
    said = capsys.readouterr()
    assert "limited openlitespeed" in said.err and "its runs are left out" in said.err
    assert said.out.splitlines()[-1].split()[:2] == ["total", "360"]
    main(["doctor"])
    assert "limited openlitespeed" in capsys.readouterr().out


def test_it_starts_as_nobody_and_writes_only_to_the_runs_folder(monkeypatch, tmp_path):
    from httpstudy.testbed.conditions.condition import Condition
    from httpstudy.testbed.servers import OpenLiteSpeed
    from httpstudy.testbed.servers.base import Site

    mark, program, folder = f"httpstudy-{os.getpid()}", tmp_path / "a program", tmp_path / "run"
    places = [Path(place, mark) for place in ("/tmp", "/dev/shm", "/var/run")]
    program.write_text(f"""#!/bin/sh -e
        # BoringSSL
        if [ "$1" = -v ]; then echo '{BANNER}'; exit; fi
        for place in {" ".join(map(str, places))}; do : > $place; done
        cd "$LSWS_HOME"
        [ -f conf/httpd_config.conf -a -f autoupdate/release -a -f tmp/download-quic-cloud-ips ]
        echo $1 $$ $(/usr/bin/id -u) $(command -v usermod)
    """)
    program.chmod(0o755)
    monkeypatch.setattr(OpenLiteSpeed, "program", str(program))
    server = OpenLiteSpeed()
    condition = Condition("any", "reuse", {"protocol": "h3"}, 1, 0, 0, 1, 0, ())
    launch = server.launch(condition, Site(folder, 8000, 1))
    assert server.version() == "1.7.18"
    assert {"3.2.0", "BoringSSL"} <= {*launch.build.values()}
    assert "address 127.0.0.1:8000\n    secure 1\n" in launch.files["httpd_config.conf"]
    assert "\njs, mjs = text/javascript\n" in launch.files["mime.properties"]
    assert "takes 1.8.3 or later" in server.obstacle("h3")
    obstacle = server.obstacle("h2")
    if obstacle:
        pytest.skip(obstacle)
    folder.mkdir()
    for name, text in launch.files.items():
        (folder / name).write_text(text)
    with subprocess.Popen(launch.argv, cwd=folder, stdout=subprocess.PIPE, text=True) as started:
        assert started.communicate()[0].split() == ["-d", str(started.pid), "65534"]
    assert (folder / mark).exists() and not any(place.exists() for place in places)
