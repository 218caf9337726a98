"""The model of SEAL."""

import math

import numpy as np
from numpy.typing import NDArray

from fhe_eval.backends.helib.chain import BgvParameters
from fhe_eval.backends.helib.noise import rounding_noise
from fhe_eval.backends.model import BackendModel, CiphertextLayout

PRIME_BITS = 60


class SealModel(BackendModel):
    name, title, module = "seal", "SEAL", "tenseal"
    implementation = "fhe_eval.backends.seal.backend:SealBackend"
    adds = "BFV on power-of-two rings"
    how_to_get = 'pip install ".[seal]" in the project\'s folder'
    ring_limits = "SEAL takes only a power-of-two m, and so an odd p; use --backend builtin or helib"
    product_excess = -1.0

    def supports(self, m: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.asarray(m & (m - 1) == 0)

    def layout(self, params: BgvParameters) -> CiphertextLayout:
        phi, primes = params.phi, math.ceil(params.log2_q / PRIME_BITS)
        return CiphertextLayout(
            *(params.log2_q, primes, params.log2_q / primes, 1, 1, rounding_noise(params) + 8),
            *(phi, phi, 16 * phi * primes * (primes + 1), 96 * phi * primes * (primes + 3)),
        )
