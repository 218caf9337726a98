"""The Grain LFSR as a public source of constants, as LowMC's designers use it."""

import numpy as np

from ciphers.components.xof import BitSource
from ciphers.model.domain import Values

TAPS = (0, 13, 23, 38, 51, 62)
STRIDE = 2**12


def grain() -> BitSource:
    """The self-shrinking generator. The recurrence also holds with its taps spread by a power of two."""

    def extended(u: Values, stride: int) -> Values:
        window, count = u[-80 * stride :], (80 - max(TAPS)) * stride
        return np.concatenate([u, np.bitwise_xor.reduce([window[tap * stride :][:count] for tap in TAPS])])

    u: Values = np.ones(80, dtype=np.uint8)
    while len(u) < 80 * STRIDE:
        u = extended(u, 1 << (len(u) // 80).bit_length() - 1)
    unread = 240

    def refill(_: int) -> Values:
        nonlocal u, unread
        u = extended(u, STRIDE)
        pairs = u[unread:].reshape(-1, 2)
        u, unread = u[-80 * STRIDE :], 80 * STRIDE
        bits: Values = pairs[pairs[:, 0] == 1, 1]
        return bits

    return BitSource(refill)


def grain_matrices(n: int, count: int) -> list[Values]:
    """The first `count` invertible n × n matrices over GF(2) from the Grain LFSR, which are LowMC's linear layers."""
    source = grain()
    return [source.full_rank_matrix(n, n) for _ in range(count)]
