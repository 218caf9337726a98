"""Judging fits against a goal, and keeping the candidates and the rejections."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from analysis.rules.margin import Margin
from ciphers.design import Design
from ciphers.model.domain import GF2, Domain
from fhe_common.errors import InputError
from fhe_eval.rings.ring import ring
from fhe_eval.schedule.key_sharing import default_packings
from fhe_eval.schedule.packing import plaintext_space
from fhe_eval.timing.application import Application, applied
from fhe_eval.timing.batches import beyond_data_limit
from search.designs.closed_form import time_shares
from search.designs.policy import Margins, Policy
from search.designs.records import Candidate, Rejection, StructureSummary
from search.designs.result import SearchResult
from search.parameters.chains import judge, key_budget
from search.parameters.fit import every_packing, fit_ring, fits_and_misses
from search.parameters.requirements import Requirements
from search.parameters.workload import WorkloadFit, for_workload
from search.spaces.description import description, nickname
from search.spaces.open_designs import OpenDesign
from search.spaces.structured import StructureInstance

Progress = Callable[[float], None]

_MOST_FITS = 1000  # This lists every fit, and still spares a packing that must miss a limit its schedule.


def result_space(design: Design) -> Domain:
    """What a slot of the server's result holds."""
    return GF2 if isinstance(design, Application) and design.in_bits else plaintext_space(design)


def with_any_upload(wanted: Requirements) -> Requirements:
    return replace(wanted, max_key_bytes=None, max_upload=None, max_setup_upload=None, max_encrypted_key=None)


def without_limits(wanted: Requirements) -> Requirements:
    """Only the security, the spare capacity, the rings and the workload are left."""
    return replace(with_any_upload(wanted), max_latency=None, max_memory=None)


@dataclass(frozen=True)
class Goal:
    """Where `wanted` asks for less lattice security than the policy's level, candidates below that are marked."""

    wanted: Requirements
    policy: Policy
    backend: str


@dataclass
class SearchLog:
    """What a search has found."""

    goal: Goal
    candidates: dict[tuple[object, ...], Candidate] = field(default_factory=dict)
    rejected: list[Rejection] = field(default_factory=list)
    margins: dict[str, Margins] = field(default_factory=dict)
    designs: dict[str, Design] = field(default_factory=dict)
    ranked: dict[str | None, set[Hashable]] = field(default_factory=lambda: defaultdict(set))  # by structure
    _cheapest: dict[str, tuple[WorkloadFit, OpenDesign, int]] = field(default_factory=dict)
    _served: dict[tuple[str, int | None], Design] = field(default_factory=dict)

    def towards(self, goal: Goal) -> "SearchLog":
        """A new log for a goal with the same policy, which shares what is known of the designs."""
        return SearchLog(goal, margins=self.margins, designs=self.designs, _served=self._served)

    def served(self, design: Design, space: int | None) -> Design:
        """The design as the server runs it to give its result in that space. Its schedules are made only once."""
        if (design.name, space) not in self._served:
            self._served[design.name, space] = applied(self.known(design), space)
        return self._served[design.name, space]

    def known(self, design: Design) -> Design:
        """The first design of this name, which has its circuits and profiles already."""
        return self.designs.setdefault(design.name, design)

    def margin(self, design: Design, keys: int) -> Margin:
        if design.name not in self.margins:
            self.margins[design.name] = Margins(self.known(design), self.goal.policy)
        return self.margins[design.name].at(keys)

    def built(self, open_design: OpenDesign, rounds: int | None) -> Design | None:
        """If the family refuses the parameters, it notes why."""
        try:
            design = self.known(open_design.design(rounds))
            _ = design.core  # tracing may refuse it too
        except InputError as error:
            spelt = ",".join(f"{key}={value}" for key, value in open_design.parameters.items())
            self.reject(f"{open_design.family.name}:{spelt}".rstrip(":"), None, "parameters", str(error))
            return None
        return design

    def fewest_rounds(self, open_design: OpenDesign, keys: int) -> Design | None:
        """The design with the fewest rounds that pass the policy. If there is none, it notes why."""
        rounds = open_design.least_rounds
        while design := self.built(open_design, rounds):
            if (margin := self.margin(design, keys)).passes:
                return design
            self.reject_margin(design, None, margin)
            wanted = self.goal.policy.rounds_wanted(margin)
            if rounds is None or wanted is None or wanted <= rounds:
                break
            rounds = wanted
        return None

    def note_prediction(self, member: StructureInstance, rounds: int, fit: WorkloadFit, in_bits: bool) -> None:
        """Ciphers that differ only in the size of their batch count as one."""
        open_design, label = member.open_design, member.label + (", handed out as bits" if in_bits else "")
        parameters = sorted({**open_design.parameters, "batch": 0}.items())
        self.ranked[label].add((open_design.family.name, rounds, *parameters))
        if not fit.unmet and (label not in self._cheapest or fit.ms_per_bit < self._cheapest[label][0].ms_per_bit):
            self._cheapest[label] = fit, open_design, rounds

    def result(self) -> SearchResult:
        quickest = []
        for label, (fit, open_design, rounds) in self._cheapest.items():
            where = open_design.design(rounds).name, fit.plan.params.m, fit.plan.packing.name
            quickest.append(StructureSummary(label, len(self.ranked[label]), *where, fit.batches.keys, fit.ms_per_bit))
        return SearchResult(self.candidates, self.rejected, self.ranked, quickest)

    def reject(self, design: str, m: int | None, requirement: str, reason: str) -> None:
        self.rejected.append(Rejection(design, m, requirement, reason))

    @contextmanager
    def rejecting_errors(self, design: str, m: int | None) -> Iterator[None]:
        """An error, such as a schedule above the limit on its size, rejects this design on this ring and no other."""
        try:
            yield
        except InputError as error:
            self.reject(design, m, "parameters", str(error))

    def reject_margin(self, design: Design, m: int | None, margin: Margin) -> None:
        reasons = margin.reasons
        self.rejected.append(Rejection(design.name, m, "margin", "; ".join(reasons), tests_failed=len(reasons)))

    def reject_fit(self, design: Design, fit: WorkloadFit) -> None:
        params = fit.plan.params
        reason = f"at bits = {params.bits}, c = {params.c} ({fit.plan.packing.name}), {fit.reason}"
        time = fit.ms_per_bit if params.level(self.goal.wanted.estimate) >= self.goal.wanted.security else None
        space = str(result_space(design))
        self.rejected.append(Rejection(design.name, params.m, fit.unmet, reason, fit.shortfall, space, time))

    def consider(
        self,
        fit: WorkloadFit,
        structure: str | None = None,
        layer_pair: str | None = None,
        closed_form_seconds: float | None = None,
    ) -> bool:
        """Keep the fit as a candidate, or note why not."""
        design = fit.plan.design
        if fit.unmet:
            self.reject_fit(design, fit)
            return False
        if not (margin := self.margin(design, fit.batches.keys)).passes:
            self.reject_margin(design, fit.plan.params.m, margin)
            return False
        if (candidate := self.add(fit, structure)).structure == structure:
            candidate.layer_pair, candidate.closed_form_seconds = layer_pair, closed_form_seconds
        return True

    def add(self, fit: WorkloadFit, structure: str | None = None) -> Candidate:
        plan, params, design = fit.plan, fit.plan.params, fit.plan.design
        margin = self.margin(design, fit.batches.keys)
        weak_lattice = params.level(self.goal.wanted.estimate) < self.goal.policy.security
        candidate = Candidate(
            **vars(fit.record()),
            family=design.family,
            space=str(result_space(design)),
            rounds=margin.rounds,
            rounds_attacked=margin.rounds_attacked,
            margin_rounds=margin.margin_rounds,
            recommended_rounds=margin.recommended_rounds,
            log2_layers=margin.log2_layers,
            insecure=weak_lattice or beyond_data_limit(design, fit.batches),
            claim=design.about.claim or None,
            standing=design.standing,
            published_attack=attack.as_dict() if (attack := design.published_attack()) else None,
            predicted_shares=time_shares(plan),
            misses=[fit.reason] if fit.reason else [],
            structure=structure,
            direct_key=plan.direct_key,
        )
        if margin.rule is None:
            candidate.reasons = ["no round rule applies to it, and it was not judged in full"]
        elif not margin.passes:
            candidate.verdict, candidate.reasons = "fails", list(margin.reasons)
            candidate.misses += margin.reasons
        if design.standing == "new" and (words := description(design)):
            candidate.nickname, candidate.description = nickname(design), words
        if not structure:
            self.ranked[None].add(design.name)
        key = design.name, candidate.space, plan.packing.name, params.m, params.subring, params.bits, params.c
        return self.candidates.setdefault(key, candidate)

    def fits_on_any_ring(self, design: Design, wanted: Requirements | None = None, **given: Any) -> list[WorkloadFit]:
        """All that `fit` tries for the design, in every packing, best first. If that is nothing, it notes why."""
        wanted = wanted or self.goal.wanted
        try:
            given = {"packing": every_packing(design), "m": wanted.m, "count": _MOST_FITS} | given
            fits = fits_and_misses(design, wanted, self.goal.backend, **given)
        except InputError as error:
            self.reject(design.name, None, "ring", str(error))
            return []
        if not fits:
            self.reject(design.name, None, "ring", f"no ring up to m = {wanted.largest_m()} holds its words")
        return fits

    def admits(self, fit: WorkloadFit) -> bool:
        """Whether no round rule refuses the design under that many keys."""
        margin = self.margin(fit.plan.design, fit.batches.keys)
        return margin.passes or margin.rule is None

    def sound_first(self, fits: list[WorkloadFit]) -> list[WorkloadFit]:
        """The best fit that is admitted, if there is one, and then the rest."""
        for fit in fits:
            if not fit.unmet and self.admits(fit):
                return [fit, *(each for each in fits if each is not fit)]
        return fits

    def add_compared(self, design: Design, asked: Requirements) -> None:
        """The design at its best fit. It is kept, and marked, if it misses the policy or a default limit."""
        fits = self.sound_first(self.fits_on_any_ring(design))
        if fits and fits[0].unmet and asked != self.goal.wanted:
            fits = self.sound_first(self.fits_on_any_ring(design, asked))
        for best in fits[:1]:
            if best.unmet:
                self.reject_fit(design, best)
            else:
                self.add(self.against_the_limits(best)).compared = True

    def add_baseline(self, design: Design, m: int | None) -> None:
        """It is kept whatever it misses. Where its ring cannot reach the level, it is fitted for its own claim."""
        wanted, backend = self.goal.wanted, self.goal.backend
        unlimited = replace(without_limits(wanted), rings="cyclotomic", m=None)
        for level in (wanted.security, min(design.security, wanted.security), 0):
            relaxed = replace(unlimited, security=level)
            if m is None:
                fits = fits_and_misses(design, relaxed, backend)
            else:
                on = ring(m, plaintext_space(design).p)
                fits = [fit_ring(design, default_packings(design)[0], on, relaxed, backend)]
            if fits and fits[0].unmet in (None, "keys"):
                break
        if not fits:
            largest = unlimited.largest_m()
            raise InputError(f"no ring up to m = {largest} holds the baseline {design.name}; raise --m-max")
        self.add(self.against_the_limits(fits[0])).baseline = True

    def against_the_limits(self, fit: WorkloadFit) -> WorkloadFit:
        wanted = self.goal.wanted
        return for_workload(judge(replace(fit.plan, key_budget=key_budget(wanted)), wanted), wanted)
