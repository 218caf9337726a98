"""The linear algebra that making a cipher's constants needs."""

import numpy as np

from ciphers.model.domain import Domain, Values


def has_full_rank(bits: Values) -> bool:
    """Whether a matrix over GF(2) has rank min(rows, columns). Rows are held as integers, for speed."""
    pivots = [0] * (bits.shape[1] + 9)
    spare_rows = len(bits) - min(bits.shape)
    for packed in np.packbits(bits, axis=1):
        row = int.from_bytes(packed.tobytes())
        while pivot := pivots[row.bit_length()]:
            row ^= pivot
        pivots[row.bit_length()] = row
        spare_rows -= not row
        if spare_rows < 0:
            return False
    return True


def solve(field: Domain, a: Values, b: Values) -> Values | None:
    """The matrix a^-1·b, or None if a is singular."""
    rows = np.concatenate([a, b], axis=1).astype(field.dtype)
    for i in range(len(a)):
        candidates = np.flatnonzero(rows[i:, i])
        if not candidates.size:
            return None
        pivot = rows[i + candidates[0]]
        pivot = field.multiply(pivot, field.inverse(pivot[i : i + 1]))
        rows[i + candidates[0]] = rows[i]
        rows = field.subtract(rows, field.multiply(rows[:, i : i + 1], pivot))
        rows[i] = pivot
    return rows[:, len(a) :]


def is_invertible(field: Domain, matrix: Values) -> bool:
    return has_full_rank(matrix) if field.size == 2 else solve(field, matrix, matrix[:, :0]) is not None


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
