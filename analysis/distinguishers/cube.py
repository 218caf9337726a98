"""The check `cube`: sets of IV bits over which the first keystream bit sums to zero for every key.

The other IV bits are zero, and what they silence is folded away before the division property is modelled. The cubes
tried are evenly spaced, since neighbouring bits of a shift register are soon multiplied together.
"""

from collections.abc import Iterator
from dataclasses import replace

from analysis.distinguishers.bits import gate_network
from analysis.distinguishers.confirm import confirm_sum
from analysis.distinguishers.division import BitDivision
from analysis.distinguishers.integral import with_confirmation, zero_sum_finding
from analysis.distinguishers.runner import exported
from analysis.distinguishers.scalars import scalarise
from analysis.distinguishers.target import Target, iv_node
from analysis.finding import Finding, Request
from analysis.solvers.model import Deadline, OutOfTime

RUNNABLE_BITS = 14  # a cube of this size is confirmed by running the cipher
_SPACINGS = (3, 2)
_SHARE_FOR_ONE_PROOF = 0.15
_SHARE_FOR_SEARCHING = 0.9


def objection(request: Request) -> str | None:
    if iv_node(request.design) is None:
        return "cubes need a binary stream cipher that loads an IV of the attacker's choice into a fixed circuit"
    return "the data limit allows no cube" if request.log2_blocks < 1 else None


def search(request: Request, deadline: Deadline) -> Iterator[list[Finding]]:
    """Gives a cube that is small enough to run, and one that spans the IV."""
    design = request.design
    if design.length_parameter:
        design = design.variant(**{design.length_parameter: 1})
    request = replace(request, design=design)
    iv = iv_node(design)
    assert iv is not None
    length = design.core.nodes[iv].length
    spread = [range(first, length, spacing) for spacing in _SPACINGS for first in range(min(spacing, length))]
    large = [tuple(bits[-int(request.log2_blocks) :]) for bits in spread]
    small = [cube for bits in large for cube in (bits[-RUNNABLE_BITS:], bits[:RUNNABLE_BITS])]
    families = [small, sorted((cube for cube in large if len(cube) > RUNNABLE_BITS), key=len, reverse=True)]
    findings: list[Finding] = []
    for place, cubes in enumerate(families):
        latest = None
        share = deadline.share(0.4 if place == 0 and families[1] else 1)
        for latest in _best_of(
            request, list(dict.fromkeys(cubes)), max((f.reach or 0 for f in findings), default=0), share
        ):
            yield [*findings, latest]
        findings += [latest] if latest else []


def _best_of(request: Request, cubes: list[tuple[int, ...]], reached: int, deadline: Deadline) -> Iterator[Finding]:
    """Findings on more than `reached` rounds. A zero sum can come back after a gap, so bisection may miss a few."""
    last, searching = request.rounds or request.design.rounds, deadline.share(_SHARE_FOR_SEARCHING)
    best, undecided = None, False
    for cube in cubes:
        low, high = reached, last + 1
        while high - low > 1:
            rounds = (
                low + 1 if best and low == best.rounds and cube != tuple(best.details["active"]) else (low + high) // 2
            )
            target = Target(request.design, rounds, seed=request.seed)
            try:
                searching.left()
                division = division_over(target, cube, request.solver)
                balanced = division.is_balanced(range(len(cube)), 0, searching.share(_SHARE_FOR_ONE_PROOF))
            except OutOfTime:
                balanced, undecided = False, True
            if not balanced:
                high = rounds
                continue
            low = reached = rounds
            details = {"method": "division property", "unit": "bit", "active": [*cube], "balanced": [0]}
            best = zero_sum_finding(
                "cube", rounds, "encrypt", len(cube), "the first keystream bit sums to zero", details
            )
            best, proof = replace(best, solver=division.solver_name), (target, division)
            yield replace(best, status="timeout")
    if best is None:
        if not reached and cubes:
            status = "timeout" if undecided else "bound"
            yield Finding("cube", None, "encrypt", None if undecided else 0, status, "no zero sum was found")
        return
    (target, division), cube = proof, best.details["active"]
    files = exported(request, f"cube-{len(cube)}-{target.rounds}", *division.question(range(len(cube)), 0))
    best = replace(best, details={**best.details, **files})
    if undecided and target.rounds < last:
        best = replace(best, status="timeout", note=f"{best.note}; some longer ones were left undecided")
    yield with_confirmation(best, confirm_sum(target, cube, [0], iv_node(target.reduced or target.design)))


def division_over(target: Target, cube: tuple[int, ...], solver: str | None) -> BitDivision:
    circuit, iv = target.circuit, iv_node(target.reduced or target.design)
    assert iv is not None
    graph = scalarise(circuit, {iv: [bit in cube for bit in range(circuit.nodes[iv].length)]})
    return BitDivision(gate_network(replace(graph, outputs=graph.outputs[:1])), solver)
