"""A circuit on Sage's polynomials. Sage needs the main thread and takes over Ctrl-C, so use this in a child only."""

import contextlib
import importlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ciphers.model import clear
from ciphers.model.circuit import Circuit, Op
from ciphers.model.domain import Domain, Values

Polynomial = Any
Word = NDArray[np.object_]


def load_sage() -> None:
    """A full SageMath has `sage.all`; the wheels have one such module for each part."""
    with contextlib.suppress(ImportError):
        importlib.import_module("sage.all")
        return
    for part in ("singular", "modules"):
        importlib.import_module(f"sage.all__sagemath_{part}")


class Polynomials:
    """Polynomials over a domain's field, in graded reverse lexicographic order. Boolean ones know that x·x = x."""

    def __init__(self, domain: Domain, variables: int, boolean: bool = False) -> None:
        load_sage()
        from sage.rings.finite_rings.finite_field_constructor import GF
        from sage.rings.polynomial.pbori.pbori import BooleanPolynomialRing
        from sage.rings.polynomial.polynomial_ring_constructor import PolynomialRing

        self.domain = domain
        modulus = [domain.modulus >> i & 1 for i in range(domain.degree + 1)]
        self.field = GF(domain.size, "a", modulus=modulus) if domain.modulus else GF(domain.size)
        names = [f"x{i}" for i in range(variables)]
        self.ring = BooleanPolynomialRing(names=names) if boolean else PolynomialRing(self.field, variables, names)
        self.variables = self.word(self.ring.gens())
        self.field_equations = [] if boolean else [x**domain.size - x for x in self.variables if domain.size < 2**15]

    @staticmethod
    def word(polynomials: Any) -> Word:
        listed = list(polynomials)
        return np.fromiter(listed, dtype=object, count=len(listed))

    def constant(self, value: int) -> Polynomial:
        return self.ring(self.field.from_integer(int(value)) if self.domain.modulus else int(value))

    def reduced(self, polynomial: Polynomial) -> Polynomial:
        """The same function, with no exponent above q - 1."""
        high = self.field_equations and polynomial.degree() >= self.domain.size
        return polynomial.reduce(self.field_equations) if high else polynomial

    def evaluate(
        self,
        circuit: Circuit,
        symbolic: Mapping[int, Word],
        given: Mapping[Op, Values],
        draws: clear.Draws,
        nonlinear: Callable[[Polynomial], Polynomial],
    ) -> Word:
        """The output. Inputs that are not symbolic are `given`; each product of unknowns goes through `nonlinear`."""
        words, values = dict(symbolic), dict[int, Values]()

        def word_of(index: int) -> Word:
            return words[index] if index in words else self.word(map(self.constant, values[index][0]))

        for index in circuit.needed_for([circuit.output]):
            node = circuit.nodes[index]
            if index in words:
                continue
            if not any(j in words for j in node.operands):
                known = [values[j] for j in node.operands]
                values[index] = np.atleast_2d(given[node.op]) if node.op in given else clear.apply(node, known, draws)
                continue
            x, *others = map(word_of, node.operands)
            if node.op in (Op.ROTATE, Op.GATHER):
                word = x[clear.indices(node, len(x), draws)[0].astype(np.intp)]
            elif node.op is Op.CONCAT:
                word = np.concatenate([x, *others])
            elif node.op is Op.MATRIX:
                terms = (
                    (self.constant(row[i]) * x[i] for i in np.flatnonzero(row)) for row in clear.matrix(node, draws)[0]
                )
                word = self.word(sum(row, self.ring.zero()) for row in terms)
            elif node.op in (Op.ADD, Op.SUBTRACT):
                word = x + others[0] if node.op is Op.ADD else x - others[0]
            elif node.op is Op.MULTIPLY:
                pairs = zip(x, others[0], strict=True)
                word = self.word(a * b if a.is_constant() or b.is_constant() else nonlinear(a * b) for a, b in pairs)
            else:
                exponent = node.held(int) if node.op is Op.POWER else 1 << node.held(int)
                word = self.word(a**exponent if a.is_constant() else nonlinear(a**exponent) for a in x)
            words[index] = word
        return word_of(circuit.output)


def solving_degree(equations: list[Polynomial], basis: list[Polynomial]) -> int:
    """The least D for which the multiples of the equations up to degree D span a Gröbner basis.

    That span is the part of degree D of the homogenised ideal, with the new variable set to 1 again.
    """
    from sage.rings.polynomial.polynomial_ring_constructor import PolynomialRing

    ring = equations[0].parent()
    wider = PolynomialRing(ring.base_ring(), [*ring.variable_names(), "h"])
    homogeneous = [wider(equation).homogenize(wider.gens()[-1]) for equation in equations]
    degree = 1
    while True:
        lower = [f for f in homogeneous if f.degree() <= degree]
        found = wider.ideal(lower).groebner_basis("libsingular:std", deg_bound=degree) if lower else []
        leading = [ring(f.lm()(*ring.gens(), 1)) for f in found if f.degree() <= degree]
        if all(any(ring.monomial_divides(lead, g.lm()) for lead in leading) for g in basis):
            return degree
        degree += 1
