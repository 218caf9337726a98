"""The rings that words live over: GF(2), GF(2^n), GF(p) and Z_(2^k), with arithmetic on numpy arrays.

An element is an unsigned integer, held as a Python object in a wide Z_(2^k).
In GF(2^n) its bit i is the coefficient of X^i.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fhe_common.errors import InputError
from fhe_common.numbers import parse_integer

Values = NDArray[Any]  # of the domain's dtype; the last axis runs along a word

MAX_PRIME_BITS = 60
MAX_POWER_BITS = 256
NARROW_BITS = 32  # a product of two such numbers fits 64 bits
MAX_FIELD_DEGREE = 64
_TABLE_DEGREE = 16  # fields up to this degree multiply by logarithm tables
_LARGE_TABLE_DEGREE = 20  # and up to this degree, for large arrays only: such tables take a while to make
_SMALL_ARRAY = 2048  # up to this many products, numpy's cost per call outweighs its cost per element


@dataclass(frozen=True)
class Domain:
    """Z_(p^r), or for `modulus` > 0 the binary field that it defines. Made by the functions below."""

    p: int
    r: int = 1
    modulus: int = 0

    @property
    def degree(self) -> int:
        """The degree over the prime field."""
        return self.modulus.bit_length() - 1 if self.modulus else 1

    @cached_property
    def size(self) -> int:
        return int(self.p ** (self.r * self.degree))

    @property
    def bits(self) -> int:
        """The whole message bits that one element carries."""
        return self.size.bit_length() - 1

    @property
    def dtype(self) -> type[Any]:
        return np.uint8 if self.size == 2 else object if self.r > NARROW_BITS else np.uint64

    @property
    def is_binary(self) -> bool:
        """Whether addition is XOR."""
        return self.p == 2 and self.r == 1

    def __str__(self) -> str:
        if self.modulus:
            return f"GF(2^{self.degree})"
        return f"GF({self.p})" if self.r == 1 else f"Z_(2^{self.r})"

    def array(self, values: ArrayLike) -> Values:
        """Checked elements. Outside GF(2^n), a negative integer -a stands for the negative of a."""
        array = values if isinstance(values, np.ndarray) else np.array(values, dtype=object)
        if array.dtype.kind not in "iubO" or (
            array.dtype.kind == "O" and not all(isinstance(item, int | np.integer | np.bool_) for item in array.flat)
        ):
            raise InputError(f"elements of {self} are whole numbers, in rows of equal length")
        if array.size:
            low, high = int(array.min()), int(array.max())
            if high >= self.size or low < (0 if self.modulus else 1 - self.size):
                raise InputError(f"{high if high >= self.size else low} is not an element of {self}")
            if low < 0:
                array = array.astype(object) % self.size
        return np.asarray(np.frompyfunc(int, 1, 1)(array) if self.dtype is object else array).astype(self.dtype)

    def random(self, rng: np.random.Generator, shape: int | tuple[int, ...]) -> Values:
        if self.dtype is object:
            numbers = [int.from_bytes(rng.bytes(MAX_POWER_BITS // 8)) % self.size for _ in range(np.prod(shape))]
            return np.array(numbers, dtype=object).reshape(shape)
        values: Values = rng.integers(0, self.size, shape, dtype=np.uint64).astype(self.dtype)
        return values

    def add(self, a: Values, b: Values) -> Values:
        return a ^ b if self.is_binary else (a + b) % self.size

    def subtract(self, a: Values, b: Values) -> Values:
        return a ^ b if self.is_binary else (a + (self.size - b)) % self.size

    def multiply(self, a: Values, b: Values) -> Values:
        if self.size == 2:
            return a & b
        if self.p >> NARROW_BITS:
            return self._wide_multiply(a, b)
        if not self.modulus:
            product: Values = a * b % self.size
            return product
        if self.degree > _TABLE_DEGREE and max(np.size(a), np.size(b)) <= _SMALL_ARRAY:
            return self._all_bits_at_once(a, b)
        if self.degree > _LARGE_TABLE_DEGREE:
            return self._shift_and_add(a, b)
        logarithm, exponential = self._tables
        looked_up: Values = exponential[logarithm[a] + logarithm[b]]
        return looked_up

    def power(self, a: Values, exponent: int) -> Values:
        result = np.ones_like(a)
        for digit in bin(exponent)[2:]:
            result = self.multiply(result, result)
            if digit == "1":
                result = self.multiply(result, a)
        return result

    def frobenius(self, a: Values, k: int) -> Values:
        """a^(2^k) in GF(2^n)."""
        return _apply_tables(_frobenius_tables(self, k % self.degree), a)

    def inverse(self, a: Values) -> Values:
        """The inverse of each unit; in a field, 0 gives 0."""
        if self.modulus and self.degree <= _TABLE_DEGREE:
            logarithm, exponential = self._tables
            return np.where(a != 0, exponential[-logarithm[a] % (self.size - 1)], 0)
        units = self.size - 1 if self.r == 1 else self.size // 2
        return self.power(a, units - 1) if units > 1 else a

    def sum(self, a: Values) -> Values:
        """The sum along the last axis."""
        if self.p >> NARROW_BITS:
            high, low = (half.sum(axis=-1) % self.p for half in divmod(a, 2**NARROW_BITS))
            return self.add(self.multiply(high, np.array(2**NARROW_BITS, dtype=np.uint64)), low)
        total: Values = np.bitwise_xor.reduce(a, axis=-1) if self.is_binary else a.sum(axis=-1) % self.size
        return total

    def apply(self, matrix: Values, x: Values) -> Values:
        """matrix·x for each word in x. The matrix is (rows, columns), or has x's leading axis too."""
        if not self.modulus and matrix.shape[-1] * (self.size - 1) ** 2 < 2**53:
            real, words = matrix.astype(np.float64), x.astype(np.float64)
            product = words @ real.T if matrix.ndim == 2 else (real @ words[..., None])[..., 0]
            return (product.astype(np.uint64) % self.size).astype(self.dtype)
        if not matrix.size:
            return np.zeros((*x.shape[:-1], matrix.shape[-2]), self.dtype)
        if self.is_binary and matrix.ndim == 2:
            columns = np.ascontiguousarray(np.moveaxis(x, -1, 0), self.dtype)
            return np.stack([self._weighted_sum(columns[row != 0], row[row != 0]) for row in matrix], axis=-1)
        return np.stack([self.sum(self.multiply(matrix[..., i, :], x)) for i in range(matrix.shape[-2])], axis=-1)

    def _weighted_sum(self, terms: Values, weights: Values) -> Values:
        """In characteristic 2, along the first axis."""
        if (weights > 1).any():
            terms = self.multiply(terms, weights.reshape(-1, *[1] * (terms.ndim - 1)))
        total: Values = np.bitwise_xor.reduce(terms)
        return total

    def _wide_multiply(self, a: Values, b: Values) -> Values:
        """By halves of b. Each quotient has few enough bits for a double to find it within 1, and then the remainder
        is right in arithmetic modulo 2^64."""
        a, b = np.asarray(a, dtype=np.uint64), np.asarray(b, dtype=np.uint64)
        result = np.zeros(np.broadcast_shapes(a.shape, b.shape), dtype=np.uint64)
        with np.errstate(over="ignore"):
            for half in divmod(b, 2**30):
                quotient = ((result * 2.0**30 + a * half.astype(np.float64)) / self.p).astype(np.uint64)
                result = ((result << 30) + a * half - quotient * self.p + self.p) % self.p
        return result

    def _shift_and_add(self, a: Values, b: Values) -> Values:
        mask, low = np.uint64(self.size - 1), np.uint64(self.modulus - self.size)
        result = np.zeros(np.broadcast_shapes(np.shape(a), np.shape(b)), dtype=np.uint64)
        for bit in reversed(range(self.degree)):
            result = ((result << 1) & mask) ^ (result >> (self.degree - 1)) * low ^ ((b >> bit) & 1) * a
        return result

    def _all_bits_at_once(self, a: Values, b: Values) -> Values:
        shifts = np.arange(self.degree, dtype=np.uint64)
        terms = np.asarray(a)[..., None] * (np.asarray(b)[..., None] >> shifts & 1)
        low = np.bitwise_xor.reduce(terms << shifts, axis=-1) & np.uint64(self.size - 1)
        high = np.bitwise_xor.reduce(terms >> 1 >> shifts[::-1], axis=-1)
        product: Values = low ^ _apply_tables(self._reduction, high)
        return product

    @cached_property
    def _reduction(self) -> Values:
        """Multiplication by X^n."""
        return _linear_tables(self._shift_and_add(self.basis, np.array([self.modulus - self.size], dtype=np.uint64)))

    @property
    def basis(self) -> Values:
        """1, X, X^2, ... of GF(2^n)."""
        return np.uint64(1) << np.arange(self.degree, dtype=np.uint64)

    @cached_property
    def _tables(self) -> tuple[NDArray[np.intp], Values]:
        """Logarithms and powers of a generator. The logarithm of 0 points into a run of zeros."""
        units = self.size - 1
        for generator in range(2, self.size):
            powers, step = np.ones(1, dtype=np.uint64), np.array([generator], dtype=np.uint64)
            while len(powers) < units:
                powers = np.concatenate([powers, self._shift_and_add(powers, step)])
                step = self._shift_and_add(step, step)
            powers = powers[:units]
            if np.count_nonzero(powers == 1) == 1:
                break
        logarithm = np.full(self.size, 2 * units, dtype=np.intp)
        logarithm[powers] = np.arange(units)
        return logarithm, np.concatenate([powers, powers, np.zeros(2 * units + 1, dtype=np.uint64)])


def _linear_tables(images: Values) -> Values:
    """For the GF(2)-linear map with these images of the bits: row j holds the image of each value of byte j."""
    rows = np.pad(images, (0, -len(images) % 8)).reshape(-1, 1, 8)
    bits = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.uint64)
    tables: Values = np.bitwise_xor.reduce(rows * bits, axis=-1)
    return tables


def _apply_tables(tables: Values, a: Values) -> Values:
    places = np.arange(len(tables), dtype=np.uint64)
    image: Values = np.bitwise_xor.reduce(tables[places, np.asarray(a)[..., None] >> 8 * places & 255], axis=-1)
    return image


@cache
def _frobenius_tables(domain: Domain, k: int) -> Values:
    images = domain.frobenius(domain.basis, k - 1) if k else domain.basis
    return _linear_tables(domain.multiply(images, images) if k else images)


GF2 = Domain(2)


def prime_field(p: int) -> Domain:
    """GF(p)."""
    from flint import fmpz

    p = parse_integer(p, "a field's prime")
    if not 2 <= p < 2**MAX_PRIME_BITS or not fmpz(p).is_prime():
        raise InputError(f"a prime field needs a prime below 2^{MAX_PRIME_BITS}, not {p}")
    return Domain(p)


def is_irreducible(polynomial: int) -> bool:
    """Over GF(2), with bit i the coefficient of X^i."""
    from flint import nmod_poly

    factors = nmod_poly([polynomial >> i & 1 for i in range(polynomial.bit_length())], 2).factor()[1]
    return [count for _, count in factors] == [1]


@cache
def least_irreducible(degree: int) -> int:
    """The irreducible polynomial over GF(2) of this degree that is smallest as an integer."""
    return next(filter(is_irreducible, range(2**degree + 1, 2 ** (degree + 1), 2)))


@cache
def binary_field(modulus: int) -> Domain:
    """GF(2^n), from an irreducible polynomial whose bit i is the coefficient of X^i: 0x11B for the field of AES."""
    modulus = parse_integer(modulus, "a field's modulus")
    degree = modulus.bit_length() - 1
    if modulus < 0 or not 2 <= degree <= MAX_FIELD_DEGREE:
        raise InputError(f"a binary field needs a modulus of degree 2 to {MAX_FIELD_DEGREE}, such as 0x11B")
    if not is_irreducible(modulus):
        raise InputError(f"the modulus {modulus:#x} is reducible, so it defines no field")
    return Domain(2, modulus=modulus)


def field_of_size(size: int) -> Domain:
    """GF(p), or GF(2^n) by the least irreducible polynomial."""
    degree = size.bit_length() - 1
    if 2 <= degree <= MAX_FIELD_DEGREE and size == 2**degree:
        return binary_field(least_irreducible(degree))
    try:
        return GF2 if size == 2 else prime_field(size)
    except InputError:
        raise InputError(
            f"the size of a field must be a prime below 2^{MAX_PRIME_BITS} or a power of 2 up to "
            f"2^{MAX_FIELD_DEGREE}, such as 2, 2^16 or 65537; not {str(size)[:40]}"
        ) from None


def integers(bits: int) -> Domain:
    """Z_(2^bits)."""
    bits = parse_integer(bits, "the number of bits")
    if not 1 <= bits <= MAX_POWER_BITS:
        raise InputError(f"integers modulo 2^k need k from 1 to {MAX_POWER_BITS}, not {bits}")
    return Domain(2, r=bits)
