"""The equations of a last layer of χ, which is found from the products in the circuit and not from a mark.

If y = χ(x) is followed by an invertible affine map and the key, then the keystream makes y affine in the key. With
P_t = y_i + the sum over j = 1..t of y_(i+2j)·(y_(i+1) + 1)(y_(i+3) + 1)...(y_(i+2j-1) + 1), each bit then gives

    x_i + y_i + (y_(i+1) + 1)·x_(i+2) = 0   and   y_(i+2t+1)·(x_i + P_t) = 0,

whose degree is only one more than that of x, as long as t is below that degree. However its bits are labelled, χ on
s bits multiplies neighbours in a cycle of length s.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from analysis.algebraic import sliced
from analysis.structure.stages import state_input
from ciphers.design import Block, Design
from ciphers.model.circuit import Circuit, Op, Source
from ciphers.model.clear import Draws
from ciphers.model.domain import GF2, Values
from ciphers.model.linalg import solve

_PROBES = 2  # words of random keys, on which functions of the key are compared


def _random_keys(length: int, groups: int) -> Values:
    return np.random.default_rng(0).integers(2**64, size=(groups, length, _PROBES), dtype=np.uint64)


def _ahead(v: Values, k: int) -> Values:
    return np.roll(v, -k, axis=-2)


@dataclass(frozen=True)
class LastChi:
    """`bits` and `edges` are arrays (direction of the cycle, cycle, i): x_i among the elements of `factors`, up to a
    constant, and x_(i+1)·x_(i+2) among those of `products`.
    """

    circuit: Circuit
    products: list[int]
    factors: list[int]
    bits: Values
    edges: Values

    def rows(self, keys: Values, keystream: Values, draws: Draws, count: int) -> Values | None:
        """The first `count` equations of each bit, on these keys. None if this block does not make y affine."""
        if (inverse := self._inverse(draws)) is None:
            return None
        a, b, c = _random_keys(len(keys), 3)
        given = {state_input(self.circuit): np.hstack([keys, a, b, c, a ^ b ^ c])}
        values = sliced.evaluate(self.circuit, given, [*self.factors, self.circuit.output], draws)
        error = sliced.times(inverse, values[-len(keystream) :] ^ sliced.masks(keystream))[self.edges]

        def is_affine(v: Values) -> Values:
            quadruples = v[..., keys.shape[1] :].reshape(*v.shape[:-1], 4, _PROBES)
            return np.asarray(~np.bitwise_xor.reduce(quadruples, axis=-2).any(axis=-1))

        x = values[self.bits]
        rest = error ^ x ^ _ahead(x, 1) & _ahead(x, 2)  # x_(i+2) is among its terms if x_(i+1) was taken complemented
        complemented = np.roll(is_affine(rest) | is_affine(rest ^ _ahead(x, 1)), 1, axis=-1)
        x = x ^ sliced.masks(complemented)
        y = x ^ ~_ahead(x, 1) & _ahead(x, 2) ^ error
        right = is_affine(y).all(axis=-1)
        if not right.any(axis=0).all():
            return None
        chosen = right.argmax(axis=0), np.arange(right.shape[1])
        return _relations(x[chosen], y[chosen], count)[:, : keys.shape[1]]

    def _inverse(self, draws: Draws) -> Values | None:
        """Of the matrix by which the products enter the output."""
        circuit, width = self.circuit, self.edges[0].size
        units = sliced.pack(np.eye(width, width + 1, 1, dtype=np.uint8))
        ends = np.cumsum([circuit.nodes[i].length for i in self.products])[:-1]
        given = dict(zip(self.products, np.split(units, ends), strict=True))
        given[state_input(circuit)] = np.zeros((circuit.key.length, units.shape[1]), np.uint64)
        images = sliced.evaluate(circuit, given, [circuit.output], draws).view(np.uint8)
        images = np.unpackbits(images, axis=1, count=width + 1, bitorder="little")
        return solve(GF2, images[:, 1:] ^ images[:, :1], np.eye(width, dtype=np.uint8))


def _relations(x: Values, y: Values, count: int) -> Values:
    rows, partial, product = [x ^ y ^ ~_ahead(y, 1) & _ahead(x, 2)], y, ~np.zeros_like(y)
    for t in range(count - 1):
        rows.append(_ahead(y, 2 * t + 1) & (x ^ partial))
        product = product & ~_ahead(y, 2 * t + 1)
        partial = partial ^ _ahead(y, 2 * t + 2) & product
    return np.array(rows).reshape(-1, x.shape[-1])


def _last_products(circuit: Circuit) -> list[int]:
    """The products of secret values that reach the output through no other."""
    reached, products = {circuit.output}, []
    for index in range(circuit.output, -1, -1):
        node = circuit.nodes[index]
        if index not in reached:
            continue
        if node.op is Op.MULTIPLY and all(Source.KEY in circuit.nodes[j].source for j in node.operands):
            products.append(index)
        else:
            reached.update(node.operands)
    earlier = set(circuit.needed_for([j for i in products for j in circuit.nodes[i].operands]))
    return [index for index in products if index not in earlier]


def last_chi(design: Design) -> LastChi | None:
    """If there is a last product for each output bit, and their factors form cycles of one odd length."""
    circuit, products = design.core, _last_products(design.core)
    width = sum(circuit.nodes[i].length for i in products)
    if width != design.plaintext.length:
        return None
    factors = [circuit.nodes[i].operands[side] for side in (0, 1) for i in products]
    given = {state_input(circuit): _random_keys(design.key.length, 1)[0]}
    values = sliced.evaluate(circuit, given, factors, design.draw([Block(0, 0)]))
    uses = defaultdict[bytes, list[int]](list)  # of each bit, complemented or not; e and e + width are one product's
    for use, value in enumerate(values ^ sliced.masks(values[:, 0] & 1)):
        uses[value.tobytes()].append(use)
    if any(len(pair) != 2 for pair in uses.values()):
        return None
    following = {use: (other + width) % (2 * width) for a, b in uses.values() for use, other in ((a, b), (b, a))}
    cycles, seen = list[list[int]](), set[int]()
    for use in (use for use in range(width) if use not in seen):
        cycles.append([])
        while use % width not in seen:
            cycles[-1].append(use)
            seen.add(use % width)
            use = following[use]
    if len({len(cycle) for cycle in cycles}) > 1 or len(cycles[0]) % 2 == 0 or len(cycles[0]) == 1:
        return None
    bits = np.array([cycles, [[(use + width) % (2 * width) for use in reversed(cycle)] for cycle in cycles]])
    return LastChi(circuit, products, factors, bits, np.roll(bits, -2, axis=-1) % width)
