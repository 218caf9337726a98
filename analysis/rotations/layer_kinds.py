"""The kinds of network that a batch of blocks may share.

A nonce with weak rotations gives an attacker a whole batch of weak blocks. In a freely wired network such draws may be
far more common than the number of draws suggests, and no search finds them all. So only a few kinds are recognised.
"""

import math
from contextlib import suppress
from functools import lru_cache, reduce
from operator import xor

import numpy as np

from analysis.rotations.columns import column_matrix, fixed_maps
from analysis.rotations.crossing import MOST_BITS
from analysis.rotations.mixers import as_mixers
from analysis.rotations.network import Network
from ciphers.components.mixers import MOST_TAPS, Layer, spreads
from ciphers.model.domain import Values
from ciphers.structures.linear import mds_rows
from fhe_common.errors import InputError

_MOST_PARITY_TAPS = 4


@lru_cache(maxsize=256)
def fasta_layer(network: Network, apart: bool = False) -> Layer | None:
    """The member of Fasta's family of layers that this network is. Its rotations spread a bit under every draw."""
    if (mixers := as_mixers(network)) is None:
        return None
    s, b, count = network.word, network.inputs, len(mixers.thetas)
    for taps in range(1, min(MOST_TAPS, (s - 1) // 3) + 1):  # With more, the rotations of a mixer may cancel.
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
    """Whether it alternates plain mixers with independent rotations, by any amount, of all words or all but one."""
    s, b = network.word, network.inputs
    # The salt sees only some options of each choice, so the order of the others must follow from those.
    in_order = all(len(set((np.diff(gate.amounts) % s).tolist())) == 1 for gate in network.gates)
    if network.options != [s] * len(network.gates) or not in_order or min(map(len, network.levels)) < b - 1:
        return False
    if mixers := as_mixers(network):
        between = len(mixers.thetas) == len(network.levels) + 1 and {*mixers.shifts[0], *mixers.shifts[-1]} == {(0,)}
        if between and all(_is_plain(theta, s) for options in mixers.thetas for theta in options):
            return True
    matrices = [column_matrix(each) for each in fixed_maps(network) if b <= MOST_BITS]
    return bool(matrices) and all(each is not None and len(each) == b and _is_cauchy(each) for each in matrices)


def log2_collapse(s: int, b: int, steps: int) -> float:
    """log2 of the nonces that it takes, at least, until a layer that alternates freely is one mixer or none.

    Its mixers may cancel in nested pairs. That needs all words rotated alike, or as in an earlier step, in half of its
    steps, and there are fewer than four ways to nest each further pair.
    """
    return math.ceil(steps / 2) * ((b - 1) * math.log2(s) - 2)


def _is_plain(theta: int, s: int) -> bool:
    """Whether θ sums a few rotations, and sends a word to zero only if all its bits are equal."""
    from flint import nmod_poly

    common = (nmod_poly([0, 1], 2) ** s + 1).gcd(nmod_poly([theta >> k & 1 for k in range(s)], 2))
    return 2 <= theta.bit_count() <= _MOST_PARITY_TAPS and bool(common.degree() <= 1)


def _is_cauchy(matrix: Values) -> bool:
    """Whether it is the MDS matrix of the `structure` family, with its rows and columns in any order.

    A freely chosen matrix may join two parts of the state by one link, which few coincidences of rotations cancel.
    """
    try:
        ours = np.array([np.isin(np.arange(len(matrix)), row) for row in mds_rows(len(matrix))], np.uint8)
    except InputError:
        return False

    def extends(columns: list[int]) -> bool:
        """Whether these columns can stand for the first of ours."""
        if sorted(matrix[:, columns].tolist()) != sorted(ours[:, : len(columns)].tolist()):
            return False
        left = [k for k in range(len(matrix)) if k not in columns]
        return not left or any(extends([*columns, k]) for k in left)

    return extends([])
