"""Carrying a light mask backwards through a network, while choosing the draws that keep it light.

A gate with no mask on it needs no choice. For one with a mask, amounts that cancel bits are favoured, and a factor
makes up for the favour: this is importance sampling. The mean factor over many crossings estimates the chance of an
outcome under honest draws, however small it is.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from analysis.rotations.approximations import Mask
from analysis.rotations.network import Form, Network, exponents, times

MOST_BITS = 12  # in the quotient: on the gates of one level, and on the state
_MOST_TRIES = 6

Spread = list[tuple[int, list[int]]]  # polynomials, each with the atoms that it is added to
Choices = dict[str, int]
Crossing = tuple[Mask, float, Choices]  # the mask on the input, and the factor


class Quotient:
    """A network as it acts on the masks of one period. Inside it, masks are a polynomial for each atom."""

    def __init__(self, network: Network, period: int) -> None:
        self.network, self.period = network, period
        self._outputs = [self._folded(form) for form in network.outputs]
        self._gates = [self._folded(gate.form) for gate in network.gates]
        self.options: list[dict[int, list[int]]] = [defaultdict(list) for _ in network.gates]  # by amount
        for gate, options in zip(network.gates, self.options, strict=True):
            for option, amount in enumerate(gate.amounts):
                options[amount % period].append(option)
        self._any_position = {position: [position] for position in range(period)}
        self._record: dict[tuple[int, int], list[int]] = defaultdict(lambda: [0, 0])
        self.work = 0  # levels drawn so far

    def _folded(self, form: Form) -> Spread:
        atoms = defaultdict(list)
        for atom, offsets in form:
            atoms[times(1, [offset % self.period for offset in offsets], self.period)].append(atom)
        return [each for each in atoms.items() if each[0]]

    def add(self, on: list[int], spread: Spread, shift: int) -> None:
        for polynomial, atoms in spread:
            turned = times(polynomial, [shift], self.period)
            for atom in atoms:
                on[atom] ^= turned

    def on_atoms(self, mask: Mask) -> list[int]:
        on = [0] * (self.network.inputs + len(self._gates))
        for bit in mask:
            self.add(on, self._outputs[bit // self.period], bit % self.period)
        return on

    def on_inputs(self, on: list[int]) -> Mask:
        """Empty if it is heavy."""
        words = on[: self.network.inputs]
        if sum([word.bit_count() for word in words]) > MOST_BITS:
            return frozenset()
        return frozenset(k * self.period + t for k, word in enumerate(words) for t in exponents(word))

    def spread_of(self, mask: Mask) -> int:
        """How many bits a mask on the output puts on the last two levels of gates."""
        on = self.on_atoms(mask)
        return sum(on[atom].bit_count() for level in self.network.levels[-2:] for atom in level)

    def start(self, bits: int, rng: random.Random) -> tuple[Mask, float]:
        """A mask on the output, and the number of masks, up to rotation, that it stands for."""
        on, mask, count = self.on_atoms(frozenset()), set[int](), 1.0
        for _ in range(bits):
            word = rng.randrange(len(self._outputs))
            position, factor = self._pick(self._outputs[word], on, self._any_position, self.period, rng)
            count *= len(self._outputs) * (factor * self.period if mask else 1)
            mask.add(word * self.period + position)
            self.add(on, self._outputs[word], position)
        # Bits are mostly found in pairs, so a mask is met in at least this many orders.
        orders = 2 ** (bits // 2) * math.factorial(bits // 2)
        return frozenset(mask), count / orders if len(mask) == bits else 0.0

    def cross(self, mask: Mask, names: Sequence[str], choices: Choices, rng: random.Random | None) -> list[Crossing]:
        """The outcomes that stay light, each with the choices that it adds. Without `rng` it may add none."""
        return self._descend(self.on_atoms(mask), len(self.network.levels), names, choices, rng, [0, 0])

    def _descend(
        self,
        on: list[int],
        depth: int,
        names: Sequence[str],
        choices: Choices,
        rng: random.Random | None,
        last: list[int],
    ) -> list[Crossing]:
        """A level with several choices to make is tried as often as it usually takes to get past it, within a limit.

        `last` counts the tries and the successes of the level before that was treated so.
        """
        network, period = self.network, self.period
        if not depth:
            mask = self.on_inputs(on)
            last[1] += bool(mask)
            return [(mask, 1.0, choices)] if mask else []
        active = [atom - network.inputs for atom in network.levels[depth - 1] if on[atom]]
        if sum([on[network.inputs + g].bit_count() for g in active]) > MOST_BITS:
            return []
        open_ = {names[network.gates[g].choice] for g in active} - choices.keys()
        if open_ and rng is None:
            return []
        tries = 1
        if len(open_) > 1:
            last[1] += 1
            last = self._record[depth, len(open_)]
            tries = min(_MOST_TRIES, round((last[0] + 1) / (last[1] + 1)))
            last[0] += tries
        spreads = [self.spread(g, on[network.inputs + g]) for g in active]
        found: list[Crossing] = []
        for _ in range(tries):
            now, chosen, factor = on.copy(), choices.copy() if open_ else choices, 1 / tries
            for g, spread in zip(active, spreads, strict=True):
                gate, name = network.gates[g], names[network.gates[g].choice]
                if rng and name not in chosen:
                    chosen[name], share = self._pick(spread, now, self.options[g], len(gate.amounts), rng)
                    factor *= share
                self.add(now, spread, gate.amounts[chosen[name]] % period)
            self.work += 1 if open_ else 0
            found += [(m, f * factor, c) for m, f, c in self._descend(now, depth - 1, names, chosen, rng, last)]
        return found

    def spread(self, g: int, mask: int) -> Spread:
        positions = exponents(mask)
        return [(times(polynomial, positions, self.period), atoms) for polynomial, atoms in self._gates[g]]

    def _pick(
        self, spread: Spread, on: list[int], options: Mapping[int, list[int]], count: int, rng: random.Random
    ) -> tuple[int, float]:
        """One of `count` options, and its honest chance over the chance that it had here.

        An amount that cancels all the bits is count² times as likely as one that cancels none.
        """
        met: dict[int, int] = defaultdict(int)
        size = 0
        for polynomial, atoms in spread:
            positions = exponents(polynomial)
            size += len(positions) * len(atoms)
            for there, copies in Counter([on[atom] for atom in atoms]).items():
                for u in exponents(there):
                    for t in positions:
                        met[(u - t) % self.period] += copies
        favour = {
            option: max(count, 8) ** (2 * cancelled / size) - 1
            for amount, cancelled in met.items()
            for option in options.get(amount, ())
        }
        total = count + sum(favour.values())
        if rng.random() * total < count:
            option = rng.randrange(count)
        else:
            (option,) = rng.choices(list(favour), list(favour.values()))
        return option, total / count / (1 + favour.get(option, 0))
