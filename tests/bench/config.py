#!/usr/bin/python3 -B
"""Usage: tests/bench/config.py

The processor time and memory that the sregion command takes for a config of the usual size, of ten
times that, and at the limits. It needs no cluster.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
from command import SREGION, large_config  # noqa: E402

RUNS = 11
# Regions, pools, mounts, and nodes in each of a pool's three regions.
SHAPES = {"least": (3, 1, 0, 1), "usual": (3, 5, 5, 40), "ten times": (30, 50, 50, 40),
          "ten times the nodes": (3, 5, 5, 400), "at the limits": (96, 450, 450, 48)}


def measure(directory: Path, *flags: str) -> tuple[float, int]:
    # A child of this process would inherit its peak of memory.
    peak = directory / "peak"
    said = directory / "said"
    with said.open("w") as messages:
        child = subprocess.Popen(
            ["/usr/bin/time", "--format=%M", f"--output={peak}", SREGION, "slurm-conf", *flags],
            stdout=subprocess.DEVNULL, stderr=messages,
            env={"SLURM_CONF": str(directory / "slurm.conf")})
    _, status, usage = os.wait4(child.pid, 0)
    if status or said.read_text():
        sys.exit(f"sregion did not do all of the work: {said.read_text()}")
    return usage.ru_utime + usage.ru_stime, int(peak.read_text())


def main() -> None:
    print(f"{'CONFIG':20} REGIONS POOLS MOUNTS NODES   BYTES CPU_MS PEAK_MIB")
    for name, (regions, pools, mounts, nodes) in SHAPES.items():
        with tempfile.TemporaryDirectory() as directory:
            size = Path(directory, "sregion.conf").write_text(
                large_config(regions, pools, mounts, nodes))
            seconds, peaks = zip(*(measure(Path(directory), "--offline") for _ in range(RUNS)))
        print(f"{name:20} {regions:7} {pools:5} {mounts:6} {pools * 3 * nodes:5} {size:7} "
              f"{statistics.median(seconds) * 1000:6.0f} {max(peaks) / 1024:8.1f}", flush=True)


if __name__ == "__main__":
    main()
