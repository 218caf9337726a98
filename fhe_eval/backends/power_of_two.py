"""What SEAL and OpenFHE share: power-of-two rings, and noise that is known only as a budget."""

import math

import numpy as np
from numpy.typing import NDArray

MIN_M, MAX_M = 2**6, 2**18


def are_powers_of_two(m: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.asarray(m & (m - 1) == 0)


def capacity_of(budget: int, degree: int) -> float:
    """A *budget* is log2(q/2) less log2 of the noise's largest coefficient. HElib's capacity is log2 q less log2 of its
    largest canonical embedding, which for n independent coefficients is √(n/2) times as large.

    Deep circuits gather their noise in few embeddings, and then this overstates capacity, by at most log2(2n) / 2 bits.
    """
    return budget + 1 - math.log2(degree / 2) / 2


def balanced(weight: int, t: int) -> int:
    """The residue in (-t/2, t/2]."""
    return t // 2 - (t // 2 - int(weight)) % t
