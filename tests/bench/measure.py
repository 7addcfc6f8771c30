#!/usr/bin/python3 -B
"""Runs parts of remote.py on the head node of a sandbox with --rtt, and prints their figures."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Callable

from far import checkpoints, daemon, large_files, small_files, software
from jobs import keep_nodes_up, set_node_key, start_nodes

PARTS: dict[str, Callable[[], None]] = {
    "numpy": partial(software.by_default, "numpy", "htc-eastus-1"),
    "stack": partial(software.by_default, "stack", "htc-eastus-2"),
    "small": small_files.loop_by_default,
    "small.mount": small_files.loop_by_mount,
    "tar": small_files.extract_by_default,
    "checkpoint": partial(checkpoints.both_ways, "", "westus2", None),
    "checkpoint.home": partial(checkpoints.both_ways, ".home", "southcentralus", None),
    "checkpoint.shared": partial(checkpoints.both_ways, ".shared", "westus2", "shared"),
    "writes": daemon.writes,
    "creates": daemon.creates,
    "many": daemon.many,
    "tcp": large_files.tcp,
    "read": partial(large_files.read, "read", None),
    "read.shared": partial(large_files.read, "read.shared", "shared"),
    "write": partial(large_files.write, "write", None),
    "write.shared": partial(large_files.write, "write.shared", "shared"),
    "in": partial(large_files.stage_in, "in", False),
    "in.mount": partial(large_files.stage_in, "in.mount", True),
    "in.mixed": partial(large_files.stage_in, "in.mixed", False, True),
    "out": partial(large_files.stage_out, "out", False),
    "out.mount": partial(large_files.stage_out, "out.mount", True),
    "out.mixed": partial(large_files.stage_out, "out.mixed", False, True),
}
# These only wait for the network, so they run side by side, each on the node that it is given.
WAITING_PARTS: dict[str, Callable[[str], None]] = {
    "stack.shared": partial(software.by_shared, "stack"),
    "numpy.shared": partial(software.by_shared, "numpy"),
    "tar.shared": lambda node: small_files.extract("tar.shared", node, "shared"),
    "small.shared": small_files.loop_by_shared,
}


def _run_side_by_side(parts: list[str]) -> None:
    nodes = [f"hpc-eastus-{number + 1}" for number in range(len(parts))]
    start_nodes(*nodes)
    if {"stack.shared", "numpy.shared"} & set(parts):
        software.install()
    with ThreadPoolExecutor(len(WAITING_PARTS)) as pool:
        list(pool.map(lambda part, node: WAITING_PARTS[part](node), parts, nodes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE",
                        help="a key of [node]")
    parser.add_argument("parts", nargs="+", choices=[*PARTS, *WAITING_PARTS])
    args = parser.parse_args()
    set_node_key("stream_host", None)
    for setting in args.set:
        set_node_key(*setting.split("=", 1))
    keep_nodes_up()
    for part in args.parts:
        if part in PARTS:
            PARTS[part]()
    _run_side_by_side([part for part in args.parts if part in WAITING_PARTS])


if __name__ == "__main__":
    main()
