"""Stands in for ssh between one job's daemon and a real sregion-receive.

The messages pass one at a time, so a test can count them, and hold them up or cut the connection
at any of them. The receiver's calls on home are held as the daemon's are; see slow_home.py.
"""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import BinaryIO, Callable

from harness import BUILD, SECOND_GROUP, TOP, USER, slow_homes
from slow_home import LAST_LOCAL_FD, SlowHome

HEADER, SIZE_AT, NAME_SIZE_AT = 110, 54, 94
HAND_OVER = ("import _socket as s, sys; s.socket(s.AF_UNIX, s.SOCK_DGRAM).sendmsg("
             "[b'.'], [(s.SOL_SOCKET, s.SCM_RIGHTS, bytes(4))], 0, sys.argv[1])")

# What becomes of a message. After LATE the node sees a cut, and the receiver gets the rest of the
# run once release() is called.
PASS, HOLD, CUT, CUT_INSIDE, LATE = "pass", "hold", "cut", "cut inside", "late"


def receiver_program() -> Path:
    """The user may have no way into the build tree."""
    program = TOP / "sregion-receive"
    if not program.exists():
        shutil.copy(BUILD / "node/sregion-receive", program)
    return program


def _read_message(source: BinaryIO) -> tuple[str, bytes]:
    header = source.read(HEADER)
    if len(header) < HEADER:
        raise ConnectionError
    name, body = (int(header[at:at + 8], 16) for at in (NAME_SIZE_AT, SIZE_AT))
    rest = source.read(name + -(HEADER + name) % 4 + body + -body % 4)
    return rest[:name - 1].decode().split(" ")[0], header + rest


class Relay:
    """In `seen` and for `decide`, a reply's verb begins with "<"."""

    def __init__(self, *wrapper: str, gid: int = USER) -> None:
        self._directory = Path(tempfile.mkdtemp(dir=TOP))
        self._directory.chmod(0o755)
        self.link = SlowHome(self._directory / "held", "sregion-receive")
        self.link.is_fast = True
        slow_homes.append(self.link)
        self.seen: list[str] = []
        self.decide: Callable[[str], str] = lambda verb: PASS
        self.has_acted = False
        self.receiver: subprocess.Popen | None = None
        self._released = threading.Event()
        self._sockets = [socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)]
        address = self._directory / "login"
        self._sockets[0].bind(str(address))
        address.chmod(0o666)
        login = ["exec", "/usr/bin/python3", "-BISc", HAND_OVER, str(address)]
        self.options = ("--stream", shlex.join(login))
        # slow_home.py would take the receiver's first descriptors for the spool's.
        taken = " ".join(f"{fd}</dev/null" for fd in range(3, LAST_LOCAL_FD + 1))
        self._command = [*wrapper, "sh", "-c", f'exec "$@" {taken}', "sh",
                         BUILD / "tests/homefs/hold_calls", f"--reuid={USER}", f"--regid={gid}",
                         f"--groups={SECOND_GROUP}", receiver_program()]
        threading.Thread(target=self._log_in, daemon=True).start()

    def act_at(self, action: str, *verbs: str) -> None:
        """At the last of the verbs, once the others have passed in their order."""
        awaited = list(verbs)

        def decide(verb: str) -> str:
            if awaited[:1] != [verb]:
                return PASS
            del awaited[0]
            return PASS if awaited else action
        self.decide = decide

    def release(self) -> None:
        self._released.set()

    def cut(self) -> None:
        self._node.shutdown(socket.SHUT_RDWR)

    def has_ended(self) -> bool:
        return self.receiver.poll() is not None

    def _log_in(self) -> None:
        if not (fds := socket.recv_fds(self._sockets[0], 1, 1)[1]):
            return
        self._node = socket.socket(fileno=fds[0])
        self._home, theirs = socket.socketpair()
        self._sockets += [self._node, self._home]
        with theirs:
            self.receiver = subprocess.Popen(
                self._command, stdin=theirs, stdout=theirs, stderr=subprocess.DEVNULL,
                env=os.environ | {"HELD_DAEMON": shutil.which("setpriv"),
                                  "HELD_SOCKET": str(self._directory / "held")})
        threading.Thread(target=self._pump, args=(self._home, self._node, "<"), daemon=True).start()
        self._pump(self._node, self._home, "")

    def _pump(self, origin: socket.socket, target: socket.socket, prefix: str) -> None:
        with contextlib.suppress(OSError, ValueError), origin.makefile("rb") as source:
            while True:
                verb, message = _read_message(source)
                self.seen.append(prefix + verb)
                action = self.decide(prefix + verb)
                self.has_acted |= action != PASS
                if action == LATE:
                    origin.shutdown(socket.SHUT_WR)
                if action in (HOLD, LATE):
                    self._released.wait()
                if action in (CUT, CUT_INSIDE):
                    target.sendall(message[:(HEADER + len(message)) // 2 - 2] * (action != CUT))
                    origin.shutdown(socket.SHUT_WR)
                    break
                target.sendall(message)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        if self.receiver:
            self.receiver.kill()
            self.receiver.wait()
        self.release()
        for one in self._sockets:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()
        slow_homes.remove(self.link)
        self.link.close()
