"""From a study's settings to its candidates and rejections."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

from ciphers.design import Design
from ciphers.fingerprint import fingerprint
from ciphers.model.domain import GF2
from ciphers.registry import DesignName, load_design
from explorer.study.settings import StudySettings, split_family
from explorer.study.store import Store
from explorer.study.tasks import Progress, collecting_as_here, search_version, side_by_side
from explorer.values import SPACE
from fhe_common.child import report_progress, run_in_child
from fhe_common.errors import InputError, NoFitError
from fhe_common.machine import describe_machine
from fhe_eval.backends import registry
from fhe_eval.backends.model import Rates
from fhe_eval.plan import Plan, make_plan
from fhe_eval.prediction.rates import adopt_rates, rate_table
from fhe_eval.schedule.packing import find_packing
from fhe_eval.timing.application import serves
from search.designs.candidates import Goal, SearchLog, with_any_upload, without_limits
from search.designs.exploration import Part, family_parts, nothing_to_try, search_fastas_packing
from search.designs.policy import Policy
from search.designs.published import add_rival
from search.designs.records import Candidate, Record, Rejection, StructureSummary
from search.designs.result import SearchResult, joined
from search.parameters.chains import key_budget
from search.parameters.fit import ADVICE, WORTH_TELLING, fit_ring, fits_and_misses
from search.parameters.requirements import Objective
from search.spaces.open_designs import BASELINE, BASELINE_M, DEFAULT_FAMILIES, family_members

_NOT_THE_SEARCH = ("name", "solver_time", "effort", "measure", "threads", "seed", "time_limit")
_LEAST_PUBLISHED_LEVEL = 64  # toy studies have no published rivals
# Fasta's question ranks this many times fewer ciphers than a family's search, but is not cut below the second number:
# the largest states come first, and few of them pass.
_QUESTION_SHARE, _QUESTION_CANDIDATES = 4, 1500
_RINGS_FOR_A_ROUND = 3  # tried for a design with one round more, if its own ring cannot take that
_POLL_SECONDS = 0.2
_ADVICE = ADVICE | {
    "capacity": "ask for fewer --spare-bits or less --spare-depth",
    "latency": "raise --max-latency",
    "memory": "raise --max-memory",
    "key_size": "raise --max-key-size",
    "margin": "try other values or another --family, or lower --margin, --margin-bits or --log2-layers",
    "ring": "raise --m-max, or try another --family or --backend",
    "parameters": "list other values to try",
}


def search_settings(settings: Record) -> Record:
    """The settings that the candidates depend on."""
    return {name: value for name, value in settings.items() if name not in _NOT_THE_SEARCH}


def _contested(results: Iterable[SearchResult]) -> list[tuple[str, bool]]:
    """The spaces and kinds of ring that need a rival. Schemes over Z_(2^k) have no published cipher to compare with."""
    found = (each for result in results for each in result.candidates.values())
    return list(dict.fromkeys((each.space, each.subring) for each in found if each.searched and each.r == 1))


def _of_the_question(candidates: Iterable[Candidate], fastas_question: bool) -> list[Candidate]:
    return [replace(each, fastas_question=fastas_question) for each in candidates]


class _Step(NamedTuple):
    doing: str
    family: int | None  # its place among the study's families; None for Fasta's question
    part: Part


def _search_bits(settings: StudySettings, rates: dict[str, Rates]) -> dict[int, SearchResult]:
    """In a child process."""
    adopt_rates(rates)
    return StudySearch(settings).run_steps(True, lambda *progress: report_progress(progress))


@dataclass
class Found:
    candidates: list[Candidate]
    rejected: list[Rejection]
    designs_ranked: int
    structures: list[StructureSummary]


class StudySearch:
    """Making one checks every name in the settings, and fills in the defaults that depend on other packages."""

    def __init__(self, settings: StudySettings) -> None:
        self._compared = [load_design(name) for name in settings.compare]
        self.settings = settings = replace(
            settings,
            compare=tuple(design.name for design in self._compared),
            backend=settings.usual_backend(),
            families=settings.families or (DEFAULT_FAMILIES if settings.on_bits else DEFAULT_FAMILIES[:1]),
        )
        registry.model(settings.backend)  # refuses a back end without rings
        self._families = [split_family(each) for each in settings.families]
        self._grids = [each for family in self._families for each in family_members(*family, settings.security)]
        self._baseline = load_design(settings.baseline or BASELINE)
        wanted = replace(
            settings.requirements(),
            security=0 if settings.insecure else settings.security,
            max_latency=settings.latency_limit,
            latency_of_one_run=settings.max_latency is None,
            max_memory=settings.memory_limit,
        )
        policy = Policy(settings.security, settings.margin, settings.log2_layers, settings.margin_bits)
        self.goal = Goal(wanted, policy, settings.backend)
        # Fasta's question is asked on its own terms: on HElib if that is installed, and with no limit on the upload.
        # Keys are sent as they are, as in that paper. On HElib, expanding a long packed key takes many minutes.
        reference = replace(settings, backend=registry.default_backend())
        any_upload = replace(with_any_upload(wanted), rings="cyclotomic", max_latency=reference.latency_limit)
        any_upload = replace(any_upload, direct_key=True)
        self._question = Goal(any_upload, policy, reference.backend)
        self._log = SearchLog(self.goal)

    def goal_of(self, candidate: Candidate) -> Goal:
        return self._question if candidate.fastas_question else self.goal

    def run(self, store: Store, progress: Progress) -> Found:
        """A stored search is used only if it ran no file of the user's."""
        settings, log = self.settings, self._log
        if settings.baseline or settings.baseline_m or settings.on_bits:
            self._add_baseline(log)
        key = search_settings(settings.as_dict())
        rates = {goal.backend: rate_table(goal.backend) for goal in (self.goal, self._question)}
        key |= {"source": search_version(), "rates": rates}
        names = (*settings.families, *settings.compare, settings.baseline or "")
        reusable = not any(DesignName.parse(name).file for name in names)
        found = store.typed_result("search", key, Found) if reusable else None
        if found is None:
            # A design of the user's must stay in this process, and a toy search ends before a child has started.
            two_kinds = len({step.part.of_bits for step in self._steps}) > 1
            if reusable and two_kinds and self._has_rivals and int(describe_machine()["cores"]) > 1:
                with self._bits_in_a_child(rates, progress) as of_bits:
                    found = self._search(of_bits, progress)
            else:
                found = self._search(partial(self.run_steps, True, progress), progress)
            if reusable:
                store.put_result("search", key, found)
        return found

    @property
    def _has_rivals(self) -> bool:
        return self.settings.security >= _LEAST_PUBLISHED_LEVEL

    @cached_property
    def _steps(self) -> list[_Step]:
        settings = self.settings
        steps = [
            _Step(f"searching {name}", place, part)
            for place, (name, listed) in enumerate(self._families)
            for part in family_parts(self.goal, name, listed, settings.candidates, settings.spaces)
        ]
        usual_terms = not (settings.baseline or settings.baseline_m or settings.message_size or settings.m)
        if usual_terms and self._has_rivals and any(step.part.of_bits for step in steps):
            doing = f"searching Fasta's packing on {self._question.backend}"
            steps.append(_Step(doing, None, Part(self._ask_fastas_question, of_bits=True)))
        return steps

    def run_steps(self, of_bits: bool, progress: Progress) -> dict[int, SearchResult]:
        """The steps over GF(2), or all the others, by their places. Each has its own log, wherever it runs."""
        own = {place: step for place, step in enumerate(self._steps) if step.part.of_bits == of_bits}
        results = {}
        for done, (place, step) in enumerate(own.items()):

            def report(share: float, doing: str = step.doing, done: int = done) -> None:
                progress(doing, (done + share) / len(own))

            report(0.0)
            log = self._log.towards(self._question if step.family is None else self.goal)
            step.part.run(log, report)
            results[place] = log.result()
        return results

    @contextlib.contextmanager
    def _bits_in_a_child(
        self, rates: dict[str, Rates], progress: Progress
    ) -> Iterator[Callable[[], dict[int, SearchResult]]]:
        """Starts the steps over GF(2) on another core, and gives the function that waits for their results."""
        reports = [("searching designs over GF(2)", 0.0)]
        job = collecting_as_here(partial(_search_bits, self.settings, rates))
        with side_by_side([partial(run_in_child, job, what="the search", on_progress=reports.append)]) as (child,):

            def results() -> dict[int, SearchResult]:
                while not futures.wait([child], _POLL_SECONDS).done:
                    progress(*reports[-1])
                return child.result()

            yield results

    def _add_baseline(self, log: SearchLog) -> None:
        settings = self.settings
        try:
            log.add_baseline(self._baseline, settings.baseline_m or (None if settings.baseline else BASELINE_M))
        except InputError as error:
            if settings.baseline or settings.baseline_m:
                raise
            reason = f"there is no baseline: {error}"
            log.rejected.append(Rejection(self._baseline.name, BASELINE_M, "ring", reason, scope="baseline"))

    def _search(self, of_bits: Callable[[], dict[int, SearchResult]], progress: Progress) -> Found:
        """All that can be done without the results over GF(2) comes first. They are joined in a fixed order."""
        results = self.run_steps(False, progress)
        rival = cache(partial(self._rival, progress=progress))
        for space in _contested(results.values()):
            rival(*space)
        compared = self._fit_compared(progress)
        results |= of_bits()

        def of_family(family: int | None) -> SearchResult:
            return joined(results[place] for place, step in enumerate(self._steps) if step.family == family)

        families = [self._with_its_miss(place, of_family(place)) for place in range(len(self._families))]
        searched = joined([self._log.result(), *families])
        whole = joined([searched, *(rival(*space) for space in _contested([searched])), compared])
        on_bits = any(each.space == str(GF2) and each.searched for each in whole.candidates.values())
        question = _of_the_question(of_family(None).candidates.values(), True) if on_bits else []
        return Found([*whole.candidates.values(), *question], whole.rejected, whole.designs_ranked, whole.structures())

    def _with_its_miss(self, family: int, result: SearchResult) -> SearchResult:
        """If the family has no candidate, one more rejection says why."""
        if result.candidates:
            return result
        name, _ = self._families[family]
        rejected = result.rejected or [nothing_to_try(self.goal, name, self.settings.spaces)]
        miss = Rejection(self.settings.families[family], None, *self._nearest_miss(name, rejected), scope="family")
        return replace(result, rejected=[*rejected, miss])

    def _rival(self, space: str, subring: bool, progress: Progress) -> SearchResult:
        log = self._log.towards(self.goal)
        if self._has_rivals:
            progress(f"fitting published ciphers for {space}", 0.0)
            add_rival(log, SPACE.read(space, "a space"), subring)
        return log.result()

    def _fit_compared(self, progress: Progress) -> SearchResult:
        settings, log = self.settings, self._log.towards(self.goal)
        asked = replace(self.goal.wanted, max_latency=settings.max_latency, max_memory=settings.max_memory)
        for done, design in enumerate(self._compared):
            progress(f"fitting {design.name}", done / len(self._compared))
            for size in self.spaces_of(design):
                log.add_compared(log.served(design, size), asked)
        return log.result()

    def spaces_of(self, design: Design) -> Sequence[int | None]:
        """Those of the study that it serves, or else its own."""
        return [each for each in self.settings.spaces if serves(design, each)] or [None]

    def _ask_fastas_question(self, log: SearchLog, progress: Callable[[float], None]) -> None:
        """Which odd lanes of bits, and which words in them, are fastest? It adds the contenders, and Fasta if any."""
        asked = self.settings.candidates
        target = max(asked // _QUESTION_SHARE + 1, min(asked, _QUESTION_CANDIDATES))
        search_fastas_packing(log, self._grids, target, progress)
        if log.candidates:
            self._add_baseline(log)

    def design(self, name: str) -> Design:
        """The very design that the search saw, even if its file has been edited since."""
        return self._log.designs.get(name) or self._log.known(load_design(name))

    def _served(self, candidate: Candidate, design: Design) -> Design:
        return self._log.served(design, 2 if candidate.space == str(GF2) and serves(design, 2) else None)

    def plan(self, candidate: Candidate) -> Plan:
        design, goal = self._served(candidate, self.design(candidate.design)), self.goal_of(candidate)
        chain = candidate.m, candidate.bits, candidate.c
        packing = find_packing(design, candidate.packing)
        budget = key_budget(goal.wanted)
        plan = make_plan(design, packing, *chain, goal.backend, key_budget=budget, subring=candidate.subring)
        return replace(plan, direct_key=candidate.direct_key)

    def stronger_neighbours(self, failed: Candidate) -> list[Candidate]:
        """Its stronger neighbours in its family, on the same ring, that pass the round rule."""
        log, plan, weak = self._log.towards(self.goal_of(failed)), self.plan(failed), self.design(failed.design)
        more = max(1, (failed.recommended_rounds or 0) - failed.rounds)
        for grid in [each for each in self._grids if each.family.name == failed.family][:1]:
            for design in map(log.known, grid.neighbours(weak, more)):
                with log.rejecting_errors(design.name, failed.m):
                    if fingerprint(design) != fingerprint(weak):  # a matrix has no mixers to add to
                        served = self._served(failed, design)
                        fit = fit_ring(served, plan.packing, plan.ring, log.goal.wanted, log.goal.backend)
                        log.consider(fit, failed.structure, failed.layer_pair)
        return _of_the_question(log.candidates.values(), failed.fastas_question)

    def next_rival(self, fallen: Candidate, broken: Collection[str]) -> list[Candidate]:
        """The rival of its space, if any, once the full analysis has broken these published ciphers."""
        log = self._log.towards(self.goal)
        add_rival(log, SPACE.read(fallen.space, "a space"), fallen.subring, broken)
        return list(log.candidates.values())

    def one_round_fewer(self, candidate: Candidate) -> list[str]:
        """Why the round rule refuses that."""
        shorter = self._with_more_rounds(candidate, -1)
        return list(self.goal.policy.judge(shorter, candidate.keys).reasons) if shorter else []

    def time_with_more_rounds(self, candidate: Candidate, more: int) -> float | None:
        """As a multiple of its own predicted time: on its ring if that stays secure, and whatever limit it misses."""
        if (design := self._with_more_rounds(candidate, more)) is None:
            return None
        design, plan, goal = self._served(candidate, design), self.plan(candidate), self.goal_of(candidate)
        wanted = without_limits(goal.wanted)
        objective: Objective = "throughput" if "throughput" in candidate.recommended_for else "latency"
        with contextlib.suppress(InputError):
            fits = [fit_ring(design, plan.packing, plan.ring, goal.wanted, goal.backend)]
            if fits[0].plan.params.level(wanted.estimate) < wanted.security:
                kind = replace(wanted, rings="subring" if candidate.subring else "cyclotomic")
                given: Record = {"packing": [plan.packing], "m": wanted.m, "rings_tried": _RINGS_FOR_A_ROUND}
                tried = fits_and_misses(design, kind, goal.backend, objective, **given)
                fits = [each for each in tried if not each.unmet]
            for fit in fits:
                if objective == "latency":
                    return fit.message_seconds / candidate.predicted_message_seconds
                return fit.ms_per_bit / candidate.predicted_ms_per_bit
        return None

    def _with_more_rounds(self, candidate: Candidate, more: int) -> Design | None:
        """None if the family has no such member."""
        design = self.design(candidate.design)
        try:
            return self._log.known(design.variant(rounds=int(design.parameters.get("rounds", 0)) + more))
        except InputError:
            return None

    def hidden(self, candidates: list[Candidate], rejected: list[Rejection]) -> list[str]:
        """For each default limit, the fastest design that it keeps out, if that beats all that were let in."""
        best = {each.space: each.predicted_ms_per_bit for each in reversed(candidates) if not each.misses}
        notes: dict[str, str] = {}
        timed = [(each.predicted_ms_per_bit, each) for each in rejected if each.predicted_ms_per_bit]
        for time, each in sorted(timed, key=lambda pair: pair[0]):
            gain = best.get(each.space or "", 0) / time
            if (limit := each.requirement) and self._by_default(limit) and gain > WORTH_TELLING:
                notes.setdefault(
                    limit,
                    f"the default limit on {limit} hides {each.design} at m = {each.m}, which is predicted to be "
                    f"{gain:.1f} times as fast and was not judged in full: {each.reason}; {_ADVICE[limit]}",
                )
        return list(notes.values())

    def _by_default(self, requirement: str) -> bool:
        return requirement in ("latency", "memory") and getattr(self.settings, f"max_{requirement}") is None

    def nothing_fits(self, rejected: list[Rejection]) -> NoFitError:
        misses = [each for each in rejected if each.scope == "design"]
        families = ", ".join(name for name, _ in self._families)
        return NoFitError(self._nearest_miss(families, misses)[1])

    def _nearest_miss(self, family: str, rejected: list[Rejection]) -> tuple[str, str]:
        """The requirement that binds, and one line that names it, the nearest miss and what to change."""
        start = f"no candidate of {family} meets the requirements"
        if not rejected:
            return "ring", f"{start}: the search found nothing to try; {_ADVICE['ring']}"
        miss = min(rejected, key=lambda each: each.distance)
        bound, where = miss.requirement or "ring", f" at m = {miss.m}" if miss.m else ""
        default = self._by_default(bound)
        return bound, (
            f"{start}; the one that binds is {bound.replace('_', ' ')}{' (the default limit)' if default else ''}. "
            f"The nearest miss is {miss.design}{where}: {miss.reason}; {_ADVICE[bound]}"
        )
