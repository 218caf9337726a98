"""How each back end lays out a ciphertext and a key switch, as far as time and memory depend on it."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fhe_eval.backends.builtin.chain import PRIME_BITS, engine_chain
from fhe_eval.backends.helib import noise
from fhe_eval.backends.helib.backend import context_bytes
from fhe_eval.backends.helib.chain import BgvParameters
from fhe_eval.backends.interface import polynomial_length
from fhe_eval.rings.ring import ring
from fhe_eval.rings.security import is_power_of_two

Reals = NDArray[np.float64]

_ENCODING_OVERHEAD = 150_000  # of a call, in matrix entries
_SEAL_PRIME_BITS = 60
_HELIB_CACHED_OPERANDS = 24


@dataclass(frozen=True)
class CiphertextLayout:
    kind: str  # of the ring: "prime", "composite" or "power-of-two". Each has its own rates
    log2_q: float
    primes: int
    prime_bits: float
    digit_primes: float
    special_primes: int
    resting_noise: float  # the bits of modulus that a ciphertext typically has above its capacity
    keeps_special: bool  # whether a ciphertext keeps the special primes after a key switch
    points: int  # of one transform
    length: int  # of a stored polynomial
    encoding: float  # the size of encoding one constant
    key_bytes: int
    table_bytes: int
    merges_digits: bool = False  # whether a key switch takes only the special primes and digits that it needs

    def primes_at(self, capacities: Reals) -> Reals:
        return np.clip(np.ceil((capacities + self.resting_noise) / self.prime_bits), 1, self.primes)

    def held(self, primes: Reals) -> Reals:
        """The primes that a ciphertext is stored with."""
        return primes + self.special_primes * self.keeps_special


def _encoding_size(params: BgvParameters) -> float:
    """A transform where m is a power of two. Otherwise a product with a square matrix, whose bits are packed."""
    if is_power_of_two(params.m):
        return params.phi
    slots = ring(params.m, params.p).slots
    return params.m + (slots**2 + _ENCODING_OVERHEAD) / (16 if params.p**params.r == 2 else 1)


@lru_cache(maxsize=4096)
def shape_of(backend: str, params: BgvParameters) -> CiphertextLayout:
    m, phi = params.m, params.phi
    kind = "power-of-two" if is_power_of_two(m) else "prime" if phi == m - 1 else "composite"
    rounding, encoding = noise.rounding_noise(params), _encoding_size(params)
    if backend == "builtin":
        chain = engine_chain(m, params.p, params.r, params.log2_q, params.log2_pq)
        primes, special, points = len(chain.prime_bits), len(chain.special_bits), chain.transform_points
        tables = (3 * primes + 2 * special + 60) * 16 * points  # the auxiliary primes have tables too
        return CiphertextLayout(
            *(kind, chain.log2_q, primes, PRIME_BITS, max(chain.digits), special, rounding + 5, False),
            *(points, polynomial_length(m), encoding, chain.key_bytes, tables),
            merges_digits=True,
        )
    if backend == "helib":
        primes, special = params.ctxt_primes, params.special_primes
        polynomial = 8 * phi * (primes + special)
        tables = context_bytes(m, params.p, params.r, primes + special + 6) + 2 * _HELIB_CACHED_OPERANDS * polynomial
        return CiphertextLayout(
            *(kind, params.log2_q, primes, params.log2_q / primes, primes / params.digits, special, 2 * rounding, True),
            *(phi if is_power_of_two(m) else 2 * m, phi, encoding, params.digits * polynomial, tables),
        )
    primes = math.ceil(params.log2_q / _SEAL_PRIME_BITS)
    return CiphertextLayout(
        *(kind, params.log2_q, primes, params.log2_q / primes, 1, 1, rounding + 8, False),
        *(phi, phi, encoding, 16 * phi * primes * (primes + 1), 96 * phi * primes * (primes + 3)),
    )
