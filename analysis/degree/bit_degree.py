"""Bounds on the Boolean degree of a block cipher in characteristic 2, beyond adding degrees in products.

Coefficient grouping (Liu et al., EUROCRYPT 2023), for one active element x of GF(2^n): every exponent of x is a sum of
γ_i·2^i modulo 2^n - 1 with 0 <= γ_i <= N_i. Products add the vectors N, a Frobenius map rotates one, and a sum takes
the larger entries. Two units of N_i can become one of N_(i+1) while N_i stays positive. Then no entry exceeds 2, and
no exponent has more ones than N has non-zero entries.

S-box layers (after Boura and Canteaut), for all bits: a monomial of degree e in the outputs of a layer takes some i_j
bits from each S-box j, and a product of i output bits has a degree δ(i) that is less than the S-box's width unless it
takes them all. The largest sum of the δ(i_j) bounds the degree one layer further from the output.
"""

from functools import lru_cache

import numpy as np

from analysis.structure.chain import Stage
from analysis.structure.propagation import BitRules, Measure, Rules
from analysis.structure.sboxes import Box, boxes, through
from ciphers.components.nonlinear import normal_form
from ciphers.model.domain import Values

_MOST_TABULATED_BITS = 10


class Grouping(Rules):
    """The measure of an element is its vector N, along the last axis."""

    def capped(self, a: Measure) -> Measure:
        while (carry := np.maximum(a - 1, 0) // 2).any():
            a = a - 2 * carry + np.roll(carry, 1, axis=-1)
        return a

    def power(self, a: Measure, exponent: int) -> Measure:
        ones = (k for k in range(exponent.bit_length()) if exponent >> k & 1)
        return self.capped(np.sum([np.roll(a, k, axis=-1) for k in ones], axis=0))


def product_forms(table: Values, outputs: int) -> Values:
    """Entry (v, u): whether the product of an S-box's output bits in the mask v has the monomial x^u."""
    masks = np.arange(2**outputs)[:, None]
    return normal_form(table & masks == masks)


def _product_degrees(box: Box, degree: int, bijective: bool, varies: bool) -> list[int]:
    """δ(0), δ(1), ... for an S-box whose single output bits have at most this degree."""
    width, outputs = (len(ends) * box.domain.degree for ends in (box.inputs, box.outputs))
    if varies or max(width, outputs) > _MOST_TABULATED_BITS:
        return [min(i * degree, width - (bijective and i < outputs)) for i in range(outputs + 1)]
    degrees = (product_forms(box.table(), outputs) * np.bitwise_count(np.arange(2**width))).max(axis=1)
    return [int(degrees[np.bitwise_count(np.arange(2**outputs)) <= i].max()) for i in range(outputs + 1)]


@lru_cache(maxsize=64)
def degree_map(layer: Stage, bijective: bool) -> Measure:
    """Entry e: the most degree that a function of degree e in the layer's outputs has in its inputs."""
    degrees = through(layer, np.ones(layer.width, np.int64), BitRules(layer.width * layer.domain.degree))
    most = np.zeros(1, np.int64)
    for box in boxes(layer):
        deltas = _product_degrees(box, int(degrees[list(box.outputs)].max()), bijective, layer.varies)
        longer = np.zeros(len(most) + len(deltas) - 1, np.int64)
        for i, delta in enumerate(deltas):
            np.maximum(longer[i : i + len(most)], most + delta, out=longer[i : i + len(most)])
        most = longer
    return most
