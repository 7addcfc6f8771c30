"""Makes the calls of one of two MPI-IO ranks that share a file, where ROMIO does not see NFS.

A real rank would spin while it waits, and take the guest's one processor. The argument is the rank.
Standard input and output lead to the other rank.
"""

import os
import sys

BLOCK, BLOCKS = 1000, 10


def barrier() -> None:
    os.write(1, b".")
    if not os.read(0, 1):
        sys.exit("the other rank has ended")


def open_together(name: str, rank: int) -> int:
    assert not os.path.lexists(name)
    os.statvfs(".")
    barrier()
    if rank == 0:
        os.close(os.open(name, os.O_RDWR | os.O_CREAT))
    barrier()
    return os.open(name, os.O_RDWR)


def main(rank: int) -> None:
    fd = open_together("shared", rank)
    for letters in (b"ab", b"cd"):
        blocks = [bytes([letter]) * BLOCK for letter in letters]
        for number in range(rank, BLOCKS, 2):
            os.pwrite(fd, blocks[rank], number * BLOCK)
        os.fsync(fd)
        barrier()
        # MPICH leaves out the second sync if nothing was written since the first.
        seen = os.pread(fd, 2 * BLOCK * BLOCKS, 0)
        assert seen == b"".join(blocks) * (BLOCKS // 2), (rank, len(seen), seen[::BLOCK])
        barrier()
    os.close(fd)


main(int(sys.argv[1]))
