"""Spans over GF(2), and the ranks of many small matrices at once."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ciphers.model.domain import Domain, Values


class Span:
    """A growing basis of vectors over GF(2), which are the bits of integers."""

    def __init__(self) -> None:
        self.basis: list[int] = []
        self._rows: dict[int, tuple[int, int]] = {}  # by its highest bit: a vector, and the basis vectors that it sums

    def add(self, vector: int) -> list[int] | None:
        """The places of the basis vectors that sum to this one; or None if it is independent, and now joins them."""
        rest, terms = vector, 0
        while row := self._rows.get(rest.bit_length()):
            rest, terms = rest ^ row[0], terms ^ row[1]
        if not rest:
            return list(ones(terms))
        self._rows[rest.bit_length()] = rest, terms | 1 << len(self.basis)
        self.basis.append(vector)
        return None

    def places(self, vector: int) -> list[int]:
        """The same as `add`, but a vector that joins the basis is the sum of itself."""
        terms = self.add(vector)
        return [len(self.basis) - 1] if terms is None else terms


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


def ones(number: int) -> Iterator[int]:
    """The places of its set bits, the lowest first."""
    while number:
        yield (number & -number).bit_length() - 1
        number &= number - 1
