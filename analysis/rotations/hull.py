"""Linear hulls on searched nonces: their capacity, against the rarity of the draws that they need.

The attacker searches nonces for layers that all keep some mask light. The constants are public and independent, so each
trail through those layers is an observable of its own, and a block carries the sum of their squared correlations: the
capacity C. If one nonce in R serves, the attack takes 1/C blocks and a search of R/C nonces. The first and last affine
layer are given to the attacker free, and so are all masks of the period on the outer sides of the outer S-box layers.

For each period, `beam` gives E: the mean over all nonces of the capacity of the trails that are at least so strong.
For the draws of one such trail the capacity is then summed over the masks that stay light, and R = C/E.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from analysis.finding import Unsupported
from analysis.rotations import beam
from analysis.rotations.approximations import KEPT, Approximations, rotated
from analysis.rotations.columns import heavy_masks_gap
from analysis.rotations.crossing import MOST_BITS, MOST_INNER_BITS, Choices, Quotient
from analysis.rotations.masks import Mask, as_mask
from analysis.rotations.network import rotation_layers
from analysis.rotations.population import UNDRAWN, Population
from analysis.structure.cipher import CipherStructure
from fhe_common.numbers import divisors

_WIDTH = 2000  # trails that are kept at each point, at an effort of 1
_FEW_WORDS = 8  # more words have more light masks, and get a wider search
_ROOM_A_MASK = 4  # In a search of two pairs of bits, the first step keeps this many trails for each such mask,
_MOST_PAIRED = 100_000  # up to this many in all.
_LATER_PAIRED = 2  # Its later steps are this many times as wide as usual.
_SUMMED = 256  # masks that are kept in each round when the capacity of given draws is summed
_BEYOND = 3  # steps past the design's own rounds, to tell how many more it would need
_SECOND_LOOK = 3  # the effort, where a hull on all rounds was reported that misses the limits
_SLACK = 12  # bits by which a hull may miss the limits and still be reported
_GAIN = 2  # bits a round by which a hull's capacity may exceed that of its best trail


@dataclass(frozen=True)
class Limits:
    log2_samples: float  # blocks, under all keys together
    log2_time: float  # nonces, before the keys share the search

    def admit(self, hull: "Hull") -> bool:
        return -hull.log2_capacity <= self.log2_samples and hull.log2_rarity - hull.log2_capacity < self.log2_time


@dataclass(frozen=True)
class Trail:
    start: Mask  # on the input of the last S-box layer
    capacity: float  # with its rotations, and with all masks on the outer sides of the outer S-box layers
    choices: Choices


@dataclass(frozen=True, eq=False)
class Hull:
    rounds: int
    period: int
    log2_capacity: float
    log2_rarity: float
    weight: float  # -log2 of the correlation of its best trail
    search: "Search"
    trail: Trail


class Hulls(NamedTuple):
    found: list[Hull]
    gap: str | None  # why finding nothing would clear nothing


def find_hulls(rounds: CipherStructure, limits: Limits, seed: int, effort: float = 1) -> Hulls:
    """The hulls that are near the limits, on 2 rounds and more. They go on past the design's own, on like layers.

    `effort` multiplies the number of trails that are kept. The input masks that are listed for each grow by its root.
    """
    found, gap = list[Hull](), heavy_masks_gap({layer.network for layer in rotation_layers(rounds)})
    word = rotation_layers(rounds)[0].network.word
    costless = any(layer.product_rank < rounds.state for layer in rounds.sboxes)  # some masks meet no product
    for period in reversed(divisors(word)) if len(rounds) > 1 else ():
        if costless or 2 * (word // period) * max(1, len(rounds) - 2) <= limits.log2_samples + _SLACK:
            try:
                search = Search(rounds, period, limits, effort)
                found += search.hulls(seed)
                if search.confined:
                    found += Search(rounds, period, limits, effort, two_pairs=True).hulls(seed)
                whole = [hull for hull in found if hull.rounds == len(rounds)]
                missed = any(hull.period == period for hull in whole) and not any(map(limits.admit, whole))
                if missed and effort < _SECOND_LOOK:
                    found += Search(rounds, period, limits, _SECOND_LOOK).hulls(seed + 1)
            except Unsupported as reason:
                gap = str(reason)
    if costless and not gap:
        gap = "heavy masks cross its non-linear layers for free, and only light ones are followed through rotations"
    return Hulls(found, gap)


class Search:
    """Step t crosses the t-th inner layer from the end, and then the S-box layer before it."""

    def __init__(
        self, rounds: CipherStructure, period: int, limits: Limits, effort: float = 1, two_pairs: bool = False
    ) -> None:
        """With `two_pairs` the masks keep to 4 bits, also inside the layers, and the first step has room for them all.

        That is for layers in which each word draws its rotation from a range of its own. Few masks can cross such a
        layer, and that may show only at its last rotations, when a sample of all light masks has long lost them.
        """
        self.two_pairs, self.inner_bits = two_pairs, 4 if two_pairs else MOST_INNER_BITS
        self.rounds, self.period, self.limits, self.effort = rounds, period, limits, effort
        self.layers = rotation_layers(rounds)
        self._quotient_of = cache(lambda network: Quotient(network, period, self.inner_bits))
        self._quotients = [self._quotient_of(layer.network) for layer in self.layers[:-1]]
        self._sboxes: dict[object, Approximations] = {}

    @property
    def confined(self) -> bool:
        return any(level.confined for quotient in self._quotients for level in quotient.levels)

    def _widths(self) -> tuple[int, int]:
        """The trails that are kept in the first step, and in the later ones."""
        words = self.layers[0].network.inputs
        width = math.ceil(_WIDTH * self.effort * max(1, words / _FEW_WORDS) ** 1.5)
        if not self.two_pairs:
            return width, width
        masks = math.comb(words, 2) ** 2 * self.period // 2
        first = min(_ROOM_A_MASK * masks * self.effort, _MOST_PAIRED * math.sqrt(self.effort))
        return math.ceil(first), min(math.ceil(first), _LATER_PAIRED * width)

    def place(self, step: int) -> int:
        """j, for the layer A_j of a step. Past the first inner layer the steps begin again at the last."""
        return len(self.rounds) - 1 - step % (len(self.rounds) - 1)

    def sboxes(self, j: int) -> Approximations:
        """S_j. The words of x_1 are taken to lie as those of x_2."""
        layer, before, after = self.rounds.sboxes[j - 1], self.layers[max(0, j - 2)].outputs, self.layers[j - 1].inputs
        onward, kept = self._quotients[j - 2], math.ceil(KEPT * math.sqrt(self.effort))
        key = layer, before.tobytes(), after.tobytes(), onward
        if key not in self._sboxes:
            self._sboxes[key] = Approximations(layer, before, after, self.period, onward.spread, kept)
        return self._sboxes[key]

    def cross(self, step: int, mask: Mask, choices: Choices) -> Mask | None:
        """One mask, back through the affine layer of a step."""
        picked = {i: choices[name] for i, name in enumerate(self._names(step)) if name in choices}
        return self._quotients[self.place(step) - 1].follow(mask, picked)

    def _names(self, step: int) -> Sequence[str]:
        names, lap = self.layers[self.place(step) - 1].choices, step // (len(self.rounds) - 1)
        return [f"{lap} {name}" for name in names] if lap else names

    def populations(self, seed: int, most_bits: int = MOST_BITS) -> Iterator[tuple[Population, Population]]:
        """For 2 rounds, 3 rounds and so on: the trails that entered the step, and those that end after it.

        The shares of the second sum to the mean capacity of all trails whose masks have at most so many bits on the
        input of the last S-box layer and on the outputs of the others.
        """
        rng, most_bits = np.random.default_rng(seed), min(most_bits, self.inner_bits)
        width, later_width = self._widths()
        trails = beam.starts(self._quotients[-1], self.sboxes(len(self.rounds)), most_bits, width, rng)
        for step in range(len(self.rounds) + _BEYOND):
            j, weakest = self.place(step), 2 ** -(self.limits.log2_samples + _SLACK + _GAIN * (step + 2))
            names, sboxes = self.layers[j - 1].choices, self.sboxes(j)
            crossed = self._quotients[j - 1].cross(
                Population.entering(trails.masks, trails.share, trails.capacity, len(names)), sboxes.reach, width, rng
            )
            crossed = crossed.where((crossed.masks.bits <= most_bits) & (crossed.capacity > weakest))
            crossed = crossed.where(beam.allowed(crossed, names, self.rounds.design.apart))
            ends = crossed
            if sboxes.copies > 1:
                ends = ends.thinned(4.0 ** ((1 - sboxes.copies) * ends.masks.bits), width // 4, rng)
                ends = ends.correlated(beam.SboxStep(sboxes, ends).capacities())
            if not (ends := ends.where(ends.capacity > weakest)):
                return
            yield trails, ends
            width = later_width
            clusters = crossed.masks.sizes - crossed.masks.neighbours(sboxes.reach)
            promise = 2.0 ** ((1 - 2 * sboxes.copies) * crossed.masks.without_repeats(sboxes.reach).bits) / float(
                self.period
            ) ** (2 * clusters)
            kept = crossed.thinned(promise, width // 2, rng)
            layer = beam.SboxStep(sboxes, kept)
            if sboxes.copies == 1 and np.mean(layer.capacities() == 0) > 1 / 2:
                raise Unsupported(
                    "most light masks select too many connected products of its non-linear layers to be listed"
                )
            trails = layer.cross(self._quotients[self.place(step + 1) - 1], width, rng)

    def hulls(self, seed: int) -> Iterator[Hull]:
        """For each number of rounds: the strongest, the commonest, and the commonest that the data limit allows."""
        entered: list[Population] = []
        for step, (trails, ends) in enumerate(self.populations(seed)):
            entered.append(trails)
            weights, stratum = np.unique(np.round(-np.log2(ends.capacity)), return_inverse=True)
            means = np.cumsum(np.bincount(stratum, ends.share))
            near = np.flatnonzero(means > 2 ** -(self.limits.log2_time + _SLACK))
            if not len(near):
                return
            bounds = self.limits.log2_samples + np.array([0, _GAIN / 2, _GAIN]) * (step + 2)
            wanted = {near[0], *near[means[near] > 2**-self.limits.log2_time][:1]}
            wanted.update(each for bound in bounds for each in near[weights[near] <= bound][-1:])
            # The commonest trail stands for each stratum; on two rounds the lightest, whose bias can be measured.
            rank = ends.share if step else 1 / (ends.masks.bits + trails.masks.bits[ends.origin])
            for each in sorted(wanted):
                trail = self._trail(entered, ends, int(np.argmax(rank * (stratum == each))))
                yield self._hull(step, trail, means[each])

    def _trail(self, entered: list[Population], ends: Population, row: int) -> Trail:
        capacity, choices, trails = float(ends.capacity[row]), Choices(), ends
        for step in reversed(range(len(entered))):
            options = zip(self._names(step), trails.picked[row].tolist(), strict=True)
            choices |= {name: option for name, option in options if option != UNDRAWN}
            row, trails = trails.origin[row], entered[step]
        return Trail(as_mask(trails.masks[np.array([row])].listed()[0], self.period), capacity, choices)

    def _hull(self, step: int, trail: Trail, mean: float) -> Hull:
        trails = [each for start in self.starts(trail) for each in self._trails(step, start, trail.choices)]
        capacity = max(trail.capacity, sum(total for total, _ in trails))
        strongest = max((square for _, square in trails), default=trail.capacity / self.period)
        rarity = max(0.0, math.log2(capacity / mean))
        return Hull(step + 2, self.period, math.log2(capacity), rarity, -math.log2(strongest) / 2, self, trail)

    def starts(self, trail: Trail) -> list[Mask]:
        """The trail's start, and its sums with a rotation of itself that the last S-box layer passes as cheaply.

        The affine layers are linear over the polynomials, so they pass those sums too.
        """
        sboxes, period, start = self.sboxes(len(self.rounds)), self.period, trail.start
        cheapest = max((abs(c) for _, c in sboxes.outputs(start)), default=1)
        sums = (start ^ rotated(start, shift, period) for shift in sboxes.near(start))
        return [start, *(m for m in dict.fromkeys(sums) if m and any(abs(c) >= cheapest for _, c in sboxes.outputs(m)))]

    def _trails(self, last: int, start: Mask, choices: Choices) -> list[tuple[float, float]]:
        """Under these draws: for each kind of trail the capacity of all of them, and the best squared correlation."""
        kinds = {(start, 1.0): 1}
        for step in range(last + 1):
            sboxes, before, kinds = self.sboxes(self.place(step)), kinds, defaultdict(int)
            best_first = sorted(before.items(), key=lambda each: -each[0][1] * each[1])
            for (mask, square), count in best_first[: math.ceil(_SUMMED * self.effort)]:
                if crossed := self.cross(step, mask, choices):
                    for earlier, c in sboxes.inputs(crossed) if step < last else [(crossed, 1.0)]:
                        kinds[earlier, square * c * c] += count
        final = self.sboxes(len(self.rounds))
        ending = self.period * final.ending(start)
        end = max((c * c for _, c in final.outputs(start)), default=4.0 ** -len(start))
        return [
            (count * ending * square * sboxes.capacity(mask), end * square * max(c * c for _, c in inputs))
            for (mask, square), count in kinds.items()
            if (inputs := sboxes.inputs(mask))
        ]
