"""The round rule for keystream generators over GF(p)."""

import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeVar

from analysis.finding import MOST_ROUNDS, Unsupported
from analysis.keystream.key_paths import added_rank, cut_off, last_keyed_layer, loaded_rank
from analysis.structure.cipher import CipherStructure, low_degree_structure, structure_of
from analysis.structure.counting import log2_monomials, log2_roots
from analysis.structure.inverse import Inverse
from ciphers.design import Design

T = TypeVar("T")


@dataclass(frozen=True)
class PrimeCipher:
    """A keystream generator over GF(p), like Pasta and Masta."""

    key_elements: int
    degrees: tuple[int, ...]  # of each round
    p: int
    inverses: tuple[Inverse, ...] = ()  # of each round
    bare_end: bool = False  # nothing mixes the last S-boxes' outputs, so a guess of one key element undoes one
    added: int = 0  # the key elements that it takes to undo the rounds
    cut_off: int = 0  # the elements of the last state that the keystream leaves out
    state: int = 0
    products: tuple[float, ...] = ()  # of each round; infinite unless some sums of elements pass it unchanged

    def log2_attack(self, rounds: int, omega: float, level: float) -> float:
        """The cheapest of linearization and finding roots. Rounds are added or dropped by repeating the first."""
        degrees, inverses = _resized(self.degrees, rounds), _resized(self.inverses, rounds)
        products = _resized(self.products, rounds)

        def before_crossing(end: int) -> int:
            """The degree of a mask that crosses as many rounds up to `end` as a search of nonces can arrange."""
            room = self.state - self.cut_off - 1 + level / math.log2(self.p)
            crossed = sum(total <= room for total in accumulate(reversed(products[:end])))
            return math.prod(degrees[: end - crossed])

        n, whole = self.key_elements, math.prod(degrees[:-1] if self.bare_end else degrees)
        # The degree of the forward side of an equation, and that of its backward side.
        meetings, backward = [(min(whole, before_crossing(rounds)), 0)], 1
        for at, inverse in reversed(list(enumerate(inverses))):
            if not (inverse.degree and inverse.least_degree):
                backward = 0
                break
            if not self.cut_off:  # else each block has hidden elements of its own
                meetings.append((math.prod(degrees[:at]), backward * inverse.least_degree))
                meetings.append((before_crossing(at + 1), backward))
            backward *= inverse.degree
        costs = [omega * self._log2_unknowns(*sides) for sides in meetings]
        costs.append(log2_roots(n, min(map(max, meetings)), math.log2(self.p)))
        if inverses and backward and (hidden := self.added + self.cut_off):
            # What hides one block's last state gives the key, at the degree `backward`, and so every other block.
            # Equations of that degree alone come from a state that is wider than the key, or from two whole blocks.
            costs.append(omega * log2_monomials(hidden, backward * whole, self.p))
            degree = backward if self.state > n or not self.cut_off else backward * whole
            costs.append(log2_roots(hidden, degree, math.log2(self.p)))
        return min(costs)

    def _log2_unknowns(self, forward: int, backward: int) -> float:
        """Of the larger side, which is within one bit of both together."""
        shared = min(self.added, self.key_elements)
        return max(log2_monomials(self.key_elements, forward, self.p), log2_monomials(shared, backward, self.p))


def _resized(of_rounds: tuple[T, ...], rounds: int) -> tuple[T, ...]:
    return (of_rounds[:1] * MOST_ROUNDS + of_rounds)[-rounds:]


def _least_nonlinear(degrees: list[int]) -> int:
    """A few outputs of higher degree can be eliminated."""
    return min((degree for degree in degrees if degree > 1), default=1)


def prime_cipher(design: Design) -> PrimeCipher | None:
    if design.kind != "stream" or design.domain.p == 2 or not design.drawn or design.noise_deviation:
        return None
    rounds = low_degree_structure(design)
    if rounds is None or (_has_fixed_matrices(rounds) and (cut_off(rounds) or last_keyed_layer(rounds))):
        return _by_degrees_alone(design)
    return PrimeCipher(
        loaded_rank(rounds),
        tuple(_least_nonlinear(layer.degrees) for layer in rounds.sboxes),
        rounds.field.size,
        tuple(layer.inverse for layer in rounds.sboxes),
        bare_end=not rounds.affine[-1].drawn_nodes,
        added=added_rank(rounds),
        cut_off=cut_off(rounds),
        state=rounds.state,
        products=tuple(layer.product_rank if layer.inverse.least_degree == 1 else math.inf for layer in rounds.sboxes),
    )


def _has_fixed_matrices(rounds: CipherStructure) -> bool:
    return not any(layer.drawn_nodes for layer in rounds.affine[1:])


def _by_degrees_alone(design: Design) -> PrimeCipher | None:
    """For a generator that neither this rule nor the one for fixed layers can read in full.

    Its powers may be too high to expand, or its key too long for the counts on fixed layers.
    """
    with suppress(Unsupported):
        structure = structure_of(design)
        degrees = tuple(_least_nonlinear(layer.degrees.tolist()) for layer in structure.nonlinear)
        if structure.is_spn and min(degrees) > 1:
            return PrimeCipher(design.key.length, degrees, design.key.domain.size)
    return None
