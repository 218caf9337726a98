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
from analysis.layers.branch import patterns, ranks
from analysis.solvers.model import Model, Solution
from analysis.structure.traced_boxes import Box, Layered, connected, is_bijection
from analysis.trails.encoding import Encoding, Kind, positions
from ciphers.model.domain import Domain, Values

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
        rows, columns = self.matrix.shape
        return bool(rows == columns == ranks(field, self.matrix[None])[0])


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
        for cells, checks, columns in _blocks(field, stage, kind):
            allowed = patterns(field, checks, columns, len(set(cells) & set(stage.sources)))
            literals = [active[cell] for cell in cells]
            used = model.any_of(literals)
            model.at_least([*((1, literal) for literal in literals), (-allowed.branch, used)], 0)
            for cell, others in allowed.rules:
                model.clause(-literals[cell], *(literals[other] for other in others))
            if not allowed.complete:
                loose = f"of a linear map on {len(cells)} cells it knows only that {allowed.branch} or more are active"
            shape[number].append(((checks, columns), literals))
    inputs, outputs = [active[cell] for cell in first], [active[cell] for cell in last]
    model.clause(*(inputs if kind == "differential" else outputs))

    def describe(solution: Solution) -> dict[str, Any]:
        trail = [{"round": number, "active": positions(solution, boxes)} for number, boxes in enumerate(costs, 1)]
        return {"trail": trail}

    def weigh(solution: Solution) -> tuple[float, list[int]]:
        paid = [literal for boxes in costs for literal in boxes if solution[literal]]
        return len(paid), paid

    end_bits = min(len(cell.wires) for cell in first + last) * log2(field.size)
    return Encoding(model, costs, inputs, outputs, shape, describe, weigh, end_bits, loose)


def _blocks(
    field: Domain, stage: Stage, kind: Kind
) -> list[tuple[list[Cell], tuple[tuple[int, ...], ...], tuple[int, ...]]]:
    """For each independent block: its cells, its parity checks, and the cell of each column. Signs do not matter."""
    rows, columns = stage.matrix.shape
    if kind == "differential":
        checks = np.concatenate([stage.matrix, np.eye(rows, dtype=field.dtype)], axis=1)
    else:
        checks = np.concatenate([np.eye(columns, dtype=field.dtype), stage.matrix.T], axis=1)
    cells = stage.sources + stage.sinks
    owners = np.repeat(np.arange(len(cells)), [len(cell.wires) for cell in cells])
    links = ((index, np.flatnonzero(checks[:, owners == index].any(axis=1)).tolist()) for index in range(len(cells)))
    blocks = []
    for group in connected(links):
        part = checks[:, np.isin(owners, group)]
        part = part[part.any(axis=1)]
        if len(part):
            places = tuple(group.index(owner) for owner in owners.tolist() if owner in group)
            blocks.append(([cells[index] for index in group], tuple(map(tuple, part.tolist())), places))
    return blocks
