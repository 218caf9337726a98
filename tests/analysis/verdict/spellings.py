"""Other circuits for the same keystream."""

from dataclasses import replace

import numpy as np

from ciphers.model.circuit import Op
from ciphers.model.trace import concat


def respelt(design, seed, relabel=True):
    """The design without marks, and with random copies, cuts, swaps and relabellings of its words.

    Each sum or product is computed on its operands in an order of its own, and stays in that order until it is read.
    """
    circuit = design.core

    def keystream(c):
        rng, words, orders = np.random.default_rng(seed), [], []

        def read(index, order):
            word = words[index][np.argsort(orders[index])[order]]
            if len(word) > 1 and rng.random() < 0.2:
                cut = int(rng.integers(1, len(word)))
                word = concat([word[:cut], word[cut:]])
            return word.rot(1).rot(-1)[:] if rng.random() < 0.1 else word

        for node in circuit.nodes:
            elementwise = node.op in (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.POWER)
            order = rng.permutation(node.length) if elementwise and relabel else np.arange(node.length)
            operands = [read(j, order if elementwise else np.arange(len(words[j]))) for j in node.operands]
            if node.op in (Op.ADD, Op.MULTIPLY) and rng.random() < 0.5:
                operands.reverse()
            if node.op is Op.KEY:
                word = c.key(node.length)
            else:
                word = c.record(node.op, operands, node.domain, node.length, node.attribute)
            words.append(word)
            orders.append(order)
        return read(circuit.output, np.arange(len(words[circuit.output])))

    return replace(design, keystream=keystream, name="respelt", family="", parameters={}, rebuild=None)
