"""Debian's ordinary kernel as the guest, on an emulated processor."""

import re
import shutil
from pathlib import Path

from . import head, linux

PROGRAM = "qemu-system-x86_64"
BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p"]
ROOT_MOUNT = "-t 9p -o trans=virtio,version=9p2000.L,cache=loose,msize=512000"
LINK = "/dev/vport*"
# norandmaps lets QEMU reuse its translation of a program from one process to the next.
KERNEL_OPTIONS = ("console=ttyS0 quiet panic=-1 norandmaps mitigations=off init_on_alloc=0 "
                  "apparmor=0 audit=0 nowatchdog no_timer_check tsc=reliable cryptomgr.notests")


def find_modules() -> Path:
    """Picks the newest version that can mount its root, which Debian's cloud kernels cannot."""
    found = [path for path in Path("/lib/modules").glob("*")
             if any(path.glob("kernel/fs/9p/9p.ko*"))
             and Path(f"/boot/vmlinuz-{path.name}").exists()]
    if not found or not shutil.which(PROGRAM):
        raise linux.SandboxError("a guest kernel needs linux-image-amd64 and qemu-system-x86; "
                                 "run 'contrib/install-packages tests'")
    return max(found, key=lambda path: [int(n) for n in re.findall(r"\d+", path.name)])


def command_line(version: str, initrd: Path, link: int) -> list[str]:
    return [
        PROGRAM, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none",
        "-accel", "tcg", "-cpu", "qemu64,+rdrand", "-smp", "1", "-m", "4G",
        "-kernel", f"/boot/vmlinuz-{version}", "-initrd", str(initrd),
        "-append", KERNEL_OPTIONS, "-serial", "stdio",
        "-virtfs", f"local,path={head.ROOT},mount_tag=root,security_model=passthrough,"
                   "multidevs=remap",
        "-chardev", f"socket,id=link,fd={link}",
        "-device", "virtio-serial", "-device", "virtserialport,chardev=link"]
