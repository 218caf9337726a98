"""Comparing sides that take turns. Each turn is a whole verified run in a new process."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from explorer.output import print_table

CHECKOUT = Path(__file__).parents[1]
Record = dict[str, Any]


class Side(NamedTuple):
    name: str
    run: Callable[[], Record]  # gives the fields of `evaluate`
    once: bool = False  # for a side that takes minutes; its one run stands against every turn of the others
    against: int = 0  # the side that it is compared with


def evaluate(design: str, checkout: Path = CHECKOUT, **options: object) -> Record:
    """By the command, which any release has."""
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
        if value is not False
    ]
    done = subprocess.run(
        [sys.executable, "-m", "explorer", "evaluate", design, *flags, "--format=json"],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"evaluate {design} {' '.join(flags)} failed in {checkout}:\n{done.stderr}")
    return json.loads(done.stdout)


def compare(title: str, sides: list[Side], turns: int) -> None:
    runs: list[list[Record]] = [[] for _ in sides]
    for turn in range(turns):
        for side, records in zip(sides, runs, strict=True):
            records.append(records[0] if side.once and turn else side.run())
    rows = []
    for side, records in zip(sides, runs, strict=True):
        pairs = zip(runs[side.against], records, strict=True)
        first = records[0]
        rows.append(
            {
                "side": side.name,
                "m, bits, c": f"{first['m']}, {first['bits']}, {first['c']}",
                "keys": first["keys"],
                "seconds": _spread([record["eval_seconds"] for record in records]),
                "kB/s": statistics.median(1 / (8 * record["ms_per_bit"]) for record in records),
                "speed": _spread([theirs["ms_per_bit"] / ours["ms_per_bit"] for theirs, ours in pairs]),
                "against": sides[side.against].name,
                "capacity": min(record["capacity_left"] for record in records),
                "log2_pq": first["log2_pq"],
                "security": min(first["security"], first["security_lwe"]),
                "set-up s": statistics.median(record["phases"]["setup"] for record in records),
                "peak MB": round(max(record["peak_rss_mb"] for record in records)),
            }
        )
    print(f"\n{title}")
    print_table(rows)
    sys.stdout.flush()


def _spread(values: list[float]) -> str:
    """The median, and the range if there is one."""
    median, least, most = (f"{value:.3g}" for value in (statistics.median(values), min(values), max(values)))
    return median if least == most else f"{median} ({least}-{most})"
