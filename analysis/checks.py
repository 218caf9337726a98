"""The run of several checks on one design."""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from analysis.catalogue import CHECKS
from analysis.finding import Finding, Interrupted, Request, Unsupported, not_applicable
from analysis.rules.margin import at_own_level, rule_margin
from analysis.solvers import check_solver
from analysis.structure.reduced import NoSuchRoundsError
from analysis.summary import Report
from analysis.verdict import needed_checks
from ciphers.design import Design
from fhe_common.errors import unknown
from fhe_common.progress import counting

_SHARES = 4  # of the time that is left: most checks do not apply to a given design, and use none of theirs


def quick_checks(design: Design) -> list[str]:
    """The checks that do a fixed amount of work, and any other that the verdict on a keystream generator needs.

    They leave out the searches for trails in a block cipher, which take most of a minute.
    """
    needed = needed_checks(design) if design.kind == "stream" else []
    return [name for name, check in CHECKS.items() if check.tier != "search" or name in needed]


def analyze(
    design: Design,
    checks: Iterable[str] | None = None,
    *,
    time_budget: float | None = None,
    **options: Any,
) -> Report:
    """Run the named checks, or all. `options` are the fields of a Request.

    `time_budget`, in seconds, is shared among the solver checks that the verdict does not need. Ctrl-C ends the run
    and keeps what was found: the caller sees `Report.interrupted`.
    """
    request, names = Request(design, **options), list(dict.fromkeys(CHECKS if checks is None else checks))
    for name in names:
        if name not in CHECKS:
            raise unknown("check", name, CHECKS)
    names.sort(key=lambda name: CHECKS[name].builds_on_others)
    check_solver(request.solver)
    if "rounds" in design.parameters and (request.rounds or 0) > design.rounds:
        design.variant(rounds=request.rounds or 0)  # so that the family refuses too many at once
    rule, spent, given = rule_margin(request), 0.0, request
    request = at_own_level(given) or given
    shared = [name for name in names if CHECKS[name].tier == "search" and name not in needed_checks(design)]
    findings: list[Finding] = []
    not_run = []
    for place, name in enumerate(counting(names, "checking {}".format)):
        asked = replace(request, earlier=tuple(findings)) if CHECKS[name].builds_on_others else request
        started = time.monotonic()
        if time_budget is not None and name in shared:
            share = (time_budget - spent) / min(_SHARES, len(shared) - shared.index(name))
            if share <= 0:
                not_run.append(name)
                continue
            asked = replace(request, time_limit=min(share, request.time_limit or share))
        try:
            findings += _run(name, asked)
            if name in shared:
                spent += time.monotonic() - started
        except KeyboardInterrupt as interrupt:
            findings += interrupt.findings if isinstance(interrupt, Interrupted) else []
            return Report(given, findings, rule, not_run + names[place:], interrupted=True)
    return Report(given, findings, rule, not_run)


def _run(name: str, request: Request) -> list[Finding]:
    started = time.monotonic()
    try:
        found = CHECKS[name].run(request)
    except (NoSuchRoundsError, Unsupported) as error:
        found = [not_applicable(name, str(error))]
    untimed = sum(not finding.seconds for finding in found)
    left = max(0.0, time.monotonic() - started - sum(finding.seconds for finding in found))
    return [finding if finding.seconds else replace(finding, seconds=left / untimed) for finding in found]
