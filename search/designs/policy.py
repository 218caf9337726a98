"""The margin that a study asks of a design."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

from analysis.finding import LEAST_LOG2_LAYERS, LEAST_MARGIN, MOST_ROUNDS
from analysis.rules.chi import Attacker, ChiDimensions, failed_tests, falls_with_fixed_outer_layers, rounds_attacked
from analysis.rules.margin import Margin, quick_margin
from ciphers.design import Design
from ciphers.structures.components import Shape
from ciphers.structures.family import Structure

_HIGH_DEGREE = 33  # an inverse of a higher degree changes next to nothing
_MOST_PRICED = 24  # rounds
_SIZES_AN_OCTAVE = 6


@dataclass(frozen=True)
class Policy:
    """A design passes its round rule, keeps `margin` rounds, and draws from 2^log2_layers linear layers or more."""

    security: int
    margin: int = LEAST_MARGIN
    log2_layers: int = LEAST_LOG2_LAYERS

    def judge(self, design: Design, keys: int) -> Margin:
        """A design that no rule covers passes only where no margin is asked for."""
        margin = quick_margin(design, self.security, keys, self.margin, self.log2_layers)
        if margin.rule is not None:
            return margin
        advice = "; --margin 0 admits it with its margin unknown"
        return replace(margin, reasons=tuple(reason + advice for reason in margin.reasons) if self.margin else ())

    def rounds_wanted(self, margin: Margin) -> int | None:
        """The fewest rounds with which that design could pass; None if rounds do not help."""
        if margin.recommended_rounds is None or margin.rounds_attacked is None:
            return None
        if margin.log2_layers is not None and margin.log2_layers < self.log2_layers:
            return None
        rounds = max(margin.recommended_rounds, margin.rounds_attacked + self.margin)
        return rounds if rounds <= MOST_ROUNDS else None

    def fewest_rounds(self, structure: Structure, shape: Shape, keys: int) -> int | None:
        """The same from bare numbers, for the next power of two of keys. `judge` has the last word."""
        if structure.linear.log2_layers(shape) < self.log2_layers:
            return None
        degree = min(_HIGH_DEGREE, structure.nonlinear.inverse_degree(shape))
        inverse = degree, 1 if structure.nonlinear.partial else degree
        sizes = shape.key_words * shape.s, shape.b * shape.s
        return _fewest_rounds(self, *sizes, inverse, structure.linear.network, 2 ** (keys - 1).bit_length())

    def usual_rounds(self, state: int) -> int:
        """Roughly, for χ and a network on so many bits."""
        bits = round(2 ** (math.ceil(math.log2(state) * _SIZES_AN_OCTAVE) / _SIZES_AN_OCTAVE))
        return _fewest_rounds(self, bits, bits, (_HIGH_DEGREE, _HIGH_DEGREE), True, 1) or _MOST_PRICED


@lru_cache(maxsize=1 << 16)
def _fewest_rounds(
    policy: Policy, key_bits: int, state: int, inverse: tuple[int, int], network: bool, keys: int
) -> int | None:
    """A search of nonces is taken to repeat a network's first layer at no cost."""
    shape, attacker = ChiDimensions(key_bits, state, 1, math.inf, *inverse), Attacker(policy.security, keys)
    if key_bits <= 2 * attacker.level:  # the monomial test fails at every degree
        return None
    least = rounds_attacked(shape, attacker) + max(1, policy.margin)
    if network:
        least = max(least, rounds_attacked(replace(shape, log2_layers=0), attacker) + 1)
        while least < MOST_ROUNDS and falls_with_fixed_outer_layers(shape, least, attacker):
            least += 1
    tried = range(least, min(MOST_ROUNDS, _MOST_PRICED + policy.margin) + 1)
    return next((rounds for rounds in tried if not failed_tests(shape, rounds, attacker)), None)


class Margins:
    """One design's margin for each number of keys.

    More keys only help an attacker, so a pass that is the same at two numbers of keys holds between them too.
    """

    def __init__(self, design: Design, policy: Policy) -> None:
        self._design, self._policy = design, policy
        self._known: dict[int, Margin] = {}

    def at(self, keys: int) -> Margin:
        if keys in self._known:
            return self._known[keys]
        low = max((each for each in self._known if each < keys), default=None)
        high = min((each for each in self._known if each > keys), default=None)
        if low and high and self._known[high].passes and _figures(self._known[low]) == _figures(self._known[high]):
            return self._known[high]
        self._known[keys] = self._policy.judge(self._design, keys)
        return self._known[keys]


def _figures(margin: Margin) -> tuple[bool, int | None, int | None]:
    return margin.passes, margin.rounds_attacked, margin.recommended_rounds
