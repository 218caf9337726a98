"""The axes of a Galois group, against its cosets listed one by one."""

import math

import pytest

from fhe_eval.backends.builtin.tensor import has_periods, plan_tensor
from fhe_eval.rings.unit_group import products, quotient_axes


@pytest.mark.parametrize("fixed", [1, 2, 4, 256, 11])
def test_the_axes_reach_every_coset_once(fixed):
    for m in (m for m in [*range(3, 400), 1365, 4369, 7905] if has_periods(m) and math.gcd(m, fixed) == 1):
        subgroup = {pow(fixed, i, m) for i in range(m)}
        axes = quotient_axes(m, fixed)
        reached = products([axis.generator for axis in axes], [axis.order for axis in axes], m).tolist()
        assert sorted(u * x % m for u in reached for x in subgroup) == [u for u in range(m) if math.gcd(u, m) == 1]
        assert all(pow(*axis, m) in subgroup for axis in axes)


def test_only_large_prime_factors_are_padded():
    mersenne, smooth = plan_tensor(524287, 2), plan_tensor(1427953, 2)
    assert (mersenne.dimension, smooth.dimension) == (27594, 30240)
    assert [axis.order for axis in mersenne.inner] == [73] and math.prod(mersenne.padding) >= 145
    assert not smooth.padding and smooth.cost < mersenne.cost
