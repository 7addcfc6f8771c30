"""Gives the VMs cgroup v2, which belongs to a kernel, and so only in a guest.

They share one tree: at a step's end slurmstepd moves to the top, which a cgroup namespace's top
would refuse. Debian's slurmd names its scope after its node.
"""

import tempfile
from pathlib import Path

from . import layout, linux

TOP = layout.PRIVATE / "cgroup"
# Slurm 22.05 overlooks the last one of the list.
CONTROLLERS = "+cpu +cpuset +memory +pids"


def set_up_head() -> None:
    if any(not line.startswith("0::") for line in Path("/proc/self/cgroup").read_text().split()):
        raise linux.SandboxError("Slurm cannot use cgroup v2 here: an earlier cluster in this "
                                 "guest kernel has mounted cgroup v1; run this one before it")
    TOP.mkdir()
    linux.mount("cgroup2", TOP, "cgroup2")
    (TOP / "system.slice").mkdir(exist_ok=True)
    for cgroup in (TOP, TOP / "system.slice"):
        (cgroup / "cgroup.subtree_control").write_text(CONTROLLERS)


def set_up_guest(root: Path) -> None:
    """For a VM's init. slurmd refuses a cgroup that has processes of another machine."""
    if not TOP.exists():
        return
    Path(tempfile.mkdtemp(prefix="vm-", dir=TOP), "cgroup.procs").write_text("0")
    linux.mount("cgroup2", root / "sys/fs/cgroup", "cgroup2")
