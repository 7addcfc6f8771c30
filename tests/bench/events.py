#!/usr/bin/python3
"""What events and queries cost slurmctld, beside an update of a job's comment.

Runs on a sandbox's head node. The counts and times are slurmctld's own, from sdiag.
"""

import re
import statistics
import time
from typing import Callable

from overhead import WARM, configure, logged_at, run, sbatch

RUNS = 20
TEST_SUBMISSION = "REQUEST_JOB_WILL_RUN"


def next_job_id() -> int:
    job = sbatch("--hold", "--wrap=true")
    run("scancel", job)
    return int(job)


def run_job(mode: str) -> str:
    job = sbatch(f"--nodelist={WARM['remote']}", f"--workdir-mode={mode}", "--wrap=true")
    logged_at(rf"JobId={job} done")
    time.sleep(0.5)  # for the epilog, and the detached processes that send events
    return str(job)


def requests_since_reset(kind: str) -> tuple[int, int]:
    """How many, and the microseconds for all of them."""
    found = re.search(rf"{kind} .*count:(\d+) .*total_time:(\d+)", run("sdiag"))
    return (int(found[1]), int(found[2])) if found else (0, 0)


def measure(what: str, kind: str, action: Callable[[], object], jobs_each: int = 0) -> None:
    first_id = next_job_id()
    total, times = 0, []
    for _ in range(RUNS):
        run("sdiag", "--reset")
        action()
        count, microseconds = requests_since_reset(kind)
        total += count
        if count:
            times.append(microseconds / count)
    extra_ids = next_job_id() - first_id - 1 - RUNS * jobs_each
    print(f"{what:<24} {total / RUNS:8.1f} {statistics.median(times or [0]):12.0f} {extra_ids:8}",
          flush=True)


def main() -> None:
    configure(4, True, "")
    finished = run_job("overlay")
    waiting = sbatch("--hold", "--wrap=true")
    print(f"{'':<24} {'requests':>8} {'µs, median':>12} {'job ids':>8}")
    for mode in ("shared", "cached", "overlay"):
        measure(f"a job in {mode} mode", TEST_SUBMISSION, lambda: run_job(mode), jobs_each=1)
    measure("sregion why", TEST_SUBMISSION, lambda: run("sregion", "why", finished, user="user1"))
    measure("a comment's update", "REQUEST_UPDATE_JOB",
            lambda: run("scontrol", "update", f"jobid={waiting}", "comment=text"))


if __name__ == "__main__":
    main()
