"""A user's message as elements of a domain, and back to bytes."""

import numpy as np
from numpy.typing import ArrayLike

from ciphers.model.domain import Domain, Values
from fhe_common.errors import InputError

MAX_INPUT_BYTES = 2**26


def to_elements(message: bytes | ArrayLike, domain: Domain) -> Values:
    """A flat array. From bytes, each element takes `domain.bits` bits, top bit first; zeros fill the last one."""
    if not isinstance(message, bytes):
        elements = domain.array(message).ravel()
    elif len(message) > MAX_INPUT_BYTES:
        raise InputError(f"the input has more than {MAX_INPUT_BYTES >> 20} MB; a part of it times as well")
    else:
        count = -(-8 * len(message) // domain.bits)
        elements = np.zeros(count, dtype=domain.dtype)
        bits = np.unpackbits(np.frombuffer(message, dtype=np.uint8), count=count * domain.bits)
        for column in bits.reshape(count, domain.bits).T:
            elements = elements << 1 | column
    if not len(elements):
        raise InputError("the input is empty, so there is nothing to transcipher")
    return elements


def to_bytes(elements: Values, domain: Domain, size: int) -> bytes:
    """The first `size` bytes."""
    columns = [(elements.ravel() >> shift & 1).astype(np.uint8) for shift in reversed(range(domain.bits))]
    return np.packbits(np.stack(columns, axis=1).ravel()[: 8 * size]).tobytes()
