"""One summary for a design: the most rounds that any finding reaches under a stated attack model, and the verdict."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from analysis.catalogue import UNCOVERED, kind_of
from analysis.evidence import Attack, AttackModel
from analysis.finding import MOST_ROUNDS, Finding, Request
from analysis.rules.margin import Margin, at_own_level, short_key, short_margin, too_short
from analysis.verdict import REPEATS, Answer, Verdict, answers
from ciphers.literature import PublishedAttack

PUBLISHED = "published"  # It stands beside the names of the checks, for the best attack in the literature.
_PUBLISHED_MODELS: dict[str, AttackModel] = {
    "known plaintext": "known-plaintext",
    "chosen plaintext": "chosen-plaintext",
    "chosen nonce": "chosen-plaintext",
    "chosen ciphertext": "chosen-ciphertext",
}


@dataclass(frozen=True)
class Report:
    asked: Request
    findings: Sequence[Finding]
    rule: Margin
    not_run: Sequence[str] = ()  # the checks that Ctrl-C or the time budget cut off
    interrupted: bool = False

    @cached_property
    def request(self) -> Request:
        """The terms on which the rounds are judged: those asked for, unless the key is too short for them."""
        return at_own_level(self.asked) or self.asked

    @cached_property
    def counted(self) -> list[Finding]:
        """The findings that are attacks or distinguishers under the model and its limits."""
        request = self.request
        if request.design.noise_deviation:  # the circuit is the keystream without its noise
            return []
        return [f for f in self.findings if request.counts(f)]

    @cached_property
    def reaches(self) -> dict[str, int]:
        """The most rounds that each technique attacks or distinguishes."""
        reaches = {} if self.rule.rounds_attacked is None else {"round-rule": self.rule.rounds_attacked}
        for finding in self.counted:
            reaches[finding.check] = max(reaches.get(finding.check, 0), finding.reach or 0)
        if self.published_attack:
            reaches[PUBLISHED] = self.published_attack.rounds
        return reaches

    @cached_property
    def published_attack(self) -> PublishedAttack | None:
        """The one that reaches furthest in the attack model.

        An attack on fewer rounds counts whatever data it takes, unless a limit was asked for, so that no margin is
        shown larger than the literature leaves it. An attack on all rounds must keep to the data limit.
        """
        request, design = self.request, self.request.design

        def counts(attack: PublishedAttack) -> bool:
            limit = request.log2_blocks if attack.rounds >= design.rounds else request.data_limit
            return attack.is_within(request.level, limit, True) and request.allows(_PUBLISHED_MODELS[attack.model])

        allowed = filter(counts, design.published_attacks)
        return min(allowed, key=lambda each: (-min(each.rounds, design.rounds), each.log2_time or 0), default=None)

    @property
    def margin_bits(self) -> float | None:
        """log2 of the cost of the cheapest attack found on all rounds within the data limit, less the level."""
        request, rounds, published = self.request, self.rule.rounds, self.published_attack
        attacks = [] if request.design.noise_deviation else filter(None, (each.of(Attack) for each in self.findings))
        whole = (each for each in attacks if each.rounds >= rounds and request.allows(each.model))
        costs = [attack.log2_cost for attack in whole if request.has_data_for(attack)]
        if published and published.rounds >= rounds:
            if published.log2_time is None and min(costs, default=request.level) >= request.level:
                return None  # It is below the level, by an amount that the source does not give.
            costs += filter(None, [published.log2_time])
        key = request.design.key  # No attack that was found is better than a search of the key, if that costs less.
        return min(*costs, key.length * math.log2(key.domain.size) or math.inf) - self.asked.level if costs else None

    @property
    def not_tried(self) -> list[str]:
        """The classes of attack that are known for this kind of cipher, and that did not examine it."""
        return [
            *(each.attack for each in self.answers if each.answer == "unexamined"),
            *UNCOVERED[kind_of(self.request.design)],
        ]

    @property
    def rounds_attacked(self) -> int | None:
        """None where nothing that was run speaks of rounds."""
        return max(self.reaches.values(), default=None)

    @property
    def margin_rounds(self) -> int | None:
        return None if self.rounds_attacked is None else self.rule.rounds - self.rounds_attacked

    @property
    def attacked(self) -> bool:
        return self.margin_rounds is not None and self.margin_rounds <= 0

    @property
    def complete(self) -> bool:
        return not self.not_run and all(finding.status != "timeout" for finding in self.findings)

    @property
    def recommended_rounds(self) -> int | None:
        by_rule = self.rule.recommended_rounds
        needed = [finding.rounds_needed for finding in self.findings if finding.rounds_needed]
        needed += [f.reach + 1 for f in self.findings if f.gap and f.reach]  # an attack that may reach so many rounds
        if by_rule is None or any((f.flaw or (f.gap and not f.reach)) and not f.rounds_needed for f in self.findings):
            return None
        if any(each.attack == REPEATS and each.answer == "unexamined" for each in self.answers):
            return None
        if any(self.reaches.get(check, -1) >= self.rule.rounds for check in ("own-attacks", "dependence")):
            return None  # these checks see no more rounds than the design has
        rounds = max(by_rule, (self.rounds_attacked or 0) + max(1, self.request.least_margin), *needed)
        return rounds if rounds <= max(MOST_ROUNDS, by_rule) else None

    @cached_property
    def answers(self) -> list[Answer]:
        return answers(self.request, self.findings, self.rule)

    @cached_property
    def failures(self) -> list[str]:
        """The attacks that count against it, and the tests that it fails."""
        request, attacked, rounds = self.request, self.rounds_attacked, self.rule.rounds
        found = [*(self.rule.reasons if self.rule.rule else ()), *(f.flaw for f in self.findings if f.flaw)]
        if not request.design.keyless and (short := short_key(request)):
            found.append(short)
        if attacked is not None and rounds - attacked < max(1, request.least_margin):
            how = {f.check: f"{f.check}: {f.note}" for f in self.counted if (f.reach or 0) >= min(attacked, rounds)}
            if self.published_attack and self.published_attack.rounds >= min(attacked, rounds):
                how[PUBLISHED] = f"a published attack: {self.published_attack}"
            what = short_margin(attacked, rounds, request) if rounds else "the whole scheme is attacked"
            found = [what, *how.values(), *(each for each in found if each != what)]
        if request is not self.asked:
            found.insert(0, too_short(self.asked))
        return list(dict.fromkeys(found))

    @property
    def verdict(self) -> Verdict:
        if self.failures:
            return "fails"
        return "unexamined" if any(each.answer == "unexamined" for each in self.answers) else "passes"

    @property
    def reasons(self) -> list[str]:
        if self.verdict == "passes":
            examined = "; ".join(each.attack for each in self.answers if each.answer == "examined")
            margin = f"{self.rounds_attacked} of its {self.rule.rounds} rounds are attacked"
            nonces = [each.basis for each in self.answers if each.attack == REPEATS]
            return [f"{margin}. It was examined for: {examined}", f"not tried: {'; '.join(self.not_tried)}", *nonces]
        gaps: dict[str, list[str]] = {}
        for each in self.answers:
            if each.answer == "unexamined":
                gaps.setdefault(each.basis, []).append(each.attack)
        return self.failures or [
            f"{why}. So it was not examined for: {'; '.join(attacks)}" for why, attacks in gaps.items()
        ]

    @property
    def attacked_by(self) -> list[str]:
        return [check for check, reach in self.reaches.items() if reach == self.rounds_attacked]

    @property
    def warnings(self) -> list[str]:
        request, rounds, warnings = self.request, self.rule.rounds, []
        for f in self.findings:
            if f.check == "invertibility" and f.value is False:
                warnings.append(f.note)
            elif f.reach is not None and f.reach >= rounds and request.affords(f):
                what = "a zero sum" if f.check in ("degree", "zero-sum", "integral") else f"the check {f.check}"
                where = f"in the {f.direction}ion direction " if f.direction else ""
                warning = f"{where}{what} covers {f'all {rounds} rounds' if rounds else 'the whole scheme'}"
                if not request.allows(f.model):
                    by_claim = request.model is None
                    excluded = "chosen ciphertexts" if f.model == "chosen-ciphertext" else "chosen inputs"
                    warning += f"; {'the designers exclude' if by_claim else 'the attack model excludes'} {excluded}"
                    warning += ", so the margin leaves it out"
                warnings.append(warning)
        if late := list(dict.fromkeys(f.check for f in self.findings if f.status == "timeout")):
            warnings.append(f"time ran out in {', '.join(late)}: a longer search may reach more rounds")
        if self.not_run:
            why = "the analysis was interrupted before" if self.interrupted else "no time was left for"
            warnings.append(f"{why} these {'' if self.interrupted else 'optional '}checks: {', '.join(self.not_run)}")
        if self.rule.rule:
            warnings += [f"round rule: {reason}" for reason in self.rule.reasons]
        return list(dict.fromkeys(warnings))

    @property
    def summary(self) -> str:
        request, rounds, by = self.request, self.rule.rounds, ", ".join(self.attacked_by)
        keys = f", {request.keys} keys" if request.keys > 1 else ""
        terms = f"{request.attack_model}, 2^{request.log2_blocks:.4g} blocks, {request.security_bits} bits{keys}"
        at_most = "" if self.complete else "at most "
        if self.margin_rounds is None:
            result = "no check that was run gives an attack, or a number of rounds"
        elif self.attacked:
            result = f"{f'all {rounds} rounds are' if rounds else 'the scheme is'} attacked ({by})"
        else:
            result = f"{self.rounds_attacked} of {rounds} rounds attacked ({by}), margin {at_most}{self.margin_rounds}"
        result += "" if self.complete else " (some searches did not finish)"
        if self.margin_bits is not None:
            result += f"; the cheapest attack found on all rounds costs 2^{self.margin_bits + self.asked.level:.1f}"
        advice = f"; {self.recommended_rounds} rounds recommended" if self.recommended_rounds else ""
        why = "" if request is self.asked else f", since its key is too short for a level of 2^{self.asked.level:.4g}"
        verdict = f"Verdict: {self.verdict}{why}. This speaks only of the attacks that were tried."
        return f"{request.design.name} ({terms}): {result}{advice}. {verdict}"

    def as_dict(self) -> dict[str, Any]:
        request = self.request
        return {
            "design": request.design.name,
            "verdict": self.verdict,
            "reasons": self.reasons,
            "attack_classes": [asdict(each) for each in self.answers],
            "claim": request.design.about.claim or None,
            "findings": [each.as_dict() | {"counted": any(each is f for f in self.counted)} for each in self.findings],
            "rounds": self.rule.rounds,
            "rounds_attacked": self.rounds_attacked,
            "margin_rounds": self.margin_rounds,
            "margin_bits": self.margin_bits,
            "reaches": self.reaches,
            "not_tried": self.not_tried,
            "published_attack": self.published_attack.as_dict() if self.published_attack else None,
            "standing": request.design.standing,
            "recommended_rounds": self.recommended_rounds,
            "attacked": self.attacked,
            "attacked_by": self.attacked_by,
            "model": request.attack_model,
            "log2_data_limit": request.log2_blocks,
            "security": self.asked.security_bits,
            "keys": self.asked.keys,
            "own_level": None if request is self.asked else request.security_bits,
            "omega": request.omega,
            "complete": self.complete,
            "warnings": self.warnings,
            "summary": self.summary,
        }
