"""TCP keepalives, to detect a peer that vanished without a FIN or RST. Kernels answer them even for a busy peer."""

import socket

SILENCE_S = 3
PROBE_S = 1

_WANTED = {
    "TCP_KEEPIDLE": PROBE_S,
    "TCP_KEEPINTVL": PROBE_S,
    "TCP_KEEPCNT": SILENCE_S,
    "TCP_USER_TIMEOUT": SILENCE_S * 1000,  # no probe is sent while data waits to be acknowledged
}
TCP_OPTIONS: dict[int, int] = {getattr(socket, name): value for name, value in _WANTED.items() if hasattr(socket, name)}


def keep_alive(connection: socket.socket) -> None:
    if connection.family != socket.AF_UNIX:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in TCP_OPTIONS.items():
            connection.setsockopt(socket.IPPROTO_TCP, option, value)
