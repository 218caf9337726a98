"""The equations that a keystream gives for its key, without ever writing out a polynomial.

A polynomial of degree at most d is fixed by its values on the keys whose elements, as integers, sum to at most d: there
is one such point for each monomial. So an equation is a row of values, which come from running the circuit.

If the last layer is y = χ(x) and the output is affine in y and the key, then the keystream makes y affine in the key.
With P_t = y_i + the sum over j = 1..t of y_(i+2j)·(y_(i+1) + 1)(y_(i+3) + 1)...(y_(i+2j-1) + 1), each bit then gives

    x_i + y_i + (y_(i+1) + 1)·x_(i+2) = 0   and   y_(i+2t+1)·(x_i + P_t) = 0,

whose degree is only one more than that of x, as long as t is below that degree.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from itertools import combinations, combinations_with_replacement

import numpy as np

from analysis.algebraic.elimination import pack
from analysis.structure.counting import log2_monomials
from analysis.structure.propagation import Rules, ones, propagate
from analysis.structure.recognition import key_degrees
from analysis.structure.sboxes import chi_length
from analysis.structure.stages import Part, layers, state_input
from ciphers.design import Design
from ciphers.model import clear
from ciphers.model.circuit import Circuit, Op, Source
from ciphers.model.domain import GF2, Values
from ciphers.model.linalg import solve


def _last_chi(circuit: Circuit) -> Part | None:
    """The last S-box layer, if it is χ on all of the state and only an affine map of it and the key follows."""
    layer = next(reversed(layers(circuit, "sbox")), None)
    if layer is None or (chi_length(layer) or 0) % 2 == 0 or layer.width != circuit.nodes[circuit.output].length:
        return None
    start = {i: ones(circuit.nodes[i].length, 2) for i in (state_input(circuit), *layer.outputs)}
    affine = propagate(circuit, start, Rules(2))[circuit.output].max() == 1
    others = (circuit.nodes[i] for i in (*layer.sides, *layer.nodes) if i not in layer.state_nodes)
    return layer if affine and not any(node.source for node in others) else None


def _masks(bits: Values) -> Values:
    return -bits.astype(np.uint64)[:, None]


def _times(matrix: Values, x: Values) -> Values:
    return np.array([np.bitwise_xor.reduce(x[row != 0]) for row in matrix])


def _sliced(circuit: Circuit, given: Mapping[int, Values], targets: list[int], draws: clear.Draws) -> Values:
    """The targets, one after another, over GF(2) with 64 runs to a word: each value is an array (length, words)."""
    needed, words = set(targets), len(next(iter(given.values()))[0])
    for index in range(max(targets), -1, -1):
        needed.update(circuit.nodes[index].operands if index in needed and index not in given else ())
    values, public = dict(given), dict[int, Values]()
    for index in sorted(needed - given.keys()):
        node = circuit.nodes[index]
        x = [values[j] for j in node.operands]
        if Source.KEY not in node.source:
            public[index] = clear.apply(node, [public[j] for j in node.operands], draws)
            values[index] = np.broadcast_to(_masks(public[index][0]), (node.length, words))
        elif node.op in (Op.ROTATE, Op.GATHER):
            values[index] = x[0][clear.indices(node, len(x[0]), draws)[0]]
        elif node.op is Op.MATRIX:
            values[index] = _times(clear.matrix(node, draws)[0], x[0])
        else:
            values[index] = np.concatenate(x) if node.op is Op.CONCAT else clear.apply(node, x, draws)
    return np.concatenate([values[i] for i in targets])


class Equations:
    """For a keystream generator over one prime field. The sizes are known at once; the points are made on demand."""

    def __init__(self, design: Design, last_layer: bool = True) -> None:
        self.design, self.circuit, self.field, self.last_layer = design, design.core, design.domain, last_layer
        degrees, self.per_block = key_degrees(self.circuit), design.plaintext.length
        self.degree = max(1, int(np.max(degrees.get(self.circuit.output, 0))))
        self.chi = _last_chi(self.circuit) if last_layer else None
        if self.chi:
            self.degree = 1 + max(int(degrees[i].max()) for i in self.chi.inputs)
            self.per_block *= min(self.degree, (self.circuit.nodes[self.chi.inputs[0]].length + 1) // 2)
        self.log2_unknowns = log2_monomials(design.key.length, self.degree, self.field.size)
        self.log2_blocks = self.log2_unknowns - math.log2(self.per_block)

    @cached_property
    def points(self) -> Values:
        """By rising sum: zero, the unit vectors in order, and so on. They are the monomials' exponents too."""
        n, q = self.design.key.length, self.field.size
        choose = combinations if q == 2 else combinations_with_replacement
        chosen = (one for size in range(min(self.degree, n * (q - 1)) + 1) for one in choose(range(n), size))
        points = np.array([np.bincount(np.array(one, np.intp), minlength=n) for one in chosen], self.field.dtype)
        return points.compress(points.max(axis=1) < q, axis=0)

    @cached_property
    def _keys(self) -> Values:
        return pack(self.points.T)

    def rows(self, keystream: Values, draws: clear.Draws) -> Values | None:
        """One block's equations, packed over GF(2). None if the layer after the last χ is singular."""
        circuit = self.circuit
        if self.field.size > 2:
            return self.field.subtract(clear.evaluate(circuit, self.points, None, draws), keystream).T
        if self.chi is None:
            return _sliced(circuit, {state_input(circuit): self._keys}, [circuit.output], draws) ^ _masks(keystream)
        return self._last_layer_rows(self.chi, keystream, draws)

    def _last_layer_rows(self, chi: Part, keystream: Values, draws: clear.Draws) -> Values | None:
        circuit, width, words = self.circuit, chi.width, len(chi.outputs)

        def output(key: Values, y: Values) -> Values:
            given = {state_input(circuit): key, **dict(zip(chi.outputs, np.split(y, words), strict=True))}
            return _sliced(circuit, given, [circuit.output], draws)

        keys, units = self._keys, pack(np.eye(width, width + 1, 1, dtype=np.uint8))
        images = output(np.zeros((len(keys), units.shape[1]), np.uint64), units).view(np.uint8)
        images = np.unpackbits(images, axis=1, count=width + 1, bitorder="little")
        if (inverse := solve(GF2, images[:, 1:] ^ images[:, :1], np.eye(width, dtype=np.uint8))) is None:
            return None
        y = _times(inverse, output(keys, np.zeros((width, keys.shape[1]), np.uint64)) ^ _masks(keystream))
        x = _sliced(circuit, {state_input(circuit): keys}, chi.inputs, draws)
        return _chi_relations(
            x.reshape(words, width // words, -1), y.reshape(words, width // words, -1), self.per_block // width
        )


def _chi_relations(x: Values, y: Values, count: int) -> Values:
    """The first `count` equations of each bit, for arrays (word, bit, points)."""

    def ahead(v: Values, k: int) -> Values:
        return np.roll(v, -k, axis=1)

    rows, partial, product = [x ^ y ^ ~ahead(y, 1) & ahead(x, 2)], y, ~np.zeros_like(y)
    for t in range(count - 1):
        rows.append(ahead(y, 2 * t + 1) & (x ^ partial))
        product = product & ~ahead(y, 2 * t + 1)
        partial = partial ^ ahead(y, 2 * t + 2) & product
    return np.array(rows).reshape(-1, x.shape[-1])
