"""The check `integral`: outputs of a block cipher that sum to zero over a set of inputs."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from analysis.degree import word_degree
from analysis.degree.division import BitDivision, Division, WordDivision
from analysis.finding import MODELS, Finding, Request, Unsupported, chosen_text_model
from analysis.solvers.model import Deadline, OutOfTime
from analysis.solvers.runner import exported
from analysis.structure.bit_network import box_network, gate_network
from analysis.structure.target import Target
from analysis.trails.confirm import confirm_sum
from analysis.trails.encoding import plain
from ciphers.design import Direction
from fhe_common.errors import RunError

_SHARE_FOR_CLIMBING = 0.75  # the rest is for listing the balanced outputs and for cutting the data


def search(request: Request, deadline: Deadline) -> Iterator[list[Finding]]:
    field, findings = request.design.plaintext.domain, list[Finding]()
    if field.r > 1:
        raise Unsupported(f"the models need a field, and {field} is not one")
    for direction in request.directions if field.size > 2 else ():
        findings += _by_word_degrees(request, direction)
        if findings:
            yield findings
    allowed = MODELS[: MODELS.index(request.attack_model) + 1]
    directions = [d for d in request.directions if d == request.directions[0] or chosen_text_model(d) in allowed]
    for place, direction in enumerate(directions if field.is_binary else ()):
        latest = None
        for latest in _by_division(request, direction, deadline.share(1 / (len(directions) - place))):
            yield [*findings, latest]
        findings += [latest] if latest else []
    yield findings or [
        Finding("integral", None, None, 0, "bound", "word degrees give no zero sum within the data limit")
    ]


def _by_word_degrees(request: Request, direction: Direction) -> list[Finding]:
    """The zero sum on the least data and the longest one, on no more than the rounds asked for."""
    design = Target(request.design, request.rounds).reduced if request.rounds else request.design
    design = design or request.design
    sums = word_degree.zero_sums(design, direction, request.log2_blocks)
    sums = [found for found in sums if found.rounds <= (request.rounds or design.rounds)]
    findings = []
    for found in dict.fromkeys(sums[:1] + sums[-1:]):
        confirmed = word_degree.confirm(design, found, request.seed)
        if confirmed is False:
            raise RunError(f"a zero sum that was proved for {found.rounds} rounds fails on the cipher; this is a bug")
        note = f"word degrees: {len(found.balanced)} balanced elements after the last S-boxes"
        details = {
            "method": "word degrees",
            "unit": "element",
            "active": [*found.active],
            "balanced": [*found.balanced],
        }
        finding = zero_sum_finding("integral", found.rounds, direction, found.log2_texts, note, details)
        findings.append(with_confirmation(finding, confirmed))
    return findings


def zero_sum_finding(
    check: str, rounds: int, direction: Direction, data: float, note: str, details: Mapping[str, object]
) -> Finding:
    return Finding(
        check,
        rounds,
        direction,
        rounds,
        "bound",
        f"{note}, from 2^{data:.4g} texts",
        details=details,
        reach=rounds,
        log2_data=plain(data),
        model=chosen_text_model(direction),
    )


def with_confirmation(finding: Finding, confirmed: bool | None) -> Finding:
    note = finding.note + ("; confirmed by running" if confirmed else "")
    return replace(finding, note=note, details={**finding.details, "confirmed": confirmed})


def division_of(target: Target, solver: str | None) -> Division:
    graph = target.graph
    if graph.field.size > 2:
        return WordDivision(graph, solver)
    if any(gate.keyed and gate.kind == "product" for gate in graph.gates):
        return BitDivision(gate_network(graph), solver)
    return BitDivision(box_network(target.layered, for_trails=False), solver)


@dataclass(frozen=True)
class _Integral:
    target: Target
    division: Division
    active: list[int]
    balanced: list[int]

    def finding(self, finished: bool) -> Finding:
        details = {"method": "division property", "unit": "bit", "active": self.active, "balanced": self.balanced}
        outputs = "bits" if self.target.graph.field.size == 2 else "elements"
        note = f"division property: {len(self.balanced)} or more balanced {outputs}"
        found = zero_sum_finding("integral", self.target.rounds, self.target.direction, len(self.active), note, details)
        found = replace(found, solver=self.division.solver_name)
        return found if finished else replace(found, status="timeout", note=f"{found.note}; the search stopped early")

    def improvements(self, deadline: Deadline) -> Iterator["_Integral"]:
        """First on less data, as far as time allows, and then with every balanced output."""
        best, n, cutting = self, self.target.graph.field.degree, deadline.share(0.5)
        with contextlib.suppress(OutOfTime):
            for element in sorted({bit // n for bit in self.active}, reverse=True):
                fewer = [bit for bit in best.active if bit // n != element]
                if fewer and self.division.is_balanced(fewer, self.balanced[0], cutting):
                    yield (best := replace(best, active=fewer))
        with contextlib.suppress(OutOfTime):
            for output in range(len(self.target.graph.outputs)):
                if output not in best.balanced and self.division.is_balanced(best.active, output, deadline):
                    yield (best := replace(best, balanced=sorted([*best.balanced, output])))


def _climb(request: Request, direction: Direction, deadline: Deadline) -> Iterator[_Integral]:
    """Tries each run of as many neighbouring bits as the data limit allows, one bit of the block always constant.

    A run that gives no balanced output on some rounds is not tried on more.
    """
    design = request.design
    n, elements = design.plaintext.domain.degree, design.plaintext.length
    size = min(n * elements - 1, int(request.log2_blocks))
    scattered = sorted(range(elements), key=lambda element: f"{element:032b}"[::-1])  # neighbours tend to fail alike
    runs = [sorted((n * element - 1 - i) % (n * elements) for i in range(size)) for element in scattered if size]
    output: int | None = 0
    for rounds in range(1, (request.rounds or design.rounds) + 1):
        target = Target(design, rounds, direction, request.seed)
        division = division_of(target, request.solver)
        order = sorted(range(len(target.graph.outputs)), key=lambda j: j != output)
        while runs and (output := next((j for j in order if division.is_balanced(runs[0], j, deadline)), None)) is None:
            del runs[0]
        if output is None or not runs:
            return
        yield _Integral(target, division, runs[0], [output])


def _by_division(request: Request, direction: Direction, deadline: Deadline) -> Iterator[Finding]:
    nothing = Finding("integral", None, direction, None, "timeout", "division property: stopped before any zero sum")
    yield nothing
    best, finished = None, False
    with contextlib.suppress(OutOfTime):
        for best in _climb(request, direction, deadline.share(_SHARE_FOR_CLIMBING)):
            yield best.finding(finished)
        finished = True
    if best is None:
        yield (
            replace(nothing, value=0, status="bound", note="the division property gives no zero sum")
            if finished
            else nothing
        )
        return
    yield (finding := best.finding(finished))
    for better in best.improvements(deadline):
        best = better
        yield (finding := best.finding(finished))
    label = f"integral-{direction}-{best.target.rounds}"
    files = exported(request, label, *best.division.question(best.active, best.balanced[0]))
    finding = replace(finding, details={**finding.details, **files})
    yield with_confirmation(finding, confirm_sum(best.target, best.active, best.balanced))
