"""Runs the real cipher, with its real key schedule, against what a model has found."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from analysis.solvers.model import plain
from analysis.structure.target import CONFIRMING_KEYS, Target
from analysis.trails.encoding import Kind
from ciphers.model.circuit import Op
from ciphers.model.clear import evaluate
from ciphers.model.domain import Values
from fhe_common.errors import RunError

_SURPLUS_BITS = 4  # each key gets 2^4 times the texts that the trail needs
_MOST_CUBE_BITS = 18


def _keys(target: Target, rng: np.random.Generator) -> Iterator[Values]:
    key = (target.reduced or target.design).key
    return iter(key.domain.random(rng, (CONFIRMING_KEYS, key.length)))


def confirm_trail(target: Target, kind: Kind, weight: float, ends: dict[str, Any]) -> dict[str, Any]:
    """Measures the weight between the ends of a trail of a binary block cipher, where that is affordable.

    The measurement includes all other trails with the same ends, so it may well be lighter than the trail.
    """
    log2_texts = math.ceil(weight * (1 if kind == "differential" else 2)) + _SURPLUS_BITS
    if target.design.kind != "block" or not target.can_run(log2_texts + (kind == "differential")):
        return {"confirmed": None}
    circuit, rng, texts = target.circuit, np.random.default_rng(target.seed), 2**log2_texts
    before = np.isin(np.arange(len(target.graph.inputs)), ends["input"]).astype(np.uint8)
    after = np.isin(np.arange(len(target.graph.outputs)), ends["output"]).astype(np.uint8)
    shares = []
    for key in _keys(target, rng):
        x = rng.integers(0, 2, (texts, len(before)), dtype=np.uint8)
        y = evaluate(circuit, key, x)
        if kind == "differential":
            shares.append(((y ^ evaluate(circuit, key, x ^ before)) == after).all(axis=1).mean())
        else:
            correlation = 1 - 2 * ((x @ before + y @ after) % 2).mean()
            shares.append((texts * correlation**2 - 1) / (texts - 1))  # without the bias of a finite sample
    share = float(np.mean(shares))
    measured = -math.log2(share) / (1 if kind == "differential" else 2) if share > 0 else None
    return {
        "confirmed": measured is not None and measured <= weight + 1,
        "measured_weight": None if measured is None else plain(round(measured, 2)),
        "measured_texts": CONFIRMING_KEYS * texts,
    }


def confirm_sum(target: Target, active: Sequence[int], balanced: Sequence[int], iv: int | None = None) -> bool | None:
    """True if these output elements sum to zero over all values of these input bits, and None if that is too much work.

    The bits are those of the data, or of the node `iv`, whose other bits are then zero.
    """
    if len(active) > _MOST_CUBE_BITS or not (iv is not None or target.can_run(len(active))):
        return None
    circuit, rng = target.circuit, np.random.default_rng(target.seed)
    node = circuit.nodes[iv] if iv is not None else next(node for node in circuit.nodes if node.op is Op.DATA)
    field, numbers = node.domain, np.arange(2 ** len(active), dtype=np.uint64)
    cube = np.zeros((len(numbers), node.length), dtype=field.dtype, order="F")
    for place, bit in enumerate(active):
        cube[:, bit // field.degree] |= ((numbers >> place & 1) << bit % field.degree).astype(field.dtype)
    for key in _keys(target, rng):
        if iv is None:
            outputs = evaluate(circuit, key, cube ^ field.random(rng, node.length))
        else:
            outputs = evaluate(circuit, key, None, {node.held(str): cube})
        if field.sum(np.broadcast_to(outputs, (len(cube), outputs.shape[1])).T)[list(balanced)].any():
            raise RunError(f"a zero sum that was proved for {target.rounds} rounds fails on the cipher; this is a bug")
    return True
