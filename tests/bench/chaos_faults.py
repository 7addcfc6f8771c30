"""The faults of the chaos run, and the record of them that the checks need."""

import contextlib
import json
import math
import os
import random
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable

REGIONS = {"htc": ["southcentralus", "westus2", "eastus"], "hpc": ["westus2", "eastus"]}
CLOUD_FAULTS = ["capacity", "quota", "throttle", "server-error", "lost-reply", "no-boot",
                "slow-delete", "delete-fails", "list-fails"]


@dataclass
class Node:
    address: str
    flags: set[str]

    @property
    def is_up(self) -> bool:
        return not self.flags & {"POWERING_UP", "POWERING_DOWN", "POWERED_DOWN", "POWER_DOWN"}


@dataclass
class Outage:
    region: str | None
    began: float
    due: float
    ended: float = math.inf


@dataclass
class Damage:
    lost_vms: list[tuple[str, float, str]] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)
    reconcile_rests_until: float = 0
    unused_strikes: int = 0


def run(*argv: str) -> str:
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def succeeds(*argv: str) -> bool:
    return subprocess.run(argv, capture_output=True).returncode == 0


def ask_slurm(*argv: str) -> str:
    """Waits through a restart of slurmctld."""
    for _ in range(30):
        with contextlib.suppress(subprocess.CalledProcessError):
            return run(*argv)
        time.sleep(1)
    return run(*argv)


def cloud() -> Any:
    return json.loads(run("azsim", "state"))


def slurm_nodes() -> dict[str, Node]:
    lines = ask_slurm("scontrol", "show", "nodes", "--oneliner").splitlines()
    # The first of each key, since a Reason may have any words.
    rows = [dict(reversed([word.partition("=")[::2] for word in line.split()])) for line in lines]
    return {row["NodeName"]: Node(row.get("NodeAddr", ""), set(row["State"].split("+")))
            for row in rows if "NodeName" in row}


def region_of(node: str) -> str:
    return node.split("-")[1]


def add_fault(kind: str, region: str | None, count: int | None = None) -> None:
    run("azsim", "fault", kind, *(["--region", region] if region else []),
        *(["--count", str(count)] if count else []))


def break_cloud(dice: random.Random, _: Damage) -> str:
    kind = dice.choice(CLOUD_FAULTS)
    add_fault(kind, None if kind == "list-fails" else dice.choice(REGIONS["htc"]),
              dice.randint(1, 3))
    return kind


def our_programs() -> list[int]:
    found = subprocess.run(["pgrep", "--full", "sregion(-resume |-suspend | reconcile)"],
                           capture_output=True, text=True).stdout
    return [int(pid) for pid in found.split()]


def kill_program(dice: random.Random, _: Damage) -> str:
    """Waits for one to be at work, and prefers resume and suspend to the frequent reconcile."""
    pause = dice.random()
    while not our_programs():
        time.sleep(0.1)
    time.sleep(pause)
    while not (programs := our_programs()):
        time.sleep(0.1)
    with contextlib.suppress(ProcessLookupError):
        os.kill(programs[0], signal.SIGKILL)
    return "killed program"


def restart_slurmctld(*_: object) -> str:
    subprocess.run(["testbed", "restart"], check=True)
    return "restarted slurmctld"


def reconfigure(*_: object) -> str:
    ask_slurm("scontrol", "reconfigure")
    return "reconfigure"


def lose_state(*_: object) -> str:
    for path in Path("/var/lib/sregion").iterdir():
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)  # a program may be writing there
        else:
            path.unlink(missing_ok=True)
    return "lost state"


def pick_vm(dice: random.Random, fits: Callable[[Any], bool]) -> Any:
    share = dice.random()
    vms = [vm for vm in cloud()["vms"] if vm["state"] == "running" and fits(vm)]
    return vms[int(share * len(vms))] if vms else None


def take_vm(vm: Any, how: str, damage: Damage) -> bool:
    """False if it has gone meanwhile."""
    argv = {"stop": ["stop", vm["name"]], "evict": ["evict", vm["name"], "--notice", "0"],
            "delete": ["request", "DELETE", f"Microsoft.Compute/virtualMachines/{vm['name']}"]}
    damage.lost_vms.append((vm["name"], time.time(), how))
    is_taken = succeeds("azsim", *argv[how])
    damage.lost_vms.append((vm["name"], time.time(), how))  # it may have been a newer VM
    return is_taken


def lose_vm(dice: random.Random, damage: Damage) -> str:
    how = dice.choice(["stop", "delete"])
    vm = pick_vm(dice, lambda _: True)
    return "lost VM" if vm and take_vm(vm, how, damage) else "missed"


def evict(dice: random.Random, damage: Damage) -> str:
    vm = pick_vm(dice, lambda vm: bool(vm["spot"]))
    return "eviction" if vm and take_vm(vm, "evict", damage) else "missed"


def comes_true(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(1)
    return True


def reuse_address(dice: random.Random, damage: Damage) -> str:
    """Deletes a busy node's VM and starts a neighbour, between two runs of reconcile."""
    nodes = slurm_nodes()
    spare = {region_of(name): name for name, node in nodes.items()
             if node.flags == {"IDLE", "CLOUD", "POWERED_DOWN"}}
    busy = {name for name, node in nodes.items() if node.is_up and "IDLE" not in node.flags}
    vm = pick_vm(dice, lambda vm: vm["name"] in busy and vm["location"] in spare)
    if not vm:
        return "missed"
    damage.reconcile_rests_until = time.monotonic() + 15

    def owners() -> list[str]:
        return [other["name"] for other in cloud()["vms"] if other["ip"] == vm["ip"]]

    if not take_vm(vm, "delete", damage):
        return "missed"
    comes_true(lambda: vm["name"] not in owners(), 5)
    succeeds("scontrol", "update", f"nodename={spare[vm['location']]}", "state=power_up")
    is_reused = comes_true(lambda: bool(set(owners()) - {vm["name"]}), 5)
    return "reused address" if is_reused else "lost VM"


def cut_off_home(dice: random.Random, damage: Damage) -> str:
    kind = dice.choice(["home-down", "home-hang"])
    region, seconds = dice.choice([None, *REGIONS["htc"]]), dice.uniform(5, 25)
    end_outage(damage, at_once=True)
    damage.outages.append(Outage(region, time.time(), time.time() + seconds))
    add_fault(kind, region)
    return kind


def end_outage(damage: Damage, at_once: bool = False) -> None:
    outage = damage.outages[-1] if damage.outages else None
    if not outage or outage.ended < math.inf or not (at_once or time.time() > outage.due):
        return
    others = [fault for fault in cloud()["faults"] if fault["count"]]
    run("azsim", "clear")
    outage.ended = time.time()
    for fault in others:
        add_fault(fault["kind"], fault["region"], fault["count"])


def start_stopped_holders() -> None:
    """As an admin must: a stopped VM that may have unsent output waits for a person."""
    stopped = {vm["name"] for vm in cloud()["vms"] if vm["state"] in ("stopped", "deallocated")}
    for held in json.loads(ask_slurm("sregion", "held", "--json"))["held"] if stopped else []:
        if held["node"] in stopped:
            succeeds("sregion", "held", "--retry", str(held["job"]))


def end_all(damage: Damage) -> None:
    end_outage(damage, at_once=True)
    damage.unused_strikes = sum(fault["count"] for fault in cloud()["faults"])
    run("azsim", "clear")


Fault = Callable[[random.Random, Damage], str]
FAULTS: list[Fault] = [*11 * [break_cloud], *4 * [kill_program], *2 * [reuse_address],
                       *2 * [reconfigure], *2 * [lose_vm], evict, cut_off_home, restart_slurmctld,
                       lose_state]
