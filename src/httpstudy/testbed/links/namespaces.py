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
from typing import Self

from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.network import CLONE_NEWNET, keep_net_admin
from httpstudy.testbed.system.processes import LIBC
from httpstudy.testbed.system.programs import find_program

_SIOCETHTOOL = 0x8946
_IFREQ = struct.Struct("16sP16x")  # a device's name, and the address of a command for it
_SET_OFFLOAD = {"tx checksum": 0x17, "tso": 0x1F, "gso": 0x24, "gro": 0x2C}  # ETHTOOL_S...
_OFF = 0


class Namespace:
    """A handle on a namespace, for a process with one thread that is in a private network."""

    def __init__(self) -> None:
        """Hold the namespace that this process is in."""
        self._descriptor = os.open("/proc/self/ns/net", os.O_RDONLY)
        self.path = f"/proc/self/fd/{self._descriptor}"  # as `ip` takes it, through `run`

    @classmethod
    def new(cls) -> Self:
        """Return an empty namespace. This process stays where it is."""
        with cls().entered():
            _check(LIBC.unshare(CLONE_NEWNET))
            return cls()

    def enter(self) -> None:
        """Move this process into the namespace."""
        _check(LIBC.setns(self._descriptor, CLONE_NEWNET))

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Move this process into the namespace, and back when the block ends."""
        before = Namespace()
        self.enter()
        try:
            yield
        finally:
            before.enter()
            os.close(before._descriptor)

    def run(self, program: str, *commands: str, peer: "Namespace | None" = None) -> None:
        """Run commands of `ip` or `tc` in one batch. They may name the `path` of `peer`."""
        with self.entered():
            done = subprocess.run(
                [find_program(program) or program, "-batch", "-"],
                input="\n".join(commands) + "\n",
                capture_output=True,
                text=True,
                pass_fds=[peer._descriptor] if peer else [],
                preexec_fn=keep_net_admin,
            )
        if done.returncode != 0:
            raise RunFailed(f"{program} could not set up the link: {done.stderr}")

    def set_sysctl(self, name: str, value: str) -> None:
        """Change a setting under /proc/sys/net, which holds for this namespace alone."""
        try:
            with self.entered():
                Path("/proc/sys/net", name).write_text(value)
        except OSError as error:
            raise RunFailed(f"net/{name} cannot be set here: {error.strerror}") from None

    def device_counters(self) -> list[str]:
        """Return the lines of /proc/net/dev, which count what each device has carried."""
        with self.entered():
            table = Path("/proc/net/dev").read_text()
        return [line.strip() for line in table.splitlines()]

    def turn_off_offloads(self, device: str) -> None:
        """Make a device carry checksummed packets of at most its MTU."""
        with self.entered(), socket.socket() as handle:
            for offload in _SET_OFFLOAD.values():
                command = (ctypes.c_uint32 * 2)(offload, _OFF)  # struct ethtool_value
                request = _IFREQ.pack(device.encode(), ctypes.addressof(command))
                fcntl.ioctl(handle, _SIOCETHTOOL, request)


def _check(status: int) -> None:
    if status != 0:
        raise RunFailed(f"no network namespace: {os.strerror(ctypes.get_errno())}")
