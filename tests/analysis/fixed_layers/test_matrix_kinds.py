"""The kinds of matrix are recognised in any order, and nothing else is."""

import itertools
from functools import reduce

import numpy as np
import pytest

from analysis.checks import analyze
from analysis.fixed_layers.circulants import completed
from analysis.fixed_layers.matrix_kinds import has_characters, matrix_kind
from analysis.layers.spreading import LinearMap
from ciphers.model.linalg import circulant, invert, is_invertible, is_monomial
from explorer import binary_field, load_design, prime_field
from tests.analysis.fixed_layers.generators import P, cauchy, circulant_blocks, mixing
from tests.analysis.verdict.spellings import respelt

FIELD, BINARY = prime_field(P), binary_field(0x1100B)
PRODUCT, CIRCULANTS = "Kronecker products of MDS matrices", "blocks of circulants of prime size"


def kronecker(field, *factors):
    def product(a, b):
        return field.multiply(a[:, None, :, None], b[None, :, None, :]).reshape(len(a) * len(b), -1)

    return reduce(product, map(field.array, factors))


def shuffled(matrix, seed):
    rng = np.random.default_rng(seed)
    return matrix[np.ix_(rng.permutation(len(matrix)), rng.permutation(len(matrix)))]


def nearly_sparse(rank):
    """A circulant of size 419 that is the identity plus this rank. Modulo 839, the number 4 has the order 419."""
    return circulant([(i == 0) + sum(pow(4, k * i, 839) for k in range(1, rank + 1)) for i in range(419)]) % 839


def band(s, width):
    """A circulant with a run of random entries, if its positions are taken in steps of 7."""
    row = np.zeros(s, np.uint64)
    row[7 * np.arange(width) % s] = FIELD.random(np.random.default_rng(width), width)
    return FIELD.array(circulant(row))


def with_flat_block():
    matrix = circulant_blocks(FIELD, 23, 2)
    matrix[:23, 23:] = 1
    return matrix


@pytest.mark.parametrize(
    ("field", "matrix", "kind"),
    [
        (FIELD, cauchy(FIELD, 30), "MDS"),
        (FIELD, mixing((6,)), "MDS"),
        (FIELD, mixing((4, 4)), PRODUCT),
        (FIELD, mixing((2, 2, 3, 3)), PRODUCT),
        (FIELD, mixing((4, 6, 6)), PRODUCT),
        (BINARY, kronecker(BINARY, cauchy(BINARY, 11), cauchy(BINARY, 3)), PRODUCT),
        (FIELD, circulant_blocks(FIELD, 23, 3), CIRCULANTS),
        (BINARY, circulant_blocks(prime_field(2), 29, 4), CIRCULANTS),
        (FIELD, FIELD.random(np.random.default_rng(0), (23, 23)), None),
        (FIELD, np.kron(circulant([2, 1, 1, 1]), mixing((4,))), None),
        (FIELD, circulant_blocks(FIELD, 24, 2), None),
        (FIELD, circulant_blocks(FIELD, 5, 6), None),
        (FIELD, with_flat_block(), None),
        (FIELD, band(53, 6), None),
        (FIELD, invert(FIELD, band(53, 3)), None),
        (FIELD, FIELD.apply(invert(FIELD, band(53, 4)), band(53, 3).T), None),
        (prime_field(839), nearly_sparse(3), None),
    ],
)
def test_the_kind_does_not_depend_on_the_order_and_ends_with_one_changed_entry(field, matrix, kind):
    matrix = field.array(matrix)
    for each in (matrix, shuffled(matrix, 1), shuffled(matrix, 2)):
        assert matrix_kind(LinearMap(field, each), 8) == kind
    if len(matrix) > 8:
        matrix[3, 5] = 1234
        assert matrix_kind(LinearMap(field, matrix), 8) is None


def test_a_truncated_matrix_is_completed_only_to_what_it_was_cut_from():
    before, own = (circulant_blocks(FIELD, 23, 2, seed) for seed in (0, 1))
    found = completed(own[:36], LinearMap(FIELD, before))
    assert sorted(found.matrix.tolist()) == sorted(own.tolist())
    assert completed(own[:36, ::-1], LinearMap(FIELD, before)) is not None  # A reflection keeps the rotations.
    own[0, 0] += 1
    assert completed(own[:36], LinearMap(FIELD, before)) is None


def test_characters_are_found_wherever_brute_force_finds_a_scaling():
    field, rng, found = prime_field(5), np.random.default_rng(0), 0
    scalings = field.array([(1, *rest) for rest in itertools.product(range(1, 5), repeat=3)][1:])
    hadamard = field.array([[1, 1], [1, 4]])
    for trial in range(60):
        matrix = field.array(rng.integers(1, 5, (4, 4) if trial % 2 else (2, 2)))
        matrix = matrix if trial % 2 else shuffled(kronecker(field, hadamard, matrix), trial)
        if is_invertible(field, matrix):
            back = invert(field, matrix).T
            exists = any(is_monomial(field.apply(back, field.multiply(matrix, each))) for each in scalings)
            assert has_characters(field, matrix) or not exists
            found += exists
    assert found > 10 and not has_characters(FIELD, FIELD.array(mixing((4, 6, 6))))


@pytest.mark.parametrize(
    "name",
    [
        "hera-5",
        "structure:nonlinear=products,linear=tensor,s=27,b=1,rounds=7,loading=diagonal,output=truncate,field=65537",
        "structure:nonlinear=squares,linear=fixed-parity,s=23,b=2,rounds=6,loading=diagonal,output=truncate,field=65537",
    ],
)
def test_another_spelling_meets_the_premises_too(name):
    (found,) = analyze(respelt(load_design(name), 0), ["fixed-layer-premises"]).findings
    assert found.value is True, found.note
