"""Which round rule suits a circuit. Nothing here reads a name."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analysis.finding import MOST_ROUNDS, Request, Unsupported
from analysis.keystream.dense import is_dense, is_sparse
from analysis.keystream.key_paths import hidden_bits, loaded_rank
from analysis.keystream.nonlinear import Inverse
from analysis.keystream.rounds import Rounds, rounds_of
from analysis.keystream.samples import rank
from analysis.rotations.light_masks import usual_weight
from analysis.rotations.network import log2_choices, rotation_layers
from analysis.rules.chi import Attacker, ChiDimensions
from analysis.structure.marks import remarked
from analysis.structure.mixers import MixerLayer, mixer_layer
from analysis.structure.recognition import Structure
from analysis.structure.sboxes import boxes, chi_length, output_degrees, sboxes
from analysis.structure.stages import distinct
from ciphers.design import Design
from ciphers.model.circuit import Op
from ciphers.model.domain import GF2, Values

_LOW_DEGREE = 8
_MOST_FIXED = 8  # a random matrix fixes a subspace of this dimension with chance 2^-64


@dataclass(frozen=True)
class ChiCipher:
    """A keystream generator of quadratic layers, such as χ, between affine ones."""

    shape: ChiDimensions
    mixers: MixerLayer | None  # if every affine layer is of that form, and from one family
    dense: bool  # if every affine layer has a drawn matrix
    feeds_forward: bool
    mask_weight: int | None = None  # that most of its layers have, if they are networks of rotations

    def setting(self, request: Request) -> Attacker:
        bits = round(request.log2_blocks + math.log2(self.shape.state), 9)
        chosen = request.attack_model != "known-plaintext"
        return Attacker(request.security_bits, request.keys, request.omega, log2_bits=bits, chosen_nonces=chosen)


@dataclass(frozen=True)
class PrimeCipher:
    """A keystream generator over GF(p), like Pasta, Masta and HERA."""

    key_elements: int
    degrees: tuple[int, ...]  # of each round
    inverses: tuple[Inverse, ...] = ()  # of each round, if the whole last state is affine in the key
    bare_end: bool = False  # nothing mixes the last S-boxes' outputs, so a guess of one key element undoes one

    def equation_degree(self, rounds: int) -> int:
        """Fewer or more rounds are had by dropping or repeating the first."""
        degrees = (self.degrees[:1] * MOST_ROUNDS + self.degrees)[-rounds:]
        inverses = (self.inverses[:1] * MOST_ROUNDS + self.inverses)[-rounds:]
        found, backward = [math.prod(degrees[:-1] if self.bare_end else degrees)], 1
        for at, inverse in reversed(list(enumerate(inverses))):
            if not (inverse.degree and inverse.least_degree):
                break
            forward = math.prod(degrees[:at])
            found += [max(forward, backward * inverse.least_degree), max(forward * degrees[at], backward)]
            backward *= inverse.degree
        return min(found)


def _least_nonlinear(degrees: list[int]) -> int:
    """A few outputs of higher degree can be eliminated."""
    return min((degree for degree in degrees if degree > 1), default=1)


def _looks_random(matrix: Values) -> bool:
    moved = rank(GF2, matrix ^ np.eye(len(matrix), dtype=matrix.dtype))
    return not (is_sparse(GF2, matrix) or is_sparse(GF2, 1 - matrix)) and moved > len(matrix) - _MOST_FIXED


class Kind(Structure):
    """A design is told by what it computes. Marks only add to what is found."""

    def __init__(self, design: Design) -> None:
        super().__init__(design, remarked(design.core) if design.kind == "block" else None)

    @cached_property
    def rounds(self) -> Rounds | None:
        """None unless it has that form, with layers of low degree."""
        try:
            rounds = rounds_of(self.design)
            return rounds if min(layer.degree for layer in rounds.layers) > 1 else None
        except Unsupported:
            return None

    @cached_property
    def chi_cipher(self) -> ChiCipher | None:
        rounds = self.rounds
        if rounds is None or rounds.field.size != 2 or any(layer.degree != 2 for layer in rounds.layers):
            return None
        inverses = [layer.inverse for layer in rounds.layers]
        if any(each.exists is not False and not each.degree for each in inverses):
            return None
        word, weight = rounds.state, None
        with suppress(Unsupported):
            networks = {layer.network for layer in rotation_layers(rounds)}
            word, weight = min(each.word for each in networks), min(map(usual_weight, networks))
        shape = ChiDimensions(
            *(loaded_rank(rounds), word, rounds.state // word, log2_choices(rounds, 0)),
            min(each.degree or rounds.state for each in inverses),
            min(each.least_degree or rounds.state for each in inverses),
        )
        return ChiCipher(shape, self._mixers if weight else None, is_dense(rounds), hidden_bits(rounds, 1) > 0, weight)

    @property
    def _mixers(self) -> MixerLayer | None:
        layer, *others = {mixer_layer(stage) for stage in self.stages} or {None}
        if layer is None or others or {chi_length(each) for each in self.sbox_layers} != {layer.word}:
            return None
        return replace(layer, apart=tuple(sorted({rule.period for rule in self.design.apart})))

    @cached_property
    def prime_cipher(self) -> PrimeCipher | None:
        design, rounds = self.design, self.rounds
        if design.kind != "stream" or design.domain.p == 2 or not design.drawn or design.noise_deviation:
            return None
        if rounds:
            whole = len(rounds.affine[-1].targets) >= rounds.state
            degrees, inverses = zip(
                *((_least_nonlinear(layer.degrees), layer.inverse) for layer in rounds.layers), strict=True
            )
            return PrimeCipher(loaded_rank(rounds), degrees, inverses * whole, not rounds.gates(len(rounds)))
        if not self.is_spn or len(self.sbox_layers) != design.rounds or len(self.stages) < design.rounds:
            return None
        marked = {layer: _least_nonlinear(output_degrees(layer).tolist()) for layer in distinct(self.sbox_layers)}
        degrees = tuple(marked[layer] for layer in self.sbox_layers)
        return PrimeCipher(design.key.length, degrees) if min(degrees) > 1 else None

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
        dense = all(len(one) == 1 and len(one[0]) == layer.width and _looks_random(one[0]) for one in matrices)
        if not dense or [len(box.inputs) for box in found] != [3] or output_degrees(layer).max() != 2:
            return None
        table, x = next(iter(found)).table(), np.arange(8)
        if (
            any(np.bincount(table ^ table[x ^ a]).max() > 2 for a in x[1:])
            or len(distinct(self.stages)) < design.rounds
        ):
            return None  # the formula is for differences of chance 1/4 at most, and for independent matrices
        return sum(found.values())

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
