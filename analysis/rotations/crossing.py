"""Carrying masks backwards through a network of rotations, together with the draws that keep them light.

The network is taken level by level. A level rotates some words by drawn amounts, and a fixed map then gives the masks
on the words of the next. A mask stays light where rotations bring its bits into common columns, so those amounts are
always tried, each with its exact chance. Of the other amounts a sample is tried.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from analysis.rotations.masks import LinearMap, Mask, Masks, Terms, distinct, spans
from analysis.rotations.network import Form, Gate, Network, best_shift
from analysis.rotations.population import UNDRAWN, Floats, Population, sampled, spread_options
from analysis.structure.wires import Ids

MOST_BITS = 12  # in a period of a mask on the state
MOST_INNER_BITS = 40  # on the words inside a layer
# What each is expected to cost a trail, in coincidences of two rotations. They steer the sample and bias nothing.
_A_BIT, _A_COLUMN, _A_LONE_BIT, _A_REPEATED_BIT = 0.85, 1.3, 1.5, 0.3
_A_NEIGHBOUR = -0.7  # a column so near to another that an S-box layer can merge them

Choices = dict[str, int]


class Level:
    """Its words are its gates, and then those that pass beside them."""

    def __init__(self, gates: Sequence[Gate], onward: LinearMap, period: int, words: int) -> None:
        # About (words·√period)^n masks of n bits have their bits in pairs. The heavy ones must not crowd out the light.
        self.a_bit = max(_A_BIT, 1 / 2 + math.log(words, max(2, period)))
        self.gates, self.onward, self.period = gates, onward, period
        self.choice = np.array([gate.choice for gate in gates])
        self.options = np.array([len(gate.amounts) for gate in gates])
        self.amounts = np.full((len(gates), self.options.max()), period)
        for row, gate in zip(self.amounts, gates, strict=True):
            row[: len(gate.amounts)] = np.array(gate.amounts) % period
        self._by_amount = np.argsort(self.amounts, axis=1)
        self._alike = np.array([np.bincount(row, minlength=period + 1) for row in self.amounts])
        self._before = np.cumsum(self._alike, axis=1) - self._alike

    @property
    def confined(self) -> bool:
        """Whether it rotates words independently, and some of them by only a part of the possible amounts."""
        return len(set(self.choice.tolist())) > 1 and not self._alike[:, :-1].all()

    def rotate(self, trails: Population, near: int, last: bool, width: int, rng: np.random.Generator) -> Population:
        """Gate by gate, for those that have a mask on them. In the last level, columns within `near` positions meet."""
        gates = np.uint64(2 ** len(self.gates) - 1)
        waiting, trails, done = trails.masks.on(gates), replace(trails, masks=trails.masks.on(~gates)), []
        while True:
            done.append(trails.where(waiting.sizes == 0))
            promise = self._promise(
                trails.masks.without_repeats(near), waiting.without_repeats(near), near if last else 0
            ) * (waiting.sizes > 0)
            rows, factor = sampled(trails.share * promise, width, rng)
            if not len(rows):
                return Population.joined(done)
            trails, waiting = trails.take(rows, factor), waiting[rows]
            active = waiting.reduced(np.bitwise_or, waiting.column)
            lowest = active & ~(active - np.uint64(1))
            gate, own = np.bitwise_count(lowest - np.uint64(1)).astype(np.intp), waiting.on(lowest)
            rows, option, chance = self.draw(
                trails, own, gate, trails.share * promise[rows], near if last else 0, width, rng
            )
            trails, waiting = trails.take(rows, chance), waiting.on(~lowest)[rows]
            trails.picked[np.arange(len(rows)), self.choice[gate[rows]]] = option
            trails = replace(trails, masks=trails.masks.plus(own[rows], self.amounts[gate[rows], option]))

    def spreading(self, masks: Masks) -> Floats | float:
        """What bits on the gates cost if one choice draws them all, as in a mixer: no coincidence can undo that."""
        if len(self.gates) == 1 or len(set(self.choice.tolist())) > 1:
            return 0.0
        reached = len(self.onward.rows[0]) - 1
        return np.asarray(self.a_bit * reached * masks.on(np.uint64(2 ** len(self.gates) - 1)).bits, np.float64)

    def _promise(self, placed: Masks, waiting: Masks, near: int) -> Floats:
        lone = np.bincount(placed.owner[np.bitwise_count(placed.column) == 1], minlength=len(placed))
        cost = _A_COLUMN * placed.sizes + self.a_bit * waiting.bits + _A_LONE_BIT * np.maximum(0, lone - waiting.bits)
        return np.asarray(float(self.period) ** -(cost + _A_NEIGHBOUR * placed.neighbours(near)))

    def draw(
        self,
        trails: Population,
        own: Masks,
        gate: Ids,
        priority: Floats,
        near: int,
        room: int,
        rng: np.random.Generator,
    ) -> tuple[Ids, Ids, Floats]:
        """Options for one gate of each trail: the trails, the options, and the chance that each stands for."""
        period, placed, counts = self.period, trails.masks, self.options[gate]
        picked = trails.picked[np.arange(len(trails)), self.choice[gate]]
        undrawn = picked == UNDRAWN
        trail, option, tries = spread_options(priority, np.where(undrawn, counts, 1), room, rng)
        option = np.where(undrawn[trail], option, picked[trail])

        meets, pair = spans(placed.sizes * own.sizes * (undrawn & (tries < counts)))
        there, here = np.divmod(pair, own.sizes[meets])
        amount = (placed.position[placed.starts[meets] + there] - own.position[own.starts[meets] + here]) % period
        meets, amount = meets[:, None], (amount[:, None] + np.arange(-near, near + 1)) % period
        meetings = distinct((meets * period + amount)[self._alike[gate[meets], amount] > 0])
        meets, amount = np.divmod(meetings, period)
        alike = self._alike[gate[meets], amount]
        meeting = self._by_amount[gate[meets], self._before[gate[meets], amount] + rng.integers(alike)]

        tried = trail * period + self.amounts[gate[trail], option]
        other = np.r_[meetings, -1][np.searchsorted(meetings, tried)] != tried
        chance = np.r_[alike / counts[meets], 1 / tries[trail[other]]]
        return np.r_[meets, trail[other]], np.r_[meeting, option[other]], chance


class Quotient:
    """A network as it acts on the masks of one period."""

    def __init__(self, network: Network, period: int, inner_bits: int = MOST_INNER_BITS) -> None:
        self.network, self.period, self.inner_bits = network, period, inner_bits
        rows, maps, gates = [self._terms(form) for form in network.outputs], [], []
        for atoms in reversed(network.levels):
            gates.append([network.gates[atom - network.inputs] for atom in atoms])
            read = [self._terms(gate.form) for gate in gates[-1]]
            onto, passing = self._split(rows, atoms, read)
            maps.append(LinearMap(onto))
            rows = read + passing
        self.entry, *onward = [*maps, LinearMap(rows)]  # `entry` takes the output's masks to the first level's words
        self.levels = [
            Level(own, following, period, network.inputs) for own, following in zip(gates, onward, strict=True)
        ]

    def _terms(self, form: Form) -> Terms:
        counts = Counter((atom, offset % self.period) for atom, offsets in form for offset in offsets)
        return frozenset(term for term, count in counts.items() if count % 2)

    def _rotated(self, terms: Terms, shift: int) -> Terms:
        return frozenset((word, (offset + shift) % self.period) for word, offset in terms)

    def _split(self, rows: list[Terms], atoms: list[int], read: list[Terms]) -> tuple[list[Terms], list[Terms]]:
        """Sums of atoms, rewritten as sums of a level's gates and of a few words that pass beside them; and those."""
        rests = [frozenset(term for term in row if term[0] not in atoms) for row in rows]
        beside, passing, written = Counter(term for row in read for term in row), list[Terms](), {}
        for rest in sorted(dict.fromkeys(rests), key=len):
            if (parts := self._written_in(rest, passing)) is None:
                shift = best_shift(rest, beside, self.period)
                parts = frozenset({(len(passing), -shift % self.period)})
                passing.append(self._rotated(rest, shift))
            written[rest] = frozenset((len(atoms) + word, offset) for word, offset in parts)
        on_gates = [frozenset((atoms.index(atom), at) for atom, at in row if atom in atoms) for row in rows]
        return [own | written[rest] for own, rest in zip(on_gates, rests, strict=True)], passing

    def _written_in(self, rest: Terms, words: list[Terms]) -> Terms | None:
        """As a sum of rotations of these words, if taking off the best one again and again finds that."""
        parts: Terms = frozenset()
        while rest:
            terms = Counter(rest)
            near = [k for k, word in enumerate(words) if {atom for atom, _ in word} == {atom for atom, _ in rest}]
            tried = {(k, best_shift(words[k], terms, self.period)) for k in near}
            sums = {(k, shift): rest ^ self._rotated(words[k], shift) for k, shift in sorted(tried)}
            best = min(sums, key=lambda part: len(sums[part]), default=None)
            if best is None or len(sums[best]) >= len(rest):
                return None
            rest, parts = sums[best], parts ^ {best}
        return parts

    def promise(self, masks: Masks, near: int, depth: int = 0) -> Floats:
        """A guess at the chance that masks on the words of a level will stay light."""
        once = masks.without_repeats(near)
        bits = np.maximum(once.bits, masks.bits / 2)
        cost = (
            self.levels[depth].a_bit * bits + _A_REPEATED_BIT * (masks.bits - bits) + self.levels[depth].spreading(once)
        )
        cost += _A_NEIGHBOUR * np.minimum(1, once.neighbours(near))
        return np.asarray(float(self.period) ** -cost * (masks.bits <= self.inner_bits))

    def cross(self, trails: Population, near: int, width: int, rng: np.random.Generator) -> Population:
        """From masks on the output to masks on the input, of any weight. `near` is the S-box layer's reach."""
        trails = replace(trails, masks=self.entry(trails.masks))
        for depth, level in enumerate(self.levels):
            trails = trails.thinned(self.promise(trails.masks, near, depth), width, rng)
            trails = level.rotate(trails, near, level is self.levels[-1], width, rng)
            trails = replace(trails, masks=level.onward(trails.masks))
        return trails

    def follow(self, mask: Mask, picked: Mapping[int, int]) -> Mask | None:
        """One mask under given options. None if it meets a choice that is not given, or does not stay light."""
        terms = self._image(self.entry, {divmod(bit, self.period) for bit in mask})
        for level in self.levels:
            gates = {word: level.gates[word] for word, _ in terms if word < len(level.gates)}
            if any(gate.choice not in picked for gate in gates.values()):
                return None
            shifts = {word: gate.amounts[picked[gate.choice]] for word, gate in gates.items()}
            terms = self._image(level.onward, {(word, t + shifts.get(word, 0)) for word, t in terms})
        return frozenset(word * self.period + t for word, t in terms) if len(terms) <= MOST_BITS else None

    def spread(self, bit: int) -> int:
        """The bits, as a set, that one bit of a mask on the output gives on the words of the first level."""
        return sum(1 << word * self.period + t for word, t in self._image(self.entry, {divmod(bit, self.period)}))

    def _image(self, linear: LinearMap, terms: set[tuple[int, int]]) -> set[tuple[int, int]]:
        image = set[tuple[int, int]]()
        for word, t in terms:
            image ^= self._rotated(linear.rows[word], t)
        return image
