"""Real jobs for the staging benchmark, and how they are timed."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

CONF = Path("/etc/slurm/sregion.conf")
CONTROLLER_LOG = Path("/var/log/slurm/slurmctld.log")
USER, HOME = "user1", Path("/home/user1")
# The first has the stream route, and the others only the mount.
STREAM_NODE, MOUNT_NODE, SPARE_NODE = (f"hpc-westus2-{number}" for number in (1, 2, 3))
TIMEOUT_SECONDS = 1800


@dataclass(frozen=True)
class Tree:
    directories: int
    files_in_each: int
    file_size: int = 4096

    def script(self) -> str:
        """Makes it as 'out'."""
        total = self.files_in_each * self.file_size
        random = f"dd if=/dev/urandom bs=1M count={total}B iflag=fullblock status=none"
        write = f"| split -a 5 -b {self.file_size} - $d/" if self.files_in_each > 1 else "of=$d/f"
        names = "out" if self.directories == 1 else f"out/{{1..{self.directories}}}"
        return f"mkdir -p {names}; for d in {names}; do {random} {write}; done"


@dataclass(frozen=True)
class Timing:
    delivery: float
    """From the moment that the tree was complete on the node to the last change to it at home."""
    job: float
    """From sbatch until the job has left the queue."""


def run(*argv: str, **options: Any) -> str:
    return str(subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True,
                              **options).stdout)


def wait_for(condition: Callable[[], object], pause: float) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"a job did not end in {TIMEOUT_SECONDS} s:\n{run('squeue')}")
        time.sleep(pause)


class Job:
    def __init__(self, node: str, mode: str, script: str) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="bench.", dir=HOME))
        shutil.chown(self.directory, USER, USER)
        self._submitted = time.time()
        self._id = run("sbatch", "--parsable", "--partition=hpc", f"--nodelist={node}",
                       f"--workdir-mode={mode}", "--output=log", user=USER, group=USER,
                       extra_groups=[], cwd=self.directory,
                       env={"PATH": os.environ["PATH"], "HOME": str(HOME)},
                       input=f"#!/bin/bash\nset -eo pipefail\n{script}\n").strip()

    def finish(self) -> float:
        """Returns the seconds from sbatch until the job left the queue. That is read from the log,
        since squeue would take the guest's one processor from the job's epilog."""
        left = re.compile(rf"job_epilog_complete: enter JobId={self._id}\b")
        wait_for(lambda: left.search(CONTROLLER_LOG.read_text()), 0.05)
        seconds = time.time() - self._submitted
        state = run("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={self._id}")
        if state.strip() != "COMPLETED":
            sys.exit(f"job {self._id} is {state}{(self.directory / 'log').read_text()}")
        return seconds

    def numbers(self) -> list[float]:
        """What it printed. Any notice, such as of another route, would spoil the figure."""
        lines = (self.directory / "log").read_text().splitlines()
        own = [line for line in lines if not line.startswith("sregion: sent home: ")]
        if not all(re.fullmatch(r"[\d.]+", line) for line in own):
            sys.exit(f"job {self._id} says:\n" + "\n".join(lines))
        return [float(line) for line in own]


def _timing(job: Job, tree: Tree) -> Timing:
    seconds = job.finish()
    top = job.directory / "out"
    found = {path: path.lstat() for path in (top, *top.rglob("*"))}
    sizes = [status.st_size for path, status in found.items() if path.is_file()]
    if sizes != [tree.file_size] * (tree.directories * tree.files_in_each):
        sys.exit(f"{top} is not the whole tree: it has {len(sizes)} files")
    delivery = max(status.st_ctime for status in found.values()) - job.numbers()[0]
    shutil.rmtree(top)
    return Timing(delivery, seconds)


def by_sregion(node: str, tree: Tree) -> Timing:
    return _timing(Job(node, "overlay", f"{tree.script()}; echo $EPOCHREALTIME"), tree)


def by_hand(node: str, tree: Tree, command: str) -> Timing:
    """The job makes the tree on local disk, and its last command takes it to $home."""
    # Printed last, since the output file is at home.
    return _timing(Job(node, "shared", f"home=$PWD; cd $TMPDIR; {tree.script()}\n"
                                       f"made=$EPOCHREALTIME; {command}; echo $made"), tree)


def start_nodes() -> None:
    """They stay up, so that every job finds a warm node."""
    with Path("/etc/slurm/local.conf").open("a") as conf:
        conf.write(f"SuspendExcNodes={STREAM_NODE},{MOUNT_NODE},{SPARE_NODE}\n"
                   "SlurmctldDebug=verbose\nDebugFlags=TraceJobs\n")
    run("scontrol", "reconfigure")
    Job(STREAM_NODE, "overlay", "true").finish()
    CONF.write_text(re.sub(r"(?m)^stream_host .*", "stream_host = none", CONF.read_text()))
    for job in [Job(node, "overlay", "true") for node in (MOUNT_NODE, SPARE_NODE)]:
        job.finish()
