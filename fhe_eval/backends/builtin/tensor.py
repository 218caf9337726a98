"""How the engine transforms in a basis of Gauss periods: as a convolution over the Galois group, axis by axis.

The axes are cut into an outer and an inner set, each of which should fit the first-level cache. Axes whose orders have
prime factors above 7 must together be cyclic. They then form one inner axis, zero-padded to twice its length.
Costs are counts of vector instructions, for each lane.
"""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from fhe_common.numbers import factor
from fhe_eval.rings import unit_group
from fhe_eval.rings.ring import MAX_SUBRING_M
from fhe_eval.rings.unit_group import Axis

_MAX_ORDER = 2**37  # beyond this, too few primes below 2^50 have a root of unity of that order
_RADICES = {4: 8.0, 2: 4.5, 3: 9.0, 5: 14.5, 7: 24.0}  # and the cost of a pass, for each element
_LARGEST_RADIX = 7
_TWIDDLE, _MOVES = 4.0, 14.0  # a product by a constant; two transpositions and the last reduction
_STRIP = 8
_CACHED_ELEMENTS = 512
_UNCACHED = 1.3  # what the passes over a longer strip cost, in proportion


@dataclass(frozen=True)
class TensorPlan:
    outer: tuple[Axis, ...]
    inner: tuple[Axis, ...]
    padding: tuple[int, ...]  # coprime lengths whose product stands in for the one inner axis; or none
    order: int  # of the root of unity that the primes need
    points: int  # in a row and in a spectrum
    table_points: int  # in each of a prime's two kernels
    cost: float

    @property
    def dimension(self) -> int:
        return math.prod(axis.order for axis in self.outer + self.inner)


def is_smooth(n: int) -> bool:
    return all(prime <= _LARGEST_RADIX for prime, _ in factor(n))


def has_periods(m: int) -> bool:
    """Whether the primitive m-th roots of unity are a basis, and m is within the engine's limit."""
    return 3 <= m <= MAX_SUBRING_M and m % 2 == 1 and unit_group.is_squarefree(m)


@lru_cache(maxsize=4096)
def plan_tensor(m: int, fixed: int) -> TensorPlan | None:
    """The cheapest plan for the subring that ζ -> ζ^fixed leaves alone. None if the engine cannot do that subring."""
    if not has_periods(m) or math.gcd(m, fixed) != 1:
        return None
    axes = unit_group.quotient_axes(m, fixed)
    rough = [axis for axis in axes if not is_smooth(axis.order)]
    plans = []
    for outer, inner in _splits([axis for axis in axes if axis not in rough]):
        if not rough:
            plans.append(_plan(m, outer, sorted(inner, key=lambda axis: _directness(axis.order)), ()))
            continue
        generators, orders = zip(*rough, *inner, strict=True)
        if math.lcm(*orders) == math.prod(orders):
            cycle = Axis(math.prod(generators) % m, math.prod(orders))
            plans += [_plan(m, outer, [cycle], padding) for padding in _paddings(2 * cycle.order - 1)]
    return min((plan for plan in plans if plan.order < _MAX_ORDER), key=lambda plan: plan.cost, default=None)


def _splits(axes: list[Axis]) -> Iterator[tuple[list[Axis], list[Axis]]]:
    """Every way to cut the axes in two, but for those that differ only in which axes of equal order go where."""
    groups = [list(group) for _, group in itertools.groupby(sorted(axes, key=lambda a: a.order), lambda a: a.order)]
    for counts in itertools.product(*(range(len(group) + 1) for group in groups)):
        cuts = list(zip(groups, counts, strict=True))
        yield [a for group, count in cuts for a in group[:count]], [a for group, count in cuts for a in group[count:]]


def _directness(length: int) -> int:
    """Sorts last the axis that gains most from being convolved directly."""
    return length if length <= _LARGEST_RADIX else 0


@cache
def _smooth_numbers() -> list[int]:
    numbers = [1]
    for prime in (2, 3, 5, 7):
        numbers = [n * prime**k for n in numbers for k in range(25) if n * prime**k <= 4 * MAX_SUBRING_M]
    return sorted(numbers)


@lru_cache(maxsize=4096)
def _paddings(least: int) -> list[tuple[int, ...]]:
    numbers = _smooth_numbers()
    return [
        tuple(sorted((prime**exponent for prime, exponent in factor(n)), key=_directness))
        for n in numbers[bisect.bisect_left(numbers, least) : bisect.bisect(numbers, 4 * least // 3)]
    ]


@cache
def _axis_cost(length: int) -> float:
    """For each element, there and back."""
    cost, nodes = 0.0, 1
    while nodes < length:
        radix = next(radix for radix in _RADICES if length // nodes % radix == 0)
        cost += _RADICES[radix] + _TWIDDLE * (1 - 1 / radix) * (1 - 1 / nodes)
        nodes *= radix
    return 2 * cost


def _strip_cost(lengths: Sequence[int], elements: int) -> float:
    return elements * sum(map(_axis_cost, lengths)) * (_UNCACHED if elements > _CACHED_ELEMENTS else 1)


def _plan(m: int, outer: list[Axis], inner: list[Axis], padding: tuple[int, ...]) -> TensorPlan:
    outer_lengths, inner_lengths = [axis.order for axis in outer], [axis.order for axis in inner]
    lengths = list(padding or inner_lengths)
    extent = math.prod(lengths)
    middle = lengths.pop() if lengths and _directness(lengths[-1]) else 1
    height, width = (-(-math.prod(each) // _STRIP) * _STRIP for each in (outer_lengths, inner_lengths))
    cost = width * (_strip_cost(outer_lengths, math.prod(outer_lengths)) + height * _MOVES)
    cost += height * (_strip_cost(lengths, extent) + extent * (2 * middle + 10))
    order = math.lcm(m, *outer_lengths, *lengths)
    return TensorPlan(tuple(outer), tuple(inner), padding, order, height * width, height * extent, cost)
