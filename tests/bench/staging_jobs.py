"""The jobs of the staging benchmark, which make a tree and get it home."""

import shutil
import sys
from dataclasses import dataclass

from jobs import Job

# The first has the stream route, and the others only the mount.
STREAM_NODE, MOUNT_NODE, SPARE_NODE = (f"hpc-westus2-{number}" for number in (1, 2, 3))


@dataclass(frozen=True)
class Tree:
    directories: int
    files_in_each: int
    file_size: int = 4096

    def script(self) -> str:
        """Makes it as 'out'."""
        total = self.files_in_each * self.file_size
        random = f"dd if=/dev/urandom bs=1M count={total}B iflag=fullblock status=none"
        write = f"| split -a 5 -b {self.file_size} - $d/"
        names = "out" if self.directories == 1 else f"out/{{1..{self.directories}}}"
        return f"mkdir -p {names}; for d in {names}; do {random} {write}; done"


@dataclass(frozen=True)
class Timing:
    delivery: float
    """From the moment that the tree was complete on the node to the last change to it at home."""
    job: float
    """From sbatch until the job has left the queue."""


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
