"""Which round rule suits a circuit. Nothing here reads a name."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analysis.finding import Request
from analysis.rules.chi import Attacker, ChiDimensions
from analysis.structure.invertibility import kernel
from analysis.structure.mixers import MixerLayer, mixer_layer
from analysis.structure.recognition import Structure
from analysis.structure.sboxes import boxes, chi_length, output_degrees, sboxes
from analysis.structure.stages import Part, distinct
from ciphers.design import Block
from ciphers.model.circuit import Op, Source
from ciphers.model.clear import apply, evaluate_nodes
from ciphers.model.domain import Values

_LOW_DEGREE = 8


@dataclass(frozen=True)
class ChiCipher:
    """A keystream generator whose rounds are a drawn affine layer and χ, with one more affine layer at the end."""

    shape: ChiDimensions
    mixers: MixerLayer | None  # if every affine layer is of that form, and from one family
    dense: bool  # if every affine layer has a drawn matrix
    feeds_forward: bool

    def setting(self, request: Request) -> Attacker:
        bits = round(request.log2_blocks + math.log2(self.shape.state), 9)
        chosen = request.attack_model != "known-plaintext"
        return Attacker(request.security_bits, request.keys, request.omega, log2_bits=bits, chosen_nonces=chosen)


class Kind(Structure):
    @cached_property
    def chi_cipher(self) -> ChiCipher | None:
        rounds, stages = self.circuit.rounds, self.stages
        if self.design.kind != "stream" or not (len(self.sbox_layers) == rounds == len(stages) - 1 and self.is_spn):
            return None
        (word, *others), state = {chi_length(layer) for layer in self.sbox_layers}, self.sbox_layers[0].width
        drawn = [{node.op for node in stage.drawn_operations} for stage in stages]
        in_order = all(a.nodes.start < b.nodes.start for a, b in zip(stages, self.sbox_layers, strict=False))
        truncated = self.circuit.nodes[self.circuit.output].length != state
        if others or word is None or not all(drawn) or not in_order or truncated:
            return None
        log2_layers = sum(map(math.log2, stages[0].choices.values())) if drawn[0] == {Op.ROTATE} else math.inf
        mixers, *different = {mixer_layer(stage) for stage in stages}
        shape = ChiDimensions(self._key_rank(stages[0]), word, state // word, log2_layers)
        dense = all(ops == {Op.MATRIX} for ops in drawn)
        return ChiCipher(shape, None if different else mixers, dense, self._feeds_forward())

    def _key_rank(self, first: Part) -> int:
        """How many independent key bits enter the first layer."""
        graph, length = self.circuit.nodes, self.design.key.length
        loading = self.circuit.needed_for(first.inputs)
        moves = (Op.KEY, Op.ROTATE, Op.GATHER, Op.CONCAT)
        if all(graph[i].op in moves and graph[i].source == Source.KEY for i in loading):
            places: dict[int, Values] = {}
            for i in loading:
                operands = [places[j] for j in graph[i].operands]
                places[i] = apply(graph[i], operands, {}) if operands else np.arange(length)[None]
            return int(np.count_nonzero(np.bincount(np.hstack([places[i] for i in first.inputs])[0])))
        keys = np.eye(length + 1, length, -1, dtype=np.uint8)
        values = evaluate_nodes(self.circuit, first.inputs, keys, None, self.design.draw([Block(0, 0)]))
        loaded = np.hstack([values[i] for i in first.inputs])
        return length - len(kernel((loaded[1:] ^ loaded[0]).T, 2))

    def _feeds_forward(self) -> bool:
        """Whether the key reaches the output past the last S-box layer."""
        last, needed = self.sbox_layers[-1], {self.circuit.output}
        for i in range(self.circuit.output, last.nodes.stop - 1, -1):
            if i in needed:
                needed.update(self.circuit.nodes[i].operands)
        return any(self.circuit.nodes[i].source & Source.KEY for i in needed if i <= self.stages[0].nodes.start)

    @cached_property
    def partial_sboxes(self) -> int | None:
        """m, for a block cipher like LowMC: m quadratic S-boxes of three bits in each round, and dense matrices."""
        design, graph = self.design, self.circuit.nodes
        if design.kind != "block" or design.domain.size != 2 or len(self.sbox_layers) != design.rounds:
            return None
        if not self.is_spn or len(distinct(self.sbox_layers)) > 1 or len(self.stages) != design.rounds:
            return None
        layer, found = self.sbox_layers[0], sboxes(self.sbox_layers[0])
        matrices = [[graph[i].array for i in s.state_nodes if graph[i].op is Op.MATRIX] for s in self.stages]
        dense = all(len(one) == 1 and len(one[0]) == layer.width and one[0].mean() > 0.3 for one in matrices)
        if not dense or [len(box.inputs) for box in found] != [3] or output_degrees(layer).max() != 2:
            return None
        return sum(found.values())

    @cached_property
    def round_degrees(self) -> list[int] | None:
        """The degree of each round, for a keystream generator like Pasta, Masta and HERA."""
        design = self.design
        if design.kind != "stream" or design.domain.p == 2 or not design.sampler or not self.is_spn:
            return None
        if len(self.sbox_layers) != design.rounds or len(self.stages) < design.rounds:
            return None
        degrees = {layer: int(output_degrees(layer).max()) for layer in distinct(self.sbox_layers)}
        return [degrees[layer] for layer in self.sbox_layers] if min(degrees.values()) > 1 else None

    @cached_property
    def inverts_twice_a_round(self) -> bool:
        """Whether it is like Vision: two steps a round over GF(2^n), each inverting every element."""
        design, graph = self.design, self.circuit.nodes
        steps = 2 * design.rounds
        if (
            design.kind != "block"
            or not design.domain.modulus
            or not len(self.sbox_layers) == len(self.stages) == steps
        ):
            return False
        return self.is_spn and all(
            [graph[i].attribute for i in layer.state_nodes if graph[i].op is Op.POWER] == [design.domain.size - 2]
            for layer in self.sbox_layers
        )

    @cached_property
    def has_low_degree_sboxes(self) -> bool:
        """Whether it is like YuX: a block cipher over a field, with low-degree S-boxes of several elements."""
        design = self.design
        if design.kind != "block" or design.domain.size == 2 or design.domain.r > 1 or not self.is_spn:
            return False
        return len(self.stages) >= design.rounds - 1 and all(
            output_degrees(layer).max() <= _LOW_DEGREE and all(len(box.inputs) > 1 for box in boxes(layer))
            for layer in distinct(self.sbox_layers)
        )
