"""Carries a command's three streams, and then its status, over one link to the guest kernel."""

import os
import struct
import threading
from typing import Iterator

STDIN, STDOUT, STDERR, STATUS = range(4)
HEADER = struct.Struct("!BI")


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data):]


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._lock = threading.Lock()

    def send(self, stream: int, data: bytes) -> None:
        """No data means the stream's end."""
        with self._lock:
            write_all(self._descriptor, HEADER.pack(stream, len(data)) + data)

    def forward(self, source: int, stream: int) -> threading.Thread:
        def copy() -> None:
            try:
                while data := os.read(source, 32768):
                    self.send(stream, data)
                self.send(stream, b"")
            except ConnectionError:
                pass

        thread = threading.Thread(target=copy, daemon=True)
        thread.start()
        return thread

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := os.read(self._descriptor, size - len(data))):
                raise EOFError
            data += more
        return data

    def messages(self) -> Iterator[tuple[int, bytes]]:
        try:
            while True:
                stream, size = HEADER.unpack(self._read(HEADER.size))
                yield stream, self._read(size)
        except (EOFError, ConnectionError):
            return
