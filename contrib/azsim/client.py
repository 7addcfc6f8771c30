"""Sends a command to the running simulator. It imports little, to start quickly."""

import json
import os
import socket
from typing import Any

SOCKET = "/run/azsim.sock"


class CommandError(Exception):
    pass


def command(name: str, /, **arguments: object) -> Any:
    body = json.dumps(arguments).encode()
    path = os.environ.get("AZSIM_SOCKET", SOCKET)
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(path)
        except OSError as error:
            raise CommandError(f"cannot reach the simulator at {path}: {error.strerror}") from None
        connection.sendall(
            f"POST /{name} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
        head, _, text = connection.makefile("rb").read().partition(b"\r\n\r\n")
    if head.split()[1:2] != [b"200"]:
        raise CommandError(text.decode())
    return json.loads(text)
