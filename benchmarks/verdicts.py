"""Prints the seconds that a default `analyze` takes, for each cipher of the library or for those that are named.

The target is a minute for each, and 15 seconds for HERA; the exit status is 1 if one misses it. Each runs in a new
process, with no stored solver results. An analysis keeps one core busy, so two run at a time if there are two cores.
The whole library then takes about a quarter of an hour. The machine must be otherwise idle.
Run: python benchmarks/verdicts.py [DESIGN...]
"""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from analysis.solvers.store import FOLDER_VARIABLE
from ciphers.registry import library_names

TARGET_SECONDS = 60
CLOSER_TARGETS = {"hera-5": 15}
SETTINGS = {FOLDER_VARIABLE: "off", "OPENBLAS_NUM_THREADS": "1"}


def is_in_time(name: str) -> bool:
    command = [sys.executable, "-m", "explorer", "analyze", name, "--format", "json"]
    started = time.monotonic()
    run = subprocess.run(command, capture_output=True, check=False, env=os.environ | SETTINGS)
    seconds, report = time.monotonic() - started, json.loads(run.stdout)
    in_time = seconds <= CLOSER_TARGETS.get(name, TARGET_SECONDS)
    print(f"{name}: {report['verdict']}, {seconds:.1f} s{'' if in_time else ', which is too slow'}", flush=True)
    return in_time


if __name__ == "__main__":
    names = sys.argv[1:] or library_names()
    with ThreadPoolExecutor(min(2, os.cpu_count() or 1)) as pool:
        late = [name for name, in_time in zip(names, pool.map(is_in_time, names), strict=True) if not in_time]
    sys.exit(f"too slow: {', '.join(late)}" if late else 0)
