"""Runs the real cipher, with its real key schedule, against a zero sum that was proved. A failure is an error."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from analysis.degree.word_degree import ZeroSum, observed_states
from analysis.structure.invertibility import from_digits
from analysis.structure.stages import state_input
from analysis.structure.target import CONFIRMING_KEYS, Target, circuit_of
from ciphers.design import Design
from ciphers.model.circuit import Circuit, Op
from ciphers.model.clear import evaluate_nodes
from ciphers.model.domain import GF2, Values
from ciphers.model.linalg import has_full_rank
from fhe_common.errors import RunError

_MOST_BITS = 18  # log2 of the texts under one key
_BATCH = 2**12


def confirm(design: Design, zero_sum: ZeroSum, seed: int = 0) -> bool | None:
    """None if it takes too many texts. Where they are fewer than the active elements' values, a subspace is drawn."""
    if zero_sum.log2_texts > _MOST_BITS:
        return None
    circuit, field, rng = circuit_of(design, zero_sum.direction), design.plaintext.domain, np.random.default_rng(seed)
    dimension, places = round(zero_sum.log2_texts / math.log2(field.p)), len(zero_sum.active) * field.degree
    vectors = np.eye(places, dtype=np.uint8)
    while dimension < places and not has_full_rank(vectors := GF2.random(rng, (dimension, places))):
        pass
    basis = np.zeros((dimension, design.plaintext.length), field.dtype)
    basis[:, zero_sum.active] = from_digits(field, vectors)
    return _run(circuit, observed_states(circuit)[zero_sum.rounds], basis, zero_sum.balanced, rng)


def confirm_cube(target: Target, active: Sequence[int], balanced: Sequence[int], iv: int | None = None) -> bool | None:
    """The same for a sum over some bits of the data, or of the node `iv`, whose other bits are then zero."""
    if len(active) > _MOST_BITS or not (iv is not None or target.can_run(len(active))):
        return None
    circuit, rng = target.circuit, np.random.default_rng(target.seed)
    node = circuit.nodes[state_input(circuit) if iv is None else iv]
    basis = from_digits(node.domain, np.eye(node.length * node.domain.degree, dtype=np.uint8)[list(active)])
    return all(_run(circuit, [circuit.output], basis, balanced, rng, iv) for _ in range(CONFIRMING_KEYS))


def _run(
    circuit: Circuit, state: list[int], basis: Values, balanced: Sequence[int], rng: Generator, iv: int | None = None
) -> bool:
    """Sums the nodes `state`, under a random key, over the span of `basis`: a random coset of it, for data."""
    node = circuit.nodes[state_input(circuit) if iv is None else iv]
    field, key = (
        node.domain,
        next((n.domain.random(rng, n.length) for n in circuit.nodes if n.op is Op.KEY), np.zeros(0)),
    )
    base = field.random(rng, node.length) if node.op is Op.DATA else np.zeros(node.length, field.dtype)
    texts, batch, sums = field.p ** len(basis), _BATCH if iv is None else 2**_MOST_BITS, []
    for first in range(0, texts, batch):
        numbers = np.arange(first, min(texts, first + batch), dtype=np.uint64)[:, None]
        block = np.asfortranarray(np.tile(base, (len(numbers), 1)))
        for digit, vector in enumerate(basis):
            step = numbers // field.p**digit % field.p * vector[vector != 0]
            block[:, vector != 0] = field.add(block[:, vector != 0], step.astype(field.dtype))
        values = evaluate_nodes(circuit, state, key, block, {} if iv is None else {node.held(str): block})
        outputs = np.hstack([np.broadcast_to(values[i], (len(block), circuit.nodes[i].length)) for i in state])
        sums.append(field.sum(outputs.T))
    if field.sum(np.array(sums).T)[list(balanced)].any():
        raise RunError("a zero sum that was proved fails on the cipher; this is a bug")
    return True
