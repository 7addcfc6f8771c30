#!/usr/bin/python3 -B
"""An array of tasks that each write one line to two files, with and without sregion's plugins.

With the plugins, the tasks run on the twelve warm nodes of the pool htc, in three regions.
sregion's VMs run no job without its plugin, so the baseline is twelve static nodes. Rounds of both
take turns, so that a change in the machine's load falls on both. Each array has a new sandbox,
since Slurm's scheduler slows down with each ended job that it still keeps.

The column "empty" is the static nodes with /bin/true as PrologSlurmctld and Epilog: what Slurm
itself spends on the two hooks that sregion needs.
"""

import argparse
import collections
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from overhead import HOME, configure, run, sbatch, wait_for

POOL = "htc-southcentralus-[1-4],htc-westus2-[1-4],htc-eastus-[1-4]"
STATIC = [f"stock{number}" for number in range(1, 13)]
WORK = HOME / "array"
ENDINGS = Path("/var/log/slurm/jobcomp.log")
SCRIPT = "echo $SLURM_ARRAY_TASK_ID; echo $SLURM_ARRAY_TASK_ID >result-$SLURM_ARRAY_TASK_ID"
EMPTY_HOOKS = "PrologSlurmctld=/bin/true\nEpilog=/bin/true\n"
SETUPS = {"stock": (False, ""), "empty": (False, EMPTY_HOOKS), "sregion": (True, "")}
SANDBOX = Path(__file__).resolve().parents[2] / "contrib" / "sandbox"
WARM_UP_TASKS = 24  # one for each CPU
SETTLE_SECONDS = 6  # for what follows the last task: its events, and the clearing of nodes' marks


@dataclass
class Round:
    seconds: float
    cpu_seconds: float
    requests: collections.Counter[str]


def requests_so_far() -> collections.Counter[str]:
    table = run("sdiag").partition("statistics by user")[0]
    counts = re.findall(r"(?m)^\s+(\w+)\s+\(\s*\d+\) count:(\d+)", table)
    return collections.Counter({name: int(count) for name, count in counts})


def cpu_seconds_so_far() -> float:
    """Of all of the sandbox's processes but this one, with those that they have waited for."""
    ticks = 0
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            if status.parent.name != str(os.getpid()):
                ticks += sum(map(int, status.read_text().rpartition(")")[2].split()[11:15]))
        except OSError:
            pass
    return ticks / os.sysconf("SC_CLK_TCK")


def states_of(nodes: str) -> set[str]:
    return set(run("sinfo", "--noheader", f"--nodes={nodes}", "--format=%t").split())


def check_results(tasks: int, array: str) -> None:
    if ENDINGS.read_text().count("JobState=COMPLETED") != tasks:
        sys.exit(f"some tasks have failed:\n{ENDINGS.read_text()[-2000:]}")
    for task in range(tasks):
        for name in (f"slurm-{array}_{task}.out", f"result-{task}"):
            if (text := (WORK / name).read_text()) != f"{task}\n":
                sys.exit(f"{name} holds {text!r}")


def run_array(tasks: int, partition: str, nodes: str) -> Round:
    """From sbatch until the last node is free again."""
    shutil.rmtree(WORK, ignore_errors=True)
    run("mkdir", WORK, user="user1", group="user1")
    ENDINGS.write_text("")
    requests, cpu, began = requests_so_far(), cpu_seconds_so_far(), time.monotonic()
    array = sbatch(f"--partition={partition}", f"--array=0-{tasks - 1}", f"--chdir={WORK}",
                   f"--wrap={SCRIPT}")
    while ENDINGS.read_bytes().count(b"\n") < tasks:
        if time.monotonic() > began + 120 + tasks:
            sys.exit(f"the array has not ended:\n{run('squeue')}")
        time.sleep(0.05)
    polls = 1
    while states_of(nodes) != {"idle"}:
        polls += 1
        time.sleep(0.05)
    seconds = time.monotonic() - began
    cpu = cpu_seconds_so_far() - cpu
    time.sleep(SETTLE_SECONDS)
    requests = requests_so_far() - requests
    check_results(tasks, array)
    own = collections.Counter(REQUEST_STATS_INFO=1, REQUEST_NODE_INFO=polls,
                              REQUEST_PARTITION_INFO=polls)
    return Round(seconds, cpu, requests - own)


def measure(tasks: int, has_plugins: bool, settings: str = "") -> Round:
    """On a new sandbox's head node."""
    configure(4, has_plugins, settings)
    if has_plugins:
        run("scontrol", "update", f"nodename={POOL}", "state=power_up")
    else:
        run("testbed", "add-node", *STATIC)
    partition, nodes = ("htc", POOL) if has_plugins else ("onprem", ",".join(STATIC))
    wait_for(lambda: states_of(nodes) == {"idle"})
    run_array(WARM_UP_TASKS, partition, nodes)
    return run_array(tasks, partition, nodes)


def measure_in_sandbox(tasks: int, setup: str) -> Round:
    command = [SANDBOX, "--", Path(__file__).resolve(), f"--tasks={tasks}", f"--inside={setup}"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(done.returncode)
    seconds, cpu_seconds, requests = json.loads(done.stdout)
    print(f"  {setup}: {seconds:.2f} s", file=sys.stderr, flush=True)
    return Round(seconds, cpu_seconds, collections.Counter(requests))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--inside", choices=SETUPS, help="run one array in this sandbox")
    options = parser.parse_args()
    if options.inside:
        one = measure(options.tasks, *SETUPS[options.inside])
        print(json.dumps([one.seconds, one.cpu_seconds, one.requests]))
        return
    stock, empty, ours = zip(*([measure_in_sandbox(options.tasks, setup) for setup in SETUPS]
                               for _ in range(options.rounds)))

    def print_row(name, figure, target=""):
        before, floor, after = (statistics.median(map(figure, rounds))
                                for rounds in (stock, empty, ours))
        ratio = f"{after / before:.2f}" if before else ""
        print(f"{name:34}{before:8.2f}{floor:8.2f}{after:8.2f}{ratio:>7}{after - before:8.2f}"
              f"  {target}")

    print(f"{f'{options.tasks} tasks, median of {options.rounds}':34}"
          f"{'stock':>8}{'empty':>8}{'sregion':>8}{'ratio':>7}{'added':>8}  target")
    print_row("seconds", lambda one: one.seconds, "ratio at most 1.5")
    print_row("processor seconds", lambda one: one.cpu_seconds)
    print_row("requests per task", lambda one: one.requests.total() / options.tasks,
              "at most 2 added")
    for kind in sorted({kind for one in stock + empty + ours for kind in one.requests}):
        print_row(f"  {kind}", lambda one: one.requests[kind] / options.tasks)


if __name__ == "__main__":
    main()
