"""Makes files and directories with a given owner and mode."""

import os
import shutil
from pathlib import Path


def make_directory(path: Path, owner: str, mode: int = 0o755) -> None:
    path.mkdir(parents=True, exist_ok=True)
    shutil.chown(path, owner, owner)
    path.chmod(mode)


def write(path: Path, content: str | bytes, mode: int = 0o644, owner: str = "root") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # It may be a link to somewhere outside, as resolv.conf often is.
    path.unlink(missing_ok=True)
    path.touch(mode)
    path.write_bytes(content if isinstance(content, bytes) else os.fsencode(content))
    shutil.chown(path, owner, owner)
