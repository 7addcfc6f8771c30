"""Draws the calls of the property test, as requests for actor.py."""

import fcntl
import os
import random
from typing import Any, Iterator

from harness import APPEND, REWRITE
from tree import PAGE

Request = tuple[Any, ...]
DIRECTORIES = ("tree", "tree/d", "tree/e", "tree/d/e")
NAMES = "abcfgh"
MOST_HANDLES = 5
BURST_FILES = 14


class RandomCalls:
    """Few names, so that calls meet. `handles` has the names of the actor's open handles."""

    def __init__(self, seed: str) -> None:
        self.random = random.Random(seed)
        self._last_handle = 0
        self.move_to(DIRECTORIES)

    def move_to(self, directories: tuple[str, ...]) -> None:
        """Only the first is never renamed or removed."""
        self.directories = directories
        self._last_path = f"{directories[0]}/a"

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def directory(self) -> str:
        return self.random.choices(self.directories, (6, 3, 1, 1))[0]

    def path(self) -> str:
        if self.chance(0.04):
            return self.random.choice(self.directories[1:])
        if self.chance(0.6):
            self._last_path = f"{self.directory()}/{self.random.choice(NAMES)}"
        return self._last_path

    def size(self) -> int:
        most = self.random.choices((40, 3 * PAGE, 40 * PAGE, 1500000), (60, 34, 5.7, 0.3))[0]
        return self.random.randint(1, most)

    def offset(self) -> int:
        return self.random.choice((0, self.size(), self.size(), PAGE * self.random.randrange(9)))

    def data(self) -> bytes:
        # Equal lines must not be taken for one that was sent twice.
        return b"again\n" if self.chance(0.15) else self.random.randbytes(self.size())

    def mode(self) -> int:
        return self.random.choices((0o644, 0o600, 0o755, 0o664, 0o444, 0o200, 0, 0o2755),
                                   (8, 4, 8, 2, 2, 1, 1, 0.5))[0]

    def time(self) -> int:
        return self.random.randrange(10**18)

    def flags(self) -> int:
        flags = self.random.choices((os.O_RDONLY, os.O_WRONLY, os.O_RDWR), (2, 3, 4))[0]
        for flag, probability in ((os.O_CREAT, 0.7), (os.O_TRUNC, 0.45), (os.O_EXCL, 0.15),
                                  (os.O_APPEND, 0.25), (os.O_SYNC, 0.04), (os.O_DSYNC, 0.02),
                                  (os.O_NOFOLLOW, 0.05), (os.O_DIRECTORY, 0.01)):
            flags |= flag * self.chance(probability)
        return flags

    def opening(self, flags: int, path: str = "") -> Request:
        self._last_handle += 1
        mode = 0o666 if self.chance(0.9) else self.mode()
        return ("open", self._last_handle, path or self.path(), flags, mode)

    def whole_file(self, flags: int, path: str = "") -> Iterator[Request]:
        opening = self.opening(flags, path)
        handle = opening[1]
        yield opening
        if flags == os.O_RDONLY:
            yield ("read", handle, 1 << 21)
        else:
            for _ in range(self.random.choice((0, 1, 1, 1, 2, 3))):
                yield ("write", handle, self.data())
            if self.chance(0.15):
                yield ("fchmod", handle, self.mode())
            if self.chance(0.15):
                yield ("futimes", handle, self.time())
        yield ("close", handle)

    def burst(self) -> Iterator[Request]:
        """Enough new files to be sent as a run. Later calls may meet the last."""
        directory = self.directory()
        flags = self.random.choice((REWRITE, REWRITE, os.O_WRONLY | os.O_CREAT | os.O_EXCL))
        for _ in range(BURST_FILES):
            self._last_path = f"{directory}/n{self.random.randrange(10 * BURST_FILES)}"
            yield from self.whole_file(flags, self._last_path)

    def _pick(self, *choices: tuple[Any, ...]) -> Request:
        """Each is a weight, a call, and its arguments or the functions that draw them."""
        _, *parts = self.random.choices(choices, [choice[0] for choice in choices])[0]
        return tuple(part() if callable(part) else part for part in parts)

    def _one_of(self, *values: Any) -> Any:
        return lambda: self.random.choice(values)

    def on_handle(self, handle: int, waits: float) -> Request:
        whole = self._one_of(*(kind | fcntl.LOCK_NB for kind in
                               (fcntl.LOCK_SH, fcntl.LOCK_EX, fcntl.LOCK_UN)))
        kind, byte = self._one_of(fcntl.F_RDLCK, fcntl.F_WRLCK), self._one_of(0, 0, 1, 2, 5)
        name, *arguments = self._pick(
            (10, "write", self.data), (5, "pwrite", self.data, self.offset),
            (2, "ftruncate", self.offset), (4, "fstat"), (4, "close"),
            (1, "fchmod", self.mode), (1, "futimes", self.time),
            (2, "seek", self.offset, os.SEEK_SET), (1, "seek", 0, os.SEEK_END),
            (1, "seek", 0, os.SEEK_CUR), (0.5, "set_flags", self._one_of(0, os.O_APPEND)),
            (3, "read", self.size), (4, "pread", self.size, self.offset),
            (2 * waits, "read_mapped", self.size, self.offset),
            (2 * waits, "write_mapped", self.data, self.offset, self._one_of(True, False)),
            (waits, "fsync"), (waits / 2, "allocate", self.offset, self.size),
            (3 * waits, "flock", whole), (3 * waits, "lock", fcntl.F_SETLK, kind, byte, byte),
            (waits, "lock", fcntl.F_SETLK, fcntl.F_UNLCK, byte, byte),
            (waits, "lock", fcntl.F_GETLK, kind, byte, byte))
        return (name, handle, *arguments)

    def on_name(self, waits: float) -> Request:
        path, key = self.path, self._one_of("user.one", "user.two")
        subdirectory = self._one_of(*self.directories[1:])
        return self._pick(
            (5, "stat", path), (2, "lstat", path), (2, "chmod", path, self.mode),
            (2, "utimes", path, self.time), (1, "readlink", path),
            (1, "access", path, self._one_of(os.R_OK, os.W_OK, os.X_OK)),
            (0.2, "umask", self._one_of(0o022, 0o022, 0o077, 0o002)),
            (5 * waits, "rename", path, path), (waits / 2, "rename", subdirectory, subdirectory),
            (2 * waits, "link", path, path), (5 * waits, "unlink", path),
            (waits, "symlink", self._one_of("a", "b", "d", "d/c"), path),
            (2 * waits, "mkdir", subdirectory), (waits / 4, "mkdir", path),
            (waits, "rmdir", subdirectory), (waits, "rmdir", path),
            (waits / 2, "chmod", self.directory, self._one_of(0o755, 0o755, 0o755, 0o500)),
            (waits / 2, "utimes", self.directory, self.time), (waits, "stat", self.directory),
            (3 * waits, "listdir", self.directory), (2 * waits, "truncate", path, self.offset),
            (waits, "setxattr", path, key, lambda: self.random.randbytes(8)),
            (waits / 2, "getxattr", path, key), (waits / 2, "removexattr", path, key),
            (waits / 2, "listxattr", path))

    def draw(self, handles: list[int], waits: float) -> Iterator[Request]:
        """`waits` scales the calls that wait for the backlog, and so keep it short."""
        kind = self.random.choices(("rewrite", "append", "read", "open", "handle", "name", "burst"),
                                   (4, 1.5, 1.5, 3, 14 if handles else 0, 8, 0.4))[0]
        if kind == "open" and len(handles) >= MOST_HANDLES:
            yield ("close", self.random.choice(handles))
        if kind == "open":
            yield self.opening(self.flags())
        elif kind == "handle":
            yield self.on_handle(self.random.choice(handles), waits)
        elif kind == "burst":
            yield from self.burst()
        elif kind == "name":
            yield self.on_name(waits)
        else:
            yield from self.whole_file(
                {"rewrite": REWRITE, "append": APPEND, "read": os.O_RDONLY}[kind])
