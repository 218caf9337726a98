"""Affine layers that are drawn dense matrices: whether they look random, and what holds for layers that are.

For a uniform invertible matrix, a given output mask has every non-zero input mask with the same chance. So the expected
number of light trails is a count of masks, and it bounds the chance that a nonce has one.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from analysis.finding import Unsupported
from analysis.keystream.key_paths import loaded_rank
from analysis.keystream.samples import draws_of, neighbours
from analysis.structure.cipher import CipherStructure
from analysis.structure.counting import log2_binomial, log2_monomials
from analysis.structure.window import Window
from ciphers.model.circuit import DrawnMatrix, Op
from ciphers.model.domain import Domain, Values
from ciphers.model.linalg import flint_matrix, rank
from ciphers.sampling.draws import Companion, Multiplication, Uniform

if TYPE_CHECKING:
    from flint import nmod_mat

_SIEVE_TRIES = 60
_MOST_SIEVED = 640
_DEVIATIONS = 7


def is_dense(rounds: CipherStructure) -> bool:
    """Whether the only linear maps that the nonce picks are matrices, and every drawn layer has one."""
    graph = rounds.wires.circuit.nodes
    return all({graph[i].op for i in rounds.affine[j].drawn_nodes} == {Op.MATRIX} for j in _drawn_layers(rounds))


def _drawn_layers(rounds: CipherStructure) -> range:
    """All; but over GF(p) the last may be fixed, since the round rule then gives the attacker the last round."""
    return range(len(rounds) + (rounds.field.p == 2 or bool(rounds.affine[-1].drawn_nodes)))


def drawn_dimension(rounds: CipherStructure) -> int:
    """The side of the smallest drawn matrix."""
    graph = rounds.wires.circuit.nodes
    matrices = (graph[i].held(DrawnMatrix) for j in range(len(rounds) + 1) for i in rounds.affine[j].drawn_nodes)
    return min(min(each.rows, each.columns) for each in matrices)


@dataclass(frozen=True)
class Sample:
    """What the real matrices of one block show."""

    lightest: int  # the fewest entries in a row or column
    singular: str | None
    doubt: str | None  # why they cannot be taken for random
    uniform: bool  # the sampler is known to draw them uniformly


@lru_cache(maxsize=8)
def sample(rounds: CipherStructure) -> Sample:
    design, field, graph = rounds.design, rounds.field, rounds.wires.circuit.nodes
    blocks = [draws_of(design, block) for block in neighbours(design)]
    windows = [Window(rounds.wires, rounds.input, rounds.affine[0].targets), *rounds.affine[1:]]
    matrices = [window.linear(np.eye(len(window.given), dtype=field.dtype), blocks[0]).T for window in windows]
    full = [min(rounds.state, loaded_rank(rounds)), *(len(each) for each in matrices[1:])]
    lost = next((j for j, matrix in enumerate(matrices) if rank(field, matrix) < full[j]), None)
    singular = None if lost is None else f"its affine layer {lost} is singular for a real nonce"
    inner, matrices = matrices[1:-1], matrices[: len(_drawn_layers(rounds))]
    matrices[0] = matrices[0][:, matrices[0].any(axis=0)]
    sides = [*matrices, *(matrix.T for matrix in matrices if len(matrix) >= rounds.state)]
    lightest = min(int(np.count_nonzero(side, axis=1).min()) for side in sides)
    drawn = [graph[i].held(DrawnMatrix) for j in range(len(rounds) + 1) for i in rounds.affine[j].drawn_nodes]
    draws = design.xof_sampler.draws if design.xof_sampler else []
    plain = {each.name for each in draws if isinstance(each, Uniform) and each.invertible_over == field}
    uniform = all(each.name in plain for each in drawn)
    invertible = {each.name for each in draws if isinstance(each, Uniform) and _always_invertible(each)}
    products = {each.name for each in draws if isinstance(each, Uniform) and isinstance(each.expand, Multiplication)}
    try:
        _check_shape(rounds)
        if any(is_sparse(field, matrix) for matrix in matrices):
            raise Unsupported("its drawn matrices are too sparse to be taken for random")
        apart = blocks[::2] if design.shared_draws else blocks  # The first two are of one batch.
        _check_fresh(field, [np.asarray(each[matrix.name][0]) for matrix in drawn for each in apart])
        if not uniform:
            if field.size == 2:
                raise Unsupported("over GF(2) its matrices must be drawn uniformly among the invertible ones")
            _check_irreducible(field, inner)
            doubtful = {each.name for each in drawn} - invertible
            _check_in_a_field(field, [blocks[0][name][0] for name in doubtful], doubtful <= products)
    except Unsupported as reason:
        return Sample(lightest, singular, str(reason), uniform)
    return Sample(lightest, singular, None, uniform)


def _always_invertible(draw: Uniform) -> bool:
    """Drawn again until it is, or a power of a companion matrix whose constant term is not zero."""
    return draw.invertible_over is not None or (isinstance(draw.expand, Companion) and draw.non_zero)


def _check_shape(rounds: CipherStructure) -> None:
    graph, field = rounds.wires.circuit.nodes, rounds.field
    for j in _drawn_layers(rounds):
        lengths = [graph[i].length for i in rounds.affine[j].drawn_nodes]
        enough = min(rounds.state, len(rounds.affine[j].targets)) <= sum(lengths) <= rounds.state
        window, outputs = rounds.affine[j].fixed_part, len(rounds.affine[j].targets)
        x = np.zeros((8, len(window.given)), field.dtype)
        x[:, : rounds.state if j else 0] = field.random(np.random.default_rng(0), (8, rounds.state if j else 0))
        if not enough or (field.size == 2 and len(lengths) > 1) or window.linear(x, rounds.blank)[:, -outputs:].any():
            raise Unsupported(f"its affine layer {j} is only in part a drawn matrix")


def is_sparse(field: Domain, matrix: Values) -> bool:
    share = 1 - 1 / field.size
    return any(
        (np.count_nonzero(matrix, axis=axis) < n * share - _DEVIATIONS * math.sqrt(n * share * (1 - share)) - 2).any()
        for axis, n in enumerate(matrix.shape)
    )


def _check_fresh(field: Domain, drawn: list[Values]) -> None:
    """No two of the matrices, of any layers or blocks, have more entries in common than chance gives."""
    for i, first in enumerate(drawn):
        for second in drawn[:i]:
            if first.shape == second.shape and np.mean(first == second) > 1 / field.size + 4 / min(first.shape):
                raise Unsupported("its drawn matrices repeat, between layers or between blocks")


def _factor_degrees(matrix: "nmod_mat") -> list[int]:
    """The degrees of the irreducible factors of its characteristic polynomial."""
    return [factor.degree() for factor, count in matrix.charpoly().factor()[1] for _ in range(count)]


def _check_in_a_field(field: Domain, matrices: list[Values], are_products: bool) -> None:
    """A matrix that the sampler does not test is invertible if it multiplies by an element of an extension field.

    One irreducible characteristic polynomial shows that the modulus of such a product gives a field.
    """
    if not are_products or any(_factor_degrees(flint_matrix(field, m)) != [len(m)] for m in matrices):
        raise Unsupported("its matrices are not drawn invertible, and a search of nonces may find a singular one")


def _check_irreducible(field: Domain, matrices: list[Values]) -> None:
    """The dimension of a subspace that all layers preserve is a sum of degrees of factors of each one's polynomial."""
    if not matrices or len(matrices[0]) > _MOST_SIEVED:
        raise Unsupported("the matrices of its own sampler are too few or too large to be tested")
    n, rng = len(matrices[0]), np.random.default_rng(0)
    layers = [flint_matrix(field, matrix) for matrix in matrices]
    possible, product = (1 << n) - 2, layers[0]
    for _ in range(_SIEVE_TRIES):
        sums = 1
        for degree in _factor_degrees(product):
            sums |= sums << degree
        if not (possible := possible & sums):
            return
        product = product * layers[rng.integers(len(layers))] + layers[rng.integers(len(layers))]
    raise Unsupported("its drawn matrices seem to share an invariant subspace")


def mask_weight(rounds: CipherStructure, log2_chance: float) -> int:
    """The least weight of the masks around one layer, except with this chance."""
    n, q, dimension = rounds.state, rounds.field.size, drawn_dimension(rounds)

    def likely(weight: int) -> bool:
        count = log2_monomials(2 * n, weight) if q == 2 else log2_binomial(2 * n, weight) + weight * math.log2(q)
        return count - dimension * math.log2(q) > log2_chance

    return max(2, bisect_left(range(n + 1), True, key=likely))


def least_trail_weight(rounds: CipherStructure, r: int, level: float) -> float:
    """-log2 of the correlation that no trail over r rounds exceeds, but for one nonce in 2^level."""
    n, p = rounds.state, rounds.field.p
    partners = max(layer.partners for layer in rounds.sboxes)
    apart = 2 * partners * (partners - 1) + 1  # of any so many products, one at least stands apart from the others
    nonlinear = min(layer.product_rank for layer in rounds.sboxes)
    if p > 2:  # by Weil's bound on each element that stands apart
        each = math.log2(p) / 2 - math.log2(max(layer.degree for layer in rounds.sboxes) - 1)
        return max(0.0, r // 2 * max(0, mask_weight(rounds, -level) - 2 * (n - nonlinear)) // apart * each)

    def likely(weight: int) -> bool:  # an output mask of weight w has 4^w input masks
        trails = r * (n - nonlinear) + log2_monomials(r * nonlinear, apart * weight) + 2 * weight
        return trails - (r - 1) * n > -level

    return bisect_left(range(r * n), True, key=likely)
