"""Rough bounds that decide which designs and rings are worth a real prediction. None of them is ever reported.

A run costs about (key switches) × (ring size) × (modulus) × (a factor for the digits that the ring's room for modulus
forces). Each real prediction corrects the price of its ring, and each miss rules that ring out for heavier designs.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fhe_eval.rings.security import max_log2_pq
from search.parameters.chains import Fit
from search.parameters.requirements import Requirements
from search.parameters.rings import RingRecord, RingTable
from search.spaces.outlines import Outline, Parameters

Floats = NDArray[np.float64]

HOPELESS = 1e30  # scores above this break a bound, and are ordered by how far
_BITS_A_ROUND = 1.4  # times log2 m: less than any cipher takes
_BITS_A_PRODUCT = 1.1  # likewise
_LEAST_SPECIAL = 32
_OPTIMISM = 0.8  # a ring that is not yet priced is taken to be this much cheaper than the first one priced
_LATENCY_SLACK = 1.1
_WORDS_PAY = 0.87  # below 1, since more words also mean more noise
_CROWDING = 0.06  # each design taken from a lane makes the next one look this much worse


@dataclass(eq=False)
class Option:
    """An outline, with the fewest rounds not yet ruled out. `variant` is set once the round rule has been asked."""

    outline: Outline
    rounds: int
    variant: Parameters | None = None

    @property
    def work(self) -> float:
        return self.outline.switches * (self.rounds + 1)


def rings_by_lane(rings: RingTable) -> dict[int, list[RingRecord]]:
    """For each lane length above 1, the rings that have it."""
    lanes = defaultdict(list)
    for record in rings.where(rings.slots > 1):
        for length in record.ring().cycle_orders()[1:]:
            lanes[length].append(record)
    return dict(sorted(lanes.items()))


class LaneScores:
    """The options of one lane length, scored on its rings for time per bit (objective 0) and for latency (1)."""

    def __init__(self, length: int, rings: list[RingRecord], options: list[Option], wanted: Requirements) -> None:
        self.length, self.rings, self._wanted = length, rings, wanted
        self._m = np.array([each.m for each in rings], dtype=np.float64)
        self._slots = np.array([each.slots for each in rings], dtype=np.float64)
        self._room = np.array([max_log2_pq(each.m, each.phi, wanted.security, wanted.estimate) for each in rings])
        self._correction = np.ones(len(rings))
        self._missed_at = np.full((2, len(rings)), np.inf)  # the rounds and work of a design that missed
        self._seconds_a_unit: float | None = None
        self._by_rounds: dict[int, tuple[Floats, Floats]] = {}
        self._taken = 0
        self._scores = {option: self._score(option) for option in options}
        self._best: dict[int, tuple[float, Option | None]] = {}

    def best(self, objective: int) -> tuple[float, Option | None]:
        if objective not in self._best:
            option = min(self._scores, key=lambda each: self._scores[each][objective], default=None)
            score = self._scores[option][objective] * (1 + _CROWDING * self._taken) if option else math.inf
            self._best[objective] = score, option
        return self._best[objective]

    def ring_order(self, option: Option, objective: int) -> list[int]:
        """Positions in `rings`, the most promising first. Those that break a bound are left out, unless all do."""
        scores = self._ring_scores(option)[objective]
        order = np.argsort(scores, kind="stable")
        return [int(each) for each in order[: max(1, int((scores < HOPELESS).sum()))]]

    def rescore(self, option: Option) -> None:
        self._scores[option] = self._score(option)
        self._best.clear()

    def remove(self, option: Option) -> None:
        del self._scores[option]
        self._best.clear()

    def seconds_a_unit(self, option: Option, position: int, fit: Fit) -> float:
        """What this prediction suggests for rings that have none yet."""
        return _OPTIMISM * fit.prediction.seconds / (option.work * float(self._prices(option.rounds)[0][position]))

    def set_unit(self, seconds_a_unit: float) -> None:
        self._seconds_a_unit = seconds_a_unit
        if self._wanted.max_latency:
            self._rescore_all()

    def learn(self, option: Option, fits: dict[int, Fit]) -> None:
        """Take in a design's real predictions, by the position of their ring."""
        assert self._seconds_a_unit is not None
        for position, fit in fits.items():
            if fit.unmet != "security":
                unit = self.seconds_a_unit(option, position, fit) / _OPTIMISM
                self._correction[position] = unit / self._seconds_a_unit
            if fit.unmet not in (None, "latency"):
                self._missed_at[:, position] = option.rounds, option.work
        self._taken += 1
        self._rescore_all()

    def _rescore_all(self) -> None:
        self._scores = {option: self._score(option) for option in self._scores}
        self._best.clear()

    def _score(self, option: Option) -> tuple[float, float]:
        per_bit, latency = self._ring_scores(option)
        return float(per_bit.min()), float(latency.min())

    def _prices(self, rounds: int) -> tuple[Floats, Floats]:
        """For each ring, the price of a key switch, and the least modulus as a share of what security allows."""
        if rounds not in self._by_rounds:
            log_m = np.log2(self._m)
            spare = np.maximum(self._wanted.spare_bits, (self._wanted.spare_depth + 1) * _BITS_A_PRODUCT * log_m)
            modulus = spare + (rounds + 1) * _BITS_A_ROUND * log_m
            digits = np.clip(modulus / np.maximum(1, self._room - modulus), 2, np.maximum(2, modulus / 60))
            price = self._m * (modulus + spare) * (digits + 3) * (1 + 1 / digits)
            self._by_rounds[rounds] = price, (modulus + _LEAST_SPECIAL) / np.maximum(1, self._room)
        return self._by_rounds[rounds]

    def _ring_scores(self, option: Option) -> tuple[Floats, Floats]:
        price, excess = self._prices(option.rounds)
        cost = option.work * price * self._correction
        if self._seconds_a_unit and self._wanted.max_latency:
            excess = np.maximum(excess, cost * (self._seconds_a_unit / self._wanted.max_latency / _LATENCY_SLACK))
        per_bit = cost / self._slots / option.outline.words**_WORDS_PAY
        missed = (self._missed_at[0] <= option.rounds) & (self._missed_at[1] <= option.work)
        broken, penalty = missed | (excess > 1), HOPELESS * (1 + excess + missed)
        return np.where(broken, penalty, per_bit), np.where(broken, penalty, cost)
