"""The search for a part of the state that a linear layer leaves nearly to itself.

If the rows R of a matrix have a low rank on the columns C, and R and C together are about as many as the state, then
the outputs R follow from the other inputs and a few guesses. An attacker could run or undo that part on its own.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from analysis.layers.spreading import LinearMap
from ciphers.model.domain import Values

MOST_RANK = 2
_TRIALS = 400  # Two random pivots lie in a block of a quarter by three quarters once in 28 trials.
_ALIKE = 0.9  # A row joins another if it has this share of that one's zeros.


class LowRankBlock(NamedTuple):
    rows: int
    columns: int
    rank: int


@lru_cache(maxsize=32)
def low_rank_block(layer: LinearMap, effort: int) -> LowRankBlock | None:
    """After as many random pivots within such a block as its rank, the rest of it is zero."""
    field, rng = layer.field, np.random.default_rng(0)
    if found := _zero_block(layer.matrix, 0):
        return found
    for _ in range(_TRIALS * effort):
        matrix = layer.matrix
        for rank in range(1, MOST_RANK + 1):
            i, j = rng.integers(len(matrix), size=2)
            if matrix[i, j]:
                scaled = field.multiply(matrix[i], field.inverse(matrix[i, j : j + 1]))
                matrix = field.subtract(matrix, field.multiply(matrix[:, j, None], scaled))
                if found := _zero_block(matrix, rank):
                    return found
    return None


def _zero_block(matrix: Values, rank: int) -> LowRankBlock | None:
    """The rows and columns of the pivots are zero, and count as part of the block."""
    n, zeros, least = len(matrix), matrix == 0, 2 * rank + 2
    counts = zeros.sum(axis=1)
    if not (leaders := np.flatnonzero((counts >= least) & (counts < n))).size:
        return None
    real = zeros.astype(np.float32)
    common = real[leaders] @ real.T
    # In a very sparse matrix all rows are alike and have no zero in common, so the few nearest are tried too.
    nearest = np.argsort(-common, axis=1, kind="stable").argsort(axis=1) < least
    alike = np.vstack([common >= _ALIKE * counts[leaders, None], nearest])
    rows, columns = alike.sum(axis=1), (alike @ (1 - real) == 0).sum(axis=1)
    large = np.flatnonzero((np.minimum(rows, columns) >= least) & (rows + columns >= n - n // 8))
    return LowRankBlock(int(rows[large[0]]), int(columns[large[0]]), rank) if large.size else None
