"""The model of the built-in engine."""

import math

from fhe_eval.backends.builtin.chain import PRIME_BITS, engine_chain
from fhe_eval.backends.helib.chain import BgvParameters
from fhe_eval.backends.helib.noise import rounding_noise
from fhe_eval.backends.interface import Facts, polynomial_length
from fhe_eval.backends.model import BackendModel, CiphertextLayout, NoiseCosts

_MOST_SURPLUS = math.log2(1.35)  # beyond this the engine reduces modulo Φ_m first


class BuiltinModel(BackendModel):
    name, title = "builtin", "Built-in engine"
    implementation = "fhe_eval.backends.builtin.backend:BuiltinBackend"
    adds = "BGV on any cyclotomic ring, with the best instruction set listed"
    how_to_get = "pip install . in the project's folder, with a C++17 compiler"
    setup_seconds_per_gb = 2.0
    quick = chooses_isa = side_by_side = True

    def layout(self, params: BgvParameters) -> CiphertextLayout:
        chain = engine_chain(params.m, params.p, params.r, params.log2_q, params.log2_pq)
        primes, special, points = len(chain.prime_bits), len(chain.special_bits), chain.transform_points
        tables = (3 * primes + 2 * special + 60) * 16 * points  # the auxiliary primes have tables too
        return CiphertextLayout(
            *(chain.log2_q, primes, PRIME_BITS, max(chain.digits), special, rounding_noise(params) + 5),
            *(points, polynomial_length(params.m), chain.key_bytes, tables),
            merges_digits=True,
        )

    def noise_costs(self, params: BgvParameters, tuned: bool) -> NoiseCosts:
        """The engine holds more coefficients than φ(m), and each one adds noise."""
        costs = super().noise_costs(params, tuned)
        surplus = min(math.log2(polynomial_length(params.m) / params.phi), _MOST_SURPLUS)
        return costs._replace(product=costs.product + surplus / 4, constant=costs.constant + surplus / 2)

    def details(self, facts: Facts) -> str:
        from fhe_eval.backends.builtin.backend import instruction_sets

        return f"instruction sets: {', '.join(instruction_sets())}"
