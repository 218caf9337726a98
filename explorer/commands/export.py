"""`export`: a design, for someone else to implement."""

from pathlib import Path
from typing import Any

import click

from explorer.options import Integer, estimate_option, format_option, m_max_option, packing_option
from explorer.output import print_record


@click.command()
@click.argument("design")
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write.")
@click.option("--m", type=Integer(1), help="The cyclotomic ring.")
@click.option("--bits", type=Integer(1), help="The size of the ciphertext modulus.")
@click.option("--c", type=Integer(1), help="The number of key-switching digits.")
@packing_option
@m_max_option
@estimate_option
@click.option("--insecure", is_flag=True, help="Allow a ring below the design's security; the export is marked.")
@format_option
def command(design: str, output_format: str, **request: Any) -> int:
    """Write DESIGN's specification, known-answer vectors and HElib parameters.

    Whatever of m, bits and c is left out is fitted at the design's own security. If nothing fits, the rest is still
    written, and the exit status is 1.
    """
    from ciphers.registry import load_design
    from explorer.exporting import export_design

    record = export_design(load_design(design), **request)
    if record["warning"]:
        click.echo(f"warning: {record['warning']}", err=True)
    print_record(record, output_format, hidden=("warning",))
    return 0 if record["m"] else 1
