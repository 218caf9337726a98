"""Operations over GF(2) on 64 inputs at once: each bit of a machine word belongs to another input."""

from collections.abc import Sequence

import numpy as np

from ciphers.model import clear
from ciphers.model.circuit import Node, Op
from ciphers.model.domain import Values


def spread(bits: Values) -> Values:
    """Each bit as a machine word whose 64 bits all equal it."""
    return -bits.astype(np.uint64)


def times(matrix: Values, rows: Values) -> Values:
    """The product of a matrix of bits with a matrix whose rows are packed.

    This is the method of four Russians: it takes eight columns at a time, with a table of the sums of their rows.
    """
    product, table = (np.zeros((count, *rows.shape[1:]), rows.dtype) for count in (len(matrix), 256))
    for strip, entries in enumerate(np.packbits(matrix != 0, axis=1, bitorder="little").T):
        for i, row in enumerate(rows[8 * strip : 8 * strip + 8]):
            np.bitwise_xor(table[: 2**i], row, out=table[2**i : 2 ** (i + 1)])
        product ^= table.take(entries, axis=0)
    return product


def apply(node: Node, operands: Sequence[Values], draws: clear.Draws) -> Values:
    """The same as `clear.apply`, with machine words in place of blocks. All inputs share the draws of one block."""
    if node.op in (Op.CONSTANT, Op.DRAWN):
        return spread(clear.apply(node, [], draws))
    if node.op is Op.MATRIX:
        return times(clear.matrix(node, draws)[0], operands[0].T).T
    return clear.apply(node, operands, draws)
