"""Count a connection's bytes as a mobile carrier does: both ways, with TLS, packet headers and retransmissions."""

import socket
import struct
import sys

WIRE_BYTES_PER_BYTE = 1.12
"""What a byte of a message costs at most on a clean link."""

_HEADER_BYTES = 72  # IPv6 and TCP with timestamps; IPv4 has 20 fewer
_TCP_INFO = struct.Struct("=128xQII56xQ")  # bytes_received, segs_out, segs_in, bytes_sent of Linux's tcp_info


def wire_bytes(connection: socket.socket) -> int | None:
    """Read a connection's traffic so far. None where the system does not tell, or the connection is closed."""
    if sys.platform != "linux":
        return None
    try:
        info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
        received, packets_out, packets_in, sent = _TCP_INFO.unpack(info)
    except (OSError, struct.error):
        return None
    return int(sent + received + _HEADER_BYTES * (packets_out + packets_in))
