"""The slots of Z[X]/Φ_m modulo a prime p.

Φ_m splits modulo p into φ(m)/d factors of degree d, the order of p in Z_m^*. Each is a *slot*, a copy of GF(p^d). The
automorphisms X -> X^g permute the slots through the *slot group* Z_m^*/<p>, and X -> X^p is Frobenius in each slot.

A unit g of order N in the slot group moves the slots in cycles of length N. A value that goes all the way round has
met the Frobenius map g^N. Values in the subfield GF(p^k) therefore come back unchanged exactly when g^N is in <p^k>.

The *subring* that X -> X^(p^k) fixes, for a k that divides d, has the same slots and the same slot group. But each slot
is only GF(p^k), so the dimension falls by the factor d/k.
"""

import functools
import math
from dataclasses import dataclass, field

from fhe_common.errors import InputError
from fhe_common.numbers import divisors, factor
from fhe_eval.rings import unit_group

MIN_M = 3
MAX_M = 1 << 20  # HElib's own limit
MAX_SUBRING_M = 1 << 22
MAX_PLAINTEXT_BITS = 60  # p^r < 2^60, also HElib's


@dataclass(frozen=True)
class Ring:
    """Made by `ring(m, p, subring)`."""

    m: int
    p: int
    phi: int
    order: int  # of p modulo m
    slots: int
    factors: tuple[tuple[int, int], ...] = field(repr=False)  # of Z_m^*: each cyclic factor's size, and p's order in it
    subring: int = 0  # k, for the subring that the k-th power of Frobenius fixes; 0 for the cyclotomic ring

    @property
    def d(self) -> int:
        """A slot is GF(p^d)."""
        return self.subring or self.order

    @property
    def dimension(self) -> int:
        return self.slots * self.d

    @property
    def gens(self) -> tuple[int, ...]:
        """The generators of the slot group that HElib picks, one for each dimension."""
        return tuple(generator for generator, _ in self._dimensions)

    @property
    def ords(self) -> tuple[int, ...]:
        return tuple(order for _, order in self._dimensions)

    @property
    def native(self) -> tuple[bool, ...]:
        """Whether each dimension is good: its generator has the same order on the ring as in the slot group."""
        fixing = unit_group.powers(pow(self.p, self.d, self.m), self.order // self.d, self.m)
        return tuple(pow(generator, order, self.m) in fixing for generator, order in self._dimensions)

    @functools.cached_property
    def exponent(self) -> int:
        """The largest order in the slot group."""
        return self._longest_cycle(1)

    def cycle_orders(self, degree: int = 1) -> tuple[int, ...]:
        """The lengths for which `cycle` has an answer, from 1 up. Empty unless `degree` divides d."""
        if degree < 1 or self.d % degree:
            return ()
        return divisors(self.exponent if degree == 1 else self._longest_cycle(degree))

    def cycle(self, order: int, degree: int = 1) -> int | None:
        """A unit g such that X -> X^g rotates values of GF(p^degree) exactly, in cycles of length `order`.

        It is the least one with g^order = 1 or, failing that, the least of all. So `cycle(exponent)` is `gens[0]`.
        """
        return _cycle(self, order, degree)

    def anchor(self, degree: int) -> int | None:
        """The least prime power q in m for which the q-th roots of unity already span GF(p^degree), if there is one."""
        moduli = sorted(prime**exponent for prime, exponent in factor(self.m))
        orders = {q: unit_group.multiplicative_order(self.p, q, unit_group.totient(q)) for q in moduli}
        return next((q for q in moduli if orders[q] % degree == 0), None)

    def _roots(self, order: int, degree: int) -> int:
        """The number of units g with g^order in <p^degree>, for a degree that divides d."""
        torsion, index = 1, 1
        for size, order_of_p in self.factors:
            common = math.gcd(order, size)
            torsion *= common
            index = math.lcm(index, common // math.gcd(common, degree * size // order_of_p))
        return torsion * self.order // degree // index  # index: the order of p^degree modulo the order-th powers

    def _longest_cycle(self, degree: int) -> int:
        """The cycle lengths are the divisors of one number, found prime by prime.

        Among the g with g^N in <p^k>, N a power of a prime q, those of smaller order in the slot group are the ones
        with g^(N/q) in <p^(k/gcd(k,q))>. There is a cycle of length N if that leaves any.
        """
        longest = 1
        for prime, _ in factor(self.slots):
            length, lower = 1, degree // math.gcd(degree, prime)
            while self._roots(length * prime, degree) > self._roots(length, lower):
                length *= prime
            longest *= length
        return longest

    def _pick(self, spanned: unit_group.Subgroup, order: int, degree: int) -> int:
        """The least x of this order modulo `spanned` with x^order = 1, or else with x^order in <p^degree>."""
        m = self.m
        counts = [math.gcd(order, size) for size, _ in self.factors]
        steps = [size // count for (size, _), count in zip(self.factors, counts, strict=True)]
        torsion = [pow(g, step, m) for g, step in zip(unit_group.generators(m), steps, strict=True)]
        if spanned.exponent(torsion, order) == order:
            good = unit_group.products(torsion, counts, m)
            good.sort()
            return next(x for x in map(int, good) if spanned.has_order(x, order))
        allowed = unit_group.Subgroup(m, pow(self.p, degree, m), self.order // degree)
        return next(x for x in range(2, m) if pow(x, order, m) in allowed and spanned.has_order(x, order))

    @functools.cached_property
    def _dimensions(self) -> tuple[tuple[int, int], ...]:
        """HElib's rule: take an element of the largest order modulo what is spanned so far, a good one if any."""
        if self.slots == 1:
            return ()
        spanned = unit_group.Subgroup(self.m, self.p, self.order)
        dimensions, order, left = [], self.exponent, self.slots
        while True:
            generator = self._pick(spanned, order, 1)
            dimensions.append((generator, order))
            left //= order
            if left == 1:
                return tuple(dimensions)
            spanned.extend(generator, order)
            order = spanned.exponent(unit_group.generators(self.m), order)


@functools.lru_cache(maxsize=1 << 14)
def _cycle(of: Ring, order: int, degree: int) -> int | None:
    if order not in of.cycle_orders(degree):
        return None
    return of._pick(unit_group.Subgroup(of.m, of.p, of.order), order, degree)


def polynomial_length(m: int) -> int:
    """Cyclotomic plaintexts are read modulo X^m - 1 for odd m, and modulo X^(m/2) + 1 for even m."""
    return m if m % 2 else m // 2


def check_conductor(m: int, subring: bool, what: str = "m") -> None:
    most = MAX_SUBRING_M if subring else MAX_M
    if not MIN_M <= m <= most:
        raise InputError(f"m = {m} is out of range: take {what} from {MIN_M} to 2^{most.bit_length() - 1} = {most}")


def plaintext_modulus(p: int, r: int = 1) -> int:
    """t = p^r, checked."""
    if r < 1:
        raise InputError(f"r must be at least 1, not {r}: the plaintext modulus is p^r")
    if p > 1 and (r >= MAX_PLAINTEXT_BITS or p >> MAX_PLAINTEXT_BITS or p**r >> MAX_PLAINTEXT_BITS):
        raise InputError(f"the plaintext modulus p^r must be below 2^{MAX_PLAINTEXT_BITS}: lower p or r")
    if p < 2:
        raise InputError(f"p = {p} is not prime: the least prime is 2")
    if not unit_group.is_prime(p):
        (base, exponent), *others = factor(p)
        above = next(n for n in range(p, 2 * p) if unit_group.is_prime(n))
        hint = f"the next prime is {above}" if others else f"for that modulus take p = {base} and r = {exponent * r}"
        raise InputError(f"p = {p} is not prime: {hint}")
    return int(p**r)


@functools.lru_cache(maxsize=1 << 16)
def ring(m: int, p: int, subring: int = 0) -> Ring:
    """The ring of the m-th cyclotomic polynomial, with plaintext prime p; or its subring with slots GF(p^subring)."""
    m, p = int(m), int(p)
    plaintext_modulus(p)
    check_conductor(m, subring > 0)
    if m % p == 0:
        raise InputError(f"p = {p} divides m = {m}, so the ring has no slots: take an m that is not a multiple of {p}")
    factors = unit_group.cyclic_factors(m, p)
    phi, d = math.prod(size for size, _ in factors), math.lcm(*(order for _, order in factors))
    if subring and not (m % 2 and unit_group.is_squarefree(m)):
        raise InputError(f"a subring needs an odd m with no square factor, not {m}: list some with `rings --subring`")
    if subring and d % subring:
        raise InputError(
            f"the slots of m = {m} have degree {d}, so no subring has slots of degree {subring}: "
            f"list some with `rings --subring --field-degree {subring}`"
        )
    return Ring(m, p, phi, d, phi // d, factors, subring)
