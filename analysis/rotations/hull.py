"""Linear hulls on searched nonces: their capacity, against the rarity of the draws that they need.

The attacker searches nonces for layers that all keep some mask light. The constants are public and independent, so each
trail through those layers is an observable of its own, and a block carries the sum of their squared correlations: the
capacity C. If one nonce in R serves, the attack takes 1/C blocks and a search of R/C nonces. The first and last affine
layer are given to the attacker free, and so are all masks of the period on the outer sides of the outer S-box layers.

A population of trails is carried backwards through the rounds by `crossing`, for each period and each number of bits at
the start, and another by `beam`. Each estimates E, the mean over all nonces of the capacity of such trails. For the
best trail's own draws the capacity is then summed exactly over the masks that stay light, and R = C/E.
"""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from analysis.keystream.rounds import Rounds
from analysis.rotations import beam
from analysis.rotations.approximations import Approximations, Mask, rotated
from analysis.rotations.crossing import Choices, Crossing, Quotient
from analysis.rotations.network import divisors, rotation_layers

START_BITS = (1, 2, 3, 4, 6)
_SURVIVORS = 100
_WORK = 5000  # levels of gates drawn for one crossing of a population
_STRATA = 3
_BEAM_INPUTS = 16  # the lightest input masks of an S-box layer that the beam follows
_BEYOND = 3  # steps past the design's own rounds, to tell how many more it would need
_SLACK = 12  # bits by which a hull may miss the limits and still be followed
_FULL_EFFORT = 80  # a lower level leaves only commoner draws within reach, and gets less work and slack
_GAIN = 2  # bits a round that a hull is allowed to gain over its best trail, when trails are dropped


@dataclass(frozen=True)
class Limits:
    log2_samples: float  # blocks, under all keys together
    log2_time: float

    @property
    def effort(self) -> float:
        return min(1.0, max(0.25, self.log2_time / _FULL_EFFORT))

    def admit(self, hull: "Hull") -> bool:
        return -hull.log2_capacity <= self.log2_samples and hull.log2_rarity - hull.log2_capacity < self.log2_time


@dataclass(frozen=True)
class Trail:
    start: Mask  # on the input of the last S-box layer
    mask: Mask  # where it has got to
    capacity: float
    share: float  # its part of the estimate of E
    choices: Choices


@dataclass(frozen=True, eq=False)
class Hull:
    rounds: int
    period: int
    bits: int  # at the start of the sampled trails; 0 for those of the beam
    log2_capacity: float
    log2_rarity: float
    weight: float  # -log2 of the correlation of its best trail
    search: "Search"
    trail: Trail


def find_hulls(rounds: Rounds, limits: Limits, seed: int) -> list[Hull]:
    """The hulls that are near the limits, on 2 rounds and more. They go on past the design's own, on like layers."""
    if len(rounds) < 2:
        return []
    found: list[Hull] = []
    word = rotation_layers(rounds)[0].network.word
    costless = any(layer.product_rank < rounds.state for layer in rounds.layers)  # some masks meet no product
    search = cache(lambda period: Search(rounds, period, limits))
    for bits in (0, *START_BITS):  # 0 for the beam search
        for period in reversed(divisors(word)):
            least = 0 if costless else 2 * (word // period) * max(1, len(rounds) - 2) * max(1, -(-bits // 2))
            if least <= limits.log2_samples + _SLACK * limits.effort:
                found += search(period).run(bits, random.Random(seed)) if bits else search(period).run_beam()
        if any(hull.rounds >= len(rounds) and limits.admit(hull) for hull in found):
            break  # it is broken, and heavier masks take longer
    return found


class Search:
    """Step t crosses the t-th inner layer from the end, and then the S-box layer before it."""

    def __init__(self, rounds: Rounds, period: int, limits: Limits) -> None:
        self.rounds, self.period, self.limits = rounds, period, limits
        self.layers = rotation_layers(rounds)
        quotients = {each: Quotient(each, period) for each in {layer.network for layer in self.layers}}
        self._quotients = [quotients[layer.network] for layer in self.layers]
        self._rules = rounds.design.apart
        self._sboxes: dict[object, Approximations] = {}

    def place(self, step: int) -> int:
        """j, for the layer A_j of a step. Past the first inner layer the steps begin again at the last."""
        return len(self.rounds) - 1 - step % (len(self.rounds) - 1)

    def sboxes(self, j: int) -> Approximations:
        """S_j. The words of x_1 are taken to lie as those of x_2."""
        layer, before, after = self.rounds.layers[j - 1], self.layers[max(0, j - 2)].outputs, self.layers[j - 1].inputs
        key = layer, before.tobytes(), after.tobytes()
        if key not in self._sboxes:
            self._sboxes[key] = Approximations(layer, before, after, self.period)
        return self._sboxes[key]

    def cross(self, step: int, mask: Mask, choices: Choices, rng: random.Random | None = None) -> list[Crossing]:
        """Draws that the design's sampler rejects are dropped."""
        crossed = self._quotients[self.place(step) - 1].cross(mask, self._names(step), choices, rng)
        return [each for each in crossed if rng is None or self._allowed(step, each[2])]

    def _names(self, step: int) -> Sequence[str]:
        names, lap = self.layers[self.place(step) - 1].choices, step // (len(self.rounds) - 1)
        return [f"{lap} {name}" for name in names] if lap else names

    def _allowed(self, step: int, chosen: Choices) -> bool:
        if not self._rules:
            return True
        names = zip(self.layers[self.place(step) - 1].choices, self._names(step), strict=True)
        own = {name: chosen[given] for name, given in names if given in chosen}
        return not any(rule.broken_by(own) for rule in self._rules)

    def run_beam(self) -> Iterator[Hull]:
        """From every mask in one position of the words, with no sampling."""
        starts = beam.starts(self._quotients[self.place(0) - 1])
        trails = [Trail(mask, mask, self.period, self.period, {}) for mask in starts]
        for step in range(len(self.rounds) + _BEYOND):
            quotient, before, trails = self._quotients[self.place(step) - 1], trails, []
            given = [(trail.mask, trail.share, trail.choices) for trail in before]
            for place, (mask, share, choices) in beam.cross(quotient, self._names(step), given):
                if self._allowed(step, choices):
                    trail = before[place]
                    ending = 1.0 if step else self.ending(trail.start)
                    trails.append(Trail(trail.start, mask, trail.capacity * ending, share * ending, choices))
            if not (strata := self._strata(step, trails)):
                return
            yield from (self._hull(step, 0, stratum) for stratum in strata)
            trails = [
                Trail(trail.start, mask, trail.capacity * c * c, trail.share * c * c, trail.choices)
                for trail in trails
                if trail.share
                for mask, c in self.sboxes(self.place(step)).inputs(trail.mask)[:_BEAM_INPUTS]
            ]

    def run(self, bits: int, rng: random.Random) -> Iterator[Hull]:
        strata: list[list[Trail]] = []
        for step in range(len(self.rounds) + _BEYOND):
            proposals = self._continued(step, strata, rng) if step else self._started(bits, rng)
            strata = self._strata(step, self._crossed(step, bits, proposals, rng))
            if not strata:
                return
            yield from (self._hull(step, bits, stratum) for stratum in strata)

    def _started(self, bits: int, rng: random.Random) -> Iterator[Trail]:
        quotient = self._quotients[self.place(0) - 1]
        while True:
            mask, count = quotient.start(bits, rng)
            yield Trail(mask, mask, self.period, count * self.period, {})

    def _continued(self, step: int, strata: list[list[Trail]], rng: random.Random) -> Iterator[Trail]:
        """Trails of each stratum alike, across an S-box layer, with a favour for masks that spread little."""
        sboxes, quotient = self.sboxes(self.place(step - 1)), self._quotients[self.place(step) - 1]
        options: list[tuple[Trail, Mask, float]] = []
        weights: list[float] = []
        for stratum in strata:
            total = sum(trail.share for trail in stratum)
            for trail in stratum:
                inputs = [
                    (mask, c * c, 2 ** (-0.4 * quotient.spread_of(mask))) for mask, c in sboxes.inputs(trail.mask)
                ]
                scale = trail.share / total / sum(favour for _, _, favour in inputs) / len(strata)
                options += [(trail, mask, square) for mask, square, _ in inputs]
                weights += [scale * favour for _, _, favour in inputs]
        places, sums = range(len(options)), list(itertools.accumulate(weights))
        while True:
            (place,) = rng.choices(places, cum_weights=sums)
            trail, mask, square = options[place]
            share = trail.share * square / weights[place]
            yield Trail(trail.start, mask, trail.capacity * square, share, trail.choices)

    def _crossed(self, step: int, bits: int, proposals: Iterator[Trail], rng: random.Random) -> list[Trail]:
        quotient, pairs = self._quotients[self.place(step) - 1], self.layers[0].network.inputs ** 2
        work = _WORK // 8 if bits % 2 else min(8 * _WORK, max(_WORK // 2, 30 * pairs)) if bits == 2 else _WORK
        work = round(work * self.limits.effort)
        survivors, attempts, end = list[Trail](), 0, quotient.work + work
        while quotient.work < end and attempts < work and len(survivors) < _SURVIVORS:
            trail, attempts = next(proposals), attempts + 1
            for mask, factor, choices in self.cross(step, trail.mask, trail.choices, rng) if trail.share else ():
                ending = 1.0 if step else self.ending(trail.start)
                survivors.append(
                    Trail(trail.start, mask, trail.capacity * ending, trail.share * factor * ending, choices)
                )
        return [replace(trail, share=trail.share / attempts) for trail in survivors]

    def ending(self, start: Mask) -> float:
        """The capacity of the last S-box layer's output masks. Over all masks it is 1, by Parseval's identity."""
        sboxes = self.sboxes(len(self.rounds))
        return 1.0 if sboxes.copies == 1 else sum(c * c for _, c in sboxes.outputs(start))

    def _strata(self, step: int, trails: list[Trail]) -> list[list[Trail]]:
        """The trails by capacity, the strongest first: a rare strong trail must not give way to a common weak one."""
        sboxes, slack = self.sboxes(self.place(step)), _SLACK * self.limits.effort + _GAIN * (step + 2)
        strata: dict[tuple[int, int], list[Trail]] = defaultdict(list)
        for trail in trails:
            if (capacity := trail.capacity * sboxes.capacity(trail.mask)) > 2 ** -(self.limits.log2_samples + slack):
                strata[round(-math.log2(capacity)), len(sboxes.inputs(trail.mask))].append(trail)
        means = {key: sum(t.share * sboxes.capacity(t.mask) for t in stratum) for key, stratum in strata.items()}
        near = [
            key
            for key in sorted(strata)
            if means[key] > 2 ** -(self.limits.log2_time + slack + _SLACK * self.limits.effort)
        ]
        return [strata[key] for key in dict.fromkeys(near[:_STRATA] + sorted(near, key=means.__getitem__)[-1:])]

    def _hull(self, step: int, bits: int, stratum: list[Trail]) -> Hull:
        sboxes, best = self.sboxes(self.place(step)), max(stratum, key=lambda trail: trail.share)
        mean = sum(trail.share * sboxes.capacity(trail.mask) for trail in stratum)
        own = best.capacity * sboxes.capacity(best.mask)
        alike = sum(c * count for c, count, _ in self._trails(step, best.start, best.choices) if c > 0.7 * own)
        trails = [each for start in self.starts(best) for each in self._trails(step, start, best.choices)]
        capacity, strongest = sum(c * count for c, count, _ in trails), max(square for _, _, square in trails)
        rarity = max(0.0, math.log2(max(alike, own) / mean))
        return Hull(step + 2, self.period, bits, math.log2(capacity), rarity, -math.log2(strongest) / 2, self, best)

    def starts(self, trail: Trail) -> list[Mask]:
        """The trail's start, and its sums with a rotation of itself that the last S-box layer passes as cheaply.

        The affine layers are linear over the polynomials, so they pass those sums too.
        """
        sboxes, period, start = self.sboxes(len(self.rounds)), self.period, trail.start
        cheapest = max((abs(c) for _, c in sboxes.outputs(start)), default=1)
        sums = (start ^ rotated(start, shift, period) for shift in sboxes.near(start))
        return [start, *(m for m in dict.fromkeys(sums) if m and any(abs(c) >= cheapest for _, c in sboxes.outputs(m)))]

    def _trails(self, last: int, start: Mask, choices: Choices) -> list[tuple[float, int, float]]:
        """Under these draws: for each kind of trail its capacity, their number, and the best squared correlation."""
        kinds = {(start, 1.0): 1}
        for step in range(last + 1):
            sboxes, before, kinds = self.sboxes(self.place(step)), kinds, defaultdict(int)
            for (mask, square), count in sorted(before.items(), key=lambda each: -each[0][1] * each[1])[:256]:
                for crossed, _, _ in self.cross(step, mask, choices):
                    for earlier, c in sboxes.inputs(crossed) if step < last else [(crossed, 1.0)]:
                        kinds[earlier, square * c * c] += count
        ending, end = (
            self.period * self.ending(start),
            max((c * c for _, c in self.sboxes(len(self.rounds)).outputs(start)), default=4.0 ** -len(start)),
        )
        return [
            (ending * square * sboxes.capacity(mask), count, end * square * max(c * c for _, c in inputs))
            for (mask, square), count in kinds.items()
            if (inputs := sboxes.inputs(mask))
        ]
