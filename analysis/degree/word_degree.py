"""Zero sums of a block cipher over GF(q), from the degree of each element as a polynomial.

Let k input elements run over the whole field. A polynomial in them sums to zero unless it has the monomial in which
every exponent is q - 1, so an element of degree D < k(q - 1) is balanced, whatever the key and the other inputs.
Degrees add in a product, and a sum takes the largest.

A round is observed after its last S-box layer, if the state there is no wider than a block: what follows in the round
is taken to be an invertible affine map, which an attacker can undo.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analysis.structure.propagation import Measure, Rules, propagate
from analysis.structure.stages import state_input
from analysis.structure.target import circuit_of
from ciphers.design import Design, Direction
from ciphers.model.circuit import Circuit, Source

_WIDEST_PATTERN = 4
_MOST_SINGLES = 64


def observed_states(circuit: Circuit) -> dict[int, list[int]]:
    """For each round that can be observed, the nodes that hold the state."""
    graph, width = circuit.nodes, circuit.nodes[state_input(circuit)].length
    state = [i for i, node in enumerate(graph) if node.source & Source.DATA]
    last_use = {i: len(graph) if i == circuit.output else max(circuit.users[i], default=i) for i in state}
    round_ends = {graph[i].round: i + 1 for i in state}
    sbox_ends = {layer.round: layer.nodes.stop for layer in circuit.layers if layer.kind == "sbox"}
    observed = {}
    for number in range(1, circuit.rounds + 1):
        for cut in (sbox_ends.get(number, 0), round_ends.get(number, 0)):
            live = [i for i in state if i < cut <= last_use[i]]
            if sum(graph[i].length for i in live) == width:
                observed[number] = live
                break
    if circuit.rounds not in observed:
        observed[circuit.rounds] = [circuit.output]
    return observed


def at_rounds(circuit: Circuit, start: Measure, rules: Rules) -> dict[int, Measure]:
    """A measure of the data, carried to the state that is observed in each round."""
    known = propagate(circuit, {state_input(circuit): start}, rules)
    return {r: np.concatenate([known[i] for i in nodes]) for r, nodes in observed_states(circuit).items()}


def word_degrees(circuit: Circuit, active: Sequence[Sequence[int]], headroom: int = 1) -> dict[int, Measure]:
    """For each round, the degrees as an array (element, set of k active elements), capped at headroom·k(q - 1)."""
    data = circuit.nodes[state_input(circuit)]
    dtype = np.int64 if headroom * data.domain.size * data.length < 2**31 else object
    start = np.zeros((data.length, len(active)), dtype)
    for column, elements in enumerate(active):
        start[list(elements), column] = 1
    caps = np.array([headroom * len(elements) * (data.domain.size - 1) for elements in active], dtype)
    return at_rounds(circuit, start, Rules(caps))


@dataclass(frozen=True)
class ZeroSum:
    direction: Direction
    rounds: int
    active: tuple[int, ...]  # the input elements that run over the field
    balanced: tuple[int, ...]  # elements of the observed state
    degree: int  # the least among them
    log2_texts: float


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
    if design.kind != "block" or design.plaintext.domain.r > 1 or (direction == "decrypt" and not design.decryptable):
        return []
    circuit = circuit_of(design, direction)
    data = circuit.nodes[state_input(circuit)]
    q = data.domain.size
    sets = _active_sets(data.length, int(min(data.length, log2_data / math.log2(q) + 1e-9)))
    if not sets:
        return []
    degrees = word_degrees(circuit, sets)
    lowest = {rounds: table.min(axis=0) for rounds, table in degrees.items()}
    best: dict[int, ZeroSum] = {}  # by the number of active elements
    for column, active in enumerate(sets):
        full = len(active) * (q - 1)
        rounds = max((r for r in degrees if lowest[r][column] < full), default=0)
        if rounds > max((known.rounds for known in best.values()), default=0):
            balanced = tuple(map(int, np.flatnonzero(degrees[rounds][:, column] < full)))
            texts = len(active) * math.log2(q)
            best[len(active)] = ZeroSum(direction, rounds, active, balanced, int(lowest[rounds][column]), texts)
    return list(best.values())


def longest_zero_sum(design: Design, direction: Direction, log2_data: float = math.inf) -> ZeroSum | None:
    """The last of `zero_sums`. Pass log2_data = log2(q) for one active element."""
    return next(reversed(zero_sums(design, direction, log2_data)), None)
