"""The margin that a study asks of a design."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from analysis.checks import analyze
from analysis.finding import LEAST_LOG2_LAYERS, LEAST_MARGIN, MOST_ROUNDS
from analysis.fixed_layer_checks import PREMISES
from analysis.fixed_layers.attacks import Limits
from analysis.fixed_layers.generator import ideal_generator
from analysis.fixed_layers.premises import least_rounds
from analysis.fixed_layers.rule import reach_of
from analysis.rotations.layer_kinds import log2_collapse
from analysis.rules.chi import LEAST_ROUNDS, Attacker, ChiDimensions
from analysis.rules.chi_cipher import ChiCipher
from analysis.rules.margin import Margin, chi_margin, quick_margin
from analysis.summary import Report
from analysis.verdict import needed_checks
from ciphers.design import Design
from ciphers.model.domain import GF2, Domain
from ciphers.structures.components import Shape, padded_key, truncate
from ciphers.structures.family import Structure, data_limit
from ciphers.structures.linear import FeistelRing, MixAndRotate

_HIGH_DEGREE = 33  # an inverse of a higher degree changes next to nothing
_MOST_PRICED = 24  # rounds
_SIZES_AN_OCTAVE = 6


@dataclass(frozen=True)
class Policy:
    """A design passes its round rule, keeps `margin` rounds, and draws from 2^log2_layers linear layers or more.

    No attack that is found on all its rounds may cost less than 2^(security + margin_bits).
    """

    security: int
    margin: int = LEAST_MARGIN
    log2_layers: int = LEAST_LOG2_LAYERS
    margin_bits: int = 0

    def of(self, design: Design) -> "Policy":
        """A search ends at the edge of what the judge allows. A published cipher was not chosen so, and needs less."""
        if design.standing == "new":
            return self
        return replace(self, margin=min(self.margin, LEAST_MARGIN), margin_bits=0)

    def judge(self, design: Design, keys: int) -> Margin:
        """A design that no rule covers passes only where no margin is asked for."""
        margin = quick_margin(design, self.security, keys, self.of(design).margin, self.log2_layers)
        if margin.rule is not None:
            return replace(margin, reasons=(*margin.reasons, margin.gap)) if margin.gap else margin
        advice = "; --margin 0 admits it with its margin unknown"
        return replace(margin, reasons=tuple(reason + advice for reason in margin.reasons) if self.margin else ())

    def unproved(self, design: Design) -> list[str]:
        """Why the checks that a verdict needs do not let a design with fixed layers pass.

        Most refusals are for a premise of the counts, which is quick to check and so comes first.
        """
        report = self._checked(design, [PREMISES])
        if gaps := [each.gap for each in report.findings if each.gap]:
            return [f"a premise of the round rule does not hold: {gap}" for gap in gaps]
        report = self._checked(design, needed_checks(design))
        return [] if report.verdict == "passes" else report.reasons

    def _checked(self, design: Design, checks: list[str]) -> Report:
        report = analyze(design, checks, security=self.security, least_margin=self.of(design).margin)
        if report.interrupted:
            raise KeyboardInterrupt
        return report

    def too_few_bits(self, margin_bits: float | None) -> str | None:
        """Why a design with this margin, from its analysis, is refused."""
        if margin_bits is None or margin_bits >= self.margin_bits:
            return None
        return f"the cheapest attack found leaves a margin of {margin_bits:.1f} bits, which must be {self.margin_bits}"

    def least_hidden(self, field: Domain) -> int:
        """Guessing the hidden elements of a truncated state undoes the whole generator."""
        return math.ceil((self.security + self.margin_bits) / math.log2(field.size))

    def rounds_wanted(self, margin: Margin) -> int | None:
        """The fewest rounds with which that design could pass; None if rounds do not help."""
        if margin.recommended_rounds is None or margin.rounds_attacked is None:
            return None
        rounds = max(margin.recommended_rounds, margin.rounds_attacked + self.margin)
        return rounds if rounds <= MOST_ROUNDS else None

    def fewest_rounds(self, structure: Structure, shape: Shape, keys: int, batch: int = 0) -> int | None:
        """An estimate of the fewest rounds that pass, from the sizes and degrees, without building the circuit.

        The number of keys is rounded up to a power of two, so that results can be cached. `judge` checks the real
        circuit later, and may ask for more.
        """
        if shape.field != GF2:
            hidden = shape.hidden or self.least_hidden(shape.field)
            return self.rounds_over_a_field(shape.field, shape.b * shape.s, hidden, structure.nonlinear.degree(shape))
        if structure.linear.log2_layers(shape) < self.log2_layers:
            return None
        linear, nonlinear, state = structure.linear, structure.nonlinear, shape.b * shape.s
        if batch and (structure.output is truncate or isinstance(linear, FeistelRing)):
            return None  # The verdict clears neither where a batch shares its layers,
        if batch and linear.network and structure.loading is padded_key and shape.key_words < shape.b:
            return None  # nor words of zeros before shared rotations.
        degree = min(_HIGH_DEGREE, nonlinear.inverse_degree(shape))
        dimensions = ChiDimensions(
            shape.key_words * shape.s,
            state,
            log2_layers=min(linear.log2_layers(shape), 2 * self.security) if linear.network else math.inf,
            inverse_degree=degree,
            least_inverse_degree=1 if nonlinear.partial else degree,
            symmetry=shape.s if linear.network else 1,
            products=state // 2 if nonlinear.partial else state,
            batch=max(1, batch),
        )
        collapse = math.inf
        if batch and isinstance(linear, MixAndRotate):
            collapse = min(log2_collapse(shape.s, shape.b, shape.mixers - 1), 2 * self.security)
        return self._rounds_for(dimensions, 2 ** (keys - 1).bit_length(), collapse)

    def rounds_over_a_field(self, field: Domain, state: int, hidden: int, degree: int) -> int | None:
        """For fixed layers that are dense, a key that meets a drawn diagonal, and a truncated output."""
        return _rounds_with_fixed_layers(self, field.size, state, hidden, degree) if state > hidden else None

    def usual_rounds(self, state: int) -> int:
        """Roughly, for χ and a network on so many bits."""
        bits = round(2 ** (math.ceil(math.log2(state) * _SIZES_AN_OCTAVE) / _SIZES_AN_OCTAVE))
        return self._rounds_for(ChiDimensions(bits, bits, 1, 2 * self.security, _HIGH_DEGREE), 1) or _MOST_PRICED

    def _rounds_for(self, dimensions: ChiDimensions, keys: int, collapse: float = math.inf) -> int | None:
        """By the round rule itself, less its tests on the masks of real layers."""
        dense = math.isinf(dimensions.log2_layers)
        cipher = ChiCipher(dimensions, None, dense, feeds_forward=True, log2_collapse=collapse)
        rounds = self.rounds_wanted(chi_margin(cipher, LEAST_ROUNDS, Attacker(self.security, keys)))
        return rounds if rounds and rounds <= _MOST_PRICED + self.margin else None


@lru_cache(maxsize=4096)
def _rounds_with_fixed_layers(policy: Policy, q: int, state: int, hidden: int, degree: int) -> int | None:
    limits = Limits(policy.security, data_limit(policy.security, state, q))
    rounds = max(2, least_rounds(policy.security))
    while rounds <= _MOST_PRICED:
        reach = reach_of(ideal_generator(q, state, hidden, degree, rounds, powers=degree > 2), limits)
        if reach.rounds_needed is None or hidden * math.log2(q) < policy.security + policy.margin_bits:
            break
        cushion = None if reach.log2_time is None else reach.log2_time - policy.security
        if (needed := reach.rounds_attacked + max(1, policy.margin)) <= rounds and not policy.too_few_bits(cushion):
            return rounds
        rounds = max(needed, rounds + 1)
    return None


class Margins:
    """One design's margin for each number of keys.

    More keys only help an attacker, so a pass that is the same at two numbers of keys holds between them too.
    """

    def __init__(self, design: Design, policy: Policy) -> None:
        self._design, self._policy = design, policy
        self._known: dict[int, Margin] = {}

    @cached_property
    def unproved(self) -> list[str]:
        return self._policy.unproved(self._design)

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
