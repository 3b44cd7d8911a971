"""A program that holds many connections: idle_clients.py SOCKET USER DATABASE < JSON.

Each runs its statements once, and then only reads what the server sends. psql and pgbench read
nothing while they wait, so a listener's backend would soon block on its full socket.
"""

import json
import os
import resource
import selectors
import socket
import struct
import sys

_PROTOCOL = 3 << 16


def _until_ready(connection: socket.socket) -> tuple[int, str | None]:
    """The backend's process ID if the server told it, and its first error."""
    pid, error = 0, None
    while header := connection.recv(5, socket.MSG_WAITALL):
        kind, length = struct.unpack("!cI", header)
        body = connection.recv(length - 4, socket.MSG_WAITALL) if length > 4 else b""
        if kind == b"K":
            pid = int.from_bytes(body[:4])
        elif kind == b"E" and error is None:
            fields = {field[:1]: os.fsdecode(field[1:]) for field in body.split(b"\0")}
            error = f"{fields[b'S']}: {fields[b'M']}"
        elif kind == b"Z":
            return pid, error
    return 0, error or "the server closed the connection"


def _message(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("!I", len(body) + 4) + body


def main() -> None:
    """Prints the backends' process IDs, or else an error and which statement gave it."""
    address, user, database = sys.argv[1:]
    scripts: list[list[str]] = json.load(sys.stdin)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    options = f"user\0{user}\0database\0{database}\0application_name\0pgweigh idle\0\0"
    selector, pids = selectors.DefaultSelector(), []
    for number, statements in enumerate(scripts):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(address)
        connection.sendall(_message(b"", struct.pack("!I", _PROTOCOL) + os.fsencode(options)))
        pid, error = _until_ready(connection)
        done = 0
        while not error and done < len(statements):
            connection.sendall(_message(b"Q", os.fsencode(statements[done]) + b"\0"))
            error, done = _until_ready(connection)[1], done + 1
        if error:
            return print(json.dumps({"error": error, "session": number, "sent": done}))
        selector.register(connection, selectors.EVENT_READ)
        pids.append(pid)
    print(json.dumps({"pids": pids}), flush=True)
    while selector.get_map():
        for key, _ in selector.select():
            if not os.read(key.fd, 1 << 16):
                selector.unregister(key.fileobj)
    return None


if __name__ == "__main__":
    main()
