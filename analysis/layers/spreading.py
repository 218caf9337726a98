"""How far an invertible linear map spreads a light word: proofs that x and M·x cannot both have few non-zero elements.

Every proof reads the matrix alone. A map that falls into independent blocks spreads as its worst block does.
"""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import chain, combinations, product

import numpy as np

from analysis.layers.branch import is_cauchy
from analysis.structure.gates import connected
from ciphers.model.domain import Domain, Values
from ciphers.model.linalg import invert, pack, ranks
from fhe_common.numbers import divisors

_MOST_MINOR_WORK = 4_000_000  # field multiplications
_MOST_PROJECTIONS = 300
_MOST_SUMS = 500_000
_MOST_PAIRS = 4_000_000


class LinearMap:
    """An invertible matrix that acts on columns. Equal matrices compare equal, and share their proofs."""

    def __init__(self, field: Domain, matrix: Values) -> None:
        self.field, self.matrix = field, matrix.astype(field.dtype)
        self._identity = field, self.matrix.tobytes()

    def __len__(self) -> int:
        return len(self.matrix)

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LinearMap) and self._identity == other._identity

    @cached_property
    def inverse(self) -> "LinearMap":
        return LinearMap(self.field, invert(self.field, self.matrix))

    @cached_property
    def blocks(self) -> list[tuple[list[int], list[int], "LinearMap"]]:
        """The inputs, the outputs and the map of each independent block."""
        found = []
        for columns in connected(enumerate(np.flatnonzero(column).tolist() for column in self.matrix.T)):
            rows = np.flatnonzero(self.matrix[:, columns].any(axis=1)).tolist()
            found.append((columns, rows, LinearMap(self.field, self.matrix[np.ix_(rows, columns)])))
        return found

    @cached_property
    def tensor_factors(self) -> "tuple[LinearMap, LinearMap] | None":
        """Two smaller maps whose Kronecker product is this one, up to the order and the scale of rows and columns."""
        splits = (_split(self.field, each) for each in chain([self.matrix], _arrangements(self.field, self.matrix)))
        return next(filter(None, splits), None)


def _split(field: Domain, matrix: Values) -> tuple[LinearMap, LinearMap] | None:
    n = len(matrix)
    for a in divisors(n)[1:-1]:
        tiles = matrix.reshape(a, n // a, a, n // a).transpose(0, 2, 1, 3).reshape(a * a, -1)
        i, j = np.argwhere(tiles)[0]
        if np.array_equal(field.multiply(tiles[:, j, None], tiles[i]), field.multiply(tiles, tiles[i, j, None])):
            return LinearMap(field, tiles[:, j].reshape(a, a)), LinearMap(field, tiles[i].reshape(n // a, -1))
    return None


def _arrangements(field: Domain, matrix: Values) -> Iterator[Values]:
    """Orders of the rows and columns, one of which shows a Kronecker product of MDS matrices as such.

    Once the first row and column are scaled to 1, a row that lies on one axis with the first takes a different value
    at each place of that axis. So it sorts the columns by their place there, and such a column sorts the rows.
    """
    if not matrix.all():
        return
    scaled = field.multiply(matrix, field.inverse(matrix[0]))
    scaled = field.multiply(scaled, field.inverse(scaled[:, :1]))
    rows, columns = (_fewest_values(each) for each in (scaled, scaled.T))
    for row, column in product(rows[:1], columns):
        top, left = scaled[:, column] == 1, scaled[row] == 1
        if not top[row]:
            down = np.lexsort([*scaled[:, left].T, scaled[:, column]])
            yield scaled[np.ix_(down, np.lexsort([*scaled[top], scaled[row]]))]


def _fewest_values(rows: Values) -> list[int]:
    """Those that take the fewest values, among the rows that take several but not all different, equally often."""
    counts = (np.unique(row, return_counts=True)[1] for row in rows)
    sizes = {i: len(each) for i, each in enumerate(counts) if 1 < each.min() == each.max() < rows.shape[1]}
    fewest = min(sizes.values(), default=0)
    return [i for i, size in sizes.items() if size == fewest]


@lru_cache(maxsize=2**14)
def spreads(layer: LinearMap, before: int, after: int) -> bool:
    """Whether it is proved that every non-zero word of weight up to `before` has an image of weight above `after`."""
    field, matrix, n = layer.field, layer.matrix, len(layer)
    if min(before, after) < 1:
        return True
    if before + after > n or np.count_nonzero(matrix, axis=0).min() <= after:
        return False
    if len(layer.blocks) > 1:
        return all(spreads(block, before, after) for _, _, block in layer.blocks)
    if before > after:
        return spreads(layer.inverse, after, before)
    if before == 1 or _is_mds(layer):
        return True
    if math.comb(n, before) * math.comb(n, after) * before**2 * (n - after) <= _MOST_MINOR_WORK:
        return _by_minors(field, matrix, before, after)
    if layer.tensor_factors and _by_factors(*layer.tensor_factors, before, after):
        return True
    if field.is_binary and matrix.max() == 1:
        return _by_collisions(matrix, before, after)
    return _by_windows(field, matrix, before, after)


def proved_branch_number(layer: LinearMap, enough: int) -> int:
    """A lower bound on the weight of a non-zero word and its image together. The proofs stop at `enough`."""
    doubtful = (total for total in range(2, enough) if not all(spreads(layer, s, total - s) for s in range(1, total)))
    return next(doubtful, enough)


@lru_cache(maxsize=64)
def _is_mds(layer: LinearMap) -> bool:
    return is_cauchy(layer.field, layer.matrix)


def _by_minors(field: Domain, matrix: Values, before: int, after: int) -> bool:
    """Exact: any `before` columns stay independent when any `after` rows are left out."""
    columns, rows = (np.array(list(combinations(range(len(matrix)), size))) for size in (before, len(matrix) - after))
    minors = matrix.T[columns[:, None, :, None], rows[None, :, None, :]]
    return bool((ranks(field, minors.reshape(-1, *minors.shape[2:])) == before).all())


def _by_factors(first: LinearMap, second: LinearMap, before: int, after: int) -> bool:
    """The wide-trail argument, with the word as a table whose columns one factor mixes, and its rows the other.

    If u columns are active, one of them has at most before/u elements. Its image says how many rows are active at
    least, and each of these has at most u elements.
    """

    def least_image(factor: LinearMap, weight: int) -> int:
        return next(size for size in range(1, after + 2) if size > after or not spreads(factor, weight, size))

    def holds(down: LinearMap, across: LinearMap) -> bool:
        counts = range(1, min(before, len(across)) + 1)
        return all(least_image(down, before // u) * least_image(across, u) > after for u in counts)

    return holds(first, second) or holds(second, first)


def _windows(matrix: Values, count: int) -> Values:
    """The rows in `count` disjoint groups. An image of weight below `count` is zero on one of them."""
    order = np.random.default_rng(0).permutation(len(matrix))
    return np.asarray(matrix[order[: len(matrix) - len(matrix) % count].reshape(count, -1)])


def _by_windows(field: Domain, matrix: Values, before: int, after: int) -> bool:
    """It is enough that any `before` columns are independent on each window."""
    windows = _windows(matrix, after + 1)
    if windows.shape[1] < before or math.comb(len(matrix), before - 2) > _MOST_PROJECTIONS:
        return False
    return _are_independent(field, windows.transpose(0, 2, 1), before)


def _are_independent(field: Domain, vectors: Values, size: int) -> bool:
    """Whether in each list of the stack any `size` vectors are independent, for a size of at least 2."""
    places = (vectors != 0).argmax(axis=2)[:, :, None]
    if not (leading := np.take_along_axis(vectors, places, axis=2)).all():
        return False
    scaled = field.multiply(vectors, field.inverse(leading))
    if size == 2:
        return all(len({vector.tobytes() for vector in each}) == len(each) for each in scaled)
    for first in range(vectors.shape[1] - size + 1):
        later = scaled[:, first + 1 :]
        shares = np.take_along_axis(later, places[:, first, None], axis=2)
        if not _are_independent(field, field.subtract(later, field.multiply(shares, scaled[:, first, None])), size - 1):
            return False
    return True


def _by_collisions(matrix: Values, before: int, after: int) -> bool:
    """Exact where it is affordable: a light image is the sum of two sums of columns that agree on some window.

    A matrix of zeros and ones has the same lightest words over GF(2^n) as over GF(2).
    """
    n, halves = len(matrix), (before - before // 2, before // 2)
    if math.comb(n + halves[0], halves[0]) > _MOST_SUMS:
        return False
    windows = _windows(matrix.astype(np.uint8), after + 1)
    keys = pack(windows.transpose(2, 0, 1))[:, :, 0]
    left, right = (_sums(np.hstack([keys, pack(matrix.T.astype(np.uint8))]), size) for size in halves)
    spent = 0
    for window in range(len(windows)):
        order = np.argsort(left[:, window])
        starts, stops = (np.searchsorted(left[order, window], right[:, window], side) for side in ("left", "right"))
        counts = stops - starts
        if (spent := spent + counts.sum()) > _MOST_PAIRS:
            return False
        partners = order[np.arange(counts.sum()) + np.repeat(stops - counts.cumsum(), counts)]
        images = left[partners, len(windows) :] ^ np.repeat(right[:, len(windows) :], counts, axis=0)
        weights = np.bitwise_count(images).sum(axis=1)
        if ((weights > 0) & (weights <= after)).any():
            return False
    return True


def _sums(rows: Values, most: int) -> Values:
    """The sum of each set of at most `most` packed rows."""
    levels, ends = [np.zeros_like(rows[:1])], np.ones(len(rows), np.intp)
    for _ in range(most):  # The first ends[i] sums of the latest level take only rows before row i.
        levels.append(np.vstack([levels[-1][:end] ^ row for end, row in zip(ends, rows, strict=True)]))
        ends = ends.cumsum() - ends
    return np.vstack(levels)
