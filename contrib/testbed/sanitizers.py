"""Runs a build with --enable-sanitizers, and gathers the reports of all machines."""

import shutil
import sys
from pathlib import Path

from . import layout, linux
from .files import write
from .layout import inside

OPTIONS = layout.TOOLS / "lib/sanitizer_options.so"
# These load our plugins, and AddressSanitizer must own the heap from a program's start.
PLUGIN_HOSTS = ["slurmctld", "slurmd", "slurmstepd", "sbatch", "srun", "salloc"]
SHOWN_REPORTS = 10


def prepare(root: Path) -> None:
    """Changes the image at 'root'."""
    if not shutil.which("patchelf"):
        raise linux.SandboxError("sanitizers need patchelf; run 'contrib/install-packages tests'")
    inside(root, OPTIONS).parent.mkdir(parents=True, exist_ok=True)
    linux.run("gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", inside(root, OPTIONS),
              Path(__file__).with_name("sanitizer_options.c"))
    write(root / "etc/ld.so.preload", f"{OPTIONS}\n")
    runtime = Path(linux.run("gcc", "-print-file-name=libasan.so").strip()).resolve()
    for name in PLUGIN_HOSTS:
        program = Path(shutil.which(name, path=layout.SYSTEM_PATH) or name).resolve()
        linux.run("patchelf", "--add-needed", runtime, inside(root, program))


def print_reports() -> bool:
    """On the head node, which keeps the logs of deleted VMs too. Returns whether there were any."""
    files = [*layout.SANITIZER_LOGS.glob("*"),
             *layout.LOGS.glob(f"vms/*/{layout.SANITIZER_LOGS.name}/*")]
    texts = {path: path.read_text(errors="replace") for path in sorted(files)}
    # A program with tasks always leaves a warning about swapcontext.
    reports = [path for path, text in texts.items()
               if any("swapcontext functions" not in line for line in text.splitlines())]
    for path in reports[:SHOWN_REPORTS]:
        print(f"sandbox: {path}:\n{texts[path]}", file=sys.stderr)
    if reports:
        print(f"sandbox: sanitizer reports: {len(reports)}", file=sys.stderr, flush=True)
    return bool(reports)
