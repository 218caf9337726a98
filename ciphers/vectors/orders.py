"""The orders in which a known-answer file may write the bits of a word."""

from typing import NamedTuple

import numpy as np

from ciphers.model.domain import Domain, Values
from fhe_common.errors import InputError, unknown

DEFAULT_ORDER = "msb-first"


class Reversal(NamedTuple):
    """What is turned round, compared with element 0 as the top bit of the first byte."""

    bits: bool  # within each byte
    bytes: bool  # within the key, the IV or one block

    def apply(self, word: Values, domain: Domain, block: int = 0) -> Values:
        """From the file's order to the design's, or back. `block` is the length of a block, in elements."""
        if not any(self) or not len(word):
            return word
        block = min(block or len(word), len(word)) if self.bytes else len(word)
        if domain.p != 2 or any(count * domain.bits % 8 for count in (block, len(word))):
            raise InputError(f"only whole bytes can be put in another order, not {block} elements of {domain}")
        places = np.arange(domain.bits, dtype=domain.dtype)[::-1]
        parts = []
        for start in range(0, len(word), block):
            rows = (word[start : start + block, None] >> places & 1).reshape(-1, 8)
            parts.append(rows[:: -1 if self.bytes else 1, :: -1 if self.bits else 1].reshape(-1, domain.bits))
        turned: Values = (np.concatenate(parts) << places).sum(axis=1).astype(domain.dtype)
        return turned


class Order(NamedTuple):
    meaning: str
    key: Reversal  # and the IV
    text: Reversal


_NONE, _BITS, _BYTES, _BOTH = Reversal(False, False), Reversal(True, False), Reversal(False, True), Reversal(True, True)
ORDERS = {
    DEFAULT_ORDER: Order("with the top bit of the first byte first", _NONE, _NONE),
    "lsb-first": Order("with the bits of each byte reversed", _BITS, _BITS),
    "little-endian": Order("with the bytes of each word reversed", _BYTES, _BYTES),
    "reversed": Order("with each word read backwards", _BOTH, _BOTH),
    "estream": Order("in eSTREAM's bit order", _BYTES, _BITS),
}


def order_name(text: object) -> str:
    name = str(text).strip().lower()
    if name not in ORDERS:
        raise unknown("order", name, ORDERS)
    return name
