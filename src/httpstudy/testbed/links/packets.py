"""Sockets that take a device's frames, and the kernel's time stamps on what arrives."""

import socket
import struct

ETHERNET_BYTES = 14  # of the header, which comes before the IP packet
IPV4 = 0x0800  # ETH_P_IP
ALL_PROTOCOLS = 0x0003  # ETH_P_ALL, the only choice that sees what is sent too
BUFFER_BYTES = 2**24

# Linux's numbers, which the module `socket` lacks.
_SO_TIMESTAMPNS = 35
_SOL_PACKET = 263
_PACKET_STATISTICS = 6

_TIMESPEC = struct.Struct("ll")  # seconds, nanoseconds
_STATISTICS = struct.Struct("II")  # packets, drops
_LONGEST_FRAME_BYTES = 2048
_ANCILLARY_BYTES = 64  # room for one time stamp


def listen(device: str, protocol: int = IPV4) -> socket.socket:
    """Return a socket that takes, and can send, the whole frames of a device."""
    listener = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
    stamp_arrivals(listener)
    listener.bind((device, protocol))
    return listener


def stamp_arrivals(receiver: socket.socket) -> None:
    """Have the kernel note when each packet arrives, so that it may be read later."""
    receiver.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)


def receive_stamped(receiver: socket.socket) -> tuple[bytes, float]:
    """Return a waiting packet, and the time of day at which the kernel took it in.

    Raises BlockingIOError if none is waiting.
    """
    packet, ancillary, _flags, _sender = receiver.recvmsg(
        _LONGEST_FRAME_BYTES, _ANCILLARY_BYTES, socket.MSG_DONTWAIT
    )
    _level, _kind, stamp = ancillary[0]
    seconds, nanoseconds = _TIMESPEC.unpack(stamp)
    return packet, seconds + nanoseconds / 1e9


def overruns(listener: socket.socket) -> int:
    """Return how many frames the kernel dropped for want of a reader, since this was last asked."""
    statistics = listener.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, _STATISTICS.size)
    _packets, drops = _STATISTICS.unpack(statistics)
    return int(drops)
