"""Judging fits against a goal, and keeping the candidates and the rejections."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from analysis.rules.margin import Margin
from ciphers.design import Design
from fhe_common.errors import InputError
from fhe_eval.backends.checks import MAX_BITS
from fhe_eval.backends.helib.noise import product_cost
from fhe_eval.rings.ring import ring
from fhe_eval.schedule.packing import default_packings, plaintext_space
from search.designs.policy import Margins, Policy
from search.designs.records import Candidate, Rejection
from search.parameters.chains import Fit, fit_chain, judge, key_budget
from search.parameters.fit import fit_ring, fits_and_misses
from search.parameters.requirements import Requirements

_MORE_DIGITS = 5


@dataclass(frozen=True)
class Goal:
    """Where `wanted` asks for less lattice security than the policy's level, candidates below that are marked."""

    wanted: Requirements
    policy: Policy
    backend: str


@dataclass
class Tally:
    """What a search has found."""

    goal: Goal
    candidates: dict[tuple[object, ...], Candidate] = field(default_factory=dict)
    rejected: list[Rejection] = field(default_factory=list)
    kept: int = 0  # fits that passed, counting those that were candidates already
    margins: dict[Design, Margins] = field(default_factory=dict)

    def margin(self, design: Design, keys: int) -> Margin:
        if design not in self.margins:
            self.margins[design] = Margins(design, self.goal.policy)
        return self.margins[design].at(keys)

    def reject(self, design: str, m: int | None, requirement: str, reason: str, shortfall: float | None = None) -> None:
        self.rejected.append(Rejection(design, m, requirement, reason, shortfall))

    def reject_margin(self, design: Design, m: int | None, margin: Margin) -> None:
        self.reject(design.name, m, "margin", "; ".join(margin.reasons))

    def consider(self, fit: Fit) -> list[Fit]:
        """Keep the fit as a candidate, with its chains of more digits, or note why not."""
        plan = fit.plan
        if fit.unmet:
            reason = f"at bits = {plan.params.bits}, c = {plan.params.c} ({plan.packing.name}), {fit.reason}"
            self.reject(plan.design.name, plan.params.m, fit.unmet, reason, fit.shortfall)
            return []
        if not (margin := self.margin(plan.design, plan.symmetric_keys)).passes:
            self.reject_margin(plan.design, plan.params.m, margin)
            return []
        kept = [fit, *self._other_chains(fit)]
        self.kept += len(kept)
        for each in kept:
            self.add(each, margin)
        return kept

    def lengthen(self, fit: Fit) -> Fit | None:
        """Keep a candidate's next longer chain, with room for about one more multiplication, if that fits too."""
        plan, old = fit.plan, fit.plan.params
        bits = min(MAX_BITS, math.ceil(old.log2_q + product_cost(old)))
        longer = judge(plan.with_chain(bits, old.c), self.goal.wanted)
        if longer.unmet:
            return None
        self.add(longer, self.margin(plan.design, plan.symmetric_keys))
        return longer

    def _other_chains(self, fit: Fit) -> Iterator[Fit]:
        params = fit.plan.params
        for c in range(params.c + 1, min(params.c + _MORE_DIGITS, params.ctxt_primes) + 1):
            other = fit_chain(fit.plan, self.goal.wanted, c=c)
            if not other.unmet and other.plan.params.digits == c:
                yield other

    def add(self, fit: Fit, margin: Margin) -> Candidate:
        plan, params = fit.plan, fit.plan.params
        record = fit.as_dict() | {
            "family": plan.design.family,
            "space": str(plaintext_space(plan.design)),
            "rounds": margin.rounds,
            "rounds_attacked": margin.rounds_attacked,
            "margin_rounds": margin.margin_rounds,
            "recommended_rounds": margin.recommended_rounds,
            "log2_layers": margin.log2_layers,
            "insecure": params.level(self.goal.wanted.estimate) < self.goal.policy.security,
            "unmet": "; ".join(filter(None, (fit.reason, *margin.reasons))) or None,
        }
        key = plan.design.name, plan.packing.name, params.m, params.bits, params.c
        return self.candidates.setdefault(key, Candidate.from_dict(record))

    def fits_on_any_ring(self, design: Design, wanted: Requirements | None = None) -> Sequence[Fit]:
        """Everything that `fit` tries for the design, best first. If that is nothing, it notes why."""
        wanted = wanted or self.goal.wanted
        try:
            fits = fits_and_misses(design, wanted, self.goal.backend)
        except InputError as error:
            self.reject(design.name, None, "ring", str(error))
            return []
        if not fits:
            self.reject(design.name, None, "ring", f"no ring up to m = {wanted.largest_m()} holds its words")
        return fits

    def add_compared(self, design: Design, wanted: Requirements) -> None:
        """The design at its best fit. It is kept, and marked, even if it misses the margin policy."""
        for best in self.fits_on_any_ring(design, wanted)[:1]:
            if best.unmet:
                self.consider(best)
            else:
                self.add(best, self.margin(design, best.plan.symmetric_keys)).compared = True

    def add_baseline(self, design: Design, m: int | None) -> None:
        """It is kept whatever it misses. Where its ring cannot reach the level, it is fitted for its own claim."""
        wanted, backend = self.goal.wanted, self.goal.backend
        unlimited = replace(wanted, max_latency=None, max_memory=None, max_key_bytes=None)
        for level in (wanted.security, min(design.security, wanted.security), 0):
            relaxed = replace(unlimited, security=level)
            if m is None:
                fits = fits_and_misses(design, relaxed, backend)
            else:
                on = ring(m, plaintext_space(design).p)
                fits = [fit_ring(design, default_packings(design)[0], on, relaxed, backend)]
            if fits and not fits[0].unmet:
                break
        if not fits:
            raise InputError(f"no ring up to m = {wanted.largest_m()} holds the baseline {design.name}; raise --m-max")
        fit = judge(replace(fits[0].plan, key_budget=key_budget(wanted)), wanted)
        self.add(fit, self.margin(design, fit.plan.symmetric_keys)).baseline = True
