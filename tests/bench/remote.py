#!/usr/bin/python3 -B
"""How a remote region feels with default settings: real jobs, with home on NFS 4.1 at 60 ms.

Run it as root on the host. It starts the sandboxes, in which measure.py does the work.
"""

import argparse
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from measure import PARTS, WAITING_PARTS

HERE = Path(__file__).resolve().parent
SANDBOX = HERE.parents[1] / "contrib/sandbox"
SLOW_PARTS = {*WAITING_PARTS, "checkpoint.shared"}
# The processor bounds these, and a system call in user-mode Linux is unlike a real machine's.
PROCESSOR_ROWS = ("writes", "creates", "many")


@dataclass(frozen=True)
class Line:
    """Compares two figures. With 'most', the ratio is of times, and otherwise of speeds."""
    title: str
    ours: str
    other: str = ""
    least: float = 0
    most: float = 0


def _imports(title: str, work: str) -> list[Line]:
    return [Line(f"Import {title}, on a new node", f"{work}.new", f"{work}.new.shared", least=8),
            Line("The same in the next job", f"{work}.next", f"{work}.next.shared", least=25),
            Line("", f"{work}.next", f"{work}.local", most=2)]


def _checkpoints(title: str, name: str) -> list[Line]:
    return [Line(title, name, f"{name}.home", most=1.05), Line("", name, f"{name}.shared")]


def _large(title: str, name: str, direction: str) -> Line:
    return Line(title, name, f"tcp.{direction}", least=0.8)


ROWS = {
    "numpy": _imports("numpy", "numpy"),
    "stack": _imports("pandas, scipy and matplotlib", "stack"),
    "small": [Line("A job that makes 200 small files", "small", "small.shared", least=10)],
    "small-mount": [Line("200 files by the mount alone", "small.mount", "small.shared", least=2.5)],
    "tar": [Line("`tar -x` of 2,000 small files", "tar", "tar.shared", least=2.5)],
    "checkpoint": [*_checkpoints("Checkpoints, written in place", "checkpoint"),
                   *_checkpoints("Checkpoints, written and renamed", "checkpoint.renamed")],
    "writes": [Line("128 writes of 1 MiB", "writes", "writes.local", least=0.5)],
    "creates": [Line("3,000 new files", "creates", "creates.local", least=0.25)],
    "many": [Line("100,000 new files", "many", "many.tenth", most=12),
             Line("The daemon's memory for them", "many.megabytes", most=150)],
    "read": [_large("Read 512 MiB", "read", "down"), Line("", "read", "read.shared")],
    "write": [_large("Write 512 MiB", "write", "up"), Line("", "write", "write.shared")],
    "stage-in": [_large("Stage in 512 MiB", "in", "down"),
                 _large("The same by the mount alone", "in.mount", "down"),
                 _large("The same among 300 small files", "in.mixed", "down")],
    "stage-out": [_large("Stage out 512 MiB", "out", "up"),
                  _large("The same by the mount alone", "out.mount", "up"),
                  _large("The same among 300 small files", "out.mixed", "up")],
}
# By the last word of a figure's name.
BASELINES = {"shared": "`shared`", "local": "local disk", "home": "the home region",
             "tenth": "10,000", "up": "bare TCP", "down": "bare TCP"}


def _part_of(figure: str) -> str:
    """The part whose name has the most of the figure's words, and no others."""
    words = set(figure.split("."))
    return max((part for part in (*PARTS, *WAITING_PARTS) if set(part.split(".")) <= words),
               key=len)


def _measure(parts: list[str], processor: int, args: argparse.Namespace,
             figures: dict[str, float]) -> int:
    """Runs those parts in a sandbox of their own, and returns its status."""
    kernel = [] if args.host_kernel else ["--home", "nfs4.1", "--kernel", "uml"]
    pinned = [] if args.host_kernel else ["taskset", "--cpu-list", str(processor)]
    environment = [f"BENCH_ENVIRONMENT={args.environment}"] if args.environment else []
    # The sandbox sees its working directory, wherever that is.
    with subprocess.Popen([*pinned, SANDBOX, "--rtt", "60", *kernel, "--", "env", *environment,
                           HERE / "measure.py", *(f"--set={key}" for key in args.set), *parts],
                          cwd=args.environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          text=True) as sandbox:
        for line in sandbox.stdout or ():
            print(f"  {line}", end="", file=sys.stderr, flush=True)
            name, value = line.split(" = ")
            figures[name] = float(value)
    return sandbox.returncode


def _measure_all(parts: list[str], args: argparse.Namespace, figures: dict[str, float]) -> bool:
    """What mostly waits shares one processor, and the rest has another to itself."""
    waiting = [part for part in parts if part in WAITING_PARTS]
    sleeping = [part for part in parts if part.startswith("checkpoint")]
    busy = [part for part in parts if part not in waiting + sleeping]
    processors = sorted(os.sched_getaffinity(0))
    lanes = [(waiting, processors[0]), (sleeping, processors[0]), (busy, processors[-1])]
    with ThreadPoolExecutor(len(lanes)) as pool:
        started = [pool.submit(_measure, *lane, args, figures) for lane in lanes if lane[0]]
    return not any(lane.result() for lane in started)


def _number(value: float) -> str:
    """To three digits."""
    return "-" if math.isnan(value) else f"{value:.{(value < 100) + (value < 10)}f}"


def _cells(line: Line, figures: dict[str, float]) -> list[str]:
    ours, other = (figures.get(name, math.nan) for name in (line.ours, line.other))
    judged = ours if not line.other else ours / other if line.most else other / ours
    target = ""
    if line.least or line.most:
        has_held = line.least <= judged <= (line.most or math.inf)
        target = (f"at most {line.most:g}" if line.most else f"at least {line.least:g}") + (
            "" if math.isnan(judged) else ", held" if has_held else ", **missed**")
    if not line.other:
        return [line.title, f"{_number(ours)} MB", "", "", target]
    return [line.title, f"{_number(ours)} s",
            f"{_number(other)} s, {BASELINES[line.other.split('.')[-1]]}",
            f"{_number(judged)} times as {'long' if line.most else 'fast'}", target]


def _show(lines: list[Line], figures: dict[str, float]) -> None:
    """In Markdown, as docs/dev/performance.md has it."""
    rows = [["Work", "Default settings", "Beside", "Ratio", "Target"],
            *(_cells(line, figures) for line in lines)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the slow baselines")
    parser.add_argument("--host-kernel", action="store_true",
                        help=f"without NFS, and only for {', '.join(PROCESSOR_ROWS)}")
    parser.add_argument("--environment", type=lambda name: Path(name).resolve(), metavar="DIR",
                        help="copy this to home, such as a conda prefix, in place of the venv")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE",
                        help="a key of [node], in place of its default")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}")
    args = parser.parse_args()
    offered = PROCESSOR_ROWS if args.host_kernel else tuple(ROWS)
    if unknown := set(args.rows) - set(offered):
        parser.error(f"no row {', '.join(unknown)}; choose from {', '.join(offered)}")
    args.rows = args.rows or offered
    return args


def main() -> None:
    args = _arguments()
    lines = [line for row in args.rows for line in ROWS[row]]
    parts = dict.fromkeys(_part_of(name) for line in lines for name in (line.ours, line.other)
                          if name)
    figures: dict[str, float] = {}
    is_whole = _measure_all([part for part in parts if not (args.quick and part in SLOW_PARTS)],
                            args, figures)
    _show(lines, figures)
    if not is_whole:
        sys.exit("a sandbox failed, so figures are missing")


if __name__ == "__main__":
    main()
