from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from explorer.options import flags_of, format_option
from explorer.output import print_rows, print_table
from search.designs.records import Candidate, Record

if TYPE_CHECKING:
    from explorer.study.results import Study

_ROWS_A_SPACE = 10
_REASONS_SHOWN = 6
_LEAST_REAL_LEVEL = 80
_PATH = click.Path(path_type=Path)


@click.command("explore")
@click.argument("file", metavar="[STUDY.toml]", required=False, type=_PATH)
@flags_of("explore")
@click.option("--out", metavar="DIR", type=_PATH, help="For store and report. Default: out/explore or out/STUDY.")
@click.option("--scheduler", metavar="ADDRESS", help="Run analyses and timings on this Dask scheduler.")
@click.option("--why", metavar="DESIGN", help="Only say how this design fares against the requirements.")
@format_option
def command(
    file: Path | None, out: Path | None, scheduler: str | None, why: str | None, output_format: str, **flags: Any
) -> int:
    """Search a family for designs that fit BGV rings, check their margins, time the best and write a report.

    Flags override STUDY.toml. Running the same command again computes only what is missing.

    \b
    Examples:
      fhe-explorer explore --security 128 --spare-bits 200
      fhe-explorer explore --family yux --compare aes-128 --measure 0
      fhe-explorer explore --family fasta:s=75/105,b=5..9
      fhe-explorer explore --why fasta:s=75,b=9,rounds=5,key_words=9
    """
    from explorer.api import explore
    from explorer.progress import progress_bar
    from explorer.study.runner import default_folder, explain

    folder = out or default_folder(file)
    if why is not None:
        _print_reasons(explain(why, file, folder, flags), output_format)
        return 0
    with progress_bar() as progress:
        study = explore(file, out=folder, scheduler=scheduler, on_progress=progress, **flags)
    if output_format == "table":
        _print_summary(study)
    else:
        print_rows(study.candidate_rows if output_format == "csv" else [], output_format, document=study.as_dict())
    for warning in _warnings(study):
        click.echo(f"warning: {warning}", err=True)
    click.echo(f"wrote {folder / 'report.html'}, candidates.csv and study.sqlite", err=True)
    return int(any(each["error"] for each in study.candidates) and not study.measurements)


def _print_reasons(rows: list[Record], output_format: str) -> None:
    if output_format != "table":
        return print_rows(rows, output_format)
    click.echo(rows[0]["design"])
    for row in rows[:_REASONS_SHOWN]:
        where = f"m = {row['m']}" if row["m"] else "any ring"
        verdict = f"rejected for {row['requirement'].replace('_', ' ')}: " if row["requirement"] else ""
        click.echo(f"  {where}: {verdict}{row['reason']}")


def _print_summary(study: "Study") -> None:
    from explorer.study.ranking import best_of_each_design, by_space

    spaces = by_space([Candidate.from_dict(each) for each in study.candidates])
    for space in spaces:
        designs = best_of_each_design(space)
        leading = designs[: max(2, _ROWS_A_SPACE // len(spaces))]
        marks = ("measured", "error", "baseline", "compared", "recommended")
        rows = [_row(each.as_dict()) for each in space if each in leading or any(getattr(each, mark) for mark in marks)]
        click.echo(f"{space[0].space}: {len(space):,} candidates of {len(designs):,} designs\n")
        print_table(rows, [name for name in rows[0] if any(row[name] not in (None, "") for row in rows)])
        click.echo()
    settings = study.settings
    click.echo(
        f"Times are for the {settings['backend']} back end; predictions are for one thread. Speed-ups are per bit, "
        "over the baseline.\nA margin speaks only of the attacks that were tried. "
        f"Rejections in the store: {len(study.rejected):,}; --why DESIGN explains one."
    )


def _row(candidate: Record) -> Record:
    measured = candidate["measured"] or {}
    marks = {"front": "pareto", "INSECURE": "insecure", "misses a requirement": "unmet", "failed": "error"}
    notes = [name for name in ("recommended", "baseline", "compared") if candidate[name]]
    return {name: candidate[name] for name in ("rank", "design", "m", "bits", "c", "keys")} | {
        "margin": candidate["margin_rounds"],
        "predicted\nms/bit": candidate["predicted_ms_per_bit"],
        "predicted\nseconds": candidate["predicted_seconds"],
        "predicted\nspeed-up": candidate["predicted_speedup"],
        "measured\nms/bit": measured.get("ms_per_bit"),
        "measured\nspeed-up": candidate["measured_speedup"],
        "notes": ", ".join(notes + [text for text, name in marks.items() if candidate[name]]),
    }


def _warnings(study: "Study") -> list[str]:
    from explorer.study.search import NO_CANDIDATE

    warnings = []
    if (level := study.settings["security"]) < _LEAST_REAL_LEVEL:
        warnings.append(f"{level} bits is a toy level; real studies use {_LEAST_REAL_LEVEL} to 256")
    if insecure := sum(each["insecure"] and not each["unmet"] for each in study.candidates):
        warnings.append(f"{insecure:,} candidates are below {level} bits of lattice security, and are marked insecure")
    if cut := sum(not each["complete"] for each in study.analyses.values()):
        warnings.append(f"solver checks were cut short for {cut} of {len(study.analyses)} designs; see --solver-time")
    for each in study.candidates:
        if each["unmet"]:
            warnings.append(f"{each['design']} at m = {each['m']} misses a requirement: {each['unmet']}")
        if each["error"]:
            warnings.append(f"a timing failed, and a rerun will try it again: {each['error']}")
        if each["analysis_error"]:
            warnings.append(f"an analysis failed, and a rerun will try it again: {each['analysis_error']}")
    found = {each["design"] for each in study.candidates}
    for each in study.rejected:
        if each["reason"].startswith(NO_CANDIDATE):
            warnings.append(each["reason"])
        elif each["design"] not in found and each["design"] in study.settings["compare"]:
            warnings.append(f"{each['design']} is left out: {each['reason']}")
    return list(dict.fromkeys(warnings))
