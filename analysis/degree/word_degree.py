"""Zero sums of a block cipher over GF(q), from the degree of each element as a polynomial.

Let k input elements run over the whole field. A polynomial in them sums to zero unless it has the monomial in which
every exponent is q - 1, so an element of degree D < k(q - 1) is balanced, whatever the key and the other inputs.
Degrees add in a product, and a sum takes the largest.

A round is observed after its last non-linear operation, if all that follows in the round is a fixed invertible affine
map, which an attacker can undo. Otherwise it is observed at its end.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from analysis.structure.chain import Stage, chain, has_one_field
from analysis.structure.invertibility import is_bijection
from analysis.structure.propagation import Measure, Rules, propagate
from analysis.structure.stages import state_input
from analysis.structure.target import circuit_of
from ciphers.design import Design, Direction

_WIDEST_PATTERN = 4
_MOST_SINGLES = 64

States = dict[int, list[int]]  # for each round, the nodes that hold the state


def polynomial_directions(design: Design, asked: Sequence[Direction] = ("encrypt", "decrypt")) -> list[Direction]:
    """The directions in which the design is a block cipher over one field."""
    given = [d for d in asked if design.kind == "block" and (d == "encrypt" or design.decryptable)]
    return [direction for direction in given if has_one_field(circuit_of(design, direction))]


def round_states(design: Design, direction: Direction) -> States:
    """The nodes that hold the state after each round, where that is as wide as a block.

    If decryption marks another number of rounds than encryption, only its output is known to be a round's.
    """
    links = chain(circuit := circuit_of(design, direction))
    if circuit.rounds != design.rounds:
        return {design.rounds: [circuit.output]}
    return {r: links.cuts[end] for r, end in links.round_ends.items()}


@lru_cache(maxsize=32)
def observed_states(design: Design, direction: Direction) -> States:
    """For each round that can be observed, the nodes that hold the state."""
    links, states = chain(circuit_of(design, direction)), round_states(design, direction)
    for number, state in states.items():
        end = state[-1] + 1
        if span := links.spans.get(links.circuit.nodes[end - 1].round):
            cut = links.past_moves(span[1], end)
            if cut < end and not (rest := Stage(links, cut, end)).varies and is_bijection(rest, design):
                states[number] = links.cuts[cut]
    return states


def marked_states(design: Design, direction: Direction) -> States:
    """The same, but at the end of a round's last marked S-box layer where that comes later. Papers tabulate these."""
    links, states = chain(circuit_of(design, direction)), observed_states(design, direction)
    ends = {layer.round: layer.nodes.stop for layer in links.circuit.layers if layer.kind == "sbox"}
    later = (r for r in states if ends.get(r) in links.cuts and ends[r] > states[r][-1])
    return states | {r: links.cuts[ends[r]] for r in later}


def at_rounds(
    design: Design, direction: Direction, start: Measure, rules: Rules, states: States | None = None
) -> dict[int, Measure]:
    """A measure of the data, carried to the state that is observed in each round."""
    circuit, states = circuit_of(design, direction), states or observed_states(design, direction)
    known = propagate(circuit, {state_input(circuit): start}, rules)
    return {r: np.concatenate([known[i] for i in nodes]) for r, nodes in states.items()}


def word_degrees(
    design: Design,
    direction: Direction,
    active: Sequence[Sequence[int]],
    headroom: int = 1,
    states: States | None = None,
) -> dict[int, Measure]:
    """For each round, the degrees as an array (element, set of k active elements), capped at headroom·k(q - 1)."""
    data = circuit_of(design, direction).data
    dtype = np.int64 if headroom * data.domain.size * data.length < 2**31 else object
    start = np.zeros((data.length, len(active)), dtype)
    for column, elements in enumerate(active):
        start[list(elements), column] = 1
    caps = np.array([headroom * len(elements) * (data.domain.size - 1) for elements in active], dtype)
    return at_rounds(design, direction, start, Rules(caps), states)


@dataclass(frozen=True)
class ZeroSum:
    direction: Direction
    rounds: int
    active: tuple[int, ...]  # the input elements that run over the field
    balanced: tuple[int, ...]  # elements of the observed state
    degree: int  # the least among them
    log2_texts: float
    at_mark: bool = False  # whether that state is the one of `marked_states`

    def state(self, design: Design) -> list[int]:
        return (marked_states if self.at_mark else observed_states)(design, self.direction)[self.rounds]


def single_elements(design: Design) -> list[tuple[int, ...]]:
    return [(i,) for i in range(min(design.plaintext.length, _MOST_SINGLES))]


def _active_sets(width: int, most: int) -> list[tuple[int, ...]]:
    """Single elements, and each pattern of a few neighbours repeated from the start of the block."""
    sets: set[tuple[int, ...]] = {(i,) for i in range(min(width, _MOST_SINGLES))}
    for size in (size for size in range(1, _WIDEST_PATTERN + 1) if width % size == 0):
        for pattern in range(1, 2**size):
            for copies in range(1, min(width // size, _MOST_SINGLES) + 1):
                sets.add(tuple(i for i in range(size * copies) if pattern >> i % size & 1))
    most = min(most, max(1, width - 1))
    return sorted((elements for elements in sets if len(elements) <= most), key=lambda e: (len(e), e))


def zero_sums(design: Design, direction: Direction, log2_data: float = math.inf) -> list[ZeroSum]:
    """The longest zero sum for each amount of data up to the limit: each takes more texts than the one before it, and
    covers more rounds. Empty unless the design is a block cipher over a field. The search of active sets is partial.
    """
    if direction not in polynomial_directions(design):
        return []
    data = circuit_of(design, direction).data
    q = data.domain.size
    sets = _active_sets(data.length, int(min(data.length, log2_data / math.log2(q) + 1e-9)))
    if not sets:
        return []
    degrees = word_degrees(design, direction, sets)
    at_marks = word_degrees(design, direction, sets, states=marked_states(design, direction))
    lowest = {rounds: table.min(axis=0) for rounds, table in degrees.items()}
    best: dict[int, ZeroSum] = {}  # by the number of active elements
    for column, active in enumerate(sets):
        full = len(active) * (q - 1)
        rounds = max((r for r in degrees if lowest[r][column] < full), default=0)
        if rounds > max((known.rounds for known in best.values()), default=0):
            own, marked = (np.flatnonzero(table[rounds][:, column] < full) for table in (degrees, at_marks))
            at_mark = len(marked) == len(own)  # the author's numbering of the elements, where it loses none
            balanced, texts = tuple(map(int, marked if at_mark else own)), len(active) * math.log2(q)
            degree = int((at_marks if at_mark else degrees)[rounds][:, column].min())
            best[len(active)] = ZeroSum(direction, rounds, active, balanced, degree, texts, at_mark)
    return list(best.values())


def longest_zero_sum(design: Design, direction: Direction, log2_data: float = math.inf) -> ZeroSum | None:
    """The last of `zero_sums`. Pass log2_data = log2(q) for one active element."""
    return next(reversed(zero_sums(design, direction, log2_data)), None)
