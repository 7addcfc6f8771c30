"""Runs the whole cluster in a guest kernel, which has what the host's may lack: NFS, SMB, netem.

The image is made on the host, where that is fast, and is the guest's root. One guest can run
several clusters in turn, which saves its boot and keeps its caches warm.
"""

import contextlib
import os
import pickle
import re
import shlex
import shutil
import socket
import subprocess
import termios
import tty
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Protocol

from . import channel, files, head, layout, linux, qemu, uml
from .command import Command
from .layout import inside
from .plan import Plan

WORK = Path("/run/guest-kernel")
CONSOLE = WORK / "console"
INIT = """\
#!/busybox sh
set -e
for module in {modules}; do /busybox insmod "$module"; done
/busybox mkdir -p /root
/busybox mount {root_mount} root /root
exec /busybox switch_root /root {init}
"""


@dataclass
class Cluster:
    title: str
    plan: Plan
    command: Command
    own_files: bytes  # a tar archive of layout.PRIVATE: keys, homes and the image's /etc


class Kernel(Protocol):
    BOOT_MODULES: list[str]
    ROOT_MOUNT: str
    LINK: str
    ENVIRONMENT: dict[str, str]

    def find_modules(self) -> Path:
        """Returns their directory, whose name is the kernel's version."""

    def command_line(self, version: str, initrd: Path, link: int) -> list[str]:
        """The console goes to standard output, and the device LINK to that descriptor."""


KERNELS: dict[str, Kernel] = {"qemu": qemu, "uml": uml}


def _module_files(name: str, version: str) -> list[Path]:
    needed = linux.run("modprobe", "--show-depends", "--dirname", head.ROOT,
                       "--set-version", version, name, env=layout.DAEMON_ENVIRONMENT)
    return [Path(path) for path in re.findall(r"^insmod (\S+)", needed, re.M)]


def _make_initrd(kernel: Kernel, version: str) -> Path:
    tree, initrd = WORK / "tree", WORK / "initrd"
    tree.mkdir(parents=True)
    modules = dict.fromkeys(path for name in kernel.BOOT_MODULES
                            for path in _module_files(name, version))
    for path in (*modules, Path("/bin/busybox")):
        shutil.copy(path, tree)
    files.write(tree / "init", INIT.format(
        modules=" ".join(f"/{path.name}" for path in modules), root_mount=kernel.ROOT_MOUNT,
        init=shlex.join([*layout.python_module("testbed.guest_kernel_init"), kernel.LINK])), 0o755)
    linux.run("busybox", "cpio", "-o", "-H", "newc", "-F", initrd, cwd=tree,
              text="".join(f"{path.name}\n" for path in tree.iterdir()))
    return initrd


def pack(plan: Plan, command: Command, title: str = "") -> Cluster:
    """Takes from the image that has just been made what differs from one cluster to the next."""
    if _is_interactive():
        size = os.get_terminal_size()
        line = f"stty rows {size.lines} cols {size.columns}; exec {shlex.join(command.argv)}"
        command.argv = ["script", "--quiet", "--return", "--command", line, "/dev/null"]
    own = [layout.TLS, layout.SSH, layout.HOMES, layout.IMAGE / "etc"]
    archive = layout.PRIVATE / "own.tar"
    linux.run("tar", "--create", "--numeric-owner", "--file", archive,
              *(path.relative_to(layout.PRIVATE) for path in own), cwd=layout.PRIVATE)
    return Cluster(title, plan, command, archive.read_bytes())


def _make_root(clusters: list[Cluster], modules: Path) -> None:
    """From the last cluster's image."""
    last = clusters[-1]
    linux.mount_overlay(head.ROOT, [layout.IMAGE, layout.HOST_ROOT], WORK / "root")
    linux.run("/usr/bin/python3", "-I", "-m", "compileall", "-q", inside(head.ROOT, layout.TOOLS))
    inside(head.ROOT, layout.MUNGE_KEY).unlink(missing_ok=True)
    head.show_host_directories(last.command.host_directories, last.plan.installation.prefix)
    if not (expected := Path("/lib/modules", modules.name)).exists():
        inside(head.ROOT, expected.parent).mkdir(exist_ok=True)
        inside(head.ROOT, expected).symlink_to(modules)
    inside(head.ROOT, layout.PRIVATE).mkdir(0o700, parents=True, exist_ok=True)
    inside(head.ROOT, layout.HANDOVER).write_bytes(pickle.dumps(clusters))


def _start(kernel: Kernel, version: str, link: socket.socket) -> None:
    argv = kernel.command_line(version, _make_initrd(kernel, version), link.fileno())
    with CONSOLE.open("w") as console:
        subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=console, stderr=console,
                         pass_fds=[link.fileno()], start_new_session=True,
                         env=os.environ | {"TMPDIR": str(WORK)} | kernel.ENVIRONMENT)


def _is_interactive() -> bool:
    return os.isatty(0) and os.isatty(1)


@contextlib.contextmanager
def terminal_restored() -> Iterator[None]:
    """For the parent, since the process that makes the terminal raw may be killed."""
    saved = termios.tcgetattr(0) if _is_interactive() else None
    try:
        yield
    finally:
        if saved:
            termios.tcsetattr(0, termios.TCSADRAIN, saved)


def _send_input(link: channel.Channel) -> None:
    if _is_interactive():
        tty.setraw(0)
    elif os.isatty(0):
        # Reading would take what is typed for others, or stop a 'make check &'.
        link.send(channel.STDIN, b"")
        return
    link.forward(0, channel.STDIN)


def _relay(link: channel.Channel) -> int:
    for stream, data in link.messages():
        if stream == channel.STATUS:
            return data[0]
        if stream == channel.STDIN:
            _send_input(link)
        else:
            channel.write_all(stream, data)
    last_words = CONSOLE.read_text(errors="replace").splitlines()[-60:]
    raise linux.SandboxError("the guest kernel stopped:\n" + "\n".join(last_words))


def run(kernel: Kernel, clusters: list[Cluster]) -> int:
    """Returns the last status that is not 0. The caller is an init, whose exit ends the guest."""
    modules = kernel.find_modules()
    if not shutil.which("busybox"):
        raise linux.SandboxError("a guest kernel needs busybox-static; "
                                 "run 'contrib/install-packages tests'")
    _make_root(clusters, modules)
    ours, theirs = socket.socketpair()
    with theirs:
        _start(kernel, modules.name, theirs)
    return _relay(channel.Channel(ours.detach()))
