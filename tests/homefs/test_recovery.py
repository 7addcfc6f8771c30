#!/usr/bin/python3 -B
"""The daemon dies, and what the job had written still goes home, once."""

import errno
import itertools
import os
import time
from typing import Callable, Iterator

import harness
from harness import APPEND, REWRITE, HomeTest, Job, let_clock_tick, make_home, wait_until

OURS = "f.sregion-7-node"


class Recovery(HomeTest):
    def blocked_job(self) -> Job:
        job = self.start()
        self.block(job)
        return job

    def assert_recovers(self, job: Job, files: dict[str, bytes], notice: str = "") -> None:
        job.kill_daemon()
        job.link.resume()
        self.assertEqual(job.end(), 0, job.messages())
        self.assertEqual(self.files(), files)
        self.assertRegex(job.messages(), f"^sregion: .*{notice}.*\n$" if notice else "^$")

    def killed_at_each_call(self, script: str, write: Callable[[Job], None],
                            *earlier: tuple) -> Iterator[Job]:
        """A job for each call that the daemon makes while it sends what `write` has written."""
        for number in itertools.count():
            self.user.shell(f"rm -rf ./*; {script}")
            job, calls = self.start(), itertools.count()
            for request in earlier:
                job.call(*request)
            self.block(job)
            write(job)
            job.link.kills_at = lambda call: next(calls) == number
            job.link.resume()
            job.attempt("syncfs", patience=0)
            job.link.kills_at = lambda call: False
            if not job.link.kills:
                self.assertGreater(number, 5)
                return
            yield job

    def test_the_job_gets_errors_and_does_not_hang(self) -> None:
        job = self.blocked_job()
        job.call("open", 1, "f", REWRITE)
        job.call("write", 1, b"acknowledged")
        job.kill_daemon()
        for request in (("write", 1, b"lost"), ("close", 1), ("stat", "f"), ("mkdir", "d")):
            self.assertEqual(job.attempt(*request).error, errno.ENOTCONN, request)
        self.assert_recovers(job, {"f": b"acknowledged"})

    def test_a_name_like_those_of_removed_files_is_recovered(self) -> None:
        self.user.shell("echo first >.nfs-notes")
        job = self.blocked_job()
        job.put(".nfs-notes", b"second\n", APPEND)
        self.assert_recovers(job, {".nfs-notes": b"first\nsecond\n"})

    def test_a_removed_file_on_a_share_holds_nothing_up(self) -> None:
        share = make_home()
        self.addCleanup(harness.linux.unmount, share)
        self.user.shell(f"echo first >{share}/log")
        job = self.start("--share", str(share))
        job.call("open", 1, f"{share}/log", APPEND)
        job.call("write", 1, b"second\n")
        job.call("syncfs")
        self.block(job)
        job.call("close", 1)
        job.put("f", b"behind it")
        job.kill_daemon()
        self.assertEqual((share / "log").read_bytes(), b"first\nsecond\n")
        (share / "log").unlink()
        self.assert_recovers(job, {"f": b"behind it"})

    def test_an_append_arrives_once(self) -> None:
        for job in self.killed_at_each_call("echo line >log",
                                            lambda job: job.put("log", b"line\n", APPEND)):
            self.assert_recovers(job, {"log": b"line\n" * 2})

    def test_an_append_to_a_write_only_file_arrives_once(self) -> None:
        for job in self.killed_at_each_call("echo line >log; chmod 200 log",
                                            lambda job: job.put("log", b"line\n", APPEND)):
            self.assert_recovers(job, {"log": b"line\n" * 2})

    def test_an_append_arrives_once_among_those_of_others(self) -> None:
        for job in self.killed_at_each_call("echo first >log",
                                            lambda job: job.put("log", b"ours\n", APPEND)):
            has_arrived = b"ours" in self.files()["log"]
            self.user.put("log", b"theirs\n", APPEND)
            rest = b"ours\ntheirs\n" if has_arrived else b"theirs\nours\n"
            self.assert_recovers(job, {"log": b"first\n" + rest})

    def size_of_f(self) -> int:
        return (self.home / "f").stat().st_size

    def kill_at_sync(self, job: Job) -> None:
        """The daemon has written its next batch, and has not yet noted that."""
        job.link.kills_at = lambda call: call.name == "fsync" and self.size_of_f()
        job.link.is_fast = True
        job.link.resume()
        wait_until(lambda: job.link.kills, "the kill")

    def outlast_own_writes(self) -> None:
        """For two seconds, a change to old bytes that were being replaced counts as the job's."""
        later = time.time() + 2.1
        wait_until(lambda: time.time() > later, "the clock")

    def test_an_append_that_is_larger_than_a_new_daemon_would_cut_arrives_once(self) -> None:
        self.user.shell(": >f")
        job = self.start()
        job.link.is_fast = True
        job.shell("for n in 1 2; do head -c 30M /dev/zero >fast; sync -f .; rm fast; done")
        self.block(job)
        job.call("open", 1, "f", APPEND)
        job.call("write", 1, data := os.urandom(90 << 20))
        job.call("close", 1)
        self.kill_at_sync(job)
        if self.size_of_f() < len(data):
            self.skipTest("this host is too busy for the daemon to cut so large a batch")
        self.assert_ends_quietly(job)
        self.assertEqual(self.size_of_f(), len(data))
        self.assertTrue(self.files() == {"f": data})

    def kill_in_large_batch(self, *later: tuple) -> Job:
        self.user.shell(": >f")
        job = self.blocked_job()
        job.call("open", 1, "f", REWRITE)
        job.call("write", 1, bytes(70 << 20))
        job.call("pwrite", 1, b"header", 0)
        job.call("close", 1)
        if later:
            job.link.stops_at = lambda call: call.name == "fsync" and self.size_of_f()
            job.link.is_paused, job.link.is_fast = False, True
            wait_until(lambda: job.link.is_paused, "the batch")
            for request in later:
                job.call(*request)
            job.kill_daemon()
            job.link.resume()
        else:
            self.kill_at_sync(job)
        return job

    def test_a_large_batch_may_land_long_after_the_kill(self) -> None:
        job = self.kill_in_large_batch()
        self.outlast_own_writes()
        self.user.shell("printf header 1<>f")  # as the NFS client's last pages
        self.assert_ends_quietly(job)
        self.assertEqual(self.user.shell("head -c 6 f; ls"), "headerblocker\nf\n")

    def test_anothers_write_after_a_large_batch_is_kept(self) -> None:
        job = self.kill_in_large_batch()
        self.user.shell("printf theirs 1<>f")
        self.assertEqual(job.end(), 0)
        self.assertIn("changed at home", job.messages())
        self.assertEqual(self.user.shell(f"head -qc 6 f {OURS}"), "theirsheader")

    def test_a_file_that_was_emptied_after_a_large_batch_ends_empty(self) -> None:
        for script, kept in (("printf header 1<>f", []), ("printf theirs 1<>f", [b"theirs"])):
            with self.subTest(script):
                job = self.kill_in_large_batch(("open", 1, "f", REWRITE), ("close", 1))
                self.user.shell(script)
                self.assertEqual(job.end(), 0)
                self.assertEqual(self.size_of_f(), 0)
                self.assertEqual([path.read_bytes()[:6] for path in self.home.glob("f.*")], kept)

    def cut_off_batches(self) -> Iterator[tuple[Job, bytes]]:
        """Writes that are out of order, and the file that they make."""
        def write(job: Job) -> None:
            for data, offset in ((b"end", 9), (b"ours", 0), (b"mid", 5), (b"OU", 0)):
                job.call("pwrite", 1, data, offset)
            job.call("close", 1)

        def rewrite(job: Job) -> None:
            job.call("open", 1, "f", REWRITE)
            write(job)

        for before in (":", "echo a longer old version >f"):
            for job in self.killed_at_each_call(before, rewrite):
                yield job, b"OUrs\0mid\0end"
        for job in self.killed_at_each_call(":", write, ("open", 1, "f", REWRITE),
                                            ("write", 1, b"123456"), ("fsync", 1)):
            yield job, b"OUrs5mid\0end"

        def write_and_cut(job: Job) -> None:
            for request in (("pwrite", 1, b"ours", 0), ("ftruncate", 1, 6), ("close", 1)):
                job.call(*request)

        for job in self.killed_at_each_call(":", write_and_cut, ("open", 1, "f", REWRITE),
                                            ("write", 1, b"123456789"), ("fsync", 1)):
            yield job, b"ours56"

    def test_a_batch_that_was_cut_off_anywhere_is_no_conflict(self) -> None:
        for job, whole in self.cut_off_batches():
            self.assert_recovers(job, {"f": whole})

    def test_anothers_version_just_after_a_batch_was_cut_off_is_kept(self) -> None:
        for job, _ in self.cut_off_batches():
            let_clock_tick()
            self.user.put("f", b"the other's")
            self.assertEqual(job.end(), 0, job.messages())
            self.assertEqual(self.files()["f"], b"the other's")

    def rewrite_behind_late_batch(self) -> Job:
        """The daemon is dead, and its batch has landed after the job made a new version."""
        job = self.start()
        for request in (("open", 1, "f", REWRITE), ("write", 1, b"123456"), ("fsync", 1)):
            job.call(*request)
        self.block(job)
        job.call("pwrite", 1, b"ours, longer", 0)
        job.call("pwrite", 1, b"OU", 0)
        job.call("close", 1)
        job.link.stops_at = lambda call: call.name == "fsync" and self.size_of_f() > 6
        job.link.is_paused, job.link.is_fast = False, True
        wait_until(lambda: job.link.is_paused, "the batch")
        job.put("f", b"new")
        job.kill_daemon()
        job.link.resume()
        self.outlast_own_writes()
        self.user.shell("printf OU 1<>f")
        return job

    def test_a_new_version_replaces_a_batch_that_lands_late(self) -> None:
        self.assert_recovers(self.rewrite_behind_late_batch(), {"f": b"new"})

    def test_it_does_so_after_a_recovery_that_was_killed_too(self) -> None:
        job = self.rewrite_behind_late_batch()
        job.link.kills_at = lambda call: call.name == "ftruncate" and not call.is_local
        self.assertEqual(job.end(), harness.UNDELIVERED)
        self.assertEqual(self.files(), {"f": b"OUrs, longer"})
        self.assertEqual(job.recover(), 0)
        self.assertEqual(self.files(), {"f": b"new"})

    def kill_in_sparse_batch(self) -> Job:
        self.user.shell(": >f")
        job = self.blocked_job()
        job.call("open", 1, "f", REWRITE)
        job.call("pwrite", 1, b"end", 1 << 30)
        job.call("pwrite", 1, b"header", 0)
        job.call("close", 1)
        self.kill_at_sync(job)
        return job

    def test_a_sparse_batch_may_land_late(self) -> None:
        job = self.kill_in_sparse_batch()
        self.outlast_own_writes()
        self.user.shell("printf header 1<>f")
        self.assert_ends_quietly(job)
        self.assertEqual(self.user.shell("head -c 6 f; ls"), "headerblocker\nf\n")

    def test_anothers_write_far_into_a_hole_is_kept(self) -> None:
        for zeros, is_late in itertools.product((0, 70), (False, True)):
            with self.subTest(zeros=zeros, is_late=is_late):
                job = self.kill_in_sparse_batch()
                if is_late:
                    self.outlast_own_writes()
                self.user.shell(f"{{ head -c {zeros}M /dev/zero; printf theirs; }} |"
                                " dd of=f bs=1M seek=500 conv=notrunc status=none")
                self.assertEqual(job.end(), 0)
                self.assertIn("changed at home", job.messages())
                with open(self.home / "f", "rb") as theirs:
                    self.assertEqual(os.pread(theirs.fileno(), 6, 500 + zeros << 20), b"theirs")

    def test_a_part_of_a_batch_may_land_late(self) -> None:
        job = self.start()
        for request in (("open", 1, "f", REWRITE), ("write", 1, b"01"), ("fsync", 1)):
            job.call(*request)
        self.block(job)
        for offset in (3, 5, 7):
            job.call("pwrite", 1, b"%d" % offset, offset)
        job.call("close", 1)
        job.link.kills_at = lambda call: self.size_of_f() == 6
        job.link.resume()
        wait_until(lambda: job.link.kills, "the kill")
        self.outlast_own_writes()
        self.user.shell("printf 0 1<>f")
        self.assert_recovers(job, {"f": b"01\x003\x005\x007"})

    def test_anothers_version_is_copied_once(self) -> None:
        job = self.blocked_job()
        job.call("open", 1, "f", REWRITE)
        let_clock_tick()
        self.user.put("f", b"theirs")
        let_clock_tick()
        job.call("write", 1, b"ours")
        job.link.kills_at = lambda call: call.name == "ftruncate" and not call.is_local
        job.link.resume()
        wait_until(lambda: job.link.kills, "the kill")
        self.assert_recovers(job, {"f": b"ours", "f.sregion-7-previous": b"theirs"}, "changed")

    def test_lending_a_right_is_not_taken_for_anothers_change(self) -> None:
        job = self.start()
        job.call("open", 1, "f", REWRITE | os.O_EXCL, 0o444)
        self.prime(job, ".")
        self.block(job)
        job.call("write", 1, b"......data")
        job.call("pwrite", 1, b"header", 0)
        job.call("close", 1)
        self.kill_at_sync(job)
        self.outlast_own_writes()
        self.assert_recovers(job, {"f": b"headerdata"})

    def test_what_has_overtaken_an_open_file_is_not_sent_again(self) -> None:
        job = self.start()
        job.link.is_fast = True
        job.call("open", "log", "log", APPEND)
        job.call("open", 1, "f", REWRITE)
        job.call("write", 1, b"keeps the later records in the log")
        for line in (b"one\n", b"two\n"):
            job.call("write", "log", line)
            job.call("fsync", "log")
        self.assert_recovers(job, {"f": b"keeps the later records in the log",
                                   "log": b"one\ntwo\n"})

    def test_a_read_only_file_arrives_with_its_mode_and_time(self) -> None:
        def write(job: Job) -> None:
            job.call("open", 1, "f", REWRITE)
            job.call("write", 1, b"data")
            job.call("fchmod", 1, 0o444)
            job.call("futimes", 1, 10**9)
            job.call("close", 1)

        for job in self.killed_at_each_call(":", write):
            self.assert_recovers(job, {"f": b"data"})
            self.assertEqual(self.user.shell("stat -c '%a %Y' f"), "444 1\n")

    def test_a_rewrite_arrives_in_the_same_inode(self) -> None:
        for job in self.killed_at_each_call("echo the old version >f; ln f link",
                                            lambda job: job.put("f", b"new")):
            self.assert_recovers(job, {"f": b"new", "link": b"new"})

    def test_a_file_that_was_created_read_only(self) -> None:
        job = self.start()
        job.call("open", 1, "f", REWRITE | os.O_EXCL, 0o444)
        self.prime(job, ".")
        self.block(job)
        job.call("write", 1, b"data")
        self.assert_recovers(job, {"f": b"data"})
        self.assertEqual(self.user.shell("stat -c %a f"), "444\n")

    def half_sent(self, *requests: tuple) -> Job:
        """The file is open, and its second half is in the spool of a daemon that is dead."""
        job = self.start()
        job.call("open", 1, "f", REWRITE)
        job.call("write", 1, b"first ")
        job.call("fsync", 1)
        for request in requests:
            job.call(*request)
        self.block(job)
        job.call("write", 1, b"second")
        job.kill_daemon()
        return job

    def test_an_open_file_that_the_job_renamed(self) -> None:
        job = self.half_sent(("mkdir", "d"), ("rename", "f", "d/g"), ("rename", "d", "e"))
        self.assert_recovers(job, {"e/g": b"first second"})

    def test_an_open_file_that_the_job_removed(self) -> None:
        self.assert_recovers(self.half_sent(("unlink", "f")), {})

    def test_an_open_file_that_has_only_its_other_name_left(self) -> None:
        job = self.half_sent(("link", "f", "g"), ("unlink", "f"))
        self.assert_recovers(job, {"g": b"first second"})

    def test_the_rest_of_a_file_is_kept_apart_from_what_has_happened_since(self) -> None:
        rest = {f"{OURS}.partial": b"\0" * 6 + b"second"}
        for script, left, notice in (
                ("printf 'a second run' >f", {"f": b"a second run"}, "changed at home"),
                ("printf 'other!' >f", {"f": b"other!"}, "changed at home"),
                ("printf 'other!' >g; mv g f", {"f": b"other!"}, "removed or replaced at home"),
                ("rm f; mkdir f", {}, "removed or replaced at home"),
                ("rm f", {}, "removed or replaced at home")):
            with self.subTest(script):
                self.user.shell("rm -rf ./*")
                job = self.half_sent()
                let_clock_tick()
                self.user.shell(script)
                self.assert_recovers(job, rest | left, f"{notice}.*still to come")

    def test_a_newer_version_at_home_keeps_the_name(self) -> None:
        for before in (":", "echo old >f"):
            with self.subTest(before):
                self.user.shell(f"rm -f ./*; {before}")
                job = self.blocked_job()
                job.put("f", b"ours")
                job.kill_daemon()
                let_clock_tick()
                self.user.put("f", b"newer")
                self.assert_recovers(job, {"f": b"newer", OURS: b"ours"}, "changed at home")

    def test_a_torn_log_gives_what_came_before_and_says_so(self) -> None:
        for name, tear in (("cut short", lambda fd, at: os.ftruncate(fd, at)),
                           ("a wrong byte", lambda fd, at: os.pwrite(fd, b"?", at))):
            with self.subTest(name):
                self.user.shell("rm -f ./*")
                job = self.blocked_job()
                for path in ("before", "torn", "flag"):
                    job.put(path, f"data of {path}".encode())
                job.kill_daemon()
                with open(job.log_dir / "spool.log", "r+b", 0) as log:
                    tear(log.fileno(), log.read().index(b"of torn"))
                self.assert_recovers(job, {"before": b"data of before", "torn": b""},
                                     "bytes that the job wrote on node were lost")

    def test_it_keeps_the_order(self) -> None:
        job = self.blocked_job()
        wanted = {f"{number}": b"data" for number in range(8)} | {"flag": b""}
        for name, data in wanted.items():
            job.put(name, data)
        job.kill_daemon()
        job.link.resume()
        job.process.stdin.close()
        wait_until((self.home / "flag").exists, "the flag", pause=0.002)
        self.assertEqual(self.files(), wanted)
        self.assertEqual(job.end(), 0)

    def test_a_second_recovery_sends_nothing(self) -> None:
        job = self.blocked_job()
        job.put("f", b"data")
        self.assert_recovers(job, {"f": b"data"})
        self.user.call("unlink", "f")
        self.assertEqual((job.recover(), self.files()), (0, {}))


if __name__ == "__main__":
    harness.main()
