"""Carrying masks backwards through a network by enumerating the coincidences of its rotations.

A drawn rotation either brings a mask's bits to a position that is already in use, or to a new one. The first cases are
few and their chances exact, and one amount stands for all of the second. After each level of gates only the most
promising masks go on. Sampling finds cancellations in large layers; this finds the masks that stay in a few positions
of the words.
"""

import heapq
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

from analysis.rotations.approximations import Mask
from analysis.rotations.crossing import MOST_BITS, Choices, Crossing, Quotient
from analysis.rotations.network import exponents, times

_WIDTH = 160
_MOST_STARTS = 2**15
_MOST_POSITIONS = 3
_MOST_GATES = 7  # with a mask on them, in one level
_A_BIT, _A_POSITION = 0.8, 0.5  # what each is expected to cost in the next level, in coincidences


class _State(NamedTuple):
    place: int  # of the mask that it comes from
    on: list[int]
    share: float
    choices: Choices


def starts(quotient: Quotient) -> list[Mask]:
    """Sets of words at position 0: all, or as many of the smallest as the limit allows."""
    words = range(len(quotient.network.outputs))
    sets = (chosen for size in range(1, MOST_BITS + 1) for chosen in itertools.combinations(words, size))
    return [frozenset(k * quotient.period for k in chosen) for chosen in itertools.islice(sets, _MOST_STARTS)]


def cross(quotient: Quotient, names: Sequence[str], masks: Sequence[Crossing]) -> Iterator[tuple[int, Crossing]]:
    """For masks with their shares and choices: the place of one, and an outcome of it."""
    network = quotient.network
    states: Iterator[_State] = (
        _State(at, quotient.on_atoms(mask), share, choices) for at, (mask, share, choices) in enumerate(masks)
    )
    for depth in reversed(range(len(network.levels) + 1)):
        below = [*reversed(network.levels[:depth]), list(range(network.inputs))]
        kept = heapq.nlargest(_WIDTH, states, key=partial(_promise, quotient, below))
        level = network.levels[depth - 1] if depth else []
        states = iter([after for state in kept for after in _through(quotient, names, level, state)])
    for state in states:
        if mask := quotient.on_inputs(state.on):
            yield state.place, (mask, state.share, state.choices)


def _promise(quotient: Quotient, below: list[list[int]], state: _State) -> float:
    on = state.on
    bits = next(filter(None, (sum([on[atom].bit_count() for atom in level]) for level in below)), 0)
    if len(below) == 1:  # on the state, where each bit halves the correlation
        return math.log2(state.share) - 2 * bits
    positions = reduce(operator.or_, on).bit_count()
    return math.log2(state.share) - (_A_BIT * bits + _A_POSITION * positions) * math.log2(quotient.period)


def _through(quotient: Quotient, names: Sequence[str], level: list[int], state: _State) -> list[_State]:
    network, period = quotient.network, quotient.period
    active = [atom for atom in level if state.on[atom]]
    if len(active) > _MOST_GATES:
        return []
    states = [state._replace(on=[0 if atom in active else mask for atom, mask in enumerate(state.on)])]
    for atom in active:
        g, before, states = atom - network.inputs, states, []
        gate, spread = network.gates[g], quotient.spread(g, state.on[atom])
        name, own = names[gate.choice], reduce(operator.or_, (polynomial for polynomial, _ in spread), 0)
        for place, on, share, choices in before:
            used = reduce(operator.or_, on)
            chances = [(choices[name], 1.0)] if name in choices else _cases(quotient, g, own, used)
            for option, chance in chances:
                amount = gate.amounts[option] % period
                if (used | times(own, [amount], period)).bit_count() <= _MOST_POSITIONS + 1:
                    quotient.add(now := on.copy(), spread, amount)
                    if reduce(operator.or_, now).bit_count() <= _MOST_POSITIONS:
                        states.append(_State(place, now, share * chance, choices | {name: option}))
        states = heapq.nlargest(_WIDTH // 4, states, key=lambda each: _alike_first(each, period))
    return states


def _alike_first(state: _State, period: int) -> float:
    return state.share / float(period * period) ** reduce(operator.or_, state.on).bit_count()


def _cases(quotient: Quotient, g: int, own: int, used: int) -> list[tuple[int, float]]:
    """Options of a gate, each with the chance of the amounts that it stands for."""
    period, options, count = quotient.period, quotient.options[g], len(quotient.network.gates[g].amounts)
    meeting = {(u - t) % period for u in exponents(used) for t in exponents(own)} & options.keys()
    cases = [(options[amount][0], len(options[amount]) / count) for amount in sorted(meeting)]
    apart = ((period // 3 + 5 * g + step) % period for step in range(period))
    if (amount := next((each for each in apart if each in options and each not in meeting), None)) is not None:
        cases.append((options[amount][0], 1 - sum(chance for _, chance in cases)))
    return cases
