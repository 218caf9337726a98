"""The round rule for ciphers like Rasta and Fasta, on bare numbers: drawn affine layers, χ, and the key added last.

With n key bits, a state of N bits in words of s bits, r rounds and a level of λ bits, one key gives 2^(λ/2) bits.

1. Last layer. The output of the last χ is affine in the key, so each keystream bit gives e = min(d, (s + 1)/2)
   equations of degree d = 2^(r-1) + 1. The attacker guesses the fewest bits g with M(n - g, d) <= e·2^(λ/2).
2. First and last layer. Among 2^F layers, a search of nonces makes the first one repeat. Its N quadratic terms become
   variables, which leaves degree d' = 2^(r-2) + 1 and M(N + n, d') - C(N, d') unknowns.
3. The polynomial method, at n^2·2^((1 - 1/(2.7 d)) n) bit operations. It is shown, and decides nothing.
4. Linear test. Around h = ⌊r/2⌋ random layers, all masks weigh more than W, the largest weight with
   M(2hN, W) <= 2^(hN - λ), except with probability 2^-λ. It asks for W >= 3λ/2.
5. Monomial test. M(n - λ, 2^r) > 2^λ.

Any other quadratic layer takes the place of χ with the degree of its inverse. If that is low, several layers are undone
from the keystream, and the equations meet in the middle at a lower d.

Steps 1, 2, 4 and 5 are reconstructed: they are formulas that match the published sizes and costs, not the authors'
own. Step 4 is proved for uniformly random matrices only, and is a heuristic for any other layer.

Several keys under the same public values share no unknowns, so they add no equations. They do share work: a guess is
tried on all keys with one elimination, and one search of nonces serves them all. That gains a factor of at most the
number of keys, so every threshold on time becomes λ + log2(keys), while the data limit of each key stays.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache

from analysis.finding import MOST_ROUNDS
from analysis.structure.counting import log2_monomials, monomials

LEAST_ROUNDS = 4
LINEAR_TEST = 1.5  # the least W, as a multiple of the level
_INVERSE_GROWTH = 0.72  # log2 of the monomials of the inverse of χ, for each bit: 1921 on 15 bits
_SMALL_BOX_EQUATIONS = 5  # a bit: an S-box of 3 bits has 14 quadratic equations


@dataclass(frozen=True)
class ChiDimensions:
    key_bits: int
    word: int  # the length of one χ, or of the words that the layers rotate
    words: int = 1
    log2_layers: float = math.inf  # F; infinite for random matrices
    inverse_degree: int | None = None  # of the non-linear layer; None: that of χ on a word
    least_inverse_degree: int | None = None  # among the components of the inverse; None: the same

    @property
    def state(self) -> int:
        return self.word * self.words

    @property
    def inverse(self) -> int:
        return self.inverse_degree or (self.word + 1) // 2

    def equation_degree(self, rounds: int) -> int:
        """The least degree in the key of equations that meet at one layer, from the key and from the keystream."""
        least = self.least_inverse_degree or self.inverse
        sides = ((2 ** (rounds - 1 - undone), self.inverse**undone) for undone in range(rounds))
        return max(2, min(min(x + y, max(2 * x, y), max(x, least * y)) for x, y in sides))


@dataclass(frozen=True)
class Attacker:
    """The attacker's means. The default is cautious: U unknowns cost U^2, and an operation counts as an encryption."""

    security: int
    keys: int = 1
    omega: float = 2.0
    in_encryptions: bool = False  # divide times by the bit operations of one encryption, as published attacks do
    log2_bits: float | None = None  # keystream bits under one key; None: 2^(security/2)
    chosen_nonces: bool = True

    @property
    def level(self) -> float:
        """An attack counts if it takes less time than this."""
        return self.security + math.log2(self.keys)

    @property
    def data(self) -> float:
        return self.security / 2 if self.log2_bits is None else self.log2_bits


@dataclass(frozen=True)
class Attack:
    """A linearization within the data limit."""

    method: str
    degree: int
    guessed: int
    log2_unknowns: float
    log2_blocks: float
    log2_time: float
    chosen_nonces: bool = False


def _encryption_cost(shape: ChiDimensions, rounds: int, setting: Attacker) -> float:
    if not setting.in_encryptions:
        return 0.0
    return math.log2((rounds + 1) * shape.state ** (2 if math.isinf(shape.log2_layers) else 1))


def _log2_equations_a_bit(shape: ChiDimensions, degree: int) -> float:
    return math.log2(min(degree, max(_SMALL_BOX_EQUATIONS, shape.inverse)))


def fewest_guesses(variables: int, degree: int, log2_equations: float, most: int, q: int = 2) -> int | None:
    """How many variables to guess, up to `most`, so that the equations suffice for the monomials that remain."""
    tried = range(min(most, variables) + 1)
    guessed = bisect_left(tried, True, key=lambda g: log2_monomials(variables - g, degree, q) <= log2_equations)
    return guessed if guessed in tried else None


def last_layer(shape: ChiDimensions, rounds: int, setting: Attacker) -> Attack | None:
    degree = shape.equation_degree(rounds)
    yield_ = _log2_equations_a_bit(shape, degree)
    guessed = fewest_guesses(shape.key_bits, degree, yield_ + setting.data, max(0, math.ceil(setting.level) - 1))
    if guessed is None:
        return None
    unknowns = log2_monomials(shape.key_bits - guessed, degree)
    time = guessed + setting.omega * unknowns - _encryption_cost(shape, rounds, setting)
    return Attack("last χ layer", degree, guessed, unknowns, max(0, unknowns - yield_ - math.log2(shape.state)), time)


def first_and_last_layer(shape: ChiDimensions, rounds: int, setting: Attacker) -> Attack | None:
    if math.isinf(shape.log2_layers) or rounds < 2:
        return None
    degree = shape.equation_degree(rounds - 1)
    yield_ = _log2_equations_a_bit(shape, degree)
    if log2_monomials(shape.key_bits, degree) > yield_ + setting.data:
        return None
    unknowns = math.log2(monomials(shape.state + shape.key_bits, degree) - math.comb(shape.state, degree))
    blocks = max(0, unknowns - yield_ - math.log2(shape.state))
    waits = blocks + shape.log2_layers + math.log2(shape.state) <= setting.data  # the repeats come by themselves
    if unknowns > yield_ + setting.data or not (waits or setting.chosen_nonces):
        return None
    time = max(setting.omega * unknowns - _encryption_cost(shape, rounds, setting), blocks + shape.log2_layers)
    data = blocks + shape.log2_layers if waits else blocks
    return Attack("first and last χ layer", degree, 0, unknowns, data, time, chosen_nonces=not waits)


def attacks(shape: ChiDimensions, rounds: int, setting: Attacker) -> list[Attack]:
    """The attacks for which there is enough data, cheapest first."""
    found = (attack(shape, rounds, setting) for attack in (last_layer, first_and_last_layer))
    return sorted((attack for attack in found if attack), key=lambda attack: attack.log2_time)


def polynomial_method(variables: int, degree: int) -> float:
    """log2 of the bit operations of Dinur's algorithm on a Boolean system."""
    return 2 * math.log2(variables) + (0.815 if degree <= 2 else 1 - 1 / (2.7 * degree)) * variables


@lru_cache(maxsize=65536)
def linear_weight(state: int, rounds: int, level: float) -> int:
    """W, or 0 if the union bound gives nothing."""
    bits = rounds // 2 * state
    return max(0, bisect_left(range(bits + 1), True, key=lambda w: log2_monomials(2 * bits, w) > bits - level) - 1)


def monomials_after_guessing(shape: ChiDimensions, rounds: int, setting: Attacker) -> float:
    """log2 M(n - λ, 2^r), or at twice the degree of step 1 if that is less."""
    degree = min(2**rounds, 2 * shape.equation_degree(rounds))
    return log2_monomials(max(0, shape.key_bits - math.ceil(setting.level)), degree)


def falls_with_fixed_outer_layers(shape: ChiDimensions, rounds: int, setting: Attacker) -> bool:
    """With the last layer fixed, the inverse of a short χ is linear in its few monomials, and a second χ comes off.

    The equations multiply those with the monomials of degree 2^(r-3) that a fixed first layer leaves.
    """
    box = 2 * shape.inverse - 1
    inverse = math.log2(shape.state / box) + _INVERSE_GROWTH * box
    unknowns = inverse + log2_monomials(shape.state + shape.key_bits, 2 ** max(0, rounds - 3))
    return unknowns <= setting.data + 1 and setting.omega * unknowns < setting.level


def light_masks(weight: int, rounds: int, level: float) -> str:
    return (
        f"linear test: a usual layer has masks of weight {weight} or less, so W is at most {rounds // 2 * weight}, "
        f"not {LINEAR_TEST * level:.0f}"
    )


def rounds_for_mask_weight(weight: int, level: float) -> int:
    """The fewest rounds with which layers that have masks of this weight can pass the linear test."""
    return 2 * math.ceil(LINEAR_TEST * level / weight)


@lru_cache(maxsize=65536)
def rounds_attacked(shape: ChiDimensions, setting: Attacker) -> int:
    """R: the most rounds for which step 1 or 2 takes less time than the level."""
    most = 0
    for rounds in range(1, MOST_ROUNDS + 1):
        found = attacks(shape, rounds, setting)
        if found and found[0].log2_time < setting.level:
            most = rounds
        elif rounds > most + 3:  # step 2 lags step 1 by a round, and the degree may rise only every other round
            break
    return most


def failed_tests(shape: ChiDimensions, rounds: int, setting: Attacker) -> list[str]:
    """Why steps 4 and 5, or the least number of rounds, rule these rounds out."""
    level, reasons = setting.level, []
    if rounds < LEAST_ROUNDS:
        reasons.append(f"Rasta's designers advise at least {LEAST_ROUNDS} rounds")
    if (weight := linear_weight(shape.state, rounds, level)) < LINEAR_TEST * level:
        reasons.append(f"linear test (reconstructed): mask weight {weight} is below {LINEAR_TEST * level:.0f}")
    if (count := monomials_after_guessing(shape, rounds, setting)) <= level:
        reasons.append(f"monomial test (reconstructed): 2^{count:.1f} monomials after guessing, not over 2^{level:.1f}")
    return reasons


@lru_cache(maxsize=65536)
def recommended_rounds(
    key_bits: int, word: int, words: int = 1, log2_layers: float = math.inf, security: int = 128, keys: int = 1
) -> int | None:
    """The fewest rounds above R that pass the tests, or None. `quick_margin` may ask for more: it sees the layers."""
    shape, setting = ChiDimensions(key_bits, word, words, log2_layers), Attacker(security, keys)
    if key_bits <= 2 * setting.level:  # the monomial test fails at every degree
        return None
    tried = range(rounds_attacked(shape, setting) + 1, MOST_ROUNDS + 1)
    return next((rounds for rounds in tried if not failed_tests(shape, rounds, setting)), None)
