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
    thorough = width <= _THOROUGH_WIDTH
    cubes: dict[tuple[int, int], NDArray[np.intp]] = {}
    seen = np.zeros_like(forbidden)
    for point in map(int, np.flatnonzero(forbidden)):
        for first in range(width) if thorough else () if seen[point] else (point % width,):
            members, free = np.array([point]), 0
            for bit in (1 << (first + i) % width for i in range(width)):
                if not allowed[members ^ bit].any():
                    members, free = np.concatenate([members, members ^ bit]), free | bit
            cubes[point & ~free, free] = members
            seen[members] = True
    left, clauses = forbidden.copy(), []
    queue = sorted((-len(members), cube) for cube, members in cubes.items())
    while queue:
        promised, (point, free) = heapq.heappop(queue)
        gain = int(left[cubes[point, free]].sum())
        if gain == -promised:
            left[cubes[point, free]] = False
            clauses.append(tuple(-i - 1 if point >> i & 1 else i + 1 for i in range(width) if not free >> i & 1))
        elif gain:
            heapq.heappush(queue, (-gain, (point, free)))
    return tuple(clauses)


def impose(model: Model, template: Template, literals: Sequence[int], unless: Sequence[int] = ()) -> None:
    """Adds the clauses over these literals. They need not hold where a literal in `unless` is true."""
    for clause in template:
        model.clause(*(literals[i - 1] if i > 0 else -literals[-i - 1] for i in clause), *unless)
