#!/usr/bin/python3 -B
"""Random calls on sregion-homefs give what they give on a plain directory; see episode.py.

For a longer run: HOMEFS_SEED=1000 HOMEFS_RUNS=200 tests/homefs/test_property.py
A seed fixes the calls up to the first kill, but not how they interleave with the daemon's threads.
"""

import collections
import os
import unittest

import harness
from episode import Episode

SEED = int(os.environ.get("HOMEFS_SEED", 1))
RUNS = int(os.environ.get("HOMEFS_RUNS", 3))


class Property(unittest.TestCase):
    daemon, runs = harness.DAEMON, RUNS

    def play(self, first: int, turns: int, is_slow: bool, kills: bool) -> collections.Counter:
        counts: collections.Counter = collections.Counter()
        for seed in range(SEED, SEED + self.runs):
            with self.subTest(seed=seed):
                Episode(4 * seed + first, is_slow, kills, counts, self.daemon).run(turns)
        print(f"{self.id()}: {dict(counts)}", flush=True)
        return counts

    def test_slow_home(self) -> None:
        counts = self.play(0, 20, is_slow=True, kills=False)
        self.assertGreater(counts["handovers with a backlog"], 0)

    def test_fast_home(self) -> None:
        self.play(1, 15, is_slow=False, kills=False)

    def test_kills_with_a_slow_home(self) -> None:
        counts = self.play(2, 12, is_slow=True, kills=True)
        self.assertGreater(counts["kills with a backlog"], 0)

    def test_kills_with_a_fast_home(self) -> None:
        self.assertGreater(self.play(3, 6, is_slow=False, kills=True)["kills"], 0)


if __name__ == "__main__":
    harness.main()
