"""The head node's NFS server, and what its clients need to know."""

import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import layout, linux

# With fsid=0 this is the root of version 4's tree, which an overlay such as ours cannot be.
EXPORTS = f"{layout.EXPORT} 10.0.0.0/8(rw,sync,root_squash,no_subtree_check,fsid=0)\n"
STATE = Path("/var/lib/nfs")
# Of nfsdcld, which remembers version 4's clients across a restart.
TRACKER_PID_FILE = Path("/run/nfsdcld.pid")
# Short, so that a restarted server soon serves again.
LEASE_SECONDS = "15"


@dataclass(frozen=True)
class HomeMount:
    source: str
    kind: str
    options: str


HOME_MOUNTS = {
    "local": HomeMount(str(layout.EXPORT), "none", "bind"),
    "nfs3": HomeMount(f"{layout.HEAD_ADDRESS}:{layout.EXPORT}", "nfs", "vers=3,proto=tcp,hard"),
    "nfs4.1": HomeMount(f"{layout.HEAD_ADDRESS}:/", "nfs", "vers=4.1,hard"),
    "nfs4": HomeMount(f"{layout.HEAD_ADDRESS}:/", "nfs", "vers=4.2,hard"),
}


def _run(*argv: str) -> None:
    linux.run(*argv, env=layout.DAEMON_ENVIRONMENT)


def start_lock_daemons() -> None:
    """Version 3's locks need these on both sides. On a real machine systemd starts them."""
    Path("/run/rpcbind").mkdir(exist_ok=True)
    _run("rpcbind")
    _run("rpc.statd", "--no-notify")


def _start_tracker() -> None:
    if not TRACKER_PID_FILE.exists():
        tracker = subprocess.Popen(
            ["nfsdcld", "--foreground", "--pipefsdir", "/run/rpc_pipefs"], stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd="/",
            env=layout.DAEMON_ENVIRONMENT, start_new_session=True)
        TRACKER_PID_FILE.write_text(str(tracker.pid))


def set_up_server() -> None:
    _run("modprobe", "--all", "nfsd", "nfsv3", "nfsv4")
    # Of its own, so that the host's exports and clients are not ours.
    linux.mount_tmpfs(STATE)
    for name in ("sm", "sm.bak", "nfsdcld"):
        (STATE / name).mkdir()
    (STATE / "etab").touch()
    Path("/etc/exports").write_text(EXPORTS)
    linux.mount_tmpfs(Path("/etc/exports.d"))
    Path("/run/rpc_pipefs").mkdir()
    linux.mount("sunrpc", "/run/rpc_pipefs", "rpc_pipefs")
    linux.mount("nfsd", "/proc/fs/nfsd", "nfsd")
    start_lock_daemons()
    _start_tracker()
    _run("exportfs", "-r")
    _run("rpc.mountd")
    start()


def start() -> None:
    _start_tracker()
    _run("rpc.nfsd", "--grace-time", LEASE_SECONDS, "--lease-time", LEASE_SECONDS, "8")


def stop() -> None:
    _run("rpc.nfsd", "0")
    # Without the server it would spin on its pipe, and take all of the guest's processor.
    if TRACKER_PID_FILE.exists():
        os.kill(int(TRACKER_PID_FILE.read_text()), signal.SIGKILL)
        TRACKER_PID_FILE.unlink()
