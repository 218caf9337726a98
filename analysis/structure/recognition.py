"""The layers of a design, its degree in the key, and its members with fewer rounds."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import takewhile

import numpy as np

from analysis.finding import MOST_ROUNDS, Finding, Request
from analysis.structure.propagation import Measure, Rules, ones, propagate
from analysis.structure.stages import layers, linear_stages, state_source
from ciphers.design import Design
from ciphers.model.circuit import Circuit, Op
from fhe_common.errors import InputError


class Structure:
    def __init__(self, design: Design, circuit: Circuit | None = None) -> None:
        self.design, self.circuit = design, circuit or design.core
        self.sbox_layers, self.stages = layers(self.circuit, "sbox"), linear_stages(self.circuit)

    @cached_property
    def is_spn(self) -> bool:
        """Whether every marked layer replaces the whole state, and nothing else multiplies it by itself."""
        graph, width = self.circuit.nodes, self.sbox_layers[0].width if self.sbox_layers else 0
        if not width or not all(part.replaces_state and part.width == width for part in self.sbox_layers):
            return False
        state = state_source(self.circuit)
        inside = {graph[part.nodes.start].layer for part in self.sbox_layers}
        return not any(
            node.layer not in inside and all(graph[j].source & state for j in node.operands)
            for node in graph
            if node.op in (Op.MULTIPLY, Op.POWER, Op.TOP_BITS, Op.LIFT)
        )


def key_degrees(circuit: Circuit) -> dict[int, Measure]:
    """Bounds on the degree, as a polynomial in the elements of the key, for each node that depends on it."""
    key = circuit.input(Op.KEY)
    assert key is not None
    node = circuit.nodes[key]
    cap = node.length * (node.domain.size - 1)
    return propagate(circuit, {key: ones(node.length, cap)}, Rules(cap))


def key_degree(circuit: Circuit) -> int:
    return int(np.max(key_degrees(circuit).get(circuit.output, 0)))


class NoSuchRoundsError(InputError):
    """The design cannot be had with that many rounds."""


def with_rounds(design: Design, rounds: int | None) -> Design:
    if rounds in (None, design.rounds):
        return design
    assert rounds is not None
    if "rounds" not in design.parameters:
        raise NoSuchRoundsError("this check needs a design with a parameter `rounds` to change their number")
    try:
        variant = design.variant(rounds=rounds)
        _ = variant.core, variant.server_circuit  # tracing is lazy, and is where a table of constants runs out
    except InputError as error:
        raise NoSuchRoundsError(str(error)) from error
    return variant


def shortened(design: Design) -> Iterator[Design]:
    """The design with 1 round, then 2, and so on, up to itself."""
    for rounds in range(1, design.rounds):
        with suppress(NoSuchRoundsError):
            yield with_rounds(design, rounds)
    yield design


def whole_and_longest(request: Request, attack: Callable[[Design], Finding]) -> list[Finding]:
    """An attack's cost on the rounds asked for; by default, on all rounds and on the most that fall to it."""
    whole = attack(with_rounds(request.design, request.rounds))
    if request.rounds or request.affords(whole) or request.design.rounds > MOST_ROUNDS:
        return [whole]
    return [whole, *list(takewhile(request.affords, map(attack, shortened(request.design))))[-1:]]
