"""A home that is a round trip away, for a kernel without NFS.

A FUSE file system passes each call on to the real directory, and waits wherever an NFS client
would. The kernel locks directories for it as it does for NFS. Its answers are never stale.
"""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable

from . import layout, linux

REAL_HOMES = Path("/run/far-home/real")
# NFS trusts what it knows of a name for 3 to 60 s.
REMEMBERED_SECONDS = 30
STAT_FIELDS = ("st_ino", "st_mode", "st_nlink", "st_uid", "st_gid", "st_size", "st_blocks")
STATVFS_FIELDS = ("f_bsize", "f_frsize", "f_blocks", "f_bfree", "f_bavail", "f_files", "f_ffree",
                  "f_namemax")
# Each of these costs one round trip.
PASSED_ON: dict[str, Callable[..., Any]] = {
    "chmod": os.chmod, "chown": os.lchown, "rmdir": os.rmdir, "unlink": os.unlink,
    "readlink": os.readlink, "rename": os.rename, "link": lambda new, old: os.link(
        old, new, follow_symlinks=False),
    "utimens": lambda path, times: _set_times(path, times),
    "statfs": lambda path: {name: getattr(os.statvfs(path), name) for name in STATVFS_FIELDS},
}
UTIME_NOW, UTIME_OMIT = (1 << 30) - 1, (1 << 30) - 2


def _set_times(path: str, times: tuple[int, int]) -> None:
    old = os.lstat(path)
    access, change = ({UTIME_NOW: time.time_ns(), UTIME_OMIT: kept}.get(wanted, wanted)
                      for wanted, kept in zip(times, (old.st_atime_ns, old.st_mtime_ns)))
    os.utime(path, ns=(access, change), follow_symlinks=False)


class FarHome:
    use_ns = True
    flag_utime_omit_ok = True

    def __init__(self, rtt: float, caller: Callable[[], tuple[int, int, int]]) -> None:
        self._rtt = rtt
        self._caller = caller
        self._known_until: dict[str, float] = {}
        self._written: set[int] = set()

    def __call__(self, name: str, *args: Any) -> Any:
        return getattr(self, name)(*args)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in PASSED_ON:
            raise AttributeError(name)

        def pass_on(*args: Any) -> Any:
            self._travel()
            return PASSED_ON[name](*args)

        return pass_on

    def _travel(self) -> None:
        time.sleep(self._rtt)

    def _learn(self, path: str) -> None:
        self._known_until[path] = time.monotonic() + REMEMBERED_SECONDS

    def _made(self, path: str) -> None:
        os.lchown(path, *self._caller()[:2])
        self._travel()

    def init(self, _: str) -> None:
        os.chroot(REAL_HOMES)

    def getattr(self, path: str, file: int | None = None) -> dict[str, int]:
        if self._known_until.get(path, 0) < time.monotonic():
            self._travel()
            self._learn(path)
        status = os.fstat(file) if file else os.lstat(path)
        return ({name: getattr(status, name) for name in STAT_FIELDS}
                | {f"st_{kind}time": getattr(status, f"st_{kind}time_ns") for kind in "amc"})

    def readdir(self, path: str, _: int) -> list[tuple[str, dict[str, int], int]]:
        self._travel()
        entries = []
        for name in (".", "..", *os.listdir(path)):
            child = os.path.join(path, name)
            self._learn(child)
            with contextlib.suppress(FileNotFoundError):
                entries.append((name, self.getattr(child), 0))
        return entries

    def mkdir(self, path: str, mode: int) -> None:
        os.mkdir(path, mode)
        self._made(path)

    def symlink(self, path: str, target: str) -> None:
        os.symlink(target, path)
        self._made(path)

    def create(self, path: str, mode: int) -> int:
        file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)
        self._made(path)
        return file

    def open(self, path: str, flags: int) -> int:
        self._travel()
        return os.open(path, flags)

    def truncate(self, path: str, size: int, _: int | None = None) -> None:
        self._travel()
        os.truncate(path, size)

    def read(self, _: str, size: int, offset: int, file: int) -> bytes:
        # Read-ahead hides the rest.
        if offset == 0:
            self._travel()
        return os.pread(file, size, offset)

    def write(self, _: str, data: bytes, offset: int, file: int) -> int:
        self._written.add(file)
        return os.pwrite(file, data, offset)

    def flush(self, _: str, file: int) -> None:
        if file in self._written:
            self._written.discard(file)
            self._travel()

    def fsync(self, path: str, _: int, file: int) -> None:
        self.flush(path, file)

    def release(self, _: str, file: int) -> None:
        os.close(file)


def mount(rtt_ms: int) -> None:
    """In a VM: puts the distance between it and the export."""
    REAL_HOMES.parent.mkdir(0o700)
    linux.bind(layout.EXPORT, REAL_HOMES)
    # Or the mount that is to cover the export would cover the real homes too.
    for path in (REAL_HOMES, layout.EXPORT):
        linux.mount("none", path, flags=linux.MS_PRIVATE)
    server = subprocess.Popen([*layout.python_module("testbed.far_home"), str(rtt_ms)],
                              stdin=subprocess.DEVNULL, stdout=sys.stderr, umask=0)
    linux.wait_for(lambda: server.poll() is not None or not layout.EXPORT.samefile(REAL_HOMES),
                   "the far home")
    if server.returncode is not None:
        raise linux.SandboxError("cannot mount the far home")
    linux.mount("none", layout.EXPORT, flags=linux.MS_SHARED)


def main() -> None:
    # Only --rtt needs it.
    import fusepy

    fusepy.FUSE(FarHome(int(sys.argv[1]) / 1000, fusepy.fuse_get_context), str(layout.EXPORT),
                foreground=True, allow_other=True, default_permissions=True, nonempty=True,
                use_ino=True, big_writes=True, attr_timeout=0, entry_timeout=0)
