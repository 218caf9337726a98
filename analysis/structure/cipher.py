"""The structure of a cipher, found from what its circuit computes. Every attack reads the layers from here.

    input -> A_0 -> x_1 -> S_1 -> y_1 -> A_1 -> x_2 ... x_r -> S_r -> y_r -> A_r -> output

The input is the data of a block cipher, or the key of a keystream generator. Each S is a fixed non-linear map of the
whole state. Each A is affine; it may change with the nonce, and it may add the key or a round key.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import mode

import numpy as np

from analysis.finding import MOST_ROUNDS, Unsupported
from analysis.structure.boundaries import boundaries
from analysis.structure.sbox import Sbox
from analysis.structure.window import Window
from analysis.structure.wires import PUBLIC, Ids, Wires, state_input
from ciphers.design import Design, Direction
from ciphers.model.circuit import Circuit, Op
from ciphers.model.clear import Draws
from ciphers.model.domain import Domain


class LinearLayer(Window):
    """An affine layer. Its `drawn_nodes` say how it varies: it has none if its linear part is fixed."""

    @cached_property
    def fixed_part(self) -> Window:
        """The layer without its drawn nodes: from its inputs and their results, to their operands and its outputs."""
        wires, drawn = self.wires, self.drawn_nodes
        read = [ids for index in drawn for ids in wires.operands(index) if (wires.stage[ids] > PUBLIC).any()]
        given = np.concatenate([self.given, *(wires.of[index] for index in drawn)])
        return Window(wires, given, np.concatenate([*read, self.targets]))


@dataclass(frozen=True, eq=False)
class CipherStructure:
    design: Design
    wires: Wires
    nonlinear: list[Window]  # S_1 to S_r
    affine: list[LinearLayer]  # A_0 to A_r. In a keystream generator A_0 has no given wires, and reads the key.

    def __len__(self) -> int:
        """The number of non-linear layers."""
        return len(self.nonlinear)

    @property
    def input(self) -> Ids:
        """The wires of the data, or of a generator's key."""
        return self.wires.of[state_input(self.wires.circuit)]

    @property
    def field(self) -> Domain:
        return self.wires.circuit.nodes[state_input(self.wires.circuit)].domain

    @property
    def state(self) -> int:
        """The number of elements that enter most of the non-linear layers."""
        return mode([len(layer.given) for layer in self.nonlinear] or [0])

    @cached_property
    def sboxes(self) -> list[Sbox]:
        """What each non-linear layer computes, as one wide S-box. Its `parts` are the S-boxes in the usual sense."""
        return [layer.sbox for layer in self.nonlinear]

    @property
    def is_spn(self) -> bool:
        """Whether there are non-linear layers, and each maps a state of one and the same width to another."""
        return len({len(ids) for layer in self.nonlinear for ids in (layer.given, layer.targets)}) == 1

    @property
    def uneven_layers(self) -> str:
        """Why `is_spn` is false, for a message."""
        widths = [(len(layer.given), len(layer.targets)) for layer in self.nonlinear]
        for number, (inputs, outputs) in enumerate(widths, 1):
            if not inputs == outputs == self.state:
                return (
                    f"every non-linear layer must map the whole state of {self.state} elements to a new one, and layer "
                    f"{number} was found to map {inputs} elements to {outputs}"
                )
        return "it has no non-linear layer"

    @property
    def layers(self) -> list[Window]:
        """A_0, S_1, A_1 and so on."""
        return [
            self.affine[0],
            *(layer for pair in zip(self.nonlinear, self.affine[1:], strict=True) for layer in pair),
        ]

    @cached_property
    def blank(self) -> Draws:
        """Draws that are all zero, for what does not depend on them."""
        return {name: np.broadcast_to(np.uint8(0), (1, *each.shape)) for name, each in self.design.drawn.items()}


def circuit_of(design: Design, direction: Direction) -> Circuit:
    """What an attacker faces in a direction."""
    return design.decryption if direction == "decrypt" and design.kind != "stream" else design.core


def has_one_field(circuit: Circuit) -> bool:
    """Whether the output depends on the input, and all that lies between them is over one field."""
    source = circuit.nodes[state_input(circuit)].source
    domains = {
        circuit.nodes[i].domain for i in circuit.needed_for([circuit.output]) if circuit.nodes[i].source & source
    }
    return len(domains) == 1 and domains.pop().r == 1


def structure_of(design: Design, direction: Direction = "encrypt") -> CipherStructure:
    """Raises Unsupported, with the reason, for a design whose layers cannot be told apart."""
    return _structure(design, circuit_of(design, direction))


@lru_cache(maxsize=16)
def _structure(design: Design, circuit: Circuit) -> CipherStructure:
    if design.kind == "randomised" or not has_one_field(circuit):
        raise Unsupported("its output is not computed from its input in one field")
    wires = Wires(circuit)
    nonlinear = [Window(wires, inputs, outputs) for inputs, outputs in boundaries(wires)]
    first = wires.of[state_input(circuit)] if wires.source is Op.DATA else wires.output[:0]
    starts, ends = [first, *(each.targets for each in nonlinear)], [*(each.given for each in nonlinear), wires.output]
    affine = [LinearLayer(wires, start, end) for start, end in zip(starts, ends, strict=True)]
    if not all(layer.is_affine for layer in affine):
        raise Unsupported("a value passes around one of its non-linear layers")
    return CipherStructure(design, wires, nonlinear, affine)


@lru_cache(maxsize=8)
def drawn_structure(design: Design) -> CipherStructure:
    """The structure of a keystream generator over a prime field in which the nonce changes every inner affine layer.

    Raises Unsupported, with the premise that fails, for any other design.
    """
    if design.kind != "stream":
        raise Unsupported("it is no keystream generator")
    field = design.key.domain
    if field.r > 1 or field.modulus or {design.domain, *(node.domain for node in design.core.nodes)} != {field}:
        raise Unsupported("its keystream is not computed in one prime field")
    if len(design.drawn) < 2:
        raise Unsupported("it has no series of layers that the nonce changes")
    structure = structure_of(design)
    if not 1 <= (count := len(structure)) <= MOST_ROUNDS:
        raise Unsupported(f"it has {count} non-linear layers" if count else "its keystream is affine in the key")
    if not structure.is_spn:
        raise Unsupported(structure.uneven_layers)
    if not all(layer.varies for layer in structure.affine[1:-1]):
        raise Unsupported("the nonce changes nothing between two of its non-linear layers")
    return structure


def low_degree_structure(design: Design) -> CipherStructure | None:
    """The same, if every non-linear layer is also a set of polynomials of low degree; else None."""
    with suppress(Unsupported):
        structure = drawn_structure(design)
        if min(sbox.degree for sbox in structure.sboxes) > 1:
            return structure
    return None


def counted_rounds(design: Design) -> int:
    """The rounds that verdicts speak of: a generator's non-linear layers if it is a series of them, else those marked.

    A shift register, whose only drawn value is its IV, keeps its clocks.
    """
    with suppress(Unsupported):
        if design.kind == "stream" and len(design.drawn) > 1 and (structure := structure_of(design)).is_spn:
            return len(structure)
    return design.rounds
