"""`export`: a design, for someone else to implement."""

from pathlib import Path
from typing import Any

import click

from explorer.options import flags_of, format_option
from explorer.output import print_record


@click.command()
@click.argument("design")
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write.")
@flags_of("export")
@format_option
def command(design: str, output_format: str, **request: Any) -> int:
    """Write DESIGN's specification, known-answer vectors and HElib parameters.

    Whatever of m, bits and c is left out is fitted at the design's own security. If nothing fits, the rest is still
    written, and the exit status is 1.
    """
    from explorer.exporting import export

    record = export(design, **request)
    if record["warning"]:
        click.echo(f"warning: {record['warning']}", err=True)
    print_record(record, output_format, hidden=("warning",))
    return 0 if record["m"] else 1
