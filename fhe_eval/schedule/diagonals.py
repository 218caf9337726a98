"""A matrix applied to a packed word, by diagonals.

Between one input and one output ciphertext, the entries whose positions differ by k form diagonal k, and the result
is Σ_k diagonal_k · rotate(input, k). With many diagonals, k = giant + baby: the baby rotations of each input are
shared, the diagonals are rotated back in the clear, and each giant step rotates one partial sum.
"""

import math
from collections.abc import Sequence

import numpy as np

from ciphers.model.circuit import Node
from fhe_common.errors import InputError
from fhe_eval.schedule.placement import Place, Placer, groups
from fhe_eval.schedule.plain import Diagonal, Indices, Plain
from fhe_eval.schedule.steps import Move

MAX_ENTRIES = 2**24


def apply_matrix(
    placer: Placer, node: Node, inputs: Sequence[tuple[int, Place]], outputs: Sequence[Place]
) -> list[int]:
    """The linear map of the node being lowered: a register for each output place."""
    builder, lane_length = placer.builder, placer.lane_length
    if sum(len(place.elements) for _, place in inputs) * sum(len(place.elements) for place in outputs) > MAX_ENTRIES:
        raise InputError(f"a linear layer under BGV has at most {MAX_ENTRIES} entries; use shorter words")
    diagonals = [
        (target, register, *diagonal)
        for target, output in enumerate(outputs)
        for register, place in inputs
        for diagonal in _diagonals(node, place, output, lane_length)
    ]
    stride = _stride({(target, register, shift) for target, register, shift, *_ in diagonals}, lane_length)
    rows: dict[tuple[int, int], list[tuple[int, Plain]]] = {}
    for target, register, shift, entry_rows, entry_columns, positions in diagonals:
        giant = shift - shift % stride
        where = (positions + giant) % lane_length
        if node.is_drawn:
            plain: Plain = Diagonal(builder.node, entry_rows, entry_columns, where)
        else:
            plain = placer.constant(where, node.array[entry_rows, entry_columns])
        rows.setdefault((target, giant), []).append((builder.move(register, Move(shift - giant)), plain))
    parts: list[list[int]] = [[] for _ in outputs]
    for (target, giant), register in zip(rows, builder.linear(list(rows.values())), strict=True):
        parts[target].append(builder.move(register, Move(giant)))
    return [builder.sum(part) if part else builder.sum([inputs[0][0]], [0]) for part in parts]


def _diagonals(
    node: Node, source: Place, target: Place, lane_length: int
) -> list[tuple[int, Indices, Indices, Indices]]:
    """Each diagonal that is not zero: its shift, its entries' rows and columns, and their output positions."""
    if node.is_drawn:
        return _all_diagonals(source, target, lane_length)
    i, j = np.nonzero(node.array[np.ix_(target.elements, source.elements)])
    shifts = (source.positions[j] - target.positions[i]) % lane_length
    return [
        (int(shifts[g[0]]), target.elements[i[g]], source.elements[j[g]], target.positions[i[g]])
        for g in (groups(shifts) if len(shifts) else [])
    ]


def _all_diagonals(source: Place, target: Place, lane_length: int) -> list[tuple[int, Indices, Indices, Indices]]:
    """The same for a full matrix, without sorting its entries. Diagonals with no gap share the target's arrays."""
    element_at = np.full(2 * lane_length, -1)
    element_at[source.positions] = element_at[source.positions + lane_length] = source.elements
    occurs = np.zeros(lane_length, dtype=bool)
    for position in target.positions.tolist():
        occurs[source.positions - position] = True
    diagonals = []
    for shift in np.flatnonzero(occurs).tolist():
        columns = element_at[shift:].take(target.positions)
        kept = slice(None) if columns.min() >= 0 else columns >= 0
        diagonals.append((shift, target.elements[kept], columns[kept], target.positions[kept]))
    return diagonals


def _stride(diagonals: set[tuple[int, int, int]], lane_length: int) -> int:
    """The giant step with the least key switching. A baby rotation is hoisted, and counts as 0.6 of a giant one."""

    def cost(stride: int) -> float:
        babies = {(register, shift % stride) for _, register, shift in diagonals if shift % stride}
        giants = {(target, shift // stride) for target, _, shift in diagonals if shift >= stride}
        return 0.6 * len(babies) + len(giants)

    root = math.sqrt(len({shift for _, _, shift in diagonals}))
    return min([lane_length, *sorted({max(1, round(root * factor)) for factor in (1, 1.15, 1.3, 1.45, 2)})], key=cost)
