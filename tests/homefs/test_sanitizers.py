#!/usr/bin/python3 -B
"""The property test and many threads, on daemons that were built with sanitizers.

A report goes to the job's messages, where each test wants none.
"""

import ctypes
import os
import shutil
import unittest
from pathlib import Path

import harness
import test_property
from harness import BUILD, TOP, WORKLOAD, HomeTest

ADDR_NO_RANDOMIZE = 0x40000
THREADS, ROUNDS = 12, int(os.environ.get("HOMEFS_ROUNDS", 15))


class Sanitized(HomeTest, test_property.Property):
    runs = int(os.environ.get("HOMEFS_RUNS", 1))

    @classmethod
    def setUpClass(cls) -> None:
        # The daemon knows its like by name, and a report needs a program that the user can read.
        cls.daemon = TOP / cls.kind / "sregion-homefs"
        cls.daemon.parent.mkdir()
        shutil.copyfile(BUILD / f"tests/homefs/homefs_{cls.kind}", cls.daemon)
        cls.daemon.chmod(0o755)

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


if __name__ == "__main__":
    # GCC 12's sanitizers cannot start where the kernel spreads mappings widely.
    ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE)
    harness.main(lambda: unittest.main(defaultTest=("Addresses", "Threads")))
