"""The basis in which the engine holds a ring's elements, and the sizes that follow from it."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fhe_common.errors import InputError
from fhe_common.numbers import factor
from fhe_eval.backends.builtin import tensor
from fhe_eval.backends.interface import polynomial_length
from fhe_eval.rings import unit_group

MAX_M = 2**20
MAX_STEP = 2**35  # beyond this, too few primes below 2^50 are 1 modulo both t and the transform's order
SUBRING_LIMITS = (
    "the built-in engine takes a subring only of an odd squarefree m up to 2^22, and only if its Galois group is "
    "cyclic but for the factors 2, 3, 5 and 7"
)
_BLOCK = 64
_LAYER_COST, _END_COST = 4.5, 10  # for each point of a power-of-two transform, in the units of a tensor's cost
_PERIODS_WORTH = 1.2  # what a transform may cost more in periods, since their keys and sums of rotations are cheaper


@dataclass(frozen=True)
class RingShape:
    m: int
    fixed: int  # the subring is what ζ -> ζ^fixed leaves alone; 0 for the whole ring
    dimension: int
    length: int  # of a stored row
    points: int  # of a spectrum
    order: int  # of the root of unity that the primes need
    cost: float  # of one transform
    periods: tensor.TensorPlan | None  # None: the basis is the powers of X

    @property
    def spread(self) -> int:
        """The variance of an embedding, when each coefficient of a row has variance 1."""
        return _period_spread(self.m, self.fixed or 1) if self.periods else self.length

    @property
    def real(self) -> bool:
        return bool(self.fixed) and self.m - 1 in _subgroup(self.m, self.fixed)

    @property
    def equivalent_points(self) -> int:
        """Of a power-of-two transform that costs about as much."""
        return round(self.cost / _cost_per_point(2 * self.points)) if self.periods else self.points


@lru_cache(maxsize=256)
def _subgroup(m: int, fixed: int) -> unit_group.Integers:
    return unit_group.powers(fixed, unit_group.multiplicative_order(fixed, m, unit_group.totient(m)), m)


@lru_cache(maxsize=4096)
def _period_spread(m: int, fixed: int) -> int:
    """Σ |η|² over the periods, which is the sum of the traces of ζ^(x - 1) over the subgroup."""
    members = _subgroup(m, fixed)
    return int(np.prod([(members % prime == 1) * prime - 1 for prime, _ in factor(m)], axis=0).sum())


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


@lru_cache(maxsize=4096)
def ring_shape(m: int, p: int, r: int, subring: int = 0) -> RingShape:
    """Of the cyclotomic ring, or of the subring that the `subring`-th power of Frobenius fixes."""
    if subring:
        fixed = pow(p, subring, m)
        if plan := tensor.plan_tensor(m, fixed):
            return _in_periods(m, fixed, plan)
        raise InputError(SUBRING_LIMITS)
    if not 2 <= m <= MAX_M:
        raise InputError(f"the built-in engine takes m from 2 to 2^20, not {m}")
    powers = _in_powers(m)
    plan = tensor.plan_tensor(m, 1) if tensor.is_smooth(powers.dimension) else None
    if plan and plan.cost < _PERIODS_WORTH * powers.cost and math.lcm(plan.order, p**r) < MAX_STEP:
        return _in_periods(m, 0, plan)
    return powers


def _in_periods(m: int, fixed: int, plan: tensor.TensorPlan) -> RingShape:
    return RingShape(m, fixed, plan.dimension, plan.points, plan.points, plan.order, plan.cost, plan)


def _in_powers(m: int) -> RingShape:
    """Negacyclic for a power of two; otherwise zero-padded, and truncated to just over twice the length."""
    length = polynomial_length(m)
    order, points = m, length
    if m & (m - 1) or length < _BLOCK:
        needed = 2 * round_up(length, _BLOCK)
        order = 1 << (needed - 1).bit_length()
        points = round_up(needed, max(_BLOCK, order // 64))
    return RingShape(m, 0, unit_group.totient(m), length, points, order, points * _cost_per_point(order), None)


def _cost_per_point(order: int) -> float:
    return _LAYER_COST * math.log2(order / 2) + _END_COST
