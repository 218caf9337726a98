"""Checks that compute with Sage what the others bound or estimate. They need small sizes, and say so."""

import importlib.util
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import takewhile

import numpy as np

from analysis.algebraic import groebner, symbolic
from analysis.finding import MOST_ROUNDS, Finding, Request
from analysis.layers import sbox_tables
from analysis.solvers.model import Deadline
from analysis.solvers.runner import SolverCheck
from analysis.structure.cipher import circuit_of
from analysis.structure.counting import log2_monomials, monomials
from analysis.structure.propagation import Rules, propagate
from analysis.structure.reduced import shortened, with_rounds
from analysis.structure.sbox import Sbox
from analysis.structure.wires import state_input
from ciphers.design import Block, Design, Direction
from ciphers.model.circuit import Circuit, Op
from ciphers.model.clear import evaluate
from fhe_common.errors import RunError

MOST_LOG2_TERMS = 23  # the bound on the monomials, times the output elements
MOST_EXPONENT = 2**10
MOST_VARIABLES = {True: 20, False: 10}  # of a Gröbner basis: over GF(2), and over other fields
MOST_SBOX_BITS = 8


def is_installed() -> bool:
    return importlib.util.find_spec("sage") is not None


def _degree_bound(circuit: Circuit) -> int:
    node = circuit.nodes[state_input(circuit)]
    start = {state_input(circuit): np.ones(node.length, object)}
    return int(np.max(propagate(circuit, start, Rules(node.length * (node.domain.size - 1))).get(circuit.output, 0)))


def _has_small_form(design: Design, direction: Direction) -> bool:
    circuit = circuit_of(design, direction)
    node, degree = circuit.nodes[state_input(circuit)], _degree_bound(circuit)
    dense = any(step.op is Op.MATRIX for step in circuit.nodes)  # each output then adds up a whole word
    room = MOST_LOG2_TERMS - (1 + dense) * math.log2(circuit.nodes[circuit.output].length)
    return degree <= MOST_EXPONENT and log2_monomials(node.length, degree, node.domain.size) <= room


def _has_small_system(design: Design) -> bool:
    if design.keyless:
        return False
    model = groebner.system(design)
    low = all(node.held(int) <= 7 for node in design.core.nodes if node.op is Op.POWER)
    plain = all(node.op is not Op.FROBENIUS for node in design.core.nodes)
    return low and plain and 0 < model.equations <= MOST_VARIABLES[model.boolean]


def _small_versions(request: Request, is_small: Callable[[Design], bool]) -> Iterator[Design]:
    design = request.design
    if request.rounds or design.rounds > MOST_ROUNDS:
        return filter(is_small, [with_rounds(design, request.rounds)])
    return takewhile(is_small, shortened(design))


_systems = partial(_small_versions, is_small=_has_small_system)


def _forms(request: Request, *directions: Direction) -> Iterator[Design]:
    for direction in directions or request.directions:
        if direction == "encrypt" or request.design.decryptable:
            yield from _small_versions(request, partial(_has_small_form, direction=direction))


def _objection(inputs: Callable[[Request], Iterable[object]], limit: str) -> Callable[[Request], str | None]:
    def objection(request: Request) -> str | None:
        if not is_installed():
            return 'Sage is not installed; run pip install ".[sage]" in the project'
        if request.design.kind == "randomised" or request.design.domain.r > 1:
            return "the output is noisy or rounded, and no polynomial"
        return None if any(inputs(request)) else f"it takes {limit}; try a smaller member of the family"

    return objection


def exact_form(design: Design, direction: Direction, seed: int) -> Finding:
    """The output as polynomials in the data under a random key, or in the key under one nonce."""
    circuit, rng = circuit_of(design, direction), np.random.default_rng(seed)
    index = state_input(circuit)
    n, field = circuit.nodes[index].length, circuit.nodes[index].domain
    ring = symbolic.Polynomials(field, n, boolean=field.size == 2)
    key, draws = design.key.domain.random(rng, design.key.length), design.draw([Block(seed % 2**design.nonce_bits, 0)])
    outputs = ring.evaluate(circuit, {index: ring.variables}, {Op.KEY: key}, draws, ring.reduced)
    degree, bound = max(0, *(int(f.degree()) for f in outputs)), _degree_bound(circuit)
    if field.size == 2:
        present = reduce(lambda a, b: a.union(b), (f.set() for f in outputs))
    else:
        present = {exponents for f in outputs for exponents in f.exponents()}
    most = monomials(n, bound, field.size)
    if degree > bound:
        raise RunError(f"the exact degree {degree} is above its bound {bound}; this is a bug")
    variables = "data" if circuit.nodes[index].op is Op.DATA else "key"
    note = f"degree in the {variables}, whose bound is {bound}; {len(present)} of the {most} possible monomials occur"
    details = {"degree_bound": bound, "monomials": len(present), "monomials_bound": most}
    return Finding("anf", design.rounds, direction, degree, "exact", note, "sage", details=details)


def _climb(
    versions: Iterator[Design], check: str, solve: Callable[[Design], Finding], deadline: Deadline
) -> Iterator[list[Finding]]:
    """Solves each version in turn. Before each it yields the finding that stands if the time runs out there."""
    latest = None
    for design in versions:
        stopped = Finding(check, design.rounds, None, None, "timeout", "stopped before Sage had an answer", "sage")
        yield [replace(latest, status="timeout", note=f"{latest.note}; stopped on more rounds") if latest else stopped]
        deadline.left()
        latest = solve(design)
    if latest:
        yield [latest]


def _anf(request: Request, deadline: Deadline) -> Iterator[list[Finding]]:
    done: list[Finding] = []
    for direction in request.directions:
        latest, solve = list[Finding](), partial(exact_form, direction=direction, seed=request.seed)
        for latest in _climb(_forms(request, direction), "anf", solve, deadline):
            yield done + latest
        done += latest


def real_basis(design: Design, seed: int) -> Finding:
    """Solves the system of `groebner` for a random key. The first variables are the key; the others are products."""
    model, circuit, rng = groebner.system(design), design.core, np.random.default_rng(seed)
    field, n = design.domain, design.key.length
    ring, key = symbolic.Polynomials(field, n + model.equations), field.random(rng, n)
    unused, named = iter(ring.variables[n:]), dict[symbolic.Polynomial, symbolic.Polynomial]()

    def name(product: symbolic.Polynomial) -> symbolic.Polynomial:
        if product not in named:
            named[product] = next(unused)
        return named[product]

    equations = list(ring.field_equations) if model.boolean else []
    for number in range(model.blocks):
        draws = design.draw([Block(seed % 2**design.nonce_bits, number)])
        data = field.random(rng, design.plaintext.length)
        start = {i: ring.variables[:n] for i, node in enumerate(circuit.nodes) if node.op is Op.KEY}
        outputs = ring.evaluate(circuit, start, {Op.DATA: data}, draws, name)
        equations += [
            f - ring.constant(y) for f, y in zip(outputs, evaluate(circuit, key, data, draws)[0], strict=True)
        ]
    equations = [f for f in (*equations, *(product - x for product, x in named.items()), *unused) if f]
    basis = list(ring.ring.ideal(equations).groebner_basis("libsingular:std"))
    ideal = ring.ring.ideal([*basis, *(x - ring.constant(k) for x, k in zip(ring.variables, key, strict=False))])
    if list(ideal.groebner_basis("libsingular:std")) == [1]:
        raise RunError("the key is no solution of its own equations; this is a bug")
    degree = symbolic.solving_degree(equations, basis)
    note = f"solving degree of {model.equations} equations, against the estimate {model.solving_degree}"
    details = {
        "estimated_degree": model.solving_degree,
        "basis": len(basis),
        "unique": all(g.degree() == 1 for g in basis),
    }
    return Finding("groebner-basis", design.rounds, None, degree, "exact", note, "sage", details=details)


def _bases(request: Request, deadline: Deadline) -> Iterator[list[Finding]]:
    return _climb(_systems(request), "groebner-basis", partial(real_basis, seed=request.seed), deadline)


def _bit_sboxes(request: Request) -> dict[Sbox, str]:
    found = sbox_tables.different_sboxes(request.design) if request.design.domain.is_binary else {}
    return {box: name for box, name in found.items() if box.size <= 2**MOST_SBOX_BITS and box.width == len(box.outputs)}


def _tables(request: Request, deadline: Deadline) -> Iterator[list[Finding]]:
    symbolic.load_sage()
    from sage.crypto.sbox import SBox

    listed, agree = [], True
    for box, layer in _bit_sboxes(request).items():
        deadline.left()
        # The table is listed as papers print it, with the first element as the most significant digit.
        outputs = box(list(box.elements(np.arange(box.size)).T[::-1]))
        table = reduce(lambda high, low: high * box.field.size + low, (y.astype(np.int64) for y in outputs))
        sbox = SBox(table.tolist())
        differences = np.array(sbox.difference_distribution_table(), np.int64)[1:]
        walsh = np.abs(np.array(sbox.linear_approximation_table("fourier_coefficient"), np.int64))[:, 1:]
        ours = sbox_tables.uniformity(table, 2), sbox_tables.linearity(table, 2, box.size)
        agree &= bool(ours == (differences.max(), walsh.max()))
        spectra = ({str(v): n for v, n in sorted(Counter(t[t > 0].tolist()).items())} for t in (differences, walsh))
        listed.append(
            {"layer": layer, "table": table.tolist(), "degree": int(sbox.max_degree())}
            | dict(zip(("differences", "walsh"), spectra, strict=True))
        )
    note = f"Sage's difference and Walsh tables {'agree' if agree else 'DISAGREE'} with our uniformity and linearity"
    yield [Finding("sbox-tables", None, None, agree, "exact", note, "sage", details={"sboxes": listed})]


_SYSTEMS = f"at most {MOST_VARIABLES[True]} products over GF(2), or {MOST_VARIABLES[False]} of low degree over a field"
anf = SolverCheck("anf", _anf, _objection(_forms, f"at most 2^{MOST_LOG2_TERMS} possible terms"), 6)
groebner_basis = SolverCheck("groebner-basis", _bases, _objection(_systems, _SYSTEMS), 7)
tables = SolverCheck("sbox-tables", _tables, _objection(_bit_sboxes, f"S-boxes of up to {MOST_SBOX_BITS} bits"), 7)
