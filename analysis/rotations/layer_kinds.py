"""The kinds of network that a batch of blocks may share.

A nonce with weak rotations gives an attacker a whole batch of weak blocks. In a freely wired network such draws may be
far more common than the number of draws suggests, and no search finds them all. So only two kinds are recognised.
"""

from contextlib import suppress
from functools import lru_cache, reduce
from operator import xor

import numpy as np

from analysis.finding import Unsupported
from analysis.rotations.crossing import Quotient
from analysis.rotations.masks import LinearMap
from analysis.rotations.mixers import as_mixers
from analysis.rotations.network import Network
from ciphers.components.mixers import MOST_TAPS, Layer, spreads
from ciphers.model.domain import prime_field
from ciphers.model.linalg import solve
from fhe_common.errors import InputError

MOST_TERMS = 5  # A mixer's output word sums at most so many rotations of one input word.
_LARGE_FIELD = prime_field(2**31 - 1)


@lru_cache(maxsize=256)
def fasta_layer(network: Network, apart: bool = False) -> Layer | None:
    """The member of Fasta's family of layers that this network is. Its rotations spread a bit under every draw."""
    if (mixers := as_mixers(network)) is None:
        return None
    s, b, count = network.word, network.inputs, len(mixers.thetas)
    for taps in range(1, MOST_TAPS + 1):
        if len(mixers.thetas[0]) <= taps**2 and (extra := count - 1 - len(spreads(s, b, taps, 0))) >= 0:
            with suppress(InputError):
                layer = Layer(s, b, taps, extra, apart)
                thetas = tuple(reduce(xor, (1 << r % s for r in triple), 1) for triple in layer.triples)
                steps = [[layer.shift(0, t, k).options if k else (0,) for t in range(1, count)] for k in range(b)]
                words = sorted(((0,), *word, (0,)) for word in steps)
                if mixers.thetas == (thetas,) * count and sorted(zip(*mixers.shifts, strict=True)) == words:
                    return layer
    return None


@lru_cache(maxsize=256)
def alternates_freely(network: Network) -> bool:
    """Whether it alternates sparse mixers with independent rotations, by any amount, of all words or all but one."""
    s, b = network.word, network.inputs
    if network.options != [s] * len(network.gates):
        return False
    # The salt sees only some options of each choice, so the order of the others must follow from those.
    if any(len(set((np.diff(gate.amounts) % s).tolist())) > 1 for gate in network.gates):
        return False
    try:
        quotient = Quotient(network, s)
    except Unsupported:
        return False
    mixers = [quotient.entry, *(level.onward for level in quotient.levels)]
    return all(len(level.gates) >= b - 1 for level in quotient.levels) and all(_joins(each, s, b) for each in mixers)


def _joins(mixer: LinearMap, s: int, b: int) -> bool:
    """Whether it maps b words to b words, such that no k of its outputs come from only k of its inputs, for k < b.

    An input word counts for an output only if three quarters of its bits get through.
    """
    from flint import nmod_poly

    if len(mixer.rows) != b or any(word >= b for row in mixer.rows for word, _ in row):
        return False
    x, joined = nmod_poly([0, 1], 2), np.zeros((b, b), bool)
    for i, k in np.ndindex(b, b):
        terms = [x**offset for word, offset in mixer.rows[i] if word == k]
        if len(terms) > MOST_TERMS:
            return False
        joined[i, k] = 4 * (x**s + 1).gcd(sum(terms, 0 * x)).degree() <= s
    # Those patterns are the ones for which a matrix with random entries has an inverse without a zero.
    inverse = solve(
        _LARGE_FIELD, _LARGE_FIELD.random(np.random.default_rng(0), (b, b)) * joined, np.eye(b, dtype=np.uint64)
    )
    return inverse is not None and bool(inverse.all())
