"""The kinds of matrix with which a generator with fixed layers can pass.

A matrix with freely chosen entries can hide a weakness that no affordable search finds. So a pass needs matrices whose
structure leaves no room for one. Each kind is recognised in any order of its rows and columns.
"""

from functools import lru_cache
from typing import Literal

import numpy as np

from analysis.fixed_layers.circulants import has_sound_blocks
from analysis.fixed_layers.ending import monic
from analysis.layers.branch import is_cauchy
from analysis.layers.spreading import LinearMap
from ciphers.components.mds import is_mds
from ciphers.model.domain import Domain, Values

MatrixKind = Literal["MDS", "Kronecker products of MDS matrices", "blocks of circulants of prime size"]
CIRCULANTS: MatrixKind = "blocks of circulants of prime size"

_LARGEST_TESTED = 8  # Up to this size, all minors of a matrix are computed.


@lru_cache(maxsize=32)
def matrix_kind(layer: LinearMap, least_rank: int) -> MatrixKind | None:
    """`least_rank` is the number of elements that hold the level's bits."""
    if is_proved_mds(layer.field, layer.matrix):
        return "MDS"
    if _is_product_of_mds(layer):
        return "Kronecker products of MDS matrices"
    return CIRCULANTS if has_sound_blocks(layer, least_rank) else None


def is_proved_mds(field: Domain, matrix: Values) -> bool:
    return is_mds(field, matrix) if max(matrix.shape) <= _LARGEST_TESTED else is_cauchy(field, matrix)


def _is_product_of_mds(layer: LinearMap) -> bool:
    factors = layer.tensor_factors if layer.matrix.all() else None
    return factors is not None and all(
        is_proved_mds(each.field, each.matrix) or _is_product_of_mds(each) for each in factors
    )


def has_characters(field: Domain, matrix: Values) -> bool:
    """Whether scaling its inputs, not all alike, may only permute and scale its outputs, as in a Fourier transform.

    The monomials of the key then fall into classes, of which a sum of outputs sees only one. If the scaling takes row a
    to row b, then it takes b to the row b²/a.
    """
    rows = monic(field, matrix)
    _, firsts, support = np.unique(rows != 0, axis=0, return_index=True, return_inverse=True)
    anchors = firsts[support.ravel()]
    images = field.multiply(field.multiply(rows, rows), field.inverse(rows[anchors]))
    known = {row.tobytes() for row in rows}
    return any(image.tobytes() in known for image in images[anchors != np.arange(len(rows))])
