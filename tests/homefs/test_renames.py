#!/usr/bin/python3 -B
"""A checkpoint's rename, which waits in the backlog behind the file."""

import errno
import os

import harness
from harness import APPEND, UNDELIVERED, UNHURRIED, HomeTest, Job, wait_until
from routes import CLAIM, at_call

OLD = b"old"


def checkpoint(number: int) -> bytes:
    return b"%7d\n" % number * (1 << 19)


class Renames(HomeTest):
    daemon = harness.DAEMON

    def save(self, job: Job, number: int = 1, name: str = "next") -> None:
        job.put(name, checkpoint(number))
        job.call("rename", name, "saved")

    def start_saving(self) -> Job:
        """The job has renamed its checkpoint, and home has nothing of that yet."""
        self.user.shell("rm -rf ./*")
        self.user.put("saved", OLD)
        job = self.start(daemon=self.daemon)
        self.block(job)
        self.save(job)
        self.assert_files({"saved": OLD})
        return job

    def assert_files(self, wanted: dict[str, bytes]) -> None:
        def shown(files: dict[str, bytes]) -> dict[str, tuple]:
            return {name: (data[:8], data[-8:], len(data)) for name, data in files.items()}
        self.assertEqual(shown(self.files()), shown(wanted))
        self.assertTrue(self.files() == wanted)

    def test_home_has_a_whole_version_at_any_moment_and_a_flag_follows(self) -> None:
        job = self.start_saving()
        job.put("flag", b"")
        job.link.resume()
        versions = (OLD, checkpoint(1))

        def has_flag() -> bool:
            shows = (self.home / "flag").exists()
            self.assertTrue((self.home / "saved").read_bytes() in versions[shows:])
            return shows
        wait_until(has_flag, "the flag")
        self.assert_files({"saved": checkpoint(1), "flag": b""})
        self.assert_ends_quietly(job)

    def test_the_job_sees_its_rename_at_once(self) -> None:
        size = len(checkpoint(1))
        looks = {
            "stat": lambda job: job.call("stat", "saved", **UNHURRIED)["size"] == size,
            "the old name": lambda job: job.attempt("stat", "next", **UNHURRIED).error
            == errno.ENOENT,
            "a listing": lambda job: [name for name, _ in job.call("listdir", ".", **UNHURRIED)]
            == ["blocker", "saved"],
            "a claim": lambda job: job.attempt("open", 1, "next", CLAIM, **UNHURRIED).error == 0}
        for name, holds in looks.items():
            with self.subTest(name):
                job = self.start_saving()
                job.link.resume()
                self.assertTrue(holds(job))
                self.assert_ends_quietly(job)

    def test_later_changes_to_both_names_come_after_it(self) -> None:
        job = self.start_saving()
        job.link.resume()
        self.save(job, 2)
        self.save(job, 3, "other")
        job.call("link", "saved", "kept")
        self.save(job, 4)
        job.put("saved", b"end", APPEND)
        job.put("next", checkpoint(5))
        job.call("rename", "next", "first")
        job.call("rename", "first", "second")
        job.put("next", checkpoint(6))
        job.call("rename", "next", "removed")
        job.call("unlink", "removed")
        job.put("next", checkpoint(7))
        job.call("rename", "next", "rewritten")
        job.put("rewritten", b"small")
        self.assert_ends_quietly(job)
        self.assert_files({"saved": checkpoint(4) + b"end", "kept": checkpoint(3),
                           "second": checkpoint(5), "rewritten": b"small"})

    def test_the_file_keeps_its_status_and_open_ones_their_contents(self) -> None:
        self.user.put("saved", OLD)
        job = self.start(daemon=self.daemon)
        job.call("open", "old", "saved", os.O_RDONLY)
        self.block(job)
        job.put("next", checkpoint(1))
        job.call("chmod", "next", 0o400)
        job.call("utimes", "next", 10**18)
        before = job.attempt("stat", "next")
        job.call("rename", "next", "saved")
        job.link.resume()
        self.assertEqual(job.attempt("stat", "saved"), before)
        self.assertEqual(self.user.call("stat", "saved"), before.result)
        self.assertEqual(job.call("read", "old", 9), OLD)
        self.assert_ends_quietly(job)

    def test_a_rename_that_home_would_refuse_fails_at_once(self) -> None:
        self.user.shell("mkdir directory closed")
        job = self.start(daemon=self.daemon)
        self.prime(job, "closed")
        for name, new_name, error in (("next", "directory", errno.EISDIR),
                                      ("next", "x" * 256, errno.ENAMETOOLONG),
                                      ("closed/next", "closed/saved", errno.EACCES)):
            job.put(name, checkpoint(1))
            if error == errno.EACCES:
                wait_until((self.home / name).exists, "the file")
                self.user.call("chmod", "closed", 0o555)
            self.assertEqual(job.attempt("rename", name, new_name).error, error)
        self.assert_ends_quietly(job)

    def test_a_later_version_at_home_keeps_the_name(self) -> None:
        for script in ("printf theirs >saved", "printf theirs >other; mv other saved"):
            with self.subTest(script):
                job = self.start_saving()
                harness.let_clock_tick()
                self.user.shell(script)
                job.link.resume()
                self.assertEqual(job.end(), 0)
                self.assertIn('/saved" changed at home', job.messages())
                self.assert_files({"saved": b"theirs", "saved.sregion-7-node": checkpoint(1)})

    def test_a_file_that_takes_the_old_name_at_home_stays(self) -> None:
        job = self.start_saving()
        harness.let_clock_tick()
        self.user.put("next", b"theirs")
        job.link.resume()
        self.assertEqual(job.end(), 0)
        self.assert_files({"saved": checkpoint(1), "next": b"theirs"})

    def test_a_change_of_mode_at_home_does_not_keep_the_old_version(self) -> None:
        job = self.start_saving()
        harness.let_clock_tick()
        self.user.shell("chmod g+w saved; ln saved backup")
        self.assert_ends_quietly(job)
        self.assert_files({"saved": checkpoint(1), "backup": OLD})

    def test_recovery_renames_once_wherever_the_daemon_dies(self) -> None:
        def after_rename(call) -> bool:
            return call.is_local and (self.home / "saved").stat().st_size > len(OLD)

        points = {"at once": at_call("openat"), "in the data": at_call("pwrite64", 2),
                  "before the rename": lambda call: call.name.startswith("rename"),
                  "after the rename": after_rename}
        for name, point in points.items():
            with self.subTest(name):
                job = self.start_saving()
                job.put("flag", b"")
                job.link.kills_at = point
                job.link.resume()
                wait_until(lambda: job.link.kills, "the kill")
                self.assert_ends_quietly(job)
                self.assert_files({"saved": checkpoint(1), "flag": b""})


class FullHome(HomeTest):
    home_size = "6m"

    def test_the_old_checkpoint_stays_until_the_new_one_fits(self) -> None:
        self.user.put("saved", OLD)
        self.user.put("filler", checkpoint(0))
        job = self.start()
        self.block(job)
        job.put("next", checkpoint(1))
        job.call("rename", "next", "saved")
        job.link.resume()
        self.assertEqual(job.end(), UNDELIVERED)
        self.assertEqual(self.files()["saved"], OLD)
        self.user.call("unlink", "filler")
        self.assertEqual(job.recover(), 0)
        self.assertTrue(self.files() == {"saved": checkpoint(1)})


if __name__ == "__main__":
    harness.main()
