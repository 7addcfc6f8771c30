#!/usr/bin/python3 -B
"""How fast a job's files get home, beside what users do by hand.

Runs on the head node of a sandbox with --rtt. Every figure comes from a real job.
"""

import argparse
import contextlib
import re
import statistics
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable

from jobs import ADD_EXT4_DISK, Job, keep_nodes_up, logins, run, set_node_key, start_nodes
from staging_jobs import MOUNT_NODE, SPARE_NODE, STREAM_NODE, Timing, Tree, by_hand, by_sregion

FLAT, SPREAD = Tree(1, 300), Tree(30, 10)
COMMANDS = {
    "mv": "mv out $home",
    "rsync -a": "rsync -a out $home",
    "rclone": "rclone copy --config= --transfers 32 out $home/out",
    # With nothing to look up at home but the key, and with the cheapest exchange of keys.
    "tar | ssh": "tar -c out | ssh -F none -i ~/.ssh/id_ed25519 -o UserKnownHostsFile=none "
                 "-o KexAlgorithms=curve25519-sha256 10.0.0.4 tar -x -C $home",
}
SLOW = ("mv", "rsync -a", "rclone")
REPEATS = 3

Baselines = dict[str, Timing]


def show(name: str, value: float, unit: str = "s") -> None:
    print(f"  {name:<34}{value:10.2f} {unit}", flush=True)


def judge(name: str, ratio: float, least: float = 0, most: float = float("inf")) -> None:
    target = f"at least {least:g}" if least else f"at most {most:g}"
    print(f"  {name:<34}{ratio:10.2f}    target: {target}, "
          f"{'met' if least <= ratio <= most else 'MISSED'}", flush=True)


def median(measure: Callable[[], Timing]) -> Timing:
    runs = [measure() for _ in range(REPEATS)]
    return Timing(statistics.median(timing.delivery for timing in runs),
                  statistics.median(timing.job for timing in runs))


def compare(ours: Timing, slow: Baselines, targets: dict[str, float]) -> None:
    show("sregion", ours.delivery)
    for name, timing in slow.items():
        show(name, timing.delivery)
        if name in targets:
            judge(f"{name} / sregion", timing.delivery / ours.delivery, least=targets[name])


def streamed(tree: Tree) -> Timing:
    """A node that falls back to the mount says so, which fails the job's figure."""
    before = logins()
    timing = by_sregion(STREAM_NODE, tree)
    if logins() == before:
        sys.exit(f"{STREAM_NODE} did not use the stream route")
    return timing


def stream(slow: Baselines) -> None:
    """300 files of 4 KiB in one directory, stream route"""
    ours = median(lambda: streamed(FLAT))
    bare = median(lambda: by_hand(SPARE_NODE, FLAT, COMMANDS["tar | ssh"]))
    compare(ours, slow, {"mv": 50})
    show("tar | ssh", bare.delivery)
    judge("sregion / tar | ssh", ours.delivery / bare.delivery, most=2)
    show("whole job that does nothing", statistics.median(
        Job(SPARE_NODE, "shared", "true").finish() for _ in range(REPEATS)))
    show("whole job, sregion", ours.job)
    if slow:
        show("whole job, with mv", slow["mv"].job)
        judge("whole job, mv / sregion", slow["mv"].job / ours.job, least=25)


def spread(slow: Baselines) -> None:
    """300 files over 30 directories, mount route"""
    compare(median(lambda: by_sregion(MOUNT_NODE, SPREAD)), slow, {"mv": 15, "rclone": 1})


def flat(slow: Baselines) -> None:
    """300 files in one directory, mount route"""
    compare(by_sregion(MOUNT_NODE, FLAT), slow, {"mv": 2})


def watch_memory(peaks: dict[str, float], done: threading.Event) -> None:
    """Keeps the most megabytes that any one process of each of those names has had."""
    while not done.wait(0.2):
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                name = (process / "comm").read_text().strip()
                if name in peaks and (
                        peak := re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())):
                    peaks[name] = max(peaks[name], int(peak[1]) * 1024 / 1e6)


def many(_: Baselines) -> None:
    """10,000 and 100,000 files of 4 KiB, 1,000 in a directory, stream route"""
    peaks, done = {"sregion-step": 0.0, "sregion-receive": 0.0}, threading.Event()
    threading.Thread(target=watch_memory, args=(peaks, done), daemon=True).start()
    few = median(lambda: streamed(Tree(10, 1000))).delivery
    more = streamed(Tree(100, 1000)).delivery
    done.set()
    show("10,000", few)
    show("100,000", more)
    judge("100,000 / 10,000", more / few, most=12)
    for name, megabytes in peaks.items():
        if not megabytes:
            sys.exit(f"no process named {name} was seen")
        judge(f"{name}, MB", megabytes, most=100)


def compare_with_disk(kind: str) -> None:
    job = Job(SPARE_NODE, "overlay", f"""
        [[ $(findmnt -no FSTYPE -T "$TMPDIR" | tail -n 1) == {kind} ]]
        for round in {{1..15}}; do for place in "$TMPDIR" "$PWD"; do (
            cd "$place"; mkdir $round; cd $round; began=$EPOCHREALTIME
            {Tree(1, 3000).script()}
            printf '%s\\n' $began $EPOCHREALTIME
        ) done; done
        rm -r {{1..15}}""")
    job.finish()
    stamps = job.numbers()
    seconds = [end - began for began, end in zip(stamps[::2], stamps[1::2])]
    local, ours = statistics.median(seconds[::2]), statistics.median(seconds[1::2])
    show(kind, local * 1000, "ms")
    show(f"overlay on {kind}", ours * 1000, "ms")
    judge(f"overlay / {kind}", ours / local, most=1.5)


def overlay(_: Baselines) -> None:
    """A job makes 3,000 files of 4 KiB in a directory of its own"""
    compare_with_disk("tmpfs")
    run("azsim", "exec", SPARE_NODE, "bash", "-ec", ADD_EXT4_DISK)
    compare_with_disk("ext4")
    run("azsim", "exec", SPARE_NODE, "umount", "--lazy", "/mnt/resource")


ROWS = {row.__name__: row for row in (stream, spread, flat, many, overlay)}
SLOW_TREES = {"stream": FLAT, "flat": FLAT, "spread": SPREAD}


def slow_baselines(trees: set[Tree]) -> dict[Tree | None, Baselines]:
    """These only wait, so they run side by side."""
    with ThreadPoolExecutor(2 * len(SLOW)) as pool:
        started = {tree: {name: pool.submit(by_hand, node, tree, COMMANDS[name]) for name in SLOW}
                   for tree, node in zip(trees, (MOUNT_NODE, SPARE_NODE))}
    return {tree: {name: job.result() for name, job in jobs.items()}
            for tree, jobs in started.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help=f"leave out {', '.join(SLOW)}")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}")
    args = parser.parse_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    rows = args.rows or list(ROWS)
    keep_nodes_up()
    # Only with a named host does a job log in while it starts.
    set_node_key("stream_host", "10.0.0.4")
    start_nodes(STREAM_NODE)
    start_nodes(MOUNT_NODE, SPARE_NODE, mount_only=True)
    print("Home is mounted as",
          run("azsim", "exec", MOUNT_NODE, "findmnt", "-no", "FSTYPE", "/home"), end="", flush=True)
    trees = {SLOW_TREES[row] for row in rows if row in SLOW_TREES and not args.quick}
    slow = slow_baselines(trees)
    for row in rows:
        print(ROWS[row].__doc__, flush=True)
        ROWS[row](slow.get(SLOW_TREES.get(row), {}))


if __name__ == "__main__":
    main()
