"""Predicted capacity: what each back end charges for the wear that a profile records."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fhe_eval import helib_noise
from fhe_eval.plan import Plan
from fhe_eval.profile import Profile, Wear

SAFETY_BITS = 2.0  # taken off every prediction, since real capacities vary with the keys and the constants


class Charges(NamedTuple):
    """In bits."""

    modulus: float
    fresh: float
    switch: float  # the noise of a key switch at the full modulus
    product: float
    constant: float


def charges(plan: Plan) -> Charges:
    params = plan.params
    return Charges(
        params.log2_q,
        helib_noise.fresh_noise(params),
        helib_noise.key_switch_noise(params),
        helib_noise.product_cost(params),
        helib_noise.constant_norm(params),
    )


def capacities(plan: Plan, profile: Profile, wears: Sequence[Wear]) -> NDArray[np.float64]:
    charged = charges(plan)
    bits, products, constants, before_switch, _ = np.array(wears, dtype=np.float64).reshape(-1, len(Wear._fields)).T
    start = np.logaddexp2(charged.fresh, charged.switch - before_switch)
    worn = (
        bits + products * (charged.product - profile.nominal[0]) + constants * (charged.constant - profile.nominal[1])
    )
    capacity: NDArray[np.float64] = charged.modulus - start - worn - SAFETY_BITS
    return capacity
