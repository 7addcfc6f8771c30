"""The caller's command, and what it takes along to the head node."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from . import build, image, layout, linux, sanitizers
from .plan import Plan

# These would lead a command out of the sandbox, or to files that are not in it.
FOREIGN_VARIABLES = re.compile(
    r"(?i:.*_proxy)|(SLURM|SBATCH|SRUN|SALLOC|AZSIM)_.*|SREGION_CONF|TMPDIR|XDG_RUNTIME_DIR")
SANITIZER_REPORTED = 124
FAILED_TO_START = 125


@dataclass
class Command:
    argv: list[str]
    environment: dict[str, str]
    directory: Path
    umask: int
    host_directories: list[Path]


def describe(argv: list[str], umask: int, plan: Plan, product: Path) -> Command:
    shared = Path(os.environ.get("SREGION_SHARED") or build.CHECKOUT.parent / "shared").absolute()
    env = {key: value for key, value in os.environ.items() if not FOREIGN_VARIABLES.fullmatch(key)}
    env["PATH"] = ":".join([image.tool_path(plan), env.get("PATH", "/bin"), layout.SYSTEM_PATH])
    env["SREGION_SHARED"] = str(shared)
    if not product.is_dir():
        return Command(argv, env, Path("/"), umask, [])
    return Command(argv, env, Path.cwd(), umask, [build.CHECKOUT, shared, product, Path.cwd()])


def run(command: Command) -> int:
    """Returns its exit status."""
    try:
        child = subprocess.Popen(command.argv, cwd=command.directory, env=command.environment,
                                 umask=command.umask, close_fds=False)
    except OSError as error:
        print(f"sandbox: cannot run '{command.argv[0]}': {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
    status = linux.reap_until(child.pid)
    return SANITIZER_REPORTED if sanitizers.print_reports() else status
