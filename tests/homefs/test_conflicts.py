#!/usr/bin/python3 -B
"""Somebody changes a name at home while the job's version is on its way. Neither is lost."""

import os
import random

import harness
from harness import REWRITE, HomeTest, let_clock_tick, wait_until

OURS, PREVIOUS = "f.sregion-7-node", "f.sregion-7-previous"


class Conflict(HomeTest):
    """The job's changes stay in its spool until the test lets them go."""

    def setUp(self) -> None:
        super().setUp()
        self.prepare()
        self.job = self.start()
        self.block(self.job)

    def prepare(self) -> None:
        pass

    def at_home(self, script: str) -> None:
        let_clock_tick()
        self.user.shell(script)
        let_clock_tick()

    def assert_ends_with(self, files: dict[str, bytes], notice: str = "") -> None:
        self.job.link.resume()
        self.assertEqual(self.job.end(), 0, self.job.messages())
        self.assertEqual(self.files(), files)
        self.assertRegex(self.job.messages(), f"^sregion: .*{notice}.*\n$" if notice else "^$")


class EitherFile:
    def test_a_later_version_at_home_keeps_the_name(self) -> None:
        self.job.put("f", b"ours")
        self.at_home("printf theirs >f")
        self.job.link.resume()
        self.job.call("syncfs")
        self.assertEqual(self.job.shell(f"cat f {OURS}"), "theirsours")
        self.assert_ends_with({"f": b"theirs", OURS: b"ours"}, f'changed at home.*"{OURS}"')

    def test_a_later_version_of_the_job_gets_the_name(self) -> None:
        self.job.call("open", 1, "f", REWRITE)
        self.at_home("printf theirs >f; chmod 640 f")
        self.job.call("write", 1, b"ours")
        self.job.call("close", 1)
        self.assert_ends_with({"f": b"ours", PREVIOUS: b"theirs"}, f'is now "{PREVIOUS}"')
        self.assertEqual((self.home / PREVIOUS).stat().st_mode & 0o777, 0o640)

    def test_a_file_that_is_still_open_gets_the_name(self) -> None:
        self.job.call("open", 1, "f", REWRITE)
        self.job.call("write", 1, b"our")
        self.at_home("printf theirs >f")
        self.job.link.resume()
        self.job.call("fsync", 1)
        self.job.call("write", 1, b"s")
        self.assert_ends_with({"f": b"ours", PREVIOUS: b"theirs"}, f'is now "{PREVIOUS}"')

    def test_an_open_file_that_is_still_empty_is_not_mixed_with_theirs(self) -> None:
        self.job.call("open", 1, "f", REWRITE)
        self.at_home("printf theirs >f")
        self.job.link.resume()
        self.job.call("fsync", 1)
        self.job.call("write", 1, b"ours")
        self.assert_ends_with({"f": b"ours", PREVIOUS: b"theirs"}, f'is now "{PREVIOUS}"')

    def test_an_empty_file_gives_way(self) -> None:
        self.job.put("f", b"")
        self.at_home("printf theirs >f")
        self.assert_ends_with({"f": b"theirs"})

    def test_an_empty_file_at_home_gives_way(self) -> None:
        self.job.put("f", b"ours")
        self.at_home(": >f")
        self.assert_ends_with({"f": b"ours"})

    def test_the_same_contents_are_no_conflict(self) -> None:
        self.job.put("f", b"same")
        self.at_home("printf same >f")
        self.assert_ends_with({"f": b"same"})

    def test_a_second_name_that_is_taken_gets_a_number(self) -> None:
        self.job.put("f", b"ours")
        self.at_home(f"printf theirs >f; printf earlier >{OURS}")
        self.assert_ends_with({"f": b"theirs", OURS: b"earlier", f"{OURS}-2": b"ours"}, f"{OURS}-2")


class NewFile(EitherFile, Conflict):
    def assert_goes_aside(self, script: str, files: dict[str, bytes]) -> None:
        self.job.put("f", b"ours")
        self.at_home(script)
        self.assert_ends_with({OURS: b"ours"} | files, f'is taken at home.*"{OURS}"')

    def test_a_directory_has_the_name(self) -> None:
        self.assert_goes_aside("mkdir f", {})

    def test_a_symbolic_link_has_the_name(self) -> None:
        self.assert_goes_aside("printf target >t; ln -s t f", {"t": b"target"})

    def test_a_fifo_has_the_name(self) -> None:
        self.assert_goes_aside("mkfifo f", {})

    def test_a_read_only_file_has_the_name(self) -> None:
        self.assert_goes_aside("printf theirs >f; chmod 444 f", {"f": b"theirs"})

    def test_a_second_name_is_cut_to_fit(self) -> None:
        name, end = "n" * 255, ".sregion-7-node"
        self.job.put(name, b"ours")
        self.at_home(f"printf theirs >{name}")
        self.assert_ends_with({name: b"theirs", name[len(end):] + end: b"ours"}, end)


class RewrittenFile(EitherFile, Conflict):
    def prepare(self) -> None:
        self.user.shell("printf 'the old version' >f")

    def test_it_keeps_its_inode(self) -> None:
        self.at_home("printf 'an earlier change' >f; ln f link")
        self.job.put("f", b"ours")
        self.assert_ends_with({"f": b"ours", "link": b"ours"})

    def test_a_chmod_at_home_is_no_conflict(self) -> None:
        self.job.put("f", b"ours")
        self.at_home("chmod 600 f")
        self.assert_ends_with({"f": b"ours"})
        self.assertEqual((self.home / "f").stat().st_mode & 0o777, 0o600)

    def test_it_is_followed_when_renamed(self) -> None:
        self.job.put("f", b"ours")
        self.at_home("mv f g")
        self.assert_ends_with({"g": b"ours"})

    def test_it_is_replaced_at_home(self) -> None:
        self.job.put("f", b"ours")
        self.at_home("printf theirs >g; mv g f")
        self.assert_ends_with({"f": b"theirs", OURS: b"ours"}, "removed or replaced at home")

    def test_it_is_removed_at_home(self) -> None:
        self.job.put("f", b"ours")
        self.at_home("rm f")
        self.assert_ends_with({OURS: b"ours"}, "removed or replaced at home")

    def test_it_is_removed_at_home_while_open(self) -> None:
        self.job.call("open", 1, "f", REWRITE)
        self.job.call("write", 1, b"ours")
        self.at_home("rm f")
        self.job.link.resume()
        wait_until(lambda: self.job.backlog() == 0, "the backlog")
        self.assert_ends_with({})

    def test_a_file_with_no_name_left_has_no_second_version(self) -> None:
        self.user.call("open", 1, "f", os.O_WRONLY)
        self.job.link.resume()
        self.job.call("open", 1, "f", REWRITE)
        self.job.call("write", 1, b"first")
        self.job.call("unlink", "f")
        self.job.call("fsync", 1)
        self.block(self.job)
        self.job.put(f"/proc/self/fd/{self.job.call('descriptor', 1)}", b"ours")
        let_clock_tick()
        self.user.call("write", 1, b"theirs")
        self.assert_ends_with({})


class PartlySentFile(Conflict):
    """Home has the first part of the job's file, which is no longer in the spool."""

    sent = b"header" + bytes(range(1, 251)) * 20

    def write_rest(self, *requests: tuple, earlier: tuple = ("fsync", 1)) -> None:
        self.job.link.resume()
        for request in (("open", 1, "f", REWRITE), ("write", 1, self.sent), ("fsync", 1), earlier,
                        ("fsync", 1)):
            self.job.call(*request)
        self.block(self.job)
        for request in (*requests, ("close", 1)):
            self.job.call(*request)

    def assert_goes_aside(self, request: tuple, rest: bytes) -> None:
        self.write_rest(request)
        self.at_home("printf '?' | dd of=f bs=1 seek=3000 conv=notrunc status=none")
        theirs = self.sent[:3000] + b"?" + self.sent[3001:]
        self.assert_ends_with({"f": theirs, f"{OURS}.partial": rest}, "still to come")

    def test_its_end_does_not_land_in_another_version_of_that_size(self) -> None:
        self.assert_goes_aside(("write", 1, b"end"), bytes(len(self.sent)) + b"end")

    def test_nor_does_its_header(self) -> None:
        self.assert_goes_aside(("pwrite", 1, b"HEADER", 0), b"HEADER")

    def test_nor_is_that_version_cut_short(self) -> None:
        self.assert_goes_aside(("ftruncate", 1, 3), bytes(3))

    def assert_tells_apart(self, earlier: tuple, offset: int, *rest: tuple) -> None:
        """The other's version differs from what was sent in just that byte."""
        self.write_rest(*rest, earlier=earlier)
        self.at_home(f"cp f g; printf '?' | dd of=g bs=1 seek={offset} conv=notrunc status=none;"
                     "cat g >f")
        self.job.link.resume()
        self.assertEqual(self.job.end(), 0)
        files = self.files()
        self.assertEqual(sorted(files), ["f", f"{OURS}.partial", "g"])
        self.assertTrue(files["f"] == files["g"])

    def test_a_version_is_told_apart_far_into_the_file(self) -> None:
        self.assert_tells_apart(("write", 1, self.sent * 600), 3000000, ("write", 1, b"end"))

    def test_and_by_what_the_job_has_overwritten(self) -> None:
        self.assert_tells_apart(("pwrite", 1, b"HEADER", 0), 2, ("write", 1, b"end"))

    def test_and_by_what_is_left_after_a_cut(self) -> None:
        self.assert_tells_apart(("ftruncate", 1, 3001), 3000, ("pwrite", 1, b"end", 3001))

    def test_and_by_what_is_next_to_a_hole(self) -> None:
        self.assert_tells_apart(("pwrite", 1, b"far", 30000), 30001, ("pwrite", 1, b"HEADER", 0))

    def test_and_by_a_hole_that_the_job_has_yet_to_fill(self) -> None:
        self.assert_tells_apart(("ftruncate", 1, 40000), 20001, ("pwrite", 1, b"ours", 20000))

    def test_and_by_a_hole_that_the_job_has_yet_to_cut_off(self) -> None:
        self.assert_tells_apart(("ftruncate", 1, 40000), 20001, ("ftruncate", 1, 10000))

    def test_and_by_what_lies_beyond_the_end(self) -> None:
        self.assert_tells_apart(("fsync", 1), len(self.sent) + 1, ("pwrite", 1, b"HEADER", 0),
                                ("write", 1, b"end"))

    def test_a_close_that_travels_alone_does_not_make_their_version_ours(self) -> None:
        self.job.link.resume()
        for request in (("open", 1, "f", REWRITE), ("write", 1, self.sent), ("fsync", 1)):
            self.job.call(*request)
        self.block(self.job)
        self.job.call("close_copy", 1)
        self.job.put("between", b"")
        self.job.call("write", 1, b"end")
        self.job.call("close", 1)
        let_clock_tick()
        self.user.put("f", self.sent.upper())
        rest = bytes(len(self.sent)) + b"end"
        self.assert_ends_with({"f": self.sent.upper(), "between": b"", f"{OURS}.partial": rest},
                              "still to come")

    def test_the_jobs_own_touch_or_allocation_does_not_end_caching(self) -> None:
        for earlier in (("futimes", 1, 10**9), ("allocate", 1, 0, 40000),
                        ("truncate", "f", 40000)):
            with self.subTest(earlier[0]):
                self.write_rest(("pwrite", 1, b"HEADER", 0), earlier=earlier)
                self.assertEqual((self.home / "f").read_bytes()[:6], b"header")

    def test_a_version_that_lacks_the_last_hole_is_told_apart(self) -> None:
        self.write_rest(("pwrite", 1, b"HEADER", 0), earlier=("ftruncate", 1, 40000))
        self.at_home(f"truncate -s {len(self.sent)} f")
        self.assert_ends_with({"f": self.sent, f"{OURS}.partial": b"HEADER"}, "still to come")

    def test_a_touch_is_no_conflict_after_any_writes_and_cuts(self) -> None:
        for seed in range(25):
            with self.subTest(seed=seed):
                dice = random.Random(seed)
                self.job.link.resume()
                self.job.call("open", 1, "f", REWRITE)
                self.user.call("open", 1, "model", REWRITE)
                for _ in range(4):
                    self.job.link.resume()
                    self.job.call("fsync", 1)
                    self.block(self.job)
                    for _ in range(dice.choice((1, 3, 20))):
                        at, data = dice.randrange(9000), dice.randbytes(dice.choice((5, 60, 3000)))
                        request = ("pwrite", 1, data, at) if dice.random() < 0.9 else \
                            ("ftruncate", 1, at)
                        for actor in (self.job, self.user):
                            actor.call(*request)
                for actor in (self.job, self.user):
                    actor.call("close", 1)
                self.at_home("touch f")
                self.job.link.resume()
                self.job.call("syncfs")
                files = self.files()
                self.assertEqual(sorted(files), ["f", "model"])
                self.assertTrue(files["f"] == files["model"])

    def test_a_touch_at_home_is_no_conflict(self) -> None:
        self.write_rest(("write", 1, b"end"), ("pwrite", 1, b"HEADER", 0))
        self.at_home("touch f")
        self.assert_ends_with({"f": b"HEADER" + self.sent[6:] + b"end"})

    def test_it_is_written_through_once_it_has_bytes_that_the_spool_never_had(self) -> None:
        for script in ("printf HEADER 1<>f", "printf more >>f", "truncate -s 100 f"):
            with self.subTest(script):
                self.job.link.resume()
                for request in (("open", 1, "f", REWRITE), ("write", 1, self.sent), ("fsync", 1),
                                ("shell", script), ("fsync", 1), ("pwrite", 1, b"end", 50),
                                ("close", 1)):
                    self.job.call(*request)
                    if request[0] == "pwrite":
                        self.assertEqual((self.home / "f").read_bytes()[50:53], b"end")

    def test_another_may_fill_a_hole(self) -> None:
        for earlier in (("ftruncate", 1, 40000), ("pwrite", 1, b"\0", 39999)):
            with self.subTest(earlier[0]):
                self.write_rest(("pwrite", 1, b"HEADER", 0), earlier=earlier)
                self.at_home("printf theirs | dd of=f bs=1 seek=20000 conv=notrunc status=none")
                self.job.link.resume()
                self.job.call("syncfs")
                whole = (b"HEADER" + self.sent[6:]).ljust(20000, b"\0") + b"theirs"
                self.assertEqual(self.files(), {"f": whole.ljust(40000, b"\0")})

    def test_another_may_write_beyond_what_the_job_changes_in_place(self) -> None:
        self.write_rest(("pwrite", 1, b"HEADER", 0))
        self.at_home("printf theirs >>f")
        self.assert_ends_with({"f": b"HEADER" + self.sent[6:] + b"theirs"})


class Directory(Conflict):
    def setUp(self) -> None:
        super().setUp()
        self.job.link.resume()
        self.job.call("mkdir", "d")
        self.prime(self.job, "d")
        self.block(self.job)
        self.job.put("d/f", b"ours")

    def test_it_is_followed_when_renamed(self) -> None:
        self.at_home("mv d e; mkdir d")
        self.assert_ends_with({"e/f": b"ours"})

    def test_it_is_made_again_when_removed(self) -> None:
        self.at_home("rmdir d")
        self.assert_ends_with({"d/f": b"ours"}, "has been made again")
        status = os.stat(self.home / "d")
        self.assertEqual((status.st_uid, status.st_mode & 0o777), (harness.USER, 0o700))

    def test_another_of_its_name_is_used(self) -> None:
        self.at_home("rmdir d; mkdir d")
        self.assert_ends_with({"d/f": b"ours"})


if __name__ == "__main__":
    harness.main()
