from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from explorer import options
from explorer.output import print_rows, print_table

if TYPE_CHECKING:
    from explorer.study.results import Record, Study

Command = TypeVar("Command", bound=Callable[..., Any])

_ROWS_A_SPACE = 10
_REASONS_SHOWN = 6
_LEAST_REAL_LEVEL = 80


def _setting(flag: str, metavar: str, text: str, default: str = "", **more: Any) -> Callable[[Command], Command]:
    """Values are read, and defaults kept, in explorer.study_settings, which study files use too."""
    return click.option(flag, metavar=metavar, help=text + (f"  [default: {default}]" if default else ""), **more)


@click.command("explore")
@click.argument("file", metavar="[STUDY.toml]", required=False, type=click.Path(path_type=Path))
@_setting("--security", "BITS", "For the cipher and the lattice: 80 to 256, or less for toy studies.", "128")
@_setting("--estimate", "helib|lwe|min", "The lattice estimate that it uses.", "min")
@click.option("--insecure", is_flag=True, default=None, help="Allow rings below that level, and mark them.")
@_setting("--spare-bits", "BITS", "Capacity to leave for your own computation.", "200, or 0 with --spare-depth")
@_setting("--spare-depth", "N", "Or: multiplications in a row to leave room for.")
@_setting("--margin", "ROUNDS", "Rounds to keep beyond the best attack tried.", "1")
@_setting("--log2-layers", "N", "Drawn rotations must give 2^N linear layers or more.", "62")
@_setting("--max-latency", "SECONDS", "For one run, as predicted.", "30; more on other back ends, families, levels")
@_setting("--max-memory", "SIZE", "Such as 8GB, as predicted.", "4GB; more above 128 bits")
@_setting("--max-key-size", "SIZE", "Memory for evaluation keys.", "2GB, or half of --max-memory if less")
@_setting(
    "--family",
    "NAME",
    "fasta, rasta, lowmc, yux, pasta or FILE.py:name; values to try follow as in fasta:s=75/105,b=5..9. Repeatable.",
    "fasta",
    multiple=True,
)
@_setting("--compare", "DESIGN", "Add this design at its best fit, and time it. Repeatable.", multiple=True)
@_setting("--baseline", "DESIGN", "What speed-ups refer to.", "the published Fasta at m = 30269")
@_setting("--baseline-m", "M", "The baseline's ring.", "its best fit")
@_setting("--m-max", "M", "The largest m to try.", "140000")
@_setting("--candidates", "N", "How many to rank; more also buys more designs.", "10000")
@_setting(
    "--solver-time", "SECONDS", "Shared among the solver checks of the leading designs.", "60, or 10 with --measure 0"
)
@_setting("--measure", "N", "Time the best N, and the baseline. 0 times nothing.", "3")
@options.backend_option
@_setting("--threads", "N", "For each timing.", "1")
@_setting("--seed", "N", "Makes everything but the times repeat.", "from the operating system")
@_setting("--time-limit", "SECONDS", "For one timing.", "7200")
@_setting("--name", "TEXT", "For the report's title.")
@_setting("--out", "DIR", "For the store and the report.", "out/explore, or out/STUDY", type=click.Path(path_type=Path))
@_setting("--scheduler", "ADDRESS", "Run analyses and timings on this Dask scheduler.")
@_setting("--why", "DESIGN", "Only say how this design fares against the requirements.")
@options.format_option
def command(
    file: Path | None, out: Path | None, scheduler: str | None, why: str | None, output_format: str, **flags: Any
) -> int:
    """Search a family for designs that fit BGV rings, check their margins, time the best and write a report.

    Flags override STUDY.toml. Running the same command again computes only what is missing.

    \b
    Examples:
      fhe-explorer explore --security 128 --spare-bits 200
      fhe-explorer explore --family yux --compare aes-128 --measure 0
      fhe-explorer explore --why fasta:s=75,b=9,rounds=5,key_words=9
    """
    from explorer.progress import progress_bar
    from explorer.study.runner import default_folder, explain, explore

    given, folder = {key: value for key, value in flags.items() if value != ()}, out or default_folder(file)
    if why is not None:
        _print_reasons(explain(why, file, folder, given), output_format)
        return 0
    with progress_bar() as progress:
        study = explore(file, out=folder, scheduler=scheduler, on_progress=progress, **given)
    if output_format == "table":
        _print_summary(study)
    else:
        print_rows(study.candidate_rows if output_format == "csv" else [], output_format, document=study.as_dict())
    for warning in _warnings(study):
        click.echo(f"warning: {warning}", err=True)
    click.echo(f"wrote {folder / 'report.html'}, candidates.csv and study.sqlite", err=True)
    return int(any(each["error"] for each in study.candidates) and not study.measurements)


def _print_reasons(rows: list["Record"], output_format: str) -> None:
    if output_format != "table":
        return print_rows(rows, output_format)
    click.echo(rows[0]["design"])
    for row in rows[:_REASONS_SHOWN]:
        where = f"m = {row['m']}" if row["m"] else "any ring"
        verdict = f"rejected for {row['requirement'].replace('_', ' ')}: " if row["requirement"] else ""
        click.echo(f"  {where}: {verdict}{row['reason']}")


def _print_summary(study: "Study") -> None:
    from explorer.study.ranking import best_of_each_design, by_space

    spaces = by_space(study.candidates)
    for space in spaces:
        designs = best_of_each_design(space)
        leading = {id(each) for each in designs[: max(2, _ROWS_A_SPACE // len(spaces))]}
        marks = ("measured", "error", "baseline", "compared", "recommended")
        rows = [_row(each) for each in space if id(each) in leading or any(each[mark] for mark in marks)]
        click.echo(f"{space[0]['space']}: {len(space):,} candidates of {len(designs):,} designs\n")
        print_table(rows, [name for name in rows[0] if any(row[name] not in (None, "") for row in rows)])
        click.echo()
    settings = study.settings
    click.echo(
        f"Times are for the {settings['backend']} back end; predictions are for one thread. Speed-ups are per bit, "
        "over the baseline.\nA margin speaks only of the attacks that were tried. "
        f"Rejections in the store: {len(study.rejected):,}; --why DESIGN explains one."
    )


def _row(candidate: "Record") -> "Record":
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
