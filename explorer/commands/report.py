from pathlib import Path

import click

from explorer import options
from explorer.output import print_rows


@click.command("report")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--as",
    "formats",
    multiple=True,
    default=["all"],
    show_default=True,
    metavar="LIST",
    help="Any of html, md, tex, csv, json, svg and pdf, with commas; or all.",
)
@options.format_option
def command(folder: Path, formats: tuple[str, ...], output_format: str) -> None:
    """Redraw the report of the study that `explore` stored in DIR, and list the files written there.

    Nothing is searched or measured again. report.html and candidates.csv are always written.
    """
    from explorer.reports import write_study_report
    from explorer.reports.writer import parse_formats
    from explorer.study_results import load_study

    wanted = parse_formats(formats)
    files = write_study_report(load_study(folder), folder.parent if folder.is_file() else folder, wanted)
    print_rows([{"file": str(file), "bytes": file.stat().st_size} for file in files], output_format)
