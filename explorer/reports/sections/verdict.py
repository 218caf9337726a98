"""The parts of a report that show a verdict: what was tried, what was not, and the experiments behind the formulas."""

from collections.abc import Iterator

from explorer.reports import wording
from explorer.reports.document import Block, Bullets, Column, Paragraph, Row, Table, Text, strong
from explorer.reports.numbers import decimals, whole

_MEANING = {
    "passes": "The classes of attack in the table below have examined it, and the margin holds. That speaks of the "
    "attacks that were tried, and does not show it to be secure.",
    "fails": "An attack counts against it, or it fails a test. Costs are cautious, so the attack may be on paper only.",
    "unexamined": "No attack that was tried breaks it, but some class of attack could not examine it.",
    "outdated": "It has not been judged by today's analysis. Analyse it again before relying on its margin.",
}


def sentence(text: str) -> str:
    return f"{text[:1].upper() if text[:1].isascii() else text[:1]}{text[1:].removesuffix('.')}."


def statement(design: Row) -> Text:
    """Of an analysis or a candidate."""
    return "Verdict: ", strong(design["verdict"]), "."


def verdict_blocks(analysis: Row) -> list[Block]:
    name, verdict = wording.short_name(analysis), analysis["verdict"]
    blocks: list[Block] = [
        Paragraph((name, ": ", strong(verdict), ". ", _MEANING[verdict]), warning=verdict != "passes")
    ]
    if verdict != "passes":
        blocks.append(Bullets([sentence(reason) for reason in analysis["reasons"]]))
    if verdict == "unexamined" and analysis["claim"]:
        blocks.append(Paragraph(f"Its designers' claim, which is theirs and not ours: {sentence(analysis['claim'])}"))
    columns = [
        Column("attack", "Class of attack", kind="prose"),
        Column("answer", "Answer", kind="words"),
        Column("basis", "What it rests on", sentence, "prose"),
    ]
    rows = [each | {"checks": ", ".join(each["checks"])} for each in analysis["attack_classes"]]
    if rows:
        blocks.append(Table("attack-classes", ("What was tried against ", name, ", and what was not."), columns, rows))
    if analysis["not_tried"]:
        blocks.append(Paragraph(f"These classes of attack were not tried: {'; '.join(analysis['not_tried'])}."))
    if experiments := list(_experiments(analysis)):
        shown = [Column("experiment", "Experiment", kind="prose"), Column("quantity", "Quantity", kind="prose")]
        shown += [Column(key, key.capitalize(), _number) for key in ("predicted", "measured")]
        blocks.append(Table("experiments", "Real attacks at small sizes, beside the formulas.", shown, experiments))
    return blocks


def _number(value: float) -> Text:
    return whole(value) if isinstance(value, int) else decimals(value)


def _experiments(analysis: Row) -> Iterator[Row]:
    for finding in analysis["findings"]:
        facts = finding["details"]
        if finding["check"] == "measured-bias" and facts:
            what = (
                f"Linear hull on 2 rounds: {whole(facts['trails'])} trails, {whole(2 ** facts['log2_blocks'])} blocks"
            )
            yield {"experiment": what, "quantity": "Score, 0 ± 1 by chance"} | facts
        elif finding["check"] == "key-recovery" and "rank" in facts:
            what = f"Linearization of {facts['member']}, which {'found' if finding['value'] else 'missed'} the key"
            for quantity, formula, real in (
                ("Unknowns", "formula_unknowns", "rank"),
                ("Blocks", "formula_blocks", "blocks"),
            ):
                yield {"experiment": what, "quantity": quantity, "predicted": facts[formula], "measured": facts[real]}
