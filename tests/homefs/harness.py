"""Runs jobs on sregion-homefs for the tests in this directory.

A test file gets namespaces of its own and a tmpfs, so nothing that it starts or mounts outlasts it.
"""

import contextlib
import errno
import marshal
import os
import select
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any, Callable, NamedTuple

from slow_home import SlowHome

SOURCE = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(SOURCE / "contrib"))
from testbed import linux  # noqa: E402

BUILD = Path(os.environ.get("SREGION_BUILD_DIR", SOURCE / "build")).resolve()
DAEMON = BUILD / "node/sregion-homefs"
TOP = Path("/run")
ACTOR = ["/usr/bin/python3", "-BIS", str(TOP / "actor.py")]
WORKLOAD = f"/usr/bin/python3 -BIS {TOP}/workloads.py"
USER, OTHER_USER, SECOND_GROUP = 61001, 61002, 61100
UNDELIVERED, SKIPPED = 75, 77
REWRITE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND
TIMEOUT = int(os.environ.get("HOMEFS_TIMEOUT", 120))
# For a call that must wait for home: one that did not would return before home takes anything.
UNHURRIED = {"patience": 0.05, "pause": 0.002}

slow_homes: list[SlowHome] = []


def wait_until(condition: Callable[[], object], what: str, watched: int | None = None,
               patience: float = 0.003, pause: float = 0.0002) -> None:
    """Slow homes take one call after `patience`, and then one after each `pause`.

    Without a descriptor to watch, the condition is polled.
    """
    began = time.monotonic()
    next_step = began + patience
    while not condition():
        now = time.monotonic()
        if now > began + TIMEOUT:
            raise AssertionError(f"gave up waiting for {what}")
        busy = [home for home in slow_homes if home.held and not home.is_paused]
        due = [home for home in busy if home.is_fast or now >= next_step]
        for home in due:
            home.step()
        if due:
            next_step = now + pause
        homes = {fd: home for home in slow_homes for fd in home.descriptors()}
        longest = 1 if watched is not None else min(0.001 + (now - began) / 20, 0.05)
        timeout = min(longest, next_step - now) if busy else longest
        for fd in select.select([*homes, *[watched] * (watched is not None)], [], [], timeout)[0]:
            if fd in homes:
                homes[fd].take(fd)


def let_clock_tick() -> None:
    """Until a change gets a later time than the one before it, by the daemon's clock too."""
    later, coarse = time.time() + 0.02, 5
    wait_until(lambda: time.clock_gettime(coarse) > later, "the clock")


class Answer(NamedTuple):
    error: int
    result: Any
    inodes: list[int]


class Actor:
    """actor.py, as a user in a directory."""

    def __init__(self, directory: Path, uid: int = USER) -> None:
        self._start(ACTOR, cwd=directory, user=uid, group=uid, extra_groups=[SECOND_GROUP])

    def _start(self, argv: list[Any], **options: Any) -> None:
        self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        umask=0o022, **options)

    def send(self, *request: Any) -> None:
        message = marshal.dumps(request)
        self.process.stdin.write(len(message).to_bytes(4, "little") + message)
        self.process.stdin.flush()
        self._request = request

    def has_answered(self) -> bool:
        return bool(select.select([self.process.stdout], [], [], 0)[0])

    def receive(self, **pace: float) -> Answer:
        """An actor that has died answers EPIPE."""
        output = self.process.stdout
        wait_until(self.has_answered, f"{self._request[0]} to return", output.fileno(), **pace)
        header = output.read(4)
        if not header:
            return Answer(errno.EPIPE, None, [])
        return Answer(*marshal.loads(output.read(int.from_bytes(header, "little"))))

    def attempt(self, *request: Any, **pace: float) -> Answer:
        self.send(*request)
        return self.receive(**pace)

    def call(self, *request: Any, **pace: float) -> Any:
        answer = self.attempt(*request, **pace)
        if answer.error:
            raise OSError(answer.error, f"{os.strerror(answer.error)}: {request!r:.200}")
        return answer.result

    def shell(self, script: str, **pace: float) -> str:
        status, output = self.call("shell", script, **pace)
        if status != 0:
            raise AssertionError(f"status {status} from {script!r}:\n{output}")
        return output

    def put(self, path: str, data: bytes, flags: int = REWRITE, **pace: float) -> None:
        self.call("open", "put", path, flags, **pace)
        assert self.call("write", "put", data, **pace) == len(data)
        self.call("close", "put", **pace)

    def end(self) -> int:
        self.process.stdin.close()
        return self._await_exit()

    def _await_exit(self) -> int:
        ended = os.pidfd_open(self.process.pid)
        wait_until(lambda: self.process.poll() is not None, "the actor to end", ended, patience=0)
        os.close(ended)
        self.process.stdout.close()
        return self.process.returncode

    def discard(self) -> None:
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        self.process.stdout.close()


def find_daemon(state: Path) -> int | None:
    table = os.stat(state / "spool.table")
    for process in Path("/proc").glob("[0-9]*"):
        try:
            # Any other's descriptor may be on a mount that waits for this very thread.
            if ((process / "cmdline").read_bytes().startswith(b"sregion-homefs\0")
                    and os.path.samestat(os.stat(process / "fd/3"), table)):
                return int(process.name)
        except OSError:
            continue
    return None


class Job(Actor):
    """An actor on a daemon of its own. With `is_slow`, self.link decides when home answers it."""

    def __init__(self, home: Path, label: str = "1", *options: str, is_slow: bool = True,
                 daemon: Path = DAEMON, disk: str = "1g") -> None:
        self.state = Path(tempfile.mkdtemp(dir=TOP))
        self.log_dir = self.state / "scratch"
        linux.mount_tmpfs(self.log_dir, f"size={disk}")
        self.link = SlowHome(self.state / "held") if is_slow else None
        slow_homes.extend([self.link] * is_slow)
        program = BUILD / "tests/homefs/hold_calls" if is_slow else daemon
        self._arguments = ["--job", label, "--group", str(SECOND_GROUP), *options, program, home,
                           self.state, self.log_dir]
        self._environment = os.environ | {
            "HELD_DAEMON": str(daemon), "HELD_SOCKET": str(self.state / "held"),
            "ASAN_OPTIONS": "detect_leaks=0"}
        self._run(*self._arguments, *ACTOR, cwd=home)
        self.pid = self.call("getpid")

    def _run(self, *arguments: Any, cwd: Path) -> None:
        with open(self.state / "stderr", "ab") as errors:
            self._start([BUILD / "tests/homefs/on_homefs", *arguments], cwd=cwd, stderr=errors,
                        env=self._environment)

    def recover(self) -> int:
        """After end(): what a held job's retry does."""
        self._run("--recover", *self._arguments, cwd=TOP)
        return self.end()

    def messages(self) -> str:
        return (self.state / "stderr").read_text(errors="replace")

    def backlog(self) -> int:
        """Bytes of the log that are not at home yet."""
        with open(self.state / "spool.table", "rb", buffering=0) as table:
            _, logged, retired = struct.unpack("3Q", table.read(24))
        return logged - retired

    def daemon_pid(self) -> int | None:
        return find_daemon(self.state)

    def kill_daemon(self) -> None:
        """Unless it has died already."""
        if not (pid := self.daemon_pid()):
            return
        with contextlib.suppress(ProcessLookupError):
            ended = os.pidfd_open(pid)
            try:
                signal.pidfd_send_signal(ended, signal.SIGKILL)
                select.select([ended], [], [], TIMEOUT)
            finally:
                os.close(ended)

    def discard(self) -> None:
        self.kill_daemon()
        super().discard()
        if self.link:
            slow_homes.remove(self.link)
            self.link.close()
        linux.unmount(self.log_dir)
        shutil.rmtree(self.state)


def make_home(size: str = "1g", uid: int = USER) -> Path:
    home = Path(tempfile.mkdtemp(dir=TOP))
    linux.mount_tmpfs(home, f"size={size},mode=755,uid={uid},gid={uid}")
    return home


class HomeTest(unittest.TestCase):
    """self.user is the job's user at home."""

    maxDiff = None
    home_size = "1g"

    def setUp(self) -> None:
        self.home = make_home(self.home_size)
        self.addCleanup(linux.unmount, self.home)
        self.user = Actor(self.home)
        self.addCleanup(self.user.discard)

    def start(self, *options: str, **settings: Any) -> Job:
        """A job that has made a file, so that the next ones in its directory are spooled."""
        job = Job(self.home, "7", *options, **settings)
        self.addCleanup(job.discard)
        self.prime(job, ".")
        return job

    def prime(self, job: Job, directory: str) -> None:
        job.put(f"{directory}/sample", b"")
        job.call("unlink", f"{directory}/sample")

    def block(self, job: Job) -> None:
        """Until resume(), the daemon does not even look at what the job changes from now on."""
        job.link.pause()
        job.put("blocker", b"")

    def files(self) -> dict[str, bytes]:
        return {str(path.relative_to(self.home)): path.read_bytes()
                for path in self.home.rglob("*")
                if path.is_file() and not path.is_symlink() and path.name != "blocker"}

    def assert_ends_quietly(self, job: Job) -> None:
        if job.link:
            job.link.resume()
        self.assertEqual((job.end(), job.messages()), (0, ""))


def main(run: Callable[[], object] = unittest.main) -> None:
    if os.geteuid() != 0 or not os.path.exists("/dev/fuse"):
        print("skipped: this needs root and /dev/fuse")
        sys.exit(SKIPPED)
    if init := linux.fork_machine():
        sys.exit(linux.supervise(init))
    linux.mount("proc", "/proc", "proc")
    if tests := os.fork():
        os._exit(linux.reap_until(tests))
    linux.mount_tmpfs(TOP)
    # The user may have no way into the source tree.
    os.umask(0o022)
    for name in ("actor.py", "workloads.py"):
        shutil.copyfile(Path(__file__).with_name(name), TOP / name)
    run()
