import flint
import numpy as np
import pytest

from fhe_common.errors import InputError
from fhe_eval.backends.interface import polynomial_length
from fhe_eval.rings.ring import ring
from fhe_eval.rings.slot_transform import Correlation
from fhe_eval.rings.slots import SlotEncoder

AES, GF16, GF64 = 0x11B, 0x1100B, 2**64 + 0x1B
CASES = [
    *[(m, 2, 1, 0) for m in (3, 7, 9, 31, 105, 127, 255, 257, 1023, 4859, 5329, 30269, 131071)],
    *[(m, 2, r, 0) for m, r in [(31, 2), (73, 8), (315, 32), (4369, 8), (127, 59)]],
    *[(m, p, 1, 0) for m, p in [(4, 5), (6, 7), (8, 3), (16, 17), (64, 257), (90, 7), (91, 3), (720, 17), (4096, 3)]],
    *[
        (m, p, r, 0)
        for m, p, r in [(80, 3, 2), (242, 3, 20), (125, 251, 4), (128, 2**32 - 5, 1), (1024, 2**60 - 93, 1)]
    ],
    *[(m, 65537, 1, 0) for m in (2048, 10651, 65536, 131072)],
    *[(m, 2, 1, f) for m, f in [(31, 0b11), (5, 0b111), (15, 0x13), (63, 0b1011), (51, AES), (4369, AES), (257, GF16)]],
    *[
        (m, 2, 1, f)
        for m, f in [(641, GF64), (641, 0x10000008D), (1923, AES), (1201, 0x13), (28679, AES), (65535, GF16)]
    ],
]


def fold(coefficients, m, t):
    length = polynomial_length(m)
    blocks = np.array([*map(int, coefficients), *[0] * (2 * length - len(coefficients))]).reshape(2, length)
    return (blocks[0] + blocks[1] * (1 if m % 2 else -1)) % t


def product(a, b, m, t):
    return fold((flint.nmod_poly(a.tolist(), t) * flint.nmod_poly(b.tolist(), t)).coeffs(), m, t)


def substitute(a, k, m, t):
    image = np.zeros(m, dtype=np.int64)
    image[np.arange(len(a)) * (k % m) % m] = a
    return fold(image, m, t)


def slotwise_product(x, y, t, modulus):
    x, y = x.astype(object), y.astype(object)
    if not modulus:
        return (x * y % t).astype(np.uint64)
    n, total = modulus.bit_length() - 1, 0 * x
    for bit in range(n):
        total ^= x * (y >> bit & 1)
        x = x << 1
        x ^= (x >> n) * modulus
    return total.astype(np.uint64)


def draw(encoder, generator):
    return generator.integers(encoder.t**encoder.degree, size=encoder.labels.shape, dtype=np.uint64)


@pytest.mark.parametrize(("m", "p", "r", "modulus"), CASES)
def test_polynomial_arithmetic_acts_on_the_slots(m, p, r, modulus):
    found, t, degree = ring(m, p), p**r, max(1, modulus.bit_length() - 1)
    order = found.cycle_orders(degree)[-1]
    cycle = found.cycle(order, degree)
    encoder = SlotEncoder(found, r, modulus, cycle, order)
    assert encoder.lanes * order == found.slots
    generator = np.random.default_rng(m)
    x, y = draw(encoder, generator), draw(encoder, generator)
    a, b = encoder.encode(x), encoder.encode(y)
    assert a.dtype == np.int64 and a.shape == (polynomial_length(m),) and a.min() >= 0 and a.max() < t
    assert np.array_equal(encoder.decode(a), x)

    xy, ab = slotwise_product(x, y, t, modulus), product(a, b, m, t)
    assert np.array_equal(encoder.decode(ab), xy)
    cyclotomic = flint.nmod_poly(flint.fmpz_poly.cyclotomic(m), t)
    assert flint.nmod_poly(((encoder.encode(xy) - ab) % t).tolist(), t) % cyclotomic == 0
    multiple = product(fold(cyclotomic.coeffs(), m, t), generator.integers(t, size=len(a)), m, t)
    assert np.array_equal(encoder.decode((a + multiple) % t), x)

    for k in (1, order - 1):
        assert np.array_equal(encoder.decode(substitute(a, pow(cycle, k, m), m, t)), np.roll(x, -k, axis=1))
    assert np.array_equal(encoder.decode(substitute(a, p, m, t)), slotwise_product(x, x, t, modulus) if modulus else x)


@pytest.mark.parametrize(("m", "p", "modulus"), [(255, 2, 0), (255, 2, 0b111), (4369, 2, AES), (240, 7, 0)])
def test_every_cycle_length_rotates_its_lanes(m, p, modulus):
    found, degree = ring(m, p), max(1, modulus.bit_length() - 1)
    for order in found.cycle_orders(degree):
        encoder = SlotEncoder(found, 1, modulus, found.cycle(order, degree), order)
        x = draw(encoder, np.random.default_rng(order))
        assert np.array_equal(encoder.decode(substitute(encoder.encode(x), encoder.cycle, m, p)), np.roll(x, -1, 1))


@pytest.mark.parametrize(("m", "p", "r", "modulus"), [(31, 2, 1, 0), (51, 2, 1, AES), (32, 17, 2, 0), (73, 2, 8, 0)])
def test_constants_are_constant_polynomials(m, p, r, modulus):
    encoder = SlotEncoder(ring(m, p), r, modulus)
    values = np.full(encoder.labels.shape, p**r - 1, dtype=np.uint64)
    assert encoder.encode(values).tolist() == [p**r - 1] + [0] * (polynomial_length(m) - 1)
    assert np.array_equal(encoder.decode(encoder.encode(values)), values)


@pytest.mark.parametrize(("m", "p", "r"), [(257, 2, 8), (80, 3, 4)])
def test_decoding_is_right_modulo_lower_powers(m, p, r):
    encoder = SlotEncoder(ring(m, p), r)
    x = draw(encoder, np.random.default_rng(1))
    for t in (p**k for k in range(1, r)):
        assert np.array_equal(encoder.decode(encoder.encode(x) % t) % t, x % t)


@pytest.mark.parametrize(("m", "t"), [(262144, 65537), (130787, 65537), (65535, 2**32), (30269, 2**59)])
def test_the_largest_sums_are_exact(m, t):
    entry = t // 2 if t % 2 else int("0111111111111111" * 4, 2) % (t // 2)
    length, labels = polynomial_length(m), np.flatnonzero(np.gcd(np.arange(m), m) == 1)
    matrix = Correlation(np.full(m, entry), t, labels, length)
    assert set(matrix.over_units(np.full(len(labels), entry))) == {len(labels) * entry**2 % t}
    assert set(matrix.over_residues(np.full(length, entry))) == {length * entry**2 % t}


@pytest.mark.parametrize(
    ("m", "options", "cause"),
    [
        (255, {"modulus": 0x101}, "reducible"),
        (255, {"modulus": 0x1FF}, "reducible"),
        (31, {"modulus": AES}, "8 divides d"),
        (255, {"modulus": AES, "r": 2}, "r = 1"),
        (255, {"modulus": 1 << 65 | 1}, "degree"),
        (31, {"cycle": 3, "order": 3}, "does not rotate"),
        (31, {"cycle": 2, "order": 5}, "does not rotate"),
        (257, {"modulus": AES, "cycle": 3, "order": 16}, "does not rotate"),
    ],
)
def test_impossible_layouts(m, options, cause):
    with pytest.raises(InputError, match=cause):
        SlotEncoder(ring(m, 2), **options)


def test_values_of_the_wrong_shape_or_size():
    encoder = SlotEncoder(ring(31, 2))
    for values in (np.zeros(6), np.full((6, 1), 2)):
        with pytest.raises(ValueError, match="slot values"):
            encoder.encode(values)
