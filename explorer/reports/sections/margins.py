"""The parts of a report that show the JSON of `analyze`."""

import math
from collections.abc import Mapping, Sequence

from analysis.catalogue import CHECKS
from explorer.reports import wording
from explorer.reports.document import Block, Column, Paragraph, Row, Table, Text, strong
from explorer.reports.numbers import at_least, counted, decimals, power_of_two, significant, whole
from explorer.reports.sections import verdict

_SUMMARY = (
    *(
        "design",
        "nickname",
        "keys",
        "model",
        "log2_data_limit",
        "security",
        "rounds",
        "rounds_attacked",
        "margin_rounds",
    ),
    *("margin_bits", "own_level"),
    *("recommended_rounds", "complete", "verdict"),
)
STATUSES = (
    "An exact value is proved or counted, a bound is a limit on one side, an estimate is a formula or a sample, and a "
    "timeout gives what had been reached. A check that is inconclusive could not examine the design, and its "
    "note says why."
)
_RULES = dict.fromkeys(
    ("fixed layers", "linearization"), "linearization, which we cautiously count even beyond the data limit"
)
_SKIPPED = "no time was left for"
_POWERS = {
    "known-plaintext": "knows the plaintexts",
    "chosen-plaintext": "chooses plaintexts and nonces",
    "chosen-ciphertext": "chooses plaintexts, ciphertexts and nonces",
}


def status(finding: Row) -> str:
    """A finding that only reports a gap has no value, so it is no estimate."""
    inconclusive = finding.get("gap") and finding["value"] is None and finding["status"] == "estimate"
    return "inconclusive" if inconclusive else str(finding["status"])


def _legend(findings: Sequence[Row]) -> str:
    """What the value of each check that was run means."""
    checks: dict[str, list[str]] = {}
    for name in dict.fromkeys(finding["check"] for finding in findings):
        if name in CHECKS:
            checks.setdefault(CHECKS[name].value, []).append(name)
    meanings = (f"For {wording.listing(names)}, the value is {value}." for value, names in checks.items())
    return " ".join([*meanings, STATUSES])


def terms(analysis: Row) -> str:
    if own := analysis.get("own_level"):
        shown = terms({**analysis, "own_level": None, "security": own, "keys": 1})
        return f"Its key is too short for this study, so its rounds are judged at its own level. {shown}"
    keys = f" under each of {whole(analysis['keys'])} keys" if analysis["keys"] > 1 else ""
    return (
        f"The attacker {_POWERS[analysis['model']]}, and gets at most {power_of_two(analysis['log2_data_limit'])} "
        f"blocks{keys}. The security level is {analysis['security']} bits. Solving a linear system in U unknowns is "
        f"taken to cost U^{analysis['omega']:g}."
    )


def level_of(analysis: Row) -> float:
    """log2 of the time below which an attack counts. Several keys raise it."""
    return float(analysis.get("own_level") or analysis["security"] + math.log2(analysis["keys"]))


def furthest_attacks(analysis: Row) -> list[str]:
    """The names of the attacks that set the margin. A round rule is named only if no costed attack gets as far."""
    reach = min(analysis["rounds_attacked"] or 0, analysis["rounds"])
    checks = [name for name, rounds in analysis["reaches"].items() if rounds >= reach and name != "round-rule"]
    return [*map(wording.check_name, checks)] or ([by_the_rule(analysis)] if analysis["reaches"] else [])


def by_the_rule(analysis: Row) -> str:
    """What the round rule counts that no other finding does."""
    rule = next((each["details"].get("rule") for each in analysis["findings"] if each["check"] == "round-rule"), None)
    return _RULES.get(rule or "", "a cautious formula for this kind of cipher")


def summary(design: Row, analysis: Row | None) -> Text:
    """The verdict and the margin of a candidate, or of the analysis itself, in words."""
    return verdict.statement(design), " ", _margin(design, furthest_attacks(analysis) if analysis else [])


def _margin(design: Row, attacks: Sequence[str]) -> Text:
    if design["rounds_attacked"] is None:
        return "No check gave a number of rounds attacked, so the margin is unknown."
    if not design["rounds"]:
        return "The scheme has no rounds, and an attack that was tried covers all of it."
    advised, margin = design["recommended_rounds"], design["margin_rounds"]
    at_most = "" if design.get("complete", True) else "at most "
    by = f" (by {wording.listing(attacks)})" if attacks else ""
    return (
        f"The attacks tried reach {min(design['rounds_attacked'], design['rounds'])} of its {design['rounds']} rounds",
        f"{by}, which leaves ",
        strong(f"a margin of {at_most}{counted(margin, 'round')}" if margin > 0 else "no margin"),
        ".",
        f" It needs at least {advised} rounds." if (advised or 0) > design["rounds"] else "",
    )


def warnings(analyses: Sequence[Row], of_skipped_checks: bool = True) -> list[Block]:
    """One for each design that has any: what its analysis warns of, and the tests that it fails."""
    blocks: list[Block] = []
    for analysis in analyses:
        failed = [each for each in analysis["findings"] if each["value"] is False and each["check"] != "key-recovery"]
        texts = [f"it fails {f['check']}: {f['note']}" for f in failed if f["note"] not in analysis["warnings"]]
        texts += [each for each in analysis["warnings"] if of_skipped_checks or not each.startswith(_SKIPPED)]
        if texts := [f" {verdict.sentence(text)}" for text in texts]:
            blocks.append(
                Paragraph((strong("On the analysis of "), wording.short_name(analysis), ".", texts), warning=True)
            )
    return blocks


def margin_blocks(analyses: Sequence[Row]) -> list[Block]:
    techniques = list(dict.fromkeys(name for analysis in analyses for name in analysis["reaches"]))
    rows = [{key: each.get(key) for key in _SUMMARY} | each["reaches"] for each in analyses]
    columns = [
        *(wording.DESIGN, wording.KEYS, Column("rounds", "Rounds specified")),
        Column("margin_rounds", "Margin (rounds)"),
        Column("own_level", "Key too short: judged at (bits)", optional=True),
        Column("margin_bits", "Margin (bits)", at_least, optional=True),
        Column("recommended_rounds", "Rounds advised"),
        Column("verdict", "Verdict", kind="words", optional=True),
        *(Column(name, name.replace("-", " ").capitalize()) for name in techniques),
        Column("complete", "Further searches", lambda done: "complete" if done else "cut short", "words"),
    ]
    caption = "The margin of each design, and the rounds that each technique attacks."
    note = "A dash means that the technique gave no attack within the limits, was not tried, or does not apply."
    if any(row["own_level"] for row in rows):
        note += " A cipher whose key is too short for this study fails, and its rounds are judged at its own level."
    table = Table("margins", caption, columns, rows, note, sortable=True, most_rows=60)
    return [Paragraph(wording.MARGIN_MEANING), table]


def _value(value: object) -> Text:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return significant(value) if 0 < abs(value) < 1 else decimals(value)
    return str(value)


def findings_blocks(analysis: Row) -> list[Block]:
    columns = [
        Column("check", "Check", kind="words"),
        Column("rounds", "Rounds"),
        Column("direction", "Direction", kind="words", optional=True),
        Column("value", "Value", _value),
        Column("status", "Status", kind="words"),
        Column("counted", "In the margin", _value, "words", optional=True),
        Column("note", "Note", kind="prose"),
    ]
    rows = [
        {"design": analysis["design"]}
        | {key: value for key, value in each.items() if not isinstance(value, Mapping)}
        | {"status": status(each), "counted": None if each["reach"] is None else each["counted"]}
        for each in analysis["findings"]
    ]
    name, run = wording.short_name(analysis), [row for row in rows if row["status"] != "not-applicable"]
    with_a_row = {row["check"] for row in run}
    skipped = [row for row in rows if row["check"] not in with_a_row]
    tables = [
        Table("findings", ("The findings for ", name, "."), columns, run, (terms(analysis), " ", _legend(run))),
        Table("not-applicable", ("Checks that do not apply to ", name, "."), [columns[0], columns[-1]], skipped),
    ]
    return [*verdict.verdict_blocks(analysis), *(table for table in tables if table.rows)]
