"""Python's start and imports, from an environment in home and from a copy on the node's disk."""

import functools
import os
import re
import shlex
import shutil
import statistics
import subprocess
from pathlib import Path

from jobs import AS_USER, HOME, USER, Job, run, start_nodes

from .figures import MOUNT_NODE, REPEATS, figure, require

PACKAGES = ("python3-numpy", "python3-pandas", "python3-scipy", "python3-matplotlib")
DEBIAN_MODULES = Path("/usr/lib/python3/dist-packages")
LOCAL_HOME = Path("/mnt/local-home")
PROGRAMS = {
    "numpy": "import numpy; assert numpy.arange(5).sum() == 10",
    "stack": "import numpy, pandas, scipy.stats, matplotlib.pyplot\n"
             "assert pandas.Series(scipy.stats.rankdata([5, 1, 3])).tolist() == [3, 1, 2]",
}
# Nothing but the standard library may come from elsewhere.
CHECK = """
import os, sys
assert sys.prefix == os.environ["HOME"] + "/env", sys.prefix
for module in list(sys.modules.values()):
    file = getattr(module, "__dict__", {}).get("__file__") or sys.prefix
    assert file.startswith((sys.prefix, os.path.dirname(os.__file__), "/etc/python")), file
"""


def _debian_packages() -> set[str]:
    """PACKAGES, and the Python packages that they need."""
    needs = dict(line.split("\t") for line in run(
        "dpkg-query", "--show", "--showformat=${Package}\t${Depends}\n", "python3-*").splitlines())
    require(all(map(needs.get, PACKAGES)), "run 'contrib/install-packages benchmarks'")
    found, new = set[str](), set(PACKAGES)
    while new:
        found |= new
        new = {name for package in new for name in re.findall(r"python3-[\w.+-]+", needs[package])
               if needs.get(name)} - found
    return found


def _make_venv(place: Path) -> None:
    run("/usr/bin/python3", "-m", "venv", "--without-pip", place)
    files = run("dpkg-query", "--listfiles", *_debian_packages())
    tops = set(re.findall(rf"(?m)^{DEBIAN_MODULES}/([^/\n]+)", files))
    run("cp", "--archive", *tops, next(place.glob("lib/*/site-packages")), cwd=DEBIAN_MODULES)


def _command(work: str) -> str:
    return f"~/env/bin/python -c {shlex.quote(PROGRAMS[work] + CHECK)}"


@functools.cache
def install() -> None:
    if given := os.environ.get("BENCH_ENVIRONMENT"):
        shutil.copytree(given, HOME / "env", symlinks=True)
    else:
        _make_venv(HOME / "env")
    run("chown", "--recursive", "--no-dereference", f"{USER}:", HOME / "env")
    # The user has run it before, so the .pyc files and matplotlib's list of fonts are there.
    run("bash", "-c", _command("stack"), cwd=HOME, **AS_USER)


@functools.cache
def _copy_to_node() -> None:
    start_nodes(MOUNT_NODE, mount_only=True)
    with subprocess.Popen(["tar", "-c", "--exclude=./bench.*", "."], cwd=HOME,
                          stdout=subprocess.PIPE) as tar:
        run("azsim", "exec", MOUNT_NODE, "tar", "-x", f"--one-top-level={LOCAL_HOME.name}",
            "-C", LOCAL_HOME.parent, stdin=tar.stdout)


def _time(node: str, mode: str | None, work: str, first: str = ":") -> tuple[float, float]:
    """The seconds of the command, and of its whole job."""
    job = Job(node, mode, f"{first}; began=$EPOCHREALTIME; {_command(work)}\n"
                          "echo $began $EPOCHREALTIME")
    whole = job.finish()
    began, ended = job.numbers()
    return ended - began, whole


def _report(name: str, times: list[tuple[float, float]]) -> None:
    figure(name, statistics.median(command for command, _ in times))
    figure(f"{name}.job", statistics.median(whole for _, whole in times))


def by_default(work: str, node: str) -> None:
    """No job on that node may have read the environment."""
    install()
    _copy_to_node()
    start_nodes(node)
    _report(f"{work}.local", [_time(MOUNT_NODE, "shared", work, f"HOME={LOCAL_HOME}; cd")
                              for _ in range(REPEATS)])
    _report(f"{work}.new", [_time(node, None, work)])
    _report(f"{work}.next", [_time(node, None, work) for _ in range(REPEATS)])


def by_shared(work: str, node: str) -> None:
    _report(f"{work}.new.shared", [_time(node, "shared", work)])
    _report(f"{work}.next.shared", [_time(node, "shared", work)])
