"""Few and short clauses for a relation that is given as a truth table.

A clause forbids a subcube. Each point that must be forbidden is widened, one variable at a time, to a largest subcube
that holds no point that must be allowed; a greedy cover then picks among these.
"""

import heapq
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from analysis.solvers.model import Model

Template = tuple[tuple[int, ...], ...]  # clauses over the variables 1, 2, ...
_THOROUGH_WIDTH = 10  # up to this many variables, every point is widened in several orders


def cover(forbidden: NDArray[np.bool_], allowed: NDArray[np.bool_]) -> Template:
    """Variable i + 1 is bit i of an index into the tables. A point in neither table may go either way."""
    width = (len(forbidden) - 1).bit_length()
    points = np.flatnonzero(forbidden)
    if width <= _THOROUGH_WIDTH:
        points, firsts = np.repeat(points, width), np.tile(np.arange(width), len(points))
    else:
        firsts = points % width
    left, clauses = forbidden.reshape((2,) * width).T.copy(), []
    queue = sorted((-(1 << free.bit_count()), point, free) for point, free in _widened(points, firsts, allowed, width))
    remaining = int(left.sum())
    while remaining:
        promised, point, free = heapq.heappop(queue)
        cube = tuple(slice(None) if free >> i & 1 else point >> i & 1 for i in range(width))
        gain = int(np.count_nonzero(left[cube]))
        if gain == -promised:
            left[cube], remaining = False, remaining - gain
            clauses.append(tuple(-i - 1 if point >> i & 1 else i + 1 for i in range(width) if not free >> i & 1))
        elif gain:
            heapq.heappush(queue, (-gain, point, free))
    return tuple(clauses)


def _widened(
    points: NDArray[np.intp], firsts: NDArray[np.intp], allowed: NDArray[np.bool_], width: int
) -> set[tuple[int, int]]:
    """The subcube of each point, as its fixed bits and its free ones, trying the variables in turn from `firsts`."""
    blocked = allowed  # becomes a table of all subcubes, in base 3 with the digit 2 for a free variable
    for digit in range(width):
        halves = blocked.reshape(-1, 2, 3**digit)
        blocked = np.concatenate([halves, halves[:, :1] | halves[:, 1:]], axis=1).ravel()
    cubes, free = (points[:, None] >> np.arange(width) & 1) @ 3 ** np.arange(width), np.zeros_like(points)
    for step in range(width):
        i = (firsts + step) % width
        wider = cubes + (2 - (points >> i & 1)) * 3**i
        cubes, free = np.where(blocked[wider], cubes, wider), np.where(blocked[wider], free, free | 1 << i)
    return set(zip((points & ~free).tolist(), free.tolist(), strict=True))


def impose(model: Model, template: Template, literals: Sequence[int], unless: Sequence[int] = ()) -> None:
    """Adds the clauses over these literals. They need not hold where a literal in `unless` is true."""
    for clause in template:
        model.clause(*(literals[i - 1] if i > 0 else -literals[-i - 1] for i in clause), *unless)
