"""Which round rule suits a block cipher. Each test reads its structure, and none reads its name."""

from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

import numpy as np

from analysis.block_ciphers.keyed import keyed_layers
from analysis.block_ciphers.rational import least_linearized_degree
from analysis.finding import Unsupported
from analysis.keystream.dense import is_sparse
from analysis.layers.sbox_tables import uniformity
from analysis.structure.cipher import CipherStructure, structure_of
from analysis.structure.sbox import Sbox
from analysis.structure.window import Window
from ciphers.components.grain import grain_matrices
from ciphers.design import Design
from ciphers.model.circuit import Op
from ciphers.model.domain import GF2, Values
from ciphers.model.linalg import rank

_LOW_DEGREE = 8
_VISIONS_DEGREE = 4  # of its linearized polynomial
_MOST_FIXED = 8  # a random matrix fixes a subspace of this dimension with chance 2^-64


def _block_structure(design: Design) -> CipherStructure | None:
    """The structure of a block cipher in which every non-linear layer replaces the whole block."""
    with suppress(Unsupported):
        if design.kind == "block" and (found := structure_of(design)).is_spn and found.state == design.plaintext.length:
            return found
    return None


def _looks_random(matrix: Values) -> bool:
    moved = rank(GF2, matrix ^ np.eye(len(matrix), dtype=matrix.dtype))
    return not (is_sparse(GF2, matrix) or is_sparse(GF2, 1 - matrix)) and moved > len(matrix) - _MOST_FIXED


@lru_cache(maxsize=8)
def partial_sboxes(design: Design) -> int | None:
    """m, for a block cipher like LowMC: m quadratic S-boxes of three bits in each round, and dense matrices.

    Its designers' formula is for differences of chance 1/4 at most, and for independent random matrices.
    """
    structure = _block_structure(design) if design.domain.size == 2 else None
    if structure is None or len(structure) != design.rounds:
        return None
    graph, n = structure.wires.circuit.nodes, structure.state
    matrices = [
        [graph[i].array for i in layer.state_nodes if graph[i].op is Op.MATRIX] for layer in structure.affine[1:]
    ]
    if not all(len(one) == 1 and one[0].shape == (n, n) and _looks_random(one[0]) for one in matrices):
        return None
    if len({one[0].tobytes() for one in matrices}) < design.rounds:
        return None
    layers = [[box.sbox for box in sbox.parts if not box.sbox.is_affine] for sbox in structure.sboxes]
    if len(set(map(len, layers))) > 1 or not all(map(_is_like_lowmcs, {sbox for layer in layers for sbox in layer})):
        return None
    return len(layers[0])


def has_grain_matrices(design: Design) -> bool:
    """Whether a cipher like LowMC has the matrices of `grain_matrices`, with nothing between them to hide a trail in.

    So from one matrix to the next, S-box i must replace the bits 3i to 3i + 2, and every other bit must keep its place.
    """
    structure, m = structure_of(design), partial_sboxes(design) or 0
    wires, graph = structure.wires, structure.wires.circuit.nodes
    nodes = [i for layer in structure.affine[1:] for i in layer.state_nodes if graph[i].op is Op.MATRIX]
    if not np.array_equal([graph[i].array for i in nodes], grain_matrices(structure.state, len(nodes))):
        return False
    places = [tuple(range(3 * i, 3 * i + 3)) for i in range(m)] + [(i,) for i in range(3 * m, structure.state)]
    between = {Window(wires, wires.of[i], wires.operands(j)[0]) for i, j in pairwise(nodes)}
    return all(
        sorted((box.inputs, box.outputs) for box in window.sbox.parts) == list(zip(places, places, strict=True))
        for window in between
    )


def _is_like_lowmcs(sbox: Sbox) -> bool:
    return sbox.width == len(sbox.outputs) == 3 and sbox.degree == 2 and uniformity(sbox.table(), 2) == 2


@lru_cache(maxsize=8)
def inverts_twice_a_round(design: Design) -> bool:
    """Whether it is like Vision: two steps a round over GF(2^n), each inverting every element.

    Its designers' formula is for a linearized polynomial on every element between two inversions. Without one, the
    cipher is a fraction of low degree.
    """
    structure = _block_structure(design) if design.domain.modulus else None
    if structure is None or len(structure) != 2 * design.rounds:
        return False
    if any(box.sbox.power_exponent != design.domain.size - 2 for sbox in structure.sboxes for box in sbox.parts):
        return False
    with suppress(Unsupported):
        return least_linearized_degree(keyed_layers(design, 0)) >= _VISIONS_DEGREE
    return False


def has_low_degree_sboxes(design: Design) -> bool:
    """Whether it is like YuX or SHARK: over a field, with full layers of S-boxes of low degree in one direction.

    Zero sums do not decide the rounds of a cipher whose layers are partial, or have a high degree in both directions.
    """
    structure = _block_structure(design) if design.domain.size > 2 else None
    if structure is None or len(structure) < design.rounds - 1:
        return False
    directions = [structure]
    with suppress(Unsupported):
        if design.decryptable:
            directions.append(structure_of(design, "decrypt"))
    return any(each.is_spn and all(map(_is_full_and_of_low_degree, set(each.nonlinear))) for each in directions)


def _is_full_and_of_low_degree(layer: Window) -> bool:
    return bool(layer.degrees.max() <= _LOW_DEGREE) and not any(box.sbox.is_affine for box in layer.sbox.parts)
