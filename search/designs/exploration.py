"""The search through a family's space.

Designs whose words fill a lane are many, so they are taken best first by the rough bounds of `ring_scores`, in turn for
time per bit and for latency. Each gets the fewest rounds that pass the policy, and real predictions on its few best
rings. The best designs are then tried with more rounds, and all on more rings and with longer chains, until there are
enough candidates. Nothing depends on the clock, so the same request gives the same candidates.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from analysis.finding import MOST_ROUNDS
from ciphers.design import Design
from fhe_common.errors import InputError
from fhe_eval.schedule.packing import default_packings
from search.designs.candidates import Goal, Tally
from search.designs.records import Rejection
from search.designs.ring_scores import HOPELESS, LaneScores, Option, rings_by_lane
from search.parameters.chains import Fit
from search.parameters.fit import fit_ring, usable_rings
from search.parameters.rings import RingRecord
from search.spaces.outlines import Outline, Parameters, Values, outlines

Progress = Callable[[float], None]

CANDIDATES_A_DESIGN = 300  # one design is compiled for each 300 candidates asked for: compiling is the slow step
_LEAST_DESIGNS = 4
_WAVES = 4  # of further designs, each half as many, while candidates are lacking
_OBJECTIVES = (0, 0, 0, 1)  # the turns in which designs are taken: 0 is time per bit, 1 is latency
_FIRST_RINGS = (4, 2)  # for each objective
_MISSES_A_DESIGN = 12
_LONGER_CHAINS = 30
_LONG_SHOTS = 6  # designs tried although their bounds miss a limit, so that a nearest miss can be named
_MORE_ROUNDS = (1, 2)
_MORE_ROUNDS_FOR = (2, 1)  # how many of the best designs, for each objective
_REJECTIONS_A_DESIGN = 400  # outlines that the round rule may dismiss for each design taken
_REASONS_KEPT = 10  # dismissed outlines whose reason is recorded, which needs their circuit built


def search_family(tally: Tally, name: str, listed: Values, target: int, progress: Progress) -> None:
    """Add about `target` candidates of the family, or all that it has."""
    goal, rings = tally.goal, {}

    def bit_lanes(example: Design) -> Sequence[int]:
        rings.update(rings_by_lane(usable_rings(example, goal.wanted.largest_m(), goal.backend)))
        return list(rings)

    space = outlines(name, listed, goal.policy.security, bit_lanes)
    if not space:
        tally.reject(
            name, None, "ring", f"no ring up to m = {goal.wanted.largest_m()} has a lane for a word of this family"
        )
    _on_any_ring(tally, [outline for outline in space if outline.lane is None], progress)
    if in_lanes := [outline for outline in space if outline.lane is not None]:
        _LaneSearch(tally, in_lanes, rings).run(target, progress)


def _on_any_ring(tally: Tally, space: list[Outline], progress: Progress) -> None:
    """Each design as `fit` would fit it, and the best two with one round more."""

    def times(design: Design) -> list[float]:
        return [kept.prediction.ms_per_bit for fit in tally.fits_on_any_ring(design) for kept in tally.consider(fit)]

    longer: list[tuple[float, Design]] = []
    for done, outline in enumerate(space):
        progress(done / len(space))
        for variant in outline.variants:
            if design := _passing(tally, outline, variant, outline.least_rounds, keys=1):
                if (found := times(design)) and outline.least_rounds is not None:
                    longer += [(min(found), each) for each in _longer(outline, variant, design, _MORE_ROUNDS[:1])]
                break
    for _, design in sorted(longer, key=lambda each: each[0])[: _MORE_ROUNDS_FOR[0]]:
        times(design)


def _passing(tally: Tally, outline: Outline, variant: Parameters, rounds: int | None, keys: int) -> Design | None:
    """The variant with the fewest rounds, from `rounds` up, that pass the policy. If there is none, it notes why."""
    while True:
        try:
            design = outline.design(variant, rounds)
            margin = tally.margin(design, keys)
        except InputError as error:
            spelt = ",".join(f"{key}={value}" for key, value in variant.items())
            tally.reject(f"{outline.family.name}:{spelt}".rstrip(":"), None, "parameters", str(error))
            return None
        if margin.passes:
            return design
        tally.reject_margin(design, None, margin)
        wanted = tally.goal.policy.rounds_wanted(margin)
        if outline.least_rounds is None or rounds is None or wanted is None or wanted <= rounds:
            return None
        rounds = wanted


def _longer(outline: Outline, variant: Parameters, design: Design, steps: Sequence[int]) -> Iterator[Design]:
    for rounds in (int(design.parameters["rounds"]) + step for step in steps):
        try:
            yield outline.design(variant, rounds)
        except InputError:  # the family has no longer member
            return


@dataclass(eq=False)
class _Taken:
    """A design that has real predictions."""

    lane: LaneScores
    option: Option
    design: Design
    fits: dict[int, Fit] = field(default_factory=dict)  # by the position of the ring in the lane
    kept: list[Fit] = field(default_factory=list)

    def best(self, objective: int) -> float:
        return min(each.prediction.seconds if objective else each.prediction.ms_per_bit for each in self.kept)


class _LaneSearch:
    def __init__(self, tally: Tally, space: list[Outline], rings: dict[int, list[RingRecord]]) -> None:
        self.tally, self.goal = tally, tally.goal
        options = defaultdict(list)
        for outline in space:
            assert outline.lane is not None
            options[outline.lane].append(Option(outline, outline.least_rounds or int(outline.variants[0]["rounds"])))
        self.lanes = [LaneScores(length, rings[length], each, self.goal.wanted) for length, each in options.items()]
        self.taken: list[_Taken] = []
        self.before = len(tally.candidates)
        self.priced = False
        self.long_shots = self.ruled_out = 0

    @property
    def found(self) -> int:
        return len(self.tally.candidates) - self.before

    def run(self, target: int, progress: Progress) -> None:
        designs = max(_LEAST_DESIGNS, target // CANDIDATES_A_DESIGN)
        objectives = itertools.cycle(_OBJECTIVES)
        for wave in range(_WAVES):
            start = len(self.taken)
            while len(self.taken) < start + designs and self._take_next(next(objectives)):
                progress(0.7 + 0.3 * min(1, self.found / target) if wave else 0.7 * len(self.taken) / designs)
            if not wave:
                self._add_rounds()
            for _ in self._widen(self.taken[start:]):
                if self.found >= target:
                    return
                progress(0.7 + 0.3 * self.found / target)
            if self.found >= target:
                return
            designs = max(_LEAST_DESIGNS, designs // 2)

    def _widen(self, taken: list[_Taken]) -> Iterator[None]:
        """Step by step: the designs on ever more rings, and then with chains that leave ever more capacity."""
        kept, rings = [each for each in taken if each.kept], sum(_FIRST_RINGS)
        while rings < max((len(each.lane.rings) for each in kept), default=0):
            rings *= 4
            for each in kept:
                yield
                self._fit(each, each.lane.ring_order(each.option, 0)[:rings], rings)
        chains = [each.kept for each in kept]
        for _ in range(_LONGER_CHAINS):
            for place, fits in enumerate(chains):
                yield
                chains[place] = [longer for fit in fits if (longer := self.tally.lengthen(fit))]

    def _take_next(self, objective: int) -> bool:
        """Give the most promising design real predictions. False if none is left."""
        while self.ruled_out < _REJECTIONS_A_DESIGN * (len(self.taken) + _LEAST_DESIGNS):
            lane = min(self.lanes, key=lambda each: each.best(objective)[0])
            score, option = lane.best(objective)
            if option is None or (score >= HOPELESS and (self.found or self.long_shots >= _LONG_SHOTS)):
                return False
            keys = lane.rings[lane.ring_order(option, objective)[0]].slots // lane.length
            if option.variant is None:
                self._settle(lane, option, keys)
                continue
            lane.remove(option)
            if design := _passing(self.tally, option.outline, option.variant, option.rounds, self._keys(option, keys)):
                option.rounds = design.rounds
                self.long_shots += score >= HOPELESS
                self._take(lane, option, design)
                return True
            self.ruled_out += _REJECTIONS_A_DESIGN // 10
        return False

    @staticmethod
    def _keys(option: Option, lanes: int) -> int:
        """Drawn rotations are the same in all lanes, so each of those needs its own key."""
        return lanes if option.outline.sketch else 1

    def _settle(self, lane: LaneScores, option: Option, keys: int) -> None:
        """Pick the plainest variant that passes with the option's rounds. Failing that, raise them or give it up."""
        outline, fewest = option.outline, MOST_ROUNDS + 1
        for variant in outline.variants:
            try:
                sketch = outline.sketch(variant) if outline.sketch else None
            except InputError:
                continue
            rounds = self.goal.policy.rounds_for_sketch(sketch, keys, option.rounds) if sketch else option.rounds
            fewest = min(fewest, rounds or fewest)
            if fewest <= option.rounds:
                option.variant = variant
                return
        if outline.least_rounds is not None and fewest <= MOST_ROUNDS:
            option.rounds = fewest
            lane.rescore(option)
            return
        lane.remove(option)
        self.ruled_out += 1
        if self.ruled_out <= _REASONS_KEPT:
            _passing(self.tally, outline, outline.variants[-1], option.rounds, keys)

    def _take(self, lane: LaneScores, option: Option, design: Design) -> None:
        taken = _Taken(lane, option, design)
        self.taken.append(taken)
        try:
            for objective, count in enumerate(_FIRST_RINGS):
                self._fit(taken, lane.ring_order(option, objective), count)
        except InputError as error:  # such as a schedule above the limit on its size
            taken.kept.clear()
            return self.tally.reject(design.name, None, "parameters", str(error))
        if not self.priced:
            self.priced = True
            unit = min(lane.seconds_a_unit(option, position, fit) for position, fit in taken.fits.items())
            for each in self.lanes:
                each.set_unit(unit)
        lane.learn(option, taken.fits)

    def _fit(self, taken: _Taken, positions: list[int], count: int) -> None:
        """Try the rings in order until `count` of them fit, or too many do not."""
        packing, misses = default_packings(taken.design)[0], 0
        for position in positions:
            if position not in taken.fits:
                on = taken.lane.rings[position].ring()
                fit = taken.fits[position] = fit_ring(taken.design, packing, on, self.goal.wanted, self.goal.backend)
                taken.kept += self.tally.consider(fit)
            misses += taken.fits[position].unmet is not None
            count -= taken.fits[position].unmet is None
            if count <= 0 or misses >= max(_MISSES_A_DESIGN, count):
                return

    def _add_rounds(self) -> None:
        """So that the front trades time for margin."""
        open_ = [each for each in self.taken if each.kept and each.option.outline.least_rounds is not None]
        chosen: list[_Taken] = []
        for objective, count in enumerate(_MORE_ROUNDS_FOR):
            chosen += sorted(open_, key=lambda each: each.best(objective))[:count]
        for each in dict.fromkeys(chosen):
            outline, variant = each.option.outline, each.option.variant
            assert variant is not None
            for longer in _longer(outline, variant, each.design, _MORE_ROUNDS):
                self._take(each.lane, Option(outline, longer.rounds, variant), longer)


def why_not(goal: Goal, design: Design) -> list[Rejection]:
    """The design's best candidate if it has one, and then each rejection, the nearest first."""
    tally = Tally(goal)
    if not (margin := tally.margin(design, 1)).passes:
        tally.reject_margin(design, None, margin)
    fits = tally.fits_on_any_ring(design)
    for fit in fits if margin.passes else [each for each in fits[:1] if each.unmet]:
        tally.consider(fit)
    if not tally.candidates:
        return tally.rejected
    best = min(tally.candidates.values(), key=lambda each: each.predicted_ms_per_bit)
    verdict = (
        f"meets every requirement at bits = {best.bits}, c = {best.c} ({best.packing}), with margin "
        f"{best.margin_rounds} and a predicted {best.predicted_ms_per_bit:.3g} ms a bit"
    )
    return [Rejection(design.name, best.m, None, verdict), *tally.rejected]
