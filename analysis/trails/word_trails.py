"""Truncated trails: for each cell of the state, only whether its difference or mask is zero.

A cell is the input of an S-box, its output, or one element that passes a layer of S-boxes untouched. Between two
layers lies a linear map M. Differences on it satisfy y = M·x, and masks a = Mᵀ·b. The map falls into independent
blocks, and the patterns that each block allows are computed from its matrix.

Every real trail gives a solution. So a minimum here is a lower bound for the cipher, and a pair of patterns without a
solution is impossible in the cipher.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from math import log2
from typing import Any

import numpy as np

from analysis.finding import Unsupported
from analysis.layers.branch import blocks, patterns
from analysis.solvers.model import Model, Solution, positions
from analysis.structure.traced_boxes import Box, Layered, is_bijection
from analysis.trails.encoding import Charge, Encoding, Kind
from ciphers.model.domain import Domain, Values
from ciphers.model.linalg import is_invertible

MAX_STATE = 128  # elements


@dataclass(frozen=True, eq=False)
class Cell:
    wires: tuple[int, ...]


@dataclass(frozen=True)
class Stage:
    """A linear map from the elements of its sources to those of its sinks, and the S-boxes that come before it."""

    boxes: list[tuple[Box, Cell, Cell]]
    sources: list[Cell]
    sinks: list[Cell]
    matrix: Values

    def is_invertible(self, field: Domain) -> bool:
        return len(self.matrix) == self.matrix.shape[1] and is_invertible(field, self.matrix)


def stages(layers: Layered) -> list[Stage]:
    graph, field = layers.graph, layers.graph.field
    runs: list[tuple[list[Box], list[int]]] = [([], [])]
    made: set[int] = set()  # by the latest layer of S-boxes, or from it
    for part in layers.parts:
        if not isinstance(part, Box):
            runs[-1][1].append(part)
            made.update([] if made.isdisjoint(graph.gates[part].operands) else [part])
            continue
        latest = runs[-1][0]
        if not latest or runs[-1][1] or latest[0].round != part.round or not made.isdisjoint(part.inputs):
            runs.append(([], []))
            made = set()
        runs[-1][0].append(part)
        made.update(part.outputs)
    last_read = dict.fromkeys(layers.outputs, 2 * len(runs))  # run k has its S-boxes at time 2k, its sums at 2k + 1
    for index, (boxes, sums) in reversed(list(enumerate(runs))):
        for wire in (operand for total in sums for operand in graph.gates[total].operands):
            last_read.setdefault(wire, 2 * index + 1)
        for wire in (wire for box in boxes for wire in box.inputs):
            last_read.setdefault(wire, 2 * index)
    result, before = [], list[tuple[Box, Cell, Cell]]()
    sources = [Cell((wire,)) for wire in graph.inputs]
    for index, (_, sums) in enumerate(runs):
        wires = [wire for cell in sources for wire in cell.wires]
        if len(wires) > MAX_STATE:
            raise Unsupported(f"the state has {len(wires)} elements, and the word-level model takes {MAX_STATE}")
        forms = dict(zip(wires, np.eye(len(wires), dtype=field.dtype), strict=True))
        for wire in sums:
            gate = graph.gates[wire]
            terms = np.array([forms[operand] for operand in gate.operands], dtype=field.dtype).reshape(-1, len(wires))
            forms[wire] = field.sum(field.multiply(terms.T, np.array(gate.factors, dtype=field.dtype)))
        final = index + 1 == len(runs)
        after = [] if final else [(box, Cell(box.inputs), Cell(box.outputs)) for box in runs[index + 1][0]]
        passing = layers.outputs if final else [wire for wire in forms if last_read.get(wire, 0) > 2 * index + 2]
        carried = [Cell((wire,)) for wire in passing]
        sinks = [cell for _, cell, _ in after] + carried
        result.append(Stage(before, sources, sinks, np.array([forms[wire] for cell in sinks for wire in cell.wires])))
        before, sources = after, [cell for _, _, cell in after] + carried
    return result


def encode(layers: Layered, kind: Kind, is_permutation: bool) -> Encoding:
    """The cost is the number of active S-boxes."""
    field, model, rounds = layers.graph.field, Model(), layers.graph.rounds
    chain = stages(layers)
    # An invertible map at either end constrains nothing. Without it, the ends are cells of the outer S-boxes.
    skipped = [end for end in (chain[0], chain[-1]) if len(chain) > 1 and end.is_invertible(field)]
    first = chain[0].sinks if chain[0] is next(iter(skipped), None) else chain[0].sources
    last = chain[-1].sources if chain[-1] is next(reversed(skipped), None) else chain[-1].sinks
    active = {cell: model.bit() for cell in first}
    costs: list[list[int]] = [[] for _ in range(rounds)]
    shape: list[list[tuple[Hashable, list[int]]]] = [[] for _ in range(rounds)]
    loose, number = "", 0
    for stage in chain:
        # In a permutation, a layer that is as wide as the block on both sides consists of bijections.
        square = all(len(box.inputs) == len(box.outputs) for box, _, _ in stage.boxes)
        all_bijective = is_permutation and square and stage.matrix.shape[1] == len(layers.graph.inputs)
        for box, entry, exit_ in stage.boxes:
            number = max(box.round, 1) - 1
            a = active[entry]
            b = active[exit_] = a if all_bijective or is_bijection(box.function) else model.bit()
            cause, effect = (a, b) if kind == "differential" else (b, a)
            if a != b:
                model.clause(-effect, cause)
            costs[number] += [] if box.function.is_affine else [cause]
            shape[number].append((box.function, [a, b]))
        if any(stage is end for end in skipped):
            continue
        active.update({cell: model.bit() for cell in stage.sinks})
        cells = stage.sources + stage.sinks
        sizes = [len(cell.wires) for cell in cells]
        for group, code in blocks(field, stage.matrix, sizes, len(stage.sources), masks=kind == "linear"):
            allowed, literals = patterns(code), [active[cells[index]] for index in group]
            used = model.any_of(literals)
            model.at_least([*((1, literal) for literal in literals), (-allowed.branch, used)], 0)
            for cell, others in allowed.rules:
                model.clause(-literals[cell], *(literals[other] for other in others))
            if not allowed.complete:
                loose = f"of a linear map on {len(group)} cells it knows only that {allowed.branch} or more are active"
            shape[number].append((code, literals))
    inputs, outputs = [active[cell] for cell in first], [active[cell] for cell in last]
    model.clause(*(inputs if kind == "differential" else outputs))

    def describe(solution: Solution) -> dict[str, Any]:
        trail = [{"round": number, "active": positions(solution, boxes)} for number, boxes in enumerate(costs, 1)]
        return {"trail": trail}

    end_bits = min(len(cell.wires) for cell in first + last) * log2(field.size)
    return Encoding(model, [[*map(Charge, due)] for due in costs], inputs, outputs, shape, describe, end_bits, loose)
