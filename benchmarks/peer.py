"""The built-in engine beside the Lattigo program that `export` writes, each with its own moduli for the same goal."""

import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from turns import Record, Side, compare, fitted_once

from ciphers.registry import load_design
from fhe_eval.backends.builtin.backend import instruction_sets
from fhe_eval.emit.lattigo import LattigoPlan, lattigo_plan, lattigo_program
from fhe_eval.prediction.direct import Spare
from search.parameters.fit import fit
from search.parameters.requirements import Requirements

DESIGN, PACKING, SECURITY, SPARE_BITS = "hera-5", "sliced", 128, 100


def _run(program: Path, plan: LattigoPlan, runs: list[Record]) -> Record:
    """Gives the fields of `evaluate`. The capacity is by the bound on the noise, as the engine's is."""
    with subprocess.Popen([program], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the Lattigo program failed")
    printed = {name: float(value) for name, value in re.findall(r"^(\w+_seconds|ms_per_bit): (.+)$", output, re.M)}
    q, special = plan.moduli.q, plan.moduli.special
    record = printed | {
        "m": 2 * plan.n,
        "bits": math.prod(q).bit_length(),
        "c": math.ceil(len(q) / len(special)),
        "keys": plan.batch.keys,
        "capacity_left": plan.moduli.capacity,
        "system_seconds": usage.ru_stime,
        "peak_rss_mb": usage.ru_maxrss / 1024,
    }
    runs.append(record)
    return record


def _less_system_time(record: Record) -> Record:
    """The engine's memory is touched during its set-up. This takes more than that work off Lattigo's time."""
    share = 1 - record["system_seconds"] / record["eval_seconds"]
    return record | {name: share * record[name] for name in ("eval_seconds", "ms_per_bit")}


def main(turns: int) -> list[str]:
    if not shutil.which("go"):
        print("Lattigo is left out: Go is not installed")
        return []
    like = fit(load_design(DESIGN), Requirements(SECURITY, spare_bits=SPARE_BITS), "helib", packing=PACKING)[0].plan
    plan, runs = lattigo_plan(like, Spare(SECURITY, bits=SPARE_BITS)), []
    engine = fitted_once(DESIGN, packing=PACKING, security=SECURITY, spare_bits=SPARE_BITS)
    with tempfile.TemporaryDirectory() as folder:
        for name, text in lattigo_program(plan).items():
            Path(folder, name).write_text(text)
        subprocess.run(["go", "build"], cwd=folder, check=True)
        sides = [
            Side("Lattigo", partial(_run, Path(folder, "transcipher"), plan, runs)),
            Side("Lattigo, less its system time", lambda: _less_system_time(runs[-1])),
        ]
        sides += [Side(f"The engine, {isa}", partial(engine, isa=isa), against=1) for isa in instruction_sets()[:2]]
        title = f"`{DESIGN}`, {PACKING}, fitted for {SECURITY}-bit security and {SPARE_BITS} spare bits"
        paragraphs = compare(title, sides, turns)
    share = statistics.median(run["public_seconds"] / run["eval_seconds"] for run in runs)
    return [*paragraphs, f"The Lattigo program spends {share:.0%} of its time on drawing the public values."]
