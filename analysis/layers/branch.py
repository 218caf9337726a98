"""Which cells around a linear map can be active together.

The values on the cells form a linear code with parity checks H. The codewords that are zero outside a set S of cells
form a space of dimension columns(S) - rank(H on S). The branch number is the least size of S that makes it positive.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ciphers.model.domain import Domain, Values

MAX_LISTED_CELLS = 10  # up to this many, every pattern is examined
_WORK = 60_000_000  # field multiplications for one map
_BATCH = 200_000  # elements


@dataclass(frozen=True)
class Patterns:
    """No pattern has 1 to branch - 1 active cells. A rule (c, others) says: if c is active, so is one of others."""

    branch: int
    rules: tuple[tuple[int, tuple[int, ...]], ...]
    complete: bool  # whether these conditions allow the patterns of codewords and no others


def ranks(field: Domain, matrices: Values) -> NDArray[np.int64]:
    """The rank of each matrix of a stack, by elimination without division."""
    rank, each = np.zeros(len(matrices), dtype=np.int64), np.arange(len(matrices))
    while matrices.shape[1]:
        first, rest = matrices[:, 0], matrices[:, 1:]
        column = (first != 0).argmax(axis=1)
        pivot = first[each, column]
        rank += pivot != 0
        scaled = field.multiply(rest, np.maximum(pivot, 1)[:, None, None])
        matrices = field.subtract(scaled, field.multiply(rest[each, :, column][:, :, None], first[:, None, :]))
    return rank


def _is_cauchy(field: Domain, matrix: Values) -> bool:
    """Whether the entries are 1/det(u[i], v[j]), with no two u and no two v in proportion. Such a matrix is MDS."""
    if not matrix.all() or min(matrix.shape) < 2:
        return False
    inverses = field.inverse(matrix)
    pairs = (side[list(combinations(range(len(side)), 2)), :] for side in (inverses, inverses.T))
    return bool(ranks(field, inverses[None])[0] == 2) and all((ranks(field, stack) == 2).all() for stack in pairs)


@lru_cache(maxsize=256)
def patterns(field: Domain, checks: tuple[tuple[int, ...], ...], cells: tuple[int, ...], sources: int) -> Patterns:
    """The checks are [M | I] or [I | M]. `cells` has the cell of each column; the first `sources` are one side."""
    matrix, count = np.array(checks, dtype=field.dtype), max(cells) + 1
    dense = np.count_nonzero(matrix, axis=0) > 1
    if count == len(cells) == len(matrix) + dense.sum() and _is_cauchy(field, matrix[:, dense]):
        return Patterns(len(matrix) + 1, (), True)

    def dimensions(supports: list[tuple[int, ...]]) -> list[int]:
        masks = np.zeros((len(supports), count), dtype=field.dtype)
        for mask, support in zip(masks, supports, strict=True):
            mask[list(support)] = 1
        batches = np.array_split(masks[:, cells], 1 + len(supports) * matrix.size // _BATCH)
        return [int(d) for batch in batches for d in batch.sum(axis=1) - ranks(field, matrix * batch[:, None, :])]

    work = matrix.size * len(matrix) * (1 if field.degree <= 16 else field.degree // 4)
    if count > MAX_LISTED_CELLS or work << count > _WORK:
        sides = [tuple(range(sources)), tuple(range(sources, count))]
        never_alone = [k for k, dimension in enumerate(dimensions(sides)) if not dimension]
        spent = 0
        for size in range(1, count + 1):
            spent += work * math.comb(count, size)
            if size > len(matrix) and count == len(cells):
                return Patterns(size, (), True)
            if spent > _WORK or any(dimensions(list(combinations(range(count), size)))):
                break
        return Patterns(size, tuple((cell, sides[1 - k]) for k in never_alone for cell in sides[k]), False)
    supports = [support for size in range(count + 1) for support in combinations(range(count), size)]
    dimension = dict(zip(map(frozenset, supports), dimensions(supports), strict=True))
    branch = min((len(support) for support in dimension if dimension[support]), default=count + 1)

    def idle(cell: int, support: frozenset[int]) -> bool:
        return dimension[support] == dimension[support - {cell}]

    everything = frozenset(range(count))
    rules = tuple(
        (cell, tuple(sorted(everything - support)))
        for support in dimension
        for cell in sorted(support)
        if len(support) >= branch and idle(cell, support)
        if not any(idle(cell, support | {other}) for other in everything - support)
    )
    return Patterns(branch, rules, True)
