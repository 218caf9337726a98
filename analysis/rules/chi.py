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
6. Collisions. The key cancels between two blocks of a batch, which shows where their last χ has equal outputs, and so
   equal inputs. We grant the attacker those inputs everywhere, and ask that steps 1 and 2 still fail.
7. One batch. All its layers repeat at no cost, dense ones too. We ask that its blocks alone give no system, with or
   without XL, if the terms of the first χ, or of the first and the last, are variables, and step 6 is granted.

Any other quadratic layer takes the place of χ with the degree of its inverse. If that is low, several layers are undone
from the keystream, and the equations meet in the middle; `unknowns` counts each side in its own variables.
If a layer leaves some bits unchanged, a few masks of each block pass several such layers, and those add no degree.

Where all layers commute with rotating the words, so do the terms of highest degree, which no drawn constant reaches.
The sum of a word's s equations then has s times fewer of those terms. The attacker sums as far as the data allow.

Where a batch of B blocks shares its linear layers, sums over its blocks cancel the highest degrees in steps 1 and 2, as
`unknowns` counts them, and each nonce that the search of step 2 finds gives B blocks. The sums are taken to cost no
equations. The data limit covers all blocks of all batches.

Where the data or the search of nonces is too dear, XL multiplies the equations of steps 1 and 2 by all monomials of
degree up to k. That takes fewer equations and more unknowns. Its cost is interpolated between whole k.

Steps 1, 2, 4 and 5 are reconstructed: they are formulas that match the published sizes and costs, not the authors'
own. Step 4 is proved for uniformly random matrices only, and is a heuristic for any other layer.

Several keys under the same public values share no unknowns, so they add no equations. They do share work: a guess is
tried on all keys with one elimination, and one search of nonces serves them all. That gains a factor of at most the
number of keys, so every threshold on time becomes λ + log2(keys), while the data limit of each key stays.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from analysis.finding import MOST_ROUNDS
from analysis.rules.unknowns import System, Variables, degrees_lost, log2_larger_side, systems, unknowns
from analysis.structure.counting import log2_monomials
from analysis.structure.inverse import chi_relations

LEAST_ROUNDS = 4
_XL_STEPS = 64  # between two whole k
LINEAR_TEST = 1.5  # the least W, as a multiple of the level
MOST_LOST = 2  # A batch that cancels more degrees has so many blocks that it may be attacked on its own.
_BATCH_DOUBT = 16  # In bits of time. XL on one batch may choose its multipliers better than we count.


@dataclass(frozen=True)
class ChiDimensions:
    key_bits: int
    word: int  # the length of one χ, or of the words that the layers rotate
    words: int = 1
    log2_layers: float = math.inf  # F; infinite for random matrices
    inverse_degree: int | None = None  # of the non-linear layer; None: that of χ on a word
    least_inverse_degree: int | None = None  # among the components of the inverse; None: the same
    symmetry: int = 1  # the order of the rotation that all layers commute with
    products: int | None = None  # in one non-linear layer; None: one for each bit
    added_bits: int | None = None  # the key bits that it takes to undo the layers; None: all
    relations: float | None = None  # the quadratic equations of a small S-box, for each bit; None: as for χ
    batch: float = 1  # B, the blocks that share their linear layers; infinite if those are fixed
    constants: tuple[int, ...] = ()  # for each round, the bits in which those blocks differ; by default, all
    last_is_free: bool = False  # Whether the attacker is granted the input of the last non-linear layer.

    @property
    def state(self) -> int:
        return self.word * self.words

    @property
    def inverse(self) -> int:
        return self.inverse_degree or (self.word + 1) // 2

    @property
    def partial(self) -> bool:
        """Whether some sums of bits pass the non-linear layer unchanged."""
        return self.least_inverse_degree == 1

    def systems(self, rounds: int, fixed: int = 0) -> list[System]:
        """With `fixed` 1, the first affine layer is the same in all blocks. With 2, the last one is too."""
        layers = max(1, rounds - fixed)
        found = systems(layers, self.inverse, self.least_inverse_degree or self.inverse)
        if self.last_is_free:
            found = [*found, System("forward", 0, 2 ** (layers - 1), 1)]
        most = min(layers, self.state // (self.products or self.state) + 1) if self.partial and not fixed else 1
        shorter = ((crossed, systems(layers - crossed + 1, self.inverse, 1)) for crossed in range(2, most + 1))
        return found + [each._replace(crossed=t) for t, some in shorter for each in some if each.form == "backward"]

    def variables(self, fixed: int = 0) -> Variables:
        """The inverse of χ, of degree e, has 2^(e-1) - 1 non-linear terms for each bit."""
        shared, products = self.added_bits or self.key_bits, self.products or self.state
        terms = products * (2 ** (self.inverse - 1) - 1) if fixed == 2 else 0
        return Variables(shared, self.key_bits - shared, products if fixed else 0, terms, self.inverse if terms else 1)

    def summed(self, system: System, fixed: int, blocks: float) -> System:
        """The system after sums over the blocks of a batch, or over `blocks` of them if those are fewer.

        The keystream is a constant of the backward side. An equation at the last layer reads few of its bits.
        """
        if (lanes := int(min(self.batch, blocks))) < 2:
            return system
        products, variables = self.products or self.state, self.variables(fixed)
        first, *later = (min(each, products) for each in (*self.constants, *[products] * MOST_ROUNDS.bit_length()))
        degrees = system.forward * (2 if fixed else 1), system.backward * variables.term_degree
        read = products if system.undone or fixed == 2 else system.backward
        if system.form == "mixed":
            lost, used = degrees_lost((first + read, *later), lanes, sum(degrees) - 1)
            return system._replace(lost=(lost, lost), lanes=used)
        forward = degrees_lost((first, *later), lanes, degrees[0] - 1)
        backward = degrees_lost((read,), lanes, degrees[1] - 1)
        return system._replace(lost=(forward[0], backward[0]), lanes=max(forward[1], backward[1]))

    @property
    def loses_too_much(self) -> bool:
        """Whether the sums over a batch cancel more degrees than a design may lose."""
        return self.summed(System("forward", 0, 2 ** (MOST_LOST + 1), 1), 0, 2**MOST_ROUNDS).lost[0] > MOST_LOST

    def equation_degree(self, rounds: int) -> int:
        """The least degree in the key of equations that meet at one layer, from the key and from the keystream."""
        return max(2, self.systems(rounds)[0].degree)

    def equations_a_block(self, system: System, level: float) -> float:
        """e masks cross t layers of P products for one nonce in 2^(e·(e + tP - N)), which a search may find."""
        if system.crossed > 1:
            spare = self.state - system.crossed * (self.products or self.state)
            return math.floor((spare + math.sqrt(spare**2 + 4 * level)) / 2)
        return self.state * min(system.degree, max(self.relations or chi_relations(2 * self.inverse - 1), self.inverse))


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
    equations_a_word: int | None = None  # that are left of each kind, if the attack sums over a word's rotations
    degrees_lost: int = 0  # to sums over the blocks of a batch
    degrees_raised: float = 0  # by XL


def _encryption_cost(shape: ChiDimensions, rounds: int, attacker: Attacker) -> float:
    if not attacker.in_encryptions:
        return 0.0
    return math.log2((rounds + 1) * shape.state ** (2 if math.isinf(shape.log2_layers) else 1))


def fewest_guesses(log2_unknowns: Callable[[int], float], log2_equations: float, most: int) -> int | None:
    """How many variables to guess, up to `most`, so that the equations suffice for the monomials that remain."""
    if log2_unknowns(0) <= log2_equations:
        return 0
    if log2_unknowns(most) > log2_equations:
        return None
    return bisect_left(range(most), True, key=lambda guessed: log2_unknowns(guessed) <= log2_equations)


def _log2_search(shape: ChiDimensions, fixed: int, log2_blocks: float) -> float:
    """The nonces that must be tried until so many blocks share their first layer."""
    return max(0.0, log2_blocks - math.log2(shape.batch)) + shape.log2_layers if fixed else -math.inf


def _mounted(
    shape: ChiDimensions, attacker: Attacker, system: System, fixed: int, unknown: float, blocks: float, time: float
) -> Attack | None:
    """The attack that solves for 2^`unknown` unknowns from 2^`blocks` blocks, with the cost of getting those blocks."""
    lanes = math.log2(system.lanes)
    blocks = max(blocks, lanes)
    waited = blocks + shape.log2_layers if fixed else blocks  # Among so many, the repeats come by themselves.
    chosen = bool(fixed) and waited + math.log2(shape.state) > attacker.data
    if chosen and not attacker.chosen_nonces:
        return None
    return Attack(
        method="first and last χ layer" if fixed else "last χ layer",
        degree=system.degree if fixed else system.degree_left,
        guessed=0,
        log2_unknowns=unknown,
        log2_blocks=blocks if chosen else waited,
        log2_time=max(time, _log2_search(shape, fixed, blocks), attacker.omega * lanes if lanes else -math.inf),
        chosen_nonces=chosen,
        degrees_lost=system.lost[0],
    )


def _solve(shape: ChiDimensions, rounds: int, attacker: Attacker, system: System, fixed: int) -> Attack | None:
    """The cheapest way to solve one system within the data limit. With `fixed` 1, the first layer must repeat."""
    if not (count_a_block := shape.equations_a_block(system, attacker.level)):
        return None
    variables, a_block = shape.variables(fixed), math.log2(count_a_block)
    equations = a_block + attacker.data - math.log2(shape.state)
    most = 0 if fixed else min(shape.key_bits, max(0, math.ceil(attacker.level) - 1))
    if log2_larger_side(system, variables.guessing(most)) > equations:
        return None
    guessed = fewest_guesses(lambda bits: unknowns(system, variables.guessing(bits)).log2, equations, most)
    if guessed is None:
        return None
    count = unknowns(system, variables.guessing(guessed))
    order = 1 if guessed or any(system.lost) else shape.symmetry  # A guess breaks the symmetry, as constants do.

    def summed(kept: int) -> tuple[Attack | None, bool]:
        """With `kept` of every `order` equations; and whether solving takes longer than the search of nonces."""
        left = count.log2_summed(kept / order)
        needed = left + math.log2(order / kept)
        blocks = max(0, needed - a_block)
        time = guessed + attacker.omega * left - _encryption_cost(shape, rounds, attacker)
        if needed > equations or not (attack := _mounted(shape, attacker, system, fixed, left, blocks, time)):
            return None, False
        attack = replace(attack, guessed=guessed, equations_a_word=kept if kept < order else None)
        return attack, time >= _log2_search(shape, fixed, blocks)

    # Keeping fewer equations shortens the solving, but takes more blocks and a longer search.
    attack, solving_decides = summed(1)
    if solving_decides or order == 1:
        return attack
    kept = bisect_left(range(order), True, lo=2, key=lambda kept: summed(kept)[1])
    return _cheapest(summed(each)[0] for each in (kept, kept - 1))


def _cheapest(found: Iterable[Attack | None]) -> Attack | None:
    return min(filter(None, found), key=lambda attack: attack.log2_time, default=None)


def _systems(shape: ChiDimensions, rounds: int, attacker: Attacker, fixed: int) -> list[System]:
    """After sums over as many blocks of a batch as the data limit gives, and as the attacker has time to combine."""
    if fixed == 1 and (math.isinf(shape.log2_layers) or rounds < 2):
        return []
    blocks = 2 ** min(attacker.data - math.log2(shape.state), attacker.level / attacker.omega)
    return [shape.summed(system, fixed, blocks) for system in shape.systems(rounds, fixed)]


def _solved(shape: ChiDimensions, rounds: int, attacker: Attacker, fixed: int) -> Iterator[Attack]:
    found = (_solve(shape, rounds, attacker, system, fixed) for system in _systems(shape, rounds, attacker, fixed))
    return filter(None, found)


def _by_xl(shape: ChiDimensions, rounds: int, attacker: Attacker, system: System, fixed: int) -> Attack | None:
    """At the least k for which the data suffice, and the search of nonces takes no longer than the solving.

    None if k is 0, or reaches the degree: from there on, the products of two equations give the same multiples twice.
    """
    variables, a_block = shape.variables(fixed), shape.equations_a_block(system, attacker.level)
    count = variables.shared + variables.loaded + variables.products
    degree = system.degree if fixed else system.degree_left
    if not a_block or 4 * degree > count:
        return None
    base = unknowns(system, variables).log2
    most_blocks = attacker.data - math.log2(shape.state)
    if fixed and not attacker.chosen_nonces:
        most_blocks -= shape.log2_layers

    def costs(step: int) -> tuple[float, float, float]:
        """The unknowns, the blocks and the time."""
        k, part = divmod(step / _XL_STEPS, 1)

        def between(least: int) -> float:
            lower, upper = (log2_monomials(count, least + int(k) + more) for more in (0, 1))
            return lower + part * (upper - lower)

        unknown = base + between(degree) - log2_monomials(count, degree)
        blocks = max(0.0, unknown - between(0) - math.log2(a_block))
        return unknown, blocks, attacker.omega * unknown - _encryption_cost(shape, rounds, attacker)

    def suffices(step: int) -> bool:
        _, blocks, time = costs(step)
        return blocks <= most_blocks and _log2_search(shape, fixed, blocks) <= time

    steps = range((degree - 1) * _XL_STEPS + 1)
    if (step := bisect_left(steps, True, key=suffices)) in (0, len(steps)):
        return None
    attack = _mounted(shape, attacker, system, fixed, *costs(step))
    return replace(attack, degrees_raised=step / _XL_STEPS) if attack else None


def xl(shape: ChiDimensions, rounds: int, attacker: Attacker, log2_time: float = math.inf) -> Attack | None:
    """The cheapest XL on the equations of step 1 or 2, if it takes less than this time."""
    most = (log2_time + _encryption_cost(shape, rounds, attacker)) / attacker.omega
    attack = _cheapest(
        _by_xl(shape, rounds, attacker, system, fixed)
        for fixed in (0, 1)
        for system in _systems(shape, rounds, attacker, fixed)
        if log2_larger_side(system, shape.variables(fixed)) < most
    )
    return attack if attack and attack.log2_time < log2_time else None


def last_layer(shape: ChiDimensions, rounds: int, attacker: Attacker) -> Attack | None:
    return _cheapest(_solved(shape, rounds, attacker, 0))


def first_and_last_layer(shape: ChiDimensions, rounds: int, attacker: Attacker) -> Attack | None:
    return _cheapest(_solved(shape, rounds, attacker, 1))


def attacks(shape: ChiDimensions, rounds: int, attacker: Attacker) -> list[Attack]:
    """The attacks for which there is enough data, cheapest first."""
    found = (attack(shape, rounds, attacker) for attack in (last_layer, first_and_last_layer))
    return sorted((attack for attack in found if attack), key=lambda attack: attack.log2_time)


def polynomial_method(variables: int, degree: int) -> float:
    """log2 of the bit operations of Dinur's algorithm on a Boolean system."""
    return 2 * math.log2(variables) + (0.815 if degree <= 2 else 1 - 1 / (2.7 * degree)) * variables


@lru_cache(maxsize=65536)
def linear_weight(state: int, rounds: int, level: float) -> int:
    """W, or 0 if the union bound gives nothing."""
    bits = rounds // 2 * state
    return max(0, bisect_left(range(bits + 1), True, key=lambda w: log2_monomials(2 * bits, w) > bits - level) - 1)


def monomials_after_guessing(shape: ChiDimensions, rounds: int, attacker: Attacker) -> float:
    """log2 M(n - λ, 2^r), or at twice the degree of step 1 if that is less."""
    degree = min(2**rounds, 2 * shape.equation_degree(rounds))
    return log2_monomials(max(0, shape.key_bits - math.ceil(attacker.level)), degree)


def falls_with_fixed_outer_layers(shape: ChiDimensions, rounds: int, attacker: Attacker) -> bool:
    """With the last layer fixed too, the inverse of a short χ is linear in its few monomials, and comes off as well."""
    if shape.inverse > attacker.level:
        return False
    variables, most = shape.variables(2), min(attacker.data + 1, attacker.level / attacker.omega)
    return any(
        log2_larger_side(system, variables) < most and unknowns(system, variables).log2 < most
        for system in _systems(shape, rounds, attacker, 2)
    )


def falls_within_a_batch(shape: ChiDimensions, rounds: int, attacker: Attacker) -> bool:
    """Step 7."""
    data = min(attacker.data, math.log2(shape.batch * shape.state))
    shape, attacker = replace(shape, log2_layers=0, last_is_free=True), replace(attacker, log2_bits=data)
    most = attacker.level + min(_BATCH_DOUBT, attacker.security / 8)
    found = (
        solve(shape, rounds, attacker, system, fixed)
        for fixed in ((1, 2) if shape.inverse <= attacker.level else (1,))
        for system in _systems(shape, rounds, attacker, fixed)
        if attacker.omega * log2_larger_side(system, shape.variables(fixed)) < most
        for solve in (_solve, _by_xl)
    )
    return any(each and each.log2_time < most for each in found)


def light_masks(weight: int, rounds: int, level: float) -> str:
    return (
        f"linear test: a usual layer has masks of weight {weight} or less, so W is at most {rounds // 2 * weight}, "
        f"not {LINEAR_TEST * level:.0f}"
    )


def rounds_for_mask_weight(weight: int, level: float) -> int:
    """The fewest rounds with which layers that have masks of this weight can pass the linear test."""
    return 2 * math.ceil(LINEAR_TEST * level / weight)


@lru_cache(maxsize=65536)
def rounds_attacked(shape: ChiDimensions, attacker: Attacker) -> int:
    """R: the most rounds for which step 1 or 2, with or without XL, takes less time than the level."""
    most = 0
    for rounds in range(1, MOST_ROUNDS + 1):
        solved = (each for fixed in (0, 1) for each in _solved(shape, rounds, attacker, fixed))
        if any(each.log2_time < attacker.level for each in solved) or xl(shape, rounds, attacker, attacker.level):
            most = rounds
        elif rounds > most + 3:  # step 2 lags step 1 by a round, and the degree may rise only every other round
            break
    return most


def failed_tests(shape: ChiDimensions, rounds: int, attacker: Attacker) -> list[str]:
    """Why steps 4 to 7, or the least number of rounds, rule these rounds out."""
    level, reasons = attacker.level, []
    if rounds < LEAST_ROUNDS:
        reasons.append(f"Rasta's designers advise at least {LEAST_ROUNDS} rounds")
    if (weight := linear_weight(shape.state, rounds, level)) < LINEAR_TEST * level:
        reasons.append(f"linear test (reconstructed): mask weight {weight} is below {LINEAR_TEST * level:.0f}")
    if (count := monomials_after_guessing(shape, rounds, attacker)) <= level:
        reasons.append(f"monomial test (reconstructed): 2^{count:.1f} monomials after guessing, not over 2^{level:.1f}")
    if shape.batch > 1 and rounds <= rounds_attacked(replace(shape, last_is_free=True), attacker):
        reasons.append("it falls to linearization if blocks of a batch collide in a word of the last non-linear layer")
    if 1 < shape.batch < math.inf and falls_within_a_batch(shape, rounds, attacker):
        reasons.append("it falls to linearization or XL, or nearly so, within one batch, where all its layers repeat")
    return reasons
