"""Tables I and IV of the YuX paper, from the checks of `analyze`. All are of encryption, as in the paper."""

from collections.abc import Iterator
from dataclasses import dataclass

from analysis.checks import analyze
from analysis.finding import Finding
from explorer.reproduce.bench import Bench
from explorer.reproduce.jobs import named
from explorer.reproduce.printed import yux as printed
from explorer.reproduce.rows import Exhibit, Row, computed, not_run
from fhe_common.errors import ExplorerError

_DESIGNS = {"Yu2X-8": "yu2x-8", "Yu2X-16": "yu2x-16:schedule=paper", "YupX-65537": "yupx-65537"}
_CHECKS = ("differential", "linear", "impossible-differential", "zero-correlation", "integral")
_TRAILS = _CHECKS[:2]
_SECURITY = 128  # the bound against which the paper holds its trails
_SECONDS = 60.0  # for a check that ends far sooner
_INTEGRAL_SHARE, _INTEGRAL_SECONDS = 0.1, (3.0, 600.0)  # of the time limit; and at least, at most


@dataclass(frozen=True)
class Answer:
    findings: list[Finding]
    why_short: str  # what to say of a value that the findings lack


def _ask(bench: Bench, cipher: str, check: str) -> Answer:
    bench.say(f"{cipher}: {check}", 0.0)
    least, most = _INTEGRAL_SECONDS
    limit = min(most, max(least, _INTEGRAL_SHARE * bench.time_limit)) if check == "integral" else _SECONDS
    try:
        report = analyze(named(_DESIGNS[cipher]), [check], direction="encrypt", time_limit=limit)
    except ExplorerError as error:
        return Answer([], str(error))
    if report.interrupted:
        raise KeyboardInterrupt
    return Answer(list(report.findings), report.findings[-1].note if report.findings else "nothing was found")


def exhibits(bench: Bench) -> list[Exhibit]:
    answers = {(cipher, check): _ask(bench, cipher, check) for cipher in printed.TABLE_I for check in _CHECKS}
    table_i = [
        (_longest_trail if check in _TRAILS else _longest)(cipher, check, theirs, answers[cipher, check])
        for cipher, reaches in printed.TABLE_I.items()
        for check, theirs in zip(_CHECKS, reaches, strict=True)
    ]
    table_iv = [
        row
        for cipher in printed.WEIGHTS
        for row in _table_iv(cipher, _ask(bench, cipher, "active-sboxes"), answers[cipher, "differential"])
    ]
    return [
        Exhibit(
            "table-i",
            "Table I: the rounds of the longest distinguisher",
            table_i,
            "For differential and linear trails these are the most rounds that the S-box count does not rule out, "
            f"with 2^{_SECURITY} texts. The paper gives one row for Yu2X-8 and Yu2X-16.",
        ),
        Exhibit(
            "table-iv",
            "Table IV: active S-boxes and the weight of differential trails",
            table_iv,
            "A weight is -log2 of a bound on the probability: the active S-boxes times the least weight of one. "
            "That weight is counted over a small field and scaled, so it is an estimate; the paper proves it.",
        ),
    ]


def _longest(cipher: str, check: str, theirs: int, answer: Answer) -> Row:
    reaching = [finding for finding in answer.findings if finding.reach]
    stopped = any(finding.status == "timeout" for finding in answer.findings)
    if not reaching:
        return not_run(cipher, check, theirs, answer.why_short)
    best = max(reaching, key=lambda finding: finding.reach or 0)
    ours, cause = best.reach or 0, ""
    if ours < theirs and stopped:
        cause = "our search stopped at its time limit"
    elif ours > theirs and check == "integral" and (same := [each for each in reaching if each.reach == theirs]):
        cause = f"ours takes 2^{best.log2_data:.0f} texts; with 2^{same[0].log2_data:.0f} we reach {theirs} rounds too"
    return computed(cipher, check, theirs, ours, cause=cause)


def _longest_trail(cipher: str, check: str, theirs: int, answer: Answer) -> Row:
    beyond = next((each for each in answer.findings if (each.log2_data or 0) > _SECURITY), None)
    if beyond is None or beyond.rounds is None:
        return not_run(cipher, check, theirs, answer.why_short)
    cause = f"by Table IV's own count, a trail on {beyond.rounds} rounds already needs over 2^{_SECURITY} texts"
    return computed(cipher, check, theirs, beyond.rounds - 1, cause=cause if beyond.rounds <= theirs else "")


def _table_iv(cipher: str, active: Answer, trails: Answer) -> Iterator[Row]:
    counts = {finding.rounds: finding.value for finding in active.findings if finding.status == "exact"}
    each = next((f.details["sbox_weight"] for f in trails.findings if "sbox_weight" in f.details), None)
    for rounds, (boxes, weight) in enumerate(zip(printed.ACTIVE_SBOXES, printed.WEIGHTS[cipher], strict=True), 1):
        case, count = f"{cipher}, r = {rounds}", counts.get(rounds)
        if count is None:
            yield not_run(case, "active S-boxes", boxes, active.why_short)
        else:
            yield computed(case, "active S-boxes", boxes, count)
        if count is None or each is None:
            yield not_run(case, "weight", weight, (active if count is None else trails).why_short)
        else:
            yield computed(case, "weight", weight, count * each, within=0.5)
