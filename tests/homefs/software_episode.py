"""The property test in software trees, which only one job or the user at home uses at a time.

Each tree is old enough to be copied when its turn comes, and has hard links and a directory that
lead out of it. A job first looks at all of it, so that its calls meet what the daemon remembers.
"""

import collections
import os
from pathlib import Path

from episode import Episode, Player
from harness import REWRITE, linux
from random_calls import NAMES
from software_home import cache_options, let_settle, make_cache


class SoftwareEpisode(Episode):
    def __init__(self, seed: int, counts: collections.Counter, daemon: Path) -> None:
        super().__init__(seed, False, False, counts, daemon)
        self.cache = make_cache()
        self.options = [*cache_options(self.cache), "--software", f"{self.home}/tree/software*"]

    def enter(self, number: int) -> None:
        top = f"tree/software{number}"
        self.calls.move_to((top, f"{top}/d", f"tree/data{number}", f"{top}/d/e"))

    def populate(self) -> None:
        user, (top, below, outside, _) = self.players[0], self.calls.directories
        for directory in self.calls.directories:
            self.compare(user, ("mkdir", directory))
            for name in "abc":
                for request in (("open", 0, f"{directory}/{name}", REWRITE),
                                ("write", 0, self.calls.data()), ("close", 0)):
                    self.compare(user, request)
        for request in (("link", f"{top}/a", f"{outside}/f"), ("link", f"{top}/b", f"{below}/f"),
                        ("link", f"{top}/c", f"{outside}/g"), ("symlink", "a", f"{top}/g")):
            self.compare(user, request)

    def look(self, player: Player, share: float) -> None:
        for directory in self.calls.directories:
            paths = [f"{directory}/{name}" for name in NAMES if self.calls.chance(share)]
            for path in paths:
                for request in (("lstat", path), ("open", 0, path, os.O_RDONLY),
                                ("read", 0, 1 << 21), ("close", 0)):
                    self.perform(player, request)
            if self.calls.chance(share):
                self.perform(player, ("listdir", directory))

    def act(self, player: Player) -> None:
        """Until it has closed all, which is when the next may count on its changes."""
        for _ in range(3):
            self.make_calls(player)
            self.look(player, 0.3)
        for handle in list(player.handles):
            self.perform(player, ("close", handle))

    def play(self, turns: int) -> None:
        try:
            with self.running(jobs=""):
                for number in range(turns):
                    self.enter(number)
                    self.populate()
                let_settle()
                for number in [*range(turns)] * 2:
                    self.enter(number)
                    self.is_slow = self.calls.chance(0.3)
                    self.run_job()
                    if self.calls.chance(0.5):
                        self.act(self.players[0])
            self.counts["copies"] += len(os.listdir(self.cache))
        finally:
            linux.unmount(self.cache)

    def run_job(self) -> None:
        self.players.append(job := self.start_job("A"))
        self.look(job, self.random.choice((0.5, 1)))
        self.act(job)
        self.look(job, 1)
        self.end_job(job)
        self.compare_trees()
        self.players.remove(job)
        job.real.discard()
        job.twin.discard()
