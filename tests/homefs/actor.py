"""Makes the calls that a test sends on standard input, and answers each on standard output.

It runs as the user, in a job or at home. An answer is the errno or 0, the result, and the inode
numbers that the call showed, which differ from one directory tree to another.
"""

import ctypes
import fcntl
import marshal
import mmap
import os
import stat
import struct
import sys

# Times that a test has set are before this, and those that a call has stamped are after it.
RECENT = 1_500_000_000 * 10**9
LOCK = struct.Struct("hhqqi4x")

libc = ctypes.CDLL(None, use_errno=True)
handles = {}
inodes = []


def described(status):
    inodes.append(status.st_ino)
    return {"mode": oct(status.st_mode), "links": status.st_nlink, "gid": status.st_gid,
            "size": None if stat.S_ISDIR(status.st_mode) else status.st_size,
            "mtime": min(status.st_mtime_ns, RECENT)}


def open_handle(handle, path, flags, mode=0o666):
    handles[handle] = os.open(path, flags, mode)
    return described(os.fstat(handles[handle]))


def list_directory(path):
    entries = sorted(os.scandir(path), key=lambda entry: entry.name)
    inodes.extend(entry.inode() for entry in entries)
    return [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in entries]


def read_mapped(fd, length, offset):
    with mmap.mmap(fd, 0, prot=mmap.PROT_READ) as mapped:
        return mapped[offset:offset + length]


def write_mapped(fd, data, offset, syncs):
    with mmap.mmap(fd, 0) as mapped:
        data = data[:max(len(mapped) - offset, 0)]
        mapped[offset:offset + len(data)] = data
        if syncs:
            mapped.flush()
        return len(data)


def lock_range(fd, command, kind, start, length):
    seen = fcntl.fcntl(fd, command, LOCK.pack(kind, os.SEEK_SET, start, length, 0))
    return LOCK.unpack(seen)[0] == fcntl.F_UNLCK


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
    return result


def sync_file_system():
    fd = os.open(".", os.O_RDONLY)
    try:
        checked(libc.syncfs(fd))
    finally:
        os.close(fd)


def open_socket(handle, family):
    handles[handle] = checked(libc.socket(family, 2 | os.O_CLOEXEC, 0))


def run_shell(script):
    import subprocess
    done = subprocess.run(["bash", "-ec", script], stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.returncode, done.stdout


ON_HANDLES = {
    "read": os.read, "pread": os.pread, "write": os.write, "pwrite": os.pwrite, "seek": os.lseek,
    "ftruncate": os.ftruncate, "fsync": os.fsync, "fchmod": os.fchmod, "flock": fcntl.flock,
    "fstat": lambda fd: described(os.fstat(fd)), "lock": lock_range, "descriptor": int,
    "futimes": lambda fd, time: os.utime(fd, ns=(time, time)),
    "set_flags": lambda fd, flags: fcntl.fcntl(fd, fcntl.F_SETFL, flags),
    "read_mapped": read_mapped, "write_mapped": write_mapped, "allocate": os.posix_fallocate,
    "close_copy": lambda fd: os.close(os.dup(fd)),
}
OTHERS = {
    "open": open_handle, "close": lambda handle: os.close(handles.pop(handle)),
    "stat": lambda path: described(os.stat(path)), "lstat": lambda path: described(os.lstat(path)),
    "utimes": lambda path, time: os.utime(path, ns=(time, time)), "listdir": list_directory,
    "link": lambda old, new: os.link(old, new, follow_symlinks=False),
    "listxattr": lambda path: sorted(os.listxattr(path)),
    "syncfs": sync_file_system, "socket": open_socket, "shell": run_shell,
}


def perform(name, *arguments):
    if name in ON_HANDLES:
        return ON_HANDLES[name](handles[arguments[0]], *arguments[1:])
    return (OTHERS.get(name) or getattr(os, name))(*arguments)


def main():
    while header := sys.stdin.buffer.read(4):
        request = marshal.loads(sys.stdin.buffer.read(int.from_bytes(header, "little")))
        inodes.clear()
        try:
            answer = (0, perform(*request), inodes)
        except OSError as error:
            answer = (error.errno, None, [])
        except ValueError as error:  # mmap refuses an empty file
            answer = (0, str(error), [])
        message = marshal.dumps(answer)
        sys.stdout.buffer.write(len(message).to_bytes(4, "little") + message)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
