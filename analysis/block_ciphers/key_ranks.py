"""How much of the key the round keys at each end of a cipher depend on, for meeting in the middle."""

from collections.abc import Iterable, Iterator

import numpy as np

from analysis.block_ciphers.keyed import RANDOM_KEYS, SPARE, KeyedLayers, digits
from analysis.structure.wires import Flags, Wires
from ciphers.model.circuit import Op
from ciphers.model.domain import Domain, Values
from ciphers.model.linalg import rank
from ciphers.model.operations import is_nonlinear


def bits_to_guess(cipher: KeyedLayers, layers: Iterable[int]) -> Iterator[float]:
    """For the first one, two and more of these affine layers, a bound on the bits that fix all their round keys.

    It is the lesser of two ranks: that of the round keys, and that of the affine functions of the key that they are
    computed from.
    """
    wires, field = cipher.structure.wires, cipher.structure.design.key.domain
    affine, added = _affine_in_the_key(wires, field), []
    behind = np.zeros(wires.count, bool)
    for layer in layers:
        added.append(cipher.round_keys[layer][RANDOM_KEYS])
        behind |= wires.ancestors(cipher.key_wires[layer], affine | behind)
        sources = np.flatnonzero(behind & affine)
        if not len(sources):
            yield 0.0
            continue
        keys = cipher.keys[RANDOM_KEYS][: len(sources) * field.degree + SPARE]
        values = digits(field, wires.values(sources, keys, None, cipher.draws))
        yield min(_bits(Domain(field.p), values), _bits(cipher.prime, np.hstack(added)))


def _bits(prime: Domain, samples: Values) -> float:
    samples = samples[: samples.shape[1] + SPARE]
    return rank(prime, prime.subtract(samples[1:], samples[:1])) * float(np.log2(prime.p))


def _affine_in_the_key(wires: Wires, field: Domain) -> Flags:
    nodes, affine = wires.circuit.nodes, np.zeros(wires.count, bool)
    for index in wires.nodes_of(wires.round_keys):
        node = nodes[index]
        keyed = [operand for operand in node.operands if nodes[operand].source]
        if node.op is Op.KEY or (node.domain == field and not is_nonlinear(node, keyed)):
            affine[wires.spans[index]] = ~wires.reads(index, wires.round_keys & ~affine)
    return affine
