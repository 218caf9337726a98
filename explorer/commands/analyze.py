"""The `analyze` command."""

import sys
from pathlib import Path
from typing import Any

import click

from explorer.commands.report import report_option, write_report
from explorer.options import Integer, choice, format_option
from explorer.output import cell_text, print_rows, print_table
from fhe_common.errors import InputError

COLUMNS = ("check", "rounds", "direction", "value", "status", "solver", "note")


def _log2_blocks(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        return float(text.strip().removeprefix("2^").removeprefix("2**"))
    except ValueError:
        raise InputError(f"--data-limit is log2 of the blocks, such as 64 or 2^64, not {text[:40]!r}") from None


def _print_trail(finding: dict[str, Any]) -> None:
    """Round by round. A word is shown by its active positions."""
    if trail := finding.get("details", {}).get("trail"):
        click.echo(f"\n{finding['check']}: the trail over {finding['rounds']} rounds")
        words = ({"state": " | ".join(cell_text(word) or "-" for word in step.get("state", ()))} for step in trail)
        print_table([step | state if "state" in step else step for step, state in zip(trail, words, strict=True)])


@click.command()
@click.argument("design")
@click.option("--check", "checks", multiple=True, metavar="NAME", help="Repeat it, or use commas.  [default: all]")
@click.option("--rounds", type=Integer(1, 10_000), help="Look at this many rounds.")
@click.option("--direction", type=choice("encrypt", "decrypt"), help="[default: each that tells something]")
@click.option("--solver", metavar="NAME", help="cadical, cryptominisat, highs or gurobi.  [default: by the check]")
@click.option("--time-limit", type=float, metavar="SECONDS", help="For each check.  [default: by the check]")
@click.option(
    "--model",
    type=choice("known-plaintext", "chosen-plaintext", "chosen-ciphertext"),
    help="The attacker of the margin.  [default: the strongest that the design's claim covers]",
)
@click.option(
    "--data-limit",
    callback=_log2_blocks,
    metavar="LOG2",
    help="log2 of the blocks under one key.  [default: as claimed]",
)
@click.option("--omega", type=float, default=2.0, show_default=True, help="The exponent of linear algebra, 2 to 3.")
@click.option("--security", type=Integer(1, 1024), help="The level, in bits.  [default: the design's]")
@click.option("--keys", type=Integer(1, 2**64), default=1, help="Independent keys under the same public values.")
@click.option("--export", type=click.Path(file_okay=False, path_type=Path), help="A folder for the solver models.")
@click.option("--seed", type=Integer(0, 2**64), default=0, help="For keys, nonces and sampled layers.")
@report_option
@format_option
def command(
    design: str, checks: tuple[str, ...], report_folder: Path | None, output_format: str, **options: Any
) -> int:
    """Compute a design's security margins.

    A margin speaks of the attacks that were tried; it never says that a design is secure.

    \b
    Checks: round-rule, invertibility, degree, monomials, linearization, polynomial-method, groebner, arora-ge,
    lattice, periodic-subspaces, paired-masks, zero-sum, diffusion, branch-number, differential-uniformity,
    linearity, active-sboxes, differential, linear, impossible-differential, zero-correlation, integral, cube,
    division-degree; and with Sage: anf, groebner-basis, sbox-tables.

    \b
    Examples:
      fhe-explorer analyze fasta
      fhe-explorer analyze present-80 --check differential --rounds 4
      fhe-explorer analyze yupx-65537-9 --check zero-sum --model chosen-ciphertext
    """
    from analysis.checks import analyze
    from ciphers.registry import load_design

    def announce(name: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r\033[K{name and f'checking {name} ...'}", err=True, nl=False)

    names = [name.strip().lower() for given in checks for name in given.split(",")]
    try:
        report = analyze(load_design(design), names or None, on_check=announce, **options)
    finally:
        announce("")
    rows = [finding.as_dict() for finding in report.findings]
    if output_format == "table":
        skipped = [row for row in rows if row["status"] == "not-applicable" and not names]
        print_rows([row for row in rows if row not in skipped], output_format, columns=COLUMNS)
        for row in rows if names else ():
            _print_trail(row)
        if skipped:
            click.echo(f"\nNot applicable (--check NAME says why): {', '.join(row['check'] for row in skipped)}")
        click.echo(f"\n{report.summary}")
    else:
        flat = [{key: value for key, value in row.items() if key != "details"} for row in rows]
        print_rows(flat, output_format, document=report.as_dict())
    for warning in report.warnings:
        click.echo(f"warning: {warning}", err=output_format != "table")
    write_report(report_folder, analysis=report.as_dict())
    return 130 if report.interrupted else 0
