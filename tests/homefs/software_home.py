"""Homes with software in them, users' caches, and a count of what is read at home.

The daemon copies no file that has changed in the last 2 s, and a ctime cannot be set. So the homes
of all tests are made at once, and age together.
"""

import ctypes
import os
import struct
import time
import unittest
from pathlib import Path
from typing import Any, Callable

from harness import USER, Actor, HomeTest, Job, linux, make_home, wait_until

SETTLE_SECONDS = 2.1
SITE = "env/lib/site-packages"
FAN_CLOEXEC_NONBLOCK, FAN_MARK_ADD_FILESYSTEM, FAN_ACCESS = 0x3, 0x101, 0x1
EVENT = struct.Struct("IBBHQii")

# Each file has its own name in it, so that a wrong copy shows.
LAYOUT = f"""
put() {{
    local name
    for name; do [[ -d ${{name%/*}} ]] || mkdir -p "${{name%/*}}"; echo "$name" >"$name"; done
}}
put env/pyvenv.cfg {SITE}/pkg/{{a,b,sub/c}}.dat; : >lock
"""


def let_settle() -> None:
    """Until what has been changed so far may be copied."""
    later = time.time() + SETTLE_SECONDS
    wait_until(lambda: time.time() > later, "files to age")


def make_cache(size: str = "64m", uid: int = USER) -> Path:
    return make_home(size, uid)


def cache_options(cache: Path, limit: int = 16 << 20) -> list[str]:
    return ["--cache", str(cache), "--cache-size", str(limit)]


class Reads:
    """Sees which files anybody reads on a home itself."""

    def __init__(self, home: Path) -> None:
        libc = ctypes.CDLL(None, use_errno=True)
        self._home = home
        self._fd = libc.fanotify_init(FAN_CLOEXEC_NONBLOCK, os.O_RDONLY)
        if self._fd < 0 or libc.fanotify_mark(self._fd, FAN_MARK_ADD_FILESYSTEM,
                                              ctypes.c_uint64(FAN_ACCESS), -1, bytes(home)) < 0:
            raise OSError(ctypes.get_errno(), f"cannot watch {home}")

    def take(self) -> set[str]:
        """Those since the last call."""
        paths = set()
        while True:
            try:
                events = os.read(self._fd, 100 * EVENT.size)
            except BlockingIOError:
                return paths
            for *_, fd, _ in EVENT.iter_unpack(events):
                paths.add(os.readlink(f"/proc/self/fd/{fd}").removeprefix(f"{self._home}/"))
                os.close(fd)

    def close(self) -> None:
        os.close(self._fd)


def at_home(script: str) -> Callable[[Any], Any]:
    """The user has run this in the test's home, after LAYOUT."""
    def mark(test: Any) -> Any:
        test.script = script
        return test
    return mark


class SoftwareTest(HomeTest):
    homes: dict[str, Path] = {}

    def __init__(self, name: str) -> None:
        """unittest makes all the tests that it will run before it runs one."""
        super().__init__(name)
        self.homes[name] = make_home()
        user = Actor(self.homes[name])
        user.shell(LAYOUT + getattr(getattr(self, name), "script", ""))
        user.discard()

    def setUp(self) -> None:
        self.home, self.cache = self.homes[self._testMethodName], make_cache()
        self.user, self.reads = Actor(self.home), Reads(self.home)
        for cleanup in ((linux.unmount, self.home), (linux.unmount, self.cache),
                        (self.user.discard,), (self.reads.close,)):
            self.addCleanup(*cleanup)

    def job(self, *options: str, **settings: Any) -> Job:
        job = Job(self.home, "7", *cache_options(self.cache), *options,
                  **{"is_slow": False} | settings)
        self.addCleanup(job.discard)
        return job

    def run_job(self, script: str, *options: str) -> str:
        """Afterwards self.reads has only what that job's daemon has read."""
        self.reads.take()
        job = self.job(*options)
        output = job.shell(script)
        self.assert_ends_quietly(job)
        return output

    def assert_as_at_home(self, script: str, *options: str) -> None:
        wanted = self.user.shell(script)
        self.assertEqual(self.run_job(script, *options), wanted)

    def assert_cached(self, script: str, *options: str) -> None:
        """A job gets what home gives, and so does the next one, without reading there."""
        self.reads.take()
        wanted = self.user.shell(script)
        needed = self.reads.take()
        self.assertTrue(needed)
        for _ in range(2):
            self.assertEqual(self.run_job(script, *options), wanted)
        # It may fetch others ahead, which the first job had no time for.
        self.assertEqual(self.reads.take() & needed, set())

    def copies(self, cache: Path | None = None) -> dict[Path, bytes]:
        """No daemon may be removing any."""
        return {path: path.read_bytes() for path in (cache or self.cache).iterdir()
                if path.name != "usage" and not path.name.startswith("new")}


def run_tests() -> None:
    class Runner(unittest.TextTestRunner):
        def run(self, test: Any) -> unittest.TestResult:
            let_settle()
            return super().run(test)

    unittest.main(testRunner=Runner)
