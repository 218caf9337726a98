"""Two estimates of the lattice security of a BGV key, in bits, from n = φ(m) and the total modulus PQ.

`security_helib` is HElib's `securityLevel()`: a straight line in n / log2(PQ/s), s being the width of HElib's errors.

`security_lwe` is a·x·log2(x) + b·log2(n) + c with x = n / log2(PQ), fitted by least squares to the weaker attack at
each point of lwe-estimates.csv (lattice-estimator figures: primal uSVP and dual, ternary secret, σ = 3.2), then lowered
so that it exceeds no point. It is at most 1 bit below any. The table spans n = 4096..65536 and 85..192 bits; outside
that the fit extrapolates. It reads the ring as plain LWE with σ = 3.2. When m is not a power of two HElib's errors are
√m times wider, for which HElib's formula takes credit and this one, to be conservative, does not.
"""

import csv
import functools
import math
from importlib import resources

import numpy as np

from fhe_common.errors import InputError, unknown

SIGMA = 3.2
ESTIMATES = ("helib", "lwe", "min")
SUBRING_CAVEAT = "Subrings are outside the HE standard, and far less studied: the estimates read them as plain LWE."

_DENSE_LINE = (3.8, -20.0)
_WEIGHTS = range(120, 451, 30)
_SLOPES = (2.4, 2.67, 2.83, 3.0, 3.1, 3.3, 3.3, 3.35, 3.4, 3.45, 3.5, 3.55)
_OFFSETS = (19, 13, 10, 6, 3, 1, -3, -4, -5, -7, -10, -12)


def is_power_of_two(m: int) -> bool:
    return m & (m - 1) == 0


def _log2_width(m: int) -> float:
    return math.log2(SIGMA if is_power_of_two(m) else SIGMA * math.sqrt(m))


def _line(key_weight: int | None) -> tuple[float, float]:
    """HElib's slope and offset. It rates keys lighter than its table at 0."""
    if key_weight is None:
        return _DENSE_LINE
    if key_weight < _WEIGHTS[0]:
        return 0.0, 0.0
    return float(np.interp(key_weight, _WEIGHTS, _SLOPES)), float(np.interp(key_weight, _WEIGHTS, _OFFSETS))


def security_helib(m: int, phi: int, log2_pq: float, key_weight: int | None = None) -> float:
    """HElib's estimate, for a dense key or one with `key_weight` non-zero coefficients."""
    slope, offset = _line(key_weight)
    return max(0.0, slope * phi / (log2_pq - _log2_width(m)) + offset)


def lwe_table() -> dict[tuple[int, int], float]:
    """The cost of the weaker attack for each (n, log2 q) of the shipped table."""
    table: dict[tuple[int, int], float] = {}
    for row in csv.DictReader(resources.files(__package__).joinpath("lwe-estimates.csv").read_text().splitlines()):
        point = int(row["n"]), int(row["log2_q"])
        table[point] = min(table.get(point, math.inf), float(row["bits"]))
    return table


@functools.cache
def _fit() -> tuple[float, float, float]:
    table = lwe_table()
    terms = np.array([(n / log2_q * math.log2(n / log2_q), math.log2(n), 1) for n, log2_q in table])
    bits = np.array(list(table.values()))
    weights = np.linalg.lstsq(terms, bits)[0]
    return float(weights[0]), float(weights[1]), float(weights[2] - max(terms @ weights - bits))


def security_lwe(phi: int, log2_pq: float) -> float:
    """The fitted estimate, for dense keys only. On toy rings it is capped by the cost of trying every key."""
    a, b, c = _fit()
    x = max(1.0, phi / log2_pq)
    return min(a * x * math.log2(x) + b * math.log2(phi) + c, phi * math.log2(3))


def level(helib: float, lwe: float | None, estimate: str) -> float:
    """The figure that a requirement uses. A sparse key has no `lwe` figure, so its `min` is HElib's."""
    if estimate not in ESTIMATES:
        raise unknown("estimate", estimate, ESTIMATES)
    if estimate == "helib" or (estimate == "min" and lwe is None):
        return helib
    if lwe is None:
        raise InputError("the lwe estimate does not cover sparse keys: use the helib estimate, or a dense key")
    return lwe if estimate == "lwe" else min(helib, lwe)


def _max_lwe(phi: int, security: float) -> float:
    if security > phi * math.log2(3):
        return 0.0
    a, b, c = _fit()
    target = (security - b * math.log2(phi) - c) / a * math.log(2)  # x·ln x
    if target <= 0:
        return math.inf
    x = 1 + target
    for _ in range(8):  # Newton's method
        x = (x + target) / (1 + math.log(x))
    return phi / x


def max_log2_pq(m: int, phi: int, security: float, estimate: str) -> float:
    """The largest log2 PQ that still gives `security` bits with a dense key."""
    slope, offset = _DENSE_LINE
    helib = math.inf if security <= 0 else slope * phi / (security - offset) + _log2_width(m)
    return level(helib, _max_lwe(phi, security), estimate)
