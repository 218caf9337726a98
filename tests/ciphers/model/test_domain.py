"""Arithmetic and linear algebra against python-flint and Python's integers."""

import flint
import numpy as np
import pytest

from ciphers.components.nonlinear import Affine
from ciphers.model.domain import GF2, binary_field, integers, least_irreducible, prime_field
from ciphers.model.linalg import has_full_rank, invert, kernel, multiplication_matrices, rank, reduced, solve
from fhe_common.errors import InputError


def polynomial(number):
    return flint.nmod_poly([int(number) >> i & 1 for i in range(int(number).bit_length())], 2)


def number(poly):
    return sum(int(c) << i for i, c in enumerate(poly.coeffs()))


def samples(domain, count, seed):
    values = domain.random(np.random.default_rng(seed), count)
    values[:3] = [domain.size - 1, seed % 2, 1]
    return values


@pytest.mark.parametrize("count", [40, 2100])  # the two ways to multiply in a large field
@pytest.mark.parametrize("degree", [2, 3, 8, 16, 17, 20, 28, 63, 64])
def test_binary_fields(degree, count):
    field = binary_field(least_irreducible(degree))
    modulus, a, b = polynomial(field.modulus), samples(field, count, 0), samples(field, count, 1)
    pairs = list(zip(map(polynomial, a[:40]), map(polynomial, b[:40]), strict=True))
    assert field.multiply(a, b)[:40].tolist() == [number(x * y % modulus) for x, y in pairs]
    assert field.power(a, 11)[:40].tolist() == [number(x**11 % modulus) for x, _ in pairs]
    for k in (1, degree - 1):
        assert field.frobenius(a, k)[:40].tolist() == [number(x.pow_mod(2**k, modulus)) for x, _ in pairs]
    assert np.array_equal(field.multiply(a[:40], field.inverse(a[:40])), a[:40] != 0)


def test_a_dense_modulus():
    modulus = next(m for m in range(2**65 - 1, 2**64, -2) if [e for _, e in polynomial(m).factor()[1]] == [1])
    field = binary_field(modulus)
    a, b = samples(field, 20, 0), samples(field, 20, 1)
    expected = [number(polynomial(x) * polynomial(y) % polynomial(modulus)) for x, y in zip(a, b, strict=True)]
    assert field.multiply(a, b).tolist() == expected


PRIMES = (2, 3, 65537, 2**31 - 1, 2**32 - 5, 2**32 + 15, 8088322049, 1096486890805657601, 2**60 - 93)


@pytest.mark.parametrize("domain", [*map(prime_field, PRIMES), *map(integers, (2, 32, 33, 64, 128))], ids=str)
def test_integer_rings(domain):
    a, b, q = samples(domain, 36, 0), samples(domain, 36, 1), domain.size
    x, y = a.astype(object), b.astype(object)
    assert np.array_equal(domain.add(a, b), (x + y) % q)
    assert np.array_equal(domain.subtract(a, b), (x - y) % q)
    assert np.array_equal(domain.multiply(a, b), x * y % q)
    assert np.array_equal(domain.power(a, 7), x**7 % q)
    assert np.array_equal(domain.apply(a.reshape(4, 9), b.reshape(4, 9)), y.reshape(4, 9) @ x.reshape(4, 9).T % q)
    assert domain.sum(domain.array([-1] * 1000)) == -1000 % q


@pytest.mark.parametrize("p", PRIMES[4:])
def test_products_next_to_a_multiple_of_a_large_prime(p):
    field = prime_field(p)
    a = samples(field, 2000, 1)
    for product in (1, p - 1):
        b = field.array([product * pow(int(x), -1, p) % p for x in a])
        assert set(field.multiply(a, b).tolist()) == {product}


@pytest.mark.parametrize(
    ("make", "value"),
    [(prime_field, 15), (prime_field, 2**61 - 1), (binary_field, 0x101), (binary_field, 3), (integers, 257)],
)
def test_bad_domains(make, value):
    with pytest.raises(InputError):
        make(value)


@pytest.mark.parametrize("shape", [(1, 1), (9, 9), (16, 16), (10, 8), (8, 10)])
def test_rank_over_gf2(shape):
    matrices = GF2.random(np.random.default_rng(0), (60, *shape))
    expected = [flint.nmod_mat(m.tolist(), 2).rank() == min(shape) for m in matrices]
    assert [has_full_rank(m) for m in matrices] == expected
    assert len(set(expected)) == 2


@pytest.mark.parametrize("p", [2, 3, 65537, 2**60 - 93])
def test_inverses(p):
    field = prime_field(p)
    for matrix in field.random(np.random.default_rng(0), (20, 5, 5)):
        reference = flint.nmod_mat(matrix.tolist(), p)
        if reference.rank() < 5:
            assert solve(field, matrix, matrix) is None
        else:
            assert flint.nmod_mat(invert(field, matrix).tolist(), p) == reference.inv()


@pytest.mark.parametrize("p", [17, 2**60 - 93])
def test_multiplication_matrices(p):
    field, wrap = prime_field(p), p // 2
    a, x = field.random(np.random.default_rng(0), (2, 4))
    expected = flint.nmod_poly(a.tolist(), p) * flint.nmod_poly(x.tolist(), p) % flint.nmod_poly([-wrap, 0, 0, 0, 1], p)
    assert flint.nmod_poly(field.apply(multiplication_matrices(a, wrap, p), x).tolist(), p) == expected


def test_affine_maps_by_brute_force():
    field = binary_field(0x13)
    everything = field.array(range(16))
    for a in range(1, 16):
        affine = Affine(field, {0: a, 2: 1}, 7)
        images = affine.linear_part(everything) ^ 7
        assert affine.is_bijection == (len(set(images.tolist())) == 16)
        if affine.is_bijection:
            assert np.array_equal(affine.inverse.linear_part(images) ^ affine.inverse.constant, everything)


@pytest.mark.parametrize("field", [GF2, prime_field(3), binary_field(0b111)], ids=str)
@pytest.mark.parametrize("shape", [(4, 6), (6, 4), (5, 5), (1, 3)])
def test_rank_kernel_and_echelon_form_against_listing_every_vector(field, shape):
    vectors = np.array(list(np.ndindex(*[field.size] * shape[1])), field.dtype)
    rng = np.random.default_rng(0)
    for matrix in field.random(rng, (12, *shape)) * (rng.random((12, *shape)) < 0.6):
        zeros = np.count_nonzero(~field.apply(matrix, vectors).any(axis=1))
        basis, (pivots, rows) = kernel(field, matrix), reduced(field, matrix)
        assert field.size ** len(basis) == zeros == field.size ** (shape[1] - rank(field, matrix))
        assert rank(field, basis) == len(basis) and not field.apply(matrix, basis).any()
        assert np.array_equal(rows[:, pivots], np.eye(len(pivots))) and (rows != 0).argmax(axis=1).tolist() == pivots
        assert rank(field, np.vstack([matrix, rows])) == len(pivots)


@pytest.mark.parametrize("degree", [3, 8, 12, 16, 20, 64])
def test_the_echelon_form_of_many_rows_is_the_one_that_they_were_mixed_from(degree):
    """With this many rows, the multiples of each pivot come from tables."""
    field, rng = binary_field(least_irreducible(degree)), np.random.default_rng(degree)
    pivots = [0, 1, 4, 5, 9]
    form = field.random(rng, (len(pivots), 12)) * (np.arange(12) > np.array(pivots)[:, None])
    form[:, pivots] = np.eye(len(pivots), dtype=field.dtype)
    matrix = field.apply(form.T, field.random(rng, (300, len(pivots))))
    found, rows = reduced(field, matrix)
    assert found == pivots and (rows == form).all() and rank(field, matrix) == rank(field, matrix.T) == len(pivots)
