import itertools
import math

import numpy as np
import pytest

from fhe_eval.rings.security import security_lwe, sparse_caveats, sparse_table


def test_no_published_limit_is_overrated():
    points = [
        (bits, n, weight, limit)
        for bits, by_n in sparse_table().items()
        for n, by_weight in by_n.items()
        for weight, limit in by_weight.items()
        if not math.isnan(limit)
    ]
    assert len(points) == 94
    for bits, n, weight, limit in points:
        assert security_lwe(n, limit, weight) == pytest.approx(min(bits, security_lwe(n, limit)))
        assert not any("range" in caveat for caveat in sparse_caveats(n, limit, weight))


@pytest.mark.parametrize(
    ("n", "log2_q", "weight", "published"),
    [
        (4096, 128, 184, 104.2),  # the lattice estimator's dual hybrid, in the README of SparseLWEkit
        (16384, 361, 128, 129.0),  # SparseLWE-estimator's dual hybrid, in issue 82 of the lattice estimator
    ],
)
def test_it_errs_low_where_it_extrapolates_and_says_so(n, log2_q, weight, published):
    assert 0.9 * published < security_lwe(n, log2_q, weight) < published
    assert "outside the range" in sparse_caveats(n, log2_q, weight)[-1]


@pytest.mark.parametrize("n", [600, 4096, 23040, 200_000])
def test_a_lighter_key_or_a_larger_modulus_is_never_safer(n):
    weights, moduli = [8, 32, 40, 64, 100, 128, 150, 300, 600], np.geomspace(16, 9000, 60)
    bits = np.array([security_lwe(n, *point) for point in itertools.product(moduli, weights)]).reshape(60, -1)
    assert np.diff(bits, axis=0).max() < 1e-9 and np.diff(bits, axis=1).min() > -1e-9
    assert all(row.max() <= security_lwe(n, modulus) for row, modulus in zip(bits, moduli, strict=True))
