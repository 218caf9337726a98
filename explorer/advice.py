"""`advise`: the library's best ciphers, packings and rings for a message of records."""

import itertools
import shlex
from dataclasses import replace
from typing import Any

from analysis.checks import SOLVER_CHECKS
from analysis.verdict import needed_checks
from ciphers.design import Design
from explorer.settings import read_settings, requirements, usual_backend
from explorer.study.tasks import Analysis
from fhe_common.errors import InputError, NoFitError
from fhe_common.machine import available_memory
from fhe_eval.backends import registry
from search.designs.candidates import Goal, Tally
from search.designs.policy import Policy
from search.designs.published import add_published, published
from search.designs.records import Candidate
from search.parameters.requirements import Requirements

_FITTED = 8  # pairs of a cipher and a packing
_JUDGED = 5  # each takes seconds


def advise(**options: object) -> list[dict[str, Any]]:
    """Library ciphers for a message, fastest first by prediction. The first that `passes` is `recommended`.

    With `record_bits`, each record takes one element of the plaintext space, so that the server can compute on it.
    """
    asked = read_settings("advise", options)
    if not asked.message_size:
        raise InputError("say how long the message is, such as --message-size 2kB")
    asked.backend, record_bits = usual_backend(asked), asked.record_bits
    registry.model(asked.backend)  # refuses a back end without rings
    wanted = requirements(asked, max_memory=asked.max_memory or available_memory())

    def for_records(design: Design) -> Requirements:
        records = -(-8 * asked.message_size // (record_bits or 1))
        return replace(wanted, message_size=-(-records * design.element_bits // 8)) if record_bits else wanted

    designs = published(asked.security, lambda design: design.element_bits >= (record_bits or 1))
    if not designs:
        raise NoFitError(f"no library cipher of {asked.security} bits has elements of {record_bits or 1} bits or more")
    tally = Tally(Goal(wanted, Policy(asked.security), asked.backend))
    add_published(tally, designs, for_records, _FITTED, lambda done: None)
    found = sorted(tally.candidates.values(), key=lambda each: each.fit["predicted_message_seconds"])
    hopeful = (each for each in found if each.verdict != "fails" and each.rounds_attacked is not None)
    for each in itertools.islice((each for each in hopeful if _quick_to_judge(tally.designs[each.design])), _JUDGED):
        each.take_verdict(Analysis(tally.designs[each.design], tally.goal.policy, each.keys, 0, None).run(None))
        if each.verdict == "passes":
            each.recommended = True
            break
    rows = [_row(each, asked.security, asked.estimate, asked.message_size) for each in found if each.verdict != "fails"]
    if not rows:
        nearest = min(tally.rejected, key=lambda each: each.shortfall or 1, default=None)
        miss = f"; the nearest is {nearest.design}: {nearest.reason}" if nearest else ""
        raise NoFitError(f"no library cipher meets the request{miss}")
    return rows[: asked.limit]


def _quick_to_judge(design: Design) -> bool:
    """Solvers may take minutes; `analyze` is the place for those."""
    return SOLVER_CHECKS.keys().isdisjoint(needed_checks(design))


def _row(candidate: Candidate, security: int, estimate: str, message_size: int) -> dict[str, Any]:
    fit = candidate.fit
    flags = {name: fit[name] for name in ("backend", "m", "bits", "c", "packing")} | {"security": security}
    words = [word for name, value in (flags | {"estimate": estimate}).items() for word in (f"--{name}", str(value))]
    own = {name: getattr(candidate, name) for name in ("verdict", "reasons", "recommended", "margin_rounds")}
    shown = {key: value for key, value in fit.items() if key not in ("unmet", "insecure", "closed_form_seconds")}
    command = shlex.join(["fhe-explorer", "evaluate", candidate.design, *words, *["--subring"] * candidate.subring])
    per_bit = 1000 * fit["predicted_message_seconds"] / (8 * message_size)
    return shown | own | {"predicted_ms_per_bit": per_bit, "command": command}
