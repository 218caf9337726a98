"""Runs a search in a child process, so that its time limit and Ctrl-C hold whatever a solver is doing.

A search yields, again and again, the findings that would be true if it were stopped at that moment.
"""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from analysis.finding import Finding, Interrupted, Request, Unsupported, not_applicable
from analysis.solvers import check_solver
from analysis.solvers.export import export
from analysis.solvers.model import Cost, Deadline, Model, OutOfTime
from fhe_common.child import TimeLimitError, report_progress, run_in_child, user_directory
from fhe_common.machine import available_memory

SECONDS_WITH_ROUNDS = 120.0  # the default limit when the rounds are given
# A search that is past its limit gets so much longer to report. Default limits must add up to less than a minute.
_GRACE_SECONDS, DEFAULT_GRACE_SECONDS = 1.5, 0.5

Search = Callable[[Request, Deadline], Iterator[list[Finding]]]


@dataclass(frozen=True)
class SolverCheck:
    name: str
    search: Search
    objection: Callable[[Request], str | None]  # why the check does not apply; quick, and asked before a child starts
    seconds: float  # the default limit

    def __call__(self, request: Request) -> list[Finding]:
        check_solver(request.solver)
        reason = self.objection(request)
        if reason is None and not request.design.rounds:
            reason = "the design marks no rounds with c.rounds, so there are none to climb"
        if reason:
            return [not_applicable(self.name, reason)]
        seconds = request.time_limit or (self.seconds if request.rounds is None else SECONDS_WITH_ROUNDS)
        grace = _GRACE_SECONDS if request.time_limit else DEFAULT_GRACE_SECONDS
        latest = [not_ready(self.name, request.rounds)]

        def keep(findings: list[Finding]) -> None:
            latest[:] = findings

        try:
            with contextlib.suppress(TimeLimitError):
                run_in_child(
                    self._drive,
                    request,
                    Deadline.after(seconds),
                    what=f"the {self.name} search",
                    time_limit=seconds + grace,
                    memory_limit=available_memory(),
                    on_progress=keep,
                )
        except KeyboardInterrupt:
            raise Interrupted(latest) from None
        return latest

    def _drive(self, request: Request, deadline: Deadline) -> None:
        findings: list[Finding] = []
        try:
            for findings in self.search(request, deadline):
                report_progress(findings)
        except OutOfTime:
            pass
        except Unsupported as reason:
            kept = [replace(f, status="bound") if f.status == "timeout" else f for f in findings if f.value is not None]
            report_progress([*kept, not_applicable(self.name, f"for more rounds, {reason}" if kept else str(reason))])


def exported(
    request: Request,
    label: str,
    model: Model,
    assumptions: Sequence[int] = (),
    cost: Cost | None = None,
    limit: int = 0,
) -> dict[str, list[str]]:
    """Writes the model where the request asks for that, and returns what a finding's details say of it."""
    if request.export is None:
        return {}
    stem = re.sub(r"[^A-Za-z0-9]+", "-", f"{request.design.name[-80:]}-{label}").strip("-")
    return {"files": export(model, user_directory() / request.export / stem, assumptions, cost, limit)}


def not_ready(check: str, rounds: int | None) -> Finding:
    return Finding(check, rounds, None, None, "timeout", "stopped before the model was ready")


def needs_block_cipher(request: Request) -> str | None:
    if request.design.kind == "block":
        return None
    return "the attacker has no block to choose and compare under one fixed permutation: this is not a block cipher"
