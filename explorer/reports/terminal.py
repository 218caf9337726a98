"""What `explore` prints: the answer of the report's first screen, and then a short table for each plaintext space."""

from collections.abc import Callable, Sequence

from explorer.output import print_table, print_text
from explorer.reports import wording
from explorer.reports.document import Row, plain
from explorer.reports.numbers import counted, kilobytes_a_second, significant
from explorer.reports.sections import answers
from explorer.reports.sections.recommendation import NOTHING, by_space, recommended
from explorer.study.results import Study
from fhe_eval.rings.security import SUBRING_CAVEAT

_ROWS = 9  # The unmarked candidates of all spaces share so many.
_SHOWN = ("measured", "error", "baseline", "compared", "recommended")
_MARKS = {"baseline": "baseline", "insecure": "INSECURE", "unmet": "misses a requirement", "error": "run failed"}


def print_study(study: Study) -> None:
    chosen, spaces = recommended(study), by_space(study.candidates)
    print_text(plain(answers.headline(chosen[0])) if chosen else NOTHING)
    for answer in answers.answers(chosen[0], study) if chosen else ():
        print_text(f"- {answer.label}: {plain(answer.brief)}", indent="  ")
    if len(chosen) > 1:
        print_text("\nThe report describes these other recommendations in the same way.")
    for best in chosen[1:]:
        print_text(f"- {plain(answers.in_brief(best, study.candidates))}", indent="  ")
    print_text("")
    if study.fasta_question:
        print_text(f"Fasta's question: {plain(answers.fasta_question(study.fasta_question))}\n")
    for space, candidates in spaces.items():
        print_text(f"The best ciphers over {space}:\n")
        _print_candidates(candidates, max(2, _ROWS // len(spaces)))
        print_text("")
    print_text(
        f"The search ranked {counted(study.designs_ranked, 'cipher')}. A row shows a cipher with its best FHE "
        f"parameters. Speeds are for the {study.settings['backend']} back end. A "
        "gain is the speed divided by that of the fastest published cipher. A figure with ~ is a prediction for one "
        "thread. Only the leading ciphers are analysed in "
        "full, and a verdict speaks only of the attacks that were tried. To learn why a cipher is not listed, run the "
        "same command with --why and its name."
    )
    if any(each["subring"] for each in study.candidates):
        print_text(SUBRING_CAVEAT)


def _print_candidates(candidates: Sequence[Row], leading: int) -> None:
    rivals = {each["published_rival"] for each in candidates}
    best = {each["design"]: each for each in reversed(candidates)}
    timed = any(each["measured"] for each in candidates)
    rows = [
        _row(each, answers.ties_with_its_rival(each, candidates), timed)
        for each in candidates
        if any(map(each.get, _SHOWN))
        or (each is best[each["design"]] and (each["rank"] <= leading or each["design"] in rivals))
    ]
    print_table(rows, [name for name in rows[0] if any(row[name] not in (None, "") for row in rows)])


def _figure(show: Callable[[float], str], measured: float | None, predicted: float | None) -> str:
    return show(measured) if measured else f"~{show(predicted)}" if predicted else ""


def _row(candidate: Row, tie: bool, timed: bool) -> Row:
    """If others were `timed`, a predicted gain stands alone: a predicted rate would seem to compare with theirs."""
    gain = _figure(significant, candidate["gain_over_published"], candidate["predicted_gain_over_published"])
    measured = candidate["measured"] and candidate["measured"]["ms_per_bit"]
    predicted = None if timed and gain else candidate["predicted_ms_per_bit"]
    notes = [f"best {aim}" for aim in candidate["recommended_for"]]
    notes += [text for flag, text in _MARKS.items() if candidate[flag]]
    if not (notes or wording.found(candidate)):
        notes.append("published")
    return {
        "rank": candidate["rank"],
        "design": candidate["nickname"] or candidate["design"],
        "gain": "tie" if tie else gain,
        "kB/s": _figure(kilobytes_a_second, measured, predicted),
        "verdict": candidate["verdict"],
        "notes": ", ".join(notes),
    }
