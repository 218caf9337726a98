"""The classes of attack that each kind of cipher calls for, and how each one answers.

A class has *examined* a design if its checks ran and left no gap. It is *inapplicable* for a reason that holds for this
circuit. Otherwise it is *unexamined*, and the design cannot pass: whatever is not recognised ends here.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from analysis.catalogue import CHECKS, Check, kind_of
from analysis.evidence import TrailBound
from analysis.finding import Finding, Request
from analysis.fixed_layer_checks import PREMISES
from analysis.keystream.key_paths import hidden_bits, last_keyed_layer
from analysis.keystream.seeds import nonce_rule, sampler_gap
from analysis.rules.margin import Margin
from analysis.structure.cipher import low_degree_structure
from ciphers.design import Design

Verdict = Literal["passes", "fails", "unexamined"]

REPEATS = "repeated or weak public values"
_ALGEBRAIC = "algebraic attacks"


@dataclass(frozen=True)
class Answer:
    attack: str
    answer: Literal["examined", "inapplicable", "unexamined"]
    basis: str  # what the answer rests on, or why there is none
    checks: tuple[str, ...] = ()


def needed_checks(design: Design) -> list[str]:
    """The checks without which the design cannot pass."""
    kind = kind_of(design)
    needed = [check.name for check in CHECKS.values() if kind in check.needed_for and not check.excuse(design)]
    return [*needed, "own-attacks"] if design.attacks else needed


def answers(request: Request, findings: Sequence[Finding], rule: Margin) -> list[Answer]:
    design, judge = request.design, _Judge(request, findings, rule)
    if design.keyless:
        found = [
            Answer("key recovery", "unexamined", "it has no key, and a permutation is judged only within a cipher")
        ]
    elif design.kind == "randomised" or design.noise_deviation:
        why = "it rests on a learning problem or on noise, for which there are only rough estimates here"
        found = [Answer("lattice and decoding attacks", "unexamined", why, ("lattice", "arora-ge"))]
    elif design.attempt or design.noise:
        found = [Answer(REPEATS, "unexamined", "its sender picks or changes the drawn values by a Python function")]
    else:
        bits = design.key.length * math.log2(design.key.domain.size)
        found = [Answer("key search", "examined", f"the key has {bits:.0f} bits")]
        found += {"stream": judge.stream, "fixed": judge.fixed, "block": judge.block}[kind_of(design)]()
    return found + judge.own_attacks()


@dataclass(frozen=True)
class _Judge:
    request: Request
    findings: Sequence[Finding]
    rule: Margin

    def of(self, check: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.check == check]

    def by_classes(self) -> Iterator[Answer]:
        """An answer for each class of attack that the table of checks lists for this kind of cipher."""
        design, classes = self.request.design, dict[str, list[Check]]()
        kind = kind_of(design)
        for check in CHECKS.values():
            if check.attack_class and kind in check.needed_for:
                classes.setdefault(check.attack_class, []).append(check)
        for attack, checks in classes.items():
            names = tuple(check.name for check in checks)
            if excuse := checks[0].excuse(design):
                yield Answer(attack, *excuse)
            else:
                yield (
                    self.by_trail_bounds(attack, names) if checks[0].clears_by_bound else self.by_checks(attack, names)
                )

    def by_checks(self, attack: str, checks: tuple[str, ...]) -> Answer:
        found, request = [finding for check in checks for finding in self.of(check)], self.request
        gaps = [f.gap or f.note for f in found if f.gap or f.status in ("not-applicable", "timeout")]
        if not all(map(self.of, checks)):
            gaps.append("its checks were not run")
        elif request.rounds not in (None, self.rule.rounds) or (request.direction and request.design.kind == "block"):
            gaps.append("its checks were run on other rounds, or in one direction")
        return Answer(attack, "unexamined" if gaps else "examined", gaps[0] if gaps else found[0].note, checks)

    def by_rule(self) -> Answer:
        if self.rule.rule is None or self.rule.gap:
            return Answer(_ALGEBRAIC, "unexamined", self.rule.gap or self.rule.reasons[0], ("round-rule",))
        return Answer(_ALGEBRAIC, "examined", f"the rule '{self.rule.rule}'. {self.rule.notes[0]}", ("round-rule",))

    def block(self) -> Iterator[Answer]:
        yield self.by_rule()
        yield from self.by_classes()

    def fixed(self) -> Iterator[Answer]:
        yield from self.by_classes()
        yield self.by_sampler()
        chosen, premises = "chosen differences, cubes and invariants", self.by_checks("premises", (PREMISES,))
        if premises.answer == "examined":
            why = "the key is the only input, and the whole state gets fresh drawn values before every non-linear layer"
            yield Answer(chosen, "inapplicable", why)
        else:
            yield Answer(chosen, "unexamined", premises.basis, (PREMISES,))

    def stream(self) -> Iterator[Answer]:
        if self.rule.rule and (gap := _algebraic_gap(self.request)):
            yield Answer(_ALGEBRAIC, "unexamined", gap, ("round-rule",))
        else:
            yield self.by_rule()
        yield from self.by_classes()
        layers = self.by_checks("drawn layers", ("drawn-layers",))
        yield self.by_sampler()
        chosen = "differential, integral and cube attacks"
        if layers.answer == "examined":
            yield Answer(chosen, "inapplicable", "the key is the only input, and each block draws its own values")
        else:
            yield Answer(chosen, "unexamined", layers.basis, ("cube",))

    def by_sampler(self) -> Answer:
        design = self.request.design
        gap = sampler_gap(design) if design.nonce_bits else "it has no nonce, so every message needs a key of its own"
        if gap:
            return Answer(REPEATS, "unexamined", gap)
        return Answer(REPEATS, "examined", nonce_rule(design, self.request.log2_blocks))

    def by_trail_bounds(self, attack: str, checks: tuple[str, ...]) -> Answer:
        found = [finding for check in checks for finding in self.of(check)]
        bounds = (each for finding in found for each in finding.evidence if isinstance(each, TrailBound))
        excluded = min(filter(None, (bound.rounds_excluded for bound in bounds)), default=None)
        if excluded and excluded - 1 + max(1, self.request.least_margin) <= self.rule.rounds:
            return Answer(attack, "examined", f"no one trail on {excluded} rounds or more fits the data limit", checks)
        why = "no bound was proved that rules out trails on nearly all rounds" if found else "its checks were not run"
        return Answer(attack, "unexamined", why, checks)

    def own_attacks(self) -> list[Answer]:
        if not self.request.design.attacks:
            return []
        found = [f for f in self.of("own-attacks") if f.rounds == self.rule.rounds]
        return [
            Answer(
                f"its own attack {f.details['attack']}",
                "unexamined" if f.gap else "inapplicable" if f.status == "not-applicable" else "examined",
                f.note,
                ("own-attacks",),
            )
            for f in found
        ] or [Answer("its own attacks", "unexamined", "its checks were not run", ("own-attacks",))]


def _algebraic_gap(request: Request) -> str | None:
    """Why the rule's degrees, which are upper bounds, may be far from the real ones."""
    rounds = low_degree_structure(request.design)
    if rounds is None:
        return "its layers are fixed, or not found, and the round rule needs layers that the nonce changes"
    bits = math.log2(rounds.field.size)
    for layer in rounds.sboxes:
        if (
            layer.product_rank * bits < request.level * min(2, max(1, layer.partners))
            or 3 * layer.product_rank < rounds.state
        ):
            return "its non-linear layers have so few products that guessing may linearize them"
        if layer.inverse.exists is None and layer.inverse.form != "χ":
            return f"its non-linear layer is {layer.inverse.form}, and was not shown to be invertible"
    if (rounds.affine[-1].inside & rounds.wires.drawn & (rounds.wires.stage == 0)).any():
        return "the nonce decides how much of the key is added at the end"
    if last_keyed_layer(rounds) and hidden_bits(rounds, math.ceil(request.level)) < request.level:
        return "its last rounds can be undone from the keystream, up to a round key"
    return None
