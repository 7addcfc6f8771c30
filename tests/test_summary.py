#!/usr/bin/python3
"""tests/summary reads each kind of log that `make check` leaves."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

SUMMARY = Path(__file__).resolve().with_name("summary")
# Each file's seconds and log.
LOGS = {
    "bats": (70, """1..3
ok 1 works in 5ms
ok 2 mounts in 7ms # skip no gcsfuse
not ok 3 breaks in 9ms
# skipped: azsim validate: no files
FAIL tests/bats.bats (exit status: 1)"""),
    "cmocka": (100, """[ RUN      ] works
[       OK ] works
[ RUN      ] mounts
needs root
[  SKIPPED ] mounts
[ RUN      ] breaks
[  FAILED  ] breaks
[  SKIPPED ] 1 test(s), listed below:
[  SKIPPED ] mounts
[  FAILED  ] 1 test(s), listed below:
[  FAILED  ] breaks
FAIL tests/cmocka (exit status: 1)"""),
    "crash": (0, "sandbox: slurmctld did not start\nFAIL tests/crash.bats (exit status: 125)"),
    "python": (9, """test_reads (__main__.A.test_reads) ... skipped 'no example'
FAIL: test_breaks (__main__.A.test_breaks) (n=1)
FAIL: test_breaks (__main__.A.test_breaks) (n=2)
Ran 3 tests in 0.1s
FAIL tests/python.py (exit status: 1)"""),
    "whole": (1, "skipped: no cmocka\nSKIP tests/whole (exit status: 77)"),
    "earlier": (999, "not ok 1 of another run\nFAIL tests/earlier.bats (exit status: 1)"),
}
EXPECTED = """\
The slowest files:
   100 s  tests/cmocka
    70 s  tests/bats
     9 s  tests/python
     1 s  tests/whole
     0 s  tests/crash
Skipped:
  tests/bats: mounts: no gcsfuse
  tests/bats: azsim validate: no files
  tests/cmocka: mounts: needs root
  tests/python: test_reads: 'no example'
  tests/whole: all of it: no cmocka
Failed:
  tests/bats: breaks in 9ms
  tests/cmocka: breaks
  tests/crash: outside a test: sandbox: slurmctld did not start
  tests/python: test_breaks
3 passed, 4 failed, 5 skipped
"""


class Summary(unittest.TestCase):
    def test_it_names_the_slow_the_skipped_and_the_failed_of_this_run(self) -> None:
        with tempfile.TemporaryDirectory() as build:
            tests = Path(build, "tests")
            tests.mkdir()
            for name, (seconds, log) in LOGS.items():
                (tests / f"{name}.log").write_text(log + "\n")
                (tests / f"{name}.trs").write_text(f":seconds: {seconds}\n")
            os.utime(tests / "earlier.trs", (1000, 1000))
            self.assertEqual(subprocess.check_output([SUMMARY, build, "2000"], text=True), EXPECTED)


if __name__ == "__main__":
    unittest.main(verbosity=2)
