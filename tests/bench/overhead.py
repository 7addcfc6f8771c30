#!/usr/bin/python3
"""What sregion's plugins add to sbatch, to slurmctld, and to a job's start and end.

Runs on a sandbox's head node. Rounds with and without the plugins take turns, so that a
change in the machine's load falls on both.
"""

import argparse
import collections
import re
import statistics
import subprocess
import time
from datetime import datetime
from pathlib import Path

ETC = Path("/etc/slurm")
LOG = Path("/var/log/slurm/slurmctld.log")
HOME = Path("/home/user1")
NODES = 10000
WARM = {"at home": "htc-southcentralus-1", "remote": "htc-westus2-1"}
STOCK_NODE = "stock1"
# By default a job is in shared mode at home, and in cached mode elsewhere.
JOBS = {place: (node, []) for place, node in WARM.items()} | {
    "overlay": (WARM["remote"], ["--workdir-mode=overlay"])}
TARGETS = {"ms in sbatch": 5, "µs in slurmctld": 100} | {
    f"ms to {edge}, {place}": 50 for place in JOBS for edge in ("start", "end")}


def run(*argv, **options):
    return subprocess.run(argv, check=True, capture_output=True, text=True, **options).stdout


def sbatch(*options):
    return run("sbatch", "--parsable", *options, user="user1", group="user1", cwd=HOME).strip()


def wait_for(find):
    deadline = time.monotonic() + 120
    while not (found := find()):
        if time.monotonic() > deadline:
            raise TimeoutError(LOG.read_text()[-2000:])
        time.sleep(0.3)
    return found


def logged_at(pattern, after=r"\A"):
    expression = re.compile(rf"(?m){after}(?s:.*?)^\[(\S+)\] .*{pattern}")
    line = wait_for(lambda: expression.search(LOG.read_text()))
    return datetime.fromisoformat(line[1]).timestamp()


def configure(max_nodes, has_plugins, local):
    conf = ETC / "sregion.conf"
    text = re.sub(r"max_nodes = \d+", f"max_nodes = {max_nodes}", conf.read_text())
    conf.write_text(re.sub(r"idle_time = \w+", "idle_time = 1h", text))
    (ETC / "local.conf").write_text(local)
    run("testbed", "configure")
    if not has_plugins:
        ours = ETC / "sregion-slurm.conf"
        ours.write_text(re.sub(r"(?m)^(JobSubmitPlugins|PrologSlurmctld)=.*\n", "",
                               ours.read_text()))
        (ETC / "plugstack.conf").unlink()
        run("testbed", "restart")
    LOG.write_text("")


def measure_submits(has_plugins, samples):
    configure(NODES // 5, has_plugins, "")  # the sandbox's pools have five regions in all
    for _ in range(200):
        began = time.perf_counter()
        sbatch("--hold", "--wrap=true")
        samples["ms in sbatch"].append((time.perf_counter() - began) * 1000)
    # slurmctld times the request itself, from before it takes its locks until after.
    samples["µs in slurmctld"] += map(
        int, re.findall(r"_slurm_rpc_submit_batch_job: JobId=.* usec=(\d+)", LOG.read_text()))
    run("scancel", "--user=user1")


def measure_job(node, options, has_plugins):
    job = sbatch(f"--nodelist={node}", *options, "--wrap=exec date +%s.%N")
    # With no epilog to run, the node's reply to the job's termination frees it.
    ended = logged_at(rf"_slurm_rpc_epilog_complete: JobId={job} " if has_plugins else
                      "node_did_resp", after=rf"_job_complete: JobId={job} done")
    began = logged_at(rf"(Allocate|Started) JobId={job} ")
    ran = float((HOME / f"slurm-{job}.out").read_text().split()[0])
    return (ran - began) * 1000, (ended - ran) * 1000


def sample_jobs(jobs, has_plugins, samples):
    for _ in range(10):
        for place, (node, options) in jobs.items():
            start, end = measure_job(node, options, has_plugins)
            samples[f"ms to start, {place}"].append(start)
            samples[f"ms to end, {place}"].append(end)


def measure_jobs(has_plugins, samples):
    nodes = ",".join(WARM.values())

    def all_are(state):
        return set(run("sinfo", "--noheader", f"--nodes={nodes}", "--format=%t").split()) == {state}

    configure(4, has_plugins, "SlurmctldDebug=debug2\n" + "".join(
        re.findall(r"(?m)^.*onprem.*\n", (ETC / "local.conf").read_text())))
    # sregion's VMs run no job without its plugin, so the baseline is a static node.
    if not has_plugins:
        if "onprem" in (ETC / "local.conf").read_text():
            run("scontrol", "reconfigure")
        else:
            run("testbed", "add-node", STOCK_NODE)
        sample_jobs(dict.fromkeys(JOBS, (STOCK_NODE, ["--partition=onprem"])), False, samples)
        return
    run("scontrol", "update", f"nodename={nodes}", "state=power_up")
    wait_for(lambda: all_are("idle"))
    sample_jobs(JOBS, True, samples)
    run("scontrol", "update", f"nodename={nodes}", "state=power_down_force")
    wait_for(lambda: all_are("idle~"))


def main():
    parts = {"jobs": measure_jobs, "submits": measure_submits}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    stock, ours = collections.defaultdict(list), collections.defaultdict(list)
    for measure in [parts[options.only]] if options.only else parts.values():
        for _ in range(options.rounds):
            measure(False, stock)
            measure(True, ours)
    print(f"{'Median':22}{'samples':>8}{'stock':>8}{'sregion':>8}{'ratio':>7}{'added':>8}  target")
    for name in ours:
        before, after = statistics.median(stock[name]), statistics.median(ours[name])
        print(f"{name:22}{len(ours[name]):8}{before:8.1f}{after:8.1f}{after / before:7.2f}"
              f"{after - before:8.1f}  under {TARGETS[name]}")


if __name__ == "__main__":
    main()
