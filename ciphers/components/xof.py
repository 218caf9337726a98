"""Reading bits and numbers from extendable-output functions."""

from collections.abc import Callable, Sequence

import numpy as np

from ciphers.design import Block
from ciphers.model.domain import Values
from ciphers.model.linalg import has_full_rank
from ciphers.sampling.sampler import binary_sampler


class BitSource:
    """One continuous stream of bits. `refill(n)` gives the next bits, about n of them."""

    def __init__(self, refill: Callable[[int], Values]) -> None:
        self._refill = refill
        self._unread: Values = np.zeros(0, dtype=np.uint8)

    def read(self, count: int) -> Values:
        while len(self._unread) < count:
            self._unread = np.concatenate([self._unread, self._refill(count - len(self._unread))])
        bits, self._unread = self._unread[:count], self._unread[count:]
        return bits

    def full_rank_matrix(self, rows: int, columns: int) -> Values:
        """Filled row by row, and drawn again whole until its rank is full."""
        while not has_full_rank(matrix := self.read(rows * columns).reshape(rows, columns)):
            pass
        return matrix


def byte_source(read: Callable[[int], bytes]) -> BitSource:
    """The bits of a byte stream, the least significant of each byte first."""
    return BitSource(lambda count: np.unpackbits(np.frombuffer(read(-(-count // 8)), np.uint8), bitorder="little"))


def binary_draws(blocks: Sequence[Block], bits: int, length: int) -> Values:
    """`binary_sampler`'s numbers: (blocks, length)."""
    return binary_sampler("a", bits, length)(blocks)["a"]
