"""What the counts for fixed layers assume of the circuit. Each function raises Unsupported with the premise that fails.

The counts bound the unknowns from above. These premises, and the experiments beside them, are the reasons to believe
that the real systems are no smaller, and that no layer comes off in a way that is not counted.
"""

import math
from collections import Counter
from functools import lru_cache

import numpy as np

from analysis.finding import Unsupported
from analysis.fixed_layers.circulants import completed, follows_rotation
from analysis.fixed_layers.closed_parts import low_rank_block
from analysis.fixed_layers.ending import lightest_pair
from analysis.fixed_layers.generator import Generator
from analysis.fixed_layers.matrices import AffineLayer, affine_layers, mixing_layers
from analysis.fixed_layers.matrix_kinds import CIRCULANTS, has_characters, is_proved_mds, matrix_kind
from analysis.fixed_layers.nonlinear import centre, chain_places, is_powers, own_inputs
from analysis.layers.spreading import LinearMap
from analysis.structure.cipher import CipherStructure
from analysis.structure.sbox import Sbox
from ciphers.model.domain import Domain, Values
from ciphers.model.linalg import divide, is_invertible, is_monomial, rank
from ciphers.sampling.draws import Uniform

_LEAST_FIELD = 256
_LEAST_STATE = 16  # Or one element for each 8 bits of a lower level.
_LEAST_ROUNDS = 4  # Or one round for each 8 bits of a lower level.
_LEAST_WEIGHT = 12  # Or three quarters of a state of fewer than 16 elements.
_LEAST_ROOT_DEGREE = 1024  # An e-th root has a degree of about q/e or more.


def check_public_values(structure: CipherStructure, generator: Generator) -> None:
    """A diagonal of its own on the whole key, and fresh draws on the whole input of every non-linear layer."""
    field, n, layers, sampler = structure.field, structure.state, affine_layers(structure), structure.design.xof_sampler
    if not sampler or sampler.counters or sampler.permutations or {*map(type, sampler.draws)} - {Uniform}:
        raise Unsupported("its sampler does not say that every value is drawn uniformly")
    if sampler.shared:
        raise Unsupported(f"many blocks share the drawn value {min(sampler.shared)!r}")
    drawn = np.concatenate([ids for layer in layers for ids in (layer.multipliers, layer.added)])
    if len(np.unique(drawn)) < len(drawn):
        raise Unsupported("it uses one drawn element in two places")
    wires = structure.wires
    for ids in (ids for layer in layers for ids in (layer.multipliers, layer.added) if len(ids)):
        # An author could pick the elements of a longer word, or the names of shorter ones, to suit one nonce.
        if len(wires.nodes_of(wires.flags(ids))) > 1 or not len(ids) == len(wires.of[wires.node[ids[0]]]) == n:
            raise Unsupported("each diagonal and each constant must be one whole drawn word, as long as the state")
    first = layers[0]
    if first.key.any() or not (is_invertible(field, first.products) and is_invertible(field, first.forms)):
        raise Unsupported(
            "its key must be as long as its state, and enter the first layer with a drawn multiplier on each element"
        )
    powers = is_powers(structure.sboxes[0])
    for j, layer in enumerate(layers):
        if j and not powers and layer.is_keyed:
            raise Unsupported("its key enters again after a Feistel layer, and we count that only for powers")
        if powers and (layer.key.any() or not is_invertible(field, layer.forms) or _misses_key(field, layer)):
            raise Unsupported("its powers need the whole key, scaled afresh, before every round and at the end")
        if j < len(structure) and rank(field, np.hstack([layer.products, layer.constants])) < n:
            raise Unsupported(f"the nonce does not change the whole input of non-linear layer {j + 1}")
    # The counts read the wiring. A key that is wired in and cancels must not switch one of them off.
    wired = generator.diagonal, generator.ending.key, [each.keyed for each in generator.rounds]
    if wired != (n, "scaled" if powers else "none", [layer.is_keyed for layer in layers[:-1]]):
        raise Unsupported("its key is wired into a place where it cancels, so the counts have misread it")
    if powers and not _has_constants(structure, first):
        raise Unsupported(
            "before its first powers each element needs a fixed constant, or a drawn one of its own, or else only "
            "some degrees occur"
        )


def _misses_key(field: Domain, layer: AffineLayer) -> bool:
    return rank(field, layer.products) < len(layer.forms)


def _has_constants(structure: CipherStructure, first: AffineLayer) -> bool:
    """A search of nonces could cancel a constant of which only a few elements are drawn."""
    if first.constants.any():
        return rank(structure.field, first.constants) == structure.state
    return bool((first.offset != centre(structure.sboxes[0])).all())


def check_sizes(structure: CipherStructure, level: float) -> None:
    if structure.state * math.log2(structure.field.size) < 2 * level:
        raise Unsupported("its key must have twice as many bits as the level, to resist a search and a guess together")
    if structure.state < (least := min(_LEAST_STATE, math.ceil(level / 8))):
        raise Unsupported(
            f"its state has fewer than {least} elements, where Gröbner bases and resultants may beat what we count"
        )


def least_rounds(level: float) -> int:
    return min(_LEAST_ROUNDS, math.ceil(level / 8))


def check_rounds(structure: CipherStructure, level: float) -> None:
    """An author can fit the matrices to the draws of one block, so that all its round keys act element by element.

    Meeting in the middle on that block then takes a third of the key on two rounds, and under half of it on three.
    """
    if len(structure) < (least := least_rounds(level)):
        raise Unsupported(f"it has fewer than {least} rounds, where attacks on one block may beat those that we count")
    bits = structure.state * math.log2(structure.field.size)
    if is_powers(structure.sboxes[0]) and len(structure) == _LEAST_ROUNDS and bits < 3 * level:
        raise Unsupported(
            f"with only {_LEAST_ROUNDS} rounds of powers its key must have three times as many bits as the level, to "
            "resist attacks on a single block"
        )


def check_nonlinear_layers(structure: CipherStructure) -> None:
    """All are chains, or all are powers with one exponent."""
    for j, sbox in enumerate(structure.sboxes, 1):
        if fault := _sbox_fault(sbox):
            raise Unsupported(f"its non-linear layer {j} {fault}")
    if len({sbox.degree for sbox in structure.sboxes}) > 1:
        raise Unsupported(
            "its non-linear layers are of different kinds, and must be all Feistel chains or all one power"
        )


@lru_cache(maxsize=16)
def _sbox_fault(sbox: Sbox) -> str | None:
    field, monomials = sbox.field, {monomial for output in sbox.polynomials for monomial in output}
    if max(count for monomial in monomials for count in Counter(monomial).values()) >= field.p:
        return "has an exponent that holds a Frobenius map, which is linear"
    if not (chain_places(sbox) or is_powers(sbox)):
        return "is neither one Feistel chain of squares or products, nor a layer of powers that are bijections"
    if field.size < (_LEAST_FIELD if sbox.degree == 2 else _LEAST_ROOT_DEGREE * sbox.degree):
        return "works in so small a field that its inverse may have a low degree"
    return None


def check_linear_layers(structure: CipherStructure, level: float, effort: int) -> int:
    """The layers before the last are bijections that spread, in both directions. Returns the least weight seen.

    To cross a layer at one or two elements, an attacker must know as many as the lightest sum of one or two of its
    rows has. A difference spreads as far as a sum of columns. Each must hold as many bits as the level, and be
    too many for a part of the state to evolve by itself.
    """
    field, matrices = structure.field, mixing_layers(structure)
    distinct = {*matrices, *(each.inverse for each in matrices)}
    weight = min(lightest_pair(field, rows) for each in distinct for rows in (each.matrix, each.matrix.T))
    if weight < max(level / math.log2(field.size), structure.state / 8, min(_LEAST_WEIGHT, 3 * structure.state / 4)):
        raise Unsupported(
            f"a sum of two rows or columns of a linear layer, or of its inverse, has only {weight} elements, so "
            "that a part of the state may be attacked on its own"
        )
    for matrix in dict.fromkeys([*matrices, *(each.inverse for each in matrices)]):
        if block := low_rank_block(matrix, effort):
            raise Unsupported(
                f"one of its linear layers has a block of {block.rows} rows and {block.columns} columns whose rank is "
                f"at most {block.rank}, so a part of the state nearly evolves by itself"
            )
    return weight


def check_matrix_kinds(structure: CipherStructure, level: float) -> str:
    """No matrix leaves its author room to hide a weakness. Returns a clause that names their kinds."""
    field, matrices, last = structure.field, mixing_layers(structure), affine_layers(structure)[-1].state
    powers, least_rank = is_powers(structure.sboxes[0]), math.ceil(level / math.log2(field.size))
    if not is_proved_mds(field, last):
        whole = LinearMap(field, last) if len(last) == structure.state else _completed_last(structure)
        if whole is None:
            raise Unsupported(
                "its last matrix must be some rows of a Cauchy matrix, of the matrix before it, or of one that "
                "commutes with the same rotation"
            )
        matrices = (*matrices, whole)
    kinds = {matrix_kind(each, least_rank) for each in matrices}
    if None in kinds or (powers and CIRCULANTS in kinds):
        circulants = "" if powers else ", or at most s × s circulant blocks of a prime size s and a high rank"
        raise Unsupported(
            "one of its matrices could hide a weakness that no search finds. Each must be a Cauchy matrix, an MDS "
            f"matrix of size 8 or less, or a Kronecker product of those{circulants}"
        )
    if has_characters(field, matrices[0].matrix):
        raise Unsupported("its first matrix acts like a Fourier transform, so the key's monomials fall into classes")
    if CIRCULANTS in kinds:
        _check_chains_follow_words(structure, least_rank)
    _check_added_directly(structure)
    return f"its matrices are {' or '.join(sorted(map(str, kinds)))}"


def _check_chains_follow_words(structure: CipherStructure, least_rank: int) -> None:
    """An author who orders each chain freely can line it up with whatever the circulants mix least."""
    matrices = mixing_layers(structure)
    for j, sbox in enumerate(structure.sboxes):
        outputs, inputs = chain_places(sbox) or [], own_inputs(sbox)
        sides = zip(matrices[j : j + 2], ([inputs[place] for place in outputs], outputs), strict=False)
        for side, (matrix, chain) in enumerate(sides):
            if matrix_kind(matrix, least_rank) == CIRCULANTS and not follows_rotation(matrix, chain, side):
                raise Unsupported(
                    f"beside blocks of circulants, chain {j + 1} must run word by word, or position by position"
                )


def _completed_last(structure: CipherStructure) -> LinearMap | None:
    """The columns of both matrices are taken in the order of their chains, which no relabelling changes."""
    before, last = (
        layer.state[:, chain_places(sbox) or slice(None)]
        for layer, sbox in zip(affine_layers(structure)[-2:], structure.sboxes[-2:], strict=True)
    )
    return completed(last, LinearMap(structure.field, before))


def _check_added_directly(structure: CipherStructure) -> None:
    """A matrix between the key or a constant and the state would be one more place to hide a weakness."""
    field, layers = structure.field, affine_layers(structure)

    def is_direct(added: Values, mixing: Values) -> bool:
        """Whether it is added element by element, before the layer's matrix or after it."""
        return not added.size or is_monomial(added) or is_monomial(divide(field, mixing, added))

    if not all(not layer.forms.size or is_monomial(layer.forms) for layer in layers):
        raise Unsupported("each entry of a diagonal must scale one element of the key, and not a sum of several")
    if not all(is_direct(layer.products, layer.state) for layer in layers[1:]):
        raise Unsupported("with powers, each round key must add one scaled key element to each element of the state")
    if not all(is_direct(layer.constants, layer.state if j else layer.products) for j, layer in enumerate(layers[:-1])):
        raise Unsupported("each drawn constant must be added element by element, before a layer's matrix or after it")
