#!/usr/bin/python3 -B
"""The memory and processor time that `sregion cost` takes for a ledger of many jobs.

Runs on a sandbox's head node, with a config and a ledger of its own, for last month. The digest is
of the output, to compare two builds.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta, timezone
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
from command import SREGION, large_config  # noqa: E402

NODES = 100
DAYS = 27
REPORTS = ["--by=region", "--by=job", "--by=job --csv", "--by=job --json"]


def write_ledger(usage: Path, month: datetime, jobs: int) -> None:
    """Each node has a new VM every day. Jobs overlap, and one in fifty has two nodes."""
    start, day = int(month.timestamp()), 24 * 3600
    usage.mkdir()
    with (usage / f"vms-{month:%Y-%m}.jsonl").open("w") as vms:
        for node in range(1, NODES + 1):
            for began in range(start, start + DAYS * day, day):
                print(json.dumps({
                    "format": 1, "node": f"p0-r0-{node}", "pool": "p0", "region": "r0",
                    "size": "Standard_F2s_v2", "began": began, "ready": began + 90,
                    "ended": began + day - 1, "currency": "USD", "price": 0.5}), file=vms)
    with (usage / f"jobs-{month:%Y-%m}.jsonl").open("w") as runs:
        for job in range(1, jobs + 1):
            node, began = job % (NODES - 1) + 1, start + job * (DAYS - 1) * day // jobs
            nodes = f"p0-r0-{node}" if job % 50 else f"p0-r0-[{node}-{node + 1}]"
            print(f'{{"job":{job},"uid":{70000 + job % 40},"account":"lab{job % 7}",'
                  f'"nodes":"{nodes}","cpus":1,"start":{began},"end":{began + 30 + job % 401},'
                  '"format":1}', file=runs)


def measure(program: str, directory: Path, *flags: str) -> str:
    # A child of this process would inherit its peak of memory.
    figures, digest, lines = directory / "figures", hashlib.sha256(), 0
    with subprocess.Popen(
            ["/usr/bin/time", "--format=%M %U %S", f"--output={figures}", program, "cost", *flags],
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            env={"SREGION_CONF": str(directory / "sregion.conf")}) as child:
        while child.stdout and (block := child.stdout.read(1 << 20)):
            digest.update(block)
            lines += block.count(b"\n")
    if child.returncode:
        sys.exit(f"sregion cost {' '.join(flags)} has failed")
    peak, user, system = map(float, figures.read_text().split())
    return f"{peak * 1024 / 1e6:7.0f} {user + system:11.1f} {lines:9} {digest.hexdigest()[:12]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--program", default=str(SREGION))
    options = parser.parse_args()
    first = datetime.now(timezone.utc).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    month = (first - timedelta(days=1)).replace(day=1)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "sregion.conf").write_text(
            large_config(3, 1, 0, NODES).replace("/nonexistent", name))
        write_ledger(directory / "usage", month, options.jobs)
        print(f"{f'{options.jobs} jobs':16} PEAK_MB CPU_SECONDS     LINES DIGEST")
        for flags in REPORTS:
            figures = measure(options.program, directory, f"--month={month:%Y-%m}", *flags.split())
            print(f"{flags:16} {figures}", flush=True)


if __name__ == "__main__":
    main()
