"""Runs the whole cluster in a guest kernel, which has what the host's may lack: NFS, SMB, netem.

The image is made on the host, where that is fast, and is the guest's root by 9p.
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
from pathlib import Path
from typing import Iterator

from . import channel, head, image, layout, linux
from .command import Command
from .layout import inside
from .plan import Plan

QEMU = "qemu-system-x86_64"
WORK = Path("/run/qemu")
CONSOLE = WORK / "console"
BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p"]
# norandmaps lets QEMU reuse its translation of a program from one process to the next.
KERNEL_OPTIONS = ("console=ttyS0 quiet panic=-1 norandmaps mitigations=off init_on_alloc=0 "
                  "apparmor=0 audit=0 nowatchdog no_timer_check tsc=reliable cryptomgr.notests")
INIT = """\
#!/busybox sh
set -e
for module in {modules}; do /busybox insmod "$module"; done
/busybox mkdir -p /root /state
/busybox mount -t 9p -o trans=virtio,version=9p2000.L,cache=loose,msize=512000 root /root
/busybox mount -t tmpfs -o mode=755 tmpfs /state
/busybox mkdir -p /state/{homes}
/busybox mount -t tmpfs -o mode=755,size={home_size} tmpfs /state/{homes}
/busybox cp -a /root{private} /state
/busybox mount --move /state /root/run
exec /busybox switch_root /root {init}
"""


def _find_kernel() -> str:
    """Returns the newest version that can mount its root, which Debian's cloud kernels cannot."""
    versions = [path.name for path in Path("/lib/modules").glob("*")
                if any(path.glob("kernel/fs/9p/9p.ko*"))
                and Path(f"/boot/vmlinuz-{path.name}").exists()]
    if not versions or not shutil.which(QEMU) or not shutil.which("busybox"):
        raise linux.SandboxError("a guest kernel needs linux-image-amd64, qemu-system-x86 and "
                                 "busybox-static; run 'contrib/install-packages tests'")
    return max(versions, key=lambda version: [int(n) for n in re.findall(r"\d+", version)])


def _make_initrd(version: str) -> Path:
    tree, initrd = WORK / "tree", WORK / "initrd"
    tree.mkdir(parents=True)
    needed = linux.run("modprobe", "--all", "--show-depends", "--set-version", version,
                       *BOOT_MODULES, env=layout.DAEMON_ENVIRONMENT)
    modules = [Path(path) for path in dict.fromkeys(re.findall(r"^insmod (\S+)", needed, re.M))]
    for path in (*modules, Path("/bin/busybox")):
        shutil.copy(path, tree)
    image.write(tree / "init", INIT.format(
        modules=" ".join(f"/{path.name}" for path in modules), private=layout.PRIVATE,
        homes=layout.HOMES.relative_to("/run"), home_size=image.HOME_SIZE,
        init=shlex.join(layout.python_module("testbed.qemu_init"))), 0o755)
    linux.run("busybox", "cpio", "-o", "-H", "newc", "-F", initrd, cwd=tree,
              text="".join(f"{path.name}\n" for path in tree.iterdir()))
    return initrd


def _make_root(plan: Plan, command: Command) -> None:
    linux.mount_overlay(head.ROOT, [layout.IMAGE, layout.HOST_ROOT], WORK / "root")
    linux.run("/usr/bin/python3", "-I", "-m", "compileall", "-q", inside(head.ROOT, layout.TOOLS))
    head.show_host_directories(command.host_directories, plan.installation.prefix)
    private = inside(head.ROOT, layout.PRIVATE)
    shutil.rmtree(private, ignore_errors=True)
    private.mkdir(0o700, parents=True)
    linux.run("cp", "-a", layout.TLS, layout.SSH, layout.HOMES, private)
    inside(head.ROOT, layout.HANDOVER).write_bytes(pickle.dumps((plan, command)))


def _start(version: str, link: socket.socket) -> None:
    argv = [
        QEMU, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none",
        "-accel", "tcg", "-cpu", "qemu64,+rdrand", "-smp", "1", "-m", "4G",
        "-kernel", f"/boot/vmlinuz-{version}", "-initrd", str(_make_initrd(version)),
        "-append", KERNEL_OPTIONS, "-serial", "stdio",
        "-virtfs", f"local,path={head.ROOT},mount_tag=root,security_model=passthrough,"
                   "multidevs=remap",
        "-chardev", f"socket,id=link,fd={link.fileno()}",
        "-device", "virtio-serial", "-device", "virtserialport,chardev=link"]
    with CONSOLE.open("w") as console:
        subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=console, stderr=console,
                         pass_fds=[link.fileno()], start_new_session=True)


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


def run(plan: Plan, command: Command) -> int:
    """Returns the command's status. The caller is an init, whose exit ends QEMU."""
    version = _find_kernel()
    if _is_interactive():
        size = os.get_terminal_size()
        line = f"stty rows {size.lines} cols {size.columns}; exec {shlex.join(command.argv)}"
        command.argv = ["script", "--quiet", "--return", "--command", line, "/dev/null"]
    _make_root(plan, command)
    ours, theirs = socket.socketpair()
    with theirs:
        _start(version, theirs)
    return _relay(channel.Channel(ours.detach()))
