#!/usr/bin/python3
"""Starting, stopping and reconciling many nodes, beside the least time that Azure's limits allow.

Runs on a sandbox's head node. Slurm has the nodes starting or stopping, but this program runs
resume and suspend in its place, to choose how the work is split. The VMs run nothing.
"""

import argparse
import contextlib
import datetime
import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "contrib"))
from azsim.client import command as azsim  # noqa: E402

REGIONS = ["southcentralus", "westus2", "eastus"]
CONF = Path("/etc/slurm/sregion.conf")
SLURM_CONF = Path("/etc/slurm/sregion-slurm.conf")
LOG = Path("/var/log/sregion/sregion.log")
LIBEXEC = Path(re.findall(r"(?m)^ResumeProgram=(.*)", SLURM_CONF.read_text())[0]).parent
HOSTS = Path("/etc/hosts")
OWN_HOSTS = HOSTS.read_text()
OPEN_LEDGER = Path("/var/lib/sregion/usage/open")
DISKS_LISTED = Path("/var/lib/sregion/disks.json")
SINGLE = "(virtualMachines|Interfaces|operations|A)/"
BUCKET, REFILL = 200, 10
ZONE_WRITES = 60

Request = dict[str, Any]


def run(*argv: str) -> str:
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 600
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("gave up waiting; see " + str(LOG))
        time.sleep(0.5)


def show(what: str, value: float, unit: str, beside: str = "") -> None:
    print(f"  {what:<50} {value:9.{0 if isinstance(value, int) else 2}f} {unit:<3} {beside}",
          flush=True)


def configure(count: int) -> list[str]:
    """Gives pool htc that many nodes, for which slurmctld runs no program, and names them."""
    text = re.sub(r"(?s)(\[pool htc\].*?max_nodes = )\d+", rf"\g<1>{-(-count // 3)}",
                  CONF.read_text(), count=1)
    CONF.write_text(re.sub(r"(?m)^(resume_timeout|idle_time) = .*", r"\1 = 1h", text))
    run("testbed", "configure")
    text = SLURM_CONF.read_text()
    for program in ("resume", "suspend"):
        real, stand_in = LIBEXEC / f"sregion-{program}", Path(f"/etc/slurm/hpc-{program}")
        stand_in.write_text(f'#!/bin/sh\ncase $1 in *htc*) ;; *) exec {real} "$@" ;; esac\n')
        stand_in.chmod(0o755)
        text = text.replace(str(real), str(stand_in))
    SLURM_CONF.write_text(text)
    run("testbed", "restart")
    nodes = [f"htc-{REGIONS[n % 3]}-{n // 3 + 1}" for n in range(count)]
    # slurmctld may ping nodes that were just forced down, and stalls on each name that is unknown.
    HOSTS.write_text(OWN_HOSTS + "".join(f"127.0.0.1 {node}\n" for node in nodes))
    return nodes


def fold(nodes: list[str]) -> str:
    return run("scontrol", "show", "hostlistsorted", ",".join(nodes)).strip()


def tell_slurm(nodes: list[str], state: str, awaited: str) -> None:
    hosts = fold(nodes)
    run("scontrol", "update", f"nodename={hosts}", f"state={state}")
    wait_until(lambda: len(re.findall(awaited, run("scontrol", "show", "node", hosts)))
               == len(nodes))


def start_in_slurm(nodes: list[str]) -> None:
    tell_slurm(nodes, "power_up", "POWERING_UP")


def stop_in_slurm(nodes: list[str]) -> None:
    tell_slurm(nodes, "power_down_force", "POWER(?:ING|ED)_DOWN")


def megabytes(pid: int, kind: str) -> float:
    """Rss is all that it has in memory. In Pss, processes divide the pages that they share."""
    with contextlib.suppress(OSError, IndexError):
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        return int(re.findall(rf"(?m)^{kind}: +(\d+)", rollup)[0]) * 1024 / 1e6
    return 0


@dataclass
class Burst:
    began: float
    ended: float = 0
    peak: float = 0
    largest: float = 0
    requests: list[Request] = field(default_factory=list)

    def accepted(self, method: str, path: str) -> list[float]:
        return [r["time"] for r in self.requests
                if r["method"] == method and path in r["path"] and r["status"] < 300]


def run_programs(program: str, nodes: list[str], programs: int = 1,
                 meanwhile: Callable[[float], None] = lambda _: None) -> Burst:
    lists = [fold(nodes[n::programs]) for n in range(programs)]
    burst = Burst(time.time())
    children = [subprocess.Popen([LIBEXEC / f"sregion-{program}", hosts]) for hosts in lists]
    while running := [child for child in children if child.poll() is None]:
        burst.peak = max(burst.peak, sum(megabytes(child.pid, "Pss") for child in running))
        burst.largest = max(burst.largest, *(megabytes(child.pid, "Rss") for child in running))
        meanwhile(time.time() - burst.began)
        # Programs that have yet to hand their nodes over make a short peak.
        time.sleep(0.02 if time.time() - burst.began < 2 else 0.5)
    burst.ended = time.time()
    if any(child.returncode for child in children):
        sys.exit(f"{program} failed:\n" + "".join(re.findall(".*error:.*\n", LOG.read_text())[:5]))
    burst.requests = [r for r in azsim("state")["requests"]
                      if r["time"] >= burst.began and r["service"] == "management"]
    return burst


def logged(pattern: str) -> dict[str, float]:
    """When each node last had such a line."""
    lines = re.findall(rf"(?m)^(\S+) \S+ node=(\S+) .*: {pattern}", LOG.read_text())
    return {node: datetime.datetime.fromisoformat(when).timestamp() for when, node in lines}


def report(burst: Burst, method: str, count: int) -> None:
    accepted = burst.accepted(method, "virtualMachines/")
    took, floor = max(accepted) - burst.began, (len(accepted) - BUCKET) / REFILL
    if len(accepted) < count:
        sys.exit(f"only {len(accepted)} of {count} were accepted")
    reads = [r for r in burst.requests if r["method"] == "GET"]
    own = [r for r in reads if re.search(SINGLE, r["path"])]
    throttled = sum(r["status"] == 429 for r in burst.requests)
    show(f"last {method} accepted", took, "s",
         f"{took / floor:.3f} x the floor of {floor:.1f} s (target 1.05)" if floor > 0 else "")
    show("first accepted", min(accepted) - burst.began, "s")
    show("all done", burst.ended - burst.began, "s")
    show("memory of the largest program (RSS)", burst.largest, "MB", "(target 50)")
    show("memory of all programs together (PSS)", burst.peak, "MB", "(target 50)")
    show("answered 429", 100 * throttled / len(burst.requests), "%", "(target 1)")
    show("reads of pages", len(reads) - len(own), "")
    show("reads of single resources", len(own), "")
    show("connections", len({r["peer_port"] for r in burst.requests}), "",
         f"for {len(burst.requests)} requests")


def report_addresses() -> None:
    told = logged("address ")
    waits = [told[nic["vm"]] - nic["created"] for nic in azsim("state")["nics"]
             if nic["vm"].startswith("htc")]
    show("from a NIC to its address in Slurm, at most", max(waits), "s",
         f"(target 5); median {statistics.median(waits):.2f}")


def clear_away(nodes: list[str], programs: int = 1) -> Burst:
    stop_in_slurm(nodes)
    burst = run_programs("suspend", nodes, programs)
    state = azsim("state")
    if left := [each["name"] for kind in ("vms", "nics", "disks", "records")
                for each in state[kind]]:
        sys.exit(f"left behind: {left[:10]}")
    wait_until(lambda: "POWERING_DOWN" not in run("scontrol", "show", "nodes"))
    return burst


def let_limits_refill() -> None:
    time.sleep(BUCKET / REFILL)


def up_and_down(count: int, programs: int) -> None:
    print(f"{count} nodes over three regions, in {programs} program(s)")
    nodes = configure(count)
    submitted: list[float] = []

    def submit_small_job(elapsed: float) -> None:
        if programs > 1 and elapsed > count / 100 and not submitted:
            submitted.append(time.time())
            run("sbatch", "--partition=hpc", "--nodes=2", "--chdir=/tmp", "--wrap=true")

    start_in_slurm(nodes)
    burst = run_programs("resume", nodes, programs, submit_small_job)
    report(burst, "PUT", count)
    report_addresses()
    show("from the last VM to all names checked", burst.ended - max(logged("VM created").values()),
         "s", f"with {len(burst.accepted('PUT', '/A/'))} records written")
    if submitted:
        waited = max(burst.accepted("PUT", "/hpc-")) - submitted[0]
        rest = max(burst.accepted("PUT", "/htc-")) - submitted[0]
        show("from sbatch of a 2-node job to its last PUT", waited, "s",
             f"{waited / rest:.2f} x the rest of the burst")
        run("scancel", "--partition=hpc")
        stop_in_slurm([vm["name"] for vm in azsim("state")["vms"] if "hpc" in vm["name"]])
        wait_until(lambda: len(azsim("state")["vms"]) == count)
    report(clear_away(nodes, programs), "DELETE", count)


def one_after_another(count: int) -> None:
    print("Baseline: one create after another, with a wait for each")
    nodes = configure(count)[:10]
    start_in_slurm(nodes)
    began = time.time()
    for node in nodes:
        run(str(LIBEXEC / "sregion-resume"), node)
    each = (time.time() - began) / len(nodes)
    show(f"each of {len(nodes)}", each, "s", f"so {each * count:.0f} s for {count}")
    clear_away(nodes)


def without_autoregistration(count: int) -> None:
    count = count * 13 // 100
    print(f"{count} nodes without autoregistration")
    azsim("set", changes={"autoregistration": "no"})
    nodes = configure(count)
    start_in_slurm(nodes)
    for method, burst in (("PUT", run_programs("resume", nodes)), ("DELETE", clear_away(nodes))):
        times = burst.accepted(method, "/A/")
        floor = max(1, (count - 1) // ZONE_WRITES * 60)
        throttled = sum(r["status"] == 429 for r in burst.requests)
        show(f"from the first record's {method} to the last", times[-1] - times[0], "s",
             f"{(times[-1] - times[0]) / floor:.3f} x the floor of {floor} s; {throttled} x 429")
    azsim("set", changes={"autoregistration": "yes"})


def plant_as_if_resumed(node: str) -> None:
    """With its entry in the usage ledger. Resume itself would take eight minutes for 5,000."""
    region, now = node.split("-")[1], int(time.time())
    azsim("plant", name=node, region=region, tags={
        "sregion_cluster": "sandbox", "sregion_node": node, "sregion_created": str(now)})
    entry = OPEN_LEDGER / node
    entry.write_text(json.dumps({
        "node": node, "pool": "htc", "region": region, "size": "Standard_F2s_v2", "began": now,
        "currency": "USD", "price": 0.1, "format": 1}) + "\n")
    entry.chmod(0o600)
    shutil.chown(entry, "slurm", "slurm")


def make_sound_nodes(count: int) -> None:
    """All have a VM, an address and a name, so that there is nothing to repair."""
    nodes = configure(count)
    have = {vm["name"] for vm in azsim("state")["vms"]}
    new = [node for node in nodes if node not in have]
    start_in_slurm(new)
    for node in new:
        plant_as_if_resumed(node)
    wait_until(lambda: all(vm["state"] == "running" for vm in azsim("state")["vms"]))
    vms = azsim("state")["vms"]
    for some in (vms[n:n + 500] for n in range(0, count, 500)):
        run("scontrol", "update", "nodename=" + ",".join(vm["name"] for vm in some),
            "nodeaddr=" + ",".join(vm["ip"] for vm in some))


def time_reconcile(what: str, pause: int = 10) -> float:
    time.sleep(pause)  # the limits refill, as between the timer's runs
    began, before = time.time(), resource.getrusage(resource.RUSAGE_CHILDREN)
    if repairs := re.findall("htc-.*", run("sregion", "reconcile")):
        sys.exit(f"reconcile found something to do: {repairs[0]}")
    took, after = time.time() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    if any(r["time"] >= began and re.search(SINGLE, r["path"]) for r in azsim("state")["requests"]):
        sys.exit("reconcile had doubts, and read single resources")
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    show(what, took, "s", f"{cpu:.2f} s of it its own CPU")
    return took


def make_disks_due() -> None:
    """As if nine of the timer's runs had passed."""
    stored = json.loads(DISKS_LISTED.read_text())
    stored["value"]["listed_ms"] -= 10 * 60 * 1000
    DISKS_LISTED.write_text(json.dumps(stored))


def reconcile(count: int) -> None:
    print("sregion reconcile")
    run("sregion", "reconcile")  # the first fetches the prices
    run("install", "--directory", "--owner=slurm", "--group=slurm", str(OPEN_LEDGER))
    make_sound_nodes(count // 2)
    few = statistics.median(time_reconcile(f"{count // 2} nodes") for _ in range(3))
    make_sound_nodes(count * 5)
    usual = time_reconcile(f"{count * 5} nodes, a run that lists NICs")
    make_disks_due()
    tenth = time_reconcile(f"{count * 5} nodes, the one run in ten that lists disks", pause=60)
    DISKS_LISTED.unlink()
    first = time_reconcile(f"{count * 5} nodes, a first run, which lists both", pause=60)
    show("ten times the nodes take, in the slower of the timer's runs", max(usual, tenth) / few,
         "x", f"(target 12); a first run {first / few:.1f} x")


# Reconcile is last, since it leaves its VMs.
ROWS: dict[str, Callable[[int], None]] = {
    "loop": one_after_another,
    "one": lambda count: up_and_down(count, 1),
    "twenty": lambda count: up_and_down(count, 20),
    "dns": without_autoregistration,
    "reconcile": reconcile,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--row", choices=ROWS, action="append", help="run only this one")
    parser.add_argument("--nodes", type=int, default=1000)
    arguments = parser.parse_args()
    os.chdir("/")
    azsim("set", changes={"guests": "no"})
    for number, row in enumerate(row for row in ROWS if row in (arguments.row or ROWS)):
        if number:
            let_limits_refill()
        ROWS[row](arguments.nodes)


if __name__ == "__main__":
    main()
