#!/usr/bin/python3 -B
"""Usage: tests/bench/replies.py

The processor time and memory that the sregion command takes to read a list of sizes: one of the
usual length, ten times that in one reply, and in ten times the pages. It needs no cluster.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from config import measure

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
from size_list import SizeList  # noqa: E402

RUNS = 5
# Pages, and sizes on each.
SHAPES = {"least": (1, 1), "usual": (1, 1500), "ten times the reply": (1, 15000),
          "in pages": (20, 75), "ten times the pages": (200, 75)}


def main() -> None:
    print(f"{'LIST':20} PAGES PAGE_BYTES CPU_MS PEAK_MIB")
    with tempfile.TemporaryDirectory() as directory, SizeList(Path(directory)) as sizes:
        Path(directory, "sregion.conf").write_text(sizes.config())
        for name, (sizes.pages, sizes.sizes_on_page) in SHAPES.items():
            seconds, peaks = zip(*(measure(Path(directory)) for _ in range(RUNS)))
            print(f"{name:20} {sizes.pages:5} {sum(map(len, sizes.page(1))):10} "
                  f"{statistics.median(seconds) * 1000:6.0f} {max(peaks) / 1024:8.1f}", flush=True)


if __name__ == "__main__":
    main()
