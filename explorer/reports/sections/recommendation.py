"""The opening of a study's report: what it recommends, with the answers and two figures for each design."""

from collections.abc import Sequence

from explorer.reports import wording
from explorer.reports.document import Block, Card, Column, Paragraph, Row, Section, Table, code, strong, symbol
from explorer.reports.numbers import at_least, kilobytes_a_second, power_of_two, significant, size, whole
from explorer.reports.sections import answers, margins, timings
from explorer.reports.sections.attacks import attack_figures
from explorer.reports.sections.one_round import round_figures
from explorer.study.results import Study, flat_candidate

NOTHING = "No candidate meets the requirements and passes, so nothing is recommended."
_UNREVIEWED = Paragraph(
    (
        strong("A design found by this search has had no third-party analysis. "),
        "Its margin speaks only of the attacks that were tried here.",
    ),
    warning=True,
)
_ASKED = (
    "The designers of Fasta, a published cipher for BGV, asked which ring and which word size suit a cipher of its "
    "kind best. "
)
_BESIDE = (
    Column("role", "", str.capitalize),
    wording.DESIGN,
    *wording.GAINS,
    wording.VERDICT,
    wording.INSECURE,
    Column("measured_ms_per_bit", "Measured time per bit (ms)", significant, optional=True),
    Column("measured_eval_seconds", "Measured latency (s)", significant, optional=True),
    Column("measured_capacity_left", "Measured capacity left (bits)", at_least, optional=True),
    Column("predicted_ms_per_bit", "Predicted time per bit (ms)", significant),
    Column("predicted_seconds", "Predicted latency (s)", significant),
    Column("predicted_capacity_left", "Predicted capacity left (bits)", at_least),
    Column("message_bits", "Message bits in one batch", whole),
    Column("setup_upload_bytes", "Sent once", size, optional=True),
    Column("rounds", "Rounds specified"),
    Column("rounds_attacked", "Rounds attacked"),
    Column("log2_layers", "Linear layers to draw from", power_of_two, optional=True),
    Column("keys", "Independent keys", whole),
    Column("m", ("Ring ", symbol("m"))),
    Column("slots", "Slots", whole),
    wording.PACKING,
    Column("bits", "Modulus size (bits)"),
    Column("c", ("Key-switching digits ", symbol("c"))),
    wording.HELIB_SECURITY,
    wording.LWE_SECURITY,
)


def by_space(candidates: Sequence[Row]) -> dict[str, list[Row]]:
    """First the plaintext spaces that the search itself explored, and of those the baseline's."""
    spaces: dict[str, list[Row]] = {}
    for each in candidates:
        spaces.setdefault(wording.space(each), []).append(each)

    def place(space: str) -> tuple[bool, bool]:
        searched = any(map(wording.found, spaces[space]))
        return not searched, not any(each["baseline"] for each in spaces[space])

    return {space: spaces[space] for space in sorted(spaces, key=place)}


def recommended(study: Study) -> list[Row]:
    """By space, throughput first. A later space that holds only ciphers for comparison answers no search."""
    chosen: list[Row] = []
    for candidates in by_space(study.candidates).values():
        if not chosen or any(map(wording.found, candidates)):
            best = (each for each in candidates if each["recommended"])
            chosen += sorted(best, key=lambda each: "throughput" not in each["recommended_for"])
    return chosen


def opening_sections(study: Study, cautions: Sequence[Block]) -> list[Section]:
    """The first recommendation stands open, above a table of all. Each of the others is folded away."""
    chosen = recommended(study)
    first = _card(chosen[0], study, "", _overview(chosen)) if chosen else [Paragraph(NOTHING)]
    unreviewed = [_UNREVIEWED] if any(map(wording.found, study.candidates)) else []
    question = [Paragraph((_ASKED, answers.fasta_question(study.fasta_question)))] if study.fasta_question else []
    sections = [
        Section("Recommendation", [*cautions, *first, *unreviewed, *wording.insecure_warning(study.candidates)]),
        Section("Fasta's question: the best odd slot count and word size", question),
    ]
    for number, best in enumerate(chosen[1:], 2):
        title = f"Over {wording.space(best)}, for {answers.purpose(best)}"
        title += f": {best['nickname']}" if best["nickname"] else ""
        sections.append(Section(title, _card(best, study, f"-{number}"), folded=True))
    tables = [_side_by_side(best, study, f"-{at + 1}" if at else "") for at, best in enumerate(chosen)]
    return [*sections, Section("Each recommendation beside its rivals", tables, folded=True)]


def _card(best: Row, study: Study, suffix: str, below: Sequence[Block] = ()) -> list[Block]:
    analysis, portrait = study.analyses.get(best["design"]), study.portraits.get(best["design"])
    figures = [*round_figures(f"round{suffix}", portrait), *attack_figures(f"attacks{suffix}", analysis, portrait)]
    card = Card(answers.headline(best), answers.answers(best, study), figures)
    return [card, *margins.warnings([analysis] if analysis else [], of_skipped_checks=False), *below]


def _overview(chosen: Sequence[Row]) -> list[Block]:
    if len(chosen) < 2:
        return []
    columns = [
        Column("space", "Over", kind="words"),
        Column("purpose", "Best for", kind="words"),
        wording.DESIGN,
        *wording.GAINS,
        Column("published_rival", "Gain over", code, "words", optional=True),
        Column("measured_ms_per_bit", "Measured (kB/s)", kilobytes_a_second, optional=True),
        Column("unmeasured_ms_per_bit", "Predicted (kB/s)", kilobytes_a_second, optional=True),
        Column("measured_eval_seconds", "Measured batch (s)", significant, optional=True),
        Column("unmeasured_seconds", "Predicted batch (s)", significant, optional=True),
        Column("setup_upload_bytes", "Sent once", size, optional=True),
        Column("margin_rounds", "Margin (rounds)"),
        wording.INSECURE,
    ]
    rows = [
        wording.quotable(flat_candidate(each))
        | {"space": wording.space(each), "purpose": answers.purpose(each)}
        | {"unmeasured_ms_per_bit": None if each["measured"] else each["predicted_ms_per_bit"]}
        | {"unmeasured_seconds": None if each["measured"] else each["predicted_seconds"]}
        | ({"predicted_gain_over_published": None} if each["gain_over_published"] else {})
        for each in chosen
    ]
    caption = (
        "All recommendations, for each field in which the server may want its data. The others are described below. "
        "A gain compares throughput, so it may be below 1 for the design that finishes one batch soonest."
    )
    return [Table("overview", caption, columns, rows)]


def _side_by_side(best: Row, study: Study, suffix: str) -> Table:
    baseline = next((each for each in study.candidates if each["baseline"] and each["space"] == best["space"]), None)
    shown = {"recommended": best}
    for role, other in (("best published", answers.rival_of(best, study.candidates)), ("baseline", baseline)):
        if other and not any(other is each for each in shown.values()):
            shown[role] = other
    rows = [{"role": role} | wording.quotable(flat_candidate(each)) for role, each in shown.items()]
    records = [each["measured"] for each in shown.values() if each["measured"]]
    note = (
        "The measured gain is within the noise. " if best["within_noise"] else "",
        [(wording.short_name(c), f" misses a requirement: {c['unmet']}. ") for c in shown.values() if c["unmet"]],
        (timings.conditions(records), " ") if records else "Nothing here was measured. ",
        f"Predictions are for one thread of the {best['backend']} back end.",
    )
    caption = f"The recommendation over {wording.space(best)}, for {answers.purpose(best)}."
    return Table(f"recommendation{suffix}", caption, _BESIDE, rows, note, turned=True)
