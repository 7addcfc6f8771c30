"""Debian's ordinary kernel as the guest, on an emulated processor."""

import shutil
from pathlib import Path

from . import head, linux

PROGRAM = "qemu-system-x86_64"
UNPACKED = Path("/usr/local/lib/sregion-guest-kernel")
BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p"]
ROOT_MOUNT = "-t 9p -o trans=virtio,version=9p2000.L,cache=loose,msize=512000"
LINK = "/dev/vport*"
# norandmaps lets QEMU reuse its translation of a program from one process to the next.
KERNEL_OPTIONS = ("console=ttyS0 quiet panic=-1 norandmaps mitigations=off init_on_alloc=0 "
                  "apparmor=0 audit=0 nowatchdog no_timer_check tsc=reliable cryptomgr.notests")


def find_modules() -> Path:
    found = next(UNPACKED.glob("lib/modules/*"), None)
    if not found or not shutil.which(PROGRAM):
        raise linux.SandboxError(f"a guest kernel needs {UNPACKED} and qemu-system-x86; "
                                 "run 'contrib/install-packages tests'")
    return found


def _find_kernel(version: str) -> Path:
    """From Debian 14 it lies beside its modules."""
    in_boot = UNPACKED / "boot" / f"vmlinuz-{version}"
    return in_boot if in_boot.exists() else UNPACKED / "lib/modules" / version / "vmlinuz"


def command_line(version: str, initrd: Path, link: int) -> list[str]:
    return [
        PROGRAM, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none",
        "-accel", "tcg", "-cpu", "qemu64,+rdrand", "-smp", "1", "-m", "4G",
        "-kernel", str(_find_kernel(version)), "-initrd", str(initrd),
        "-append", KERNEL_OPTIONS, "-serial", "stdio",
        "-virtfs", f"local,path={head.ROOT},mount_tag=root,security_model=passthrough,"
                   "multidevs=remap",
        "-chardev", f"socket,id=link,fd={link}",
        "-device", "virtio-serial", "-device", "virtserialport,chardev=link"]
