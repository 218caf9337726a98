"""Subrings, against exact arithmetic modulo Φ_m."""

import math

import flint
import numpy as np
import pytest

from fhe_common.errors import InputError
from fhe_eval.rings.ring import ring
from fhe_eval.rings.slots import SlotEncoder

AES = 0x11B


def as_polynomial(coefficients, m, fixed, t):
    """Σ coefficient·period, reduced modulo Φ_m."""
    subgroup = {pow(fixed, e, m) for e in range(m)}
    cosets = sorted({tuple(sorted(u * x % m for x in subgroup)) for u in range(m) if math.gcd(u, m) == 1})
    spread = [0] * m
    for coefficient, coset in zip(coefficients.tolist(), cosets, strict=True):
        for u in coset:
            spread[u] = coefficient
    return flint.nmod_poly(spread, t) % flint.nmod_poly(flint.fmpz_poly.cyclotomic(m), t)


@pytest.mark.parametrize(
    ("m", "p", "r", "k", "modulus"),
    [
        *[(m, 2, 1, 1, 0) for m in (3, 7, 31, 105, 127, 255, 257, 1023, 1365)],
        *[(73, 2, 8, 1, 0), (341, 2, 59, 1, 0), (91, 3, 2, 1, 0), (307, 17, 1, 1, 0), (195, 65537, 1, 1, 0)],
        *[(257, 2, 1, 8, AES), (771, 2, 1, 8, AES), (255, 2, 1, 8, AES), (273, 2, 1, 4, 0x13)],
        *[(257, 2, 1, 8, 0b111), (273, 2, 1, 3, 0)],
    ],
)
def test_an_element_is_the_cyclotomic_one_with_the_same_slots(m, p, r, k, modulus):
    sub, t, degree = ring(m, p, k), p**r, max(1, modulus.bit_length() - 1)
    assert sub.cycle_orders(degree) == ring(m, p).cycle_orders(degree)
    length = sub.cycle_orders(degree)[-1]
    encoder, whole = (SlotEncoder(on, r, modulus, sub.cycle(length, degree), length) for on in (sub, ring(m, p)))
    cyclotomic = flint.nmod_poly(flint.fmpz_poly.cyclotomic(m), t)
    drawn = np.random.default_rng(m).integers(t**degree, size=encoder.labels.shape, dtype=np.uint64)
    for values in (drawn, np.full_like(drawn, t - 1)):
        element = encoder.encode(values)
        assert element.shape == (sub.dimension,) and element.min() >= 0 and element.max() < t
        assert as_polynomial(element, m, p**k, t) == flint.nmod_poly(whole.encode(values).tolist(), t) % cyclotomic
        assert np.array_equal(encoder.decode(element), values)


@pytest.mark.parametrize(
    ("m", "k", "slots", "dimension"), [(524287, 1, 27594, 27594), (1427953, 1, 30240, 30240), (172961, 8, 3584, 28672)]
)
def test_sizes(m, k, slots, dimension):
    assert (ring(m, 2, k).slots, ring(m, 2, k).dimension) == (slots, dimension)


@pytest.mark.parametrize(
    ("m", "p", "k", "cause"),
    [(63, 2, 1, "square factor"), (10, 3, 1, "odd m"), (31, 2, 8, "degree 5"), (2**22 + 1, 2, 1, "out of range")],
)
def test_refusals(m, p, k, cause):
    with pytest.raises(InputError, match=cause):
        ring(m, p, k)
