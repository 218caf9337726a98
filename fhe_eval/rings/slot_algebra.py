"""One slot of Z_t[X]/Φ_m: its factor of Φ_m, its idempotent, and a normal basis of a binary subfield.

Let ζ be a root of the factor. Modulo X^m - 1, the polynomial that is x at ζ and 0 at every root of unity not conjugate
to ζ has the coefficients Tr(x·ζ^-i)/m. A polynomial whose coefficients are constant on the orbits of i -> i·p^n takes
all its values in GF(p^n). The random choices below are seeded, so a ring always gets the same slots.
"""

import random
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import flint
import numpy as np

from fhe_common.numbers import factor
from fhe_eval.rings import unit_group
from fhe_eval.rings.ring import Ring
from fhe_eval.rings.unit_group import Integers

_SMALL_DEGREE = 128  # up to here building GF(p^d) is quicker than splitting Φ_m


def coefficients(numbers: Iterable[Any], length: int) -> Integers:
    values = np.fromiter(map(int, numbers), dtype=np.int64)
    return np.pad(values, (0, length - len(values)))


def _matrix(rows: flint.nmod_mat) -> Integers:
    return coefficients(rows.entries(), rows.nrows() * rows.ncols()).reshape(rows.nrows(), -1)


def cyclic_product(a: Integers, b: Integers, t: int) -> Integers:
    product = flint.nmod_poly(a.tolist(), t) * flint.nmod_poly(b.tolist(), t)
    folded: Integers = coefficients(product.coeffs(), 2 * len(a)).reshape(2, -1).sum(axis=0) % t
    return folded


def _subfield_elements(ring: Ring, degree: int) -> Iterator[flint.nmod_poly]:
    """Random polynomials with a value of GF(p^degree) in every slot."""
    minima = unit_group.orbit_minima(np.arange(ring.m), ring.p**degree, ring.order // degree)
    generator = np.random.default_rng(0)
    while True:
        yield flint.nmod_poly(generator.integers(ring.p, size=ring.m)[minima].tolist(), ring.p)


def _factor_from_field(ring: Ring) -> flint.nmod_poly:
    """The minimal polynomial of an element of order m in GF(p^d)."""
    m, p, d = ring.m, ring.p, ring.order
    field, generator = flint.fq_default_ctx(p, d, fq_type="FQ_NMOD"), random.Random(0)
    while True:
        root = field(flint.fmpz_poly([generator.randrange(p) for _ in range(d)])) ** ((p**d - 1) // m)
        if not root.is_zero() and not any((root ** (m // prime)).is_one() for prime, _ in factor(m)):
            times_root = [
                coefficients((root * field(flint.fmpz_poly([0] * k + [1]))).to_list(), d).tolist() for k in range(d)
            ]
            return flint.nmod_mat(times_root, p).charpoly()


def _factor_by_splitting(ring: Ring) -> flint.nmod_poly:
    """Cantor and Zassenhaus's splitting, following only the smaller part."""
    p = ring.p
    factor = flint.nmod_poly(flint.fmpz_poly.cyclotomic(ring.m), p)
    elements = _subfield_elements(ring, 1)
    while factor.degree() > ring.order:
        part = factor.gcd((next(elements) % factor).pow_mod(p // 2, factor) - 1)
        if 0 < part.degree() < factor.degree():
            factor = part if 2 * part.degree() <= factor.degree() else factor // part
    return factor


def slot_factor(ring: Ring) -> flint.nmod_poly:
    """One irreducible factor of Φ_m modulo p."""
    return _factor_from_field(ring) if ring.order <= _SMALL_DEGREE else _factor_by_splitting(ring)


def idempotent(ring: Ring, factor: flint.nmod_poly, r: int) -> Integers:
    """The polynomial modulo (X^m - 1, p^r) that is 1 in the factor's slot and 0 elsewhere."""
    m, t = ring.m, ring.p**r
    series = factor.derivative().reverse(ring.order - 1) * pow(
        m, -1, ring.p
    )  # over the reversed factor: Σ Tr(ζ^i)·X^i/m
    traces = coefficients(series.mul_low(factor.reverse().inverse_series_trunc(m), m).coeffs(), m)
    e: Integers = traces[-np.arange(m)]
    for _ in range((r - 1).bit_length()):  # e -> 3e² - 2e³ doubles the precision
        square = cyclic_product(e, e, t)
        e = (3 * square - 2 * cyclic_product(square, e, t)) % t
    return e


def binary_polynomial(bits: int) -> flint.nmod_poly:
    return flint.nmod_poly([bits >> k & 1 for k in range(bits.bit_length())], 2)


class NormalBasis(NamedTuple):
    """The conjugates θ^(2^b) of an element θ of a slot, as a basis of a subfield GF(2)[Y]/modulus."""

    element: Integers  # the polynomial modulo X^m - 1 that is θ in the slot and 0 elsewhere
    to_powers: Integers  # row b holds θ^(2^b) in the basis 1, Y, Y², ...
    from_powers: Integers  # the inverse matrix


def normal_basis(ring: Ring, factor: flint.nmod_poly, one: Integers, modulus: int) -> NormalBasis:
    """Draw θ until it is normal, and identify it with a root of its minimal polynomial. `one` is the idempotent."""
    n = modulus.bit_length() - 1
    binary = flint.fmpz_mod_poly_ctx(2)
    field = flint.fq_default_ctx(modulus=binary([modulus >> k & 1 for k in range(n + 1)]), fq_type="FQ_NMOD")
    elements = _subfield_elements(ring, n)
    while True:
        theta = next(elements) % factor
        powers = np.array([coefficients(theta.pow_mod(k, factor).coeffs(), ring.order) for k in range(n + 1)])
        relations, count = flint.nmod_mat(powers.T.tolist(), 2).nullspace()
        if count > 1:  # θ lies in a smaller field
            continue
        minimal = flint.fq_default_poly_ctx(field)(_matrix(relations)[:, 0].tolist())
        root = min((root for root, _ in minimal.roots()), key=lambda root: root.to_list())
        basis = flint.nmod_mat([coefficients((root ** (1 << b)).to_list(), n).tolist() for b in range(n)], 2)
        if basis.rank() == n:
            element = cyclic_product(one, coefficients(theta.coeffs(), ring.order), 2)
            return NormalBasis(element, _matrix(basis), _matrix(basis.inv()))


def coordinate_table(ring: Ring, one: Integers, element: Integers, n: int, t: int) -> Integers:
    """λ(ζ^i) for each i, where λ is a linear form on the slot that is 1 at θ and 0 at its n - 1 other conjugates.

    λ is a combination of the first d coefficients of a value's polynomial. Those of ζ^i are the idempotent's, shifted.
    """
    m, p = ring.m, ring.p
    places = np.arange(m)
    if n == 1:
        k = int(np.flatnonzero(element % p)[0])
        scaled: Integers = (one[k - places].astype(object) * pow(int(element[k]), -1, t) % t).astype(np.int64)
        return scaled
    system = [[*element[places[: ring.order] * pow(p, -b, m) % m].tolist(), int(b == 0)] for b in range(n)]
    solved = _matrix(flint.nmod_mat(system, p).rref()[0])
    table: Integers = np.sum([one[row.argmax() - places] for row in solved if row[-1]], axis=0) % p
    return table
