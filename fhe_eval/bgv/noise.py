"""HElib's noise rules for BGV. Every noise, norm, modulus and capacity here is a log2.

A ciphertext carries a bound on its noise, the largest value under the canonical embedding. Its *capacity* is its
modulus less that bound. HElib measures some terms on the actual data, so capacities vary by a bit or so between runs.
With n = φ(m) and ℓ = max(1, ln n), a polynomial with independent coefficients of variance v has a norm near √(n·v·ℓ).
"""

import bisect
import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from fhe_common.numbers import factor
from fhe_eval.bgv.chain import BgvParameters
from fhe_eval.rings.security import SIGMA, is_power_of_two

SAFE_DEVIATIONS = 10  # in HElib's high-probability bounds
SWITCH_OVER_ROUNDING = 13.5  # the noise that a key switch usually adds, above that of rounding
WINDOW = 4  # bits below the ideal size, within which HElib takes any modulus for a product
_RARE_LOGARITHM = 9  # about ln 10,000
_SCATTER = (-0.2, -0.1, 0.0, 0.1, 0.2, 0.3)  # how far a measured norm usually lies from the typical one


def add(*noises: float) -> float:
    """The noise of a sum."""
    top = max(noises)
    return top + math.log2(sum(2 ** (noise - top) for noise in noises))


def _log_phi(params: BgvParameters) -> float:
    return max(1.0, math.log(params.phi))


def _norm(params: BgvParameters, variance: float) -> float:
    return math.log2(params.phi * variance * _log_phi(params)) / 2


def plaintext_variance(t: int) -> float:
    return t * t / 12 + (0 if t % 2 else 1 / 6)


def key_norm(params: BgvParameters) -> float:
    return _norm(params, params.key_weight / params.phi if params.key_weight else 1 / 2)


def error_norm(params: BgvParameters) -> float:
    """One error term, before it is multiplied by t."""
    if is_power_of_two(params.m):
        return _norm(params, SIGMA**2)
    return math.log2(SIGMA * params.m * math.sqrt(_log_phi(params)))


def constant_norm(params: BgvParameters) -> float:
    """A random plaintext: the capacity that multiplying by a vector of constants costs."""
    return _norm(params, plaintext_variance(params.t))


def real_excess(params: BgvParameters) -> float:
    """What a constant costs beyond that where conjugation fixes it: a real Gaussian reaches √2 times as far.

    Modulo 2 the signs of its coefficients are random, which breaks the symmetry.
    """
    order = params.ring.order
    return 0.5 if params.t > 2 and order % 2 == 0 and pow(params.p, order // 2, params.m) == params.m - 1 else 0.0


def constant_scatter(params: BgvParameters) -> float:
    """How far the norm of about one constant in 10,000 lies above the typical one.

    Its largest embedding has a tail. Modulo 2, each use draws new signs and only the weight stays. That varies too,
    the more so the fewer coefficients are free.
    """
    tail = 0 if params.t == 2 else math.log2(1 + _RARE_LOGARITHM / _log_phi(params)) / 2
    return tail + math.log2(1 + min(1, math.sqrt(2 * _RARE_LOGARITHM / params.ring.slots))) / 2


def fresh_noise(params: BgvParameters, public: bool = True) -> float:
    """After encryption under the public key, or under the secret key."""
    error = math.log2(params.t) + error_norm(params)
    if public:  # the key's error times a dense ternary mask, a new error times the key, and another new error
        error += add(_norm(params, 1 / 2), key_norm(params), 0)
    return add(error, math.log2(SAFE_DEVIATIONS * math.sqrt(params.phi * plaintext_variance(params.t))))


def rounding_noise(params: BgvParameters, parts: int = 2) -> float:
    """What dropping primes adds to a ciphertext of two or three parts."""
    key_powers = add(*(power * key_norm(params) for power in range(parts)))
    return math.log2(params.t) + key_powers + _norm(params, 1 / 12)


def rounding_bound(params: BgvParameters, parts: int = 2) -> float:
    """The larger figure for `rounding_noise` by which HElib picks moduli."""
    return rounding_noise(params, parts) + math.log2(SAFE_DEVIATIONS / math.sqrt(_log_phi(params)))


def key_switch_noise(params: BgvParameters, primes: int | None = None) -> float:
    """What a key switch adds to a ciphertext on the first `primes` primes (default: all), at that modulus."""
    active = params.prime_bits[:primes]
    starts = [0, *itertools.accumulate(params.digit_primes)]
    digits = add(*(sum(active[start:end]) for start, end in itertools.pairwise(starts) if start < len(active)))
    special = params.log2_pq - params.log2_q
    return math.log2(params.t) + error_norm(params) + _norm(params, 1 / 12) + digits - special


def product_cost(params: BgvParameters) -> float:
    """The capacity that a multiplication typically takes from its weaker operand.

    It takes 6 to 15 bits more where the chain has no modulus of the size wanted, or key-switching noise dominates.
    """
    return rounding_bound(params) + 0.5


def least_capacity(params: BgvParameters) -> float:
    """Below this HElib refuses to decrypt."""
    odd = (prime for prime, _ in factor(params.m) if prime > 2)
    return math.log2(math.prod(2 / u / math.tan(math.pi / (2 * u)) for u in odd) / 0.48)


class _Modulus(NamedTuple):
    size: float
    primes: int  # a prefix of the ciphertext primes
    small: int  # and this many small primes


@functools.lru_cache(maxsize=4)
def _moduli(params: BgvParameters) -> list[_Modulus]:
    """Every modulus that HElib may multiply at, ascending."""
    subsets = [(0.0, 0)]
    for size in params.small_prime_bits:
        subsets += [(extra + size, count + 1) for extra, count in subsets]
    prefixes = enumerate(itertools.accumulate(params.prime_bits, initial=0.0))
    return sorted(_Modulus(size + extra, primes, count) for primes, size in prefixes for extra, count in subsets)


def _pick_modulus(moduli: list[_Modulus], held: int, top: float, removal_cost: int) -> _Modulus:
    """HElib's choice before a product: the cheapest to reach within the window below `top`, or else the next below."""
    end = max(1, bisect.bisect(moduli, (top,)))
    largest = moduli[end - 1].size
    start = bisect.bisect(moduli, (top - WINDOW if largest >= top - WINDOW else largest - 1,))

    def cost(option: _Modulus) -> int:
        return 100 * (option.small + max(0, option.primes - held)) + removal_cost * max(0, held - option.primes)

    return min(reversed(moduli[start:end]), key=cost)


def squaring_capacities(params: BgvParameters, public: bool = True, scatter: float = 0) -> Iterator[float]:
    """The capacity of a fresh ciphertext and after each squaring, for as long as HElib would decrypt it.

    `scatter` is added to each term that HElib measures on the data.
    """
    prefixes, moduli = list(itertools.accumulate(params.prime_bits, initial=0.0)), _moduli(params)
    rounding, bound = rounding_noise(params) + scatter, rounding_bound(params)
    rounding3, bound3 = rounding_noise(params, 3) + scatter, rounding_bound(params, 3)
    switching = functools.cache(functools.partial(key_switch_noise, params))
    least, removal_cost = least_capacity(params), 0 if is_power_of_two(params.m) else 20

    primes, noise, special = params.ctxt_primes, fresh_noise(params, public), False
    while (capacity := prefixes[primes] - noise) >= least:
        yield capacity
        modulus = _pick_modulus(moduli, primes, capacity + bound - 1, removal_cost)
        noise = modulus.size - capacity
        noise = 2 * (add(noise, rounding) if special or modulus.primes < primes else noise)
        primes = modulus.primes
        if modulus.small:  # a key switch cannot use small primes: trade them for ciphertext primes
            capacity = modulus.size - noise
            while primes < params.ctxt_primes and prefixes[primes] - capacity < bound3 + 3:
                primes += 1
            noise = add(prefixes[primes] - capacity, rounding3)
        if primes == 0:
            return
        noise, special = add(noise, switching(primes) + scatter), True


def depth_range(params: BgvParameters, public: bool = True) -> tuple[int, int] | None:
    """The fewest and the most squarings in a row that still decrypt. None if not even a fresh ciphertext does.

    The two differ where a fraction of a bit decides which modulus HElib picks, as it then does from run to run.
    """
    depths = [sum(1 for _ in squaring_capacities(params, public, scatter)) - 1 for scatter in _SCATTER]
    return (min(depths), max(depths)) if min(depths) >= 0 else None
