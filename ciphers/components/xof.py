"""Reading bits and field elements from extendable-output functions."""

import hashlib
import struct
from collections.abc import Callable, Sequence

import numpy as np

from ciphers.design import Block
from ciphers.model.domain import Values
from ciphers.model.draws import little_endian
from ciphers.model.linalg import has_full_rank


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


def prime_field_draws(blocks: Sequence[Block], p: int, length: int, non_zero: Sequence[bool]) -> Values:
    """Vectors over GF(p) as Pasta, Masta and HERA draw them: (blocks, len(non_zero), length).

    SHAKE128 of the nonce and block number is read 8 bytes at a time, big-endian. The low bits are kept, and values of
    p or more are skipped, as are zeros in a vector that is marked non-zero.
    """
    mask, needed = 2 ** p.bit_length() - 1, length * len(non_zero)
    skips_zeros = any(non_zero)

    def draw(block: Block, tries: int) -> Values:
        stream = hashlib.shake_128(block.nonce.to_bytes(8) + block.number.to_bytes(8)).digest(8 * tries)
        values = np.frombuffer(stream, dtype=">u4")[1::2] & mask
        values = values.compress(values < p)
        if skips_zeros and not values[:needed].all():
            for start in length * np.flatnonzero(non_zero):
                while len(zeros := np.flatnonzero(values[start : start + length] == 0)):
                    values = np.delete(values, start + zeros)
        return values[:needed] if len(values) >= needed else draw(block, 2 * tries)

    usual_tries = int((needed + 3 * needed**0.5) * (mask + 1) / p)
    return np.array([draw(block, usual_tries) for block in blocks]).reshape(len(blocks), -1, length)


def binary_draws(blocks: Sequence[Block], bits: int, length: int) -> Values:
    """Numbers of `bits` bits, as the schemes from learning problems draw them: (blocks, length).

    SHAKE128 of the nonce, block number and attempt is read in whole bytes, little-endian, and the low bits are kept.
    """
    width = -(-bits // 8)
    stream = b"".join(hashlib.shake_128(struct.pack(">3Q", *block)).digest(width * length) for block in blocks)
    return little_endian(stream, bits).reshape(len(blocks), length)
