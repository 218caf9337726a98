"""Sparse and periodic masks through rotation-based layers.

Such a layer commutes with rotating all words at once, so for each p that divides the word length s, the masks of
period p form a subspace of dimension bp that every layer keeps. One bit of that quotient is s/p active bits of χ, and
each active bit that stands alone halves the correlation.

The quotient test is the round rule's linear test on that subspace, as if the layers acted on it at random.

Mixers do not act at random on a mask whose bits pair up in columns: they leave it unchanged. It crosses a layer if
the bits pair up again after each rotation step, and χ passes it with correlation 2^-weight. So a share 2^-f of the
nonces has a trail of correlation 2^-c over all rounds, which takes 2^(2c) samples and a search of 2^(2c + f) nonces.
For two bits f is counted from the layer's own rotation amounts; for more it is estimated as if those were uniform.
The first and last layer are given to the attacker free. Blocks that share their layers share the search too.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from analysis.finding import MOST_ROUNDS
from analysis.rotations.mixers import MixerLayer, alike_chances
from analysis.rules.chi import Attacker
from analysis.structure.counting import log2_binomial, log2_monomials
from fhe_common.numbers import divisors

_EXACT_WEIGHT = 128


@lru_cache(maxsize=65536)
def quotient_test(word: int, words: int, period: int, rounds: int, level: float) -> float:
    """log2 of the bound on the chance that masks of this period weigh less than 3λ/2 around ⌊r/2⌋ layers."""
    masks, bits = rounds // 2 * 2, words * period
    weight = math.ceil(1.5 * level * period / word) - 1
    if weight < masks:
        return -math.inf
    if weight > _EXACT_WEIGHT or not masks:
        count = log2_monomials(masks * bits, weight)
    else:  # no mask is zero
        from flint import fmpz_poly

        one = fmpz_poly([0, *(math.comb(bits, w) for w in range(1, weight + 1))])
        count = math.log2(sum(map(int, one.pow_trunc(masks, weight + 1).coeffs())))
    return min(0.0, count - masks // 2 * bits)


def is_light(word: int, period: int, rounds: int, level: float) -> bool:
    """Whether the quotient test binds. Otherwise one bit of the quotient a round already takes over 2^level samples."""
    return 2 * rounds * word // period <= level


@dataclass(frozen=True)
class PairedTrail:
    period: int
    bits: int  # in the quotient
    log2_samples: int  # 2c
    log2_rarity: float  # f
    log2_time: float


@lru_cache(maxsize=4096)
def pair_chances(layer: MixerLayer, period: int) -> dict[tuple[int, int], float]:
    """For each two words that can, the chance that a layer always rotates them alike, modulo the period."""
    if any(period % each == 0 for each in layer.apart):
        return {}
    chance = alike_chances(layer.shifts, period)
    return {(int(j), int(k)): float(chance[j, k]) for j, k in np.argwhere(chance)}


def _log2_expected(layer: MixerLayer, period: int, bits: int, crossed: int) -> float:
    """How many paired masks, up to rotation, are expected to cross so many layers."""
    if bits == 2:
        chances = pair_chances(layer, period).values()
        return float(np.logaddexp2.reduce([crossed * math.log2(chance) for chance in chances]))
    pairs, places = bits // 2, period * math.comb(layer.words, 2)
    if pairs > places:
        return -math.inf
    steps = sum(max(map(len, step)) > 1 or len(set(step)) > 1 for step in layer.shifts)
    again = min(0.0, math.log2(math.prod(range(1, bits, 2))) - pairs * math.log2(period))
    return log2_binomial(places, pairs) - math.log2(period) + crossed * steps * again


@lru_cache(maxsize=65536)
def paired_trail(layer: MixerLayer, rounds: int, setting: Attacker, batch: float = 1) -> PairedTrail | None:
    """The cheapest trail for which all keys together give enough samples, at one for each keystream bit."""
    samples = setting.data + math.log2(setting.keys)
    trails = []
    for period in divisors(layer.word)[1:]:
        each = 2 * rounds * (layer.word // period)
        for bits in range(2, int(samples // each) + 1, 2) if period > 2 else ():
            rarity = max(0.0, -_log2_expected(layer, period, bits, rounds - 1))
            if math.isfinite(rarity) and (setting.chosen_nonces or bits * each + rarity <= samples):
                search = rarity + max(0.0, bits * each - math.log2(batch))
                trails.append(PairedTrail(period, bits, bits * each, rarity, max(bits * each, search)))
    return min(trails, key=lambda trail: trail.log2_time, default=None)


@lru_cache(maxsize=65536)
def rounds_with_paired_trail(layer: MixerLayer, setting: Attacker, batch: float = 1) -> int:
    """The most rounds on which a trail takes less time than the level. Its cost only grows with the rounds."""
    for rounds in range(1, MOST_ROUNDS + 1):
        trail = paired_trail(layer, rounds, setting, batch)
        if trail is None or trail.log2_time >= setting.level:
            return rounds - 1
    return MOST_ROUNDS
