"""Depth and operation counts of a circuit as a server runs it, element by element.

The key and the round keys are encrypted; the data, the constants and whatever comes from the nonce are public. Only a
product of two encrypted elements adds a level. Constants are followed through the circuit, since a product with a
known zero is public again. These are figures of the design as written; a schedule may merge or share operations.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ciphers import clear
from ciphers.circuit import Amount, Circuit, DrawnIndices, DrawnMatrix, Node, Op, Source
from ciphers.design import Design
from ciphers.domain import Values

# An element's level is its depth if it is encrypted, or else one of these.
PUBLIC, CONSTANT = -1, -2
Levels = NDArray[np.int64]


@dataclass(frozen=True)
class Statistics:
    """For one block. Counts are of operations on encrypted elements, or on whole words where the name says so."""

    depth: int
    products: int
    public_products: int  # by a public element, matrices aside
    additions: int  # matrices aside
    frobenius_maps: int  # those within powers aside
    word_products: int
    word_rotations: int
    fixed_matrices: int
    drawn_matrices: int


def statistics(design: Design) -> Statistics:
    """Of the circuit that the server runs."""
    walk = _Walk(design.server_circuit, fold=True)
    counts = {name: int(walk.counts[name]) for name in Statistics.__annotations__}
    return Statistics(**counts | {"depth": int(walk.output.max())})


def depths(circuit: Circuit, fold: bool = True) -> Levels:
    """The multiplicative depth of each output element. Without `fold`, every input and constant counts as encrypted."""
    return _Walk(circuit, fold).output


def _power_cost(node: Node) -> tuple[int, int]:
    """The depth and the number of products of a POWER or TOP_BITS node, for one element."""
    if node.op is Op.TOP_BITS:  # each dropped digit is lifted, by squaring, to the precision that is left
        dropped = node.attribute.dropped * node.attribute.extract
        top = node.domain.r + dropped - 1
        return (top if dropped else 0), sum(top - i for i in range(dropped))
    exponent: int = node.attribute
    if node.domain.r == 1:
        exponent = (exponent - 1) % (node.domain.size - 1) + 1
    factors = exponent
    if node.domain.modulus:  # squaring is a Frobenius map, and a run of ones doubles in length with each product
        factors = exponent.bit_count()
        if "0" in f"{exponent:b}".strip("0"):
            return (factors - 1).bit_length(), factors - 1
    return (factors - 1).bit_length(), factors.bit_length() + factors.bit_count() - 2


class _Walk:
    def __init__(self, circuit: Circuit, fold: bool) -> None:
        self.counts: Counter[str] = Counter()
        self._levels: dict[int, Levels] = {}
        self._values: dict[int, Values] = {}  # meaningful where the level is CONSTANT
        for index in circuit.needed_for([circuit.output]):
            node = circuit.nodes[index]
            in_schedule = node.layer is not None and circuit.layers[node.layer].kind == "key-schedule"
            if node.op is Op.KEY or (in_schedule and node.source is Source.KEY) or not (fold or node.operands):
                levels = np.zeros(node.length, dtype=np.int64)
            elif node.operands:
                levels = self._operation(node)
            else:
                levels = np.full(node.length, CONSTANT if node.op is Op.CONSTANT else PUBLIC)
            self._levels[index] = levels
            if levels.min() == CONSTANT:
                operands = [self._known(circuit.nodes[operand], operand) for operand in node.operands]
                self._values[index] = clear.apply(node, operands, {})
        self.output: Levels = np.maximum(self._levels[circuit.output], 0)

    def _known(self, node: Node, index: int) -> Values:
        return self._values[index] if index in self._values else np.zeros((1, node.length), dtype=node.domain.dtype)

    def _equals(self, index: int, value: int) -> NDArray[np.bool_]:
        known: NDArray[np.bool_] = self._levels[index] == CONSTANT
        return known & (self._values[index][0] == value) if index in self._values else known

    def _operation(self, node: Node) -> Levels:
        operands = [self._levels[operand] for operand in node.operands]
        a, b, counts = operands[0], operands[-1], self.counts
        encrypted = int(np.count_nonzero(a >= 0))
        counts["word_rotations"] += node.op is Op.ROTATE and encrypted > 0
        if node.op is Op.MATRIX and encrypted:
            counts["drawn_matrices" if isinstance(node.attribute, DrawnMatrix) else "fixed_matrices"] += 1
        if isinstance(node.attribute, Amount | DrawnIndices | DrawnMatrix):
            return np.full(node.length, max(int(a.max()), PUBLIC))
        levels: Levels = np.maximum(a, b) if node.op in (Op.ADD, Op.SUBTRACT, Op.MULTIPLY) else a
        match node.op:
            case Op.ADD | Op.SUBTRACT:
                zero = self._equals(node.operands[0], 0) | self._equals(node.operands[1], 0)
                counts["additions"] += int(np.count_nonzero((levels >= 0) & ~zero))
            case Op.MULTIPLY:
                zero, one = (self._equals(node.operands[0], v) | self._equals(node.operands[1], v) for v in (0, 1))
                both = (a >= 0) & (b >= 0)
                counts["products"] += int(np.count_nonzero(both))
                counts["word_products"] += bool(both.any())
                counts["public_products"] += int(np.count_nonzero((levels >= 0) & ~(both | zero | one)))
                levels = np.where(zero, CONSTANT, levels + both)
            case Op.POWER | Op.TOP_BITS:
                depth, products = _power_cost(node)
                counts["products"] += products * encrypted
                counts["word_products"] += products * (encrypted > 0)
                levels = a + depth * (a >= 0)
            case Op.FROBENIUS:
                counts["frobenius_maps"] += encrypted
            case Op.ROTATE | Op.GATHER:
                levels = a[clear.indices(node, len(a), {})[0]]
            case Op.CONCAT:
                levels = np.concatenate(operands)
            case Op.MATRIX:
                levels = np.where(node.attribute != 0, a, CONSTANT).max(axis=1)
        return levels
