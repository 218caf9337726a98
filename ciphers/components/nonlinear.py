"""Parts that several ciphers share."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ciphers.model.domain import Domain, Values, prime_field
from ciphers.model.linalg import conjugates, divide, has_full_rank
from ciphers.model.trace import Description, Tracer, Word, total
from fhe_common.errors import InputError
from fhe_common.numbers import parse_integer

MAX_TABLE_ENTRIES = 2**10


def chi(x: Word) -> Word:
    """χ(x)[i] = x[i] + x[i+2] + x[i+1]·x[i+2]: over GF(2), a bijection on words of odd length."""
    ahead = x.rot(2)
    return x + ahead + x.rot(1) * ahead


def chi_keystream(n: int, rounds: int, layer: Callable[[Tracer, Word, int], Word]) -> Description:
    """Rasta's construction: χ between the layers 0 to `rounds`, on the key, which is added again at the end."""

    def keystream(c: Tracer) -> Word:
        x = key = c.key(n)
        for j in c.rounds(rounds):
            x = layer(c, x, j)
            with c.sbox("chi"):
                x = chi(x)
        return layer(c, x, rounds) + key

    return keystream


def drawn_affine(c: Tracer, x: Word, j: int, invertible: bool = True) -> Word:
    with c.linear("affine"):
        return c.drawn_matrix(f"matrix{j}", len(x), len(x), invertible) @ x + c.drawn(f"constant{j}", len(x))


def square_feistel(x: Word) -> Word:
    """y[0] = x[0], and y[i] = x[i] + x[i-1]^2."""
    return x + (x**2).rot(-1) * ([0] + [1] * (len(x) - 1))


def check_chi_length(name: str, n: int) -> None:
    if n % 2 == 0:
        raise InputError(f"{name} must be odd, since χ is not a bijection on {n} bits; try {n - 1} or {n + 1}")


def product(words: Iterable[Word]) -> Word:
    """The product of one or more words, as a balanced tree."""
    factors = list(words)
    half = len(factors) // 2
    return product(factors[:half]) * product(factors[half:]) if half else factors[0]


def normal_form(truth: Values) -> Values:
    """The Möbius transform: the coefficients of Boolean functions, from their truth tables along the last axis."""
    form = truth.copy()
    for bit in range(truth.shape[-1].bit_length() - 1):
        halves = form.reshape(*truth.shape[:-1], -1, 2, 1 << bit)
        halves[..., 1, :] ^= halves[..., 0, :]
    return form


def lookup(table: Sequence[int], bits: Sequence[Word]) -> list[Word]:
    """An S-box given by its table, computed from its polynomial at the least depth.

    `bits` are the digits of the index, the most significant first, and the result those of the entry. Each is a word
    over one field, with an element for each S-box of the layer: `interleave(lookup(table, state.deal(4)))` over GF(2),
    or `lookup(table, [state])[0]` for a table on the elements of a larger field.
    """
    digits = list(bits)
    if not digits or not all(isinstance(digit, Word) for digit in digits) or digits[0].domain.r > 1:
        raise InputError("lookup takes a list of words over a field")
    field, n, entries = digits[0].domain, len(digits), [parse_integer(entry, "a table's entry") for entry in table]
    q = field.size
    if q**n > MAX_TABLE_ENTRIES:
        raise InputError(
            f"a table on {n} elements of {field} would have over {MAX_TABLE_ENTRIES} entries; "
            "to apply one to each element of x, write lookup(table, [x])[0]"
        )
    if len(entries) != q**n or min(entries) < 0:
        raise InputError(f"a table on {n} elements of {field} has {q**n} entries, none negative; not {len(entries)}")

    def factors(u: int) -> tuple[tuple[int, int], ...]:
        """The monomial whose exponents are the digits of u, as pairs (i, k) that stand for digits[i]^(p^k)."""
        exponents = enumerate(u // q**place % q for place in reversed(range(n)))
        places = range(field.degree)
        return tuple((i, k) for i, e in exponents for k in places for _ in range(e // field.p**k % field.p))

    @cache
    def monomial(parts: tuple[tuple[int, int], ...]) -> Word:
        half = len(parts) // 2
        return monomial(parts[:half]) * monomial(parts[half:]) if half else digits[parts[0][0]].frobenius(parts[0][1])

    def output(place: int) -> Word:
        constant, *form = map(int, _polynomial(field, field.array([entry // q**place % q for entry in entries]), n))
        terms = [monomial(factors(u)) * coefficient for u, coefficient in enumerate(form, 1) if coefficient]
        return total(terms or [digits[0] * 0]) + constant

    width = next(width for width in itertools.count(1) if max(entries) < q**width)
    return [output(place) for place in reversed(range(width))]


def _polynomial(field: Domain, values: Values, n: int) -> Values:
    """The coefficients of a function of n elements, from its table. In one variable they are f(0), and then for each
    k > 0 minus the sum of f(a)·a^(q-1-k)."""
    if field.size == 2:
        return normal_form(values)
    elements = field.array(range(field.size))
    minus_one = field.subtract(np.zeros_like(elements), np.ones_like(elements))
    powers = list(itertools.accumulate([elements] * (field.size - 2), field.multiply, initial=minus_one))
    transform = np.array([elements == 0, *reversed(powers)], dtype=field.dtype)
    for _ in range(n):
        values = field.apply(transform, values.reshape(-1, field.size)).T.ravel()
    return values


@dataclass(frozen=True)
class Affine:
    """The map x -> constant + the sum of terms[k]·x^(2^k) on GF(2^n). Every GF(2)-affine map has this form."""

    field: Domain
    terms: Mapping[int, int]
    constant: int = 0

    @classmethod
    def through(cls, field: Domain, inputs: Values, outputs: Values, constant: int = 0) -> "Affine":
        """The map whose linear part sends a basis, `inputs`, to `outputs`."""
        coefficients = divide(field, conjugates(field, inputs), outputs[:, None])[:, 0]
        return cls(field, {k: int(a) for k, a in enumerate(coefficients) if a}, constant)

    def __call__(self, x: Word) -> Word:
        return total(a * x.frobenius(k) for k, a in self.terms.items()) + self.constant

    def linear_part(self, x: Values) -> Values:
        coefficients = self.field.array(list(self.terms.values()))
        powers = np.stack([self.field.frobenius(x, k) for k in self.terms], axis=-1)
        return self.field.sum(self.field.multiply(powers, coefficients))

    @property
    def is_bijection(self) -> bool:
        return has_full_rank(self.linear_part(self.field.basis)[:, None] & self.field.basis != 0)

    @cached_property
    def inverse(self) -> "Affine":
        linear = Affine.through(self.field, self.linear_part(self.field.basis), self.field.basis)
        return Affine(self.field, linear.terms, int(linear.linear_part(self.field.array([self.constant]))[0]))


def bits_of(number: int, count: int) -> list[int]:
    """The low `count` bits, most significant first."""
    return [int(number) >> i & 1 for i in reversed(range(count))]


def secret_product(c: Tracer, rows: int, columns: int) -> Word:
    """a·S, where the key is the matrix S row by row, and the vector "a" is drawn."""
    key, a = c.key(rows * columns), c.drawn("a", rows)
    with c.linear("a·S"):
        return total(row * a[np.full(columns, i)] for i, row in enumerate(key.split(rows)))


def cubing_field(p: int) -> Domain:
    """GF(p), for a cipher that needs x -> x^3 to be a bijection."""
    if p % 3 != 2 or p == 2:
        raise InputError(f"p must be an odd prime with p mod 3 = 2, so that cubing is a bijection; not {p}")
    return prime_field(p)
