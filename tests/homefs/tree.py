"""Describes a directory tree, so that two can be compared."""

import errno
import os
import stat
import zlib
from pathlib import Path
from typing import Any

from actor import RECENT

PAGE = os.sysconf("SC_PAGE_SIZE")
Tree = dict[str, dict[str, Any]]


def _pages_with_data(fd: int) -> set[int]:
    pages: set[int] = set()
    end = 0
    while True:
        try:
            start = os.lseek(fd, end, os.SEEK_DATA)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            return pages
        end = os.lseek(fd, start, os.SEEK_HOLE)
        pages.update(range(start // PAGE, -(-end // PAGE)))


def describe(top: Path) -> Tree:
    """Hard links have the same "first_name"."""
    tree: Tree = {}
    first_names: dict[int, str] = {}
    names = [""]
    for name in names:
        path = f"{top}/{name}"
        status = os.lstat(path)
        entry = tree[name] = {
            "inode": status.st_ino, "first_name": first_names.setdefault(status.st_ino, name),
            "mode": oct(status.st_mode), "links": status.st_nlink,
            "owner": (status.st_uid, status.st_gid), "mtime": min(status.st_mtime_ns, RECENT),
            "xattrs": {key: os.getxattr(path, key, follow_symlinks=False)
                       for key in os.listxattr(path, follow_symlinks=False)}}
        if stat.S_ISDIR(status.st_mode):
            names += [os.path.join(name, child) for child in sorted(os.listdir(path))]
        elif stat.S_ISLNK(status.st_mode):
            entry["target"] = os.readlink(path)
        elif stat.S_ISREG(status.st_mode):
            with open(path, "rb", buffering=0) as file:
                entry.update(size=status.st_size, crc=zlib.crc32(file.read()),
                             pages=_pages_with_data(file.fileno()))
    return tree


def differences(found: Tree, wanted: Tree, unsettled: set[int] = frozenset()) -> list[str]:
    """`unsettled` has the inodes of `wanted` whose data may still be on its way."""
    lines = [f"{name!r} is {'missing' if name in wanted else 'extra'}"
             for name in sorted(found.keys() ^ wanted.keys())]
    for name in found.keys() & wanted.keys():
        ignored = {"inode", "pages"}
        if wanted[name]["inode"] in unsettled:
            ignored |= {"size", "crc", "mtime"}
        # Only a filled hole counts: on tmpfs, a read through mmap() fills one too.
        elif filled := found[name].get("pages", set()) - wanted[name].get("pages", set()):
            lines.append(f"{name!r} has data in the holes at the pages {sorted(filled)}")
        lines += [f"{name!r} has the {key} {found[name].get(key)!r}, not {value!r}"
                  for key, value in wanted[name].items()
                  if key not in ignored and found[name].get(key) != value]
    return lines
