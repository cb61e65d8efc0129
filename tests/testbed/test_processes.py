"""Finding the processes of a server."""

import os
import signal
import subprocess

import psutil
import pytest


@pytest.fixture
def parent_and_child():
    command = ["sh", "-c", "sleep 60 & echo $!; wait"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as shell:
        child = int(shell.stdout.readline())
        yield [shell.pid, child]
        os.kill(child, signal.SIGKILL)


def test_a_family_has_its_root_first_and_every_generation(parent_and_child):
    from httpstudy.testbed.system.processes import family

    assert family(parent_and_child[0]) == parent_and_child
    assert set(parent_and_child) < set(family(os.getpid()))


def test_a_family_is_found_where_other_users_processes_are_hidden(parent_and_child, monkeypatch):
    from httpstudy.testbed.system.processes import family

    def refuse(*_, **__):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil.Process, "children", refuse)
    assert family(parent_and_child[0]) == parent_and_child


def test_a_process_that_has_gone_is_alone_and_idle():
    from httpstudy.testbed.system.processes import _is_busy, family

    with subprocess.Popen(["true"]) as ended:
        pass
    assert family(ended.pid) == [ended.pid]
    assert not _is_busy(ended.pid)
    assert _is_busy(os.getpid())
