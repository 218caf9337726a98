"""A user's bytes as plaintext blocks, and back."""

import math

import numpy as np

from ciphers.domain import Domain, Values


def to_elements(text: bytes, domain: Domain, shape: tuple[int, int]) -> Values:
    """Batches of that shape, padded with zeros. Each element takes `domain.bits` bits, top bit first."""
    batch_bits = math.prod(shape) * domain.bits
    bits = np.unpackbits(np.frombuffer(text, dtype=np.uint8), count=-(-8 * len(text) // batch_bits) * batch_bits)
    elements = np.zeros(len(bits) // domain.bits, dtype=domain.dtype)
    for column in bits.reshape(-1, domain.bits).T:
        elements = elements << 1 | column
    return elements.reshape(-1, *shape)


def from_elements(elements: Values, domain: Domain, size: int) -> bytes:
    """The first `size` bytes."""
    columns = [(elements.ravel() >> shift & 1).astype(np.uint8) for shift in reversed(range(domain.bits))]
    return np.packbits(np.stack(columns, axis=1).ravel()[: 8 * size]).tobytes()
