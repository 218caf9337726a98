"""The checks `impossible-differential` and `zero-correlation`.

A pair of ends that no trail joins is an impossible differential, or for masks a hull of correlation zero. The ends
tried have one active bit each over GF(2), and one active cell each over larger fields.
"""

from collections.abc import Iterator
from dataclasses import replace

from analysis.finding import Finding, Request, chosen_text_model
from analysis.solvers import open_solver
from analysis.solvers.model import Deadline, only, plain
from analysis.solvers.runner import exported
from analysis.structure.target import Target, block_bits
from analysis.trails.encoding import Kind
from analysis.trails.search import encoding_of


def search(request: Request, deadline: Deadline, kind: Kind) -> Iterator[list[Finding]]:
    design, direction = request.design, request.directions[0]
    check = "impossible-differential" if kind == "differential" else "zero-correlation"
    best = Finding(check, None, direction, None, "timeout", "nothing found")
    start = 0
    for rounds in range(1, (request.rounds or design.rounds) + 1):
        yield [replace(best, note=f"{best.note}; stopped early at {rounds} rounds")]
        target = Target(design, rounds, direction)
        encoding = encoding_of(target, kind, count=True)
        solver = open_solver(encoding.model.copy(), request.solver)
        inputs, outputs = encoding.inputs, encoding.outputs
        pairs = (((start + i) % len(inputs), j) for i in range(len(inputs)) for j in range(len(outputs)))
        pair = next(((i, j) for i, j in pairs if not solver.solve(only(inputs, i) + only(outputs, j), deadline)), None)
        unit = "bit" if target.graph.field.size == 2 else "cell"
        if pair is None:
            note = f"{best.note}; the model has none on {rounds} rounds with one active {unit} at each end"
            yield [replace(best, value=rounds - 1, status="bound", solver=solver.name, note=note)]
            return
        start, end = pair
        # With w bits in a cell it takes 2^(n-w) pairs, and a structure has up to 2^(2w-1); a hull has 2w dimensions.
        bits, w = block_bits(design), encoding.end_bits
        data = min(bits, max(bits + 1 - 2 * w, (bits + 1 - w) / 2) if kind == "differential" else bits + 2 - w)
        assumptions = only(inputs, start) + only(outputs, end)
        best = replace(
            best,
            rounds=rounds,
            value=rounds,
            solver=solver.name,
            note=f"no trail joins input {unit} {start} to output {unit} {end}",
            details={"unit": unit, "input": [start], "output": [end]}
            | exported(request, f"{check}-{rounds}", encoding.model, assumptions),
            reach=rounds,
            log2_data=plain(data),
            model=chosen_text_model(direction) if kind == "differential" else "known-plaintext",
        )
    yield [replace(best, status="bound")]
