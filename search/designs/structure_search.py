"""The search through a space of ciphers made of components.

1. Layouts, b words of s elements, are ordered by their rough cost.
2. Each member of the best layouts gets the rounds that the round rule estimates from its sizes, and a time that is
   predicted in closed form.
3. Members compete: for the workload, for each pair of layers, for latency and for upload. Each contest takes them best
   first, builds them and asks the rule about the real circuit, until one passes. Only those are compiled.

Nothing depends on the clock, so the same request gives the same candidates.
"""

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ciphers.design import Design
from ciphers.model.domain import GF2
from fhe_common.errors import InputError
from fhe_eval.rings.ring import Ring
from fhe_eval.schedule.packing import find_packing, packings
from search.designs.candidates import Progress, SearchLog
from search.designs.closed_form import ClosedForm, closed_form
from search.designs.layouts import Layout, layouts
from search.designs.pricing import Pricing
from search.parameters.fit import fit_ring
from search.parameters.workload import WorkloadFit
from search.spaces.structured import Space, StructureInstance

_RINGS_PRICED, _RINGS_FITTED = 2, 3
_LEAST_LAYOUTS, _A_LAYOUT = 150, 60  # a space with few members to a layout stops short of its target
_LEADERS, _LEADER_TRIES, _TRIES = 3, 24, 3
_MOST_REFUSALS = 8  # refusals of one pair of layers, at one number of mixers, after which the search gives it up
_REASONS_KEPT = 10  # each needs a circuit built
_SHORT_PERIODS = 3 * 5 * 7
_FAR_BEHIND = 1.6  # times the best packed time: a pair of layers with no better member has no contest of its own
_LATENCY_STEP = 3.0
_PRICING_SHARE = 0.6  # of the time, for the progress bar


@dataclass(frozen=True, eq=False)
class _Entry:
    member: StructureInstance
    rounds: int
    sliced: bool
    fit: WorkloadFit

    @property
    def kind(self) -> tuple[str, int, bool]:
        return self.member.layers, self.member.shape.mixers, self.sliced

    @property
    def slow_to_compile(self) -> bool:
        """Such a design takes seconds, so it becomes a candidate only where it leads."""
        return self.sliced and (self.member.structure.linear.network or self.member.shape.field != GF2)

    @property
    def circuit(self) -> tuple[object, ...]:
        """Equal for members that differ only in key loading and output."""
        return *self.kind, *self.member.shape[:2], self.member.batch


class StructureSearch:
    def __init__(self, log: SearchLog, space: Space, subring: bool, in_bits: bool = False) -> None:
        """With `in_bits`, a design over GF(2^n) hands out its message as bits."""
        self.log, self.goal, self.space, self.in_bits = log, log.goal, space, in_bits
        wanted, level = self.goal.wanted, self.goal.policy.security
        self.pricing = Pricing(wanted, self.goal.backend, subring, level, space.listed_sizes, space.field)
        self.entries: list[_Entry] = []
        self.misses: list[_Entry] = []
        self.refused: dict[str, StructureInstance] = {}  # by the reason
        self.ranked = 0
        self.settled: dict[_Entry, bool] = {}
        self.least_rounds: dict[tuple[object, ...], float] = {}  # by circuit, where the rule asked for more
        self.refusals: Counter[tuple[object, ...]] = Counter()

    def run_packed(self, target: int, progress: Progress) -> None:
        """Rank about `target` ciphers with a word in each lane, and make candidates of the fastest.

        The full analysis often finds a hull in the very fastest, so other pairs of layers are kept behind it.
        """
        self._rank_all((each for each in self._layouts() if not each.sliced), target, progress)
        self._contest(self.entries, _per_bit, _LEADERS, _LEADER_TRIES)
        self._contest(_aperiodic(self.entries), _per_bit, 1, _LEADER_TRIES)

    def run(self, target: int, progress: Progress) -> None:
        """Rank about `target` ciphers, or all that there are, and make candidates of the winners."""
        self._rank_all(self._layouts(), target, progress)
        leaders = self._contest(self.entries, _per_bit, _LEADERS, _LEADER_TRIES)
        rest = [each for each in self.entries if not each.slow_to_compile]
        packed = [each for each in rest if not each.sliced]
        near = _FAR_BEHIND * _per_bit(packed[0]) if packed else math.inf
        pairs = list(dict.fromkeys(each.member.layers for each in rest if _per_bit(each) <= near))
        for done, pair in enumerate(pairs):
            progress(_PRICING_SHARE + (1 - _PRICING_SHARE) * done / len(pairs))
            self._contest([each for each in rest if each.member.layers == pair], _per_bit)
        self._contest(packed, _per_bit)
        self._contest(_aperiodic(packed), _per_bit, 2)
        slower, limit = leaders, math.inf
        while slower:
            limit = min(limit, _latency(slower[0])) / _LATENCY_STEP  # a winner with added rounds may lie above it
            slower = self._contest([each for each in rest if _latency(each) <= limit], _per_bit, 1, 2 * _TRIES)
        self._contest(self.entries, _latency, 2, _LEADER_TRIES)
        self._contest(rest, lambda each: each.fit.upload_bytes)
        for leader in leaders[:1]:  # so that the front trades time for margin
            if leader.member.open_design.least_rounds:
                self._contest(self._entries(leader.member, leader.sliced, leader.rounds + 1), _per_bit)
        self._explain_misses(leaders)

    def _layouts(self) -> Iterator[Layout]:
        return layouts(self.space, self.pricing, self.goal.policy)

    def _rank_all(self, among: Iterator[Layout], target: int, progress: Progress) -> None:
        tried = 0
        for layout in among:
            enough = self.ranked >= target and (self.entries or self.ranked >= 10 * target)
            if enough or tried >= _LEAST_LAYOUTS + target // _A_LAYOUT:
                break
            progress(_PRICING_SHARE * min(1, self.ranked / target))
            before = self.ranked
            for member in self.space.members(layout.s, layout.b, layout.network):
                self._rank(member, layout.sliced)
            tried += self.space.field == GF2 or self.ranked > before  # Most sizes are no tensor product's.
        self.entries.sort(key=_per_bit)

    def _rank(self, member: StructureInstance, sliced: bool) -> None:
        try:
            member.structure.check(member.shape)
            entries = self._entries(member, sliced)
        except InputError as error:
            self.refused.setdefault(str(error), member)
            return
        if not entries:
            self.refused.setdefault("the rule refuses it", member)
        self.ranked += bool(entries)
        for entry in entries:
            self.log.note_prediction(entry.member, entry.rounds, entry.fit, self.in_bits)
            (self.misses if entry.fit.unmet else self.entries).append(entry)

    def _form(self, member: StructureInstance, rounds: int, sliced: bool) -> ClosedForm:
        form = closed_form(member.structure, member.shape, rounds, sliced, self.pricing.model, self.in_bits)
        return form._replace(key_per_lane=False) if member.batch else form

    def _on_ring(self, member: StructureInstance, form: ClosedForm, on: Ring) -> StructureInstance | None:
        """Where there are too few keys for the lanes, they share their layers. None if a given batch is too small."""
        lanes = on.slots // form.packing.width
        if member.batch:
            return member if lanes <= member.batch else None
        shared = self.space.shares_layers and "batch" not in self.space.grid.listed
        return member.shared_by(lanes) if shared and self.pricing.lacks_keys(form, on) else member

    def _entries(self, member: StructureInstance, sliced: bool, least: int = 0) -> list[_Entry]:
        """On its few best rings, each with the rounds that its number of keys and its batch call for."""
        policy, open_design = self.goal.policy, member.open_design

        def rounds_for(keys: int, batch: int) -> int | None:
            if open_design.least_rounds is None:
                return int(open_design.parameters["rounds"])
            fewest = policy.fewest_rounds(member.structure, member.shape, keys, batch)
            return fewest and max(least, fewest)

        entries: list[_Entry] = []
        if not (fewest := rounds_for(1, 0)):
            return entries
        form = self._form(member, fewest, sliced)
        for_rings = form._replace(key_per_lane=False) if self.space.shares_layers else form
        for on in self.pricing.shortlist(for_rings, _RINGS_PRICED):
            if (sized := self._on_ring(member, form, on)) is None:
                continue
            if rounds := rounds_for(1 if sized.batch else self.pricing.keys(form, on), sized.batch):
                own = form if (rounds, sized) == (fewest, member) else self._form(sized, rounds, sliced)
                try:
                    entries.append(_Entry(sized, rounds, sliced, self.pricing.predicted(own, on)))
                except InputError as error:  # the back end has no chain on this ring, but may have one on the next
                    self.refused.setdefault(str(error), member)
        within = [each for each in entries if not each.fit.unmet]
        nearest = sorted(entries, key=lambda each: (each.fit.unmet == "security", each.fit.shortfall))
        kept = [min(within, key=key) for key in (_per_bit, _latency)] if within else nearest[:1]
        return list(dict.fromkeys([*kept, *sorted(entries, key=_per_bit)[:1]]))  # the last may show what a limit hides

    def _contest(
        self, entries: list[_Entry], score: Callable[[_Entry], float], winners: int = 1, tries: int = _TRIES
    ) -> list[_Entry]:
        """The best that pass, each with other layers or another packing. `tries` limits the refusals."""
        order = itertools.count()
        waiting = [(score(each), next(order), each) for each in entries if not each.fit.unmet]
        heapq.heapify(waiting)
        won: dict[tuple[str, bool], _Entry] = {}
        longer: set[tuple[object, ...]] = set()
        while waiting and len(won) < winners and tries:
            entry = heapq.heappop(waiting)[2]
            if (entry.member.layers, entry.sliced) in won:
                continue
            if entry not in self.settled and entry.rounds >= self.least_rounds.get(entry.circuit, 0):
                if self.refusals[entry.kind] >= _MOST_REFUSALS and entry.circuit not in self.least_rounds:
                    continue
                self.settled[entry] = self._settle(entry)
                self.refusals[entry.kind] += not self.settled[entry]
                tries -= not self.settled[entry]
            if self.settled.get(entry):
                won[entry.member.layers, entry.sliced] = entry
            rounds = self.least_rounds.get(entry.circuit, 0)
            if entry.rounds < rounds < math.inf and (entry.circuit, rounds) not in longer:
                longer.add((entry.circuit, rounds))
                for each in self._entries(entry.member, entry.sliced, int(rounds)):
                    if not each.fit.unmet:
                        heapq.heappush(waiting, (score(each), next(order), each))
        return list(won.values())

    def _settle(self, entry: _Entry) -> bool:
        """Build it and ask the rule. If it passes, compile it and make it a candidate."""
        log, open_design = self.log, entry.member.open_design
        if (design := log.built(open_design, entry.rounds)) is None:
            self.least_rounds[entry.circuit] = math.inf
            return False
        if not (margin := log.margin(design, entry.fit.batches.keys)).passes:
            log.reject_margin(design, entry.fit.plan.params.m, margin)
            wanted = open_design.least_rounds and self.goal.policy.rounds_wanted(margin)
            self.least_rounds[entry.circuit] = wanted if wanted and wanted > entry.rounds else math.inf
            return False
        # The rule for fixed layers rests on premises that depend on the sizes, and often fail for short words.
        if self.space.field != GF2 and self.goal.policy.margin and (reasons := log.margins[design.name].unproved):
            log.reject(design.name, None, "margin", "; ".join(reasons))
            return False
        form = self._form(entry.member, entry.rounds, entry.sliced)
        served, own = log.served(design, 2 if self.in_bits else None), entry.fit.plan.ring
        if not self._fit(entry, served, form, own):
            return False
        for on in self.pricing.shortlist(form, _RINGS_FITTED):
            if on != own and on.slots // form.packing.width <= (entry.member.batch or math.inf):
                self._fit(entry, served, form, on)
        return True

    def _fit(self, entry: _Entry, design: Design, form: ClosedForm, on: Ring) -> bool:
        with self.log.rejecting_errors(design.name, on.m):
            if not (predicted := self.pricing.predicted(form, on)).unmet:
                width = form.packing.width
                usual = next((each for each in packings(design) if each.width == width), None)
                packing = usual or find_packing(design, f"packed-{width}")
                fit = fit_ring(design, packing, on, self.goal.wanted, self.goal.backend)
                return self.log.consider(fit, entry.member.label, entry.member.layers, predicted.prediction.seconds)
        return False

    def _explain_misses(self, leaders: list[_Entry]) -> None:
        """What only a limit keeps out; and where nothing won, the nearest miss and why the rest was refused."""
        over = [each for each in self.misses if each.fit.unmet in ("latency", "memory")]
        for entry in sorted(over, key=_per_bit)[:_LEADER_TRIES]:
            if leaders and _per_bit(entry) >= _per_bit(leaders[0]):
                break
            design = self.log.built(entry.member.open_design, entry.rounds)
            if design and self.log.margin(design, entry.fit.batches.keys).passes:
                self.log.reject_fit(self.log.served(design, 2 if self.in_bits else None), entry.fit)
                break
        if not leaders:
            for entry in sorted(self.misses, key=lambda each: each.fit.shortfall)[: 0 if self.entries else _TRIES]:
                if design := self.log.built(entry.member.open_design, entry.rounds):
                    self.log.reject_fit(design, entry.fit)
            for member in list(self.refused.values())[:_REASONS_KEPT]:
                self.log.fewest_rounds(member.open_design, keys=1)


def _aperiodic(entries: list[_Entry]) -> list[_Entry]:
    """Words with a short period have light masks, which only the full analysis finds. The others are the reserve."""
    return [each for each in entries if math.gcd(each.member.shape.s, _SHORT_PERIODS) == 1]


def _per_bit(entry: _Entry) -> float:
    return entry.fit.ms_per_bit


def _latency(entry: _Entry) -> float:
    return entry.fit.prediction.seconds
