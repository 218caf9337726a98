"""The one table of checks. The command's help, the verdict's classes of attack and the report's legend come from it.

A new attack is a function from a Request to Findings, and a row here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from analysis import fixed_layer_checks as fixed
from analysis import own_attacks
from analysis.algebraic import (
    groebner,
    interpolation,
    key_recovery,
    learning_problems,
    linearization,
    rank_guard,
    sage_checks,
)
from analysis.block_ciphers import checks as structural
from analysis.degree import bounds, cube, division_degree, integral
from analysis.finding import Finding, Request
from analysis.fixed_layers.generator import has_fixed_layers
from analysis.keystream import dependence, leaks
from analysis.layers import branch_number, diffusion, invertibility, sbox_tables
from analysis.rules import key_guessing, layer_checks, light_trails, round_keys, rule_checks
from analysis.rules.premises import partial_sboxes
from analysis.solvers.runner import SolverCheck, needs_block_cipher
from analysis.trails import impossible, quotients
from analysis.trails import search as trails
from analysis.trails.encoding import Kind
from ciphers.design import Design

# A "fixed" design is a keystream generator whose inner linear layers are fixed, and a "stream" is any other.
DesignKind = Literal["stream", "fixed", "block", "randomised"]


def kind_of(design: Design) -> DesignKind:
    return "fixed" if has_fixed_layers(design) else design.kind


class Excuse(NamedTuple):
    """Why a class of attack needs no check for one design."""

    answer: Literal["examined", "inapplicable"]
    basis: str


@dataclass(frozen=True)
class Check:
    """A formula is a pass over the circuit. An experiment does a fixed amount of work, of seconds, on real draws or
    real keystream. A search may take longer, and is the only tier that a time budget cuts short.

    An attack that any check finds counts. A design of one of the kinds `needed_for` can pass only if the check has
    also examined it for `attack_class`, unless `excuse` gives a reason.
    """

    name: str
    run: Callable[[Request], list[Finding]]
    tier: Literal["formula", "experiment", "search"]
    value: str  # What the value of its findings is.
    attack_class: str | None = None
    needed_for: tuple[DesignKind, ...] = ()
    excuse: Callable[[Design], Excuse | None] = lambda design: None
    clears_by_bound: bool = False  # Whether only a TrailBound examines a design, and not a finished run.
    builds_on_others: bool = False  # Whether it runs last, and reads the findings of the other checks.


def _on_bits(design: Design) -> Excuse | None:
    return Excuse("inapplicable", "it computes on bits") if design.domain.size == 2 else None


def _not_on_bits(design: Design) -> Excuse | None:
    return None if design.domain.size == 2 else Excuse("inapplicable", "it does not compute on bits")


def _in_lowmcs_formula(design: Design) -> Excuse | None:
    return Excuse("examined", "the round rule has its own bounds on trails") if partial_sboxes(design) else None


def _unlike_lowmc(design: Design) -> Excuse | None:
    return None if partial_sboxes(design) else Excuse("inapplicable", "no formula takes its matrices to be random")


def _trails(name: str, kind: Kind | None, seconds: float, value: str, attack_class: str) -> Check:
    run = SolverCheck(name, partial(trails.search, kind=kind), partial(trails.objection, kind=kind), seconds)
    return Check(name, run, "search", value, attack_class, ("block",), _in_lowmcs_formula, clears_by_bound=True)


def _search(run: SolverCheck, value: str) -> Check:
    return Check(run.name, run, "search", value)


def _structural(run: structural.StructuralCheck, value: str, attack_class: str) -> Check:
    return Check(run.name, run, "experiment", value, attack_class, ("block",))


def _unjoined(name: str, kind: Kind) -> Check:
    return _search(SolverCheck(name, partial(impossible.search, kind=kind), needs_block_cipher, 3), _REACH)


_COST, _REACH, _HOLDS = "log₂ of the attack's cost", "the rounds reached", "whether the design passes the test"
_DEGREE, _LAYERS = "a bound on the degree", "the non-linear layers crossed"

# A block cipher meets six searches for distinguishers, whose default time limits add up to 38 seconds.
_ROWS = (
    Check("round-rule", rule_checks.rule, "formula", "the rounds recommended", None, ("stream", "fixed", "block")),
    Check("invertibility", invertibility.check, "formula", _HOLDS, "singular layers", ("block",)),
    Check("degree", bounds.check, "formula", _DEGREE, "zero sums", ("block",)),
    Check("monomials", linearization.monomials, "formula", "log₂ of the number of monomials in the key"),
    Check("linearization", linearization.linearization, "formula", _COST, None, ("stream", "fixed")),
    Check(fixed.COUNTS, fixed.counts, "formula", _COST, "algebraic attacks", ("fixed",)),
    Check("polynomial-method", linearization.polynomial_method, "formula", _COST),
    Check("groebner", groebner.check, "formula", _COST),
    Check("arora-ge", learning_problems.arora_ge, "formula", _COST),
    Check("lattice", learning_problems.lattice, "formula", _COST),
    Check("periodic-subspaces", rule_checks.periodic_subspaces, "formula", _HOLDS),
    Check("paired-masks", rule_checks.paired_masks, "formula", _COST),
    Check(
        "interpolation", interpolation.check, "formula", _COST, "interpolation over a large field", ("block",), _on_bits
    ),
    Check("own-attacks", own_attacks.check, "formula", _COST),
    Check(
        "dependence",
        dependence.check,
        "experiment",
        "the fewest key bits that a part of the output depends on",
        "parts that see few key bits",
        ("stream", "fixed", "block"),
    ),
    Check("leaks", leaks.check, "experiment", "the number of leaks found", "a leaking keystream", ("stream", "fixed")),
    Check(
        fixed.PREMISES,
        fixed.verified_premises,
        "experiment",
        _HOLDS,
        "sparse polynomials and undoing the last rounds",
        ("fixed",),
    ),
    Check(
        fixed.RANK,
        fixed.real_rank,
        "experiment",
        "log₂ of the counted rank over the real one",
        "linearized systems of low rank",
        ("fixed",),
    ),
    Check(
        fixed.TRAILS,
        fixed.proved_trails,
        "search",
        "−log₂ of a bound on the probability, or on the squared correlation",
        "linear and differential trails",
        ("fixed",),
    ),
    Check("round-keys", round_keys.check, "experiment", _HOLDS, "a weak key schedule", ("block",)),
    _structural(structural.certain_trails, _LAYERS, "trails of chance 1"),
    _structural(structural.invariant_subspaces, _LAYERS, "invariant subspaces"),
    _structural(structural.symmetric_rounds, _HOLDS, "slides and involutions"),
    _structural(structural.meet_in_the_middle, _COST, "meeting in the middle"),
    _structural(structural.rational_interpolation, _COST, "interpolation of fractions"),
    Check(
        light_trails.NAME,
        light_trails.check,
        "experiment",
        "the active S-boxes of a trail that random matrices would not have",
        "light trails in dense matrices",
        ("block",),
        _unlike_lowmc,
    ),
    Check(
        "drawn-layers",
        layer_checks.drawn_layers,
        "experiment",
        _HOLDS,
        "nonces that give weak or singular layers",
        ("stream",),
    ),
    Check(
        rank_guard.NAME,
        rank_guard.check,
        "experiment",
        "log₂ of the counted rank over the real one",
        "Boolean monomials that do not occur",
        ("stream",),
        _not_on_bits,
    ),
    Check(
        "mask-weight",
        layer_checks.mask_weight,
        "experiment",
        "the weight of the lightest masks around a layer",
        "linear masks of low weight",
        ("stream",),
    ),
    Check(
        "linear-hull",
        layer_checks.linear_hull,
        "experiment",
        "log₂ of the hull's capacity in one block",
        "linear hulls",
        ("stream",),
    ),
    Check("measured-bias", layer_checks.measured_bias, "experiment", "a score, which chance makes 0 ± 1"),
    Check("zero-sum", bounds.zero_sum, "search", _REACH),
    Check("key-recovery", key_recovery.check, "search", "whether a key was recovered"),
    Check("diffusion", diffusion.check, "search", "the share of a linear layer's matrix that is set"),
    Check("branch-number", branch_number.check, "search", "the branch number"),
    Check("differential-uniformity", sbox_tables.uniformity_check, "search", "the largest entry of a difference table"),
    Check("linearity", sbox_tables.linearity_check, "search", "the largest Walsh coefficient"),
    Check(quotients.NAME, quotients.check, "search", "−log₂ of a periodic trail's correlation"),
    _trails("active-sboxes", None, 6, "the fewest active S-boxes", "differential trails"),
    _trails("differential", "differential", 10, "−log₂ of the best trail's probability", "differential trails"),
    _trails("linear", "linear", 8, "−log₂ of the best trail's correlation", "linear trails"),
    _unjoined("impossible-differential", "differential"),
    _unjoined("zero-correlation", "linear"),
    _search(SolverCheck("integral", integral.search, needs_block_cipher, 8), _REACH),
    _search(SolverCheck("cube", cube.search, cube.objection, 20), _REACH),
    _search(division_degree.check, _DEGREE),
    _search(sage_checks.anf, "the exact degree, by Sage"),
    _search(sage_checks.groebner_basis, "the solving degree, by Sage"),
    _search(sage_checks.tables, "whether Sage's tables agree with ours"),
    Check(
        key_guessing.NAME,
        key_guessing.check,
        "formula",
        _COST,
        "key recovery on top of a distinguisher",
        ("block",),
        builds_on_others=True,
    ),
)
CHECKS = {check.name: check for check in _ROWS}

# Classes of attack that the literature knows for each kind of design, and that no check covers.
UNCOVERED = {
    "stream": (
        "related keys",
        "weak keys",
        "non-linear invariants",
        "XL and Gröbner bases at full size",
        "weak nonces that its author planted",
    ),
    "fixed": ("related keys", "weak keys", "clusters of trails", "XL and Gröbner bases at full size"),
    "block": (
        "related keys",
        "weak keys",
        "clusters of trails",
        "structure other than a light trail in dense matrices of unknown origin",
        "boomerang and differential-linear attacks",
        "key recovery on top of impossible differentials",
        "non-linear invariants",
        "meeting in the middle with partial matches, bicliques or tables",
    ),
    "randomised": ("dual and hybrid lattice attacks", "BKW", "attacks that use a ring's structure"),
}
