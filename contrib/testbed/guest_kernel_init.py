"""The guest kernel's init: becomes the head node, and runs the command."""

import contextlib
import glob
import os
import pickle
import signal
import sys
import threading
import tty
from pathlib import Path

from . import channel, command, head, image, layout, linux

# A process that the kernel cannot kill may keep the command's output open.
DRAIN_SECONDS = 10


def _mount_system() -> None:
    linux.mount("proc", "/proc", "proc")
    linux.mount("sysfs", "/sys", "sysfs")
    linux.mount("devtmpfs", "/dev", "devtmpfs")
    Path("/dev/pts").mkdir()
    linux.mount("devpts", "/dev/pts", "devpts")
    # The host's image is part of our root already.
    layout.IMAGE.mkdir()
    image.bind_host_root()


def _open_link(pattern: str) -> channel.Channel:
    linux.wait_for(lambda: glob.glob(pattern), "the link to the host")
    descriptor = os.open(glob.glob(pattern)[0], os.O_RDWR | os.O_NOCTTY)
    if os.isatty(descriptor):
        tty.setraw(descriptor)
    return channel.Channel(descriptor)


def _take_input(link: channel.Channel) -> None:
    reader, writer = os.pipe()
    os.dup2(reader, 0)

    def copy() -> None:
        for _, data in link.messages():
            if not data:
                break
            channel.write_all(writer, data)
        os.close(writer)

    threading.Thread(target=copy, daemon=True).start()
    # Asks the host for it.
    link.send(channel.STDIN, b"")


def _send_output(link: channel.Channel, stream: int) -> threading.Thread:
    reader, writer = os.pipe()
    os.dup2(writer, stream)
    os.close(writer)
    return link.forward(reader, stream)


def _be_head_node(link: channel.Channel) -> int:
    plan, wanted = pickle.loads(layout.HANDOVER.read_bytes())
    try:
        head.start(plan, wanted.host_directories)
    except (linux.SandboxError, OSError, LookupError) as error:
        print(f"sandbox: {error}", file=sys.stderr, flush=True)
        return command.FAILED_TO_START
    _take_input(link)
    return command.run(wanted)


def _shut_down(host_files: int, senders: list[threading.Thread]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    # Not sync(), which would wait for an NFS server that a test has stopped.
    linux.sync_file_system(host_files)
    for stream in (channel.STDOUT, channel.STDERR):
        os.close(stream)
    for sender in senders:
        sender.join(DRAIN_SECONDS)


def main() -> None:
    os.environ.update(layout.DAEMON_ENVIRONMENT)
    _mount_system()
    host_files = os.open("/", os.O_RDONLY)
    link = _open_link(sys.argv[1])
    senders = [_send_output(link, stream) for stream in (channel.STDOUT, channel.STDERR)]
    status = _be_head_node(link)
    _shut_down(host_files, senders)
    link.send(channel.STATUS, bytes([status]))
    threading.Event().wait()
