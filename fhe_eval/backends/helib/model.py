"""The model of HElib."""

from typing import Any

import numpy as np

from fhe_common.errors import InputError
from fhe_eval.backends.helib import build, noise
from fhe_eval.backends.helib.backend import HElibBackend, context_bytes
from fhe_eval.backends.helib.chain import BgvParameters
from fhe_eval.backends.interface import Backend
from fhe_eval.backends.model import BackendModel, CiphertextLayout, NoiseCosts, Reals
from fhe_eval.rings.security import is_power_of_two

_CACHED_OPERANDS = 24
_PRODUCT_EXCESS = 0.15  # bits, since HElib can pick the modulus of a product only in coarse steps
_GAP_BELOW, _GAP_BITS = 40, 10


class HElibModel(BackendModel):
    name, title = "helib", "HElib"
    adds = "the reference BGV library, and the baseline of published timings"
    how_to_get = f"follow {build.INSTRUCTIONS}; set HELIB_PREFIX if it goes to an unusual place"
    setup_seconds_per_gb = 15.0
    usual_keys = correction_factors = True

    def layout(self, params: BgvParameters) -> CiphertextLayout:
        m, phi, primes, special = params.m, params.phi, params.ctxt_primes, params.special_primes
        polynomial, resting = 8 * phi * (primes + special), 2 * noise.rounding_noise(params)
        tables = context_bytes(m, params.p, params.r, primes + special + 6) + 2 * _CACHED_OPERANDS * polynomial
        return CiphertextLayout(
            *(params.log2_q, primes, params.log2_q / primes, primes / params.digits, special, resting),
            *(phi if is_power_of_two(m) else 2 * m, phi, params.digits * polynomial, tables),
            keeps_special=True,
        )

    def noise_costs(self, params: BgvParameters, tuned: bool) -> NoiseCosts:
        costs = super().noise_costs(params, tuned)
        fresh = noise.rounding_noise(params) + 1 if tuned else costs.fresh  # see WidePublicKey in the adapter
        return NoiseCosts(fresh, noise.key_switch_noise(params), costs.product + _PRODUCT_EXCESS, costs.constant)

    def capacities(self, headroom: Reals, products: Reals) -> Reals:
        """There is no modulus between one prime and two small ones. A product that wants one loses up to _GAP_BITS."""
        return headroom - np.clip(_GAP_BELOW + _GAP_BITS - headroom, 0, 2 * _GAP_BITS) / 2 * (products > 0)

    def unavailable(self) -> str | None:
        try:
            build.find_helib()
            build.find_compiler()
        except InputError as error:
            return str(error)
        return None

    def prepare(self) -> None:
        build.adapter_library()

    def implementation(self) -> type[Backend[Any]]:
        return HElibBackend
