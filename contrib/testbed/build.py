"""Builds the product and installs it into the sandbox's image."""

import contextlib
import fcntl
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from .linux import SandboxError, run

CHECKOUT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Installation:
    prefix: Path
    bindir: Path
    libexecdir: Path
    is_sanitized: bool


@contextlib.contextmanager
def _locked(directory: Path) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _run_in(directory: Path, *argv: str | Path) -> str:
    # Under 'make check' these describe a job server that we cannot reach.
    env = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")}
    return run(*argv, cwd=directory, env=env)


def ensure_built() -> Path:
    """Returns the build directory."""
    if named := os.environ.get("SREGION_BUILD_DIR"):
        if not Path(named, "Makefile").exists():
            raise SandboxError(f"SREGION_BUILD_DIR: '{named}' is not a configured build directory")
        return Path(named).resolve()
    directory = CHECKOUT / "build"
    directory.mkdir(exist_ok=True)
    with _locked(directory):
        if not all((CHECKOUT / name).exists() for name in ("configure", "Makefile.in")):
            _run_in(CHECKOUT, "autoreconf", "-i")
        if not (directory / "Makefile").exists():
            _run_in(directory, "../configure")
        _run_in(directory, "make", f"-j{os.cpu_count()}")
    return directory


def install_package(package: Path, root: Path) -> Installation:
    """Installs a Debian package, which is then all that the image has of the product."""
    run("dpkg", f"--root={root}", "--log=/dev/null", "--no-triggers", "--install", package)
    return Installation(Path("/usr"), Path("/usr/bin"), Path("/usr/libexec"), is_sanitized=False)


def _make_variable(makefile: str, name: str) -> str:
    """Its value, with the variables in it expanded."""
    found = re.search(rf"^{name} = ?(.*)", makefile, re.M)
    return re.sub(r"\$[{(](\w+)[})]", lambda inner: _make_variable(makefile, inner[1]),
                  found[1] if found else "")


def _copy_tree(source: Path, target: Path) -> None:
    """Unlike shutil.copytree, it keeps the modes of the directories that exist, such as /tmp."""
    for entry in source.iterdir():
        copy = target / entry.name
        if entry.is_dir() and not entry.is_symlink():
            copy.mkdir(exist_ok=True)
            _copy_tree(entry, copy)
        else:
            copy.unlink(missing_ok=True)
            shutil.copy(entry, copy, follow_symlinks=False)


def install(directory: Path, root: Path) -> Installation:
    # 'make check' installs once for all of its sandboxes, and names that DESTDIR here.
    staged = Path(os.environ.get("SREGION_STAGED", "/"))
    if staged.is_dir() and staged.resolve().is_relative_to(directory):
        _copy_tree(staged, root)
    else:
        with _locked(directory):
            _run_in(directory, "make", "install", f"DESTDIR={root}")
    makefile = (directory / "Makefile").read_text()
    prefix, bindir, libexecdir = (Path(_make_variable(makefile, name))
                                  for name in ("prefix", "bindir", "libexecdir"))
    return Installation(prefix, bindir, libexecdir,
                        is_sanitized=bool(_make_variable(makefile, "SANITIZER_CFLAGS")))
