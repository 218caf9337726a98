"""`export`: a design, for someone else to implement."""

from pathlib import Path
from typing import Any

import click

from explorer.fields import OF_PARAMETERS
from explorer.options import flags_of, format_option
from explorer.output import print_record, print_text, with_least_security
from explorer.progress import progress_bar

_FOR_HELIB = (
    "The parameters below were chosen for HElib, so they differ from those for another back end. The exported programs "
    "store keys in their library's own format, so their files may be several times as large as upload_bytes."
)


@click.command()
@click.argument("design", required=False)
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Write the files here.")
@flags_of("export")
@format_option
def command(design: str | None, output_format: str, **request: Any) -> int:
    """Write DESIGN's specification, known answers, reference code, server programs and the skeleton of a paper.

    Whatever of m, bits and c is left out is fitted at the design's own security. If nothing fits, the rest is still
    written, and the exit status is 1. With --study, the parameters, attacks and timings are that study's, and DESIGN
    is by default the one that it recommends. The study's limits hold, and the exit status is 1 if the design fails.
    """
    from explorer.exporting.files import export
    from fhe_eval.rings.security import SUBRING_CAVEAT

    with progress_bar("exporting"):
        record = export(design, **request)
    for warning in filter(None, [record["warning"], *record["omitted"]]):
        click.echo(f"warning: {warning}", err=True)
    for note in record["notes"]:
        click.echo(f"note: {note}", err=True)
    if record["subring"]:
        click.echo(f"note: {SUBRING_CAVEAT}", err=True)
    if output_format == "table":
        ring = f"Its program for HElib uses m = {record['m']}" if record["m"] else "No ring fits it"
        print_text(f"The export of {record['design']} is in {request['out']}.")
        print_text(f"Verdict: {record['verdict']}. {ring}.")
        print_text(f"{_FOR_HELIB}\n" if record["m"] else "")
    shown = with_least_security(record) if output_format == "table" else record
    print_record(shown, output_format, hidden=("warning", "omitted", "notes"), meanings=OF_PARAMETERS)
    return int(not record["m"] or (request["study"] is not None and record["verdict"] == "fails"))
