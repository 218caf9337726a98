"""The checks `active-sboxes`, `differential` and `linear`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from analysis.finding import Finding, Request, Unsupported, chosen_text_model
from analysis.solvers.model import Deadline, plain
from analysis.solvers.runner import exported, not_ready
from analysis.structure.bit_network import box_network
from analysis.structure.gates import MAX_TERMS
from analysis.structure.target import Target, block_bits, iv_node
from analysis.trails import bit_trails, word_trails
from analysis.trails.box_weights import least_weight
from analysis.trails.confirm import confirm_trail
from analysis.trails.encoding import Encoding, Kind
from analysis.trails.optimum import Bounds, Ladder
from ciphers.model.circuit import DrawnMatrix

_WIDEST_SBOX = 10  # elements; a wider group is a layer rather than something to count
_SHARE_FOR_FEWER_ROUNDS = 0.6


def objection(request: Request, kind: Kind | None) -> str | None:
    """`kind` is None where either kind of trail will do."""
    design = request.design
    drawn = [node.attribute for node in design.core.nodes if isinstance(node.attribute, DrawnMatrix)]
    if design.kind == "stream" and kind != "differential" and any(m.rows * m.columns > 2 * MAX_TERMS for m in drawn):
        return f"one drawn matrix alone is above the limit of {MAX_TERMS} terms"
    if design.kind == "block":
        return None
    if design.kind == "randomised":
        return "encryption is randomised, so there is no fixed function for a trail to cross"
    if iv_node(design) is not None:
        return "the keystream comes from a shift register with an IV; see the cube check"
    if kind == "differential":
        return "each block has fresh public values and the same input, the key, so no pair of inputs can be compared"
    return None


def encoding_of(target: Target, kind: Kind, count: bool) -> Encoding:
    """Bit by bit over GF(2), and truncated over larger fields, where the cost is always a count of S-boxes."""
    if target.graph.field.size == 2:
        return bit_trails.encode(box_network(target.layered, for_trails=True), kind, count)
    return word_trails.encode(target.layered, kind, target.is_permutation)


def search(request: Request, deadline: Deadline, kind: Kind | None) -> Iterator[list[Finding]]:
    """Counts active S-boxes if `kind` is None."""
    design = request.design
    question = _Question(request, kind or ("differential" if design.kind == "block" else "linear"), kind is None)
    last = request.rounds or design.rounds
    goal = question.target(last) if request.rounds else None
    goal_encoding = question.encode(goal) if goal else None
    ladder = Ladder(request.solver, question.target(1).graph.field.size > 2, question.target(1).is_permutation)
    if goal and goal_encoding:
        climbing = deadline.share(_SHARE_FOR_FEWER_ROUNDS)
        for rounds in range(1, last if goal.is_permutation else 1):
            yield [question.finding(goal, goal_encoding, next(ladder.solve(goal_encoding, deadline)))]
            *_, bounds = ladder.solve(question.encode(question.target(rounds)), climbing)
            if not bounds.closed:
                break
        yield from ([finding] for finding in question.settle(ladder, goal, goal_encoding, deadline))
        return
    findings: list[Finding] = []
    for rounds in range(1, last + 1):
        yield [*findings, not_ready(question.check, rounds)]
        target = question.target(rounds)
        for finding in question.settle(ladder, target, question.encode(target), deadline):
            yield [*findings, finding]
        findings.append(finding)
        if finding.status == "timeout" or (finding.log2_data or 0) > min(request.log2_blocks, block_bits(design)):
            return
        if not question.count and design.kind == "stream" and 2 * (finding.value or 0) > request.security_bits:
            return


@dataclass(frozen=True)
class _Question:
    request: Request
    kind: Kind
    count: bool

    @property
    def check(self) -> str:
        return "active-sboxes" if self.count else self.kind

    def target(self, rounds: int) -> Target:
        return Target(self.request.design, rounds, self.request.directions[0], self.request.seed)

    def encode(self, target: Target) -> Encoding:
        widths = [len(box.inputs) for box in target.layered.boxes if not box.function.is_affine]
        if self.count and max(widths, default=0) > _WIDEST_SBOX:
            raise Unsupported(
                f"a non-linear layer mixes {max(widths)} elements, so it has no separate S-boxes to count"
            )
        return encoding_of(target, self.kind, self.count)

    def settle(self, ladder: Ladder, target: Target, encoding: Encoding, deadline: Deadline) -> Iterator[Finding]:
        """The finding so far, whenever it changes."""
        descend = self.request.rounds is not None or not target.is_permutation
        for bounds in ladder.solve(encoding, deadline, descend):
            yield (finding := self.finding(target, encoding, bounds))
        details = dict(finding.details)
        limit = ladder.cost(encoding).of(bounds.solution) if bounds.solution else int(min(bounds.lower, 10**4))
        details |= exported(
            self.request, f"{finding.check}-{target.rounds}", encoding.model, (), ladder.cost(encoding), limit
        )
        yield (finding := replace(finding, details=dict(details)))
        if "input" in details and not self.count:
            details |= confirm_trail(target, self.kind, bounds.upper, details)
            verdict = {True: "; confirmed by running", False: "; NOT seen when the cipher was run", None: ""}
            yield replace(finding, details=details, note=finding.note + verdict[details["confirmed"]])

    def finding(self, target: Target, encoding: Encoding, bounds: Bounds) -> Finding:
        design, truncated = target.design, target.graph.field.size > 2
        details: dict[str, Any] = encoding.describe(bounds.solution) if bounds.solution else {}
        finding = Finding(
            self.check, target.rounds, target.direction, None, "exact", solver=bounds.solver, details=details
        )
        scale, what = 1.0, "the fewest of any trail" if self.count else "the best trail"
        if truncated:
            what = "exact for the truncated model, and a lower bound for the cipher"
            if encoding.loose:
                finding, what = (
                    replace(finding, status="bound"),
                    f"a lower bound from a truncated model: {encoding.loose}",
                )
        if truncated and not self.count:
            functions = {box.function for box in target.layered.boxes if not box.function.is_affine}
            least = min((least_weight(function, self.kind) for function in functions), default=None)
            scale = least.weight if least else 0.0
            proved = all(least_weight(function, self.kind).proved for function in functions)
            finding = replace(finding, status="bound" if proved else "estimate")
            details |= {"active_sboxes": plain(bounds.lower), "sbox_weight": plain(scale)}
            what = f"a lower bound, not a trail: {bounds.lower:g} or more active S-boxes of weight {scale:.4g} or more"
            what += f" ({least.method})" if least else ""
        if self.count:
            details["kind"] = self.kind
        if design.kind == "stream":
            what += "; on one draw of the layers, from the first S-boxes to the last"
        if math.isinf(bounds.lower):
            return replace(finding, note="there is no trail that is not zero")
        if bounds.closed:
            finding = replace(finding, value=plain(scale * bounds.lower), note=what)
        else:
            real = bounds.solution is not None and (self.count or not truncated)
            details |= {
                "lower_bound": plain(scale * bounds.lower),
                "upper_bound": plain(bounds.upper) if real else None,
            }
            found = f", and at most {details['upper_bound']}" if real else ""
            finding = replace(
                finding, status="timeout", note=f"stopped early: at least {details['lower_bound']}{found}"
            )
        if self.count or design.kind != "block" or not (bounds.closed or (bounds.solution and not truncated)):
            return finding
        data = scale * bounds.upper + 1 if self.kind == "differential" else 2 * scale * bounds.upper
        telling = not truncated or (target.is_permutation and not encoding.loose)
        return replace(
            finding,
            reach=target.rounds if telling and data + (self.kind == "linear") <= block_bits(design) else None,
            log2_data=plain(data),
            model=chosen_text_model(target.direction) if self.kind == "differential" else "known-plaintext",
        )
