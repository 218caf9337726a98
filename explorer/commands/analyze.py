"""The `analyze` command."""

from pathlib import Path
from typing import Any

import click

from explorer.commands.report import report_option, write_report
from explorer.options import flags_of, format_option
from explorer.output import cell_text, print_rows, print_table, print_text
from explorer.progress import progress_bar

COLUMNS = ("check", "rounds", "value", "status")
_ATTACKS = (
    "Each row below is an attack on that many rounds, with its time and the blocks that it needs. It counts against "
    "the design if both are within the attacker's limits. Most costs come from formulas, of which many are our own and "
    "have not been reviewed."
)


def _print_answer(analysis: dict[str, Any]) -> None:
    from explorer.reports.document import plain
    from explorer.reports.sections import answers, margins, verdict

    print_text(f"{analysis['design']}\n{plain(answers.nearest_attack(analysis, analysis, None).text)}")
    print_text(f"{margins.terms(analysis)} A verdict speaks only of the attacks that were tried.")
    # An attack has a row in the table that follows, so it is not told here as well, as a reason or as a warning.
    counted = [each for each in analysis["findings"] if each["counted"]]
    in_table = {f"{each['check']}: {each['note']}" for each in counted}
    for reason in analysis["reasons"]:
        if reason not in in_table:
            print_text(f"- {verdict.sentence(reason)}", indent="  ")
    if analysis["verdict"] == "unexamined" and analysis["claim"]:
        print_text(f"Its designers' claim, which is theirs and not ours: {verdict.sentence(analysis['claim'])}")
    covering = tuple(f"the check {each['check']} covers all {analysis['rounds']} rounds" for each in counted)
    for warning in analysis["warnings"]:
        if warning.startswith("time ran out"):
            print_text(_out_of_time(analysis["findings"]))
        elif not warning.endswith((*analysis["reasons"], *covering)):
            print_text(f"warning: {warning}", indent="  ")


def _out_of_time(findings: list[dict[str, Any]]) -> str:
    from analysis.catalogue import CHECKS

    late = dict.fromkeys(each["check"] for each in findings if each["status"] == "timeout")
    sought = "; ".join(f"{name}, which seeks {CHECKS[name].value}" for name in late)
    return (
        f"Time ran out in these checks: {sought}. The verdict rests on what was finished. A longer --time-limit may "
        "find an attack on more rounds, so the margin is an upper bound."
    )


def _print_attacks(analysis: dict[str, Any]) -> None:
    from explorer.reports.sections.attacks import attack_rows

    if rows := attack_rows(analysis):
        print_text(f"\n{_ATTACKS}\n")
        print_table(rows)
    if any(not (row["time"] or row["blocks"]) for row in rows):
        print_text("\nA row without a cost comes from a formula or a source that gives only the number of rounds.")
    print_text("\nAdd --findings to see how each attack works, and the results of all other tests.")


def _explained(finding: dict[str, Any]) -> str:
    """The finding's note, after what its value is and before how it was computed."""
    from analysis.catalogue import CHECKS
    from explorer.reports.sections.verdict import sentence

    sentences = [
        "" if finding["value"] is None else f"the value is {CHECKS[finding['check']].value}",
        finding["note"],
        finding["direction"] and f"this is for {finding['direction']}ion",
        finding["solver"] and f"the installed solver {finding['solver']} was run for this",
    ]
    return " ".join(map(sentence, filter(None, sentences)))


def _print_findings(findings: list[dict[str, Any]], asked_for: bool) -> None:
    """Checks that were `asked_for` by name show their trails, and say why they do not apply."""
    from explorer.reports.sections.margins import STATUSES, status

    shown = [each for each in findings if asked_for or each["status"] != "not-applicable"]
    rows = [each | {"status": status(each), "note": _explained(each)} for each in shown]
    print_text(f"\nEach row below is a result of one check. {STATUSES}\n")
    print_table(rows, [name for name in COLUMNS if any(row[name] is not None for row in rows)], below="note")
    for row in rows if asked_for else ():
        _print_trail(row)
    with_a_row = {row["check"] for row in rows}
    if skipped := dict.fromkeys(each["check"] for each in findings if each["check"] not in with_a_row):
        print_text(
            "\nThe other checks could not be run on this design, although a check above may cover the same kind of "
            f"attack. --check NAME says why: {', '.join(skipped)}."
        )


def _print_trail(finding: dict[str, Any]) -> None:
    """Round by round. A word is shown by its active positions."""
    if trail := finding.get("details", {}).get("trail"):
        click.echo(f"\n{finding['check']}: the trail over {finding['rounds']} rounds")
        words = ({"state": " | ".join(cell_text(word) or "-" for word in step.get("state", ()))} for step in trail)
        print_table([step | state if "state" in step else step for step, state in zip(trail, words, strict=True)])


class _WithChecks(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from analysis.catalogue import CHECKS

        with formatter.section("Checks, each with what its value is"):
            formatter.write_dl([(check.name, check.value) for check in CHECKS.values()])


@click.command(cls=_WithChecks)
@click.argument("design")
@flags_of("analyze")
@click.option("--findings", "in_full", is_flag=True, help="Print every result of every check, with its method.")
@report_option
@format_option
def command(design: str, in_full: bool, report_folder: Path | None, output_format: str, **options: Any) -> int:
    """Compute a design's security margins, and its verdict: passes, fails or unexamined.

    A verdict speaks of the attacks that were tried; it never says that a design is secure.

    \b
    Examples:
      fhe-explorer analyze fasta
      fhe-explorer analyze hera-5 --findings
      fhe-explorer analyze present-80 --check differential --rounds 4
      fhe-explorer analyze yupx-65537-9 --check zero-sum --model chosen-ciphertext
    """
    from explorer.api import analysis_report

    with progress_bar(f"reading the structure of {design}"):
        report = analysis_report(design, options)
    analysis = report.as_dict()
    if output_format == "table":
        _print_answer(analysis)
        if in_full or options["check"]:
            _print_findings(analysis["findings"], bool(options["check"]))
        else:
            _print_attacks(analysis)
    else:
        flat = [each.as_dict() for each in report.findings]
        print_rows([{k: v for k, v in row.items() if k != "details"} for row in flat], output_format, document=analysis)
        for warning in report.warnings:
            click.echo(f"warning: {warning}", err=True)
    write_report(report_folder, design, analysis=analysis)
    return 130 if report.interrupted else 0
