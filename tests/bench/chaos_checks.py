"""What must hold during the chaos run, and of each job and resource at its end."""

import collections
import math
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chaos_faults import Damage, Node, ask_slurm, cloud, region_of, run, slurm_nodes

HOME = Path("/home/user1/chaos")
LOG = Path("/var/log/sregion/sregion.log")
VM_LOGS = Path("/var/log/sandbox/vms")
PLACEHOLDER = "255.255.255.255"
ENDED = {"COMPLETED", "FAILED", "NODE_FAIL", "CANCELLED", "TIMEOUT"}
UNDELIVERED = 75 << 8
# From the end of an outage until every VM has its home back, on a busy host.
OUTAGE_LAG = 10
# Reconcile passes over a node that resume works on, which may wait a minute for the zone.
REPAIR_SECONDS, REPAIR_RUNS = 90, 5


@dataclass
class Job:
    number: int
    pool: str
    regions: list[str]
    nodes: int
    may_requeue: bool
    seconds: int
    mode: str | None
    id: str = ""

    def script(self) -> str:
        """The VM's syslog tells of each run, whatever becomes of home and of the VM."""
        say = f'logger "chaos {self.number} ${{SLURM_RESTART_COUNT:-0}} $SLURM_JOB_NODELIST'
        return (f'set -e; {say} began $(date +%s)"; sleep {self.seconds}; '
                f'echo "$SLURM_JOB_NODELIST" >result-{self.number}; echo done; '
                f'{say} ended $(date +%s)"')


@dataclass
class Ending:
    """A job as Slurm has it."""
    state: str
    nodelist: str
    status: int
    restarts: int
    began: float
    ended: float
    comment: str


@dataclass
class Run:
    """One run of a job's script, as its VM saw it."""
    host: str
    restarts: int
    nodelist: str
    began: float
    has_ended: bool = False


def endings() -> dict[str, Ending]:
    fields = "JobID:|,State:|,NodeList:|,exit_code:|,RestartCnt:|,StartTime:|,EndTime:|,Comment:"
    lines = ask_slurm("env", "SLURM_TIME_FORMAT=%s", "squeue", "--noheader", "--all",
                      "--states=all", f"--Format={fields}").splitlines()
    rows = [line.split("|", 7) for line in lines]
    return {row[0]: Ending(row[1], row[2], int(row[3]), int(row[4]),
                           float(row[5]) if row[5].isdigit() else 0,
                           float(row[6]) if row[6].isdigit() else 0, row[7]) for row in rows}


def runs() -> dict[int, list[Run]]:
    found: dict[int, list[Run]] = collections.defaultdict(list)
    for log in VM_LOGS.glob("*/syslog"):
        for number, restarts, nodelist, event, when in re.findall(
                r"chaos (\d+) (\d+) (\S+) (began|ended) (\d+)", log.read_text(errors="replace")):
            if event == "began":
                found[int(number)].append(Run(log.parent.name, int(restarts), nodelist, int(when)))
            else:
                next(each for each in reversed(found[int(number)])
                     if each.host == log.parent.name).has_ended = True
    return found


def hosts(nodelist: str) -> list[str]:
    return run("scontrol", "show", "hostnames", nodelist).split() if "[" in nodelist else [nodelist]


def shared(pairs: list[tuple[str, str]]) -> list[str]:
    """Describes each address that more than one name has."""
    names = collections.defaultdict(list)
    for name, address in sorted(pairs):
        names[address].append(name)
    return [f"{' and '.join(some)} have {address}" for address, some in names.items()
            if len(some) > 1]


class Watch:
    """Looks at Slurm and the cloud while the run goes on."""

    def __init__(self) -> None:
        self.problems: set[str] = set()
        self.reconciles = 0  # that succeeded
        self._first_seen: dict[str, tuple[float, int]] = {}

    def look(self) -> None:
        before, state, nodes = slurm_nodes(), cloud(), slurm_nodes()
        self.problems.update(f"in Slurm, {text}" for text in shared(
            [(name, node.address) for name, node in nodes.items()
             if node.address not in (name, PLACEHOLDER)]))
        # slurmctld would answer nobody while it looked that name up.
        self.problems.update(
            f"{name} was starting with no address in Slurm" for name in
            (vm["name"] for vm in state["vms"] if vm["state"] == "creating")
            if all("POWERING_UP" in at[name].flags and at[name].address == name
                   for at in (before, nodes)))
        self._allow_for_repair(self._damage(state, nodes))

    @staticmethod
    def _damage(state: Any, nodes: dict[str, Node]) -> list[str]:
        vms = {vm["name"] for vm in state["vms"]}
        records = shared([(record["name"], record["ip"]) for record in state["records"]])
        return [*(f"{name} stayed up with no VM" for name, node in nodes.items()
                  if node.is_up and name not in vms), *(f"in DNS, {text}" for text in records)]

    def _allow_for_repair(self, found: list[str]) -> None:
        now = time.monotonic()
        self._first_seen = {text: self._first_seen.get(text, (now, self.reconciles))
                            for text in found}
        self.problems.update(
            text for text, (when, reconciles) in self._first_seen.items()
            if now - when > REPAIR_SECONDS and self.reconciles - reconciles >= REPAIR_RUNS)


def unsettled() -> list[str]:
    state = cloud()
    found = [f"leaked: {kind} {item['name']}"
             for kind in ("vms", "nics", "disks", "records") for item in state[kind]]
    found += [f"stuck: job {job} is {ending.state}"
              for job, ending in endings().items() if ending.state not in ENDED]
    nodes = ask_slurm("sinfo", "--noheader", "--Node", "--format=%N %t").splitlines()
    return found + [f"not free: {line}" for line in sorted(set(nodes))
                    if not line.endswith(" idle~")]


def blamed_for_home() -> list[str]:
    return [f"an outage counted against the image: {line}" for line in LOG.read_text().splitlines()
            if re.search(r"bad node: .*\bhome\b", line)]


class Judge:
    """Holds each job to its result, unless a fault struck that very job."""

    def __init__(self, damage: Damage) -> None:
        self._damage = damage
        self._runs = runs()
        self._made = [(request["path"].split("?")[0].rsplit("/", 1)[1], request["time"])
                      for request in cloud()["requests"]
                      if (request["method"], request["status"]) == ("PUT", 201)
                      and "/virtualMachines/" in request["path"]]

    def _lost_vm(self, nodelist: str, when: float, by: float = math.inf,
                 unless: str = "") -> bool:
        """Whether a fault took, `by` then, one of the VMs that these nodes had at that time."""
        nodes = hosts(nodelist)
        return any(node in nodes and lost <= by and how != unless and not any(
            name == node and min(lost, when) < made < max(lost, when) for name, made in self._made)
            for node, lost, how in self._damage.lost_vms)

    def _lost_home(self, ending: Ending) -> bool:
        return any(outage.region in (None, region_of(ending.nodelist))
                   and outage.began <= ending.ended + 1
                   and ending.began <= outage.ended + OUTAGE_LAG
                   for outage in self._damage.outages)

    def _judge_run(self, job: Job, ending: Ending, each: Run) -> str | None:
        regions = {region_of(host) for host in hosts(each.nodelist)}
        if each.host not in hosts(each.nodelist):
            return f"ran on the VM of {each.host}, and not on {each.nodelist}"
        if len(regions) > 1 or not regions <= set(job.regions):
            return f"asked for {job.regions} and ran on {each.nodelist}"
        was_ended = each.restarts < ending.restarts or ending.state == "NODE_FAIL"
        if was_ended and not self._lost_vm(each.nodelist, each.began):
            return f"was ended on {each.nodelist}, whose VMs no fault had taken"
        return None

    def _judge_ending(self, job: Job, ending: Ending) -> str | None:
        result, output = HOME / f"result-{job.number}", HOME / f"slurm-{job.id}.out"
        has_result = result.exists() and result.read_text().strip() == ending.nodelist
        text = output.read_text() if output.exists() else ""
        last = [each for each in self._runs[job.number] if each.restarts == ending.restarts]
        if len(last) > 1 or (len(self._runs[job.number]) > 1 and not job.may_requeue):
            return "ran twice"
        if ending.state == "COMPLETED":
            return None if has_result and "done" in text else "succeeded without its output"
        if ending.state not in ENDED or (ending.state == "NODE_FAIL" and not job.may_requeue):
            return None
        when = last[0].began if last else ending.ended
        was_struck = self._lost_home(ending) or self._lost_vm(ending.nodelist, when,
                                                              by=ending.ended + 1)
        if ending.state != "FAILED" or not was_struck:
            return (f"ended as {ending.state} on {ending.nodelist}, with status {ending.status}, "
                    f"comment {ending.comment!r} and output {text[-300:]!r}")
        was_held = ending.status == UNDELIVERED and any(each.has_ended for each in last)
        is_lost = was_held and not has_result and not self._lost_vm(ending.nodelist, when,
                                                                    unless="stop")
        return "lost its held output" if is_lost else None

    def problems(self, job: Job, ending: Ending) -> list[str]:
        found = [self._judge_run(job, ending, each) for each in self._runs[job.number]]
        return [f"job {job.id} ({job.mode or 'default'}) {text}"
                for text in [*found, self._judge_ending(job, ending)] if text]

    def count_runs(self) -> int:
        return sum(len(each) for each in self._runs.values())
