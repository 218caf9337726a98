"""CPU time and memory of this process together with those in which its libraries compute. Only Linux has such ones."""

import re
import time
from pathlib import Path

from fhe_common import machine

WORKERS: set[int] = set()  # their process ids


def cpu_seconds() -> float:
    return time.process_time() + sum(time.clock_gettime(~pid << 3 | 2) for pid in WORKERS)  # as clock_getcpuclockid


def peak_rss_mb() -> float:
    return machine.peak_rss_mb() + sum(status_bytes(pid, "VmHWM") for pid in WORKERS) / 2**20


def status_bytes(pid: int, field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])
