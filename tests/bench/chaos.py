#!/usr/bin/python3
"""Jobs under random faults, and then a search for anything leaked, lost or stuck.

Runs on a sandbox's head node. The seed fixes the jobs, the faults and their order; how they
interleave with the cluster is up to the machine.
"""

import argparse
import collections
import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

REGIONS = {"htc": ["southcentralus", "westus2", "eastus"], "hpc": ["westus2", "eastus"]}
HOME = Path("/home/user1/chaos")
CONF = Path("/etc/slurm/sregion.conf")
LOG = Path("/var/log/sregion/sregion.log")
CLOUD_FAULTS = ["capacity", "quota", "throttle", "server-error", "lost-reply", "no-boot",
                "slow-delete", "delete-fails", "list-fails"]
ENDED = {"COMPLETED", "FAILED", "NODE_FAIL", "CANCELLED", "TIMEOUT"}


@dataclass
class Job:
    number: int
    pool: str
    regions: list[str]
    nodes: int
    may_requeue: bool
    seconds: int
    id: str = ""


def run(*argv: str) -> str:
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def cloud() -> Any:
    return json.loads(run("azsim", "state"))


def make_job(dice: random.Random, number: int) -> Job:
    pool = dice.choice(["htc", "htc", "hpc"])
    regions = dice.sample(REGIONS[pool], dice.randint(1, len(REGIONS[pool])))
    return Job(number, pool, regions, dice.choice([1, 1, 1, 1, 2, 3]), dice.random() > 0.25,
               dice.randint(0, 3))


def submit(job: Job) -> None:
    script = f'sleep {job.seconds}; echo "$SLURM_JOB_NODELIST" >result-{job.number}; echo done'
    job.id = run("runuser", "-u", "user1", "--", "sbatch", "--parsable", "--mem=100",
                 f"--partition={job.pool}", f"--region={','.join(job.regions)}",
                 f"--nodes={job.nodes}", "--requeue" if job.may_requeue else "--no-requeue",
                 f"--wrap={script}").strip()


def break_cloud(dice: random.Random) -> str:
    kind = dice.choice(CLOUD_FAULTS)
    where = [] if kind == "list-fails" else ["--region", dice.choice(REGIONS["htc"])]
    run("azsim", "fault", kind, "--count", str(dice.randint(1, 3)), *where)
    return kind


def our_programs() -> list[int]:
    found = subprocess.run(["pgrep", "--full", "sregion(-resume |-suspend | reconcile)"],
                           capture_output=True, text=True).stdout
    return [int(pid) for pid in found.split()]


def kill_program(dice: random.Random) -> str:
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


def restart_slurmctld(_: random.Random) -> str:
    subprocess.run(["testbed", "restart"], check=True)
    return "restarted slurmctld"


def lose_state(_: random.Random) -> str:
    for path in Path("/var/lib/sregion").iterdir():
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)  # a program may be writing there
        else:
            path.unlink(missing_ok=True)
    return "lost state"


def lose_vm(dice: random.Random) -> str:
    share, stops = dice.random(), dice.random() < 0.5
    names = [vm["name"] for vm in cloud()["vms"] if vm["state"] == "running"]
    if not names:
        return "no VM to lose"
    name = names[int(share * len(names))]
    argv = ["stop", name] if stops else [
        "request", "DELETE", f"Microsoft.Compute/virtualMachines/{name}"]
    subprocess.run(["azsim", *argv], capture_output=True)  # it may have gone meanwhile
    return "lost VM"


FAULTS: list[Callable[[random.Random], str]] = (
    12 * [break_cloud] + 4 * [kill_program] + 2 * [lose_vm] + [restart_slurmctld, lose_state])


def prepare(dice: random.Random) -> None:
    """Short timeouts, and one side of each thing that Azure leaves open."""
    text = re.sub(r"resume_timeout = .*", "resume_timeout = 60s\ncool_off = 2s", CONF.read_text())
    CONF.write_text(re.sub(r"idle_time = .*", "idle_time = 5s", text))
    subprocess.run(["testbed", "configure"], check=True)
    sides = {"autoregistration": ["yes", "no"], "nic_name": ["random", "plain"],
             "nic_survives_failure": ["yes", "no"], "nic_delay": ["0", "0.3"],
             "list_lag": ["0", "5"], "page_size": ["3", "50"], "empty_pages": ["yes", "no"],
             "dns_window": ["sliding", "fixed", "bucket"], "poll_retry_after": ["0", "1"]}
    settings = [f"{key}={dice.choice(values)}" for key, values in sides.items()]
    run("azsim", "set", "nic_reserved_delay=10", "slow_delete_delay=15", *settings)
    print("simulator:", *settings, flush=True)
    HOME.mkdir()
    shutil.chown(HOME, "user1")
    os.chdir(HOME)


def reconcile_until(done: threading.Event) -> None:
    while not done.wait(5):
        subprocess.run(["sregion", "reconcile"], capture_output=True)


def job_table() -> dict[str, list[str]]:
    lines = run("squeue", "--noheader", "--all", "--states=all", "--format=%i|%T|%N").splitlines()
    return {line.split("|")[0]: line.split("|")[1:] for line in lines}


def unsettled() -> list[str]:
    state = cloud()
    found = [f"leaked: {kind} {item['name']}"
             for kind in ("vms", "nics", "disks", "records") for item in state[kind]]
    found += [f"stuck: job {job} is {status}"
              for job, (status, _) in job_table().items() if status not in ENDED]
    nodes = run("sinfo", "--noheader", "--Node", "--format=%N %t").splitlines()
    return found + [f"not free: {line}" for line in sorted(set(nodes))
                    if not line.endswith(" idle~")]


def judge(job: Job, status: str, nodes: str) -> list[str]:
    """Only a job that may not be requeued may end with its node."""
    if status != "COMPLETED":
        excused = status not in ENDED or (status == "NODE_FAIL" and not job.may_requeue)
        return [] if excused else [f"job {job.id} ended as {status}"]
    result, output = HOME / f"result-{job.number}", HOME / f"slurm-{job.id}.out"
    if not (result.exists() and result.read_text().strip() == nodes
            and output.exists() and "done" in output.read_text()):
        return [f"job {job.id} succeeded without its output"]
    regions = set(re.findall(r"h[tp]c-([a-z0-9]+)-", nodes))
    is_right = len(regions) == 1 and regions <= set(job.regions)
    return [] if is_right else [f"job {job.id} asked for {job.regions} and ran on {nodes}"]


def disturb(dice: random.Random, jobs: list[Job], faults: int) -> None:
    steps: list[Job | None] = [*jobs, *[None] * faults]
    dice.shuffle(steps)
    dealt: collections.Counter[str] = collections.Counter()
    for step in steps:
        if step:
            submit(step)
        else:
            dealt[dice.choice(FAULTS)(dice)] += 1
        time.sleep(dice.random())
    print("faults:", ", ".join(f"{count} {kind}" for kind, count in sorted(dealt.items())))
    print("not struck:", sum(fault["count"] for fault in cloud()["faults"]), flush=True)
    run("azsim", "clear")


def report(jobs: list[Job], problems: list[str]) -> None:
    table = job_table()
    problems += [problem for job in jobs for problem in judge(job, *table[job.id])]
    print("jobs:", dict(collections.Counter(table[job.id][0] for job in jobs)))
    log = LOG.read_text()
    counted = {"VMs": "creating a", "moves": "moving it off", "closures": "is closed in",
               "repairs": "reconcile will "}
    print(", ".join(f"{log.count(words)} {name}" for name, words in counted.items()))
    print("\n".join(problems) or "nothing leaked, stuck, misplaced or lost")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("seed", 1), ("jobs", 200), ("faults", 100), ("patience", 600)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    dice = random.Random(args.seed)
    prepare(dice)
    jobs = [make_job(dice, number) for number in range(args.jobs)]
    done = threading.Event()
    threading.Thread(target=reconcile_until, args=(done,), daemon=True).start()
    began = time.monotonic()
    disturb(dice, jobs, args.faults)
    calm = time.monotonic()
    while (problems := unsettled()) and time.monotonic() < calm + args.patience:
        time.sleep(5)
    done.set()
    print(f"{calm - began:.0f} s of faults, then {time.monotonic() - calm:.0f} s to settle")
    report(jobs, problems)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
