"""Contexts in which HElib can recrypt.

Its linear maps between slots and coefficients need m cut into coprime factors, `mvec`, with one dimension of slots for
each. The order of p modulo the last factor must be the whole of d. Every other factor's units must be cyclic, and so
must the last one's modulo p. A dimension's generator is 1 modulo every factor but its own.
"""

import bisect
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from fhe_common.numbers import factor
from fhe_eval.bgv import noise
from fhe_eval.bgv.chain import BgvParameters, ChainRequest, bgv_parameters, context_builder
from fhe_eval.rings import unit_group
from fhe_eval.rings.ring import MIN_M, Ring, ring
from fhe_eval.rings.security import LEAST_HELIB_WEIGHT

DEFAULT_BITS = 600
DEFAULT_WEIGHT = LEAST_HELIB_WEIGHT
_SAFETY_BITS = 11  # HElib's choice of moduli makes what is left vary from run to run
_COEFFICIENTS = 0.4  # of the bits of t, for sums of terms under different correction factors; fitted to recorded runs
_LARGEST_MODULUS = 2**30 - 2  # of p^e

# What follows the context: its keys, and the recryption of a ciphertext whose slots hold integers.
RECRYPTION = """\
helib::SecKey secret(context);
secret.GenSecKey();
helib::addSome1DMatrices(secret);
helib::addFrbMatrices(secret);
secret.genRecryptData();
const helib::PubKey& key = secret;
helib::Ctxt ciphertext(key);
key.Encrypt(ciphertext, helib::Ptxt<helib::BGV>(context, std::vector<long>(context.getNSlots(), 1)));
key.thinReCrypt(ciphertext);"""


@dataclass(frozen=True)
class Factoring:
    mvec: tuple[int, ...]
    gens: tuple[int, ...]
    ords: tuple[int, ...]  # negative for a bad dimension, as in HElib's tables

    @property
    def native(self) -> tuple[bool, ...]:
        return tuple(order > 0 for order in self.ords)


def _last_factors(on: Ring) -> Iterator[int]:
    """Those with the fewest primes first, then the least. It takes in a lone 2, and 8 or any higher power."""
    powers = [prime**exponent for prime, exponent in factor(on.m)]
    for count in range(1, len(powers) + 1):
        for last in sorted(map(math.prod, itertools.combinations(powers, count))):
            if last >= MIN_M and on.m // last % 8 in (1, 3, 4, 5, 7):
                part = ring(last, on.p)
                if part.d == on.d and part.exponent == part.slots:
                    yield last


def factoring(on: Ring) -> Factoring | None:
    """None if HElib cannot bootstrap on this ring."""
    if (last := next(_last_factors(on), None)) is None:
        return None
    others = sorted((prime**exponent for prime, exponent in factor(on.m // last)), reverse=True)
    dimensions = [(q, unit_group.generators(q)[0], unit_group.cyclic_factors(q, 1)[0][0]) for q in others]
    if (part := ring(last, on.p)).slots > 1:
        dimensions.append((last, part.gens[0], part.slots if part.native[0] else -part.slots))
    gens = tuple(unit_group.lift(generator, q, on.m) for q, generator, _ in dimensions)
    return Factoring((*others, last), gens, tuple(order for _, _, order in dimensions))


def exponents_for(on: Ring, r: int, weight: int) -> tuple[int, int] | None:
    """HElib's e - e' and e'. None if p^r is too large for it.

    The ciphertext is switched to the modulus p^e + 1 and made divisible by p^e'. Decrypting it must not wrap round.
    Recryption then rounds away the e - e' low digits, in base p.
    """
    p = on.p
    deviation = math.sqrt(on.phi / on.m * weight * 2 ** len(factor(on.m)) / 3) / 2
    bound = 0.5 + 10 * deviation
    exponents = list(itertools.takewhile(lambda e: p**e <= _LARGEST_MODULUS, itertools.count()))

    def holds(e: int, divisible: int) -> bool:
        excess = 0 if divisible == 0 else p**divisible * (1 + (1 / 4**divisible if p == 2 else 1 / p**e))
        return bool(p**e >= 2 * bound * (excess + 2 * p**r + 2))

    def most_divisible(e: int) -> int:
        """The largest e' that holds, or -1. The excess grows with it."""
        return bisect.bisect_left(range(e), True, key=lambda low: not holds(e, low)) - 1

    return min(((e - low, low) for e in exponents[r + 1 :] if (low := most_divisible(e)) >= 0), default=None)


@dataclass(frozen=True)
class BootstrappableContext:
    params: BgvParameters
    factoring: Factoring
    removed: int  # e - e'
    divisible: int  # e'

    def builder(self) -> str:
        lists = {name: ", ".join(map(str, values)) for name, values in vars(self.factoring).items()}
        vectors = {name: f"std::vector<long>{{{values}}}" for name, values in lists.items()}
        return context_builder(self.params, bootstrappable="true", **vectors)

    def capacity(self) -> int:
        """What thin recryption leaves.

        It multiplies the encrypted key by a constant, applies a matrix for each factor, and then extracts digits, all
        modulo a larger power of p.
        """
        wide = self._wide
        start = max(noise.fresh_noise(wide, public=False), noise.key_switch_noise(wide))
        linear = (1 + len(self.factoring.mvec)) * noise.constant_norm(wide) + math.log2(wide.phi)
        left = wide.log2_q - start - linear - self._extraction() - _SAFETY_BITS
        # No modulus lies between one prime and two small ones. A last product that wants one there takes the prime.
        above = 2 * min(wide.small_prime_bits)
        if left < above - 2 * noise.product_cost(self.params):
            left -= above - wide.prime_bits[0] - noise.WINDOW
        return math.floor(left)

    @cached_property
    def _wide(self) -> BgvParameters:
        """With the plaintext modulus that recryption starts from."""
        return replace(self.params, t=self.params.p ** (self.removed + self.params.r))

    @cached_property
    def _widest_product(self) -> float:
        return noise.product_cost(self._wide)

    def _polynomial(self, degree: int, digit: int) -> float:
        """The cost of a polynomial in one digit. Beyond a square or a cube, its coefficients cost capacity too."""
        removed = digit * math.log2(self.params.p)  # from the plaintext modulus, and so from the cost of a product
        t_bits = (self.removed + self.params.r) * math.log2(self.params.p) - removed
        coefficients = _COEFFICIENTS * t_bits if degree > 3 else 0
        return (degree - 1).bit_length() * (self._widest_product - removed) + coefficients

    def _lifts_at_once(self) -> bool:
        """Whether HElib lifts each removed digit by Chen and Han's one polynomial, and not by p-th powers in a row."""
        p, r = self.params.p, self.params.r
        in_a_row = (r - 1 if p == 2 and r > 2 else r) * math.log(p)
        return r > 1 and in_a_row > (1.75 if p == 2 else 1.5) * math.log((p - 1) * r)

    def _extraction(self) -> float:
        """The capacity that it takes, along HElib's own steps.

        Each digit is found by subtracting the lower ones, lifted far enough, and dividing by p, which gains log2 p.
        """
        p, r, removed, digit_bits = self.params.p, self.params.r, self.removed, math.log2(self.params.p)
        at_once = self._lifts_at_once()
        count = removed if at_once else removed + r - (1 if p == 2 and r > 2 else 0)
        powers: list[float] = []  # what each digit has cost, with the p-th powers taken so far
        lifted: list[float] = []  # the same for the digit at full precision
        for i in range(count):
            cost = 0.0
            for j in range(i):
                if not at_once or lifted[j] > powers[j]:
                    powers[j] += self._polynomial(p, j)
                cost = noise.add(cost, min(powers[j], lifted[j]) if at_once else powers[j]) - digit_bits
            powers.append(cost)
            lifted.append(cost + self._polynomial((removed + r - i - 1) * (p - 1) + 1, i))
        digits = lifted if at_once else powers
        terms = [digits[j] + (j - removed) * digit_bits for j in range(0 if at_once else removed, count)]
        terms += [digits[j] + (j + self.divisible) * digit_bits for j in range(min(count, r - self.divisible))]
        return noise.add(*terms, *([digits[removed - 1]] if p == 2 else []))


def bootstrappable(on: Ring, r: int, bits: int, c: int, weight: int) -> BootstrappableContext | None:
    cut, exponents = factoring(on), exponents_for(on, r, weight)
    if cut is None or exponents is None:
        return None
    removed, divisible = exponents
    params = bgv_parameters(ChainRequest(on.m, on.p, r, bits, c, weight, lift=removed))
    return BootstrappableContext(params, cut, removed, divisible)
