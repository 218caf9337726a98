"""A keystream generator over GF(2) on many keys at once, 64 to a word. Each value is an array (length, words)."""

from collections.abc import Mapping

import numpy as np

from ciphers.model import clear
from ciphers.model.circuit import Circuit, Op, Source
from ciphers.model.domain import Values


def pack(bits: Values) -> Values:
    """The last axis as 64-bit words, lowest bit first, padded with zeros."""
    padded = np.pad(bits, [(0, 0)] * (bits.ndim - 1) + [(0, -bits.shape[-1] % 64)])
    return np.ascontiguousarray(np.packbits(padded, axis=-1, bitorder="little")).view(np.uint64)


def masks(bits: Values) -> Values:
    return -bits.astype(np.uint64)[..., None]


def times(matrix: Values, x: Values) -> Values:
    return np.array([np.bitwise_xor.reduce(x[row != 0]) for row in matrix])


def evaluate(circuit: Circuit, given: Mapping[int, Values], targets: list[int], draws: clear.Draws) -> Values:
    """The targets, one after another. `given` has the key, and any other nodes whose values are imposed."""
    needed, words = set(targets), len(next(iter(given.values()))[0])
    for index in range(max(targets), -1, -1):
        needed.update(circuit.nodes[index].operands if index in needed and index not in given else ())
    values, public = dict(given), dict[int, Values]()
    for index in sorted(needed - given.keys()):
        node = circuit.nodes[index]
        x = [values[j] for j in node.operands]
        if Source.KEY not in node.source:
            public[index] = clear.apply(node, [public[j] for j in node.operands], draws)
            values[index] = np.broadcast_to(masks(public[index][0]), (node.length, words))
        elif node.op in (Op.ROTATE, Op.GATHER):
            values[index] = x[0][clear.indices(node, len(x[0]), draws)[0]]
        elif node.op is Op.MATRIX:
            values[index] = times(clear.matrix(node, draws)[0], x[0])
        else:
            values[index] = np.concatenate(x) if node.op is Op.CONCAT else clear.apply(node, x, draws)
    return np.concatenate([values[i] for i in targets])
