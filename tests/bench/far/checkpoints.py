"""A job that computes for 20 s and writes a checkpoint of 200 MB, ten times over.

To compute is to sleep. The guest's one processor also runs the file server, so a busy loop would
charge the job for work that a real cluster does on another machine.
"""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

from jobs import Job, start_nodes

from .figures import figure, require

ROUNDS, PERIOD_SECONDS, MEGABYTES = 10, 20, 200
# Each megabyte says which round and place it belongs to.
PROGRAM = f"""
import os, sys, time
for round in range({ROUNDS}):
    time.sleep({PERIOD_SECONDS})
    with open(sys.argv[1], "wb") as file:
        for place in range({MEGABYTES}):
            file.write(bytes([round, place]) * 500_000)
    if sys.argv[1] != "checkpoint":
        os.rename(sys.argv[1], "checkpoint")
"""


def _job(name: str, node: str, mode: str | None, written: str) -> None:
    job = Job(node, mode, f"began=$EPOCHREALTIME; /usr/bin/python3 -I -c '{PROGRAM}' {written}\n"
                          "echo $began $EPOCHREALTIME")
    seconds = job.finish()
    began, ended = job.numbers()
    with (job.directory / "checkpoint").open("rb") as file:
        require(all(file.read(1_000_000) == bytes([ROUNDS - 1, place]) * 500_000
                    for place in range(MEGABYTES)) and not file.read(1),
                f"{file.name} is not the last checkpoint")
    require({path.name for path in job.directory.iterdir()} == {"checkpoint", "log"},
            f"{job.directory} has other files")
    shutil.rmtree(job.directory)
    figure(name, seconds)
    figure(f"{name}.script", ended - began)


def both_ways(suffix: str, region: str, mode: str | None) -> None:
    """On two nodes, half a period apart, so that each writes while the other computes."""
    first, second = f"htc-{region}-3", f"htc-{region}-4"
    start_nodes(first, second)
    with ThreadPoolExecutor() as pool:
        in_place = pool.submit(_job, f"checkpoint{suffix}", first, mode, "checkpoint")
        time.sleep(PERIOD_SECONDS / 2)
        _job(f"checkpoint.renamed{suffix}", second, mode, "checkpoint.new")
        in_place.result()
