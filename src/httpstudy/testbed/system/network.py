"""The loopback that a run uses: a private one where the kernel allows it, else the host's."""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

from httpstudy.testbed.system.certificates import HOST
from httpstudy.testbed.system.processes import LIBC, Child
from httpstudy.testbed.system.programs import find_program

MTU = 1500  # the usual 65536 favours TCP, since QUIC keeps to small datagrams anyway

# From Linux's headers.
CLONE_NEWNET = 0x40000000
_CLONE_NEWUSER = 0x10000000
_SIOCSIFFLAGS = 0x8914
_SIOCGIFMTU = 0x8921
_SIOCSIFMTU = 0x8922
_IFF_UP = 1
_CAPABILITY_VERSION_3 = 0x20080522
_CAP_NET_ADMIN = 12
_PR_CAP_AMBIENT = 47
_PR_CAP_AMBIENT_RAISE = 2
_TCP_CA_NAME_MAX = 16
_IFREQ_MTU = struct.Struct("16si20x")
_IFREQ_FLAGS = struct.Struct("16sH22x")
_WAITING_STATE = {"tcp": "0A", "udp": "07"}  # as /proc/net writes it

# These belong to the namespace, so the host's stay as they are.
_SETTINGS = {
    "ipv4/ip_local_port_range": "1024 65535",
    "ipv4/tcp_max_tw_buckets": "4096",  # closed connections cannot use up the ports
    "core/somaxconn": "4096",
}


def enter_private_network() -> None:
    """Move this process, which must have one thread, to a network with only a loopback."""
    if LIBC.unshare(CLONE_NEWNET) != 0:  # which alone is for root
        _unshare_as_user()
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFMTU, _IFREQ_MTU.pack(b"lo", MTU))
        fcntl.ioctl(handle, _SIOCSIFFLAGS, _IFREQ_FLAGS.pack(b"lo", _IFF_UP))
    widen_limits()
    _choose_cubic()


def _unshare_as_user() -> None:
    """Make the network within a user namespace, in which we keep our user and group."""
    user, group = os.geteuid(), os.getegid()
    if LIBC.unshare(_CLONE_NEWUSER | CLONE_NEWNET) != 0:
        raise _last_error()
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _last_error() -> OSError:
    number = ctypes.get_errno()
    return OSError(number, os.strerror(number))


def widen_limits() -> None:
    """Let this namespace hold many connections, as far as it allows."""
    for name, value in _SETTINGS.items():
        with suppress(OSError):  # read-only in most containers; `describe` tells what holds
            Path("/proc/sys/net", name).write_text(value)


def _choose_cubic() -> None:
    """Use CUBIC on the loopback.

    A namespace inherits a host's BBR, whose pacing costs CPU, and only a route overrules it.
    """
    ip = find_program("ip")
    if ip:
        route = f"route replace local {HOST} dev lo table local congctl cubic"
        subprocess.run([ip, *route.split()], capture_output=True, preexec_fn=keep_net_admin)


class _Capabilities(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint32) for name in ("effective", "permitted", "inheritable")]


def keep_net_admin() -> None:
    """Let a program inherit our right to set up the namespace, which only root's would keep."""
    this_process = 0
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, this_process)
    sets = (_Capabilities * 2)()  # for the first 32 capabilities, and for the rest
    LIBC.capget(header, sets)
    sets[0].inheritable |= 1 << _CAP_NET_ADMIN
    LIBC.capset(header, sets)
    arguments = [ctypes.c_ulong(each) for each in (_PR_CAP_AMBIENT_RAISE, _CAP_NET_ADMIN, 0, 0)]
    LIBC.prctl(_PR_CAP_AMBIENT, *arguments)


def describe(private: bool) -> dict[str, object]:
    """Return facts of the network that runs will see. Raises OSError if it cannot be private."""

    def look(_: object) -> dict[str, object]:
        if private:
            enter_private_network()
        facts: dict[str, object] = {
            "loopback": "private" if private else "host",
            "mtu": _loopback_mtu(),
            "tcp_congestion_control": _congestion_control(),
        }
        for name in (*_SETTINGS, "core/rmem_default", "core/rmem_max"):
            path = Path("/proc/sys/net", name)
            with suppress(OSError):
                facts[path.name] = " ".join(path.read_text().split())
        return facts

    return dict(Child(look).result())


def _loopback_mtu() -> int:
    with socket.socket() as handle:
        reply = fcntl.ioctl(handle, _SIOCGIFMTU, _IFREQ_MTU.pack(b"lo", 0))
    _, mtu = _IFREQ_MTU.unpack(reply)
    return int(mtu)


def _congestion_control() -> str:
    """Return the algorithm that a real connection gets, since a route may overrule the default."""
    with (
        socket.create_server((HOST, 0)) as listener,
        socket.create_connection(listener.getsockname()),
    ):
        accepted, _ = listener.accept()
        with accepted:
            name = accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, _TCP_CA_NAME_MAX)
    return name.partition(b"\0")[0].decode()


def private_network_works() -> bool:
    """Return whether this machine lets us make a network namespace."""
    try:
        describe(private=True)
    except OSError:
        return False
    return True


def free_port() -> int:
    """Return a port that is free for both TCP and UDP."""
    while True:
        with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
            tcp.bind((HOST, 0))
            port: int = tcp.getsockname()[1]
            with suppress(OSError):
                udp.bind((HOST, port))
                return port


def listeners(transport: str, port: int) -> list[str]:
    """Return the lines of /proc/net/tcp or udp for the sockets that wait on a port."""
    found = []
    for table in (Path("/proc/net", transport), Path("/proc/net", f"{transport}6")):
        if not table.exists():  # a kernel may lack IPv6
            continue
        _header, *lines = table.read_text().splitlines()
        for line in lines:
            _slot, local, _remote, state, _rest = line.split(maxsplit=4)
            if state == _WAITING_STATE[transport] and local.endswith(f":{port:04X}"):
                found.append(line.strip())
    return found


def on_loopback(listener: str) -> bool:
    """Return whether a line of `listeners` has our address, alone or mapped into IPv6."""
    _slot, local, _rest = listener.split(maxsplit=2)
    digits, _port = local.split(":")
    last_word = int(digits[-8:], 16)  # the address is in 32-bit words of the host's byte order
    return struct.pack("=I", last_word) == socket.inet_aton(HOST)
