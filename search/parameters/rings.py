"""All rings up to a bound at once.

φ(m) is the product, and d the least common multiple, of their values at the prime powers in m. A sieve gives each m's
least prime and that prime's full power, so both need only one multiplicative order for each prime power.
"""

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fhe_common.errors import InputError
from fhe_eval.backends.checks import check_chain
from fhe_eval.backends.helib import chain as params
from fhe_eval.rings import unit_group
from fhe_eval.rings.ring import MAX_M, MIN_M, Ring, plaintext_modulus, ring
from fhe_eval.rings.security import level, security_helib, security_lwe
from fhe_eval.rings.unit_group import Integers


class RingRecord(NamedTuple):
    m: int
    p: int
    phi: int
    d: int
    slots: int

    def ring(self) -> Ring:
        return ring(self.m, self.p)


@dataclass(frozen=True, eq=False)
class RingTable:
    """Rings by rising m, as columns. Iterating gives a `RingRecord` for each."""

    p: int
    m: Integers
    phi: Integers
    d: Integers
    slots: Integers

    def __len__(self) -> int:
        return len(self.m)

    def __iter__(self) -> Iterator[RingRecord]:
        for m, phi, d in zip(self.m.tolist(), self.phi.tolist(), self.d.tolist(), strict=True):
            yield RingRecord(m, self.p, phi, d, phi // d)

    def where(self, keep: NDArray[np.bool_]) -> "RingTable":
        return RingTable(self.p, self.m[keep], self.phi[keep], self.d[keep], self.slots[keep])


def _sieve(m_max: int) -> tuple[Integers, Integers]:
    """For each number up to m_max: its least prime factor, and the largest power of that prime which divides it."""
    least, power = np.arange(m_max + 1), np.arange(m_max + 1)
    for prime in filter(unit_group.is_prime, range(math.isqrt(m_max), 1, -1)):
        least[prime::prime] = q = prime
        while q <= m_max:
            power[q::q] = q
            q *= prime
    return least, power


def _power(base: int, exponents: Integers, moduli: Integers) -> Integers:
    result, square = np.ones_like(moduli), base % moduli
    for bit in range(int(exponents.max()).bit_length()):
        result = np.where(exponents >> bit & 1, result * square % moduli, result)
        square = square * square % moduli
    return result


def _orders(p: int, moduli: Integers, multiples: Integers, least: Integers) -> Integers:
    """The order of p for each modulus: try dividing its multiple by each of that multiple's prime factors."""
    orders, untried = multiples.copy(), multiples.copy()
    while len(at := np.flatnonzero(untried > 1)):
        primes = least[untried[at]]
        untried[at] //= primes
        smaller = orders[at] // primes
        orders[at] = np.where(_power(p, smaller, moduli[at]) == 1, smaller, orders[at])
    return orders


@functools.lru_cache(maxsize=2)
def _all_rings(p: int, m_max: int) -> RingTable:
    least, power = _sieve(m_max)
    prime_powers = np.flatnonzero(power == np.arange(m_max + 1))[2:]
    totient, order = np.ones_like(power), np.ones_like(power)
    totient[prime_powers] = prime_powers - prime_powers // least[prime_powers]
    order[prime_powers] = _orders(p, prime_powers, totient[prime_powers], least)

    m = np.arange(MIN_M, m_max + 1)
    m = m[m % p != 0]
    phi, d, rest = np.ones_like(m), np.ones_like(m), m.copy()
    while len(at := np.flatnonzero(rest > 1)):
        q = power[rest[at]]
        phi[at] *= totient[q]
        d[at] = np.lcm(d[at], order[q])
        rest[at] //= q
    return RingTable(p, m, phi, d, phi // d)


def sweep(
    p: int,
    m_max: int = MAX_M,
    *,
    m_min: int = MIN_M,
    slots: int | None = None,
    min_slots: int = 1,
    odd_slots: bool = False,
    field_degree: int = 1,
) -> RingTable:
    """The rings with m_min <= m <= m_max, m prime to p, whose slots are as asked and contain GF(p^field_degree)."""
    plaintext_modulus(p)
    if not MIN_M <= m_max <= MAX_M:
        raise InputError(f"m = {m_max} is out of range: take a largest m from {MIN_M} to 2^20 = {MAX_M}")
    rings = _all_rings(p, m_max)
    keep = (rings.m >= m_min) & (rings.slots >= min_slots) & (rings.d % field_degree == 0)
    if slots is not None:
        keep &= rings.slots == slots
    if odd_slots:
        keep &= rings.slots % 2 == 1
    return rings.where(keep)


def secure_chains(
    rings: Iterable[RingRecord],
    r: int,
    bits: int,
    c: int,
    security: float,
    estimate: str,
    key_weight: int | None = None,
) -> Iterator[params.BgvParameters]:
    """HElib's chain on each of the rings where it reaches `security`. Primes are enumerated only where it might."""
    check_chain(bits, c)
    for m, p, phi, _, _ in rings:
        if key_weight and key_weight > phi:
            continue
        least = params.least_log2_pq(m, phi, p, r, bits, c, key_weight)
        lwe = None if key_weight else security_lwe(phi, least)
        if level(security_helib(m, phi, least, key_weight), lwe, estimate) >= security:
            chain = params.bgv_parameters(m, p, r, bits, c, key_weight)
            if chain.level(estimate) >= security:
                yield chain
