"""Small MDS matrices, in which every square submatrix is invertible, and the arrays that they mix."""

import hashlib
import itertools
from functools import cache

import numpy as np

from ciphers.model.domain import Domain, Values
from ciphers.model.linalg import circulant, ranks
from fhe_common.errors import InputError

_TRIES = 64
# Small entries add little noise under BGV. Up to size 6 these rows have the least sum of squares among the MDS
# circulants modulo 65537 that start with 1 and have entries of at most 3. The row of size 8 is Rubato's.
_SMALL_ROWS = {
    2: (1, 2),
    3: (1, 1, 2),
    4: (1, 1, 2, -2),
    5: (1, 1, -1, 2, 3),
    6: (1, 1, 2, 3, 2, -3),
    8: (5, 3, 4, 3, 6, 2, 1, 1),
}


def is_mds(field: Domain, matrix: Values) -> bool:
    for size in range(1, min(matrix.shape) + 1):
        rows, columns = (np.array(list(itertools.combinations(range(count), size))) for count in matrix.shape)
        minors = matrix[rows[:, None, :, None], columns[None, :, None, :]].reshape(-1, size, size)
        if (ranks(field, minors) < size).any():
            return False
    return True


@cache
def mds_circulant(field: Domain, size: int) -> tuple[int, ...]:
    """The first row: the small one if it is MDS in this field, and else the first that is among rows from SHAKE128."""
    for attempt in range(_TRIES):
        stream = hashlib.shake_128(f"circulant {size} {attempt}".encode()).digest(8 * size)
        numbers = np.frombuffer(stream, ">u8").tolist() if attempt else _SMALL_ROWS[size]
        row = [number % field.size for number in numbers]
        if is_mds(field, circulant(row)):
            return tuple(row)
    raise InputError(f"no circulant MDS matrix of size {size} was found over {field}; take a larger field")


@cache
def tensor_axes(size: int) -> tuple[int, ...]:
    """The sides of the array of `size` elements that is cheapest to mix, the longest first.

    Mixing along a side of length a reads a elements for each one that it writes.
    """
    if (sides := _cheapest_sides(size)) is None:
        raise InputError(f"a tensor product needs sizes whose only prime factors are 2, 3 and 5, not {size}")
    return sides


@cache
def _cheapest_sides(size: int) -> tuple[int, ...] | None:
    if size == 1:
        return ()
    rests = ((side, _cheapest_sides(size // side)) for side in _SMALL_ROWS if size % side == 0)
    options = [tuple(sorted((side, *rest), reverse=True)) for side, rest in rests if rest is not None]
    return min(options, key=lambda sides: (sum(sides) + len(sides), len(sides), sides), default=None)
