"""Numeric mapping (Liu, CRYPTO 2017): degree bounds for feedback shift registers over GF(2).

Each bit is kept as its latest product plus a rest. Neighbouring bits a = fg + r and b = gh + r' share the factor g,
and since g·g = g, their product has the term fgh in place of fg·gh. That bounds it better than adding the degrees.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ciphers.model import clear
from ciphers.model.circuit import Circuit, Op

MOST_BITS = 500_000
ZERO = -math.inf  # the degree of a bit that is always 0


class _Bit(NamedTuple):
    name: tuple[int, int]  # its node and place
    degree: float
    rest: float
    product: float = ZERO
    made: int = -1  # the product's node
    factors: tuple[tuple[tuple[int, int], float], ...] = ()  # each with its name and degree


def _sum(name: tuple[int, int], a: _Bit, b: _Bit) -> _Bit:
    old, new = (a, b) if a.made < b.made else (b, a)
    return new._replace(name=name, degree=max(a.degree, b.degree), rest=max(new.rest, old.degree))


def _product(name: tuple[int, int], a: _Bit, b: _Bit) -> _Bit:
    degree = a.degree + b.degree if a.name != b.name else a.degree
    for shared, of_a in (a.factors, a.factors[::-1]) if a.factors else ():
        for other, of_b in (b.factors, b.factors[::-1]) if b.factors else ():
            if shared[0] == other[0]:
                triple = min(a.product + of_b[1], of_a[1] + b.product)
                degree = min(degree, max(triple, a.product + b.rest, a.rest + b.degree))
    return _Bit(name, degree, ZERO, degree, name[0], ((a.name, a.degree), (b.name, b.degree)))


def output_degrees(circuit: Circuit, inputs: Mapping[int, Sequence[float]]) -> list[float]:
    """The bound for each output bit. `inputs` gives the degree of each bit of some inputs; the others have degree 0.

    The circuit may draw words, but no rotations, indices or matrices.
    """
    words: dict[int, list[_Bit]] = {}
    for index in circuit.needed_for([circuit.output]):
        node = circuit.nodes[index]
        operands, names = [words[j] for j in node.operands], [(index, place) for place in range(node.length)]
        if not operands:
            fixed = [0 if bit else ZERO for bit in node.array] if node.op is Op.CONSTANT else [0] * node.length
            word = [_Bit(name, d, d) for name, d in zip(names, inputs.get(index, fixed), strict=True)]
        elif node.op in (Op.ADD, Op.SUBTRACT, Op.MULTIPLY):
            word = list(map(_product if node.op is Op.MULTIPLY else _sum, names, *operands))
        elif node.op in (Op.ROTATE, Op.GATHER):
            word = [operands[0][i] for i in clear.indices(node, len(operands[0]), {})[0]]
        elif node.op is Op.MATRIX:
            rows = (max((operands[0][i].degree for i in np.flatnonzero(row)), default=ZERO) for row in node.array)
            word = [_Bit(name, d, d) for name, d in zip(names, rows, strict=True)]
        else:
            word = [bit for operand in operands for bit in operand]
        words[index] = word
    return [bit.degree for bit in words[circuit.output]]
