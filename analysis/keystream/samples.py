"""What the checks on real draws and real keystream share: a few blocks and their draws."""

from functools import lru_cache

import numpy as np

from analysis.keystream.seeds import nonce_bits
from ciphers.design import Block, Design
from ciphers.model.clear import Draws


@lru_cache(maxsize=4)
def _shuffled(bits: int, seed: int) -> list[int]:
    return list(np.random.default_rng(seed).permutation(2 ** min(bits, 16)).tolist())


def first_block(design: Design, message: int, seed: int = 0) -> Block:
    """The first block of one of a series of messages. All checks take the same, since a draw can take seconds."""
    nonces = _shuffled(nonce_bits(design), seed)
    return Block(nonces[-message % len(nonces)], 0)


def neighbours(design: Design, seed: int = 0) -> list[Block]:
    """A block, the next block of its message, and a block of another message."""
    first, other = (first_block(design, message, seed) for message in range(2))
    return [first, Block(first.nonce, 1), other if other != first else Block(first.nonce, 2)]


@lru_cache(maxsize=6)
def draws_of(design: Design, block: Block) -> Draws:
    return design.draw([block])
