import numpy as np
import pytest

from analysis.algebraic import sage_checks, symbolic
from analysis.checks import analyze
from ciphers.components.nonlinear import normal_form
from ciphers.design import Block
from ciphers.model.clear import evaluate
from ciphers.registry import load_design
from fhe_common.child import run_in_child
from fhe_eval.rings.ring import ring
from fhe_eval.rings.slot_algebra import slot_factor
from fhe_eval.rings.slots import SlotEncoder

needs_sage = pytest.mark.skipif(not sage_checks.is_installed(), reason="Sage is not installed")


def finding(name, check, **options):
    (found,) = analyze(load_design(name), [check], **{"time_limit": 120, **options}).findings
    return found


@needs_sage
def test_the_exact_form_matches_the_truth_table():
    design = load_design("rasta:n=11,rounds=2")
    keys = (np.arange(2**11)[:, None] >> np.arange(11) & 1).astype(np.uint8)
    present = normal_form(np.ascontiguousarray(evaluate(design.core, keys, None, design.draw([Block(0, 0)])).T)).any(
        axis=0
    )
    found = finding(design.name, "anf")
    assert (found.value, found.status, found.solver) == (4, "exact", "sage")
    assert found.details["monomials"] == present.sum() <= found.details["monomials_bound"] == 562


@needs_sage
def test_exact_forms_over_fields():
    def degrees():
        names = ("yupx:rounds=1", "yu2x:rounds=1", "masta:t=3,rounds=2")
        return [sage_checks.exact_form(load_design(name), "decrypt", 0).value for name in names]

    assert run_in_child(degrees, what="Sage", time_limit=120) == [4, 4, 4]


@needs_sage
@pytest.mark.parametrize("name", ["rasta:n=7,rounds=2", "masta:t=3,rounds=2"])
def test_real_bases_stay_within_the_estimate(name):
    found = finding(name, "groebner-basis")
    assert (found.rounds, found.status) == (2, "exact")
    assert 2 < found.value <= found.details["estimated_degree"]


@needs_sage
def test_generic_quadratics_solve_at_macaulays_bound():
    def degree():
        polynomials, rng = symbolic.Polynomials(load_design("pasta-3").domain, 4), np.random.default_rng(0)
        terms = [*polynomials.variables, polynomials.ring.one()]
        system = [sum(int(rng.integers(65537)) * a * b for a in terms for b in terms) for _ in range(4)]
        return symbolic.solving_degree(system, list(polynomials.ring.ideal(system).groebner_basis("libsingular:std")))

    assert run_in_child(degree, what="Sage", time_limit=120) == 5


@needs_sage
def test_the_tables_of_chi_on_five_bits():
    found = finding("rasta:n=5,rounds=1", "sbox-tables")
    (tables,) = found.details["sboxes"]
    assert found.value is True
    assert (tables["differences"], tables["walsh"]) == ({"2": 176, "4": 120, "8": 20}, {"8": 336, "16": 40})


@needs_sage
def test_slots_match_ntl():
    cases = [(31, 2), (255, 2), (771, 2), (30269, 2), (91, 3), (64, 17), (256, 65537), (105, 11)]
    factors = [[int(c) for c in slot_factor(ring(m, p)).coeffs()] for m, p in cases]
    encoder = SlotEncoder(ring(255, 2))
    values = np.random.default_rng(0).integers(2, size=encoder.labels.shape)
    encoded, labels = encoder.encode(values).tolist(), encoder.labels.ravel().tolist()

    def with_ntl():
        symbolic.load_sage()
        from sage.libs.ntl import all as ntl
        from sage.rings.polynomial.cyclotomic import cyclotomic_coeffs

        def over(p, coefficients):
            return ntl.ZZ_pX([int(c) % p for c in coefficients], p)

        shapes = []
        for (m, p), factor in zip(cases, factors, strict=True):
            phi = over(p, cyclotomic_coeffs(m, sparse=False))
            assert (phi % over(p, factor)).is_zero()
            assert len(over(p, factor).factor()) == 1
            found = (
                [f for f, _ in phi.factor()] if m < 1000 else [over(p, factor)] * (phi.degree() // (len(factor) - 1))
            )
            shapes.append((len(found), {f.degree() for f in found}))
        slots = []
        for label in labels:  # a(X^T) modulo one factor of the cyclotomic polynomial
            spread = np.bincount(np.arange(255) * label % 255, encoded, 255)
            slots.append([int(c) for c in (over(2, spread) % over(2, factors[1])).list()])
        return shapes, slots

    shapes, slots = run_in_child(with_ntl, what="Sage", time_limit=120)
    assert shapes == [(ring(m, p).slots, {ring(m, p).d}) for m, p in cases]
    assert slots == [[1] * value for value in values.ravel()]


@needs_sage
def test_a_tiny_limit_gives_a_timeout():
    found = finding("rasta:n=7,rounds=2", "groebner-basis", time_limit=1e-6)
    assert (found.status, found.value) == ("timeout", None)


def test_without_sage_the_checks_say_so(monkeypatch):
    monkeypatch.setattr(sage_checks, "is_installed", lambda: False)
    found = finding("rasta:n=7,rounds=2", "anf")
    assert found.status == "not-applicable"
    assert '".[sage]"' in found.note
