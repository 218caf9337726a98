"""Sending a symmetric key as one ciphertext, which the server expands into the registers that a schedule starts from.

The client puts the key's *pieces* into one plaintext x. The server takes x apart in *stages*. A stage has an
automorphism σ of order n. It turns a ciphertext y into the n ciphertexts

    y_a = Σ σ^i(δ_a)·σ^i(y), over i < n,

and the next stage treats each of those alike. The leaves, from left to right, encrypt the pieces, each in every slot.
So every lane gets exactly the same key.

In a stage of *monomials*, δ_a is X^(-a·step), which adds no noise. That needs a power-of-two m, or an m with small
factors, each of which serves one stage. Elsewhere a stage has *masks*: δ_a is 1 in some slots of a cycle and 0 in the
others, which costs as much capacity as any other product with constants.

A piece must be fixed by the automorphisms. An element of the prime ring always is. So is an element of GF(2^n) in a
sliced packing, under those that leave `Ring.anchor` alone. Any other register travels as its *digits* in the prime
ring, and the server assembles it from them by one more product with constants.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from fhe_common.numbers import divisors, factor
from fhe_eval.rings import unit_group
from fhe_eval.rings.ring import Ring
from fhe_eval.rings.security import is_power_of_two

TERMS_AT_ONCE = 128  # products with constants, which share the transforms of their inputs
DIGITS_AT_ONCE = 32
_LARGEST_FACTOR = 1024  # of m, for a stage of monomials; the client's table has up to its square in entries
_LARGEST_ORDER = 320  # a stage holds so many ciphertexts
_SWITCH_TERMS = 8  # a key switch takes about as long as so many products with a constant
_MOST_TERMS, _MOST_TERMS_A_PIECE = 4000, 50  # together, the most work that is accepted
# Expansions are weighed in ciphertexts sent. These say what the server's work and a bit of capacity are worth.
_TERMS_A_CIPHERTEXT, _BITS_A_CIPHERTEXT = 2000, 4
_SENDINGS = 2.5  # the key counts more than the evaluation keys, since it is sent again whenever the client changes it
_CONSTANT_BITS = 8  # that a product with constants typically costs, besides log2 p


class Stage(NamedTuple):
    order: int
    key: int  # σ is X -> X^key, applied `repeats` times
    repeats: int = 1
    step: int = 0  # of the monomials; 0 in a stage of masks


@dataclass(frozen=True)
class Expansion:
    """With masks, the last stage's key rotates cycles of `capacity` slots, and piece j lies at position j of each."""

    stages: tuple[Stage, ...]
    pieces: int
    digits: int = 0  # the most that a register is assembled from; 0 if each piece is a register

    @property
    def capacity(self) -> int:
        """The pieces that one ciphertext holds."""
        return math.prod(stage.order for stage in self.stages)

    @property
    def ciphertexts(self) -> int:
        return -(-self.pieces // self.capacity)

    @property
    def keys(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(stage.key for stage in self.stages))

    @property
    def held(self) -> int:
        """At least the ciphertexts that the server holds at one time, besides finished registers."""
        stages = sum(stage.order + min(stage.order, max(1, TERMS_AT_ONCE // stage.order)) for stage in self.stages)
        return stages + min(self.digits, DIGITS_AT_ONCE)

    @cached_property
    def work(self) -> tuple[int, int]:
        """The server's key switches, and its products with a constant."""
        switches, terms, leaves = 0, self.pieces if self.digits else 0, self.capacity
        for stage in self.stages:
            switches += math.ceil(self.pieces / leaves) * (stage.order - 1) * stage.repeats
            leaves //= stage.order
            terms += math.ceil(self.pieces / leaves) * stage.order
        return switches, terms

    def noise(self, fresh: float, switch: float, constant: float) -> float:
        """A bound on a register's noise, from an encryption's, a key switch's and a constant's norm; all in bits."""
        noise = fresh
        for stage in self.stages:
            mean_switches = stage.repeats * (stage.order - 1) / 2
            noise = math.log2(stage.order * (2**noise + mean_switches * 2**switch)) + (0 if stage.step else constant)
        return noise + (constant + math.log2(self.digits) if self.digits else 0)


@lru_cache(maxsize=1 << 14)
def best_expansion(on: Ring, registers: int, width: int, degree: int, key_size: float) -> Expansion | None:
    """For registers with `width` elements of this `degree` in a lane. None if sending them as they are is smaller.

    `key_size` is the size of an evaluation key, in ciphertexts.
    """
    if registers <= 1 + key_size:
        return None
    weighed = [
        (weight + len(each.keys) * key_size, each)
        for weight, each in _leading_expansions(on, registers, width, degree)
        if each.ciphertexts + len(each.keys) * key_size < registers
    ]
    return min(weighed, key=lambda pair: pair[0])[1] if weighed else None


@lru_cache(maxsize=1 << 14)
def _leading_expansions(on: Ring, registers: int, width: int, degree: int) -> list[tuple[float, Expansion]]:
    """The best one for each number of evaluation keys, with its weight but for those keys."""
    digits, constant = width * degree, _CONSTANT_BITS + math.log2(on.p)
    pieces = registers * digits
    options = [Expansion(stages, pieces, digits if digits > 1 else 0) for stages in _any_stages(on, pieces)]
    if width == 1 < degree and (anchor := on.anchor(degree)) and not on.subring:
        options += [Expansion(stages, registers) for stages in _by_factors(on.m, registers, but=anchor)]
    leaders: dict[int, tuple[float, Expansion]] = {}
    for each in options:
        switches, terms = each.work
        if (work := _SWITCH_TERMS * switches + terms) <= _MOST_TERMS + _MOST_TERMS_A_PIECE * each.pieces:
            weight = _SENDINGS * each.ciphertexts + work / _TERMS_A_CIPHERTEXT
            weight += each.noise(0, 0, constant) / _BITS_A_CIPHERTEXT
            if weight < leaders.get(keys := len(each.keys), (math.inf,))[0]:
                leaders[keys] = weight, each
    return list(leaders.values())


def _any_stages(on: Ring, pieces: int) -> Iterator[tuple[Stage, ...]]:
    if is_power_of_two(on.m):
        yield from _by_halving(on.m, pieces)
        return
    by_factors = [] if on.subring else _by_factors(on.m, pieces)
    yield from by_factors
    if not any(math.prod(stage.order for stage in stages) >= pieces for stages in by_factors):
        yield from _by_masks(on, pieces)


def _by_halving(m: int, pieces: int) -> Iterator[tuple[Stage, ...]]:
    """Stage j negates X^(2^j). Its automorphism is a power of any later one's, so a run of stages can share a key."""
    depth = min((pieces - 1).bit_length(), m.bit_length() - 3)
    for run in range(1, depth + 1):
        last = [depth - 1 - (depth - 1 - j) // run * run for j in range(depth)]
        yield tuple(Stage(2, 1 + (m >> last[j] + 1), 1 << last[j] - j, 1 << j) for j in range(depth))


def _by_factors(m: int, pieces: int, but: int = 0) -> list[tuple[Stage, ...]]:
    """A stage for a factor q of m moves only the q-th roots of unity, so it fixes the other stages' monomials."""
    choices = _stages_by_factor(m, but)
    most = min(pieces, math.prod(stages[-1].order for stages in choices))
    found = []
    for picked in itertools.product(*choices):
        if max(2, most / 4) <= math.prod(stage.order for stage in picked) <= 3 * pieces:
            rising = tuple(sorted(stage for stage in picked if stage.order > 1))
            found += [rising, rising[::-1]]
    return found


@lru_cache(maxsize=1 << 12)
def _stages_by_factor(m: int, but: int) -> list[list[Stage]]:
    """For each small odd prime power in m, a stage of each possible order, from 1 up."""
    choices = []
    for prime, exponent in factor(m):
        if prime > 2 and (q := prime**exponent) <= _LARGEST_FACTOR and q != but:
            (generator,), size = unit_group.generators(q), q - q // prime
            orders = [order for order in divisors(size) if order <= _LARGEST_ORDER]
            choices.append([Stage(n, unit_group.lift(pow(generator, size // n, q), q, m), 1, m // q) for n in orders])
    return choices


def _by_masks(on: Ring, pieces: int) -> Iterator[tuple[Stage, ...]]:
    """On the shortest cycles that hold all the pieces, and on the longest that do not."""
    lengths = on.cycle_orders()[1:]
    for length in [n for n in lengths if n < pieces][-2:] + [n for n in lengths if n >= pieces][:2]:
        cycle = on.cycle(length)
        assert cycle is not None
        for first in divisors(length)[:-1]:
            last = Stage(length // first, cycle)
            if first == 1 and last.order <= _LARGEST_ORDER:
                yield (last,)
            elif max(first, last.order) <= _LARGEST_ORDER:
                yield Stage(first, cycle, last.order), last
                yield Stage(first, pow(cycle, last.order, on.m)), last
