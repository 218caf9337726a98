"""Whether a network has full rank for every draw.

Its matrix over GF(2)[X]/(X^s + 1) is singular exactly when it is so at a root of X^s + 1. At each root the determinant
is tested for being a product with one factor for each choice. If it is, trying each choice's options in turn covers all
draws. Roots in fields up to GF(2^64) are evaluated for many draws at once, and the others one draw at a time.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache, reduce
from typing import Any

import numpy as np

from analysis.rotations.network import Form, Network
from ciphers.model.domain import GF2, MAX_FIELD_DEGREE, Domain, Values, binary_field, least_irreducible
from fhe_common.numbers import divisors

_RANDOM_DRAWS = 64
_PRODUCT_TESTS = 4
_BATCH = 2**22


@dataclass(frozen=True)
class Rank:
    singular: list[int] | None  # the options of a draw that is singular
    covers_all: bool


@lru_cache(maxsize=256)
def rank_of_draws(network: Network) -> Rank:
    rng, count, square = random.Random(0), len(network.options), len(network.outputs) == network.inputs
    draws = [[rng.randrange(options) for options in network.options] for _ in range(_RANDOM_DRAWS)]
    base = draws[0]

    def changed(choice: int, option: int) -> list[int]:
        return [*base[:choice], option, *base[choice + 1 :]]

    singly = [changed(choice, draw[choice]) for draw in draws[1 : 1 + _PRODUCT_TESTS] for choice in range(count)]
    covers_all = square
    for at in _evaluations(network):
        tried = draws + singly
        if square:  # a gate without which the determinant vanishes is a factor of it, and no rotation is singular
            without = at.determinants([base] * len(network.gates), np.eye(len(network.gates), dtype=bool))
            for choice, options in enumerate(network.options):
                own = [g for g, gate in enumerate(network.gates) if gate.choice == choice]
                if len(own) > 1 or (without[own[0]] != 0).any():
                    tried += [changed(choice, option) for option in range(options)]
        values = at.determinants(tried)
        if not (regular := (values != 0).all(axis=1)).all():
            return Rank(tried[int(regular.argmin())], True)
        product = reduce(at.multiply, [values[:1]] * (count - 1), values[1 : 1 + _PRODUCT_TESTS])
        singles = values[len(draws) : len(draws) + len(singly)].reshape(_PRODUCT_TESTS, count, -1).swapaxes(0, 1)
        covers_all &= np.array_equal(product, reduce(at.multiply, singles))
    return Rank(None, covers_all)


def _evaluations(network: Network) -> Iterator["_Evaluation | _WideEvaluation"]:
    from flint import fmpz_mod_poly_ctx, fq_default_ctx

    yield from (_Evaluation(network, *each) for each in _roots(network.word))
    factors = fmpz_mod_poly_ctx(2)([1, *[0] * (network.word - 1), 1]).factor()[1]
    if wide := [fq_default_ctx(modulus=factor) for factor, _ in factors if factor.degree() > MAX_FIELD_DEGREE]:
        yield _WideEvaluation(network, wide)


def _roots(word: int) -> Iterator[tuple[Domain, Values, list[int]]]:
    """For each order of a root: its field, the powers of one root, and an exponent for each irreducible factor."""
    for order in (each for each in divisors(word) if each % 2):
        degree = next((d for d in range(1, MAX_FIELD_DEGREE + 1) if pow(2, d, order) == 1 % order), None)
        if degree == 1:
            yield GF2, np.ones(1, np.uint8), [0]
        elif degree:
            field = binary_field(least_irreducible(degree))
            for start in range(2, field.size):
                powers, step = (
                    np.ones(1, np.uint64),
                    field.power(np.array([start], np.uint64), (field.size - 1) // order),
                )
                while len(powers) < order:
                    powers, step = np.concatenate([powers, field.multiply(powers, step)]), field.multiply(step, step)
                if np.count_nonzero(powers[:order] == 1) == 1:
                    break
            units = (u for u in range(order) if np.gcd(u, order) == 1)
            yield field, powers[:order], sorted({min(u * 2**i % order for i in range(degree)) for u in units})


@dataclass(frozen=True, eq=False)
class _Evaluation:
    network: Network
    field: Domain
    powers: Values
    roots: list[int]

    def multiply(self, a: Values, b: Values) -> Values:
        return self.field.multiply(a, b)

    def determinants(self, draws: list[list[int]], removed: Values | None = None) -> Values:
        """(draws, roots): the product of the pivots. `removed` marks, for each draw, gates that give zero."""
        network, picked = self.network, np.array(draws)
        amounts = np.array([np.take(gate.amounts, picked[:, gate.choice]) for gate in network.gates]).T
        values = self._power(amounts)
        if removed is not None:
            values[removed] = 0
        parts = 1 + values.size * network.inputs // _BATCH
        return np.concatenate([self._eliminate(self._matrices(part)) for part in np.array_split(values, parts)])

    def _power(self, exponents: Values) -> Values:
        return np.asarray(self.powers[exponents[..., None] * np.array(self.roots) % len(self.powers)])

    def _matrices(self, gates: Values) -> Values:
        """(draws, roots, outputs, inputs)."""
        network, field = self.network, self.field
        shape = (len(gates), len(self.roots), network.inputs)
        atoms = [np.broadcast_to(row, shape) for row in np.eye(network.inputs, dtype=field.dtype)]

        def value(form: Form) -> Values:
            total = np.zeros(shape, field.dtype)
            for atom, offsets in form:
                if offsets == (0,):
                    total ^= atoms[atom]
                else:
                    total ^= field.multiply(atoms[atom], np.bitwise_xor.reduce(self._power(np.array(offsets)))[:, None])
            return total

        for g, gate in enumerate(network.gates):
            atoms.append(field.multiply(value(gate.form), gates[:, g, :, None]))
        return np.stack([value(form) for form in network.outputs], axis=2)

    def _eliminate(self, rows: Values) -> Values:
        field, product = self.field, np.ones(rows.shape[:2], self.field.dtype)
        while rows.shape[2]:
            first, rest = rows[:, :, :1], rows[:, :, 1:]
            column = (first != 0).argmax(axis=3, keepdims=True)
            pivot = np.take_along_axis(first, column, axis=3)
            product = field.multiply(product, pivot[..., 0, 0])
            factors = field.multiply(np.take_along_axis(rest, column, axis=3), field.inverse(pivot))
            rows = rest ^ field.multiply(factors, first)
        return product


@dataclass(frozen=True, eq=False)
class _WideEvaluation:
    """The same in FLINT's fields, whose elements are Python objects. X is a root in each."""

    network: Network
    fields: list[Any]

    def multiply(self, a: Values, b: Values) -> Values:
        return np.asarray(a * b)

    def determinants(self, draws: list[list[int]], removed: Values | None = None) -> Values:
        found, network = np.empty((len(draws), len(self.fields)), object), self.network
        elements = cache(lambda entry: [field(list(map(int, f"{entry:b}"[::-1]))) for field in self.fields])
        for i, picked in enumerate(draws):
            if removed is not None:
                gates = zip(self.network.gates, removed[i], strict=True)
                network = replace(network, gates=tuple(replace(gate, form=()) if out else gate for gate, out in gates))
            rows = [list(map(elements, row[: network.inputs])) for row in network.transposed(picked)]
            for root in range(len(self.fields)):
                found[i, root] = _product_of_pivots([[entry[root] for entry in row] for row in rows])
        return found


def _product_of_pivots(rows: list[list[Any]]) -> Any:
    product = 1
    while rows:
        first, *rows = rows
        if (column := next((k for k, entry in enumerate(first) if not entry.is_zero()), None)) is None:
            return first[0]
        pivot = first.pop(column)
        product, factors = pivot * product, [row.pop(column) / pivot for row in rows]
        rows = [
            [a + factor * b for a, b in zip(row, first, strict=True)] for row, factor in zip(rows, factors, strict=True)
        ]
    return product
