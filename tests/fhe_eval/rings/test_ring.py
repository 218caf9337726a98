import math

import pytest

from fhe_common.errors import InputError
from fhe_eval.rings.ring import plaintext_modulus, ring


def span(m, x):
    return {pow(x, k, m) for k in range(m)}


def order_modulo(subgroup, x, m):
    return next(k for k in range(1, m) if pow(x, k, m) in subgroup)


def small_rings(p, most):
    return [ring(m, p) for m in range(3, most) if m % p]


@pytest.mark.parametrize("p", [2, 3, 17, 257])
def test_dimensions_follow_helibs_rule_by_brute_force(p):
    for found in small_rings(p, 200):
        m, frobenius = found.m, span(found.m, p)
        group = [x for x in range(1, m) if math.gcd(x, m) == 1]
        spanned, expected = frobenius, []
        while len(spanned) < len(group):
            orders = {x: order_modulo(spanned, x, m) for x in group}
            top = max(orders.values())
            bad, x = min((pow(x, top, m) != 1, x) for x in group if orders[x] == top and pow(x, top, m) in frobenius)
            expected.append((x, top, not bad))
            spanned = {a * b % m for a in spanned for b in span(m, x)}
        assert (found.phi, found.d) == (len(group), len(frobenius))
        assert list(zip(found.gens, found.ords, found.native, strict=True)) == expected
        assert (found.cycle(found.exponent), found.exponent) == (expected[0][:2] if expected else (1, 1))


@pytest.mark.parametrize("p", [2, 3, 5, 7, 17])
def test_cycles_by_brute_force(p):
    for found in small_rings(p, 280):
        m, frobenius = found.m, span(found.m, p)
        orders = {x: order_modulo(frobenius, x, m) for x in range(1, m) if math.gcd(x, m) == 1}
        for degree in (k for k in range(1, found.d + 1) if found.d % k == 0):
            allowed = span(m, p**degree)
            exact = {x: order for x, order in orders.items() if pow(x, order, m) in allowed}
            assert found.cycle_orders(degree) == tuple(sorted(set(exact.values())))
            for order in set(orders.values()):
                g = found.cycle(order, degree)
                assert exact[g] == order if order in exact.values() else g is None


def test_a_field_that_is_not_in_the_slots_has_no_cycle():
    assert ring(31, 2).cycle_orders(2) == ()
    assert ring(31, 2).cycle(1, 2) is None


@pytest.mark.parametrize(
    ("m", "p", "cause"),
    [
        (4096, 2, "divides"),
        (31, 3999, "not prime: the next prime is 4001"),
        (31, 4, "p = 2 and r = 2"),
        (31, 1, "not prime"),
        (32, -1, "not prime"),
        (31, 2**89 - 1, "below 2\\^60"),
        (2, 3, "out of range"),
        (2**20 + 7, 2, "out of range"),
    ],
)
def test_bad_rings(m, p, cause):
    with pytest.raises(InputError, match=cause):
        ring(m, p)


def test_limits_of_the_plaintext_modulus():
    assert plaintext_modulus(2, 59) == 2**59
    for p, r in [(2, 60), (2, 0), (3, 38), (3, 10**18)]:
        with pytest.raises(InputError):
            plaintext_modulus(p, r)
