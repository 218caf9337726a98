"""Matrices made of circulant blocks: finding their words in any order, and the weaknesses that such blocks can hide."""

import itertools
import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from analysis.layers.spreading import LinearMap
from analysis.structure.matching import matching
from ciphers.model.domain import Domain, Values
from ciphers.model.linalg import is_invertible, rank, ranks
from fhe_common.numbers import factor

Places = NDArray[np.intp]

_SUBMATRICES = 64  # So many are drawn, in the test for a nearly sparse matrix.
_WINDOWS = 16  # A run of positions is tried at so many places of each block, at most.


def has_sound_blocks(layer: LinearMap, least_rank: int) -> bool:
    """Whether it mixes at most s words of a prime length s, and commutes with rotating them all.

    Each block between two words must have `least_rank`, and half of its full rank. Any other block of low rank would
    recur in s places, and so be s times as likely to be met by the search with random pivots.
    """
    if _rotation(layer) is None:
        return False
    (rows, columns), field = _words(layer), layer.field
    least = max(least_rank, math.ceil(rows.shape[1] / 2))
    if any(rank(field, layer.matrix[np.ix_(down, across)]) < least for down in rows for across in columns):
        return False
    ways = [(layer, rows, columns)]
    if is_invertible(field, layer.matrix):
        ways.append((layer.inverse, columns, rows))
    for each, down, across in ways:
        first_rows = each.matrix[down[:, :1, None], across].reshape(-1, across.shape[1])
        if _is_nearly_sparse(each, least_rank) or _are_short_filters(field, first_rows, least_rank):
            return False
    return True


def _words(layer: LinearMap) -> tuple[Places, Places]:
    """The rows and the columns word by word, each word in the order of the rotation."""
    rotation = _rotation(layer)
    assert rotation is not None
    rows, columns = (powers.T[np.unique(powers.min(axis=0))] for powers in rotation)
    return rows, columns


def _are_short_filters(field: Domain, first_rows: Values, least_rank: int) -> bool:
    """Whether most of these circulants have a large block of low rank, once their positions are taken in some stride.

    So does a band, or the inverse of one. A run of positions of all words then evolves by itself, up to a few guesses.
    """
    s = first_rows.shape[1]
    size = min(2 * least_rank, s // 2)
    window = np.arange(0, s, -(-s // _WINDOWS))[:, None, None] + np.add.outer(np.arange(size), np.arange(size))
    for stride in range(1, s // 2 + 1):
        found = ranks(field, first_rows[:, window * stride % s].reshape(-1, size, size))
        if 2 * np.median(found.reshape(len(first_rows), -1).min(axis=1)) < size:
            return True
    return False


def _is_nearly_sparse(layer: LinearMap, least_rank: int) -> bool:
    """Whether it may be a sparse matrix plus one of low rank, so that a few guesses make it sparse.

    Random square submatrices then miss most of the sparse part, and have a low rank.
    """
    n, rng = len(layer), np.random.default_rng(0)
    size = min(2 * least_rank, n // 2)
    rows, columns = rng.permuted(np.tile(np.arange(n), (2, _SUBMATRICES, 1)), axis=2)[..., :size]
    return bool(2 * ranks(layer.field, layer.matrix[rows[:, :, None], columns[:, None, :]]).min() < size)


def follows_rotation(layer: LinearMap, chain: list[int], side: int) -> bool:
    """Whether rotating the words of a matrix keeps neighbours of a chain together, but at the ends of the words.

    The chain lists the matrix's rows if `side` is 0, and its columns if that is 1.
    """
    powers = _rotation(layer)
    assert powers is not None
    links, rotated = (set(itertools.pairwise(each)) for each in (chain, powers[side][0][chain].tolist()))
    return len(links - rotated) <= 2 * (len(layer) // len(powers[side]) + 1)


def completed(truncated: Values, before: LinearMap) -> LinearMap | None:
    """The square matrix of which these are rows: the one before it, or one that commutes with the same rotation."""
    if set(map(tuple, truncated.tolist())) <= set(map(tuple, before.matrix.tolist())):
        return before
    if (rotation := _rotation(before)) is None:
        return None
    rows = np.unique(np.vstack([truncated[:, power] for power in rotation[1]]), axis=0)
    return LinearMap(before.field, rows) if len(rows) == len(before) else None


@lru_cache(maxsize=32)
def _rotation(layer: LinearMap) -> tuple[Places, Places] | None:
    """The powers of two permutations, of the rows and of the columns, that together leave the matrix as it is.

    All their cycles have the length s. We look for a pair that takes the first row to another with the same entries.
    """
    matrix, s = layer.matrix, max((prime for prime, _ in factor(len(layer))), default=0)
    entries = np.sort(matrix)
    alike = np.flatnonzero((entries == entries[0]).all(axis=1))
    if s * s < len(layer) or len(alike) % s:
        return None
    for row in alike[1:]:
        if (across := matching([_marked(matrix, 0)], [_marked(matrix, row)])) is not None:
            down = np.lexsort(matrix[:, across].T)[np.argsort(np.lexsort(matrix.T))]
            rows, columns = _powers(down, s), _powers(across, s)
            if rows is not None and columns is not None and np.array_equal(matrix[np.ix_(down, across)], matrix):
                return rows, columns
    return None


def _marked(matrix: Values, row: int) -> Values:
    """The matrix with entries in one row that no other row has."""
    entries = matrix.astype(np.uint64)
    entries[row] = ~entries[row]
    return entries


def _powers(permutation: Places, length: int) -> Places | None:
    """Each power as a row, if all its cycles have this prime length."""
    powers = [np.arange(len(permutation))]
    for _ in range(length):
        powers.append(permutation[powers[-1]])
    return None if (powers[1] == powers[0]).any() or (powers[-1] != powers[0]).any() else np.array(powers[1:])
