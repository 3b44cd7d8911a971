"""Keeps a server that holds a dump from reaching any other: the dump names the user's real ones.

The kernel refuses its connections, whatever library or child program asks. A follower must be
let through to Unix sockets, so libpq is also made to refuse all but the link to the primary.
"""

from __future__ import annotations

import socket
from pathlib import Path

from pgweigh.confinement import Argument, refusing

FILE = "pgweigh.sealed"
"""It lies with the data, so that copies are sealed too, and is libpq's list of services."""
PRIMARY_SERVICE = "pgweigh-primary"
CONTENT = f"[{PRIMARY_SERVICE}]\n"
# libpq gives up when it cannot find its default service, and shows the name.
_REFUSAL = "pgweigh lets nothing in a dump reach another server"
_STATISTICS_BY_UDP_UNTIL = 14
_IP_ADDRESS_LENGTHS = (16, 28)


def environment(datadir: Path) -> dict[str, str]:
    return {
        "PGSERVICE": _REFUSAL,
        "PGSERVICEFILE": str(datadir / FILE),
        "PGSYSCONFDIR": str(datadir),
    }


def system_call_filter(major: int, *, follows: bool) -> bytes:
    sockets, connections = [Argument(0, socket.AF_UNIX)], []
    if major <= _STATISTICS_BY_UDP_UNTIL:
        sockets.append(Argument(1, socket.SOCK_DGRAM, mask=0xF))
        connections = [Argument(2, length) for length in _IP_ADDRESS_LENGTHS]
    return refusing({"socket": sockets} | ({} if follows else {"connect": connections}))
