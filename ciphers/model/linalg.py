"""Linear algebra over the fields that ciphers use: ranks, kernels, echelon forms and inverses.

Over GF(2) a vector is packed into a Python integer or into machine words, because FLINT spends a word on each bit.
Over GF(p) the work is FLINT's. Over GF(2^n), and for stacks of small matrices, it is done on NumPy arrays.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ciphers.model.domain import Domain, Values

if TYPE_CHECKING:
    from flint import nmod_mat

_ROWS_AT_ONCE = 128  # Rows are updated in batches that stay in the cache.


def set_bits(number: int) -> Iterator[int]:
    """The places of the number's set bits, the lowest first."""
    while number:
        yield (number & -number).bit_length() - 1
        number &= number - 1


def to_digits(field: Domain, x: Values) -> Values:
    """The elements along the last axis, each replaced by its coordinates over the prime field, the lowest first."""
    if not field.modulus:
        return x
    return (x[..., None] >> np.arange(field.degree, dtype=np.uint64) & 1).reshape(*x.shape[:-1], -1)


def from_digits(field: Domain, x: Values) -> Values:
    """The inverse of `to_digits`."""
    if field.modulus:
        x = (x.astype(np.uint64).reshape(*x.shape[:-1], -1, field.degree) * field.basis).sum(axis=-1)
    return x.astype(field.dtype)


def pack(bits: Values) -> Values:
    """The bits along the last axis as 64-bit words, the lowest bit first, padded with zeros."""
    packed = np.zeros((*bits.shape[:-1], -(-bits.shape[-1] // 64) * 8), np.uint8)
    packed[..., : -(-bits.shape[-1] // 8)] = np.packbits(bits, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def unpack(words: Values, count: int) -> Values:
    """The first `count` bits of what `pack` made."""
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=-1, count=count, bitorder="little")


def as_integers(bits: Values) -> Iterator[int]:
    """Each row of a matrix over GF(2) as an integer, with the first column as the highest bit of whole bytes."""
    return (int.from_bytes(row.tobytes()) for row in np.packbits(bits, axis=1))


def echelon(vectors: Iterable[int]) -> dict[int, int]:
    """A basis of the span of vectors over GF(2), given as integers. Each is listed under its bit length."""
    basis: dict[int, int] = {}
    for vector in vectors:
        while pivot := basis.get(vector.bit_length()):
            vector ^= pivot
        if vector:
            basis[vector.bit_length()] = vector
    return basis


class Span:
    """A growing basis of vectors over GF(2), given as integers, which can write a vector as a sum of its members."""

    def __init__(self) -> None:
        self.basis: list[int] = []
        self._rows: dict[int, tuple[int, int]] = {}  # By its bit length: a vector, and the basis vectors that it sums.

    def add(self, vector: int) -> list[int] | None:
        """The places of the basis vectors that sum to this one; or None if it is independent, and now joins them."""
        rest, terms = vector, 0
        while row := self._rows.get(rest.bit_length()):
            rest, terms = rest ^ row[0], terms ^ row[1]
        if not rest:
            return list(set_bits(terms))
        self._rows[rest.bit_length()] = rest, terms | 1 << len(self.basis)
        self.basis.append(vector)
        return None

    def places(self, vector: int) -> list[int]:
        """The same as `add`, but a vector that joins the basis is the sum of itself."""
        terms = self.add(vector)
        return [len(self.basis) - 1] if terms is None else terms


def flint_matrix(field: Domain, matrix: Values) -> "nmod_mat":
    """A matrix over a prime field, as FLINT holds it."""
    from flint import nmod_mat

    return nmod_mat(len(matrix), matrix.shape[1], matrix.ravel().tolist(), field.p)


def rank(field: Domain, matrix: Values) -> int:
    if field.size == 2:
        return len(echelon(as_integers(matrix)))
    return len(_eliminate(field, matrix, above=False)[0]) if field.modulus else flint_matrix(field, matrix).rank()


def is_invertible(field: Domain, matrix: Values) -> bool:
    return bool(len(matrix) == matrix.shape[1] == rank(field, matrix))


def is_monomial(matrix: Values) -> bool:
    """Whether it only permutes and scales."""
    return all((np.count_nonzero(matrix, axis=axis) == 1).all() for axis in (0, 1))


def has_full_rank(bits: Values) -> bool:
    """Whether a matrix over GF(2) has rank min(rows, columns)."""
    return bool(len(echelon(as_integers(bits))) == min(bits.shape))


def ranks(field: Domain, matrices: Values) -> NDArray[np.int64]:
    """The rank of each matrix of a stack, by elimination without division."""
    found, each = np.zeros(len(matrices), dtype=np.int64), np.arange(len(matrices))
    while matrices.shape[1]:
        first, rest = matrices[:, 0], matrices[:, 1:]
        column = (first != 0).argmax(axis=1)
        pivot = first[each, column]
        found += pivot != 0
        scaled = field.multiply(rest, np.maximum(pivot, 1)[:, None, None])
        matrices = field.subtract(scaled, field.multiply(rest[each, :, column][:, :, None], first[:, None, :]))
    return found


def reduced(field: Domain, matrix: Values) -> tuple[list[int], Values]:
    """The pivot columns and the non-zero rows of the reduced row echelon form."""
    if field.size == 2:
        pivots = reduce_packed(words := pack(matrix))
        return sorted(pivots), unpack(words[[pivots[column] for column in sorted(pivots)]], matrix.shape[1])
    if field.modulus:
        return _eliminate(field, matrix, above=True)
    form, count = flint_matrix(field, matrix).rref()
    rows = np.fromiter(map(int, form.entries()), np.uint64).reshape(matrix.shape)[:count]
    return (rows != 0).argmax(axis=1).tolist(), rows


def _eliminate(field: Domain, matrix: Values, above: bool) -> tuple[list[int], Values]:
    """Over GF(2^n): the pivot columns and rows. Each column is cleared below its pivot, and `above` it if asked."""
    rows, pivots = matrix.astype(np.min_scalar_type(field.size - 1), order="C"), list[int]()
    for column in range(rows.shape[1]):
        done = len(pivots)
        if (candidates := np.flatnonzero(rows[done:, column])).size:
            rows[[done, done + candidates[0]]] = rows[[done + candidates[0], done]]
            pivot = rows[done, column:].astype(field.dtype)
            pivot = field.multiply(pivot, field.inverse(pivot[:1]))
            _clear_first_column(field, rows[0 if above else done :, column:], pivot)
            rows[done, column:] = pivot
            pivots.append(column)
    return pivots, rows[: len(pivots)].astype(field.dtype)


def _clear_first_column(field: Domain, rows: Values, pivot: Values) -> None:
    """Over GF(2^n): adds to each row the multiple of `pivot`, which starts with 1, that starts as the row does.

    Where there are many rows, the multiples by each byte of a factor are tabulated first, as sums of those by its bits.
    """
    factors = rows[:, 0].astype(field.dtype)
    if len(rows) < _ROWS_AT_ONCE:
        rows ^= field.multiply(factors[:, None], pivot).astype(rows.dtype)
        return
    by_bit = field.multiply(field.basis[:, None], pivot).astype(rows.dtype)
    table = np.zeros((256, len(pivot)), rows.dtype)
    for shift in range(0, field.degree, 8):
        for bit, multiple in enumerate(by_bit[shift : shift + 8]):
            np.bitwise_xor(table[: 1 << bit], multiple, out=table[1 << bit : 2 << bit])
        _add_entries(rows, table, (factors >> shift & 255).astype(np.intp))


def _add_entries(rows: Values, table: Values, entries: Values) -> None:
    """XORs one row of the table onto each row."""
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        rows[first : first + _ROWS_AT_ONCE] ^= table[entries[first : first + _ROWS_AT_ONCE]]


def reduce_packed(rows: Values) -> dict[int, int]:
    """Brings packed rows over GF(2) to reduced echelon form in place, and returns the row of each pivot column.

    This is the method of four Russians: it clears eight columns at a time, with a table of the pivot rows' sums.
    """
    pivots, unused = dict[int, int](), np.ones(len(rows), bool)
    for strip, column in enumerate(rows.view(np.uint8).T):
        rest, span, chosen = rows[:, strip // 8 :], [0], list[int]()
        table = np.zeros_like(rest[:1])
        for row in np.sort(np.unique(column * unused, return_index=True)[1]).tolist():
            if unused[row] and (byte := int(column[row])) not in span:
                span += [known ^ byte for known in span]
                table = np.vstack([table, table ^ rest[row]])
                chosen.append(row)
        if not chosen:
            continue
        bits = sorted({(byte & -byte).bit_length() - 1 for byte in span[1:]})
        mask, entry = sum(1 << bit for bit in bits), np.zeros(256, np.intp)
        entry[np.array(span) & mask] = np.arange(len(span))
        _add_entries(rest, table, entry[column & mask])
        rest[chosen], unused[chosen] = table[entry[1 << np.array(bits)]], False
        pivots |= {8 * strip + bit: row for bit, row in zip(bits, chosen, strict=True)}
    return pivots


def kernel(field: Domain, matrix: Values) -> Values:
    """A basis, as rows, of the vectors x with matrix·x = 0."""
    pivots, rows = reduced(field, matrix)
    free = np.setdiff1d(np.arange(matrix.shape[1]), pivots)
    return _kernel_basis(field, pivots, free, rows[:, free])


def packed_kernel(rows: Values, columns: int) -> tuple[list[int], Values]:
    """For packed rows over GF(2): those that are independent of the rows before them, and a basis of the kernel."""
    pivots = reduce_packed(rows := rows & pack(np.ones(columns, np.uint8)))
    free = np.setdiff1d(np.arange(columns), list(pivots))
    entries = rows.view(np.uint8)[list(pivots.values())][:, free // 8] >> (free % 8).astype(np.uint8) & 1
    return sorted(pivots.values()), _kernel_basis(Domain(2), list(pivots), free, entries)


def _kernel_basis(field: Domain, pivots: list[int], free: Values, entries: Values) -> Values:
    """`entries` holds the reduced rows at the free columns."""
    basis = np.zeros((len(free), len(pivots) + len(free)), field.dtype)
    basis[np.arange(len(free)), free] = 1
    basis[:, pivots] = field.subtract(np.zeros_like(entries), entries).T
    return basis


def solve(field: Domain, a: Values, b: Values) -> Values | None:
    """The matrix a^-1·b, or None if a is singular."""
    pivots, rows = reduced(field, np.concatenate([a, b], axis=1).astype(field.dtype))
    return rows[:, len(a) :] if pivots == list(range(len(a))) else None


def divide(field: Domain, a: Values, b: Values) -> Values:
    """a^-1·b, for an invertible a."""
    quotient = solve(field, a, b)
    if quotient is None:
        raise ValueError("the matrix is singular")
    return quotient


def invert(field: Domain, matrix: Values) -> Values:
    return divide(field, matrix, np.eye(len(matrix), dtype=field.dtype))


def circulant(first_row: Values | list[int]) -> Values:
    """The matrix of x -> the sum of first_row[t]·x.rot(t)."""
    return np.array([np.roll(first_row, i) for i in range(len(first_row))], dtype=np.uint64)


def conjugates(field: Domain, elements: Values) -> Values:
    """The matrix whose entry (i, k) is elements[i]^(2^k)."""
    return np.stack([field.frobenius(elements, k) for k in range(field.degree)], axis=1)


def multiplication_matrices(a: Values, wrap: int, modulus: int) -> Values:
    """The matrices of x -> a·x modulo Y^t - wrap, for the polynomials along a's last axis.

    They are constant along diagonals, so the result is a view that takes only twice a's memory.
    """
    t = a.shape[-1]
    wrapped = (
        Domain(modulus).multiply(a[..., 1:].astype(np.uint64), np.array(wrap % modulus, np.uint64)).astype(a.dtype)
    )
    diagonals = np.concatenate([wrapped, a], axis=-1)
    return np.lib.stride_tricks.sliding_window_view(diagonals, t, axis=-1)[..., ::-1]
