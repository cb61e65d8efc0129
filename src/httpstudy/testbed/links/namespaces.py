"""Network namespaces without names. Each ends with the last process that holds it."""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from httpstudy.testbed.conditions import RunFailed
from httpstudy.testbed.network import CLONE_NEWNET, keep_net_admin
from httpstudy.testbed.processes import LIBC
from httpstudy.testbed.servers.base import find_program

_SIOCETHTOOL = 0x8946
_OFFLOADS = {"tx checksum": 0x17, "tso": 0x1F, "gso": 0x24, "gro": 0x2C}  # ETHTOOL_S...


class Namespace:
    """Made by a process with one thread, which is in a private network already."""

    def __init__(self) -> None:
        """The namespace that this process is in."""
        self._descriptor = os.open("/proc/self/ns/net", os.O_RDONLY)
        self.path = f"/proc/self/fd/{self._descriptor}"  # as `ip` takes it, through `run`

    @classmethod
    def new(cls) -> "Namespace":
        with cls().entered():
            _check(LIBC.unshare(CLONE_NEWNET))
            return cls()

    def enter(self) -> None:
        _check(LIBC.setns(self._descriptor, CLONE_NEWNET))

    @contextmanager
    def entered(self) -> Iterator[None]:
        before = Namespace()
        self.enter()
        try:
            yield
        finally:
            before.enter()
            os.close(before._descriptor)

    def run(self, program: str, *commands: str, peer: "Namespace | None" = None) -> None:
        """Commands of `ip` or `tc`, in one batch."""
        with self.entered():
            done = subprocess.run(
                [find_program(program) or program, "-batch", "-"],
                input="\n".join(commands) + "\n",
                capture_output=True,
                text=True,
                pass_fds=[peer._descriptor] if peer else [],
                preexec_fn=keep_net_admin,
            )
        if done.returncode:
            raise RunFailed(f"{program} could not set up the link: {done.stderr}")

    def set(self, name: str, value: str) -> None:
        """A setting under /proc/sys/net, which holds for this namespace alone."""
        try:
            with self.entered():
                Path("/proc/sys/net", name).write_text(value)
        except OSError as error:
            raise RunFailed(f"net/{name} cannot be set here: {error.strerror}") from None

    def read(self, name: str) -> str:
        with self.entered():
            return Path("/proc", name).read_text()

    def send_whole_packets(self, device: str) -> None:
        """Turn offloads off, so that the device carries checksummed packets of at most its MTU."""
        with self.entered(), socket.socket() as handle:
            for command in _OFFLOADS.values():
                value = (ctypes.c_uint32 * 2)(command, 0)
                request = struct.pack("16sP16x", device.encode(), ctypes.addressof(value))
                fcntl.ioctl(handle, _SIOCETHTOOL, request)


def _check(status: int) -> None:
    if status:
        raise RunFailed(f"no network namespace: {os.strerror(ctypes.get_errno())}")
