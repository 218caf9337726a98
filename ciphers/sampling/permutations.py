"""Indices that are made without an XOF: from a counter, as in Dasta, or by a chain of shuffles, as in FLIP."""

import itertools
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ciphers.model.domain import Values
from ciphers.sampling.parts import Part
from fhe_common.errors import InputError

Public = tuple[int, int, int]  # A block's nonce, number and attempt.
Shapes = list[tuple[str, tuple[int, ...], int]]  # The name, the shape and the bound of each value.

MOST_SHUFFLES = 2**20  # under one nonce


@dataclass(frozen=True)
class Segments(Part):
    """A permutation that cuts its places into segments of these lengths, and rotates each towards higher places.

    With t the nonce plus the block number, in `size` bytes, the amount is t // `divisor`, reduced by `modulus` if there
    is one.
    """

    name: str
    lengths: tuple[int, ...]
    size: int
    divisor: int = 1
    modulus: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        numbers = (*self.lengths, self.size, self.divisor, self.modulus or 1)
        if not self.lengths or not all(0 < number < 2**32 for number in numbers):
            raise InputError(f"the lengths, size, divisor and modulus of {self.name!r} must be from 1 to 2^32 - 1")

    @property
    def shapes(self) -> Shapes:
        return [(self.name, (sum(self.lengths),), sum(self.lengths))]

    def draw(self, blocks: Sequence[Public]) -> dict[str, Values]:
        amounts = [(nonce + number) % 256**self.size // self.divisor for nonce, number, _ in blocks]
        if self.modulus:
            amounts = [amount % self.modulus for amount in amounts]
        parts, start = [], 0
        for length in self.lengths:
            shifts = np.array([amount % length for amount in amounts], np.int64)
            parts.append(start + (np.arange(length) - shifts[:, None]) % length)
            start += length
        return {self.name: np.hstack(parts)}


@dataclass(frozen=True)
class Shuffles(Part):
    """For each block, `count` times: shuffle a register of `size` places, and take the first `taken` of them.

    With a `mask`, as many bits are drawn after each shuffle. The register is never reset, so reaching a block costs as
    much as drawing all blocks before it. The 32-bit words come from AES-128, whose first key is the nonce: under each
    key, a block of ones gives four words, the lowest byte first, and a block of zeros gives the next key.
    """

    name: str
    size: int
    taken: int
    count: int = 1
    mask: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.taken <= self.size < 2**32 or not 1 <= self.count <= MOST_SHUFFLES:
            raise InputError(f"{self.name!r} needs a positive count, and must take 1 to {self.size} places")

    @property
    def shapes(self) -> Shapes:
        shape = (self.count * self.taken,)
        return [(self.name, shape, self.size), (self.mask, shape, 2)] if self.mask else [(self.name, shape, self.size)]

    @property
    def most_blocks(self) -> int:
        return MOST_SHUFFLES // self.count

    @property
    def number_bits(self) -> int:
        """Every block number of so many bits is served."""
        return self.most_blocks.bit_length() - 1

    @property
    def mask_words(self) -> int:
        return -(-self.taken // 32) if self.mask else 0

    @property
    def bytes_read(self) -> int:
        """For one block."""
        return 4 * self.count * (self.size + self.mask_words)

    def draw(self, blocks: Sequence[Public]) -> dict[str, Values]:
        if max(number for _, number, _ in blocks) >= self.most_blocks:
            raise InputError(f"one nonce serves at most {self.most_blocks} blocks here; use a new nonce for more")
        chains = {nonce: self._chain(nonce) for nonce, _, _ in blocks}
        read, drawn = dict.fromkeys(chains, 0), {}
        for nonce, number in sorted({block[:2] for block in blocks}):
            skip, read[nonce] = (number - read[nonce]) * self.count, number + 1
            parts = zip(*itertools.islice(chains[nonce], skip, skip + self.count), strict=True)
            drawn[nonce, number] = [np.concatenate(part) for part in parts]
        names = [name for name, _, _ in self.shapes]
        return {name: np.array([drawn[block[:2]][i] for block in blocks]) for i, name in enumerate(names)}

    def _chain(self, nonce: int) -> Iterator[tuple[Values, Values]]:
        """The places and the mask of each shuffle. It is Fisher and Yates's, but reduces a word without rejection."""
        words, register = _words(nonce), list(range(self.size))
        while True:
            for i, word in zip(range(self.size, 0, -1), words, strict=False):
                j = word % i
                register[j], register[i - 1] = register[i - 1], register[j]
            mask = np.fromiter(itertools.islice(words, self.mask_words), dtype="<u4")
            bits = np.unpackbits(mask.view(np.uint8), bitorder="little")
            yield np.array(register[: self.taken], dtype=np.uint32), bits[: self.taken]


def _words(nonce: int) -> Iterator[int]:
    from Cryptodome.Cipher import AES

    key, plaintext = (nonce % 2**128).to_bytes(16), b"\xff" * 16 + bytes(16)
    while True:
        output = AES.new(key, AES.MODE_ECB).encrypt(plaintext)
        key = output[16:]
        yield from struct.unpack_from("<4I", output)
