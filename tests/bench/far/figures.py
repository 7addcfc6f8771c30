"""The nodes that the parts share, and how a part gives its figures to remote.py."""

import sys
import threading

# With default settings, and with stream_host = none.
NODE, MOUNT_NODE = "htc-westus2-1", "htc-westus2-2"
REPEATS = 3

_printing = threading.Lock()


def figure(name: str, value: float) -> None:
    with _printing:
        print(f"{name} = {value:.4g}", flush=True)


def require(condition: object, problem: str) -> None:
    if not condition:
        sys.exit(problem)
