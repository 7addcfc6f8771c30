"""Debian's ordinary kernel as the guest, on an emulated processor."""

import lzma
import shutil
from pathlib import Path

from . import head, linux

PROGRAM = "qemu-system-x86_64"
UNPACKED = Path("/usr/local/lib/sregion-guest-kernel")
XZ_MAGIC = b"\xfd7zXZ\0"
BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p"]
ROOT_MOUNT = "-t 9p -o trans=virtio,version=9p2000.L,cache=loose,msize=512000"
LINK = "/dev/vport*"
# Huge pages for the table in which QEMU looks up translated code, at every return and far jump.
ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
KERNEL_OPTIONS = " ".join([
    "console=ttyS0 quiet panic=-1 nowatchdog no_timer_check tsc=reliable",
    # Lets QEMU reuse its translation of a program from one process to the next.
    "norandmaps nokaslr",
    # Hardening, self-tests and huge pages cost time, and the tests need none of them.
    "mitigations=off init_on_alloc=0 hardened_usercopy=off randomize_kstack_offset=off",
    "lsm=capability audit=0 cryptomgr.notests preempt=none transparent_hugepage=never",
    # Setting up the trace events of the NFS modules would take longer than the rest of the boot.
    "initcall_blacklist=tracer_init_tracefs,trace_eval_init,ftrace_check_for_weak_functions"])
# While the guest computes, its clock counts a nanosecond for each instruction; while it is idle,
# the clock follows the host's. So no timeout in it depends on the emulator's speed or on the
# host's load, and neither does the number of times that anything polls.
CLOCK = "shift=0,sleep=on"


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


def _unpack_kernel(image: Path, directory: Path) -> Path:
    """It would take the emulator ten times as long. A kernel that is not in xz unpacks itself."""
    _, magic, rest = image.read_bytes().partition(XZ_MAGIC)
    try:
        (directory / "vmlinux").write_bytes(lzma.LZMADecompressor().decompress(magic + rest))
    except lzma.LZMAError:
        return image
    return directory / "vmlinux" if magic else image


def command_line(version: str, initrd: Path, link: int) -> list[str]:
    kernel = _unpack_kernel(_find_kernel(version), initrd.parent)
    return [
        PROGRAM, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none",
        "-accel", "tcg", "-icount", CLOCK, "-cpu", "qemu64,+rdrand", "-smp", "1", "-m", "4G",
        "-kernel", str(kernel), "-initrd", str(initrd),
        "-append", KERNEL_OPTIONS, "-serial", "stdio",
        "-virtfs", f"local,path={head.ROOT},mount_tag=root,security_model=passthrough,"
                   "multidevs=remap",
        "-chardev", f"socket,id=link,fd={link}",
        "-device", "virtio-serial", "-device", "virtserialport,chardev=link"]
