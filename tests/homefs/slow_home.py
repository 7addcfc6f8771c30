"""Makes a local home slow, or stops it, for one job's daemon only.

hold_calls.c hands us each call by which the daemon would change a file, and the call waits until we
let it go. Home itself stays a plain tmpfs, which a test can look at between any two of them. Calls
are let go only inside harness.wait_until(), so what a test sees afterwards stays as it is.
"""

import contextlib
import fcntl
import os
import random
import select
import signal
import socket
import struct
from pathlib import Path
from typing import Callable, NamedTuple

NOTIF_RECV, NOTIF_SEND, FLAG_CONTINUE = 0xc0502100, 0xc0182101, 1
NOTICE, ANSWER = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
# Standard error and the spool; see node/homefs/status.h.
LAST_LOCAL_FD = 8


class Call(NamedTuple):
    listener: int
    id: int
    thread: int
    name: str
    is_local: bool


class SlowHome:
    def __init__(self, path: Path, program: str = "sregion-homefs") -> None:
        self._program = program
        self.held: list[Call] = []
        self.is_paused = False
        # Otherwise a call goes only when the test has had nothing else to wait for.
        self.is_fast = False
        self.stops_at: Callable[[Call], bool] = lambda call: False
        self.kills_at: Callable[[Call], bool] = lambda call: False
        self.kills = 0
        self.slowest_call = ""
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(str(path))
        self._listeners: list[int] = []
        self._killed: set[int] = set()
        self._names: dict[int, str] = {}

    def close(self) -> None:
        self._socket.close()
        for listener in self._listeners:
            os.close(listener)

    def descriptors(self) -> list[int]:
        return [self._socket.fileno(), *self._listeners]

    def take(self, descriptor: int) -> None:
        """For one of descriptors() that is ready."""
        if descriptor == self._socket.fileno():
            text, listeners, _, _ = socket.recv_fds(self._socket, 4096, 1)
            self._names = {int(number): name for number, name in
                           map(str.split, text.decode().splitlines())}
            self._listeners += listeners
            return
        poll = select.poll()
        poll.register(descriptor, select.POLLIN)
        events = sum(event for _, event in poll.poll(0))
        if events & select.POLLHUP:
            self.held = [call for call in self.held if call.listener != descriptor]
            self._listeners.remove(descriptor)
            self._killed.discard(descriptor)
            os.close(descriptor)
        elif events & select.POLLIN:
            with contextlib.suppress(FileNotFoundError):
                self._receive(descriptor)

    def _receive(self, listener: int) -> None:
        notice = fcntl.ioctl(listener, NOTIF_RECV, bytes(NOTICE.size))
        number, thread, _, kind, _, _, first, *_ = NOTICE.unpack(notice)
        call = Call(listener, number, thread, self._names[kind],
                    first & 0xffffffff <= LAST_LOCAL_FD)
        # The filter has passed to the daemon's warden and its stream too.
        if not self._is_in_program(thread):
            self._answer(call)
            return
        # Other threads may get as far as a call before the signal ends them.
        if listener in self._killed:
            return
        if self.kills_at(call):
            self._killed.add(listener)
            self.kills += 1
            self.kills_at = lambda call: False
            self.held.clear()
            with contextlib.suppress(ProcessLookupError):
                os.kill(thread, signal.SIGKILL)
        elif call.is_local:
            self._answer(call)
        else:
            self.is_paused |= self.stops_at(call)
            self.held.append(call)

    def _is_in_program(self, thread: int) -> bool:
        try:
            return Path(f"/proc/{thread}/comm").read_text() == f"{self._program}\n"
        except (FileNotFoundError, ProcessLookupError):
            return False

    def _answer(self, call: Call) -> None:
        with contextlib.suppress(FileNotFoundError):
            fcntl.ioctl(call.listener, NOTIF_SEND, ANSWER.pack(call.id, 0, 0, FLAG_CONTINUE))

    def step(self) -> None:
        """Lets one call go. If several threads wait, any may be first."""
        if self.held and not self.is_paused:
            others = [call for call in self.held if call.name != self.slowest_call]
            self.held.remove(call := random.choice(others or self.held))
            self._answer(call)

    def pause(self) -> None:
        self.is_paused = True

    def resume(self) -> None:
        self.is_paused = False
        self.stops_at = lambda call: False
