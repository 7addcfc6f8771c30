#!/usr/bin/python3 -B
"""When a job's files show at home, and in which order."""

import fcntl
import os
import socket

import harness
from harness import (APPEND, OTHER_USER, REWRITE, UNHURRIED, WORKLOAD, HomeTest, Job, linux,
                     make_home, wait_until)
from workloads import version

DATA = {"one": b"1" * 70000, "sub/two": b"2", "rewritten": b"3" * 5000, "log": b"old\nnew\n"}


class Order(HomeTest):
    def write_data(self) -> Job:
        self.user.shell("rm -rf ./*; mkdir sub empty; echo old | tee rewritten log >old")
        job = self.start()
        self.prime(job, "sub")
        job.link.pause()
        for name in ("one", "sub/two", "rewritten"):
            job.put(name, DATA[name])
        job.put("log", b"new\n", APPEND)
        self.assertEqual(self.files(), dict.fromkeys(("rewritten", "log", "old"), b"old\n"))
        job.link.resume()
        return job

    def assert_data_is_home(self) -> None:
        self.assertEqual([name for name in DATA if self.files().get(name) != DATA[name]], [])

    def test_no_change_shows_before_what_was_closed_earlier(self) -> None:
        def state() -> object:
            return [(name, os.lstat(self.home / name).st_ctime_ns) for name in
                    ("flag", "old", "empty") if os.path.lexists(self.home / name)]

        def opened(flags: int, *request: object) -> list[tuple]:
            return [("open", 1, "old", flags), request]

        changes = {
            "a new file": [("open", 1, "flag", REWRITE)],
            "O_EXCL": [("open", 1, "flag", REWRITE | os.O_EXCL)],
            "a rewrite": [("open", 1, "old", REWRITE)],
            "an append": opened(APPEND, "write", 1, b"x"),
            "a write in place": opened(os.O_RDWR, "write", 1, b"x"),
            "ftruncate": opened(os.O_RDWR, "ftruncate", 1, 1),
            "fallocate": opened(os.O_RDWR, "allocate", 1, 0, 9000),
            **{request[0]: [request] for request in (
                ("mkdir", "flag"), ("symlink", "one", "flag"), ("link", "old", "flag"),
                ("mkfifo", "flag"), ("rename", "old", "flag"), ("unlink", "old"),
                ("rmdir", "empty"), ("chmod", "old", 0o600), ("utimes", "old", 5),
                ("truncate", "old", 1), ("chown", "old", -1, harness.SECOND_GROUP))}}
        for name, (*first, last) in changes.items():
            with self.subTest(name):
                job = self.write_data()
                before = state()
                for request in first:
                    job.call(*request, **UNHURRIED)
                job.send(*last)
                wait_until(lambda: state() != before, "the change", **UNHURRIED)
                self.assert_data_is_home()
                self.assertEqual(job.receive().error, 0)
                self.assert_ends_quietly(job)

    def test_calls_that_return_only_when_closed_files_are_home(self) -> None:
        for request in (("fsync", 1), ("listdir", "empty"), ("flock", 1, fcntl.LOCK_EX),
                        ("lock", 1, fcntl.F_SETLK, fcntl.F_RDLCK, 0, 0)):
            with self.subTest(request[0]):
                job = self.write_data()
                job.call("open", 1, "old", os.O_RDONLY, **UNHURRIED)
                job.call(*request, **UNHURRIED)
                self.assert_data_is_home()
                self.assert_ends_quietly(job)

    def test_sync_and_socket_wait_for_open_files_too(self) -> None:
        for request in (("sync",), ("syncfs",), ("socket", 2, int(socket.AF_INET))):
            with self.subTest(request[0]):
                job = self.write_data()
                job.call("open", 1, "open", REWRITE, **UNHURRIED)
                job.call("write", 1, b"so far", **UNHURRIED)
                job.call(*request, **UNHURRIED)
                self.assert_data_is_home()
                self.assertEqual(self.files().get("open"), b"so far")
                self.assert_ends_quietly(job)


class Lag(HomeTest):
    def test_files_that_stay_open_follow(self) -> None:
        job = self.start(is_slow=False)
        kinds = {"new": REWRITE, "log": APPEND, "claimed": REWRITE | os.O_EXCL}
        for name, flags in kinds.items():
            job.call("open", name, name, flags)
        for lines in (1, 2):
            for name in kinds:
                job.call("write", name, b"line\n")
            wait_until(lambda: self.files() == dict.fromkeys(kinds, b"line\n" * lines), "the lines")
        job.call("pwrite", "new", b"L", 0)
        job.call("ftruncate", "claimed", 2)
        wait_until(lambda: self.files() == {"new": b"Line\nline\n", "log": b"line\n" * 2,
                                            "claimed": b"li"}, "the other changes")
        self.assert_ends_quietly(job)

    def test_a_file_that_never_stops_growing_follows(self) -> None:
        job = self.start(is_slow=False)
        job.call("open", 1, "log", REWRITE)
        wait_until(lambda: job.call("write", 1, b"x") and len(self.files().get("log", "")) > 50,
                   "the growing file")
        self.assert_ends_quietly(job)


class WritingThrough(HomeTest):
    def writes_through(self, job: Job, home=None) -> bool:
        name = f"probe-{os.urandom(8).hex()}"
        job.put(name, b"data", **UNHURRIED)
        path = (home or self.home) / name
        is_there = path.exists() and path.read_bytes() == b"data"
        job.call("syncfs")
        return is_there

    def spools(self, job: Job) -> bool:
        """With home stopped, a job that wrote through would not return."""
        job.link.pause()
        job.put("spooled", b"data")
        job.link.resume()
        return "spooled" not in self.files()

    def test_a_socket_counts_for_as_long_as_it_is_open(self) -> None:
        job = self.start()
        job.call("socket", 1, int(socket.AF_INET))
        # Another user's job shows how long it takes a daemon to find that a socket is gone.
        other_home = make_home(uid=OTHER_USER)
        self.addCleanup(linux.unmount, other_home)
        other = Job(other_home, "8", "--uid", str(OTHER_USER))
        self.addCleanup(other.discard)
        other.call("socket", 1, int(socket.AF_INET))
        other.call("close", 1)
        wait_until(lambda: not self.writes_through(other, other_home), "the other job to spool")
        for _ in range(5):
            self.assertTrue(self.writes_through(job))
        job.call("close", 1)
        wait_until(lambda: not self.writes_through(job), "the job to spool again")
        self.assertTrue(self.spools(job))
        job.call("socket", 1, int(socket.AF_INET), **UNHURRIED)
        self.assertEqual(self.files().get("spooled"), b"data")

    def test_a_file_that_was_open_before_the_socket_is_home_when_closed(self) -> None:
        job = self.start()
        job.call("open", "file", "file", REWRITE)
        job.call("write", "file", b"before ")
        job.call("socket", 1, int(socket.AF_INET))
        job.call("write", "file", b"after", **UNHURRIED)
        job.call("close", "file", **UNHURRIED)
        self.assertEqual(self.files(), {"file": b"before after"})

    def test_a_unix_socket_does_not_count(self) -> None:
        job = self.start()
        job.call("socket", 1, int(socket.AF_UNIX))
        self.assertTrue(self.spools(job))

    def test_several_nodes_and_steps_write_through(self) -> None:
        for options in (("--nodes", "2"), ("--step",)):
            with self.subTest(options[0]):
                self.assertTrue(self.writes_through(self.start(*options)))


class Views(HomeTest):
    def start_below(self) -> Job:
        """bash looks at its own directory, which would wait for the new files in it."""
        self.user.shell("mkdir d; echo old >d/rewritten")
        job = self.start()
        self.prime(job, "d")
        job.link.pause()
        return job

    def test_a_file_keeps_its_status_when_it_gets_home(self) -> None:
        job, names = self.start_below(), "d/new d/rewritten"
        show = f"stat -c '%n %i %s %a %h %u %g %y %z' {names}"
        before = job.shell(f"echo data | tee d/new >d/rewritten; {show}")
        harness.let_clock_tick()
        job.link.resume()
        job.call("syncfs")
        self.assertEqual(job.shell(show), before)
        self.assertEqual(self.user.shell(f"stat -c %y {names}"), job.shell(f"stat -c %y {names}"))

    def test_tar_sees_no_change_in_a_file_that_gets_home_meanwhile(self) -> None:
        job, reading = self.start_below(), self.home.with_name(f"{self.home.name}.reading")
        reading.mkdir()
        os.chown(reading, harness.USER, -1)
        job.put("d/new", b"x" * 30000)
        job.send("shell", f"""set -o pipefail
            tar --checkpoint=1 --checkpoint-action=exec='touch {reading}/yes; sync -f .' -c d/new |
                tar -xO | wc -c""")
        wait_until((reading / "yes").exists, "tar to read the file")
        harness.let_clock_tick()
        job.link.resume()
        self.assertEqual(job.receive().result, (0, "30000\n"))

    def test_an_append_under_a_lock_ends_where_the_file_does(self) -> None:
        job = self.start(is_slow=False)
        for name, access in (("a", os.O_WRONLY), ("a+", os.O_RDWR)):
            with self.subTest(name):
                job.call("open", 1, name, access | os.O_CREAT | os.O_APPEND)
                self.user.put(name, b"theirs\n", APPEND)
                job.call("flock", 1, fcntl.LOCK_EX)
                job.call("write", 1, b"ours\n")
                self.assertEqual(job.call("seek", 1, 0, os.SEEK_CUR), 12)

    def test_a_reader_sees_whole_versions_during_replacement(self) -> None:
        self.user.put("current", version(0))
        one, other = self.start(is_slow=False), self.start(is_slow=False)
        pairs = {"home to job": (self.user, one), "job to home": (one, self.user),
                 "job to job": (one, other)}
        for first, (name, (writer, reader)) in zip(range(1, 1000, 150), pairs.items()):
            with self.subTest(name):
                reader.send("shell", f"{WORKLOAD} read_until_stopped {first}")
                wait_until((self.home / f"reading-{first}").exists, "the reader")
                writer.shell(f"{WORKLOAD} replace_often {first} 150")
                self.assertEqual(reader.receive().result, (0, f"{first + 149}\n"))
        self.assert_ends_quietly(one)


if __name__ == "__main__":
    harness.main()
