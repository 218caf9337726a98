"""The margin that a study asks of a design."""

import math
from dataclasses import dataclass, replace

from analysis.finding import MOST_ROUNDS
from analysis.rules.chi import Attacker, ChiDimensions, recommended_rounds
from analysis.rules.kinds import ChiCipher
from analysis.rules.margin import LEAST_LOG2_LAYERS, LEAST_MARGIN, Margin, chi_margin, quick_margin
from analysis.structure.mixers import MixerLayer
from ciphers.design import Design
from search.spaces.outlines import Sketch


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

    def rounds_for_sketch(self, sketch: Sketch, keys: int, hoped: int) -> int | None:
        """The same from bare numbers, or only a lower bound if that is above `hoped`. `judge` has the last word."""
        if sketch.log2_layers < self.log2_layers:
            return None
        layer, setting = MixerLayer(sketch.word, sketch.thetas, sketch.shifts), Attacker(self.security, keys)
        if (by_light_masks := 2 * math.ceil(1.5 * setting.level / layer.known_branch)) > hoped:
            return by_light_masks
        shape = ChiDimensions(sketch.key_bits, sketch.word, layer.words, sketch.log2_layers)
        least = recommended_rounds(shape.key_bits, shape.word, shape.words, shape.log2_layers, self.security, keys)
        if least is None or least > hoped:
            return least
        return self.rounds_wanted(chi_margin(ChiCipher(shape, layer, dense=False, feeds_forward=True), 1, setting))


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
