"""Arithmetic in Z_m^*, the group of the automorphisms X -> X^k."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import flint
import numpy as np
from numpy.typing import NDArray

from fhe_common.numbers import factor

Integers = NDArray[np.int64]


def is_prime(n: int) -> bool:
    return bool(flint.fmpz(n).is_prime())


def totient(n: int) -> int:
    return int(flint.fmpz(n).euler_phi())


def is_squarefree(n: int) -> bool:
    return all(exponent == 1 for _, exponent in factor(n))


def least_divisor(n: int, holds: Callable[[int], bool]) -> int:
    """The least divisor of n that has a property, which must hold for exactly the multiples of that divisor."""
    for prime, _ in factor(n):
        while n % prime == 0 and holds(n // prime):
            n //= prime
    return n


def multiplicative_order(x: int, modulus: int, multiple: int) -> int:
    """The order of x, given a multiple of it."""
    return least_divisor(multiple, lambda e: pow(x, e, modulus) == 1)


def cyclic_factors(m: int, x: int) -> tuple[tuple[int, int], ...]:
    """For each cyclic factor of Z_m^*, in the order of `generators`: its size, and the order of x's part in it."""
    factors = []
    for prime, exponent in factor(m):
        q = prime**exponent
        size = q - q // prime
        if prime > 2:
            factors.append((size, multiplicative_order(x, q, size)))
        elif q > 2:  # the units are ±5^k
            negative = x % 4 == 3
            factors += [(2, 1 + negative), (size // 2, multiplicative_order(-x if negative else x, q, size))]
    return tuple(factors)


def lift(x: int, q: int, m: int) -> int:
    """The residue modulo m that is x modulo q, and 1 modulo m/q."""
    return (1 + (x - 1) * (m // q) * pow(m // q, -1, q)) % m


def generators(m: int) -> list[int]:
    """One generator for each cyclic factor of Z_m^*."""
    found = []
    for prime, exponent in factor(m):
        q = prime**exponent
        size = q - q // prime
        if prime > 2:
            local = [next(g for g in range(2, q) if g % prime and multiplicative_order(g, q, size) == size)]
        else:
            local = [-1, 5] if q > 2 else []
        found += [lift(g, q, m) for g in local]
    return found


def powers(x: int, count: int, modulus: int) -> Integers:
    """x^0, ..., x^(count-1), for a modulus below 2^31."""
    table = np.ones(1, dtype=np.int64)
    while len(table) < count:
        table = np.concatenate([table, table[: count - len(table)] * pow(x, len(table), modulus) % modulus])
    return table


def products(elements: Iterable[int], counts: Iterable[int], modulus: int) -> Integers:
    """All Π element^e with each e below its count, the last exponent varying fastest."""
    table = np.ones(1, dtype=np.int64)
    for element, count in zip(elements, counts, strict=True):
        table = np.outer(table, powers(element, count, modulus)).ravel() % modulus
    return table


def orbit_minima(table: Integers, x: int, count: int) -> Integers:
    """For each residue i modulo len(table), the least table[i·x^k] over all k; it has period `count` in k."""
    m = len(table)
    for doubling in range((count - 1).bit_length()):
        table = np.minimum(table, table[np.arange(m) * pow(x, 1 << doubling, m) % m])
    return table


class Axis(NamedTuple):
    generator: int
    order: int


def quotient_axes(m: int, fixed: int) -> list[Axis]:
    """(Z/m)*/<fixed> for an odd squarefree m, as a product of cyclic groups of prime-power order."""
    by_prime: dict[int, list[tuple[Axis, int]]] = {}
    for (modulus, _), generator in zip(factor(m), generators(m), strict=True):
        for prime, exponent in factor(modulus - 1):
            order = prime**exponent
            cofactor = (modulus - 1) // order
            axis = Axis(pow(generator, cofactor, m), order)
            part = pow(fixed, cofactor * pow(cofactor, -1, order), modulus)
            table = powers(axis.generator % modulus, order if part != 1 else 1, modulus)
            by_prime.setdefault(prime, []).append((axis, int((table == part).argmax())))
    return [axis for parts in by_prime.values() for axis in _diagonalised(m, parts) if axis.order > 1]


def _diagonalised(m: int, parts: list[tuple[Axis, int]]) -> Iterator[Axis]:
    """Smith's normal form for one prime. Each part is an axis, and the logarithm there of the element to divide by."""
    generators = {j: axis.generator for j, (axis, _) in enumerate(parts)}
    exponent = max(axis.order for axis, _ in parts)
    relations = [[axis.order * (i == j) for j in generators] for i, (axis, _) in enumerate(parts)]
    relations.append([logarithm for _, logarithm in parts])
    while generators:
        order, i, j = min((math.gcd(row[j], exponent), i, j) for i, row in enumerate(relations) for j in generators)
        pivot = relations.pop(i)
        if order == exponent:  # no relation is left
            yield Axis(generators.pop(j), order)
            continue
        ratios = [entry // order * pow(pivot[j] // order, -1, exponent) % exponent for entry in pivot]
        yield Axis(math.prod(pow(generator, ratios[k], m) for k, generator in generators.items()) % m, order)
        del generators[j]
        relations = [
            [(x - row[j] * ratio) % exponent for x, ratio in zip(row, ratios, strict=True)] for row in relations
        ]


class Subgroup:
    """A subgroup H of Z_m^*, as a table, that grows one generator at a time."""

    def __init__(self, m: int, generator: int, order: int) -> None:
        self.m = m
        self.members = np.zeros(m, dtype=np.bool_)
        self.members[powers(generator, order, m)] = True

    def __contains__(self, x: int) -> bool:
        return bool(self.members[x])

    def order(self, x: int, multiple: int) -> int:
        """The order of x modulo H, given a multiple of it."""
        return least_divisor(multiple, lambda e: pow(x, e, self.m) in self)

    def exponent(self, elements: Iterable[int], multiple: int) -> int:
        """The largest order modulo H among the products of `elements`."""
        return math.lcm(*(self.order(x, multiple) for x in elements))

    def has_order(self, x: int, order: int) -> bool:
        """Whether x, with x^order in H, has exactly that order modulo H."""
        return all(pow(x, order // prime, self.m) not in self for prime, _ in factor(order))

    def extend(self, x: int, order: int) -> None:
        """Add x, whose order modulo H is `order`."""
        self.members[np.outer(np.flatnonzero(self.members), powers(x, order, self.m)) % self.m] = True
