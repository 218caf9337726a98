"""For each output element: bounds on its degree, on the variables that it reads, and on its monomials.

The layers may be any mix of fixed and drawn ones. An element of degree d in v variables has at most M(v, d) monomials,
and sparse layers can leave far fewer: a sum has at most those of its terms, and a product those of one factor times
those of the other.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from analysis.structure.counting import log2_monomials
from analysis.structure.propagation import Measure, Rules, Support, ones, propagate
from ciphers.design import Block, Design
from ciphers.model.circuit import Circuit, Op
from ciphers.model.clear import Draws

_MOST_TRACED = 2**14  # variables; following which of them an element reads takes memory that grows with the square
_MOST_EXACT = 2**16  # past this, the sum that gives M(v, d) is too long, and q^v stands for it


class _Terms(Rules):
    """The number of monomials other than the constant, as a float that may overflow to infinity."""

    join = np.add

    def __init__(self, p: int) -> None:
        super().__init__(0)
        self.p = p

    def product(self, a: Measure, b: Measure) -> Measure:
        return np.asarray((a + 1) * (b + 1) - 1)

    def power(self, a: Measure, exponent: int) -> Measure:
        return np.asarray((a + 1) ** float(exponent.bit_count() if self.p == 2 else exponent) - 1)

    def anything(self, a: Measure) -> Measure:
        return np.where(a > 0, math.inf, 0)


def each_output(
    design: Design, circuit: Circuit, variable: int, state: list[int], seed: int, most_degree: int | None = None
) -> dict[str, Any]:
    """Lists with an entry for each element of the nodes `state`, as a polynomial in the elements of `variable`.

    They hold for all nonces together. Where rotations or indices are drawn, `one_nonce` has those of a single block.
    """
    n, field = circuit.nodes[variable].length, circuit.nodes[variable].domain
    cap = n * (field.size - 1) if most_degree is None else most_degree

    def carried(start: Measure, rules: Rules, draws: Draws | None) -> list[Any]:
        known = propagate(circuit, {variable: start}, rules, draws=draws)
        return [x for i in state for x in (known[i].tolist() if i in known else [0] * circuit.nodes[i].length)]

    @cache
    def dense(variables: int, degree: int) -> float:
        if field.size > 2 and degree >= field.size and variables * (degree // field.size) > _MOST_EXACT:
            return variables * math.log2(field.size)
        return log2_monomials(variables, degree, field.size)

    def lists(draws: Draws | None) -> dict[str, Any]:
        degrees = carried(ones(n, cap), Rules(cap), draws)
        reads = [n] * len(degrees)
        if n <= _MOST_TRACED:
            reads = [
                mask.bit_count() for mask in carried(np.array([1 << i for i in range(n)], object), Support(0), draws)
            ]
        with np.errstate(over="ignore"):
            terms = carried(np.ones(n), _Terms(field.p), draws)
        degrees = [min(degree, count * (field.size - 1)) for degree, count in zip(degrees, reads, strict=True)]
        counts = (min(dense(v, d), math.log2(t + 1)) for v, d, t in zip(reads, degrees, terms, strict=True))
        return {"degrees": degrees, "variables": reads, "log2_monomials": [math.ceil(100 * c) / 100 for c in counts]}

    found = {"in": circuit.nodes[variable].op.value, **lists(None)}
    if any(node.is_drawn and node.op is not Op.MATRIX for node in circuit.nodes):
        nonce = seed % 2**design.nonce_bits
        found["one_nonce"] = {"nonce": nonce, **lists(design.draw([Block(nonce, 0)]))}
    return found
