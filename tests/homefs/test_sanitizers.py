#!/usr/bin/python3 -B
"""The property test, many threads, runs and renames, on daemons that were built with sanitizers.

A report goes to the job's messages, where each test wants none.
"""

import ctypes
import os
import shutil
import unittest
from pathlib import Path

import harness
import test_property
import test_renames
import test_run_faults
import test_runs
from harness import BUILD, TOP, WORKLOAD, HomeTest

ADDR_NO_RANDOMIZE = 0x40000
THREADS, ROUNDS = 12, int(os.environ.get("HOMEFS_ROUNDS", 15))

OF_EITHER_ROUTE = ("test_many_threads_make_and_use_files",
                   "test_a_file_that_is_still_open_goes_on_after_its_run",
                   "test_names_that_are_taken_meanwhile_keep_both_versions")
# With HOMEFS_ALL_RUNS set, these classes run all their tests.
BORROWED = {
    test_runs.Lanes: OF_EITHER_ROUTE,
    test_runs.Stream: OF_EITHER_ROUTE,
    test_runs.Listings: (),
    test_run_faults.BrokenStream: (),
    test_run_faults.KilledInLanes: (),
    test_run_faults.FullHome: ("test_a_second_version_that_does_not_fit_goes_when_there_is_room",),
    test_renames.Renames: ("test_later_changes_to_both_names_come_after_it",)}


def daemon_with(kind: str) -> Path:
    """The daemon knows its like by name, and a report needs a program that the user can read."""
    daemon = TOP / kind / "sregion-homefs"
    if not daemon.exists():
        daemon.parent.mkdir()
        shutil.copyfile(BUILD / f"tests/homefs/homefs_{kind}", daemon)
        daemon.chmod(0o755)
    return daemon


class Sanitized(HomeTest, test_property.Property):
    runs = int(os.environ.get("HOMEFS_RUNS", 1))

    @classmethod
    def setUpClass(cls) -> None:
        cls.daemon = daemon_with(cls.kind)

    def test_many_threads_in_two_jobs(self) -> None:
        self.user.shell("mkdir common; printf 0 >counter; : >log")
        jobs = [self.start(daemon=self.daemon, is_slow=is_slow) for is_slow in (False, True)]
        jobs[1].link.is_fast = True
        self.assertIn(f"lib{self.kind}", Path(f"/proc/{jobs[0].daemon_pid()}/maps").read_text())
        for number, job in enumerate(jobs):
            job.send("shell", f"{WORKLOAD} many_threads {number} {THREADS} {ROUNDS}")
        for job in jobs:
            status, output = job.receive().result
            self.assertEqual(status, 0, output + job.messages())
        for job in jobs:
            self.assertEqual(job.end(), 0, job.messages())
            # Both jobs write the common files with no lock.
            said, common = job.messages(), f'"{self.home}/common/'
            self.assertTrue(all(common in line for line in said.splitlines()), said)
        files = self.files()
        self.assertEqual(int(files["counter"]), 2 * THREADS * len(range(0, ROUNDS, 5)))
        self.assertEqual(sorted(files["log"].decode().splitlines()),
                         sorted(f"{job}-{thread} {number}" for job in (0, 1)
                                for thread in range(THREADS) for number in range(ROUNDS)))


class Addresses(Sanitized):
    kind = "asan"


@unittest.skipIf(os.environ.get("SREGION_SANITIZERS"), "the libraries have AddressSanitizer")
class Threads(Sanitized):
    kind = "tsan"


def load_tests(loader: unittest.TestLoader, *_: object) -> unittest.TestSuite:
    suite = unittest.TestSuite(map(loader.loadTestsFromTestCase, (Addresses, Threads)))
    for kind in ("asan",) if os.environ.get("SREGION_SANITIZERS") else ("asan", "tsan"):
        for case, names in BORROWED.items():
            sanitized = type(f"{case.__name__}_{kind}", (case,), {"daemon": daemon_with(kind)})
            suite.addTests(sanitized(name) for name in loader.getTestCaseNames(sanitized)
                           if name in names or os.environ.get("HOMEFS_ALL_RUNS"))
    return suite


if __name__ == "__main__":
    # GCC 12's sanitizers cannot start where the kernel spreads mappings widely.
    ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE)
    harness.main()
