"""The engine's noise rules, as engine/chain/chain.cpp has them, for predictions. Every noise is a log2."""

import math
from typing import NamedTuple

from fhe_eval.backends.builtin.shape import RingShape
from fhe_eval.rings.security import SIGMA, is_power_of_two

_LEAST_LOGARITHM, _TAIL_LOGARITHM = 5, 20
_MOST_SURPLUS = 1.35  # coefficients in a row, over the dimension; beyond this the engine reduces modulo Φ_m first


class NoiseRules(NamedTuple):
    fresh: float
    rounding: float
    operand: float  # the rounding before a product
    switching: float  # where the digits add up to the product of the special primes
    constant: float  # the norm of a random plaintext
    reserve: float  # that a reported capacity holds back


def noise_rules(shape: RingShape, t: int) -> NoiseRules:
    n, spread, reach = shape.dimension, shape.spread, 2 if shape.real else 1
    logarithm = max(_LEAST_LOGARITHM, math.log(n))
    tail = math.sqrt(reach * logarithm)
    secret = math.sqrt((spread if shape.fixed else n) * reach * max(1, math.log(n)) / 2)
    error = SIGMA * tail * (math.sqrt(n) if is_power_of_two(shape.m) else shape.m)
    uniform = tail * math.sqrt(spread / 12)
    plaintext = math.sqrt(spread * (t * t / 12 + (0 if t % 2 else 1 / 6)))
    rounding = math.log2(t * uniform * (1 + secret))
    reduces = not shape.periods and spread > _MOST_SURPLUS * n
    saved = math.log2(spread / n) / 2 if reduces else 0
    return NoiseRules(
        fresh=math.log2(t * error * (2 * secret + 1) + 10 * plaintext),
        rounding=rounding,
        operand=rounding - saved,
        switching=math.log2(t * error * uniform),
        constant=math.log2(tail * plaintext) - saved,
        reserve=math.log2(_TAIL_LOGARITHM / logarithm * (2 / reach if t == 2 else 1)) / 2,
    )
