"""Starts a private Slurm cluster on a simulated Azure, and runs a command on its head node."""

import argparse
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from . import build, head, image, layout, linux, plan

# These would lead a command out of the sandbox, or to files that are not in it.
FOREIGN_VARIABLES = re.compile(
    r"(?i:.*_proxy)|(SLURM|SBATCH|SRUN|SALLOC|AZSIM)_.*|SREGION_CONF|TMPDIR|XDG_RUNTIME_DIR")
FAILED_TO_START = 125


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="contrib/sandbox", description=__doc__,
        usage="%(prog)s [--conf FILE] [-- COMMAND...]")
    parser.add_argument("--conf", type=Path, default=plan.DEFAULT_CONF, metavar="FILE",
                        help="rehearse this sregion.conf")
    parser.add_argument("command", nargs="*", metavar="COMMAND", help="default: a shell")
    return parser.parse_args()


def _run_command(argv: list[str], made: plan.Plan, directory: Path, shared: Path) -> int:
    env = {key: value for key, value in os.environ.items() if not FOREIGN_VARIABLES.fullmatch(key)}
    env["PATH"] = ":".join([image.tool_path(made), env.get("PATH", "/bin"), layout.SYSTEM_PATH])
    env["SREGION_SHARED"] = str(shared)
    try:
        child = subprocess.Popen(argv, cwd=directory, env=env, close_fds=False)
    except OSError as error:
        print(f"sandbox: cannot run '{argv[0]}': {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
    return linux.reap_until(child.pid)


def _be_head_node(args: argparse.Namespace, build_directory: Path) -> int:
    directory = Path.cwd()
    shared = Path(os.environ.get("SREGION_SHARED") or build.CHECKOUT.parent / "shared").absolute()
    umask = os.umask(0o022)
    made = head.start(build_directory, args.conf,
                      [build.CHECKOUT, shared, build_directory, directory])
    os.umask(umask)
    return _run_command(args.command or ["bash"], made, directory, shared)


def _launch(args: argparse.Namespace) -> int:
    if os.geteuid() != 0:
        raise linux.SandboxError("run this as root: it makes namespaces")
    build_directory = build.ensure_built()
    init = linux.fork_machine()
    if init:
        return linux.supervise(init)
    # An init gets no signal that it has no handler for: the parent decides when it ends.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _be_head_node(args, build_directory)


def main() -> None:
    try:
        sys.exit(_launch(_arguments()))
    except (linux.SandboxError, OSError, LookupError) as error:
        print(f"sandbox: {error}", file=sys.stderr)
        sys.exit(FAILED_TO_START)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
