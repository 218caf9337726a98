"""The checks on a keystream generator whose inner linear layers are fixed. docs/fixed-layers.md explains them.

The counts can only fail a design. To pass, it must also meet their premises, reach their rank, and have no cheap trail.
"""

import math
from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from typing import get_args

import numpy as np

from analysis.evidence import Attack, AttackModel, Gap, RoundsNeeded
from analysis.finding import MOST_ROUNDS, Finding, Request, Unsupported, not_applicable
from analysis.fixed_layers import backward, forward, premises
from analysis.fixed_layers.attacks import Count, Limits, cheapest, cheapest_of_each_class
from analysis.fixed_layers.generator import Generator, generator_of
from analysis.fixed_layers.rank_guard import shrunk_systems
from analysis.fixed_layers.rule import falls, reach_of
from analysis.structure.cipher import counted_rounds, structure_of
from analysis.trails.active_bound import trail_bound
from analysis.trails.encoding import Kind

COUNTS, PREMISES, RANK, TRAILS = "fixed-layers", "fixed-layer-premises", "fixed-layer-rank", "fixed-layer-trails"

_UNKNOWNS, _MOST_UNKNOWNS = 1000, 3200  # Of a shrunk system: for each unit of effort, and at any effort.
_MOST_EFFORT = 8  # Of the search for blocks of low rank.
_DOUBT = 4  # In bits. It allows for finer combinations of XL, guesses and searches than we count.

Examine = Callable[[Generator, Request], list[Finding]]


def _on_generator(name: str) -> Callable[[Examine], Callable[[Request], list[Finding]]]:
    """The check does not apply to another class of cipher. Within this class, what it cannot verify is a gap."""

    def decorate(examine: Examine) -> Callable[[Request], list[Finding]]:
        @wraps(examine)
        def check(request: Request) -> list[Finding]:
            try:
                generator = generator_of(request.design)
            except Unsupported as reason:
                return [not_applicable(name, str(reason))]
            try:
                return examine(generator, request)
            except Unsupported as reason:
                return [Finding(name, None, None, None, "estimate", str(reason), evidence=(Gap(str(reason)),))]

        return check

    return decorate


@_on_generator(COUNTS)
def counts(whole: Generator, request: Request) -> list[Finding]:
    """The cheapest attack on all rounds, and that on the most rounds that fall, if those are fewer.

    For a given number of rounds it is the cheapest attack of each class.
    """
    limits, rounds = Limits.of(request), len(whole.rounds)
    if (marked := counted_rounds(request.design)) != rounds:  # The verdict does not count in these layers.
        return [_attack(marked, cheapest(whole, limits))]
    if request.rounds:
        found = cheapest_of_each_class(whole.with_rounds(request.rounds), limits)
        return [_attack(request.rounds, count) for count in found or [None]]
    reach, findings = reach_of(whole, limits), [_attack(rounds, cheapest(whole, limits))]
    if reach.rounds_attacked >= rounds:
        enough = (reach.rounds_needed or MOST_ROUNDS + 1) - 1 + max(1, request.least_margin)
        return [findings[0].showing(RoundsNeeded(enough))]
    for fewer in range(reach.rounds_attacked, 0, -1):
        findings.append(_attack(fewer, cheapest(whole.with_rounds(fewer), limits)))
        if request.counts(findings[-1]):
            break
    return findings


def _attack(rounds: int, count: Count | None) -> Finding:
    if count is None:
        return Finding(COUNTS, rounds, None, None, "estimate", "none of the attacks counted fits the data limit")
    note = f"{count.method}: time 2^{count.log2_time:.1f}, with 2^{count.log2_data:.1f} blocks"
    if count.log2_unknowns is not None:
        note += f" and 2^{count.log2_unknowns:.1f} unknowns"
    if count.log2_nonces is not None:
        note += f", after a search of 2^{count.log2_nonces:.1f} nonces, which we grant however short the nonce is"
    note += ". This is our own count on the circuit as written, checked on small members and not reviewed"
    model: AttackModel = "known-plaintext" if count.log2_nonces is None else "chosen-plaintext"
    attack = Attack(rounds, model, count.log2_data, count.log2_time)
    return Finding(COUNTS, rounds, None, count.log2_time, "estimate", note, details=asdict(count), evidence=(attack,))


def _standing_rounds(generator: Generator, request: Request) -> int:
    """The fewest rounds that no attack may reach, if the margin is to hold."""
    return max(1, len(generator.rounds) - max(1, request.least_margin) + 1)


@_on_generator(PREMISES)
def verified_premises(generator: Generator, request: Request) -> list[Finding]:
    structure, rng = structure_of(request.design), np.random.default_rng(request.seed)
    if len(structure) != counted_rounds(request.design) or len(structure) < 2:
        raise Unsupported("it needs two non-linear layers or more, and fresh drawn values before each")
    premises.check_nonlinear_layers(structure)
    premises.check_public_values(structure, generator)
    premises.check_sizes(structure, request.level)
    premises.check_rounds(structure, request.level)
    weight = premises.check_linear_layers(structure, request.level, min(request.effort, _MOST_EFFORT))
    hiding = backward.check_ending(structure, generator.ending, request.level, rng)
    forward.check_degrees(structure, rng)
    share = forward.check_monomials(structure, rng)
    kinds = premises.check_matrix_kinds(structure, request.level)
    limits, standing = Limits.of(request), _standing_rounds(generator, request)
    generous = limits.granting(_DOUBT - limits.omega * math.log2(share))
    if falls(generator, standing, generous) and not falls(generator, standing, limits):
        raise Unsupported(
            f"an attack on {standing} rounds is within the error of our counts. It costs less than "
            f"2^{generous.level:.1f} if any amount of data is allowed, where an element has {share:.0%} of the "
            "monomials"
        )
    note = (
        f"the key is multiplied by a drawn vector, every round adds new drawn values, and {kinds}. No terms of the "
        f"highest degree cancel. We looked for random monomials of the key in the state after the first rounds, and "
        f"the element with the fewest has {share:.0%} of them. A sum of two rows or columns of a matrix has at least "
        f"{weight} entries that are not zero. {hiding}"
    )
    details = {"monomial_share": share, "lightest_pair": weight}
    return [Finding(PREMISES, len(structure), None, True, "estimate", note, details=details)]


@_on_generator(RANK)
def real_rank(generator: Generator, request: Request) -> list[Finding]:
    structure = structure_of(request.design)
    premises.check_nonlinear_layers(structure)
    most = min(_UNKNOWNS * request.effort, _MOST_UNKNOWNS)
    findings = []
    for system in shrunk_systems(structure, generator, most, np.random.default_rng(request.seed)):
        note = system.describe("elements")
        finding = Finding(RANK, system.rounds, None, system.log2_shortfall, "exact", note, details=system._asdict())
        findings.append(finding.showing(Gap(note) if system.falls_short else None))
    return findings


@_on_generator(TRAILS)
def proved_trails(generator: Generator, request: Request) -> list[Finding]:
    """On the rounds that must stand if the margin is to hold, less the outer ones where two or more are left."""
    structure = structure_of(request.design)
    premises.check_nonlinear_layers(structure)
    rounds = _standing_rounds(generator, request)
    layers = range(1, rounds - 1) if rounds > 3 else range(max(0, rounds - 2), rounds)
    block_bits = generator.ending.exposed[0] * math.log2(generator.q)
    # A small data limit does not excuse light trails: they show a slow diffusion, which guessing can use too.
    data = max(request.log2_blocks + math.log2(block_bits), request.security_bits / 2)
    enough, findings = min(request.level, data), []
    for kind in get_args(Kind):
        bound = trail_bound(structure, kind, layers, enough)
        measure = "a squared correlation" if kind == "linear" else "a probability"
        note = f"every {kind} trail through {len(layers)} of its rounds has {measure} of 2^-{bound.weight:.1f} or less"
        gap = Gap(f"only this was proved: {note}") if bound.weight < enough else None
        finding = Finding(TRAILS, len(layers), None, bound.weight, "bound", note, details=bound._asdict())
        findings.append(finding.showing(gap))
    return findings
