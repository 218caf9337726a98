"""Predicted capacity: what each back end charges for the wear that a profile records."""

import math
from collections.abc import Sequence

import numpy as np

from fhe_eval.backends.helib import noise
from fhe_eval.backends.interface import polynomial_length
from fhe_eval.plan import Plan
from fhe_eval.prediction.layout import Reals, shape_of
from fhe_eval.prediction.profile import NoiseGrowth, Profile

_SAFETY_BITS = 2.0  # real capacities vary with the keys and the constants
# What a product costs above the rule of thumb. The engine picks its modulus more finely than HElib can.
_PRODUCT_EXCESS = {"builtin": 0.0, "helib": 0.15, "seal": -1.0}
_MOST_SURPLUS = math.log2(1.35)  # beyond this the engine reduces modulo Φ_m first
_ENGINE_SWITCH_BITS = 13.5  # the engine's key-switching noise, above the rounding noise
# HElib has no modulus between one prime and two small ones. A product that wants one loses up to this much more.
_HELIB_GAP_BELOW, _HELIB_GAP_BITS = 40, 10


def capacities(plan: Plan, profile: Profile, wears: Sequence[NoiseGrowth]) -> Reals:
    params = plan.params
    product = noise.product_cost(params) + _PRODUCT_EXCESS[plan.backend]
    constant = noise.constant_norm(params)
    if plan.backend == "builtin":  # it holds more coefficients than φ(m), and each one adds noise
        surplus = min(math.log2(polynomial_length(params.m) / params.phi), _MOST_SURPLUS)
        product, constant = product + surplus / 4, constant + surplus / 2
    fresh = noise.fresh_noise(params)
    if plan.backend == "helib":
        switch = noise.key_switch_noise(params)
        fresh = noise.rounding_noise(params) + 1 if plan.tuned else fresh  # see WidePublicKey in the adapter
    else:
        switch = noise.rounding_noise(params) + _ENGINE_SWITCH_BITS
    bits, products, constants, before_switch = np.array([wear[:4] for wear in wears], dtype=float).reshape(-1, 4).T
    worn = (
        np.logaddexp2(fresh, switch - before_switch)
        + bits
        + products * (product - profile.nominal[0])
        + constants * (constant - profile.nominal[1])
    )
    left: Reals = shape_of(plan.backend, params).log2_q - worn - _SAFETY_BITS
    if plan.backend == "helib":
        left -= np.clip(_HELIB_GAP_BELOW + _HELIB_GAP_BITS - left, 0, 2 * _HELIB_GAP_BITS) / 2 * (products > 0)
    return left
