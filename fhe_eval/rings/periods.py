"""The basis of a subring: the Gauss periods η_u = Σ ζ^(u·x), x running over the subgroup H that fixes the subring.

There is one period for each coset uH of units, in rising order of the cosets' least members. They are a basis because m
is squarefree, and 1 is μ(m) times their sum.
"""

import math

import numpy as np

from fhe_common.numbers import factor
from fhe_eval.rings import unit_group
from fhe_eval.rings.ring import Ring
from fhe_eval.rings.slot_transform import Correlation, Orbit
from fhe_eval.rings.unit_group import Integers


def _long_axes(axes: list[unit_group.Axis]) -> list[unit_group.Axis]:
    """The same group on as few axes as can be, the longest last: each FFT of a short axis has its overhead."""
    merged = [unit_group.Axis(1, 1)]
    for generator, order in sorted(axes, key=lambda axis: -axis.order):
        at = next((i for i, axis in enumerate(merged) if math.gcd(axis.order, order) == 1), len(merged))
        into = merged.pop(at) if at < len(merged) else unit_group.Axis(1, 1)
        merged.insert(at, unit_group.Axis(into.generator * generator, into.order * order))
    return merged[::-1]


class Periods:
    """Turns the tables of the cyclotomic ring's slots, which are indexed by residues, into the subring's matrices."""

    def __init__(self, ring: Ring, t: int) -> None:
        m = ring.m
        self._m, self._t = m, t
        fixed = pow(ring.p, ring.subring, m)
        generators, orders = zip(*_long_axes(unit_group.quotient_axes(m, fixed)), strict=True)
        group = unit_group.products(generators, orders, m)
        cosets = np.outer(group, unit_group.powers(fixed, ring.order // ring.subring, m)) % m
        self._cosets = cosets[np.argsort(cosets.min(axis=1))]
        self._index = np.zeros(m, dtype=np.int64)  # of each unit's period
        self._index[self._cosets] = np.arange(len(group))[:, None]
        self._orbit = Orbit(self._index[group].reshape(orders), (slice(None),))
        self.one: Integers = np.full(len(group), (-1) ** len(factor(m)))

    def encoding(self, coefficients: Integers, labels: Integers) -> Correlation:
        """From a polynomial modulo X^m - 1 that H fixes. For a prime q of m, the powers of ζ^(m/q) add up to 0."""
        m, residues = self._m, np.arange(self._m)
        for prime, _ in factor(m):
            coefficients = (coefficients - coefficients[residues * unit_group.lift(0, prime, m) % m]) % self._t
        return self._matrix(coefficients[self._cosets[:, 0]], labels)

    def decoding(self, values: Integers, labels: Integers) -> Correlation:
        """From the values of a linear form at the powers of ζ."""
        total = np.zeros(len(self._cosets), dtype=np.int64)
        for members in self._cosets.T:
            total = (total + values[members]) % self._t
        return self._matrix(total, labels)

    def _matrix(self, kernel: Integers, labels: Integers) -> Correlation:
        return Correlation(kernel, self._t, self._index[labels], len(kernel), [self._orbit])
