"""Changing a server's sockets from outside, which Linux allows from version 5.6 on."""

import ctypes
import os
import socket
from collections.abc import Iterator
from pathlib import Path

from httpstudy.testbed.system.processes import LIBC, family

# From Linux's headers.
_SYS_PIDFD_GETFD = 438
_SO_RCVBUFFORCE = 33
_SO_MAX_PACING_RATE = 47
_NO_REAL_LIMIT_BYTES_PER_S = 2**31 - 1  # any limit makes TCP pace, at a rate of its own choosing


def set_receive_buffers(pid: int, kib: int) -> None:
    """Set the buffers of a child's UDP sockets. Only root gets more than net.core.rmem_max."""
    option = _SO_RCVBUFFORCE if may_force_buffers() else socket.SO_RCVBUF
    asked_bytes = kib * 1024 // 2  # Linux doubles what is asked for
    for handle in _borrowed_sockets(pid):
        if handle.type == socket.SOCK_DGRAM:
            handle.setsockopt(socket.SOL_SOCKET, option, asked_bytes)


def pace_tcp(pid: int) -> None:
    """Make every TCP connection that a child accepts from now on pace its packets."""
    for handle in _borrowed_sockets(pid):
        if handle.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            handle.setsockopt(socket.SOL_SOCKET, _SO_MAX_PACING_RATE, _NO_REAL_LIMIT_BYTES_PER_S)


def largest_udp_buffer_kib() -> int:
    """Return twice net.core.rmem_max, since Linux caps what a program asks for and doubles it."""
    return 2 * int(Path("/proc/sys/net/core/rmem_max").read_text()) // 1024


def may_force_buffers() -> bool:
    """Return whether this process may give a socket more than net.core.rmem_max."""
    with socket.socket(type=socket.SOCK_DGRAM) as trial:
        try:
            trial.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 1)
        except PermissionError:
            return False
    return True


def _borrowed_sockets(pid: int) -> Iterator[socket.socket]:
    """Yield each socket of a child and of its descendants."""
    for member in family(pid):
        process = os.pidfd_open(member)
        for entry in Path(f"/proc/{member}/fd").iterdir():
            if not entry.is_socket():
                continue
            borrowed = LIBC.syscall(_SYS_PIDFD_GETFD, process, int(entry.name), 0)
            if borrowed < 0:
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
            with socket.socket(fileno=borrowed) as handle:
                yield handle
        os.close(process)
