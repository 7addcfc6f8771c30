"""One large file in each direction, by each mode and route, beside a bare TCP stream."""

import functools
import os
import shutil
import socket
import statistics
import threading
from pathlib import Path

from jobs import HOME, USER, Job, logins, new_directory, run, start_nodes

from .figures import MOUNT_NODE, NODE, REPEATS, figure, require

HEAD_ADDRESS = "10.0.0.4"
MEBIBYTES = 512
# What a large file is among, in the rows that say so.
SMALL_FILES = 300
MAKE_LARGE = f"dd if=/dev/urandom of=large bs=1M count={MEBIBYTES} iflag=fullblock status=none"
MAKE_SMALL = f"for i in {{1..{SMALL_FILES}}}; do printf '%4096d' $i >small.$i; done"
SUM = "cat -- * | cksum"
# Prints the seconds until the other side has it all.
TCP_CLIENT = f"""
import socket, sys, time
block, began = bytearray(1 << 20), time.time()
link = socket.create_connection(("{HEAD_ADDRESS}", int(sys.argv[1])))
for _ in range(int(sys.argv[2])):
    link.sendall(block)
link.shutdown(socket.SHUT_WR)
size = sum(iter(lambda: link.recv_into(block), 0))
print(time.time() - began, size)
"""


def _tcp(up: int, down: int) -> float:
    def serve() -> None:
        block = bytearray(1 << 20)
        with listener.accept()[0] as link:
            if up:
                received.append(sum(iter(lambda: link.recv_into(block), 0)))
            for _ in range(down):
                link.sendall(block)

    received = [0]
    with socket.create_server((HEAD_ADDRESS, 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        seconds, size = run("azsim", "exec", NODE, "/usr/bin/python3", "-I", "-c", TCP_CLIENT,
                            str(listener.getsockname()[1]), str(up)).split()
    require((sum(received), int(size)) == (up << 20, down << 20), "the TCP stream was cut short")
    return float(seconds)


def tcp() -> None:
    start_nodes(NODE)
    figure("tcp.up", _tcp(MEBIBYTES, 0))
    figure("tcp.down", _tcp(0, MEBIBYTES))


def _sum(directory: Path) -> list[float]:
    return [float(word) for word in run("bash", "-c", SUM, cwd=directory).split()]


@functools.cache
def _original() -> Path:
    run("bash", "-c", MAKE_LARGE, cwd=HOME)
    return HOME / "large"


def _inputs(among_small: bool) -> Path:
    """A new copy each time, which no node has in its cache."""
    inputs = new_directory() / "inputs"
    inputs.mkdir()
    shutil.copy(_original(), inputs)
    if among_small:
        run("bash", "-c", MAKE_SMALL, cwd=inputs)
    run("chown", "--recursive", USER, inputs)
    return inputs


def _end(name: str, seconds: float, job: Job, its_sum: list[float], at_home: Path) -> None:
    require(its_sum == _sum(at_home), f"{at_home} differs from what the job had")
    shutil.rmtree(job.directory)
    figure(name, seconds)


def read(name: str, mode: str | None) -> None:
    start_nodes(NODE)
    inputs = _inputs(False)
    job = Job(NODE, mode, "began=$EPOCHREALTIME; sum=$(cksum <inputs/large)\n"
                          "echo $began $EPOCHREALTIME $sum", directory=inputs.parent)
    job.finish()
    began, ended, *its_sum = job.numbers()
    _end(name, ended - began, job, its_sum, inputs)


def write(name: str, mode: str | None) -> None:
    """Until the file is at home."""
    start_nodes(NODE)
    job = Job(NODE, mode, f"""
        mkdir out; out=$PWD/out; cd "$(mktemp -d)"; {MAKE_LARGE}; began=$EPOCHREALTIME
        dd if=large of="$out/large" bs=1M conv=fsync status=none
        echo $began $EPOCHREALTIME $({SUM})""")
    job.finish()
    began, ended, *its_sum = job.numbers()
    _end(name, ended - began, job, its_sum, job.directory / "out")


def _node(mount_only: bool) -> str:
    node = MOUNT_NODE if mount_only else NODE
    start_nodes(node, mount_only=mount_only)
    return node


@functools.cache
def _usual_start(node: str) -> float:
    def once() -> float:
        job = Job(node, "scratch", "echo $EPOCHREALTIME")
        job.finish()
        return job.numbers()[0] - job.submitted

    return statistics.median(once() for _ in range(REPEATS))


def stage_in(name: str, mount_only: bool, among_small: bool = False) -> None:
    """How much later the script starts than with no inputs."""
    node, inputs = _node(mount_only), _inputs(among_small)
    usual, before = _usual_start(node), logins()
    job = Job(node, "scratch", f"echo $EPOCHREALTIME; cd $SREGION_SCRATCH/inputs; {SUM}",
              "--stage-in=inputs", directory=inputs.parent)
    job.finish()
    began, *its_sum = job.numbers()
    require(not among_small or logins() > before, "the small files did not take the stream")
    _end(name, began - job.submitted - usual, job, its_sum, inputs)


def stage_out(name: str, mount_only: bool, among_small: bool = False) -> None:
    """From the script's end to the last change at home."""
    node, before = _node(mount_only), logins()
    job = Job(node, "overlay", f"""
        mkdir out; cd out; {MAKE_LARGE}; {MAKE_SMALL if among_small else ":"}
        {SUM}; echo $EPOCHREALTIME""")
    job.finish()
    *its_sum, ended = job.numbers()
    out = job.directory / "out"
    at_home = max(entry.stat().st_ctime for entry in os.scandir(out))
    require(not among_small or logins() > before, "the small files did not take the stream")
    _end(name, at_home - ended, job, its_sum, out)
