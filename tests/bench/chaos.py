#!/usr/bin/python3
"""Jobs under random faults, and then a search for anything leaked, lost or stuck.

Runs on a sandbox's head node. The seed fixes the jobs, the faults and their order; how they
interleave with the cluster is up to the machine.
"""

import argparse
import collections
import contextlib
import itertools
import os
import random
import re
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from chaos_checks import HOME, LOG, Job, Judge, Watch, blamed_for_home, endings, unsettled
from chaos_faults import (FAULTS, REGIONS, Damage, Fault, ask_slurm, end_all, end_outage, run,
                          start_stopped_holders, succeeds)

CONF = Path("/etc/slurm/sregion.conf")
SLURM_LOG = Path("/var/log/slurm/slurmctld.log")
SETTINGS = {"cluster": {"resume_timeout": "60s", "cool_off": "2s"},
            "node": {"health_interval": "5s", "health_timeout": "10s", "health_grace": "10s"},
            "pool htc": {"idle_time": "5s"}, "pool hpc": {"idle_time": "5s", "spot": "yes"}}


def make_job(dice: random.Random, number: int) -> Job:
    pool = dice.choice(["htc", "htc", "hpc"])
    regions = dice.sample(REGIONS[pool], dice.randint(1, len(REGIONS[pool])))
    return Job(number, pool, regions, dice.choice([1, 1, 1, 1, 2, 3]), dice.random() > 0.25,
               dice.choice([0, 1, 2, 3] * 2 + [15]),
               dice.choice([None, None, "overlay", "scratch"]))


def submit(job: Job) -> None:
    run_as_user = ["runuser", "-u", "user1", "--"]
    for _ in range(5):
        sbatch = subprocess.run(
            [*run_as_user, "sbatch", "--parsable", "--mem=100", f"--job-name=chaos-{job.number}",
             f"--partition={job.pool}", f"--region={','.join(job.regions)}", f"--nodes={job.nodes}",
             "--requeue" if job.may_requeue else "--no-requeue",
             *([f"--workdir-mode={job.mode}"] if job.mode else []), f"--wrap={job.script()}"],
            stdout=subprocess.PIPE, text=True)
        if sbatch.returncode == 0:
            break
        job.number += 10 ** 6  # slurmctld may have taken the job all the same
    sbatch.check_returncode()
    job.id = sbatch.stdout.strip()


def prepare(dice: random.Random) -> None:
    """Short timeouts, and one side of each thing that Azure leaves open."""
    keys = "|".join(key for section in SETTINGS.values() for key in section)
    text = re.sub(rf"(?m)^({keys}) = .*\n", "", CONF.read_text())
    for section, values in SETTINGS.items():
        lines = "".join(f"{key} = {value}\n" for key, value in values.items())
        text = text.replace(f"[{section}]\n", f"[{section}]\n{lines}")
    CONF.write_text(text)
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


def reconcile_until(done: threading.Event, damage: Damage, watch: Watch) -> None:
    while not done.wait(5):
        if time.monotonic() > damage.reconcile_rests_until:
            watch.reconciles += succeeds("sregion", "reconcile")


def watch_until(done: threading.Event, watch: Watch) -> None:
    while not done.wait(3):
        watch.look()


def disturb(dice: random.Random, jobs: list[Job], faults: int, damage: Damage) -> None:
    steps: list[Job | Fault] = [*jobs, *itertools.islice(itertools.cycle(FAULTS), faults)]
    dice.shuffle(steps)
    dealt: collections.Counter[str] = collections.Counter()
    for step in steps:
        if isinstance(step, Job):
            submit(step)
        else:
            # Dice of its own, so that what it finds does not change the later faults.
            dealt[step(random.Random(dice.random()), damage)] += 1
        time.sleep(dice.random())
        end_outage(damage)
    end_all(damage)
    print("faults:", ", ".join(f"{count} {kind}" for kind, count in sorted(dealt.items())))
    print("not struck:", damage.unused_strikes, flush=True)


def judge(jobs: list[Job], damage: Damage) -> list[str]:
    table, judgement = endings(), Judge(damage)
    states = collections.Counter(table[job.id].state for job in jobs)
    print("jobs:", dict(states))
    log = LOG.read_text()
    counted = {"VMs": "creating a", "moves": "moving it off", "closures": "is closed in",
               "repairs": "reconcile will ", "addresses taken by resume": "taking the address"}
    print(", ".join(f"{log.count(words)} {name}" for name, words in counted.items()) + ",",
          SLURM_LOG.read_text().count("Unable to resolve"), "failed lookups")
    problems = [problem for job in jobs for problem in judgement.problems(job, table[job.id])]
    if not len(jobs) / 3 < states["COMPLETED"] <= judgement.count_runs():
        problems.append(f"too little to judge by: {judgement.count_runs()} runs were logged")
    return problems + blamed_for_home()


def keep_logs(directory: Path, damage: Damage) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    for source in (HOME, *(Path("/var/log", name) for name in ("slurm", "sregion", "sandbox"))):
        shutil.copytree(source, directory / source.name)
    (directory / "faults").write_text(f"{damage}\n")
    (directory / "jobs").write_text(ask_slurm("scontrol", "--all", "show", "jobs"))
    (directory / "nodes").write_text(ask_slurm("scontrol", "show", "nodes"))
    print("logs:", directory)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("seed", 1), ("jobs", 200), ("faults", 100), ("timeout", 600)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--load", type=int, default=0, help="busy loops to run meanwhile")
    parser.add_argument("--keep-logs", action="store_true", help="even if nothing went wrong")
    args = parser.parse_args()
    logs = Path.cwd() / f"chaos-{args.seed}.logs"
    dice, damage, watch, done = random.Random(args.seed), Damage(), Watch(), threading.Event()
    prepare(dice)
    jobs = [make_job(dice, number) for number in range(args.jobs)]
    with ThreadPoolExecutor() as threads, contextlib.ExitStack() as stack:
        stack.callback(done.set)
        for _ in range(args.load):
            stack.callback(subprocess.Popen(["sh", "-c", "while :; do :; done"]).kill)
        loops = [threads.submit(reconcile_until, done, damage, watch),
                 threads.submit(watch_until, done, watch)]
        began = time.monotonic()
        disturb(dice, jobs, args.faults, damage)
        calm = time.monotonic()
        while (problems := unsettled()) and time.monotonic() < calm + args.timeout:
            start_stopped_holders()
            time.sleep(5)
    for loop in loops:
        loop.result()  # a watch that died has checked nothing
    print(f"{calm - began:.0f} s of faults, then {time.monotonic() - calm:.0f} s to settle")
    problems += sorted(watch.problems) + judge(jobs, damage)
    print("\n".join(problems) or "nothing leaked, stuck, misplaced or lost")
    if problems or args.keep_logs:
        keep_logs(logs, damage)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
