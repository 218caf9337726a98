"""Clear slot values, as expressions in what a party knows. They are evaluated when their step runs."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ciphers.model import clear
from ciphers.model.circuit import Amount, Circuit, DrawnMatrix, Op
from ciphers.model.domain import Domain, Values

Indices = NDArray[np.intp]


class Known(NamedTuple):
    """What one party holds in the clear: values of nodes, and the draws."""

    nodes: Mapping[int, Values]
    draws: clear.Draws


class Scalar(NamedTuple):
    value: int  # of every slot


class Constant(NamedTuple):
    lane: Values  # (1, lane length)


class Gathered(NamedTuple):
    pieces: tuple[tuple[int, Indices, Indices], ...]  # a node, some of its elements, and their positions


class Diagonal(NamedTuple):
    """Entries of a node's drawn matrix, or of the 0/1 matrix of its drawn rotation or gather."""

    node: int
    rows: Indices
    columns: Indices
    positions: Indices


class WrapMask(NamedTuple):
    """1 at the positions of a word that its drawn rotation fills from past the end or, without `wrapped`, does not."""

    amount: Amount
    length: int
    wrapped: bool


class Negative(NamedTuple):
    plain: "Plain"


Plain = Scalar | Constant | Gathered | Diagonal | WrapMask | Negative


def identity(plain: Plain) -> Hashable | None:
    """Equal only for equal values. None if a nonce or a message can change them."""
    if isinstance(plain, Negative):
        return (inner := identity(plain.plain)) and ("negative", inner)
    return plain if isinstance(plain, Scalar) else plain.lane.tobytes() if isinstance(plain, Constant) else None


def slot_values(plain: Plain, known: Known, circuit: Circuit, domain: Domain, lane_length: int) -> Values:
    """An array (lanes or 1, lane length), with zero wherever the expression puts nothing."""
    match plain:
        case Diagonal(index, rows, columns, positions):
            node = circuit.nodes[index]
            if node.op is Op.MATRIX:
                placed = [(positions, known.draws[node.held(DrawnMatrix).name][:, rows, columns])]
            else:
                taken = clear.indices(node, circuit.nodes[node.operands[0]].length, known.draws)
                placed = [(positions, taken[:, rows] == columns)]
        case Gathered(pieces):
            placed = [(positions, known.nodes[index][:, elements]) for index, elements, positions in pieces]
        case WrapMask(amount, length, wrapped):
            positions = np.arange(length)
            placed = [(positions, (positions + clear.amounts(amount, known.draws)[:, None] >= length) == wrapped)]
        case Scalar(value):
            return np.full((1, lane_length), value, dtype=domain.dtype)
        case Constant(lane):
            return lane
        case Negative(inner):
            return domain.subtract(np.zeros(1, domain.dtype), slot_values(inner, known, circuit, domain, lane_length))
    slots = np.zeros((max(len(values) for _, values in placed), lane_length), dtype=domain.dtype)
    for positions, values in placed:
        slots[:, positions] = values
    return slots
